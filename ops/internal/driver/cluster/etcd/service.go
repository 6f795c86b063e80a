package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func (d *driver) Create(ctx context.Context, token string, node cluster.Node) (fleet.ClusterView, error) {
	if _, err := clientTLS(d.config.TLS, ""); err != nil {
		return fleet.ClusterView{}, err // found out before a cluster starts that could not be asked
	}
	if err := d.startUnlessRunning(ctx, "", node, func() error {
		return d.launch(ctx, node, d.singleMember(node, "new", token))
	}); err != nil {
		return fleet.ClusterView{}, err
	}
	var view fleet.ClusterView
	alive := d.startupCheck(node)
	err := retry(ctx, node.Progress, func() error {
		if err := alive(ctx); err != nil {
			return err
		}
		seen := d.observe(ctx, cluster.Known{Addresses: []string{node.Address}})
		if seen.err != nil {
			return seen.err
		}
		if len(seen.members) > 1 {
			return fault.Errorf(fault.Permanent,
				"it runs a member of cluster %s, which has other members; if that is wanted: rackhand adopt", seen.id)
		}
		m := d.memberOf(ctx, seen, node)
		if m == nil {
			return fault.Errorf(fault.Permanent, "etcd at %s answers for cluster %s, but is not one of its members",
				d.endpoint(node.Address), seen.id)
		}
		if !m.Healthy {
			return m.healthError()
		}
		view = seen.view()
		return nil
	})
	return view, err
}

func (d *driver) Start(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return d.startUnlessRunning(ctx, known.ID, node, func() error {
		if err := d.restart(ctx, known, node); err != nil {
			return err
		}
		alive := d.startupCheck(node)
		return retry(ctx, node.Progress, func() error { return alive(ctx) })
	})
}

// restart leaves the unit's environment file alone: the member ran on it before, and it may be the operator's own.
func (d *driver) restart(ctx context.Context, known cluster.Known, node cluster.Node) error {
	if d.config.Start != "" {
		// A custom start may keep its data where rackhand doesn't look.
		// Never "new": a member that has lost its data must not create a second cluster.
		return d.launch(ctx, node, bootstrap{"existing", known.Token, d.knownInitialCluster(known, node)})
	}
	dir, err := d.dataDir(ctx, node)
	if err != nil {
		return err
	}
	other, err := d.otherDataDir(ctx, node, dir)
	if err != nil {
		return err
	}
	if other != "" {
		return dataDirsDiffer(other, dir) // on an empty folder, the unit could create a second cluster
	}
	has, err := holdsData(ctx, node, dir)
	if err != nil {
		return err
	}
	if !has {
		return fault.Errorf(fault.Permanent,
			"etcd has no data in %s to start on; the node must leave the cluster and join again", d.config.DataDir)
	}
	return runStart(ctx, node, startScript, nil)
}

// startUnlessRunning calls start unless etcd is running on the node.
func (d *driver) startUnlessRunning(
	ctx context.Context, clusterID string, node cluster.Node, start func() error,
) error {
	var running bool
	err := retry(ctx, node.Progress, func() (err error) {
		running, err = d.runningInCluster(ctx, clusterID, node.Address)
		return err
	})
	if err != nil || running {
		return err
	}
	return start()
}

// running reports whether either of etcd's ports is open.
func (d *driver) running(ctx context.Context, address string) (bool, error) {
	open, err := d.listens(ctx, d.endpoint(address))
	if err != nil || open {
		return open, err
	}
	return d.peerListens(ctx, d.peerEndpoint(address))
}

// peerListens is for a host whose client port has refused. Firewalls often hide the peer port from all but the
// members, so silence there counts as closed, unless the caller's own time ran out first.
func (d *driver) peerListens(ctx context.Context, endpoint string) (bool, error) {
	open, err := d.listens(ctx, endpoint)
	if err != nil && expired(ctx) {
		return false, err
	}
	return open, nil
}

// expired also covers the moment when a dial has met the context's deadline,
// and the context's own timer has yet to fire.
func expired(ctx context.Context) bool {
	deadline, has := ctx.Deadline()
	return ctx.Err() != nil || has && !time.Now().Before(deadline)
}

// runningInCluster is like running, but fails if the process there belongs to another cluster or refuses us for good.
func (d *driver) runningInCluster(ctx context.Context, clusterID, address string) (bool, error) {
	running, err := d.running(ctx, address)
	if !running {
		return false, err
	}
	status, err := d.status(ctx, d.endpoint(address))
	if err == nil {
		return true, checkID(d.endpoint(address), status.GetHeader(), clusterID)
	}
	if fault.KindOf(err) != fault.Transient {
		return true, err
	}
	return true, nil
}

func (d *driver) launch(ctx context.Context, node cluster.Node, b bootstrap) error {
	env, err := d.environment(ctx, node, b)
	if err != nil {
		return err
	}
	if d.config.Start != "" {
		return runStart(ctx, node, d.config.Start, env)
	}
	settings, err := readUnitSettings(ctx, node)
	if err != nil {
		return err
	}
	settings.keepURLs(env)
	env["RACKHAND_ETCD_SETTINGS"] = environmentFile(env)
	return runStart(ctx, node, firstStartScript, env)
}

func runStart(ctx context.Context, node cluster.Node, script string, env map[string]string) error {
	report(node.Progress, "starting etcd")
	if err := node.Run(ctx, script, env); err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	return nil
}

// startupCheck returns a check for a member that was just started: nil while it listens, a transient fault
// while it may still be starting, and a permanent one once it has exited.
func (d *driver) startupCheck(node cluster.Node) func(context.Context) error {
	endpoint := d.endpoint(node.Address)
	deadline, askAt := time.Now().Add(d.portTimeout), time.Now().Add(time.Second)
	hint := "see its log on the node"
	if d.config.Start == "" {
		hint = "see journalctl -u etcd on the node"
	}
	return func(ctx context.Context) error {
		open, err := d.listens(ctx, endpoint)
		if err != nil {
			return err
		}
		if open {
			deadline = time.Now().Add(d.portTimeout / 4) // time for a supervisor to restart it
			return nil
		}
		if d.config.Start == "" && time.Now().After(askAt) {
			askAt = time.Now().Add(time.Second)
			if state, err := node.Ask(ctx, crashScript, nil); err == nil && lastLine(state) == "failed" {
				return fault.Errorf(fault.Permanent, "etcd %w; %s", cluster.ErrExited, hint)
			}
		}
		if time.Now().After(deadline) {
			return fault.Errorf(fault.Permanent, "etcd %w, or does not listen on %s; %s",
				cluster.ErrExited, endpoint, hint)
		}
		return fault.Errorf(fault.Transient, "etcd does not listen on %s yet", endpoint)
	}
}

func (d *driver) Stop(ctx context.Context, node cluster.Node) error {
	env, err := d.environment(ctx, node, d.singleMember(node, "existing", ""))
	if err != nil {
		return err
	}
	report(node.Progress, "stopping etcd")
	if err := node.Run(ctx, cmp.Or(d.config.Stop, stopScript), env); err != nil {
		running, unsure := d.running(ctx, node.Address)
		if running || unsure != nil {
			// Not wrapped: the caller forgives an exit status once the client port is closed.
			return fault.Errorf(fault.KindOf(err), "stopping etcd: %s", err.Error())
		}
		if d.config.Stop == "" || !ranAndFailed(err) {
			return fmt.Errorf("stopping etcd: %w", err)
		}
		// A removed member exits by itself, and a stop such as "kill" then fails for want of a process.
		report(node.Progress, "the stop command failed, but etcd is not running")
		return nil
	}
	deadline := time.Now().Add(d.portTimeout)
	return retry(ctx, node.Progress, func() error {
		running, err := d.running(ctx, node.Address)
		switch {
		case !running:
			return err
		case time.Now().After(deadline):
			return fault.Errorf(fault.Permanent,
				"etcd still listens at %s after it was stopped; check the cluster's stop command", node.Address)
		}
		return fault.Errorf(fault.Transient, "etcd still listens at %s", node.Address)
	})
}

// ranAndFailed tells a command's own failure from one that kept it from running, such as a changed host key.
func ranAndFailed(err error) bool {
	_, ran := errors.AsType[*ssh.ExitError](err)
	return ran
}

// lastLine skips whatever a login's start-up files print.
func lastLine(out string) string {
	out = strings.TrimRight(out, "\r\n")
	return out[strings.LastIndexByte(out, '\n')+1:]
}
