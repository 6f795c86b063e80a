package etcd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// podTimeout is portTimeout for a pod. The kubelet may take 20 s to notice a manifest, and gives a pod 30 s to stop.
const podTimeout = 3 * time.Minute

// The kubelet runs what is in manifests. A pod is stopped by moving its file to this folder, which outlasts a reboot.
// The rest of the control plane stops with etcd, so that nothing goes on serving what it has cached.
const podPrelude = `set -e
manifests=$RACKHAND_KUBE_DIR/manifests stopped=$RACKHAND_KUBE_DIR/rackhand-stopped
others="kube-apiserver.yaml kube-controller-manager.yaml kube-scheduler.yaml"
manifest=$manifests/etcd.yaml
[ -e "$manifest" ] || manifest=$stopped/etcd.yaml
`

const readPodScript = podPrelude + `if [ -e "$manifest" ]; then
	grep -e ' --name=' -e ' --data-dir=' -e ' --initial-advertise-peer-urls=' -e ' image: ' "$manifest"
fi
`

const stopPodScript = podPrelude + `mkdir -p "$stopped"
chmod 700 "$stopped"
for file in $others etcd.yaml; do
	if [ -e "$manifests/$file" ]; then mv "$manifests/$file" "$stopped/$file"; fi
done
`

// startPodScript changes only the flags that etcd reads when it has no data.
const startPodScript = podPrelude + `grep -q -e '- --initial-cluster=' "$manifest" || {
	echo "$manifest has no line for --initial-cluster" >&2
	exit 1
}
mkdir -p "$stopped"
cp -p "$manifest" "$stopped/etcd.new"
while IFS= read -r line || [ -n "$line" ]; do
	case $line in
	*"- --initial-cluster-state="*) ;;
	*"- --initial-cluster="*)
		printf '%s- --initial-cluster=%s\n' "${line%%- --*}" "$ETCD_INITIAL_CLUSTER"
		printf '%s- --initial-cluster-state=existing\n' "${line%%- --*}"
		;;
	*) printf '%s\n' "$line" ;;
	esac
done <"$manifest" >"$stopped/etcd.new"
for file in $others; do
	if [ -e "$stopped/$file" ] && [ ! -e "$manifests/$file" ]; then mv "$stopped/$file" "$manifests/$file"; fi
done
mv "$stopped/etcd.new" "$manifests/etcd.yaml"
rm -f "$stopped/etcd.yaml"
`

// on calls do with the driver that suits the node. Under kubeadm, that is one whose start and stop commands
// move the static pod's manifest, and whose settings are the manifest's.
func (d recoverer) on(ctx context.Context, node cluster.Node, do func(recoverer, cluster.Node) error) error {
	if node.KubeDir == "" || d.config.Start != "" {
		return do(d, node)
	}
	dir := "RACKHAND_KUBE_DIR='" + strings.ReplaceAll(node.KubeDir, "'", `'\''`) + "'\n"
	out, err := node.Ask(ctx, dir+readPodScript, nil)
	if err != nil {
		return fmt.Errorf("reading etcd's manifest in %s: %w", node.KubeDir, err)
	}
	pod := parseManifest(out)
	config := *d.config
	config.Start, config.Stop = dir+startPodScript, cmp.Or(config.Stop, dir+stopPodScript)
	config.DataDir = cmp.Or(pod["--data-dir"], "/var/lib/etcd")
	if !path.IsAbs(config.DataDir) {
		return fault.Errorf(fault.Permanent, "etcd's manifest in %s gives the relative --data-dir %q",
			node.KubeDir, config.DataDir)
	}
	node.Name = cmp.Or(pod["--name"], node.Name)
	if urls := parseURLs(splitURLs(pod["--initial-advertise-peer-urls"])); len(urls) > 0 {
		node.Address = urls[0].Hostname()
	}
	forPod := newDriver(&config, d.dialer)
	forPod.portTimeout, forPod.image, forPod.joining = podTimeout, pod["image"], d.joining
	defer forPod.Close()
	return do(recoverer{forPod}, node)
}

// parseManifest reads the output of readPodScript. The first container is etcd's.
func parseManifest(out string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(out) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "- ")
		name, value, found := strings.Cut(line, "=")
		if !found {
			name, value, _ = strings.Cut(line, ": ")
		}
		values[name] = cmp.Or(values[name], strings.Trim(value, `"'`))
	}
	return values
}
