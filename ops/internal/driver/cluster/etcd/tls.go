package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// clientTLS reads the files for each connection, so that renewed certificates need no restart.
func clientTLS(files *inventory.TLS, endpoint string) (*tls.Config, error) {
	if files == nil {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(endpoint)
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2"}}
	if files.CA != "" {
		pem, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, fault.Errorf(fault.Permanent, "etcd's tls.ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Errorf(fault.Permanent, "etcd's tls.ca: %s holds no PEM certificate", files.CA)
		}
	}
	if files.Cert != "" || files.Key != "" {
		pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, fault.Errorf(fault.Permanent, "etcd's tls.cert %s and tls.key %s: %w",
				files.Cert, files.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func tlsAlert(err error) *net.OpError {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op
	}
	return nil
}

func alertFault(endpoint string, alert error) error {
	return fault.Errorf(fault.Permanent,
		"etcd at %s refused the TLS connection (%w); check the cluster's tls.cert and tls.key", endpoint, alert)
}

func handshakeFault(ctx context.Context, endpoint string, err error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fault.Errorf(fault.Permanent,
			"a certificate of etcd at %s is out of date (%w); renew it, or check this machine's clock", endpoint, invalid)
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Errorf(fault.Permanent,
			"the certificate of etcd at %s is not trusted (%w); check the cluster's tls.ca", endpoint, bad.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fault.Errorf(fault.Permanent, "etcd at %s does not speak TLS, but the cluster has tls set", endpoint)
	}
	if alert := tlsAlert(err); alert != nil {
		return alertFault(endpoint, alert)
	}
	if ctx.Err() != nil {
		return noAnswer(ctx, endpoint)
	}
	return fault.Errorf(fault.Transient,
		"etcd at %s hung up during the TLS handshake; does it serve plain HTTP?", endpoint)
}
