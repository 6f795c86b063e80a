package etcd

import (
	"context"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A recoverer saves and rebuilds the cluster, over the driver's connections.
type recoverer struct{ *driver }

var _ cluster.Recoverable = (*driver)(nil)

func (d *driver) Recoverer() cluster.Recoverer { return recoverer{d} }

func (d recoverer) Runs(ctx context.Context, node cluster.Node) (runs bool, err error) {
	err = d.on(ctx, node, func(d recoverer, node cluster.Node) error {
		runs, err = d.runsOnNode(ctx, node)
		return err
	})
	return runs, err
}

func (d recoverer) runsOnNode(ctx context.Context, node cluster.Node) (bool, error) {
	out, err := node.Ask(ctx, listenersScript, nil)
	if err != nil {
		return false, fmt.Errorf("asking the node whether etcd runs: %w", err)
	}
	switch verdict := lastLine(out); {
	case verdict == "listed" && d.hasListener(out, node.Address):
		return true, nil
	case verdict == "listed", d.config.Start == "" && (verdict == "unit inactive" || verdict == "unit failed"):
		// In a container with mapped ports it has no listener on the host, so the network has a say too.
		running, err := d.running(ctx, node.Address)
		if mayBeMapped := d.config.Start != "" && d.image == ""; mayBeMapped && !running && err != nil {
			return false, fmt.Errorf("can't tell whether etcd runs, as it may be in a container: %w", err)
		}
		return running, nil
	case d.config.Start == "" && verdict != "unit ":
		return true, nil
	}
	return false, fault.Errorf(fault.Permanent, "can't tell whether etcd runs: the node has no /proc/net/tcp")
}

// hasListener searches the kernel's table of sockets for either of etcd's ports. A listener on a loopback address
// counts only if that is the member's, since no other member could reach it.
func (d recoverer) hasListener(table, address string) bool {
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != "0A" {
			continue
		}
		host, portText, _ := strings.Cut(fields[1], ":")
		port, _ := strconv.ParseUint(portText, 16, 16)
		if int(port) != d.config.ClientPort && int(port) != d.config.PeerPort {
			continue
		}
		raw, _ := hex.DecodeString(host)
		for word := range slices.Chunk(raw, 4) {
			slices.Reverse(word) // the kernel prints each word as a little-endian number
		}
		ip, _ := netip.AddrFromSlice(raw)
		if ip = ip.Unmap(); !ip.IsLoopback() || sameListener(ip.String(), address) {
			return true
		}
	}
	return false
}

func (d recoverer) Tool(ctx context.Context, node cluster.Node) (name string, bumps bool, err error) {
	err = d.on(ctx, node, func(d recoverer, node cluster.Node) error {
		env, err := d.restoreEnvironment(ctx, node, "")
		if err != nil {
			return err
		}
		if err := d.checkDataDir(ctx, node); err != nil {
			return err
		}
		out, err := node.Ask(ctx, findToolScript+`echo "${bump:+bumps} $tool"`, env)
		if err != nil {
			return fmt.Errorf("looking for etcdutl or etcdctl: %w", err)
		}
		ability, tool, _ := strings.Cut(lastLine(out), " ")
		name, bumps = toolNames[tool], ability == "bumps"
		return nil
	})
	return name, bumps, err
}

// checkDataDir fails if the member keeps its data elsewhere, where a restore would leave it in use.
func (d recoverer) checkDataDir(ctx context.Context, node cluster.Node) error {
	if has, err := d.HasData(ctx, node); err != nil || has {
		return err
	}
	if serves, _ := d.Serves(ctx, node.Address); serves != "" {
		return fault.Errorf(fault.Permanent, "etcd runs, but has no data in %s; correct the cluster's data_dir",
			d.config.DataDir)
	}
	return nil
}

var toolNames = map[string]string{
	"etcdutl": "etcdutl", "etcdctl": "etcdctl",
	"in_image etcdutl": "etcdutl from etcd's image", "in_image etcdctl": "etcdctl from etcd's image",
}

func (d recoverer) restoreEnvironment(ctx context.Context, node cluster.Node, token string) (map[string]string, error) {
	env, err := d.environment(ctx, node, d.singleMember(node, "new", token))
	if err != nil {
		return nil, err
	}
	env["RACKHAND_STAGE"], env["RACKHAND_IMAGE"], env["RACKHAND_UNIT"] = env["ETCD_DATA_DIR"]+".restore", d.image, ""
	if d.config.Start == "" {
		env["RACKHAND_UNIT"] = "etcd"
	}
	return env, nil
}

func (d recoverer) Halt(ctx context.Context, node cluster.Node) error {
	return d.on(ctx, node, func(d recoverer, node cluster.Node) error { return d.halt(ctx, node) })
}

func (d recoverer) halt(ctx context.Context, node cluster.Node) error {
	if err := d.Stop(ctx, node); err != nil {
		return err
	}
	return retry(ctx, node.Progress, func() error {
		runs, err := d.runsOnNode(ctx, node)
		if runs {
			return fault.Errorf(fault.Transient, "etcd still listens on the node; check the cluster's stop command")
		}
		return err
	})
}

func (d recoverer) SetAside(ctx context.Context, node cluster.Node) error {
	return d.on(ctx, node, func(d recoverer, node cluster.Node) error { return d.setAside(ctx, node) })
}

// setAside runs reset only on data, so that a second run can't move an empty folder over what the first one kept.
func (d recoverer) setAside(ctx context.Context, node cluster.Node) error {
	if err := d.halt(ctx, node); err != nil {
		return err
	}
	if has, err := d.HasData(ctx, node); err != nil || !has {
		return err
	}
	return d.Reset(ctx, node)
}

// restoreState is "installed", "staged" or "none".
func restoreState(ctx context.Context, node cluster.Node, env map[string]string) (string, error) {
	// A script that a killed rackhand began may still run. Run waits for that, and Ask doesn't.
	if err := node.Run(ctx, ":", nil); err != nil {
		return "", err
	}
	out, err := node.Ask(ctx, restoreStateScript, env)
	if err != nil {
		return "", fmt.Errorf("looking for restored data: %w", err)
	}
	state := lastLine(out)
	if state != "installed" && state != "staged" && state != "none" {
		return "", fault.Errorf(fault.Permanent, "looking for restored data: the node answered %q", out)
	}
	return state, nil
}

func (d recoverer) Stage(ctx context.Context, node cluster.Node, token, path string) error {
	return d.on(ctx, node, func(d recoverer, node cluster.Node) error {
		env, err := d.restoreEnvironment(ctx, node, token)
		if err != nil {
			return err
		}
		if state, err := restoreState(ctx, node, env); state != "none" {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := node.Run(ctx, clearStageScript, env); err != nil {
			return fmt.Errorf("making the folder %s: %w", env["RACKHAND_STAGE"], err)
		}
		report(node.Progress, "sending the snapshot")
		if err := node.Send(ctx, env["RACKHAND_STAGE"]+"/snapshot.db", file); err != nil {
			return err
		}
		report(node.Progress, "restoring the snapshot beside etcd's data")
		if err := node.Run(ctx, stageScript, env); err != nil {
			return fmt.Errorf("restoring the snapshot: %w", err)
		}
		return nil
	})
}

func (d recoverer) Restore(ctx context.Context, node cluster.Node, token string) (view fleet.ClusterView, err error) {
	d.token.Store(nil) // see dropOldLogin
	err = d.on(ctx, node, func(d recoverer, node cluster.Node) error {
		env, err := d.restoreEnvironment(ctx, node, token)
		if err != nil {
			return err
		}
		switch state, err := restoreState(ctx, node, env); {
		case err != nil:
			return err
		case state == "none":
			return fault.Errorf(fault.Permanent, "the restored data is gone from %s", env["RACKHAND_STAGE"])
		case state == "staged":
			if err := d.setAside(ctx, node); err != nil {
				return err
			}
			if err := node.Run(ctx, installScript, env); err != nil {
				return fmt.Errorf("putting the restored data in place: %w", err)
			}
		}
		view, err = d.Create(ctx, token, node) // etcd starts on the data that it finds, and so creates nothing
		return err
	})
	return view, err
}

func (d recoverer) Rejoin(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return d.on(ctx, node, func(d recoverer, node cluster.Node) error {
		if m := node.Key().Find(known.Listed()); m != nil && m.Votes() {
			return d.Start(ctx, known, node)
		}
		return d.Join(ctx, known, node)
	})
}

// dropOldLogin forgets the login of a cluster that has been recovered. A token names a place in the log,
// and the new cluster would keep each call waiting until its own log had got that far.
func (d *driver) dropOldLogin(clusterID string) {
	if clusterID == "" {
		return
	}
	if last := d.loginOf.Swap(&clusterID); last != nil && *last != clusterID {
		d.token.Store(nil)
	}
}
