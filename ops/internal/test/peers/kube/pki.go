//go:build peers

package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/stretchr/testify/require"
)

// writePKI makes ca, server and admin, each a .crt and a .key.
func (c *Cluster) writePKI() {
	var (
		ca    *x509.Certificate
		caKey *ecdsa.PrivateKey
	)
	issue := func(name string, days int, cert *x509.Certificate) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(c.t, err)
		if ca == nil {
			ca, caKey = cert, key
		}
		cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, days)
		der, err := x509.CreateCertificate(rand.Reader, cert, ca, key.Public(), caKey)
		require.NoError(c.t, err)
		keyDER, err := x509.MarshalECPrivateKey(key)
		require.NoError(c.t, err)
		c.write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
		c.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})))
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
