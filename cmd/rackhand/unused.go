package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/ops/plan"
)

// Cobra gives every command all the global flags. These are the commands to which some mean nothing.
var (
	withoutJSON      = []string{"metrics", "relay", "man", "completion", "help"}
	withoutInventory = []string{"import", "schema", "relay", "man", "completion", "help"}
)

// checkUnusedFlags keeps a flag from being ignored in silence. It only warns of a global one,
// which a shell alias may pass to every command.
//
// --read-only and --no-jump forbid something, so a command that never does that thing obeys them.
func (p *printer) checkUnusedFlags(cmd *cobra.Command) error {
	name := topCommand(cmd).Name()
	if name == cobra.ShellCompRequestCmd {
		return nil
	}
	flags := cmd.Flags()
	// An unset shell variable must not come to mean that nothing is saved.
	out := flags.Lookup("out")
	if out != nil && out.Changed && out.Value.String() == "" {
		return errors.New("--out names no file")
	}
	if p.json && slices.Contains(withoutJSON, name) {
		p.warnUnused("--json", name+" has no result to print as JSON")
	}
	if flags.Changed("inventory") && slices.Contains(withoutInventory, name) {
		p.warnUnused("-i", name+" neither reads nor writes an inventory file")
	}
	runsSteps := flags.Lookup("confirm") != nil || name == "exec" || name == "copy"
	if name == "events" {
		runsSteps = flags.Changed("clear") || flags.Changed("ack")
	}
	if flags.Changed("parallel") && !runsSteps {
		p.warnUnused("--parallel", cmd.CommandPath()+" runs no steps")
	}
	planOnly, _ := flags.GetBool("plan") // false for a command without that flag
	if planOnly && flags.Changed("confirm") {
		p.warnUnused("--confirm", "--plan runs nothing, and doesn't check these names")
	}
	return nil
}

// warnOfUnusedForce says which guards stay in force: a run overrides only those that its plan showed as overridden.
func (r *runner) warnOfUnusedForce(p *plan.Plan) {
	if len(p.Refusals) > 0 || len(p.Steps) == 0 {
		return
	}
	for _, guard := range p.Request.Force {
		// A recovery also has guards that concern no one step, and one that shows only when a node is powered on.
		ofCluster := func(warning string) bool { return strings.HasPrefix(warning, "--force "+string(guard)+" ") }
		uses := func(s plan.Step) bool {
			return s.Binding.Forces(guard) || guard == plan.GuardQuorum && s.Action == plan.ActSetAside
		}
		if !slices.ContainsFunc(p.Steps, uses) && !slices.ContainsFunc(p.Warnings, ofCluster) {
			r.warnUnused("--force "+string(guard), "no step of this plan needs to override that guard")
		}
	}
}

func (p *printer) warnUnused(flag, why string) {
	p.err.Printf("rackhand: %s has no effect: %s\n", flag, why)
}

// topCommand is "power" for "rackhand power on".
func topCommand(cmd *cobra.Command) *cobra.Command {
	for cmd.HasParent() && cmd.Parent().HasParent() {
		cmd = cmd.Parent()
	}
	return cmd
}
