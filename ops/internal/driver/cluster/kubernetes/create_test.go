package kubernetes

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

func creatingDriver(t *testing.T, endpoint string) *driver {
	return &driver{dialer: &dial.Direct{}, config: &inventory.Cluster{
		Name: "apps", Etcd: "main", DataDir: "/etc/kubernetes", Kubeconfig: filepath.Join(t.TempDir(), "admin.conf"),
		Create: &inventory.Creation{Endpoint: endpoint, Config: "kubeadm.yaml"},
	}}
}

func TestAKubeadmFileThatContradictsTheInventoryIsRefused(t *testing.T) {
	doc := func(kind, rest string) string {
		return "apiVersion: " + v1beta4 + "\nkind: " + kind + "\n" + rest + "\n"
	}
	for _, c := range [][2]string{
		{"", ""},
		{"\ufeff# from Windows\r\n---\r\nkind: ClusterConfiguration\r\napiVersion: x\r\n---\r\n", ""},
		{doc(clusterKind, "controlPlaneEndpoint: API.example"), ""},
		{doc(clusterKind, "controlPlaneEndpoint: other:6443"), `controlPlaneEndpoint is "other:6443"`},
		{doc(clusterKind, "certificatesDir: /srv/pki"), "certificatesDir is not /etc/kubernetes/pki"},
		{doc(clusterKind, "etcd: {external: {endpoints: [x]}}"), "its etcd is external"},
		{doc(initKind, "certificateKey: swordfish"), "has certificateKey, which rackhand sets"},
		{doc(initKind, "nodeRegistration: {name: node}"), "has nodeRegistration.name"},
		{doc(initKind, "nodeRegistration: swordfish"), "nodeRegistration of its InitConfiguration is not a map"},
		{doc(joinKind, "discovery: {bootstrapToken: {token: swordfish}}"), "has discovery.bootstrapToken"},
		{doc(initKind, "") + "---\n" + doc(initKind, ""), "two documents of the kind"},
		{doc(initKind, "") + doc(clusterKind, ""), "document 1 is not a map in YAML, with each key once (line 4)"},
		{"networking: {}", "document 1 lacks kind or apiVersion"},
		{"swordfish", "document 1 is not a map"},
	} {
		text, want := c[0], c[1]
		err := creatingDriver(t, "api.example:6443").CheckConfig(cluster.Node{Name: "cp1", Config: []byte(text)})
		if want == "" {
			assert.NoError(t, err, text)
		} else if assert.ErrorContains(t, err, want, text) {
			assert.Contains(t, err.Error(), "create.config kubeadm.yaml: ")
			assert.NotContains(t, err.Error(), "swordfish")
		}
	}
}

func quietTLSServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

// hangingUp is a balancer with no server behind it.
func hangingUp(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	return l
}

type forbiddingDialer struct{ dial.Dialer }

func (forbiddingDialer) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, dial.ErrForbidden
}

func TestAnEndpointIsUnusedOnlyIfNoServerAnswers(t *testing.T) {
	check := func(l net.Listener) error { return creatingDriver(t, l.Addr().String()).CheckUnused(t.Context()) }
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	assert.ErrorContains(t, check(quietTLSServer(t, http.NotFound).Listener), "a server answers at")
	assert.ErrorContains(t, check(plain.Listener), "a server answers at")
	assert.NoError(t, check(hangingUp(t)))

	d := creatingDriver(t, hangingUp(t).Addr().String())
	d.dialer = forbiddingDialer{}
	assert.ErrorContains(t, d.CheckUnused(t.Context()), "cannot tell whether a cluster answers")
	require.NoError(t, os.Symlink("nowhere", d.config.Kubeconfig))
	assert.ErrorContains(t, d.CheckUnused(t.Context()), "admin.conf exists")
}

// adminConf is as kubeadm writes it for that server, but also names a program to run.
func adminConf(t *testing.T, s *httptest.Server) string {
	block := &pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}
	cert := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(block))
	key, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	return `current-context: admin
contexts: [{name: admin, context: {cluster: k, user: u}}]
clusters: [{name: k, cluster: {server: "https://elsewhere.invalid", certificate-authority-data: ` + cert + `}}]
users: [{name: u, user: {exec: {command: some-program}, client-certificate-data: ` + cert + `, client-key-data: ` +
		base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})) + "}}]\n"
}

// nodeHolding answers for its files, and keeps the scripts that would have changed it.
func nodeHolding(inspected, admin string, ran *[]string) cluster.Node {
	return cluster.Node{
		Name: "cp1", Address: "127.0.0.1", Progress: func(string) {}, Conceal: func(string) {},
		Ask: func(_ context.Context, script string, _ map[string]string) (string, error) {
			if script == inspectScript {
				return inspected, nil
			}
			return admin, nil
		},
		Run: func(_ context.Context, script string, _ map[string]string) error {
			if script != "true" {
				*ran = append(*ran, script)
			}
			return nil
		},
	}
}

func TestTheKubeconfigHasOnlyTheLoginAndReplacesNoOther(t *testing.T) {
	d := creatingDriver(t, "api.example:6443")
	d.config.Context = "dc1"
	node := nodeHolding("", adminConf(t, quietTLSServer(t, http.NotFound)), nil)
	for range 2 {
		require.NoError(t, d.fetchLogin(t.Context(), node))
	}
	text, err := os.ReadFile(d.config.Kubeconfig)
	require.NoError(t, err)
	assert.Regexp(t, "(?s)server: https://api.example:6443.*current-context: dc1", string(text))
	assert.NotRegexp(t, "some-program|elsewhere", string(text))

	for _, other := range []string{"another cluster's", "and one more"} {
		require.NoError(t, d.SetLoginAside())
		require.NoError(t, os.WriteFile(d.config.Kubeconfig, []byte(other), 0o600))
		assert.ErrorContains(t, d.fetchLogin(t.Context(), node), "is not overwritten")
		kept, _ := os.ReadFile(d.config.Kubeconfig)
		assert.Equal(t, other, string(kept))
	}
	aside, _ := os.ReadFile(d.config.Kubeconfig + ".old-1")
	assert.Equal(t, text, aside)
	files, _ := os.ReadDir(filepath.Dir(d.config.Kubeconfig))
	assert.Len(t, files, 3, "no temporary file is left")

	require.NoError(t, os.WriteFile(d.config.Kubeconfig, []byte("clusters: [{name: a}, {name: b}]"), 0o600))
	require.NoError(t, d.SetLoginAside())
	assert.FileExists(t, d.config.Kubeconfig, "it leads to other clusters too")
}

func TestOnlyItsOwnUnfinishedInitWithNoOtherNodeIsReset(t *testing.T) {
	const begun = "has data\ninit t1 begun\n"
	for _, c := range []struct {
		name, inspected string
		status          int
		nodes, refusal  string
	}{
		{"made by hand", "has data\n", 200, "", "rackhand did not begin"},
		{"another store's", "has data\ninit t2 begun\n", 200, "", "rackhand did not begin"},
		{"another has joined", begun, 200, `{"metadata": {"name": "w9"}}`, "in a cluster with w9"},
		{"the API won't say", begun, 500, "", "cannot tell whether another node has joined"},
		{"alone", begun, 200, `{"metadata": {"name": "cp1"}}`, ""},
		{"before anybody could join", begun, 403, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := quietTLSServer(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, `{"items": [`+c.nodes+`]}`)
			})
			var ran []string
			node := nodeHolding(c.inspected, adminConf(t, s), &ran)
			_, port, _ := net.SplitHostPort(s.Listener.Addr().String())
			node.Config = []byte("{apiVersion: x, kind: InitConfiguration, localAPIEndpoint: {bindPort: " + port + "}}")
			_, err := creatingDriver(t, s.Listener.Addr().String()).Create(t.Context(), "t1", node)
			if c.refusal != "" {
				assert.ErrorContains(t, err, c.refusal)
				assert.Empty(t, ran)
				return
			}
			assert.Equal(t, []string{resetScript}, ran)
			assert.ErrorContains(t, err, "the reset command left a kubelet's files", "so init doesn't run")
		})
	}
}
