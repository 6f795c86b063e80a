package tui

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/plan"
)

// parseRequest reads what follows a verb in the palette: nodes and flags, as on the command line.
func parseRequest(req plan.Request, text string) (_ plan.Request, onlyPlan bool, _ error) {
	words, err := splitWords(text)
	if err != nil {
		return req, false, err
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&onlyPlan, "plan", false, "")
	flags.BoolVar(&req.SkipFailed, "skip-failed", false, "")
	flags.BoolVar(&req.Select.All, "all", false, "")
	flags.StringArrayVarP(&req.Select.Labels, "label", "l", nil, "")
	force := flags.StringSlice("force", nil, "")
	if slices.Contains([]plan.Verb{plan.Drain, plan.Leave, plan.Teardown, plan.PowerOff, plan.PowerSoft}, req.Verb) {
		flags.StringVar(&req.Reason, "reason", "", "")
	}
	if strings.HasPrefix(string(req.Verb), "power ") {
		flags.DurationVar(&req.Stagger, "stagger", 0, "")
	}
	if req.Verb == plan.Reboot || req.Verb == plan.Provision {
		flags.IntVar(&req.MaxUnavailable, "max-unavailable", 0, "")
		flags.IntVar(&req.MaxFailures, "max-failures", 0, "")
		flags.BoolVar(&req.Resume, "resume", false, "")
	}
	if err := flags.Parse(words); err != nil {
		var names []string
		flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return req, false, fmt.Errorf("%w; it takes %s", err, strings.Join(names, " "))
	}
	for _, guard := range *force {
		if req.Force = append(req.Force, plan.Guard(guard)); !slices.Contains(plan.Guards(), plan.Guard(guard)) {
			return req, false, fmt.Errorf("--force takes one of %v", plan.Guards())
		}
	}
	req.Select.Names, err = inventory.Expand(flags.Args()...)
	switch {
	case err != nil:
	case flags.NArg() > 0 && len(req.Select.Names) == 0:
		err = errors.New("the list of nodes is empty")
	case flags.NArg() > 0 && req.Select.All:
		err = errors.New("give node names or --all, not both")
	case req.Stagger < 0, req.MaxFailures < 0, flags.Changed("max-unavailable") && req.MaxUnavailable < 1:
		err = errors.New("that number is too small")
	}
	return req, onlyPlan, err
}

// splitWords splits at spaces, but not within quotes. Nothing else is special.
func splitWords(text string) (words []string, _ error) {
	var word strings.Builder
	var quote rune
	begun := false
	for _, r := range text + " " {
		switch {
		case quote == 0 && r == ' ':
			if begun {
				words = append(words, word.String())
			}
			word.Reset()
			begun = false
		case quote == 0 && (r == '"' || r == '\''):
			quote, begun = r, true
		case r == quote:
			quote = 0
		default:
			word.WriteRune(r)
			begun = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	return words, nil
}

// verb is the action for a command that changes things.
func verb(v plan.Verb, argument, help string) action {
	return action{
		name: strings.TrimSpace(string(v) + " " + argument), modes: browsing, help: help,
		do: func(m *model) { m.request(plan.Request{Verb: v, Argument: argument}, true) },
		parse: func(m *model, text string) (func(), error) {
			req, onlyPlan, err := parseRequest(plan.Request{Verb: v, Argument: argument}, text)
			why := textIf(!onlyPlan, m.cannotChange())
			if why == "" && req.Select.Empty() && !req.Resume {
				why = m.cannotTake(v)
			}
			if err == nil && why != "" {
				err = errors.New(why)
			}
			return func() { m.request(req, !onlyPlan) }, err
		},
		disabled: func(m *model) string {
			if why := m.cannotChange(); why != "" {
				return why
			}
			return m.cannotTake(v)
		},
	}
}

func (m *model) cannotChange() string {
	if m.readOnly {
		return "rackhand is read-only"
	}
	return textIf(m.state.BadEdit != nil, "the inventory has a mistake; v shows it")
}

// cannotTake says why a verb is of no use on the chosen nodes.
func (m *model) cannotTake(v plan.Verb) string {
	switch {
	case v == plan.Apply, v == plan.Leave && m.stranger() != "":
		return ""
	case v == plan.Boot, v == plan.Identify:
		return noBMC(m)
	}
	return noneChosen(m)
}

func noneChosen(m *model) string {
	if names, _ := m.chosen(); len(names) > 0 {
		return ""
	} else if m.stranger() != "" {
		return "a stranger can only leave"
	}
	return "no node is chosen"
}

func noBMC(m *model) string {
	names, _ := m.chosen()
	if why := noneChosen(m); why != "" {
		return why
	}
	return textIf(!slices.ContainsFunc(names, func(name string) bool { return m.inv.Node(name).BMC != nil }), "no chosen node has a BMC")
}
