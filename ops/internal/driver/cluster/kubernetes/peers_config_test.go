//go:build peers

package kubernetes

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/test/peers/conda"
)

const fullConfig = `# a comment, and an empty document
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {bindPort: 7443}
nodeRegistration:
  imagePullPolicy: Never
  kubeletExtraArgs: [{name: v, value: "2"}, {name: node-ip, value: 192.0.2.99}]
skipPhases: [addon/kube-proxy]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
networking: {podSubnet: 10.244.0.0/16}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
nodeRegistration: {imagePullPolicy: Never}
timeouts: {discovery: 10m}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 50
`

func TestPeerKubeadmAcceptsWhatCreationGenerates(t *testing.T) {
	t.Parallel()
	kubeadm := conda.Find(t, "kubeadm")
	printed, err := exec.Command(kubeadm, "version", "-o", "short").Output()
	require.NoError(t, err)
	version := strings.TrimSpace(string(printed))
	validate := func(text string) (string, error) {
		file := filepath.Join(t.TempDir(), "kubeadm.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		out, err := exec.Command(kubeadm, "config", "validate", "--config", file).CombinedOutput()
		return string(out), err
	}
	mustValidate := func(text string, err error) string {
		require.NoError(t, err)
		out, err := validate(text)
		require.NoError(t, err, "%s\n%s", out, text)
		return text
	}
	parse := func(text string) kubeadmFile {
		file, err := parseKubeadmFile([]byte(text))
		require.NoError(t, err)
		return file
	}
	node, key := cluster.Node{Name: "CP1", Address: "192.0.2.11"}, strings.Repeat("ab", 32)
	for _, c := range []struct {
		config string
		minor  int
	}{{"", 34}, {"", 30}, {fullConfig, 34}, {"apiVersion: " + v1beta3 + "\nkind: ClusterConfiguration\n", 34}} {
		first := mustValidate(parse(c.config).forInit("api.example:6443", node, version, c.minor))
		assert.Equal(t, "api.example:6443", textAt(parse(first).find(clusterKind), "controlPlaneEndpoint"))
		assert.Equal(t, "cp1", textAt(parse(first).find(initKind), "nodeRegistration", "name"))

		settings, err := kubeadmFile{parse(first).find(clusterKind)}.text()
		require.NoError(t, err)
		assert.Contains(t, mustValidate(uploadConfig(settings, node, key, c.minor)), "certificateKey: "+key)

		info := joinInfo{
			server: "https://api.example:6443", hashes: []string{"sha256:" + key}, token: "abcdef.0123456789abcdef",
			minor: c.minor, certificateKey: key,
		}
		join := mustValidate(info.kubeadmConfig(parse(c.config), node))
		assert.Contains(t, join, `"certificateKey":"`+key)
		if c.config == fullConfig {
			assert.Regexp(t, `(?s)node-ip\s+value: 192.0.2.11.*podSubnet.*maxPods: 50`, first)
			assert.NotRegexp(t, "192.0.2.99|JoinConfiguration", first)
			assert.Regexp(t, `"bindPort":7443.*"imagePullPolicy":"Never"`, join)
		}
	}
	out, err := validate("apiVersion: " + v1beta4 + "\nkind: ClusterConfiguration\nnetworking: {podSubnets: x}\n")
	require.Error(t, err, "kubeadm is expected to be strict")
	assert.Contains(t, out, "podSubnets")
}
