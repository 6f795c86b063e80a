package main

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/plan"
)

type execFlags struct {
	direct
	timeout     time.Duration
	fold, stdin bool
}

func execCommand(a *app) *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use:   "exec NODES -- COMMAND",
		Short: "Run a command on nodes, in parallel over SSH",
		Long: `Run a command on nodes, in parallel over SSH. Each line of output starts with "NAME: ".
The words after -- are joined with spaces and given to the node's sh, as ssh does.
--all and -l leave out retired nodes.`,
		Example: `  rackhand exec 'w[01-04]' -- uptime
  rackhand exec -l rack=a1 --fold --timeout 10s -- 'uname -r'
  rackhand exec --all --stdin -- sh <check.sh`,
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			switch {
			case dash < 0 || strings.TrimSpace(strings.Join(args[dash:], "")) == "":
				return usagef("exec needs a command after --, as in: rackhand exec w01 -- uptime")
			case f.timeout < 0:
				return usagef("--timeout can't be negative")
			case f.fold && a.json:
				a.warnUnused("--fold", "--json prints each node's events")
			}
			script := strings.Join(args[dash:], " ")
			run := func(names []string, failed func(string)) error {
				if !cmd.Flags().Changed("stdin") && mayHaveInput(os.Stdin) {
					a.err.Print("rackhand: standard input is not passed to the command. " +
						"To pass it, add --stdin; to hide this note, --stdin=false\n")
				}
				return f.run(a, names, script, failed)
			}
			// What a command risks is unknown, so it isn't called safe.
			return f.carryOut(a.work, a, args[:dash],
				directJob{command: "exec", lead: "Run on", summary: script, risk: plan.Disruptive, run: run})
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 0, "kill the command on a node after this `DURATION`, such as 30s")
	flags.BoolVar(&f.fold, "fold", false, "at the end, print the output once for all nodes that gave the same")
	flags.BoolVar(&f.stdin, "stdin", false, "read standard input, up to 64 MiB, and give it to each node's command")
	return cmd
}

// run prints without the spool: the output is the result, so a slow reader must get all of it.
func (f *execFlags) run(a *app, names []string, script string, failed func(string)) (err error) {
	opts := ops.ExecOptions{Timeout: f.timeout}
	if f.stdin {
		if opts.Input, err = readInput(a.work, os.Stdin); err != nil {
			return err
		}
	}
	show := func(e ops.ExecEvent) { a.printExecEvent(e) }
	if f.fold && !a.json {
		folded := newFolder(a.engine.Inventory(), names)
		defer folded.print(a.out, a.err)
		show = folded.add
	}
	a.busy.Store(true)
	return a.engine.ExecWith(a.work, names, script, opts, func(e ops.ExecEvent) {
		if e.Problem != nil {
			failed(e.Node)
		}
		show(e)
	})
}

type execJSON struct {
	Type   string    `json:"type"` // output or exit
	Time   time.Time `json:"time"`
	Node   string    `json:"node"`
	Stream string    `json:"stream,omitempty"`
	Status *int      `json:"status,omitempty"`
	Text   string    `json:"text"`
}

func (p *printer) printExecEvent(e ops.ExecEvent) {
	event, to := execJSON{Type: "output", Time: time.Now(), Node: e.Node, Stream: "stdout", Text: e.Line}, p.out
	switch {
	case e.Ended:
		event.Type, event.Stream, event.Status, to = "exit", "", &e.Status, p.err
		if e.Problem != nil {
			event.Text = e.Problem.Reason
		}
	case e.Stderr:
		event.Stream, to = "stderr", p.err
	}
	if p.json {
		p.out.Print(output.JSONLine(event))
	} else if !e.Ended || e.Problem != nil {
		to.Print(e.Node + ": " + event.Text + "\n")
	}
}
