package execute

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// ejectAfterStop is how long an eject may hold up a run that has been told to stop.
const ejectAfterStop = 20 * time.Second

// media is a node's virtual CD drive. The record names rackhand's CD from before it is inserted until it is seen to be
// out, so whatever happens in between, a later run knows what to eject.
type media struct{ *step }

func bootsFromMedia(n *inventory.Node) bool { return n.Boot.Via == inventory.ViaMedia }

func (m media) drive() (bmc.MediaDrive, error) {
	if m.node.BMC != nil {
		if drive, can := m.bmc().(bmc.MediaDrive); can {
			return drive, nil
		}
	}
	return nil, errors.New("virtual media needs a BMC that speaks Redfish. " +
		"Give the node a bmc.address that begins with redfish://, or another boot.via")
}

// preflight changes nothing.
func (m media) preflight(ctx context.Context, r netboot.Request) error {
	drive, err := m.drive()
	if err != nil {
		return err
	}
	if m.seen.Seen.BMC.OK {
		if err := drive.CheckMedia(ctx, m.seen.Record.Media); err != nil {
			return err
		}
	}
	return m.drivers.Media.Check(ctx, r)
}

// boot restarts the machine from its CD. Unless the disc is nil, the caller must call finish, even after an error.
func (m media) boot(ctx context.Context, r netboot.Request) (driver.Disc, error) {
	drive, err := m.drive()
	if err != nil {
		return nil, err
	}
	if err := m.eject(ctx); err != nil {
		return nil, err
	}
	// All that can fail without the machine being stopped comes first.
	if err := drive.CheckMedia(ctx, ""); err != nil {
		return nil, err
	}
	disc, err := m.drivers.Media.Publish(ctx, r)
	if err != nil {
		return nil, err
	}
	// The CD goes in while the machine is off, so that the system which ran there can't read the new host key.
	return disc, power(m).restartFrom(ctx, bmc.CD, func() error {
		if err := m.save(func(r *fleet.Record) { r.Media = path.Base(disc.URL()) }); err != nil {
			return err
		}
		return explainInsert(drive.InsertMedia(ctx, disc.URL()), disc)
	})
}

// explainInsert adds to a BMC's refusal, which seldom says that the BMC couldn't connect.
func explainInsert(err error, disc driver.Disc) error {
	if err == nil {
		return nil
	}
	if unfetched := disc.Unfetched(); unfetched != "" {
		return fmt.Errorf("%w; %s", err, unfetched)
	}
	return err
}

// eject takes out the CD that is on record, if any. It goes on for a moment after Ctrl-C.
func (m media) eject(ctx context.Context) error {
	name := m.record.get().Media
	if name == "" {
		return nil
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		_ = sleep(lasting, ejectAfterStop) // it ends early if the eject does
		cancel()
	})()
	drive, err := m.drive()
	if err == nil {
		err = drive.EjectMedia(lasting, name)
	}
	if err != nil {
		return fmt.Errorf("the CD %s may still be in its BMC's virtual drive, and the next run will eject it: %w",
			name, err)
	}
	return m.save(func(r *fleet.Record) { r.Media = "" })
}

// finish ejects and withdraws the CD of a boot, and returns the boot's outcome with its own.
func (m media) finish(ctx context.Context, disc driver.Disc, outcome error) error {
	defer disc.Close() // last, since some BMCs hang on an image that has gone
	err := m.eject(ctx)
	switch {
	case err == nil:
		return outcome
	case outcome == nil:
		return err
	}
	m.progress(err.Error()) // an interrupted step shows no error
	return fault.As(fault.KindOf(outcome), fmt.Errorf("%w. Also, %w", outcome, err))
}

// ejectLeftover comes before a node's first step. A BMC that won't let go of the CD doesn't hold up other work.
func (m media) ejectLeftover(ctx context.Context) {
	if err := m.eject(ctx); err != nil {
		m.progress(err.Error())
	}
}

// ejectMedia is for a node that has nothing else to do.
type ejectMedia struct {
	*step
	noCheck
	noIntent
}

func (a ejectMedia) run(ctx context.Context) error { return media{a.step}.eject(ctx) }
