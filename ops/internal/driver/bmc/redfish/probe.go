package redfish

import (
	"context"
	"net"
	"net/http"
	"time"
)

// Answers reports whether a Redfish service answers at the host's usual port. It sends no login,
// and so doesn't check the certificate.
func (n *Network) Answers(ctx context.Context, host string, timeout time.Duration) bool {
	select {
	case n.probes <- struct{}{}:
		defer func() { <-n.probes }()
	default:
		return false // a hall of dead BMCs must not use up the open files
	}
	key := serviceKey{scheme: "https", host: net.JoinHostPort(host, "443"), trust: certPolicy{insecure: true}}
	s := newService(n.open, n.dialer, newConnLimiter(1), key)
	defer s.logOut(ctx)
	answer, err := s.exchange(ctx, limits{timeout, timeout}, request{method: http.MethodGet, path: rootPath})
	var root struct{ RedfishVersion string }
	return err == nil && decode(answer.body, &root) == nil && root.RedfishVersion != ""
}
