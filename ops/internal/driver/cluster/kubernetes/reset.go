package kubernetes

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	//go:embed scripts/reset.sh
	resetScript string
	//go:embed scripts/inspect.sh
	inspectScript string
)

// nodeFiles is what a node's data_dir holds.
type nodeFiles struct {
	data    bool     // a kubelet's files
	trusted []string // the key hashes of the CA that it trusts
	// creation is the token for which rackhand began kubeadm init there, and created says that this succeeded.
	creation string
	created  bool
	// worked says that some kubeadm init got as far as a cluster that can be used and joined.
	// failedLate says that rackhand's own did, and then failed.
	worked, failedLate bool
}

var initNote = lazy.Regexp(`(?m)^init (\S+) (begun|done|failed-late)$`)

func (d *driver) inspect(ctx context.Context, node cluster.Node) (nodeFiles, error) {
	out, err := node.Ask(ctx, inspectScript, d.env(node))
	if err != nil {
		return nodeFiles{}, fmt.Errorf("looking in %s: %w", d.config.DataDir, err)
	}
	held := nodeFiles{data: strings.Contains(out, "has data\n"), trusted: keyHashes([]byte(out))}
	for _, note := range initNote().FindAllStringSubmatch(out, -1) {
		held.creation, held.created, held.failedLate = note[1], note[2] == "done", note[2] == "failed-late"
	}
	held.worked = held.created || strings.Contains(out, "has worked\n")
	return held, nil
}

func (d *driver) HasData(ctx context.Context, node cluster.Node) (bool, error) {
	held, err := d.inspect(ctx, node)
	return held.data, err
}

// Stop resets the node, since a kubelet that is only stopped leaves its containers running.
func (d *driver) Stop(ctx context.Context, node cluster.Node) error {
	held, err := d.inspect(ctx, node)
	if err != nil {
		return err
	}
	// A cluster whose creation stopped early has no kubeconfig to compare with.
	known := d.lastKnown()
	ownInit := held.creation != "" && held.creation == known.Token
	ofEnded := func() bool { return d.hasEnded(held.trusted) }
	// No plan has counted the members of a cluster that was never pinned.
	if ownInit && known.ID == "" && d.config.Create != nil && !ofEnded() {
		if err := d.checkAbandoned(ctx, node, held); err != nil {
			return fmt.Errorf("the creation of %s is unfinished, and it is not reset: %w", d.config.Name, err)
		}
	}
	if !ownInit && !ofEnded() {
		// Another node's step may set the kubeconfig aside at any moment.
		if err := d.checkOurs(ctx, held.trusted); err != nil && !ofEnded() {
			return err
		}
	}
	return d.runReset(ctx, node, d.config.Create != nil && (node.Ended || ofEnded()))
}

// runReset may end an etcd member that no quorum guard knows of only if its cluster has ended.
func (d *driver) runReset(ctx context.Context, node cluster.Node, ended bool) error {
	env := d.env(node)
	if ended {
		env["KUBE_ENDED"] = "1"
	}
	if err := node.Run(ctx, cmp.Or(d.config.Reset, resetScript), env); err != nil {
		// Not wrapped: a stop command's exit status may be forgiven, but after this one pods may still run.
		return fault.Errorf(fault.KindOf(err), "the reset command: %s", err.Error())
	}
	return nil
}

// checkOurs fails unless a kubelet that trusts these CAs is of this cluster.
func (d *driver) checkOurs(ctx context.Context, trusted []string) error {
	if len(trusted) == 0 {
		return nil // it never got as far as trusting one
	}
	isTrusted := func(hash string) bool { return slices.Contains(trusted, hash) }
	c, err := d.open()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(keyHashes(c.ca), isTrusted) {
		return nil // with no answer from the cluster, which may be ending
	}
	join, err := firstAnswer(ctx, d, d.lastKnown(), func(ctx context.Context, s server) (joinInfo, error) {
		return s.readJoinInfo(ctx)
	})
	switch {
	case err != nil:
		return fmt.Errorf(
			"cannot tell whether its kubelet belongs to cluster %s: %w; if that continues, reset it by hand",
			d.config.Name, err)
	case len(join.hashes) == 0:
		return fmt.Errorf(
			"cannot tell whether its kubelet belongs to cluster %s; put the cluster's CA in %s, or reset it by hand",
			d.config.Name, d.config.Kubeconfig)
	case !slices.ContainsFunc(join.hashes, isTrusted):
		return fmt.Errorf("its kubelet belongs to another cluster than %s, going by the CA in %s; reset it by hand",
			d.config.Name, d.config.DataDir)
	}
	return nil
}

// Reset makes sure that Stop has left nothing that a join would trip over.
func (d *driver) Reset(ctx context.Context, node cluster.Node) error {
	data, err := d.HasData(ctx, node)
	if data {
		return fmt.Errorf("the reset command left a kubelet's files in %s; correct the cluster's reset or data_dir",
			d.config.DataDir)
	}
	return err
}
