package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/tui"
)

// version is set by the linker in a release.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func rootCommand(a *app) *cobra.Command {
	cobra.EnableCommandSorting = false
	var c change
	root := &cobra.Command{
		Use:   "rackhand",
		Short: "Take a rack of servers from a YAML file to a running cluster, and back",
		Long: `rackhand takes a rack of servers from a YAML file to a running cluster, and back.
With no command it opens the console. With --plan it prints what apply would do.

NODES are names and ranges (cp1 'w[01-08,12]'), -l KEY=VALUE, or --all.

Exit codes: 0 done; 1 some node failed; 2 see --check and --detailed-exitcode;
3 refused, and nothing changed; 4 bad usage or inventory; 130 interrupted.`,
		Example: `  rackhand init                 write a starter inventory
  rackhand --plan               see what apply would do
  rackhand apply                do it
  rackhand status -l rack=a1    see how one rack is doing`,
		Version:                    buildVersion(),
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if c.plan {
				return nil
			}
			if len(args) > 0 {
				return unknownCommand(cmd, args[0])
			}
			for _, name := range append([]string{"json"}, changeFlags...) {
				if cmd.Flags().Changed(name) {
					return fmt.Errorf("--%s needs a command, or --plan", name)
				}
			}
			return nil
		},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if a.options.Parallel < 1 {
				return errors.New("--parallel must be at least 1")
			}
			if a.file == "" && cmd.Flags().Changed("inventory") {
				return errors.New("-i names no file")
			}
			if err := a.checkUnusedFlags(cmd); err != nil {
				return err
			}
			a.started = true
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.plan {
				return c.run(cmd.Context(), a, args)
			}
			return runConsole(a.work, a)
		},
	}
	root.SetOut(a.out)
	root.SetErr(a.err)
	root.SetVersionTemplate("rackhand {{.Version}}\n")

	flags := root.PersistentFlags()
	flags.StringVarP(&a.file, "inventory", "i", "",
		"the inventory `FILE` (default $RACKHAND_INVENTORY, or ./inventory.yaml)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	flags.BoolVar(&a.options.ReadOnly, "read-only", false, "refuse whatever could change something")
	flags.BoolVar(&a.options.NoJump, "no-jump", false,
		"reach everything from this machine, not through the inventory's jump host")
	flags.IntVar(&a.options.Parallel, "parallel", ops.DefaultParallel, "run at most `N` steps at once")
	// The root knows these two only so that they may come before the command's name.
	c.register(root, plainApply)
	root.Flags().Lookup("yes").Hidden = true
	root.Flags().Lookup("confirm").Hidden = true

	g, p := &a.globalFlags, a.printer
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Building and taking out", append(verbCommands(a, command.Lifecycle), cancelCommand(a))...)
	group("Reaching the machines",
		append(verbCommands(a, command.Machines), execCommand(a), copyCommand(a), sshCommand(a), serialCommand(a))...)
	group("Through a jump host", trustJumpCommand(a), relayCommand(g))
	group("Reading", statusCommand(a), logsCommand(a), historyCommand(a), sensorsCommand(a), eventsCommand(a),
		erasuresCommand(a), factsCommand(a), biosCommand(a), metricsCommand(a))
	group("Records and inventory",
		append(verbCommands(a, command.Records), validateCommand(g, p), initCommand(g, p),
			importCommand(p), exportCommand(a), scanCommand(a), schemaCommand(p), netbootConfigCommand(a))...)
	root.AddCommand(manCommand(p))
	strictBuiltins(root)
	builtinExamples(root)
	fixScripts(root)
	completer{g}.addCompletion(root)
	return root
}

// strictBuiltins makes cobra's own commands fail on a word that they don't know.
func strictBuiltins(root *cobra.Command) {
	root.Flags().Bool("version", false, "print the version")
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			parent(cmd)
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				if topic, rest, _ := root.Find(args); len(rest) > 0 {
					return unknownCommand(topic, rest[0])
				}
				return nil
			}
		}
	}
}

// parent is a command that only holds others. Left to cobra, a wrong word after it would exit 0.
func parent(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.ArbitraryArgs
	// Knowing the shared flags lets them come before the child's name.
	new(change).register(cmd, plainApply)
	for _, name := range append([]string{"plan"}, changeFlags...) {
		cmd.Flags().Lookup(name).Hidden = true
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		if len(args) > 0 {
			return usagef("%s takes one of %s; not %q", cmd.Name(), strings.Join(names, ", "), args[0])
		}
		return usagef("%s needs one of %s", cmd.Name(), strings.Join(names, ", "))
	}
	return cmd
}

func unknownCommand(cmd *cobra.Command, word string) error {
	if like := cmd.SuggestionsFor(word); len(like) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", word, strings.Join(like, " or "))
	}
	return fmt.Errorf("unknown command %q", word)
}

func runConsole(ctx context.Context, a *app) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !a.out.Terminal {
		return usagef("the console needs a terminal. To see what apply would do, run: rackhand --plan")
	}
	if err := a.open(); err != nil {
		return err
	}
	tuneForWatching()
	switch err := tui.Run(ctx, a.engine); {
	case errors.Is(err, context.Canceled): // the console may see a signal before ctx does
		return exitInterrupted
	case err != nil:
		a.err.Printf("rackhand: %v\n", err)
		return exitFailed
	}
	return nil
}
