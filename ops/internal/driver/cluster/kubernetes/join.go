package kubernetes

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

//go:embed scripts/join.sh
var joinScript string

var validName = lazy.Regexp(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

// env is what every command sees.
func (d *driver) env(node cluster.Node) map[string]string {
	role := inventory.ControlPlane
	if node.Worker {
		role = inventory.Worker
	}
	return map[string]string{
		"KUBE_NODE_NAME": nodeName(node), "KUBE_NODE_ADDRESS": node.Address, "KUBE_ROLE": string(role),
		"KUBE_DATA_DIR": d.config.DataDir, "KUBE_ETCD": d.config.Etcd,
	}
}

func checkName(node cluster.Node) error {
	if !validName().MatchString(nodeName(node)) {
		return fmt.Errorf("%q can't be a Node's name; give it a member.name of letters, digits, hyphens and dots",
			node.Name)
	}
	return nil
}

func (d *driver) Join(ctx context.Context, known cluster.Known, node cluster.Node) error {
	if err := checkName(node); err != nil {
		return err
	}
	var (
		existing *apiNode
		join     joinInfo
	)
	err := d.retry(ctx, known, node.Progress, func(s server) (err error) {
		known.ID = s.clusterID
		existing, err = s.find(ctx, node)
		if err == nil && existing == nil {
			err = d.checkNameIsFree(ctx, s, node)
		}
		if err == nil {
			join, err = s.readJoinInfo(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer d.revoke(ctx, known, node)
	joined := false
	if existing != nil { // an earlier run got this far, unless the disk has been emptied since
		if joined, err = d.HasData(ctx, node); err != nil {
			return err
		}
	}
	if !joined {
		if err := d.runJoinCommand(ctx, known, node, join); err != nil {
			return err
		}
	}
	return d.retry(ctx, known, node.Progress, func(s server) error { return s.checkJoined(ctx, node) })
}

// checkNameIsFree keeps a new kubelet from taking over another machine's Node.
func (d *driver) checkNameIsFree(ctx context.Context, s server, node cluster.Node) error {
	other, err := s.nodeWithSameName(ctx, node)
	if err != nil || other == nil {
		return err
	}
	return fmt.Errorf(
		"cluster %s has a Node %s at %s, not %s; correct member.name or member.address, or delete that Node",
		d.config.Name, other.Metadata.Name, other.address(nil), node.Address)
}

func (d *driver) runJoinCommand(ctx context.Context, known cluster.Known, node cluster.Node, join joinInfo) error {
	if len(join.hashes) == 0 && d.config.Join == "" {
		return fmt.Errorf("neither cluster-info nor %s has the cluster's CA, so kubeadm couldn't check whom it joins",
			d.config.Kubeconfig)
	}
	file, err := d.kubeadmFile(node.Config)
	if err != nil {
		return err
	}
	env := d.env(node)
	if d.sharesKeys(node) {
		if join.certificateKey, err = d.uploadCerts(ctx, known, node, join.minor); err != nil {
			return err
		}
		env["KUBE_CERTIFICATE_KEY"] = join.certificateKey
	}
	err = d.retry(ctx, known, node.Progress, func(s server) (err error) {
		join.token, err = s.issueToken(ctx, node)
		return err
	})
	if err != nil {
		return err
	}
	env["KUBE_SERVER"], env["KUBE_TOKEN"], env["KUBE_CA_HASH"] = join.server, join.token, strings.Join(join.hashes, ",")
	if env["KUBE_JOIN_CONFIG"], err = join.kubeadmConfig(file, node); err != nil {
		return err
	}
	if err := node.Run(ctx, cmp.Or(d.config.Join, joinScript), env); err != nil {
		return fmt.Errorf("the join command: %w", err)
	}
	return nil
}

func (s server) checkJoined(ctx context.Context, node cluster.Node) error {
	switch n, err := s.find(ctx, node); {
	case err != nil:
		return err
	case n == nil:
		return transientf("its kubelet has not registered a Node %s", nodeName(node))
	case n.notReadyReason() != "":
		return transientf("%s", n.notReadyReason())
	case !node.Worker && !n.isControlPlane():
		return transientf("Node %s is not labelled as a control-plane node", n.Metadata.Name)
	}
	return nil
}

// revoke runs however the join ended, so it has time of its own.
func (d *driver) revoke(ctx context.Context, known cluster.Known, node cluster.Node) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*readTimeout)
	defer cancel()
	if err := d.retry(ctx, known, nil, func(s server) error { return s.revokeTokens(ctx, node) }); err != nil {
		node.Progress(fmt.Sprintf("its join token was not deleted, and expires within %s: %v", tokenLife, err))
	}
	if !d.sharesKeys(node) {
		return
	}
	if err := d.retry(ctx, known, nil, func(s server) error { return s.deleteCerts(ctx) }); err != nil {
		node.Progress(fmt.Sprintf("the Secret kubeadm-certs was not deleted, and expires within two hours: %v", err))
	}
}
