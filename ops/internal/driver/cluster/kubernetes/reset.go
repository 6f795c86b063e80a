package kubernetes

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	//go:embed scripts/reset.sh
	resetScript string
	//go:embed scripts/inspect.sh
	inspectScript string
)

// inspect reports whether the node holds a kubelet's files, and the hashes of the CA that it trusts.
func (d *driver) inspect(ctx context.Context, node cluster.Node) (data bool, hashes []string, _ error) {
	out, err := node.Ask(ctx, inspectScript, d.env(node))
	if err != nil {
		return false, nil, fmt.Errorf("looking in %s: %w", d.config.DataDir, err)
	}
	return strings.Contains(out, "has data\n"), keyHashes([]byte(out)), nil
}

func (d *driver) HasData(ctx context.Context, node cluster.Node) (bool, error) {
	data, _, err := d.inspect(ctx, node)
	return data, err
}

// Stop resets the node, since a kubelet that is only stopped leaves its containers running.
func (d *driver) Stop(ctx context.Context, node cluster.Node) error {
	_, trusted, err := d.inspect(ctx, node)
	if err != nil {
		return err
	}
	if err := d.checkOurs(ctx, trusted); err != nil {
		return err
	}
	if err := node.Run(ctx, cmp.Or(d.config.Reset, resetScript), d.env(node)); err != nil {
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
