//go:build peers

// Package kube runs a real Kubernetes control plane on loopback for tests: etcd, the API server, the scheduler,
// and the controllers of disruption budgets and replicas. The kubelets are simulated.
package kube

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/conda"
)

const (
	// AdminToken logs in as an administrator.
	AdminToken = "admin-swordfish"
	// GuestToken logs in as one who may do nothing.
	GuestToken = "guest-swordfish"

	patience = 2 * time.Minute
)

// Cluster is a control plane with no nodes. Tests share one, each in a Site of its own.
type Cluster struct {
	Endpoint string // host:port
	// Dir holds ca.crt, admin.crt and admin.key, and admin.conf, which has them inline.
	Dir string

	t         testing.TB
	transport *http.Transport

	mu       sync.Mutex
	crashing map[string]bool // by namespace
	frozen   map[string]bool // by node
}

// Start returns a cluster that is serving. It is stopped when the test ends.
func Start(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{
		t: t, Dir: t.TempDir(), Endpoint: freeEndpoint(t), crashing: map[string]bool{}, frozen: map[string]bool{},
	}
	c.writePKI()
	inline := func(name string) string { return base64.StdEncoding.EncodeToString([]byte(c.Read(name))) }
	c.write("admin.conf", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: admin
contexts: [{name: admin, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority-data: %s}}]
users: [{name: admin, user: {client-certificate-data: %s, client-key-data: %s}}]
`, c.Endpoint, inline("ca.crt"), inline("admin.crt"), inline("admin.key")))
	c.write("tokens", AdminToken+",root,1,system:masters\n"+GuestToken+",guest,2\n")
	pair, err := tls.X509KeyPair([]byte(c.Read("admin.crt")), []byte(c.Read("admin.key")))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.Read("ca.crt")))
	c.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}}
	t.Cleanup(c.transport.CloseIdleConnections)

	etcd := "http://" + freeEndpoint(t)
	_, port, _ := net.SplitHostPort(c.Endpoint)
	c.run("etcd", "--data-dir=etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls=http://127.0.0.1:0")
	c.run("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24", "--authorization-mode=RBAC",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--token-auth-file=tokens", "--enable-bootstrap-token-auth", "--enable-priority-and-fairness=false",
		"--service-account-issuer=test", "--service-account-key-file=server.key",
		"--service-account-signing-key-file=server.key",
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		_, err := c.Call(http.MethodGet, "/readyz", "")
		assert.NoError(t, err, c.Read("kube-apiserver.log"))
	}, patience, 100*time.Millisecond)
	common := []string{"--kubeconfig=admin.conf", "--leader-elect=false", "--secure-port=0"}
	c.run("kube-controller-manager",
		append(common, "--controllers=disruption,replicaset,statefulset", "--kube-api-qps=200")...)
	c.run("kube-scheduler", common...)
	Every(t, c.runPods)
	return c
}

func freeEndpoint(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}

func (c *Cluster) run(program string, args ...string) {
	cmd := exec.Command(conda.Find(c.t, program), args...)
	log, err := os.Create(filepath.Join(c.Dir, program+".log"))
	require.NoError(c.t, err)
	defer log.Close()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.Dir, []string{"GOGC=400"}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(c.t, cmd.Start())
	c.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

func (c *Cluster) write(name, text string) {
	require.NoError(c.t, os.WriteFile(filepath.Join(c.Dir, name), []byte(text), 0o600))
}

// Read returns a file of Dir.
func (c *Cluster) Read(name string) string {
	text, err := os.ReadFile(filepath.Join(c.Dir, name))
	assert.NoError(c.t, err)
	return string(text)
}

// Call makes a request as the administrator. The body is YAML, or for PATCH a JSON merge patch.
func (c *Cluster) Call(method, path, body string) (string, error) {
	req, err := http.NewRequest(method, "https://"+c.Endpoint+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := (&http.Client{Transport: c.transport, Timeout: patience}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return string(answer), err
}

// Every calls turn over and over until the test ends.
func Every(t testing.TB, turn func()) {
	var wg sync.WaitGroup
	wg.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			turn()
		}
	})
	t.Cleanup(wg.Wait)
}
