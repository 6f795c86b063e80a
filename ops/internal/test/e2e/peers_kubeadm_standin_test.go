//go:build peers

package e2e

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/internal/test/certs"
	"github.com/rackhand/rackhand/ops/internal/test/peers/conda"
	"github.com/rackhand/rackhand/ops/internal/test/peers/kube"
)

// askingKubeadm stands in for kubeadm on a lab node, and leaves the work to a standInSite.
// It prints its configuration, secrets and all, as a careless command might.
const askingKubeadm = `echo "$*" >>/root/kubeadm.log
case "$1 $2" in
"version -o") echo v1.34.3; exit ;;
"init phase") verb=upload ;;
*) verb=$1 ;;
esac
while [ $# -gt 0 ]; do
	if [ "$1" = --config ]; then cat "$2"; cp "$2" /root/config; fi
	shift
done
if [ $verb = reset ]; then
	systemctl stop etcd
	rm -rf /etc/kubernetes/pki /etc/kubernetes/manifests /etc/kubernetes/admin.conf /etc/kubernetes/kubelet.conf
fi
rm -f /root/status
echo $verb >/root/request
while [ ! -s /root/status ]; do sleep 0.05; done
if [ -e /root/start-etcd ]; then rm /root/start-etcd; systemctl start etcd; fi
exit $(cat /root/status)
`

// A standInSite does for its lab nodes what kubeadm and the kubelets would, on a real API server that is running
// already. The endpoint leads there only once a node that is in the pool has run init.
type standInSite struct {
	*kubeSite
	endpoint string
	etcdCA   certs.Authority

	mu sync.Mutex
	// calls has "NODE VERB" for each command so far.
	// One that is held doesn't end, and one that fails does so half-way.
	calls       []string
	held, fails string
	joining     string // the control-plane node whose join runs
	taken       bool   // another cluster is behind the endpoint
	uploadedKey string
	secrets     []string
}

func newStandInSite(t *testing.T, c *kube.Cluster, name, sections string, groups ...[]lab.Node) *standInSite {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	k := &standInSite{endpoint: listener.Addr().String()}
	sections = strings.Replace(sections, "ENDPOINT", k.endpoint, 1)
	k.kubeSite = &kubeSite{newLab(t, sections, groups...), c.NewSite(t, name)}
	// No lab node listens on that port, since the real server has it only on 127.0.0.1.
	_, port, _ := net.SplitHostPort(c.Endpoint)
	write(t, k.path("kubeadm.yaml"),
		"apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nlocalAPIEndpoint: {bindPort: "+port+"}\n")
	k.issue(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	go k.balance(listener)
	for _, node := range k.Nodes() {
		k.place(node, "/usr/local/bin/kubeadm", askingKubeadm)
		kube.Every(t, func() { k.answer(node) })
		kube.Every(t, func() {
			// No node is ready before the cluster has a network.
			if boot := read(t, k.Path(node, "/root/boot")); boot != "" && k.has(k.Nodes()[0], "/etc/kubernetes/pki/cni") {
				if k.api.Report(node, strings.TrimSpace(boot)) == nil {
					_ = os.Remove(k.Path(node, "/root/boot"))
				}
			}
		})
	}
	return k
}

func (k *standInSite) has(node, file string) bool {
	_, err := os.Stat(k.Path(node, file))
	return err == nil
}

func (k *standInSite) set(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
}

func (k *standInSite) called() (calls []string) {
	k.set(func() { calls = slices.Clone(k.calls) })
	return calls
}

func (k *standInSite) balance(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		serves := slices.ContainsFunc(k.Nodes(), func(node string) bool {
			return k.has(node, "/etc/kubernetes/manifests/etcd.yaml") && k.inPool(node)
		})
		k.set(func() { serves = serves || k.taken })
		go func() {
			defer client.Close()
			if !serves {
				return
			}
			if server, err := net.Dial("tcp", k.api.Endpoint); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				_, _ = io.Copy(client, server)
			}
		}()
	}
}

func (k *standInSite) answer(node string) {
	verb := strings.TrimSpace(read(k.t, k.Path(node, "/root/request")))
	if verb == "" {
		return
	}
	assert.NoError(k.t, os.Remove(k.Path(node, "/root/request")))
	call, config, fails := node+" "+verb, read(k.t, k.Path(node, "/root/config")), false
	if verb != "reset" {
		// kubeadm advertises no loopback address.
		k.place(node, "/root/checked", strings.ReplaceAll(config, k.Address(node), "192.0.2.11"))
		program, file := conda.Find(k.t, "kubeadm"), k.Path(node, "/root/checked")
		out, err := exec.Command(program, "config", "validate", "--config", file).CombinedOutput()
		assert.NoError(k.t, err, "%s\n%s", out, config)
	}
	if verb == "init" || verb == "join" {
		k.place(node, "/etc/kubernetes/pki/ca.crt", k.api.Read("ca.crt"))
		k.place(node, "/etc/kubernetes/kubelet.conf", "")
	}
	k.set(func() {
		k.calls = append(k.calls, call)
		if fails = k.fails == call; fails {
			k.fails = ""
		}
	})
	for held := true; held && k.t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
		k.set(func() { held = k.held == call })
	}
	switch verb {
	case "init":
		k.initialise(node, config, fails)
	case "upload":
		k.upload(node, config)
	case "join":
		k.join(node, config, fails)
	}
	k.place(node, "/root/status", map[bool]string{false: "0", true: "1"}[fails])
}

// hold makes a command wait, until another one is held.
func (k *standInSite) hold(call string) { k.set(func() { k.held = call }) }

func (k *standInSite) initialise(node, config string, fails bool) {
	assert.True(k.t, k.inPool(node), "the endpoint must lead to the node during init")
	assert.Contains(k.t, config, "controlPlaneEndpoint: "+k.endpoint)
	k.place(node, "/etc/kubernetes/pki/ca.key", k.api.Read("ca.key"))
	k.place(node, "/etc/kubernetes/admin.conf", k.api.Read("admin.conf"))
	if fails {
		return
	}
	// The API server outlives the cluster that was here before.
	const maps = "/api/v1/namespaces/kube-system/configmaps"
	_, settings, _ := strings.Cut(config, "---\n")
	body, _ := json.Marshal(settings)
	k.call(http.MethodDelete, "/api/v1/nodes", "")
	k.call(http.MethodDelete, maps+"?fieldSelector=metadata.name%3Dkubeadm-config", "")
	k.call(http.MethodPost, maps, `{metadata: {name: kubeadm-config}, data: {ClusterConfiguration: `+string(body)+`}}`)
	assert.NoError(k.t, k.api.Register(node, k.Address(node), true))
	k.api.Lose(node)
	k.setUpEtcd(node, "new", node+"="+k.peerURL(node))
}

func (k *standInSite) call(method, path, body string) {
	_, err := k.api.Call(method, path, body)
	assert.NoError(k.t, err)
}

const kubeSecrets = "/api/v1/namespaces/kube-system/secrets"

var (
	certificateKey = regexp.MustCompile(`certificateKey"?: ?"?([0-9a-f]{64})`)
	joinToken      = regexp.MustCompile(`"token":"(\w{6})\.(\w{16})"`)
)

func (k *standInSite) upload(node, config string) {
	assert.True(k.t, k.has(node, "/etc/kubernetes/manifests/etcd.yaml"), "%s is no control-plane node", node)
	assert.Contains(k.t, config, "controlPlaneEndpoint: "+k.endpoint)
	if key := certificateKey.FindStringSubmatch(config); assert.NotNil(k.t, key) {
		k.set(func() {
			assert.NotContains(k.t, k.secrets, key[1], "each upload has a key of its own")
			k.uploadedKey, k.secrets = key[1], append(k.secrets, key[1])
		})
	}
	_, _ = k.api.Call(http.MethodPost, kubeSecrets, "metadata: {name: kubeadm-certs}") // it may be there already
}

func (k *standInSite) join(node, config string, fails bool) {
	assert.True(k.t, k.has(k.Nodes()[0], "/etc/kubernetes/pki/cni"), "%s joins before the steps of then", node)
	if token := joinToken.FindStringSubmatch(config); assert.NotNil(k.t, token) {
		k.call(http.MethodGet, kubeSecrets+"/bootstrap-token-"+token[1], "")
		k.set(func() { k.secrets = append(k.secrets, token[2]) })
	}
	controls := strings.Contains(config, "controlPlane")
	if controls {
		k.call(http.MethodGet, kubeSecrets+"/kubeadm-certs", "")
		k.set(func() {
			assert.Contains(k.t, config, `"certificateKey":"`+k.uploadedKey)
			assert.Empty(k.t, k.joining, "%s joins at the same time", node)
			k.joining = node
		})
		defer k.set(func() { k.joining = "" })
	}
	if controls && !fails {
		k.setUpEtcd(node, "existing", k.addEtcdMember(node))
	}
	assert.NoError(k.t, k.api.Register(node, k.Address(node), controls && !fails))
}

var peerPort = regexp.MustCompile(`peer_port: (\d+)`)

func (k *standInSite) peerURL(node string) string {
	if port := peerPort.FindStringSubmatch(read(k.t, k.inventory)); port != nil {
		return "http://" + net.JoinHostPort(k.Address(node), port[1])
	}
	return ""
}

// issue returns a certificate and its key. The first is etcd's CA.
func (k *standInSite) issue(cert *x509.Certificate) (certPEM, keyPEM string) {
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	cert.Subject.CommonName = fmt.Sprint("etcd ", cert.IsCA, cert.IPAddresses)
	certPEM, keyPEM = k.etcdCA.Issue(k.t, cert)
	if cert.IsCA {
		write(k.t, k.path("stand-in-ca.crt"), certPEM)
	}
	return certPEM, keyPEM
}

const etcdPKI = "/etc/kubernetes/pki/etcd/"

// setUpEtcd has the node start a real member that takes only clients with a certificate,
// if the inventory names an etcd cluster.
func (k *standInSite) setUpEtcd(node, state, members string) {
	k.place(node, "/etc/kubernetes/manifests/etcd.yaml", "")
	if k.peerURL(node) == "" {
		k.place(node, "/var/lib/etcd/member/snap", "kept")
		return
	}
	k.place(node, etcdPKI+"ca.crt", read(k.t, k.path("stand-in-ca.crt")))
	own := []net.IP{net.ParseIP(k.Address(node))}
	for name, addresses := range map[string][]net.IP{"server": own, "healthcheck-client": nil} {
		cert, key := k.issue(&x509.Certificate{IPAddresses: addresses})
		k.place(node, etcdPKI+name+".crt", cert)
		k.place(node, etcdPKI+name+".key", key)
	}
	k.place(node, "/etc/default/etcd", fmt.Sprintf(`ETCD_NAME=%s
ETCD_DATA_DIR=/var/lib/etcd
ETCD_INITIAL_CLUSTER=%s
ETCD_INITIAL_CLUSTER_STATE=%s
ETCD_LISTEN_PEER_URLS=%s
ETCD_INITIAL_ADVERTISE_PEER_URLS=%[4]s
ETCD_LISTEN_CLIENT_URLS=https://%[5]s
ETCD_ADVERTISE_CLIENT_URLS=https://%[5]s
ETCD_CERT_FILE=%[6]sserver.crt
ETCD_KEY_FILE=%[6]sserver.key
ETCD_TRUSTED_CA_FILE=%[6]sca.crt
ETCD_CLIENT_CERT_AUTH=true
`, node, members, state, k.peerURL(node), k.EtcdEndpoint(node), etcdPKI))
	k.place(node, "/root/start-etcd", "")
}

// addEtcdMember returns the list with which the member starts.
func (k *standInSite) addEtcdMember(node string) string {
	first := k.Nodes()[0]
	secure, err := transport.TLSInfo{
		TrustedCAFile: k.Path(first, etcdPKI+"ca.crt"), CertFile: k.Path(first, etcdPKI+"healthcheck-client.crt"),
		KeyFile: k.Path(first, etcdPKI+"healthcheck-client.key"),
	}.ClientConfig()
	assert.NoError(k.t, err)
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{k.EtcdEndpoint(first)}, TLS: secure, Logger: zap.NewNop(),
	})
	if !assert.NoError(k.t, err) {
		return ""
	}
	defer client.Close()
	members := []string{node + "=" + k.peerURL(node)}
	// etcd refuses changes for some seconds after a join.
	assert.Eventually(k.t, func() bool {
		ctx, cancel := context.WithTimeout(k.t.Context(), patience)
		defer cancel()
		added, err := client.MemberAdd(ctx, []string{k.peerURL(node)})
		if err != nil {
			return false
		}
		for _, m := range added.Members {
			if m.Name != "" {
				members = append(members, m.Name+"="+m.PeerURLs[0])
			}
		}
		return true
	}, patience, 100*time.Millisecond)
	return strings.Join(members, ",")
}
