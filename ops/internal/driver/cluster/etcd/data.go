package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func (d *driver) HasData(ctx context.Context, node cluster.Node) (bool, error) {
	dir, err := d.dataDir(ctx, node)
	if err != nil {
		return false, err
	}
	other, err := d.otherDataDir(ctx, node, dir)
	if err != nil {
		return false, err
	}
	if other != "" {
		has, err := holdsData(ctx, node, other)
		if err != nil {
			return false, err
		}
		if has {
			return false, dataDirsDiffer(other, dir)
		}
	}
	return holdsData(ctx, node, dir)
}

// otherDataDir returns the folder that the unit's environment file names, if that is not dir.
func (d *driver) otherDataDir(ctx context.Context, node cluster.Node, dir string) (string, error) {
	if d.config.Start != "" {
		return "", nil
	}
	settings, err := readUnitSettings(ctx, node)
	if err != nil {
		return "", err
	}
	other := settings["ETCD_DATA_DIR"]
	switch {
	case other == "" || path.Clean(other) == dir:
		return "", nil
	case !path.IsAbs(other):
		return "", dataDirsDiffer(other, dir) // only the unit knows where that is
	}
	return path.Clean(other), nil
}

func dataDirsDiffer(units, ours string) error {
	return fault.Errorf(fault.Permanent,
		"etcd's unit keeps data in %s, but the cluster's data_dir is %s; make them agree", units, ours)
}

func holdsData(ctx context.Context, node cluster.Node, dir string) (bool, error) {
	out, err := node.Ask(ctx, hasDataScript, map[string]string{"ETCD_DATA_DIR": dir})
	if err != nil {
		return false, fmt.Errorf("looking for etcd's data in %s: %w", dir, err)
	}
	word, rest, _ := strings.Cut(lastLine(out), " ")
	switch word {
	case "yes", "no":
		return word == "yes", nil
	case "denied":
		return false, fault.Errorf(fault.Permanent,
			"cannot look for etcd's data: the login may not enter %s; set ssh.sudo", rest)
	}
	return false, fault.Errorf(fault.Permanent, "looking for etcd's data in %s: the node answered %q", dir, out)
}

var errRunning = errors.New("its data is not set aside while it runs")

func (d *driver) Reset(ctx context.Context, node cluster.Node) error {
	if err := d.checkStopped(ctx, node); err != nil {
		return err
	}
	had, err := d.HasData(ctx, node)
	if err != nil || !had && d.config.Reset == "" {
		return err
	}
	env, err := d.environment(ctx, node, d.singleMember(node, "existing", ""))
	if err != nil {
		return err
	}
	report(node.Progress, "setting etcd's old data aside")
	if err := node.Run(ctx, cmp.Or(d.config.Reset, resetScript), env); err != nil {
		if had || !ranAndFailed(err) {
			return fmt.Errorf("setting etcd's data aside: %w", err)
		}
		report(node.Progress, "the reset command failed, but there is no data in "+d.config.DataDir)
	}
	has, err := d.HasData(ctx, node)
	if has {
		return fault.Errorf(fault.Permanent, "etcd's data is still in %s after the cluster's reset command",
			d.config.DataDir)
	}
	return err
}

// checkStopped fails unless etcd is seen not to run on the node.
func (d *driver) checkStopped(ctx context.Context, node cluster.Node) error {
	var running bool
	err := retry(ctx, node.Progress, func() (err error) {
		running, err = d.running(ctx, node.Address)
		return err
	})
	if err != nil {
		return err
	}
	if running {
		return fault.Errorf(fault.Permanent, "etcd is running at %s: %w", node.Address, errRunning)
	}
	if d.config.Start != "" {
		return nil
	}
	// Debian's package starts a cluster of its own, which listens only on the node's loopback.
	out, err := node.Ask(ctx, unitStateScript, nil)
	if err != nil {
		return fmt.Errorf("asking for the state of etcd's unit: %w", err)
	}
	state := lastLine(out)
	switch state {
	case "inactive", "failed", "unknown": // an older systemd says "unknown" of a unit that it hasn't loaded
		return nil
	case "":
		return fault.Errorf(fault.Permanent, "systemctl doesn't say whether etcd is running, and %w; "+
			"on a node without systemd, give the cluster start and stop commands", errRunning)
	}
	return fault.Errorf(fault.Permanent, "the unit etcd is %s, though not on %s: %w; "+
		"if it is the package's own, run systemctl disable --now etcd there", state, node.Address, errRunning)
}
