package main

import (
	"bufio"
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

// attended reports whether somebody can both see a question and answer it.
func (a *app) attended() bool { return term.IsTerminal(int(os.Stdin.Fd())) && a.err.Terminal }

// confirm shows a plan that needs confirming, and returns a consent that covers it.
func (a *app) confirm(p *plan.Plan, given ops.Consent, watch bool) (ops.Consent, error) {
	if p.Asks() {
		a.err.Print(render.Plan(a.err.Palette, p, a.engine.Inventory().Path) + render.PlanClosing(a.err.Palette,
			p, false))
	} else if !a.json {
		a.err.Print(render.Notes(a.err.Palette, p.Notes))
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
	if err == nil || !a.attended() || len(given.Nodes) > 0 {
		return given, err
	}
	a.err.Print(render.Warnings(a.err.Palette, p.Warnings)) // the top of a long plan has scrolled away
	if p.Phrase() == "" {
		return ops.Consent{Yes: true}, a.askYes(question)
	}
	typed, err := a.ask(fmt.Sprintf("This is %s for %s. Type %q to go ahead: ",
		a.err.Paint(output.Red, "destructive"), fleet.Fold(p.Destroys()), p.Phrase()))
	if err != nil {
		return given, err
	}
	consent := ops.Consent{Typed: typed}
	return consent, consent.Covers(p)
}

func (a *app) askYes(question string) error {
	answer, err := a.ask(question + " [y/N] ")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errDeclined
	}
	return err
}

// ask returns a line that was typed after the prompt, ended with Enter, and isn't empty.
func (a *app) ask(prompt string) (string, error) {
	if err := discardInput(int(os.Stdin.Fd())); err != nil {
		return "", refusef("not confirmed: can't clear the terminal's input: %v", err)
	}
	a.err.Print(prompt)
	lines := make(chan string, 1)
	go func() {
		defer close(lines)
		if line, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
			lines <- strings.TrimSpace(line)
		}
	}()
	select {
	case <-a.audience.Done():
		a.err.Print("\nrackhand: interrupted; nothing was changed\n")
		return "", exitInterrupted
	case line, entered := <-lines:
		if !entered {
			a.err.Print("\n")
		}
		if line == "" {
			return "", errDeclined
		}
		return line, nil
	}
}
