package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

var errDeclined = refusef("not confirmed; nothing was changed")

// confirm shows a plan that needs confirming, and returns a consent that covers it.
func (r *runner) confirm(p *plan.Plan, given ops.Consent, watch bool) (ops.Consent, error) {
	if p.Asks() {
		r.err.Print(render.Plan(r.err.Palette, p, r.engine.Inventory().Path) + render.PlanClosing(r.err.Palette,
			p, false))
	} else if !r.json {
		r.err.Print(render.Notes(r.err.Palette, p.Notes))
	}
	err := given.Covers(p)
	question := "Go ahead?"
	if watch {
		// A watch changes things later, even if there is nothing to do now.
		question = "Go ahead, and keep repairing?"
		if err == nil && !given.Yes && len(given.Nodes) == 0 {
			err = refusef("not confirmed: --watch needs --yes")
		}
	}
	// A --confirm that names the wrong nodes is a mistake to think about, and not to type over.
	if err == nil || !r.asker.attended() || len(given.Nodes) > 0 {
		return given, err
	}
	r.err.Print(render.Warnings(r.err.Palette, p.Warnings)) // the top of a long plan has scrolled away
	if p.Phrase() == "" {
		return ops.Consent{Yes: true}, r.asker.askYes(question)
	}
	typed, err := r.asker.ask(fmt.Sprintf("This is %s for %s. Type %q to go ahead: ",
		r.err.Paint(output.Red, "destructive"), fleet.Fold(p.Destroys()), p.Phrase()))
	if err != nil {
		return given, err
	}
	consent := ops.Consent{Typed: typed}
	return consent, consent.Covers(p)
}

// An asker puts questions to the operator at the terminal.
type asker struct {
	err      *output.Stream
	audience context.Context // see lifetimes
}

// attended reports whether somebody can both see a question and answer it.
func (q asker) attended() bool { return term.IsTerminal(int(os.Stdin.Fd())) && q.err.Terminal }

func (q asker) askYes(question string) error {
	answer, err := q.ask(question + " [y/N] ")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errDeclined
	}
	return err
}

// ask returns a line that was typed after the prompt, ended with Enter, and isn't empty.
func (q asker) ask(prompt string) (string, error) {
	if err := discardInput(int(os.Stdin.Fd())); err != nil {
		return "", refusef("not confirmed: can't clear the terminal's input: %v", err)
	}
	q.err.Print(prompt)
	lines := make(chan string, 1)
	go func() {
		defer close(lines)
		if line, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
			lines <- strings.TrimSpace(line)
		}
	}()
	select {
	case <-q.audience.Done():
		q.err.Print("\nrackhand: interrupted; nothing was changed\n")
		return "", exitInterrupted
	case line, entered := <-lines:
		if !entered {
			q.err.Print("\n")
		}
		if line == "" {
			return "", errDeclined
		}
		return line, nil
	}
}
