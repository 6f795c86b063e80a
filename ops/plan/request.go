// Package plan turns an inventory, a snapshot and a request into steps and refusals.
// It does no I/O and reads no clock, so the same input always gives the same plan.
package plan

import (
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
)

// Verb is a command that changes things, as it is typed.
type Verb string

// The verbs.
const (
	Apply      Verb = "apply"
	Provision  Verb = "provision"
	Retry      Verb = "retry"
	Drain      Verb = "drain"
	Leave      Verb = "leave"
	Teardown   Verb = "teardown"
	Join       Verb = "join"
	Reboot     Verb = "reboot"
	Adopt      Verb = "adopt"
	Forget     Verb = "forget"
	Trust      Verb = "trust"
	PowerOn    Verb = "power on"
	PowerOff   Verb = "power off"
	PowerSoft  Verb = "power soft"
	PowerCycle Verb = "power cycle"
	Boot       Verb = "boot"
	Identify   Verb = "identify"
	Discover   Verb = "discover"
	Configure  Verb = "configure"
	Run        Verb = "run"
	Rescue     Verb = "rescue"
	Note       Verb = "note"
	Backup     Verb = "backup"
	Recover    Verb = "recover"

	BMCPassword Verb = "bmc password"
	BMCReset    Verb = "bmc reset"
	Events      Verb = "events"
)

// Guard is a safety check that --force can override.
type Guard string

// The guards.
const (
	GuardQuorum   Guard = "quorum"
	GuardPools    Guard = "pools"
	GuardDrain    Guard = "drain"
	GuardIdentity Guard = "identity"
)

// Guards lists every guard.
func Guards() []Guard { return []Guard{GuardQuorum, GuardPools, GuardDrain, GuardIdentity} }

// Request is what an operator asked for.
type Request struct {
	Verb Verb
	// Select chooses the nodes. Only Apply and Resume may leave it empty, which means all of them.
	Select inventory.Selector
	// Argument is pxe, disk or bios for Boot, and on or off for Identify. Rescue may have end, Note clear,
	// Trust bmc, Discover write, and BMCReset in-band. Events has clear or ack.
	Argument string
	// Operand is the task's name for Run, the text for Note, and the cluster for Backup and Recover.
	Operand string
	// From is the snapshot that Recover restores. To is the file or folder for Backup, and the folder for Recover's.
	From, To string
	// Reason is recorded with a hold.
	Reason     string
	Force      []Guard
	SkipFailed bool
	// SkipSteps lets a teardown leave out the steps that need the node's own system, if that doesn't answer.
	SkipSteps bool
	// Via is "ssh" for a reboot that leaves the BMC out of it, and otherwise empty.
	Via string
	// Offline plans from the inventory and the store alone. Such a plan can't be run.
	Offline bool
	// Stagger is the least time between two changes of power.
	Stagger time.Duration
	// MaxUnavailable is how many nodes a wave may take out or, with Percent, which share of those that the run
	// works on. Zero means one, and for configure steps what their workflow says.
	MaxUnavailable int
	Percent        bool
	// Canary is how many nodes go first, and Pause how long they must then stay healthy.
	// Nil means none, and for configure steps what their workflow says.
	Canary *int
	Pause  *time.Duration
	// MaxFailures is how many nodes may fail before no further wave starts.
	MaxFailures int
	// Resume chooses only the nodes that a rolling run with this verb did not finish.
	Resume bool
	// CommandLine is the request as it could be typed, for advice that repeats it. The engine fills it in.
	CommandLine string
	// Unattended limits the plan to what may be done with nobody looking.
	Unattended *Unattended
}

// Unattended is the leeway of a plan that nobody will confirm.
type Unattended struct {
	// Approved is what an operator confirmed earlier and is still to do.
	Approved Approval
	// Repairs also allows safe steps on provisioned nodes, short of powering on and creating a cluster.
	Repairs bool
	// Except are nodes to leave alone for now.
	Except []string
}

func (r Request) forces(g Guard) bool { return slices.Contains(r.Force, g) }

// Bulk reports whether a selector chose the nodes, as opposed to their names.
func (r Request) Bulk() bool { return len(r.Select.Names) == 0 }

// RollingName is what the records of a run's nodes call it, so that --resume finds them. It is empty for a run that
// needs no such list: apply finds its nodes by their drift.
func (r Request) RollingName() string {
	switch {
	case r.Verb == Run:
		return string(Run) + " " + r.Operand
	case r.Verb == Apply || !r.Verb.Rolls():
		return ""
	}
	return string(r.Verb)
}
