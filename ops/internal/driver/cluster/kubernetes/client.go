package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// memberName is in the certificate of every API server, whatever its address.
const memberName = "kubernetes"

// A client holds the connections that one version of a kubeconfig allows.
type client struct {
	*access
	file          string
	text          []byte
	named, direct *http.Transport // to the kubeconfig's server, and to the control plane's nodes
	// rejected has the login read afresh, from its files or its plugin.
	rejected atomic.Bool

	asking sync.Mutex // held while the plugin runs
	mu     sync.Mutex
	issued *login // by the plugin
	expiry time.Time
}

// open reads the kubeconfig afresh, so that a console that stays open follows a renewed certificate.
func (d *driver) open() (*client, error) {
	file := d.config.Kubeconfig
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig of cluster %s: %w", d.config.Name, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.client != nil && bytes.Equal(text, d.client.text) && !d.client.rejected.Load() {
		return d.client, nil
	}
	a, err := parseKubeconfig(text, filepath.Dir(file), d.config.Context)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", file, err)
	}
	if d.client != nil {
		d.client.close()
	}
	d.client, d.preferred = d.newClient(a, file, text), ""
	return d.client, nil
}

func (d *driver) newClient(a *access, file string, text []byte) *client {
	c := &client{access: a, file: file, text: text}
	transport := func(name string, insecure bool) *http.Transport {
		// HTTP/1 drops a connection with the request that timed out on it, so a dead server holds up no later one.
		return &http.Transport{
			Proxy: http.ProxyURL(a.proxy), DialContext: d.dialer.DialContext, TLSHandshakeTimeout: readTimeout,
			IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 8,
			TLSClientConfig: &tls.Config{
				RootCAs: a.roots, ServerName: name, InsecureSkipVerify: insecure, GetClientCertificate: c.certificate,
			},
		}
	}
	c.named, c.direct = transport(a.ServerName, a.Insecure), transport(memberName, false)
	if a.proxy == nil {
		// NO_PROXY is written with the kubeconfig's server in mind, and says nothing of the nodes' own addresses.
		c.named.Proxy = http.ProxyFromEnvironment
	}
	return c
}

func (c *client) close() {
	c.named.CloseIdleConnections()
	c.direct.CloseIdleConnections()
}

func (c *client) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(cmp.Or(c.issued, &c.login).cert, c.login.cert, &tls.Certificate{}), nil
}

// token returns the bearer token, if there is one, and has the plugin's login renewed if that is due.
func (c *client) token(ctx context.Context) (string, error) {
	if c.tokenFile != "" {
		text, err := os.ReadFile(c.tokenFile)
		if err != nil {
			return "", fmt.Errorf("kubeconfig %s: its tokenFile: %w", c.file, err)
		}
		return strings.TrimSpace(string(text)), nil
	}
	if c.plugin == nil || c.login.token != "" {
		return c.login.token, nil
	}
	c.asking.Lock()
	defer c.asking.Unlock()
	c.mu.Lock()
	issued, expiry := c.issued, c.expiry
	c.mu.Unlock()
	if issued != nil && (expiry.IsZero() || time.Now().Before(expiry)) {
		return issued.token, nil
	}
	fresh, expiry, err := c.runPlugin(ctx)
	if err != nil {
		return "", fmt.Errorf("kubeconfig %s: %w", c.file, err)
	}
	c.mu.Lock()
	c.issued, c.expiry = &fresh, expiry
	c.mu.Unlock()
	if fresh.cert != nil {
		c.close() // those connections use the old one
	}
	return fresh.token, nil
}
