package sim

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/plan"
)

// virtualDrive is a machine's CD drive.
type virtualDrive struct {
	cd *disc
	// ejectFailed says that the BMC didn't answer the last request to eject.
	ejectFailed bool
}

// A disc is served for as long as its process lives, and hasn't closed it.
type disc struct {
	grant
	by     *Process
	name   string
	closed bool
}

type mediaService struct{ p *Process }

func (mediaService) Check(context.Context, netboot.Request) error { return nil }

func (s mediaService) Publish(ctx context.Context, r netboot.Request) (driver.Disc, error) {
	d := &disc{by: s.p, grant: grant{m: s.p.meant[r.Node.Name], booted: make(chan fleet.Installer, 1)}}
	return d, s.p.ask(ctx, "media "+r.Node.Name, func() error {
		d.name = fmt.Sprintf("cd-%d.iso", len(s.p.w.discs))
		s.p.w.discs = append(s.p.w.discs, d)
		return nil
	})
}

func (d *disc) URL() string     { return "http://192.0.2.254/" + d.name }
func (*disc) Unfetched() string { return "" }
func (*disc) Lost() bool        { return false }

func (d *disc) Close() {
	d.m.w.mu.Lock()
	defer d.m.w.mu.Unlock()
	d.closed = true
}

// boots reports whether the machine can start from it. A CD names its own machine's network card.
func (d *disc) boots(m *Machine) bool { return d != nil && d.m == m && !d.closed && !d.by.killed }

func (c controller) CheckMedia(ctx context.Context, own string) error {
	var taken error
	err := c.p.ask(ctx, c.key(), c.reach(func(m *Machine) {
		if m.cd != nil && m.cd.name != own {
			taken = errors.New("somebody else's media is in its drive")
		}
	}))
	return errors.Join(err, taken)
}

func (c controller) InsertMedia(ctx context.Context, url string) error {
	recorded := c.p.loop.Store.Latest(context.WithoutCancel(ctx)).Nodes[c.node.Name].Media
	return c.p.change(ctx, c.key(), c.reach(func(m *Machine) {
		j := c.p.judge(c.node.Name, m, "insert "+url)
		if recorded != path.Base(url) {
			j.fail("that isn't on record, so a crash would leave it there")
		}
		for _, d := range j.w.discs {
			if d.URL() == url {
				m.virtualDrive = virtualDrive{cd: d}
			}
		}
	}))
}

func (c controller) EjectMedia(ctx context.Context, name string) error {
	err := c.p.change(ctx, c.key(), c.reach(func(m *Machine) {
		if m.cd != nil && m.cd.name == name {
			c.p.judge(c.node.Name, m, "eject "+name)
			m.cd = nil
		}
	}))
	c.p.w.mu.Lock()
	defer c.p.w.mu.Unlock()
	m := c.p.meant[c.node.Name]
	m.ejectFailed = err != nil && ctx.Err() == nil
	return err
}

// judgeMedia checks that a run which has ended, in whatever way, has left no CD of its own in a drive, nor one of an
// earlier run's that it set out to eject.
func (w *World) judgeMedia(p *Process, summary *fleet.Summary) {
	ejects := func(s plan.Step) bool { return s.Binding.Ejects || s.Action == plan.ActEject }
	done := map[*Machine]bool{}
	for _, name := range summary.Done {
		done[p.meant[name]] = true
	}
	for _, m := range w.machines {
		if m.cd == nil || m.ejectFailed || p.killed {
			continue
		}
		if m.cd.by == p || m.cd.by.killed && done[m] && p.consent.has(m, ejects) {
			w.violate("the run has ended, and %s still holds %s", m, m.cd.name)
		}
	}
}
