package redfish

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Pins gives the fingerprint that is pinned for a node's BMC at a host and port, or "".
type Pins func(node, host string) string

// UsePins lets pins count for the BMCs of whose certificate the inventory says nothing.
// Call it before any other method.
func (n *Network) UsePins(pins Pins) { n.pins = pins }

// A storedPin is looked up at each handshake, so that an open console sees what another process has pinned.
type storedPin struct {
	pins       Pins
	node, host string
}

func (p storedPin) fingerprint() string {
	if p.pins == nil {
		return ""
	}
	return p.pins(p.node, p.host)
}

func (p storedPin) verify(chain []*x509.Certificate) error {
	var err error
	switch pinned := p.fingerprint(); pinned {
	case fingerprint(chain[0]):
	case "":
		err = verifyBySystem(chain, p.host)
	default:
		err = errOtherStoredPin
	}
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func verifyBySystem(chain []*x509.Certificate, hostPort string) error {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err = chain[0].Verify(options)
	return err
}

// Certificate makes a handshake on a connection of its own, and sends nothing over it.
func (c *client) Certificate(ctx context.Context) (fleet.Certificate, error) {
	if c.scheme != "https" {
		return fleet.Certificate{}, nil
	}
	config, err := certPolicy{insecure: true}.config(storedPin{})
	if err != nil {
		return fleet.Certificate{}, err
	}
	config.ServerName, _, _ = net.SplitHostPort(c.host) // the inventory has checked it
	failed := func(ctx context.Context, err error) error {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		// unreachable changes the service only for a refused certificate, and none is refused here.
		return c.unreachable(err)
	}
	dialing, cancel := context.WithTimeoutCause(ctx, c.timeouts.BMC, timeoutError{after: c.timeouts.BMC})
	defer cancel()
	conn, err := c.dialer.DialContext(dialing, "tcp", c.host)
	if err != nil {
		return fleet.Certificate{}, failed(dialing, err)
	}
	defer conn.Close()
	shaking, cancel := context.WithTimeoutCause(ctx, c.limits().reply, timeoutError{after: c.limits().reply})
	defer cancel()
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(shaking); err != nil {
		return fleet.Certificate{}, failed(shaking, err)
	}
	chain := secured.ConnectionState().PeerCertificates
	return fleet.Certificate{
		Host: c.host, Fingerprint: fingerprint(chain[0]), Subject: brief(chain[0].Subject.CommonName),
		Pinned: c.pin.fingerprint(), Signed: verifyBySystem(chain, c.host) == nil,
	}, nil
}
