//go:build peers

package kube

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	"github.com/rackhand/rackhand/internal/test/certs"
)

// writePKI makes ca, server and admin, each a .crt and a .key.
func (c *Cluster) writePKI() {
	var ca certs.Authority
	issue := func(name string, days int, template *x509.Certificate) {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, days)
		cert, key := ca.Issue(c.t, template)
		c.write(name+".crt", cert)
		c.write(name+".key", key)
	}
	issue("ca", 3650, &x509.Certificate{
		Subject: pkix.Name{CommonName: "ca"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	issue("server", 365, &x509.Certificate{
		Subject: pkix.Name{CommonName: "server"}, DNSNames: []string{"kubernetes"},
		IPAddresses: []net.IP{{127, 0, 0, 1}},
	})
	issue("admin", 300, &x509.Certificate{
		Subject: pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
	})
}
