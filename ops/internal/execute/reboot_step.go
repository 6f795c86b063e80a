package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
)

// rebootStep is the workflow step reboot. Its guards run just before the command, once its when has succeeded.
type rebootStep struct {
	workflowStep
	noCheck
	overSSH sshShutdown
}

func (k *rebootStep) attempt(ctx context.Context, _ string) error {
	record := k.record.get()
	oldBoot := k.latest(&record).Boot
	host, err := k.facts(ctx)
	switch {
	case err != nil && (oldBoot == "" || !transient(err)):
		return err
	case err == nil && host.BootID == "":
		return errors.New("it has no boot ID, by which a restart could be proved")
	case err == nil && oldBoot != "" && host.BootID != oldBoot:
		return nil // an earlier attempt's reboot has happened since
	}
	k.machine.serial.start(k.step)
	defer k.machine.serial.stop()
	if err == nil { // otherwise it is still on its way back from that attempt
		oldBoot = host.BootID
		if err := k.send(ctx, oldBoot); err != nil {
			return err
		}
	}
	limit, key := k.node.Timeouts.Boot, "timeouts.boot"
	if k.def.Timeout > 0 {
		limit, key = k.def.Timeout, "the step's timeout"
	}
	var last error
	err = awaitProof(ctx, k.step, limit, func(h fleet.Host, err error) bool {
		last = cmp.Or(err, errors.New("it has not gone down"))
		return err == nil && h.BootID != "" && h.BootID != oldBoot
	})
	if errors.Is(err, errTimedOut) {
		k.overSSH.sent = false // a retry may have to ask again
		return k.machine.serial.explain(transientf("not back from its reboot after %s (%s): %s", limit, key, last.Error()))
	}
	return err
}

// send saves which boot is to end, so that a later run can tell whether it has.
func (k *rebootStep) send(ctx context.Context, bootID string) error {
	if k.overSSH.sent {
		return nil
	}
	if err := checkMayStop(ctx, k.step); err != nil {
		return err
	}
	if err := handOverLeadership(ctx, k.step); err != nil {
		return fmt.Errorf("handing over leadership: %w", err)
	}
	if err := k.save(func(r *fleet.Record) { k.latest(r).Boot = bootID }); err != nil {
		return err
	}
	return k.overSSH.send(ctx, k.step, "reboot")
}
