package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/tui"
)

func sshCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "ssh NODE",
		Short: "Open a shell on a node",
		Long: `Open a shell on a node, with the inventory's login, host key and jump host.
It exits with the shell's status. ~. at the start of a line hangs up.`,
		Example: "  rackhand ssh w01",
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := a.openForOne(cmd, args)
			if err != nil {
				return err
			}
			columns, rows, err := term.GetSize(int(os.Stdout.Fd()))
			if (err != nil || !term.IsTerminal(int(os.Stdin.Fd()))) && !a.options.ReadOnly {
				return usagef("ssh needs a terminal. To run a command: rackhand exec %s -- COMMAND", name)
			}
			line, err := a.engine.Shell(cmd.Context(), name, cmp.Or(os.Getenv("TERM"), "vt100"), columns, rows)
			if err == nil {
				err = tui.Attach(cmd.Context(), line, name)
			}
			return a.lineEnded(cmd.Context(), err)
		},
	}
}

func serialCommand(a *app) *cobra.Command {
	var opts ops.ConsoleOptions
	var force string
	cmd := &cobra.Command{
		Use:   "console NODE",
		Short: "Connect to a node's serial console, through its BMC",
		Long: `Connect to a node's serial console, by IPMI's Serial over LAN. ~. at the start of a line leaves.
A BMC gives its console to one client at a time. If someone else has it, rackhand asks before taking it.`,
		Example: "  rackhand console w01\n  timeout 5m rackhand console w01 </dev/null >boot.log",
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.ForceIdentity = cmd.Flags().Changed("force")
			if opts.ForceIdentity && force != "identity" {
				return usagef("console's --force takes only identity; not %q", force)
			}
			name, err := a.openForOne(cmd, args)
			if err != nil {
				return err
			}
			line, err := openSerial(cmd.Context(), a, name, opts)
			if err == nil {
				err = tui.Attach(cmd.Context(), line, "the serial console of "+name)
			}
			return a.lineEnded(cmd.Context(), err)
		},
	}
	cmd.Flags().BoolVarP(&opts.Take, "yes", "y", false, "take the console from whoever has it, without asking")
	cmd.Flags().StringVar(&force, "force", "",
		"override the `GUARD` identity: accept a BMC that is not the one on record")
	return cmd
}

func openSerial(ctx context.Context, a *app, name string, opts ops.ConsoleOptions) (ops.Line, error) {
	line, err := a.engine.Console(ctx, name, opts)
	held, ok := errors.AsType[*ops.HeldError](err)
	switch {
	case !ok:
		return line, err
	case opts.Take:
		return nil, refusef("%v, and keeps taking it back", held)
	}
	story := held.Error() + "."
	if held.Run != nil {
		a.err.Print(suspendedText(ctx, a.engine, []string{name}))
		story += " To watch: " + a.withInventory("rackhand logs -f "+name)
	}
	if !a.asker().attended() {
		return nil, refusef("%s\nTo take it, add --yes.", story)
	}
	a.err.Printf("rackhand: %s\n", story)
	if err := a.asker().askYes("Take it?"); err != nil {
		return nil, err
	}
	opts.Take = true
	return openSerial(ctx, a, name, opts)
}

// openForOne is open for a command that takes one node.
func (a *app) openForOne(cmd *cobra.Command, args []string) (name string, err error) {
	names, err := inventory.Expand(args...)
	switch {
	case err != nil:
		return "", &ops.UsageError{Err: err}
	case len(names) != 1:
		return "", usagef("%s takes one node, as in: rackhand %[1]s w01", cmd.Name())
	case a.json:
		return "", usagef("%s has no result to print as JSON", cmd.Name())
	}
	if err := a.open(); err != nil {
		return "", err
	}
	_, err = a.engine.Select(cmd.Context(), inventory.Selector{Names: names})
	return names[0], err
}

// lineEnded gives a node that can't be reached, or is lost, the code of a failed node.
func (p *printer) lineEnded(ctx context.Context, err error) error {
	if exit, ok := errors.AsType[*ops.ShellError](err); ok {
		return exitCode(exit.Status)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil, errors.Is(err, context.Canceled), errors.As(err, new(exitCode)),
		errors.As(err, new(*ops.RefusedError)):
		return err
	}
	p.err.Printf("rackhand: %v\n", err)
	return exitFailed
}
