package execute

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// runCommand is the workflow step run.
type runCommand struct{ workflowStep }

func (k runCommand) check(ctx context.Context) error { return checkMayChange(ctx, k.step) }

func (k runCommand) attempt(_ context.Context, id string) error {
	return runDetached(k.workflowStep, id, k.command(k.def.Run, k.secrets))
}

// runDetached goes on even if the store fails, since the node keeps the command's outcome for the next run to collect.
func runDetached(k workflowStep, id string, c ssh.Command) error {
	// The command that is running may have got other secrets from a node than this process knows of.
	withhold := k.followed && len(k.def.Env.Nodes()) > 0
	if withhold {
		k.event(fleet.Event{Type: fleet.Progress, Text: "its output is left out, since it may hold an earlier secret"})
		c.Output = nil
	}
	err := k.timed(k.interrupted, func(ctx context.Context) error { return k.host().RunOnce(ctx, id, c) })
	if exit, exited := errors.AsType[*ssh.ExitError](err); exited && withhold {
		return &ssh.ExitError{Status: exit.Status}
	}
	return err
}

// runScript is the workflow step script.
type runScript struct{ workflowStep }

func (k runScript) preflight(context.Context) error {
	_, err := k.files.Script(k.def)
	return err
}

func (k runScript) check(ctx context.Context) error { return checkMayChange(ctx, k.step) }

// scriptRunner hands a file to the interpreter, since /tmp may not allow programs, and since commands that read
// their input would swallow a script that came that way.
const scriptRunner = `rh_file=$(mktemp) || exit
cat >"$rh_file" && "$rh_interpreter" ${rh_option:+"$rh_option"} "$rh_file" </dev/null
rh_status=$?
rm -f "$rh_file"
exit $rh_status`

func (k runScript) attempt(_ context.Context, id string) error {
	text, err := k.files.Script(k.def)
	if err != nil {
		return err
	}
	c := k.command(scriptRunner, k.secrets)
	c.Env["rh_interpreter"], c.Env["rh_option"] = interpreterOf(text)
	c.Stdin = bytes.NewReader(text)
	return runDetached(k.workflowStep, id, c)
}

// interpreterOf reads a #! line as Linux does: a program, and all that follows it as one word.
func interpreterOf(script []byte) (program, option string) {
	first, _, _ := bytes.Cut(script, []byte("\n"))
	line, named := strings.CutPrefix(string(first), "#!")
	words := strings.Fields(line)
	if !named || len(words) == 0 {
		return "sh", ""
	}
	return words[0], strings.Join(words[1:], " ")
}

// runLocal is the workflow step local.
type runLocal struct{ workflowStep }

func (k runLocal) check(ctx context.Context) error { return checkMayChange(ctx, k.step) }

func (k runLocal) attempt(_ context.Context, id string) error {
	return k.timed(k.interrupted, func(ctx context.Context) error {
		c := k.command(k.def.Local, k.secrets)
		if k.Binding.Then {
			c.Env["KUBECONFIG"] = k.node.Cluster.Kubeconfig
		}
		return k.drivers.Local.RunOnce(ctx, k.Node, id, c)
	})
}

// awaitStep waits for the end of a command that an earlier run left running. Its subject is that step's kind.
type awaitStep struct {
	*step
	noCheck
	noIntent
}

func (a awaitStep) run(ctx context.Context) error {
	err := a.within(ctx, a.node.Timeouts.Step, "timeouts.step", func(ctx context.Context) error {
		// A node's detached commands take turns, and so do its local ones.
		if a.Binding.Subject == string(inventory.StepLocal) {
			return a.drivers.Local.RunOnce(ctx, a.Node, NewID(), a.command("true", nil))
		}
		return a.host().RunOnce(ctx, NewID(), a.command("true", nil))
	})
	if err != nil && ctx.Err() == nil {
		return transientf("its earlier step is not known to have ended; stop that, and join it again: %v", err)
	}
	return err
}
