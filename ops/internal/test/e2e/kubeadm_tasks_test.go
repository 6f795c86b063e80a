package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// standIns answer as a cluster would whose versions are in the environment. kubeadm only says how it was called.
const standIns = `
kubectl() {
	case "$*" in
	*component=kube-apiserver*) for tag in $SERVERS; do printf 'registry.example:5000/kube-apiserver:%s ' $tag; done ;;
	*component=etcd*) for tag in $ETCD; do printf 'registry.example:5000/etcd:%s ' $tag; done ;;
	*nodes*) [ -n "$KUBELETS" ] && echo "$KUBELETS" ;;
	*kubeadm-config*) [ -n "$CLUSTER" ] && echo "kubernetesVersion: $CLUSTER" ;;
	*) return 1 ;;
	esac
}
kubelet() { echo "Kubernetes $KUBELETS"; }
kubeadm() { echo "kubeadm $*"; }
`

func TestTheExampleUpgradesOnlyInASupportedOrder(t *testing.T) {
	t.Parallel()
	const check, upgrade, kubelet = "check-upgrade.sh", "upgrade-control-plane.sh", "check-kubelet.sh"
	for _, c := range []struct {
		script, change string
		code           int
		says           string
	}{
		{check, "", 0, ""},
		{check, "RACKHAND_VAR_KUBERNETES=1.33.9", 0, ""},
		{check, "SERVERS=v1.34.3 v1.33.4", 0, ""},
		{check, "RACKHAND_VAR_KUBERNETES=1.35.0", 1, "one minor version at a time"},
		{check, "RACKHAND_VAR_KUBERNETES=1.32.9", 1, "can't go back"},
		{check, "RACKHAND_VAR_KUBERNETES=1.34", 1, "write it like"},
		{check, "KUBELETS=v1.33.4 v1.32.1", 1, "runs v1.32.1"},
		{check, "KUBELETS=", 1, ""},
		{check, "SERVERS=", 1, "is not known"},
		{check, "ETCD=3.6.5-0 3.5.26-0 v3.5.100@sha256:00", 0, ""},
		{check, "ETCD=3.5.26-0 3.5.25-0", 1, "etcd 3.5.25-0 can't"},
		{check, "ETCD=3.5.9-0", 1, "etcd 3.5.9-0 can't"},
		{check, "ETCD=latest", 1, "etcd latest can't"},
		{check, "ETCD=", 1, "lists no etcd pod"},
		{upgrade, "", 0, "kubeadm upgrade apply v1.34.3 "},
		{upgrade, "CLUSTER=v1.34.3", 0, "kubeadm upgrade node "},
		{upgrade, "CLUSTER=", 1, ""},
		{kubelet, "", 1, "run upgrade-control-plane first"},
		{kubelet, "CLUSTER=v1.34.3", 0, ""},
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "admin.conf"), "")
		script := strings.ReplaceAll(read(t, "../../../../examples/kubernetes/"+c.script), "/etc/kubernetes", dir)
		require.NotEmpty(t, script)
		cmd := exec.Command("sh", "-c", standIns+script)
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "RACKHAND_VAR_KUBERNETES=1.34.3", "RACKHAND_VAR_UPGRADE_ETCD=true",
			"CLUSTER=v1.33.4", "SERVERS=v1.33.4", "KUBELETS=v1.33.4", "ETCD=3.5.26-0",
		}
		if c.change != "" {
			cmd.Env = append(cmd.Env, c.change)
		}
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, c.code, cmd.ProcessState.ExitCode(), "%+v: %s", c, out)
		assert.Contains(t, string(out), c.says, "%+v", c)
	}
}
