//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStatusWarnsOfRackhandsOwnCertificate(t *testing.T) {
	s := newDesk(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	write := func(name string, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
	}
	issue := func(days int) time.Time {
		cert := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, days).UTC()}
		der, err := x509.CreateCertificate(rand.Reader, cert, cert, &key.PublicKey, key)
		require.NoError(t, err)
		write("client.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
		return cert.NotAfter
	}
	write("client.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	write("inventory.yaml", []byte("clusters: {main: {driver: etcd, tls: {cert: client.crt, key: client.key}}}\nnodes: []\n"))

	issue(31)
	s.run(0, "status --check --json").prints(`"alerts": []`, `"kind": "client"`)
	end := issue(29)
	s.run(2, "status --check").prints("Alert on cluster main: rackhand's own certificate in ",
		"client.crt expires on "+end.Format(time.DateOnly))
}
