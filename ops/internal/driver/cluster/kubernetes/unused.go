package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func (d *driver) checkNoLogin() error {
	for _, file := range d.loginFiles() {
		_, err := os.Lstat(file)
		if err == nil {
			return fmt.Errorf("%s exists, so there may be a cluster already. If that is wanted, start it, and: "+
				"rackhand adopt -l cluster=%s. Otherwise move the file away", file, d.config.Name)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (d *driver) CheckUnused(ctx context.Context) error {
	if err := d.checkNoLogin(); err != nil {
		return err
	}
	endpoint := d.config.Create.Endpoint
	answers, err := d.endpointAnswers(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether a cluster answers at %s: %w", endpoint, err)
	}
	if answers {
		return fmt.Errorf("a server answers at %s already. If it is this cluster, copy its admin.conf to %s, and: "+
			"rackhand adopt -l cluster=%s. Otherwise correct create.endpoint",
			endpoint, d.config.Kubeconfig, d.config.Name)
	}
	return nil
}

// endpointAnswers begins a TLS handshake, and trusts no certificate. A connection alone says nothing: a balancer with
// no server behind it accepts one, and hangs up. A floating address that no node holds yet is silent,
// and a name whose pool is empty is unknown.
func (d *driver) endpointAnswers(ctx context.Context) (bool, error) {
	bounded, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(bounded, http.MethodGet, "https://"+d.config.Create.Endpoint+"/version", nil)
	if err != nil {
		return false, err
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: d.dialer.DialContext, TLSHandshakeTimeout: readTimeout,
		TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()},
	}
	resp, err := transport.RoundTrip(req)
	if err == nil {
		return true, resp.Body.Close()
	}
	_, hasCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, otherProtocol := errors.AsType[tls.RecordHeaderError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	switch {
	case hasCertificate, otherProtocol, isOp && op.Op == "remote error":
		return true, nil
	case ctx.Err() != nil:
		return false, dial.Stopped(ctx)
	case errors.Is(err, dial.ErrForbidden), fault.KindOf(err) == fault.Rejected, isOp && op.Op == "proxyconnect":
		return false, err // the question never got there
	}
	return false, nil
}

// explainNoKubeconfig makes a missing kubeconfig no lasting fault while the cluster is yet to be created.
func (d *driver) explainNoKubeconfig(err error, known cluster.Known) error {
	if _, statErr := os.Lstat(d.config.Kubeconfig); d.config.Create == nil || !errors.Is(statErr, fs.ErrNotExist) {
		return err
	}
	if known.ID == "" {
		return transientf("cluster %s has no kubeconfig yet", d.config.Name)
	}
	return fmt.Errorf("%w; copy %s/%s from a control-plane node to there", err, d.config.DataDir, adminFile)
}
