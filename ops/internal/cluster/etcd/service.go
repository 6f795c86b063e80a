package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func (d *driver) Found(ctx context.Context, token string, node cluster.Node) (fleet.ClusterView, error) {
	if _, err := clientTLS(d.config.TLS, ""); err != nil {
		return fleet.ClusterView{}, err // found out before a cluster starts that could not be asked
	}
	if err := d.ensure(ctx, "", node, func() error { return d.launch(ctx, node, d.alone(node, "new", token)) }); err != nil {
		return fleet.ClusterView{}, err
	}
	var view fleet.ClusterView
	alive := d.watch(node)
	err := retry(ctx, node.Say, func() error {
		if err := alive(ctx); err != nil {
			return err
		}
		seen := d.look(ctx, cluster.Known{Addresses: []string{node.Address}})
		if seen.err != nil {
			return seen.err
		}
		m := d.memberAt(ctx, seen, node.Address)
		if m == nil {
			return fault.Errorf(fault.Lasting, "etcd at %s answers for cluster %s, but is not one of its members", d.endpoint(node.Address), seen.id)
		}
		if !m.Healthy {
			return m.sickness()
		}
		view = seen.view()
		return nil
	})
	return view, err
}

func (d *driver) Start(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return d.ensure(ctx, known.ID, node, func() error {
		// A custom start may keep its data where rackhand doesn't look.
		if d.config.Start == "" {
			has, err := d.HasData(ctx, node)
			if err != nil {
				return err
			}
			if !has {
				return fault.Errorf(fault.Lasting, "etcd has no data in %s to start on; the node must leave the cluster and join again", d.config.DataDir)
			}
		}
		// Never "new": a member that has lost its data must not found a second cluster.
		if err := d.launch(ctx, node, bootstrap{"existing", known.Token, d.recalled(known, node)}); err != nil {
			return err
		}
		alive := d.watch(node)
		return retry(ctx, node.Say, func() error { return alive(ctx) })
	})
}

// ensure calls start unless etcd is running on the node.
func (d *driver) ensure(ctx context.Context, clusterID string, node cluster.Node, start func() error) error {
	var running bool
	err := retry(ctx, node.Say, func() (err error) {
		running, err = d.occupied(ctx, clusterID, node.Address)
		return err
	})
	if err != nil || running {
		return err
	}
	return start()
}

// running reports whether either of etcd's ports is open. Firewalls often hide the peer port from
// all but the members, so silence there counts for nothing.
func (d *driver) running(ctx context.Context, address string) (bool, error) {
	open, err := d.listens(ctx, d.endpoint(address))
	if err == nil && !open {
		open, _ = d.listens(ctx, d.peerEndpoint(address))
	}
	return open, err
}

// occupied is running, with an error if what runs there is known to be no use to this cluster.
func (d *driver) occupied(ctx context.Context, clusterID, address string) (bool, error) {
	running, err := d.running(ctx, address)
	if !running {
		return false, err
	}
	status, err := d.status(ctx, d.endpoint(address))
	if err == nil {
		return true, checkID(d.endpoint(address), status.GetHeader(), clusterID)
	}
	if fault.KindOf(err) != fault.Passing {
		return true, err
	}
	return true, nil
}

func (d *driver) launch(ctx context.Context, node cluster.Node, b bootstrap) error {
	env, err := d.environment(ctx, node, b)
	if err != nil {
		return err
	}
	if d.config.Start == "" {
		env["RACKHAND_ETCD_SETTINGS"] = environmentFile(env)
	}
	tell(node.Say, "starting etcd")
	if err := node.Run(ctx, cmp.Or(d.config.Start, startScript), env); err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	return nil
}

// watch returns a check for a member that was just started: nil while it listens, a passing fault
// while it may yet, and a lasting one once it has plainly exited.
func (d *driver) watch(node cluster.Node) func(context.Context) error {
	endpoint := d.endpoint(node.Address)
	deadline, askAt := time.Now().Add(d.patience), time.Now().Add(time.Second)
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
			deadline = time.Now().Add(d.patience / 4) // time for a supervisor to restart it
			return nil
		}
		if d.config.Start == "" && time.Now().After(askAt) {
			askAt = time.Now().Add(time.Second)
			if state, err := node.Ask(ctx, unitStateScript, nil); err == nil && strings.TrimSpace(state) == "failed" {
				return fault.Errorf(fault.Lasting, "etcd %w; %s", cluster.ErrExited, hint)
			}
		}
		if time.Now().After(deadline) {
			return fault.Errorf(fault.Lasting, "etcd %w, or does not listen on %s; %s", cluster.ErrExited, endpoint, hint)
		}
		return fault.Errorf(fault.Passing, "etcd does not listen on %s yet", endpoint)
	}
}

func (d *driver) Stop(ctx context.Context, node cluster.Node) error {
	env, err := d.environment(ctx, node, d.alone(node, "existing", ""))
	if err != nil {
		return err
	}
	tell(node.Say, "stopping etcd")
	if err := node.Run(ctx, cmp.Or(d.config.Stop, stopScript), env); err != nil {
		// A removed member exits by itself, and a stop such as "kill" then fails for want of a process.
		running, unsure := d.running(ctx, node.Address)
		if d.config.Stop == "" || fault.KindOf(err) != fault.Lasting || running || unsure != nil {
			return fmt.Errorf("stopping etcd: %w", err)
		}
		tell(node.Say, "the stop command failed, but etcd is not running")
		return nil
	}
	deadline := time.Now().Add(d.patience)
	return retry(ctx, node.Say, func() error {
		running, err := d.running(ctx, node.Address)
		switch {
		case !running:
			return err
		case time.Now().After(deadline):
			return fault.Errorf(fault.Lasting, "etcd still listens at %s after it was stopped; check the cluster's stop command", node.Address)
		}
		return fault.Errorf(fault.Passing, "etcd still listens at %s", node.Address)
	})
}

func (d *driver) HasData(ctx context.Context, node cluster.Node) (bool, error) {
	dir, err := d.dataDir(ctx, node)
	if err != nil {
		return false, err
	}
	script := hasDataScript
	if d.config.Start == "" {
		script = otherDataScript + script
	}
	out, err := node.Ask(ctx, script, map[string]string{"ETCD_DATA_DIR": dir})
	if err != nil {
		return false, fmt.Errorf("looking for etcd's data in %s: %w", dir, err)
	}
	switch word, rest, _ := strings.Cut(lastLine(out), " "); word {
	case "yes", "no":
		return word == "yes", nil
	case "denied":
		return false, fault.Errorf(fault.Lasting, "cannot look for etcd's data: the login may not enter %s; set ssh.sudo", rest)
	case "elsewhere":
		return false, fault.Errorf(fault.Lasting, "etcd's unit keeps data in %s, but the cluster's data_dir is %s; make them agree", rest, dir)
	}
	return false, fault.Errorf(fault.Lasting, "looking for etcd's data in %s: the node answered %q", dir, out)
}

var errRunning = errors.New("its data is not set aside while it runs")

func (d *driver) Reset(ctx context.Context, node cluster.Node) error {
	var running bool
	err := retry(ctx, node.Say, func() (err error) {
		running, err = d.running(ctx, node.Address)
		return err
	})
	if err != nil {
		return err
	}
	if running {
		return fault.Errorf(fault.Lasting, "etcd is running at %s: %w", node.Address, errRunning)
	}
	if d.config.Start == "" {
		// Debian's package starts a cluster of its own, which listens only on the node's loopback.
		state, err := node.Ask(ctx, unitStateScript, nil)
		if err != nil {
			return fmt.Errorf("asking for the state of etcd's unit: %w", err)
		}
		if state = lastLine(state); state == "active" || state == "activating" {
			return fault.Errorf(fault.Lasting, "the unit etcd is %s, though not on %s: %w; if it is the package's own, run systemctl disable --now etcd there",
				state, node.Address, errRunning)
		}
	}
	had, err := d.HasData(ctx, node)
	if err != nil || !had && d.config.Reset == "" {
		return err
	}
	env, err := d.environment(ctx, node, d.alone(node, "existing", ""))
	if err != nil {
		return err
	}
	tell(node.Say, "setting etcd's old data aside")
	if err := node.Run(ctx, cmp.Or(d.config.Reset, resetScript), env); err != nil {
		if had || fault.KindOf(err) != fault.Lasting {
			return fmt.Errorf("setting etcd's data aside: %w", err)
		}
		tell(node.Say, "the reset command failed, but there is no data in "+d.config.DataDir)
	}
	has, err := d.HasData(ctx, node)
	if has {
		return fault.Errorf(fault.Lasting, "etcd's data is still in %s after the cluster's reset command", d.config.DataDir)
	}
	return err
}

// lastLine skips whatever a login's start-up files print.
func lastLine(out string) string {
	out = strings.TrimRight(out, "\r\n")
	return out[strings.LastIndexByte(out, '\n')+1:]
}
