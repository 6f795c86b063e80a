package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/plan"
)

func copyCommand(a *app) *cobra.Command {
	var d direct
	cmd := &cobra.Command{
		Use:   "copy {FILE NODES:PATH | NODES:PATH FOLDER}",
		Short: "Send a file to nodes, or fetch one from each",
		Long: `Send a file to nodes, or fetch one from each into FOLDER/NAME/, in parallel over SSH.
A file is replaced only once all of it has arrived. With -l or --all, write :PATH with no names.`,
		Example: `  rackhand copy chrony.conf 'w[01-04]:/etc/chrony.conf'
  rackhand copy -l rack=a1 :/var/log/syslog logs`,
		RunE: func(_ *cobra.Command, words []string) error {
			args, err := command.ParseCopy(words)
			if err != nil {
				return usagef("%w", err)
			}
			t := ops.Transfer{Local: args.Local, Remote: args.Remote, Fetch: args.Fetch}
			if err := t.Check(); err != nil {
				return err
			}
			job := directJob{command: "copy", lead: "Copy to", summary: t.String(), risk: plan.Disruptive}
			if t.Fetch {
				job.lead, job.risk = "Copy from", plan.Safe
			}
			job.run = func(names []string, failed func(string)) error {
				a.busy.Store(true)
				return a.engine.Copy(a.work, names, t, func(c ops.Copied) {
					if c.Problem != nil {
						failed(c.Node)
					}
					a.printCopied(c)
				})
			}
			return d.carryOut(a.work, a, args.Nodes, job)
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
			return completer{&a.globalFlags}.completeCopy(args, word)
		},
	}
	d.register(cmd)
	return cmd
}

// completeCopy offers nodes after a file. Elsewhere it leaves the shell to offer files.
func (c completer) completeCopy(args []string, word string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 1 || strings.Contains(word, ":") {
		return nil, noFiles
	}
	if len(args) == 0 || strings.Contains(args[0], ":") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	names := c.completeNames(nil, word)
	for i := range names {
		names[i] += ":"
	}
	return names, noFiles | cobra.ShellCompDirectiveNoSpace
}

type copyJSON struct {
	Type  string    `json:"type"` // copied or failed
	Time  time.Time `json:"time"`
	Node  string    `json:"node"`
	Path  string    `json:"path"`
	Bytes int64     `json:"bytes"`
	Text  string    `json:"text"`
}

func (p *printer) printCopied(c ops.Copied) {
	event := copyJSON{Type: "copied", Time: time.Now(), Node: c.Node, Path: c.Path, Bytes: c.Bytes, Text: c.Text()}
	to := p.out
	if c.Problem != nil {
		event.Type, to = "failed", p.err
	}
	if p.json {
		p.out.Print(output.JSONLine(event))
	} else {
		to.Print(c.Node + ": " + event.Text + "\n")
	}
}
