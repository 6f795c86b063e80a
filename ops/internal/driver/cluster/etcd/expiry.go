package etcd

import (
	"context"
	"crypto/tls"
	"sync"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

var _ cluster.CertificateReader = (*driver)(nil)

// Certificates makes connections of its own, since a kept one shows the certificate of the day when it was made.
func (d *driver) Certificates(ctx context.Context, members []fleet.Member) []fleet.Expiry {
	base, err := clientTLS(d.config.TLS, "")
	if base == nil || err != nil {
		return nil
	}
	found := cluster.Expiries{CAFile: d.config.TLS.CA}
	for _, own := range base.Certificates {
		found.Own(d.config.TLS.Cert, &own)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for _, m := range members {
		for _, e := range []fleet.Expiry{
			{Kind: fleet.ServerCertificate, Where: d.endpointOf(m.Peer), Member: m.Name},
			{Kind: fleet.PeerCertificate, Where: d.peerEndpoint(m.Address), Member: m.Name},
		} {
			wg.Go(func() {
				state, err := d.handshake(ctx, e.Where)
				found.Shown(e, state, err)
			})
		}
	}
	wg.Wait()
	return found.List()
}

func (d *driver) handshake(ctx context.Context, endpoint string) (*tls.ConnectionState, error) {
	config, err := clientTLS(d.config.TLS, endpoint)
	if err != nil {
		return nil, err
	}
	config.NextProtos = nil // the peer port may not offer HTTP/2
	conn, err := d.dialer.DialContext(ctx, "tcp", endpoint)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(conn, config)
	defer secure.Close()
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return new(secure.ConnectionState()), nil
}
