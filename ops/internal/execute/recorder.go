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

// A recorder copies a node's serial console into its log. No step waits for it, or fails by it.
type recorder struct {
	transcript *transcript // nil while it is stopped
	cancel     context.CancelFunc
	running    sync.WaitGroup
}

// startRecording does nothing if it has begun already, or if the BMC has no serial console.
func (w *worker) startRecording() {
	r := &w.recorder
	if r.transcript != nil || w.node.BMC == nil {
		return
	}
	serial, ok := w.bmc().(bmc.Serial)
	if !ok {
		return
	}
	t := &transcript{sanitize: w.Observer.Sanitize, log: func(line string) { w.Store.Log(w.name, serialPrefix+line) }}
	ctx, cancel := context.WithCancel(w.halted)
	r.transcript, r.cancel = t, cancel
	r.running.Go(func() { record(ctx, serial, t) })
}

// record gives way to anyone else, and comes back when they have left.
func record(ctx context.Context, serial bmc.Serial, t *transcript) {
	told := false
	for pause := firstRecordPause; ; pause = min(2*pause, longestRecordPause) {
		port, err := serial.Console(ctx, bmc.Spare)
		if err == nil {
			if told {
				t.note("recording again")
			}
			stop := context.AfterFunc(ctx, func() { _ = port.Close() })
			_, err = io.Copy(t, port)
			stop()
			_ = port.Close()
			told, pause = false, firstRecordPause
		}
		if !told && ctx.Err() == nil {
			t.note(fmt.Sprintf("not recorded: %v", err))
			t.newBoot() // what was last seen is no longer the last
		}
		if told = true; fault.KindOf(err) != fault.Transient || sleep(ctx, pause) != nil {
			return
		}
	}
}

// stop logs the last screen, and returns without waiting for the BMC.
func (r *recorder) stop() {
	if r.transcript != nil {
		r.transcript.close()
		r.cancel()
		r.transcript = nil
	}
}

// finish returns once the console is free again.
func (r *recorder) finish() {
	r.stop()
	r.running.Wait()
}

func (r *recorder) newBoot() {
	if r.transcript != nil {
		r.transcript.newBoot()
	}
}

// explain adds the console's last line to the error of a boot that didn't arrive.
func (r *recorder) explain(err error) error {
	if r.transcript != nil {
		if line := r.transcript.lastLine(); line != "" {
			return fmt.Errorf("%w; its console last showed %q", err, line)
		}
	}
	return err
}
