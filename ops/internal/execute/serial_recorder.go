package execute

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	// The first pause is long enough for someone who is taking the console to have it. Each try is a
	// login, so the pauses grow.
	firstRecordPause, longestRecordPause = 3 * time.Second, 30 * time.Second

	serialPrefix = "  serial: "
)

// A serialRecorder copies a node's serial console into its log. No step waits for it, or fails by it.
type serialRecorder struct {
	transcript *transcript // nil while it is stopped
	cancel     context.CancelFunc
	running    sync.WaitGroup
}

// start does nothing if it has begun already, or if the BMC has no serial console.
func (r *serialRecorder) start(s *step) {
	if r.transcript != nil || s.node.BMC == nil {
		return
	}
	serial := s.drivers.Console(s.node)
	if serial == nil {
		return
	}
	t := &transcript{sanitize: s.text.Sanitize, log: func(line string) { s.log(s.Node, serialPrefix+line) }}
	ctx, cancel := context.WithCancel(s.halted)
	r.transcript, r.cancel = t, cancel
	r.running.Go(func() { recordSerial(ctx, serial, t) })
}

// recordSerial gives way to anyone else, and comes back when they have left.
func recordSerial(ctx context.Context, serial bmc.Serial, t *transcript) {
	reported := false
	for pause := firstRecordPause; ; pause = min(2*pause, longestRecordPause) {
		port, err := serial.Console(ctx, bmc.Spare)
		if err == nil {
			if reported {
				t.note("recording again")
			}
			stop := context.AfterFunc(ctx, func() { _ = port.Close() })
			_, err = io.Copy(t, port)
			stop()
			_ = port.Close()
			reported, pause = false, firstRecordPause
		}
		if !reported && ctx.Err() == nil {
			t.note(fmt.Sprintf("not recorded: %v", err))
			t.newBoot() // what was last seen is no longer the last
		}
		reported = true
		if fault.KindOf(err) != fault.Transient || sleep(ctx, pause) != nil {
			return
		}
	}
}

// stop logs the last screen, and returns without waiting for the BMC.
func (r *serialRecorder) stop() {
	if r.transcript != nil {
		r.transcript.close()
		r.cancel()
		r.transcript = nil
	}
}

// finish returns once the console is free again.
func (r *serialRecorder) finish() {
	r.stop()
	r.running.Wait()
}

func (r *serialRecorder) newBoot() {
	if r.transcript != nil {
		r.transcript.newBoot()
	}
}

// explain adds the console's last line to the error of a boot that didn't arrive.
func (r *serialRecorder) explain(err error) error {
	if r.transcript != nil {
		if line := r.transcript.lastLine(); line != "" {
			return fmt.Errorf("%w; its console last showed %q", err, line)
		}
	}
	return err
}
