package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// acknowledge silences the alerts that were read when the plan was made, under the node's lock.
type acknowledge struct {
	*step
	noCheck
	noRun
}

func (a acknowledge) intend(r *fleet.Record) {
	ack := a.seen.Hardware.Ack()
	ack.Who, ack.When = a.stamp.Who, time.Now()
	r.Ack = &ack
}

// maxLogReadings is how often a log is read in the hope that nothing new has come.
const maxLogReadings = 8

// clearEvents clears the BMC's log, and only once a reading has shown nothing that isn't saved.
type clearEvents struct {
	*step
	noIntent
	saved map[string]bool // by the event's key
}

func (a clearEvents) check(ctx context.Context) error { return checkBMC(ctx, a.step) }

func (a clearEvents) run(ctx context.Context) error {
	clearer, ok := a.bmc().(bmc.LogClearer)
	if !ok {
		return errors.New("its BMC's driver can't clear the log")
	}
	for range maxLogReadings {
		clearing, err := clearer.PrepareClear(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		events, err := a.bmc().Events(ctx, 0)
		if err != nil {
			return err
		}
		if len(events) == 0 {
			a.notice("its BMC's log is empty")
			return nil
		}
		if unsaved := slices.DeleteFunc(events, a.isSaved); len(unsaved) > 0 {
			if err := a.keep(unsaved); err != nil {
				return err
			}
			continue
		}
		switch err := clearing.Clear(ctx); {
		case errors.Is(err, bmc.ErrLogChanged):
			continue
		case err != nil:
			return err
		case !clearing.Guarded:
			a.notice(fmt.Sprintf("its BMC can't hold its log still, so an entry from the last %s before the clearing "+
				"may be lost", time.Since(began).Round(time.Millisecond)))
		}
		return a.readBack(ctx)
	}
	return fmt.Errorf("its log is saved and not cleared, since new entries kept coming during %d readings",
		maxLogReadings)
}

func (a clearEvents) isSaved(e fleet.BMCEvent) bool { return a.saved[e.Key()] }

func (a clearEvents) notice(text string) { a.event(fleet.Event{Type: fleet.Notice, Text: text}) }

// keep copies events into the node's log. Logs are trimmed, and not synced to disk, so the history gets them too.
func (a clearEvents) keep(events []fleet.BMCEvent) error {
	entries := make([]fleet.Entry, len(events))
	for i, e := range events {
		when := "no time"
		if !e.Time.IsZero() {
			when = e.Time.UTC().Format(time.RFC3339)
		}
		entry := a.stamp
		entry.Time, entry.Node, entry.Action, entry.Outcome = time.Now(), a.Node, string(a.Action), "saved"
		entry.Text = a.text.Sanitize(fmt.Sprintf("BMC event %s, %s, %s, %s: %s",
			e.ID, when, e.Severity, cmp.Or(e.Source, "-"), e.Message))
		entries[i] = entry
	}
	a.record.update(func(r *fleet.Record) {
		if r.Ack != nil {
			r.Ack = r.Ack.After(events) // the log won't show for much longer that a sensor has failed anew
		}
	})
	if err := a.record.save(entries...); err != nil {
		return err
	}
	for i, e := range events {
		a.log(a.Node, "  "+entries[i].Text)
		a.saved[e.Key()] = true
	}
	return nil
}

// readBack waits until the saved entries have gone. Whatever has come since stays in the BMC.
func (a clearEvents) readBack(ctx context.Context) error {
	var last error
	limit := a.node.Timeouts.Power
	err := poll(ctx, limit, func() (bool, error) {
		var events []fleet.BMCEvent
		if events, last = a.bmc().Events(ctx, 0); last != nil {
			return false, nil //nolint:nilerr // a BMC may refuse to read while it erases
		}
		// A BMC whose clock isn't set notes each clearing in an entry just like the one before.
		if len(events) > 0 && strings.Contains(strings.ToLower(events[0].Message), "cleared") {
			events = events[1:]
		}
		last = errors.New("it still has the old entries")
		return !slices.ContainsFunc(events, a.isSaved), nil
	})
	if err == nil {
		a.notice(fmt.Sprintf("saved %s, and cleared the log; see: rackhand logs %s",
			view.Count(len(a.saved), "event"), a.Node))
	}
	return onTimeout(err, fmt.Errorf("its BMC was told to clear its log, but after %s (timeouts.power): %w",
		limit, last))
}
