package kubernetes

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

var _ cluster.CertificateReader = (*driver)(nil)

// Certificates asks each API server by its own address, since a balancer shows only one of them.
// A certificate from an exec plugin is left out: the plugin renews it.
func (d *driver) Certificates(ctx context.Context, members []fleet.Member) []fleet.Expiry {
	c, err := d.open()
	if err != nil {
		return nil
	}
	var found cluster.Expiries
	if c.ca != nil {
		found.CAFile = c.file
	}
	found.Own(c.file, c.login.cert)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var wg sync.WaitGroup
	ask := func(transport *http.Transport, url string, e fleet.Expiry) {
		wg.Go(func() {
			state, err := handshake(ctx, transport, url)
			found.Shown(e, state, err)
		})
	}
	// The control plane may be somebody else's, or be open only through a balancer with a certificate of its own.
	named := fleet.Expiry{Kind: fleet.ServerCertificate, Where: c.url.Host}
	for _, m := range members {
		switch {
		case m.Endpoint == named.Where:
			named.Member = m.Name
		case m.Endpoint != "" && c.ca != nil:
			e := fleet.Expiry{Kind: fleet.ServerCertificate, Where: m.Endpoint, Member: m.Name}
			ask(c.direct, "https://"+m.Endpoint, e)
		}
	}
	ask(c.named, c.Server, named)
	wg.Wait()
	return found.List()
}

// handshake goes through the proxy as any request does, but on a new connection:
// a kept one shows the certificate of the day when it was made.
func handshake(ctx context.Context, transport *http.Transport, url string) (*tls.ConnectionState, error) {
	fresh := transport.Clone()
	fresh.DisableKeepAlives = true
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/version", nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", agent)
	resp, err := fresh.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	return resp.TLS, resp.Body.Close()
}
