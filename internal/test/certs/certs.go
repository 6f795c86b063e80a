// Package certs makes certificates for tests.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

// An Authority issues certificates. The first is its own, and signs itself and all later ones.
type Authority struct {
	own *x509.Certificate
	key *ecdsa.PrivateKey
}

// Issue signs the template for a new key, and returns both as PEM. It never ends the calling goroutine.
func (a *Authority) Issue(t testing.TB, template *x509.Certificate) (certPEM, keyPEM string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	assert.NoError(t, err)
	if a.own == nil {
		a.own, a.key = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.own, key.Public(), a.key)
	assert.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	assert.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}

// Write issues a certificate into the files path.crt and path.key.
func (a *Authority) Write(t testing.TB, path string, template *x509.Certificate) {
	cert, key := a.Issue(t, template)
	assert.NoError(t, os.WriteFile(path+".crt", []byte(cert), 0o600))
	assert.NoError(t, os.WriteFile(path+".key", []byte(key), 0o600))
}
