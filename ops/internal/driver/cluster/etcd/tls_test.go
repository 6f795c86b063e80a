package etcd

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/internal/test/certs"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// certificate makes one self-signed certificate that serves as CA, server and client.
func certificate(t *testing.T, prefix string) inventory.TLS {
	path := filepath.Join(t.TempDir(), "own")
	new(certs.Authority).Write(t, path, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		// etcd checks a peer's source address too, which on loopback is 127.0.0.1.
		IPAddresses: []net.IP{net.ParseIP(prefix + "1"), net.ParseIP(prefix + "2"), net.IPv4(127, 0, 0, 1)},
	})
	return inventory.TLS{CA: path + ".crt", Cert: path + ".crt", Key: path + ".key"}
}

func overTLS(t *testing.T, r *rig) {
	good, other := certificate(t, r.prefix), certificate(t, r.prefix)
	r.config.TLS = &good
	for _, p := range []string{"ETCD_", "ETCD_PEER_"} {
		r.settings += fmt.Sprintf("%[1]sCERT_FILE=%[2]s\n%[1]sKEY_FILE=%[3]s\n%[1]sTRUSTED_CA_FILE=%[2]s\n%[1]sCLIENT_CERT_AUTH=true\n",
			p, good.Cert, good.Key)
	}
	servers := r.cluster(2)
	r.expect("n1 healthy, n2 healthy")

	version, err := r.clusterVersion(r.ctx, r.endpoint(servers[0].Address))
	require.NoError(t, err)
	assert.True(t, hasLearners(version), version)

	for _, c := range []struct {
		files   *inventory.TLS
		reason  string
		lasting bool
	}{
		{&inventory.TLS{CA: other.CA, Cert: good.Cert, Key: good.Key}, "is not trusted", true},
		{&inventory.TLS{CA: good.CA, Cert: other.Cert, Key: other.Key}, "refused the TLS connection", true},
		{&inventory.TLS{CA: good.CA}, "refused the TLS connection", true},
		{&inventory.TLS{CA: good.CA + ".gone"}, "no such file", true},
		{&inventory.TLS{CA: good.Key}, "holds no PEM certificate", true},
		{&inventory.TLS{CA: good.CA, Cert: good.Cert, Key: other.Key}, "does not match", true},
		{nil, "may want TLS", false},
	} {
		config := *r.config
		config.TLS = c.files
		d := New(&config, &dial.Direct{})
		view := d.Observe(r.ctx, r.known)
		require.Equal(t, "unanswered, n1, n2", describe(view), c.reason)
		assert.Contains(t, view.Problem.Reason, c.reason)
		assert.Equal(t, c.lasting, view.Problem.Lasting, c.reason)
		_, err := d.Serves(r.ctx, servers[0].Address)
		assert.ErrorContains(t, err, c.reason)
		d.Close()
	}

	require.NoError(t, r.Remove(r.ctx, r.known, r.idOf(servers[0]), servers[0].Progress))
	r.expect("n2 healthy")
}
