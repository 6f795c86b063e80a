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

	"github.com/rackhand/rackhand/internal/test/certs"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

func certificateDates(t *testing.T, r *rig) {
	dir, today := t.TempDir(), time.Now().Truncate(time.Second).UTC()
	day := func(n int) time.Time { return today.AddDate(0, 0, n) }
	file := func(name string) string { return filepath.Join(dir, name) }
	var ca certs.Authority
	ca.Write(t, file("ca"), &x509.Certificate{
		Subject: pkix.Name{CommonName: "ca"}, NotAfter: day(400), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign,
	})
	issue := func(name string, days int) {
		ca.Write(t, file(name), &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotAfter: day(days),
			IPAddresses: []net.IP{net.ParseIP(r.prefix + "1"), net.IPv4(127, 0, 0, 1)},
		})
	}
	issue("server", 10)
	issue("peer", 20)
	issue("client", 30)
	r.config.TLS = &inventory.TLS{CA: file("ca.crt"), Cert: file("client.crt"), Key: file("client.key")}
	for prefix, name := range map[string]string{"ETCD_": "server", "ETCD_PEER_": "peer"} {
		r.settings += fmt.Sprintf("%[1]sCERT_FILE=%[2]s\n%[1]sKEY_FILE=%[3]s\n%[1]sTRUSTED_CA_FILE=%[4]s\n",
			prefix, file(name+".crt"), file(name+".key"), file("ca.crt"))
	}
	address := r.cluster(1)[0].Address
	members := r.expect("n1 healthy").Members
	want := []fleet.Expiry{
		{Kind: fleet.CACertificate, Where: file("ca.crt"), NotAfter: day(400)},
		{Kind: fleet.ClientCertificate, Where: file("client.crt"), NotAfter: day(30)},
		{Kind: fleet.PeerCertificate, Where: r.peerEndpoint(address), Member: "n1", NotAfter: day(20)},
		{Kind: fleet.ServerCertificate, Where: r.endpoint(address), Member: "n1", NotAfter: day(10)},
	}
	assert.Equal(t, want, r.Certificates(r.ctx, members))

	// etcd reads its files for each handshake, so neither it nor rackhand is restarted.
	for _, days := range []int{365, -1} {
		issue("server", days)
		want[3].NotAfter = day(days)
		assert.Equal(t, want, r.Certificates(r.ctx, members))
	}
	fresh := New(r.config, &dial.Direct{})
	defer fresh.Close()
	assert.Contains(t, fresh.Observe(r.ctx, r.known).Problem.Reason, "is out of date")
}
