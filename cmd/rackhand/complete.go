package main

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/plan"
)

const noFiles = cobra.ShellCompDirectiveNoFileComp

// A completer offers the shell what the inventory has. It never opens the engine.
type completer struct{ flags *globalFlags }

// addCompletion goes by the words that --help shows, NODES or FILE, so a new command or flag needs nothing here.
func (c completer) addCompletion(cmd *cobra.Command) {
	switch usage := strings.TrimPrefix(cmd.Use, cmd.Name()); {
	case cmd.ValidArgsFunction != nil, strings.Contains(usage, "FILE"):
	case strings.Contains(usage, "NODE"), !cmd.HasParent():
		cmd.ValidArgsFunction = c.completeArgs
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	add := func(f *pflag.Flag) {
		complete := cobra.NoFileCompletions
		switch value, _ := pflag.UnquoteUsage(f); value {
		case "", "FILE":
			return
		case "NODES":
			complete = func(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
				return c.completeNames(nil, word), noFiles
			}
		case "KEY=VALUE":
			complete = c.completeTerm
		case "GUARD":
			complete = cobra.FixedCompletions(guardsIn(f.Usage), noFiles)
		}
		_ = cmd.RegisterFlagCompletionFunc(f.Name, complete) // a flag that has its own keeps it
	}
	cmd.Flags().VisitAll(add)
	cmd.PersistentFlags().VisitAll(add)
	for _, child := range cmd.Commands() {
		c.addCompletion(child)
	}
}

func guardsIn(usage string) []string {
	var guards []string
	for _, guard := range plan.Guards() {
		if strings.Contains(usage, string(guard)) {
			guards = append(guards, string(guard))
		}
	}
	return guards
}

// peek returns nil for an inventory that is broken, or that is a pipe, which could block the shell.
func (c completer) peek() *inventory.Inventory {
	if info, err := os.Stat(c.flags.path()); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	inv, _ := inventory.Load(c.flags.path())
	return inv
}

func (c completer) completeArgs(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	switch {
	case !cmd.HasParent() && !cmd.Flags().Changed("plan"),
		cmd.Flags().Changed("all"),
		strings.HasSuffix(cmd.Use, "NODE") && len(args) > 0,
		// Cobra adds a "--" of its own while it completes, so ArgsLenAtDash can't tell.
		slices.Contains(os.Args[:len(os.Args)-1], "--"):
		return nil, noFiles
	}
	return c.completeNames(args, word), noFiles
}

// completeNames completes the last name of a list with commas, and leaves out those that are given already.
func (c completer) completeNames(args []string, word string) []string {
	inv := c.peek()
	if inv == nil {
		return nil
	}
	cut := strings.LastIndex(word, ",") + 1
	head, start := word[:cut], word[cut:]
	names, err := inventory.Expand(append(slices.Clone(args), head)...)
	if err != nil {
		return nil
	}
	given := make(map[string]bool, len(names))
	for _, name := range names {
		given[name] = true
	}
	var offers []string
	for _, n := range inv.Nodes {
		if strings.HasPrefix(n.Name, start) && !given[n.Name] {
			offers = append(offers, head+n.Name)
		}
	}
	return offers
}

// completeTerm offers keys until there is an "=", and then that key's values.
func (c completer) completeTerm(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	inv := c.peek()
	if inv == nil {
		return nil, noFiles
	}
	// Shells differ in what they quote, and a label may be anyone's text: offer only what needs no quoting.
	plain := regexp.MustCompile(`^[\pL\pN._/:@+=-]+$`)
	terms := slices.DeleteFunc(inv.Terms(), func(t string) bool {
		return !strings.HasPrefix(t, word) || !plain.MatchString(t)
	})
	if strings.Contains(word, "=") {
		return terms, noFiles
	}
	for i, term := range terms {
		terms[i] = term[:strings.Index(term, "=")+1]
	}
	return slices.Compact(terms), noFiles | cobra.ShellCompDirectiveNoSpace
}

// fixScripts corrects cobra's scripts for zsh and fish. They take all from any "-" to the last "=" for a flag's name,
// and so garble "-l disk-type=" and "--label=rack=".
func fixScripts(root *cobra.Command) {
	for shell, generate := range map[string]func(io.Writer) error{
		"zsh":  root.GenZshCompletion,
		"fish": func(w io.Writer) error { return root.GenFishCompletion(w, true) },
	} {
		cmd, _, _ := root.Find([]string{"completion", shell})
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			var script strings.Builder
			if err := generate(&script); err != nil {
				return err
			}
			fixes := []string{"'-.*='", "'^-[^=]*='"}
			if bare, _ := cmd.Flags().GetBool("no-descriptions"); bare {
				fixes = append(fixes, cobra.ShellCompRequestCmd+" ", cobra.ShellCompNoDescRequestCmd+" ")
			}
			_, err := strings.NewReplacer(fixes...).WriteString(cmd.OutOrStdout(), script.String())
			return err
		}
	}
}

// builtinExamples gives cobra's own commands the examples that every other has.
func builtinExamples(root *cobra.Command) {
	for path, example := range map[string]string{
		"help":                  "rackhand help power off",
		"completion":            "source <(rackhand completion bash)",
		"completion bash":       "source <(rackhand completion bash)",
		"completion zsh":        "source <(rackhand completion zsh)",
		"completion fish":       "rackhand completion fish | source",
		"completion powershell": "rackhand completion powershell | Out-String | Invoke-Expression",
	} {
		if cmd, _, err := root.Find(strings.Fields(path)); err == nil {
			cmd.Example = "  " + example
		}
	}
}
