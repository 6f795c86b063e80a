package kubernetes

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/cluster"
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
	if len(trusted) > 0 {
		if ours := d.caHashes(ctx); len(ours) > 0 && !slices.ContainsFunc(trusted, func(h string) bool { return slices.Contains(ours, h) }) {
			return fmt.Errorf("its kubelet belongs to another cluster than %s, going by the CA in %s; reset it by hand", d.config.Name, d.config.DataDir)
		}
	}
	if err := node.Run(ctx, cmp.Or(d.config.Reset, resetScript), d.env(node)); err != nil {
		// Not wrapped: a stop command's exit status may be forgiven, but after this one pods may still run.
		return fault.Errorf(fault.KindOf(err), "the reset command: %s", err.Error())
	}
	return nil
}

// caHashes needs no answer from the cluster, which may be ending.
func (d *driver) caHashes(ctx context.Context) []string {
	inv, _ := race(ctx, d, d.lastKnown(), func(ctx context.Context, s server) (invitation, error) { return s.describe(ctx) })
	if c, err := d.open(); err == nil {
		return append(inv.hashes, keyHashes(c.ca)...)
	}
	return inv.hashes
}

// Reset makes sure that Stop has left nothing that a join would trip over.
func (d *driver) Reset(ctx context.Context, node cluster.Node) error {
	data, err := d.HasData(ctx, node)
	if data {
		return fmt.Errorf("the reset command left a kubelet's files in %s; correct the cluster's reset or data_dir", d.config.DataDir)
	}
	return err
}
