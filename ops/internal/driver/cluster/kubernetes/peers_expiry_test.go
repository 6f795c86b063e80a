//go:build peers

package kubernetes

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func certificateDates(r *rig) {
	end := func(name string) time.Time {
		block, _ := pem.Decode([]byte(r.Read(name)))
		cert, err := x509.ParseCertificate(block.Bytes)
		require.NoError(r.t, err)
		return cert.NotAfter
	}
	_, port, err := net.SplitHostPort(r.Endpoint)
	require.NoError(r.t, err)
	// The kubeconfig names the server by its address, so this is another way to it, as behind a balancer.
	direct := net.JoinHostPort("localhost", port)
	members := []fleet.Member{
		{Peer: fleet.Peer{Name: "cp1", Endpoint: direct}},
		{Peer: fleet.Peer{Name: "dead", Endpoint: net.JoinHostPort(r.net+"7", port)}},
	}
	assert.Equal(r.t, []fleet.Expiry{
		{Kind: fleet.CACertificate, Where: r.config.Kubeconfig, NotAfter: end("ca.crt")},
		{Kind: fleet.ClientCertificate, Where: r.config.Kubeconfig, NotAfter: end("admin.crt")},
		{Kind: fleet.ServerCertificate, Where: r.Endpoint, NotAfter: end("server.crt")},
		{Kind: fleet.ServerCertificate, Where: direct, Member: "cp1", NotAfter: end("server.crt")},
	}, r.Certificates(r.ctx, members))
}
