//go:build linux

package main

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/internal/test/certs"
)

func TestStatusWarnsOfRackhandsOwnCertificate(t *testing.T) {
	s := newDesk(t)
	issue := func(days int) time.Time {
		cert := &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, days).UTC()}
		new(certs.Authority).Write(t, filepath.Join(s.dir, "client"), cert)
		return cert.NotAfter
	}
	const text = "clusters: {main: {driver: etcd, tls: {cert: client.crt, key: client.key}}}\nnodes: []\n"
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "inventory.yaml"), []byte(text), 0o600))

	issue(31)
	s.run(0, "status --check --json").prints(`"alerts": []`, `"kind": "client"`)
	end := issue(29)
	s.run(2, "status --check").prints("Alert on cluster main: rackhand's own certificate in ",
		"client.crt expires on "+end.Format(time.DateOnly))
}
