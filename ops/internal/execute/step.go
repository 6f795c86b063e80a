package execute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/content"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/redact"
	"github.com/rackhand/rackhand/ops/plan"
)

// An env is what all of a run's actions share. It has none of the scheduler's state.
type env struct {
	inv      *inventory.Inventory
	plan     *plan.Plan
	snapshot *fleet.Snapshot // from which the plan was made
	drivers  driver.Set
	observer *observe.Observer
	text     redact.Redactor
	files    *content.Files // as they were when the plan was made
	stamp    fleet.Entry
	hasSteps map[string]bool // by node
	// rollingName is Config.RollingName.
	rollingName string
	// interrupted ends on Ctrl-C. halted ends then too, and also when the store fails.
	interrupted, halted context.Context

	clusters  *clusterRecords
	poolLocks *poolLocks
	pacer     *powerPacer
	shared    *recoveryState
	log       func(node, text string)
}

func newEnv(interrupted, halted context.Context, cfg Config) *env {
	hasSteps := map[string]bool{}
	for _, s := range cfg.Plan.Steps {
		hasSteps[s.Node] = true
	}
	return &env{
		inv: cfg.Inventory, plan: cfg.Plan, snapshot: cfg.Snapshot, drivers: cfg.Drivers, observer: cfg.Observer,
		text: cfg.Inventory.Redact, files: cfg.Files, stamp: cfg.Stamp, rollingName: cfg.RollingName,
		interrupted: interrupted, halted: halted,
		clusters: newClusterRecords(cfg.Snapshot), poolLocks: newPoolLocks(cfg),
		pacer:    &powerPacer{gap: cfg.Plan.Request.Stagger},
		shared:   &recoveryState{waking: make(chan struct{}, 1)},
		hasSteps: hasSteps, log: cfg.Store.Log,
	}
}

// A step is all that an action is given.
type step struct {
	*env
	plan.Step
	// earlier and later are the node's other steps in this run.
	earlier, later []plan.Step
	// succeededBefore are the nodes of the steps in Behind that succeeded.
	succeededBefore []string

	// node and seen are nil for an unknown member or an old record. seen is as of the plan.
	node *inventory.Node
	seen *fleet.Node

	record  *nodeRecord
	machine *machineState
	link    linkWatch
	emit    func(fleet.Event)
	// releaseSlot gives up the step's place under --parallel, once all that it has left to do is wait.
	releaseSlot func()
	// bootTicket is set for a step that boots from the network.
	bootTicket *netboot.Ticket
	// secrets are those of a workflow step's env, during an attempt.
	secrets map[string]string
	// followed says that the attempt was begun before, so that its command may be running already.
	followed bool
	// skipped says that the step's when kept it from running.
	skipped bool
	// failureVisible is set by an action whose failure, if any, can later be seen to have passed.
	failureVisible bool
}

// machineState is what a node's steps pass on to each other.
type machineState struct {
	up         bool // as far as is known, the machine is on
	systemRuns bool // and runs its own system, which must be shut down cleanly
	serial     serialRecorder
}

func (s *step) bmc() bmc.Controller { return s.drivers.BMC(s.node) }

// ownHost is the system on the node's disk.
func (s *step) ownHost() driver.Host { return s.drivers.SSH.Host(s.node) }

// host is the system that the step runs in.
func (s *step) host() driver.Host {
	if installer := s.record.get().Installer; s.Binding.InMemory && installer != nil {
		return s.installerHost(*installer)
	}
	return s.ownHost()
}

func (s *step) installerHost(i fleet.Installer) driver.Host {
	return s.drivers.SSH.Installer(s.node, i.Address, i.HostKey)
}

// facts asks the node's own system about itself.
func (s *step) facts(ctx context.Context) (fleet.Host, error) { return s.observer.Facts(ctx, s.node) }

// save changes the record and commits it at once, for what must survive a crash in the rest of the step.
func (s *step) save(change func(*fleet.Record)) error {
	s.record.update(change)
	return s.record.save()
}

// progress reports what the step is doing or waiting for, here and to other processes.
func (s *step) progress(text string) {
	text = s.text.Sanitize(text)
	if s.record.setDetail(text) {
		s.event(fleet.Event{Type: fleet.Progress, Text: text})
		_ = s.record.save() // a failure halts the run
	}
}

func (s *step) event(e fleet.Event) {
	e.Node, e.Step, e.Action = s.Node, s.ID, string(s.Action)
	s.emit(e)
}

// command is a script with the node's variables, whose output goes to the node's log.
func (s *step) command(script string, extra map[string]string) ssh.Command {
	variables := s.node.Env()
	if s.Binding.Then {
		variables["KUBECONFIG"] = kubeconfigOnNode(s.node.Cluster)
	}
	maps.Copy(variables, extra)
	output := func(line string, _ bool) { s.event(fleet.Event{Type: fleet.Output, Text: line}) }
	return ssh.Command{Script: script, Env: variables, Output: output}
}

// within bounds a command by the time-out that key sets. One that overruns is killed,
// which is a failure like any other.
// The deadline alone proves nothing: rackhand may have been suspended, or the network silent, while the
// command ended in time.
func (s *step) within(ctx context.Context, timeout time.Duration, key string, do func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := do(bounded)
	if err == nil || ctx.Err() != nil || bounded.Err() == nil {
		return err
	}
	_, exited := errors.AsType[*ssh.ExitError](err)
	if exited || errors.Is(err, ssh.ErrNoStatus) {
		return err
	}
	mark, down := s.drivers.Link.Await(ctx, 0)
	if down != nil || !s.drivers.Link.Held(ctx, mark) {
		return errDisconnected // it was not stopped, and may well have ended in time
	}
	if errors.Is(err, ssh.ErrMayRunOn) {
		return fmt.Errorf("no outcome after %s (%s): %w", timeout, key, err)
	}
	return fmt.Errorf("timed out after %s, and was stopped (%s)", timeout, key)
}
