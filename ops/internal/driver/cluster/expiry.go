package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// CertificateReader is a Driver whose cluster may use TLS.
type CertificateReader interface {
	// Certificates says when rackhand's own certificate expires, and those that these members show.
	// It leaves out what it can't read: Observe is what reports a member in trouble.
	Certificates(ctx context.Context, members []fleet.Member) []fleet.Expiry
}

// Expiries gathers a cluster's dates from handshakes that run side by side.
type Expiries struct {
	// CAFile is where the authority's certificate is. It is empty for the system's roots, which others look after.
	CAFile string

	mu    sync.Mutex
	found []fleet.Expiry
}

// Own notes rackhand's certificate, which may be nil.
func (x *Expiries) Own(file string, own *tls.Certificate) {
	if own != nil && own.Leaf != nil {
		x.add(fleet.Expiry{Kind: fleet.ClientCertificate, Where: file, NotAfter: own.Leaf.NotAfter})
	}
}

// Shown notes the outcome of a handshake with e.Where. One that failed because the certificate has expired,
// or isn't trusted, still shows the date.
func (x *Expiries) Shown(e fleet.Expiry, state *tls.ConnectionState, err error) {
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		e.NotAfter = bad.UnverifiedCertificates[0].NotAfter
		x.add(e)
	}
	if err != nil || len(state.PeerCertificates) == 0 {
		return
	}
	e.NotAfter = state.PeerCertificates[0].NotAfter
	x.add(e)
	if x.CAFile == "" {
		return
	}
	// While a CA is being replaced, the file holds both. The member is trusted until the last chain to it ends.
	ca := fleet.Expiry{Kind: fleet.CACertificate, Where: x.CAFile}
	for _, chain := range state.VerifiedChains {
		if end := firstEnd(chain[min(1, len(chain)-1):]); end.After(ca.NotAfter) {
			ca.NotAfter = end
		}
	}
	if !ca.NotAfter.IsZero() {
		x.add(ca)
	}
}

func firstEnd(chain []*x509.Certificate) time.Time {
	return slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

func (x *Expiries) add(e fleet.Expiry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.found = append(x.found, e)
}

// List has the earliest date for each kind and place.
func (x *Expiries) List() []fleet.Expiry {
	x.mu.Lock()
	defer x.mu.Unlock()
	slices.SortFunc(x.found, func(a, b fleet.Expiry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Where, b.Where), a.NotAfter.Compare(b.NotAfter))
	})
	x.found = slices.CompactFunc(x.found, func(a, b fleet.Expiry) bool { return a.Kind == b.Kind && a.Where == b.Where })
	return x.found
}
