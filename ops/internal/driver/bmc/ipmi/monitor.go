package ipmi

import (
	"context"
	"errors"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	netSensor = 0x04

	codeUnknownCommand completion = 0xC1
	codeCancelled      completion = 0xC5 // the reservation
	codeNotPresent     completion = 0xCB

	// yieldAfter is how long a request for sensors or events may keep another call waiting.
	yieldAfter = 250 * time.Millisecond
	// provenFor is how long after a reply the session is assumed to be alive.
	provenFor = time.Second

	// Records of both kinds form chains, with these IDs for their ends.
	firstRecord, lastRecord = 0x0000, 0xFFFF
)

var errGaveWay = errors.New("gave way to another call")

// monitor is what a controller keeps between readings of sensors and events.
type monitor struct {
	// readingLock lets in one reading at a time, and guards the fields below it.
	readingLock chan struct{}
	repository  repository
	log         logTail
}

// runReading runs a reading of sensors or events. Each of its many requests queues separately, so that a power command
// doesn't have to wait for all of them.
func runReading[T any](ctx context.Context, c *controller, read func() (T, error)) (result T, err error) {
	select {
	case c.monitor.readingLock <- struct{}{}:
		defer func() { <-c.monitor.readingLock }()
	case <-ctx.Done():
		return result, c.unreachable(context.Cause(ctx))
	}
	got, err := read()
	if err != nil {
		return result, err
	}
	return got, nil
}

// request sends one request of a reading. If it is slow and another call is waiting, it is cancelled, and sent again
// after that call.
func (c *controller) request(ctx context.Context, cmd command, data ...byte) (reply []byte, err error) {
	for deadline := time.Now().Add(c.timeout); ; {
		err = c.call(ctx, func(ctx context.Context) (err error) {
			// A login must never be broken off, so it comes first, if one is needed.
			if c.session == nil || time.Since(c.session.heard) > provenFor {
				if _, err := c.do(ctx, chassisStatus); err != nil && !refused(err) {
					return err
				}
			}
			c.kept = false
			ctx, stop := c.untilContended(ctx)
			defer stop(nil)
			reply, err = c.do(ctx, cmd, data...)
			if err != nil && errors.Is(context.Cause(ctx), errGaveWay) {
				return errGaveWay
			}
			return err
		})
		if !errors.Is(err, errGaveWay) {
			return reply, err
		}
		if time.Now().After(deadline) {
			return nil, fault.Errorf(fault.Transient, "BMC %s was too slow to %s", c.name, cmd.purpose)
		}
	}
}

// untilContended returns a context that is cancelled once another call has had to wait too long for the BMC.
func (c *controller) untilContended(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	var check func()
	check = func() {
		if c.waiting.Load() > 0 {
			cancel(errGaveWay)
		} else if ctx.Err() == nil {
			time.AfterFunc(yieldAfter, check)
		}
	}
	timer := time.AfterFunc(yieldAfter, check)
	return ctx, func(cause error) {
		timer.Stop()
		cancel(cause)
	}
}

func (c *controller) malformedReply(what string) error {
	return fault.Errorf(fault.Transient,
		"BMC %s sent %s that can't be read. If that lasts, restart the BMC", c.name, what)
}

// Product reads the machine's FRU data.
func (c *controller) Product(ctx context.Context) (fleet.Product, error) {
	return runReading(ctx, c, func() (fleet.Product, error) { return fruProduct(newFRUReader(ctx, c.request)) })
}
