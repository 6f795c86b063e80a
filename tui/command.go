package tui

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// parseRequest reads what follows a command in the palette: nodes and flags, as on the command line.
// task is the one that the action's name holds, if any.
func parseRequest(c command.Command, task, text string) (req plan.Request, onlyPlan bool, err error) {
	words, err := splitWords(text)
	if err != nil {
		return req, false, err
	}
	if task != "" {
		words = slices.Insert(words, 0, task)
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.BoolVar(&onlyPlan, "plan", false, "")
	flags := c.Register(set)
	if err := set.Parse(words); err != nil {
		var names []string
		set.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return req, false, fmt.Errorf("%w; it takes %s", err, strings.Join(names, " "))
	}
	if req, err = flags.Request(set.Args()); err != nil {
		return req, false, err
	}
	req.Select.Names, err = inventory.Expand(req.Select.Names...) // the review lists them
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

// verbActions makes the actions for those groups of the table of commands.
func verbActions(groups ...command.Group) (all []action) {
	for _, c := range command.All {
		if slices.Contains(groups, c.Group) {
			all = append(all, verbAction(c))
		}
	}
	return all
}

func verbAction(c command.Command) action {
	a := requestAction(c, "")
	switch c.Operand {
	case command.Task:
		return chooseTask(a)
	case command.Text:
		return askForText(c, a)
	case command.Cluster:
		a.follows = "A cluster's name and flags may follow. With no name, it takes the chosen node's."
		a.words = func(m *model) []string { return slices.Sorted(maps.Keys(m.inv.Clusters)) }
	}
	return a
}

// requestName is what the palette, a plan and a run call a request.
func requestName(req plan.Request) string {
	takesNodesNext := func(c command.Command) bool { return c.Verb == req.Verb && c.Argument == "" }
	switch {
	case req.Verb == plan.Run:
		return strings.TrimSpace(taskPrefix + fleet.Clean(req.Operand))
	case req.Argument != "" && slices.ContainsFunc(command.All, takesNodesNext):
		return string(req.Verb) + " --" + req.Argument // in "rescue end", end would be a node
	}
	return strings.TrimSpace(string(req.Verb) + " " + req.Argument)
}

// requestAction plans the command. task is empty, except in the action of one task.
func requestAction(c command.Command, task string) action {
	bare := plan.Request{Verb: c.Verb, Argument: c.Argument, Operand: task}
	return action{
		name: requestName(bare), keys: keys(c.Key), modes: browsing,
		help: c.Hint, hint: textIf(c.Verb == plan.Apply, "apply"),
		follows: "Nodes and flags may follow, as on the command line." + textIf(c.Verb.Rolls(),
			" For the waves: --all, --canary N, --pause 5m, --max-unavailable N or N%, --max-failures N, --resume."),
		do: func(m *model) { m.request(bare, true) },
		parse: func(m *model, text string) (func(), error) {
			req, onlyPlan, err := parseRequest(c, task, text)
			why := textIf(!onlyPlan, m.cannotChange())
			if why == "" && req.Select.Empty() && !req.Resume {
				why = m.cannotTake(c)
			}
			if err == nil && why != "" {
				err = errors.New(why)
			}
			return func() { m.request(req, !onlyPlan) }, err
		},
		disabled: func(m *model) string { return cmp.Or(m.cannotChange(), m.cannotTake(c)) },
	}
}

func (m *model) cannotChange() string {
	if m.readOnly {
		return "rackhand is read-only"
	}
	return textIf(m.state.BadEdit != nil, "the inventory has a mistake; v shows it")
}

// cannotTake says why a verb is of no use on the chosen nodes.
func (m *model) cannotTake(c command.Command) string {
	switch {
	case c.Verb == plan.Apply:
		return nothingMatches(m)
	case c.Verb == plan.Leave && m.unknownMember() != "":
		return ""
	case c.NeedsBMC:
		return noBMC(m)
	}
	return noneChosen(m)
}

func noneChosen(m *model) string {
	if names, _ := m.chosen(); len(names) > 0 {
		return ""
	} else if m.unknownMember() != "" {
		return "an unknown member can only leave"
	}
	return "no node is chosen"
}

func noBMC(m *model) string {
	names, _ := m.chosen()
	if why := noneChosen(m); why != "" {
		return why
	}
	return textIf(!slices.ContainsFunc(names, func(name string) bool {
		return m.inv.Node(name).BMC != nil
	}), "no chosen node has a BMC")
}
