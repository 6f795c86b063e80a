package observe

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// silentGrace is how much longer SSH gets once the BMC has been silent for its whole time-out,
// so that a dead machine costs one time-out and not two.
const silentGrace = 500 * time.Millisecond

func (o *Observer) probe(ctx context.Context, n *inventory.Node, record fleet.Record, depth Depth) fleet.Seen {
	seen := fleet.Seen{At: time.Now(), Power: fleet.PowerUnknown}
	if depth&HostKey != 0 && n.Address != "" {
		o.scan(ctx, n, &seen)
		if seen.SSH.Problem != nil {
			return seen
		}
	}
	if depth&Certificate != 0 && n.BMC != nil {
		seen.Certificate = o.certificate(ctx, n)
	}
	sshCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var (
		wg          sync.WaitGroup
		host        fleet.Host
		hostErr     error
		inInstaller bool
	)
	askHost := depth&Host != 0 && usesSSH(n)
	if askHost {
		wg.Go(func() { host, inInstaller, hostErr = o.facts(sshCtx, n, record.Installer) })
	}
	if depth&(BMC|Account) != 0 && n.BMC != nil {
		if depth&Account != 0 {
			o.askAccount(ctx, n, &seen)
		} else {
			o.askBMC(ctx, n, &seen)
		}
		if seen.Power == fleet.PowerOff {
			// A host that answers while its BMC says off is another machine, which is worth a moment to learn.
			defer time.AfterFunc(silentGrace, giveUp).Stop()
		} else if p := seen.BMC.Problem; p != nil && !p.Lasting {
			left := max(0, n.Timeouts.BMC-time.Since(seen.At))
			defer time.AfterFunc(left+silentGrace, giveUp).Stop()
		}
	}
	if depth&Survey != 0 && seen.BMC.OK {
		seen.Survey = o.survey(ctx, n)
	}
	wg.Wait()
	if hostErr != nil && sshCtx.Err() != nil {
		hostErr = fault.Errorf(fault.Transient, "SSH %s did not answer", n.Address)
	}
	switch {
	case !askHost:
	case inInstaller:
		seen.InInstaller, seen.Host = true, host
		seen.SSH.Problem = &fleet.Problem{Reason: "it is running the in-memory system"}
	case hostErr != nil:
		seen.SSH.Problem = o.problem(hostErr)
	default:
		seen.SSH.OK, seen.Host = true, host
		seen.Host.SameKey = o.SameKey(ctx, n, record)
		seen.Checks = Shortages(n, host)
		if depth&Health != 0 && record.Phase == fleet.PhaseProvisioned && record.Hold(fleet.HoldTeardown) == nil {
			seen.Checks, seen.Checked = append(seen.Checks, o.Checks(ctx, n)...), true
		}
	}
	return seen
}

func (o *Observer) askBMC(ctx context.Context, n *inventory.Node, seen *fleet.Seen) {
	controller := o.drivers.BMC(n)
	power, err := o.logins.power(ctx, n, controller)
	if err == nil {
		seen.Power = power
		seen.Identity, err = controller.Identity(ctx)
		seen.Identity = seen.Identity.Usable()
	}
	seen.BMC = fleet.Probe{OK: err == nil, Problem: o.problem(err)}
	if err == nil {
		seen.BMCAddress = o.bmcAddress(ctx, n)
	}
}

// bmcAddress resolves a BMC's host name, once. It is empty for an IP address, and where the name can't be resolved.
func (o *Observer) bmcAddress(ctx context.Context, n *inventory.Node) string {
	u, err := url.Parse(n.BMC.Address)
	if err != nil || net.ParseIP(u.Hostname()) != nil {
		return ""
	}
	o.mu.Lock()
	address, known := o.resolved[u.Hostname()]
	o.mu.Unlock()
	if known {
		return address
	}
	ctx, cancel := context.WithTimeout(ctx, n.Timeouts.BMC)
	defer cancel()
	ips, err := o.drivers.Lookup(ctx, u.Hostname())
	if err != nil {
		return ""
	}
	address = slices.MinFunc(ips, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) }).Unmap().String()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.resolved[u.Hostname()] = address
	return address
}

// SameKey reports whether a node whose address has changed shows the host key that it had at the recorded one.
func (o *Observer) SameKey(ctx context.Context, n *inventory.Node, record fleet.Record) bool {
	if record.Address == "" || fleet.SameHost(record.Address, n.Address) {
		return false
	}
	// The key of an install is on the record, and no login succeeds with another.
	return record.HostKey != "" || o.drivers.SSH.Host(n).HasKeyOf(ctx, record.Address)
}

func (o *Observer) facts(
	ctx context.Context, n *inventory.Node, installer *fleet.Installer,
) (_ fleet.Host, inInstaller bool, _ error) {
	release, err := o.takeSSHSlot(ctx)
	if err != nil {
		return fleet.Host{}, false, err
	}
	defer release()
	if installer != nil {
		// Its key is good for one boot, so an answer proves that it is the same system.
		if host, err := o.FactsOf(ctx, o.drivers.SSH.Installer(n, installer.Address, installer.HostKey)); err == nil {
			return host, true, nil
		}
	}
	host, err := o.Facts(ctx, n)
	return host, false, err
}

func (o *Observer) takeSSHSlot(ctx context.Context) (release func(), err error) {
	select {
	case o.sshSlot <- struct{}{}:
		return func() { <-o.sshSlot }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Facts asks the node's own system about itself, within its SSH time-out.
func (o *Observer) Facts(ctx context.Context, n *inventory.Node) (fleet.Host, error) {
	return o.FactsOf(ctx, o.drivers.SSH.Host(n))
}

// FactsOf is Facts for any system that the node runs.
func (o *Observer) FactsOf(ctx context.Context, h driver.Host) (fleet.Host, error) {
	host, err := h.Facts(ctx)
	host.Identity, host.Mark = host.Identity.Usable(), fleet.Clean(host.Mark)
	return host, err
}

func (o *Observer) scan(ctx context.Context, n *inventory.Node, seen *fleet.Seen) {
	release, err := o.takeSSHSlot(ctx)
	if err != nil {
		return
	}
	defer release()
	key, err := o.drivers.SSH.Host(n).Scan(ctx)
	seen.Offer, seen.SSH.Problem = fleet.HostKey(key), o.problem(err)
}

// preflight looks at what steps will need, so that a run is refused before it changes anything.
func (o *Observer) preflight(
	ctx context.Context, n *inventory.Node, record fleet.Record, seen *fleet.Seen, svc func() services,
) {
	if usesSSH(n) && !seen.SSH.OK {
		seen.Login = o.problem(o.drivers.SSH.Host(n).Check(ctx))
	}
	if n.Cluster == nil || !seen.SSH.OK || svc().hasMember(n, record) {
		return
	}
	// These two are only to refuse early. The step asks again, and doesn't go on without an answer.
	ctx, cancel := context.WithTimeout(ctx, n.Timeouts.SSH)
	defer cancel()
	driver := o.drivers.Clusters[n.Cluster.Name]
	seen.Data, _ = driver.HasData(ctx, o.Member(n))
	seen.Serves, _ = driver.Serves(ctx, n.Member.Address)
}
