// Package fleet holds the words for what is recorded and seen: nodes, clusters, pools and snapshots.
// The JSON names of the records are the store's format.
package fleet

import (
	"maps"
	"slices"
	"time"
)

// Phase is how far a node's life has come. It says nothing of health.
type Phase string

// The phases, in order.
const (
	PhaseNew          Phase = ""
	PhaseProvisioning Phase = "provisioning"
	PhaseProvisioned  Phase = "provisioned"
	PhaseRetired      Phase = "retired"
)

// Record is what the store keeps about a node. The zero value is a node that was never touched.
type Record struct {
	Name  string `json:"name"`
	Phase Phase  `json:"phase,omitempty"`

	// FormerNames are those that the record has had before, the first one first.
	FormerNames []string `json:"former_names,omitempty"`
	// Address and BMC are where the machine was when last worked on, so that a rename or a swap shows.
	Address  string   `json:"address,omitempty"`
	BMC      string   `json:"bmc,omitempty"`
	Identity Identity `json:"identity,omitzero"`
	// Verified says that the host itself confirmed Identity.
	Verified bool `json:"verified,omitempty"`

	// HostKey is the public key that an install gave the host. It counts for more than known_hosts.
	HostKey string `json:"host_key,omitempty"`
	// BMCPin is the certificate that trust --bmc has pinned.
	BMCPin CertificatePin `json:"bmc_pin,omitzero"`
	// Disk is the one that the system was installed on, and Mirror the second, if it is on a RAID 1.
	Disk   *Disk `json:"disk,omitempty"`
	Mirror *Disk `json:"mirror,omitempty"`
	// Installer is set while the node is, as far as is known, in an in-memory system.
	Installer *Installer `json:"installer,omitempty"`
	// Media is the file name of a CD that rackhand may have put in the BMC's virtual drive, and hasn't seen come out.
	Media string `json:"media,omitempty"`

	Provision Run `json:"provision,omitzero"`
	Teardown  Run `json:"teardown,omitzero"`
	// Configure and Task are the latest passes through the configure steps, and through any task.
	Configure Run `json:"configure,omitzero"`
	Task      Run `json:"task,omitzero"`
	// BIOS is the latest change of BIOS settings. Its Vars are the wanted ones, and its one step is the restart.
	BIOS Run `json:"bios,omitzero"`
	// Then is the pass through create.then on the node that created its cluster. It begins when the cluster's ID is
	// pinned, and is closed once the node is healthy.
	Then Run `json:"then,omitzero"`
	// SecretFiles are the files on the node into which a template has put secrets. No plan shows what they hold.
	SecretFiles []string `json:"secret_files,omitempty"`

	Note *Note `json:"note,omitempty"`
	Ack  *Ack  `json:"ack,omitempty"`
	// Password is replaced whole, and never changed in place.
	Password *PasswordChange `json:"password_change,omitempty"`

	Seat  *Seat    `json:"seat,omitempty"`
	Pools []string `json:"pools,omitempty"` // the pools it was put in and not taken out of
	Holds []Hold   `json:"holds,omitempty"`
	Fault *Fault   `json:"fault,omitempty"`
	Work  *Work    `json:"work,omitempty"`
	// Drained is the cluster that was told to keep work off the node.
	Drained string `json:"drained,omitempty"`
	Turn    *Turn  `json:"turn,omitempty"`
	// Halted is the stacked etcd whose static pod a recovery has stopped, and has yet to start again.
	Halted string `json:"halted,omitempty"`

	// PoolIDs has the Pool.ID of each of Pools, so that a renamed pool is recognised. It may lack any.
	PoolIDs map[string]string `json:"pool_ids,omitempty"`
}

// Note is what an operator wants others to know of a node.
type Note struct {
	Text string    `json:"text"`
	Who  string    `json:"who"`
	When time.Time `json:"when"`
}

func (n *Note) String() string {
	return n.Text + " (" + n.Who + ", " + n.When.Local().Format("2006-01-02 15:04") + ")"
}

// Turn is a node's place in a rolling run. It is on the record until the node is back in service,
// so that a run that stopped can be resumed.
type Turn struct {
	Verb string `json:"verb"`
	// Had is set once the node's restart has been sent, or its rebuild begun, so that --resume doesn't repeat that.
	Had bool `json:"had,omitempty"`
	// Told says that the machine may have been told to go down. Boot is its boot ID at the time, if that was known.
	Told bool   `json:"told,omitempty"`
	Boot string `json:"boot,omitempty"`
	// OverSSH says that the node was told to reboot by its own system, though it has a BMC.
	OverSSH bool `json:"over_ssh,omitempty"`
}

// Run is one pass through a list of workflow steps.
type Run struct {
	ID string `json:"id"`
	// Length is how many steps the list had at the start.
	Length int `json:"length,omitempty"`
	// Pending are the keys of the steps that were to follow the latest one.
	// They tell a step that has moved from a new one.
	Pending []string `json:"pending,omitempty"`
	// MayErase says that the operator confirmed the loss of what the disk holds. Began is the ID of
	// a disk that this run has begun to write. Without one of them, only a blank disk is written.
	MayErase bool      `json:"may_erase,omitempty"`
	Began    string    `json:"began,omitempty"`
	Steps    []StepRun `json:"steps,omitempty"` // only the last can be unfinished
	// BeganMirror is as Began, for the second disk of a mirror.
	BeganMirror string `json:"began_mirror,omitempty"`
	// Chose is what the hints chose in place of the pinned disk, at which the run stopped.
	Chose Choice `json:"chose,omitzero"`
	// Proof has checksums of what the write adds to the image, by which a later run knows the disk Began again.
	Proof string `json:"proof,omitempty"`
	// Erasing has the drives whose secure erase this run has begun.
	Erasing []EraseState `json:"erasing,omitempty"`

	// The rest is for configure, tasks and BIOS settings.

	// Name is the task's.
	Name string `json:"name,omitempty"`
	// Sum is a checksum of all that the configure steps were when the pass began. Vars has one for each variable.
	Sum  string            `json:"sum,omitempty"`
	Vars map[string]string `json:"vars,omitempty"`
	// Staged are the BIOS settings that were sent to the BMC, until the restart that applies them.
	Staged map[string]string `json:"staged,omitempty"`
	// Ran says that the last step has succeeded. Closed says that the node was then healthy and back in service,
	// or that an operator has given the pass up.
	Ran    bool `json:"ran,omitempty"`
	Closed bool `json:"closed,omitempty"`
}

// Unclosed reports whether a pass through configure or a task has begun, and is not closed.
func (r Run) Unclosed() bool { return r.ID != "" && !r.Closed }

// Choice is the ID of a disk, that of the second if it is half of a mirror, and the hints that led to them.
type Choice struct {
	Disk   string `json:"disk,omitempty"`
	Mirror string `json:"mirror,omitempty"`
	Hints  string `json:"hints"`
}

// Outcome is how a step ended.
type Outcome string

// The outcomes. A step is Open from just before it starts until its end is known.
const (
	Open   Outcome = "open"
	Done   Outcome = "done"
	Failed Outcome = "failed"
)

// StepRun is the latest attempt at one workflow step.
type StepRun struct {
	Key   string `json:"key"`
	Title string `json:"title"`
	// Attempt counts through the whole run, so that the node can tell any two commands apart.
	Attempt int       `json:"attempt"`
	Outcome Outcome   `json:"outcome"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Sum is a checksum of the step's file, as it was for this node, and of the variables that its commands name.
	Sum string `json:"sum,omitempty"`
	// Begun says that its when succeeded. Skipped says that it didn't, and that the step counts as done.
	Begun   bool `json:"begun,omitempty"`
	Skipped bool `json:"skipped,omitempty"`
	// Boot is the boot ID of the system that a reboot step may have told to restart.
	Boot string `json:"boot,omitempty"`
}

// Seat is a node's membership of a cluster, as it is on record.
// It is saved before the node is added, so cluster data on a node that has one is known to be ours.
type Seat struct {
	Cluster  string `json:"cluster"`
	MemberID string `json:"member_id,omitempty"` // empty until the node is a full member
	Left     bool   `json:"left,omitempty"`      // rackhand took it out
	Stopped  bool   `json:"stopped,omitempty"`   // and then stopped its service
}

// HoldKind is the command that took a node out.
type HoldKind string

// The holds.
const (
	HoldDrain    HoldKind = "drain"
	HoldLeave    HoldKind = "leave"
	HoldOff      HoldKind = "power off"
	HoldTeardown HoldKind = "teardown"
	HoldRescue   HoldKind = "rescue"
)

// Hold keeps a node out until an operator names it again.
type Hold struct {
	Kind HoldKind  `json:"kind"`
	Who  string    `json:"who"`
	When time.Time `json:"when"`
	Why  string    `json:"why,omitempty"`
	// Bulk says that a selector chose the node, so that a selector may power it on again.
	Bulk bool `json:"bulk,omitempty"`
	// Pending is true until all that the command set out to do has been done.
	Pending bool `json:"pending,omitempty"`
	// ShutDown says that a machine with no BMC has started its poweroff command, so that its silence means it is off.
	ShutDown bool `json:"shut_down,omitempty"`
}

// Fault is why work on a node stopped.
type Fault struct {
	Problem
	Step string    `json:"step"`
	When time.Time `json:"when"`
	// Visible says that observing the node shows whether the cause has passed.
	Visible bool `json:"visible,omitempty"`
}

// Work is the run that a node is part of. It outlives a process that dies, which is how an
// interruption shows.
type Work struct {
	Doing State  `json:"doing,omitempty"` // the node's state meanwhile; empty for a direct BMC command
	Step  string `json:"step"`            // the step under way, or the next while it waits its turn
	// Index counts from 1 through the node's Total steps in this run.
	Index int       `json:"index"`
	Total int       `json:"total"`
	Since time.Time `json:"since"` // when Step started, or began to wait
	// Detail is what the step is waiting for, if it has said.
	Detail string `json:"detail,omitempty"`
	// Down is the intent to stop the machine. Quorum guards count it as stopped already.
	Down bool `json:"down,omitempty"`
}

// Exists reports whether there is anything on the record.
func (r Record) Exists() bool {
	return r.Phase != PhaseNew || len(r.Holds) > 0 || r.Fault != nil || r.Work != nil || r.Turn != nil ||
		r.Media != "" ||
		r.Note != nil || r.Ack != nil || r.Password != nil || r.Task.ID != "" || r.BMCPin.Fingerprint != ""
}

// Clone returns a copy that can be changed without changing r.
func (r Record) Clone() Record {
	r.FormerNames = slices.Clone(r.FormerNames)
	r.Provision.Steps = slices.Clone(r.Provision.Steps)
	r.Teardown.Steps = slices.Clone(r.Teardown.Steps)
	r.Configure.Steps, r.Task.Steps = slices.Clone(r.Configure.Steps), slices.Clone(r.Task.Steps)
	r.BIOS.Steps, r.Then.Steps = slices.Clone(r.BIOS.Steps), slices.Clone(r.Then.Steps)
	r.SecretFiles, r.Note = slices.Clone(r.SecretFiles), clone(r.Note)
	r.Pools, r.Holds = slices.Clone(r.Pools), slices.Clone(r.Holds)
	r.PoolIDs = maps.Clone(r.PoolIDs)
	r.Seat, r.Fault, r.Work = clone(r.Seat), clone(r.Fault), clone(r.Work)
	r.Mirror = clone(r.Mirror)
	r.Disk, r.Installer, r.Turn = clone(r.Disk), clone(r.Installer), clone(r.Turn)
	return r
}

func clone[T Seat | Fault | Work | Disk | Installer | Turn | Note](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// Hold returns the hold of that kind, or nil.
func (r Record) Hold(kind HoldKind) *Hold {
	if i := slices.IndexFunc(r.Holds, func(h Hold) bool { return h.Kind == kind }); i >= 0 {
		return &r.Holds[i]
	}
	return nil
}

// ClusterRecord is what the store keeps about a cluster. It is saved before the cluster is created.
type ClusterRecord struct {
	Name    string `json:"name"`
	ID      string `json:"id,omitempty"` // empty until the creator has answered
	Token   string `json:"token,omitempty"`
	Founder string `json:"founder,omitempty"`
	// Ending is set once a teardown of every member has begun.
	Ending bool `json:"ending,omitempty"`
	// Members is the list as of the last change, for when no member answers.
	Members []Peer `json:"members,omitempty"`

	Recovery *Recovery `json:"recovery,omitempty"`
}

// Holder says who holds a lock.
type Holder struct {
	Who     string // user@host
	PID     int
	Command string
	Since   time.Time
	Run     string // the run's ID, as in history
	// CancelledBy is who has asked the run to stop, if anyone has.
	CancelledBy string
}

// Entry is one line of history.
type Entry struct {
	Time    time.Time `json:"time"`
	Who     string    `json:"who"`
	Where   string    `json:"where"` // the host that rackhand ran on
	Run     string    `json:"run"`
	Command string    `json:"command"`
	Node    string    `json:"node"`
	Action  string    `json:"action"`
	Outcome string    `json:"outcome"` // started, done, skipped, failed, interrupted or seen
	Text    string    `json:"text"`
	// Erasure is set in the entry that is the record of a disk's secure erase.
	Erasure *Erasure `json:"erasure,omitempty"`
}

// LogLine is one line of a node's log. IDs grow across all nodes.
type LogLine struct {
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	Text string    `json:"text"`
}
