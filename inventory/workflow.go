package inventory

import (
	"io/fs"
	"time"
)

// Workflow is what is done to a node to build it, check it and tear it down.
type Workflow struct {
	Name      string
	Requires  Requires
	Provision []Step
	// Configure runs after Provision, and again whenever anything in it changes, at the pace of Rollout.
	Configure []Step
	Rollout   Rollout
	Health    []Check
	Teardown  []Step
}

// Task is steps that an operator runs on nodes that are in service.
type Task struct {
	Name        string
	Drain       bool
	VotersFirst bool
	Steps       []Step
}

// Requires is the least hardware that a workflow accepts. Zero asks for nothing.
type Requires struct {
	CPUs   int
	Memory int64 // bytes
}

// StepKind names what a step does, as the inventory spells it.
type StepKind string

// The kinds of step.
const (
	StepRun        StepKind = "run"
	StepUpload     StepKind = "upload"
	StepNetboot    StepKind = "netboot"
	StepWriteImage StepKind = "write_image"
	StepBoot       StepKind = "boot"
	StepWipe       StepKind = "wipe"
	StepReboot     StepKind = "reboot"
	StepScript     StepKind = "script"
	StepLocal      StepKind = "local"
)

// Step is one entry of a workflow. The field that matches Kind is set.
type Step struct {
	Kind StepKind
	// Key identifies what the step does, and is unique in its list. It survives a change of name,
	// timeout, retries or position, so that finished steps are recognised after an edit.
	Key string
	// Title is the step's name or, lacking one, a one-line description.
	Title   string
	Timeout time.Duration // zero: the node's step time-out
	Retries int
	// MayPass is on_failure: unhealthy.
	MayPass bool
	// When is a command that must succeed on the node, or the step is skipped. It may be empty.
	When string
	Env  *Env // may be nil

	Run     string
	Upload  *Upload
	Profile *Profile // netboot
	Image   *Image   // write_image
	Boot    string   // disk
	Wipe    string   // os or all
	Script  string   // the file's path
	Local   string

	// WipeMethod is secure, or empty for a wipe that leaves the data readable.
	WipeMethod string

	scriptWritten string // Script as in the file, so that a step keeps its Key when the folder moves
	use           string // the list whose steps take this one's place
	line          int
}

// Env is the secrets of a step.
type Env struct{ Secrets []EnvSecret }

// EnvSecret is one variable. Its value is Secret or, if Node is set, what Command prints there.
type EnvSecret struct {
	Name          string
	Secret        Secret
	Node, Command string
}

// Upload copies a file of this machine to the node.
type Upload struct {
	From     string
	To       string
	Mode     fs.FileMode // permission bits as chmod takes them; 0644 unless given
	Template bool
	Owner    string // USER or USER:GROUP; empty for the login's

	written string // From as in the file, so that a step keeps its Key when the folder moves
}

// Check is one health check. Either Run or Unit is set.
type Check struct {
	Title   string
	Timeout time.Duration // zero: the node's SSH time-out
	Run     string
	Unit    string
}
