package disk

import (
	"context"
	"maps"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A job is a command of an erase that runs detached on the node. Each disk has one at a time.
// It needs no SSH session meanwhile, so any number of drives can work at once.
type job struct{ name, status, output string }

// err is nil only if the job ended, and well.
func (j job) err() error {
	switch j.status {
	case "0":
		return nil
	case "":
		return fault.Errorf(fault.Transient, "the erase was killed, or the machine has restarted")
	}
	return fault.Errorf(fault.Permanent, "exit status %s: %s", j.status, j.output)
}

// runJob runs a command under the disk's lock, and waits for it.
func (d *device) runJob(ctx context.Context, name, command string) error {
	// Planting has udev read the disk, and it would hang on one that has begun to erase.
	const settle = "udevadm settle --timeout=30 >/dev/null 2>&1\n"
	env := maps.Clone(d.env)
	env["RH_JOB"], env["RH_SCRIPT"] = name, script("describe", "open", "lock")+settle+command
	if !d.claimed {
		env["RH_CLAIM"], d.claimed = "yes", true
	}
	if err := d.host.Run(ctx, ssh.Command{Script: script("describe", "open", "erase-start"), Env: env}); err != nil {
		return err
	}
	ended, err := d.awaitJob(ctx)
	if err != nil {
		return err
	}
	if ended.name != name {
		return job{}.err()
	}
	return ended.err()
}

// awaitJob returns the disk's latest job once that is over. It has no name if there was none since the boot.
func (d *device) awaitJob(ctx context.Context) (ended job, err error) {
	err = pollDrive(ctx, func() (bool, error) {
		out, err := d.host.Output(ctx, script("erase-job"), d.env)
		found := facts(out)
		ended = job{found["name"], found["status"], found["output"]}
		return found["running"] != "yes", err
	})
	return ended, err
}

// pollDrive asks less and less often, since an erase takes anything from a second to a day.
func pollDrive(ctx context.Context, over func() (bool, error)) error {
	began := time.Now()
	for {
		if done, err := over(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(20*time.Millisecond+time.Since(began)/10, 10*time.Second)):
		}
	}
}

// ask runs a command that reads something of the drive, which it finds in $rh_dev.
func (d *device) ask(ctx context.Context, command string) (string, error) {
	return d.host.Output(ctx, script("describe", "open")+command, d.env)
}
