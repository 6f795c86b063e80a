package plan

import (
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Risk is how much a step can cost.
type Risk string

// The risks, from least to most.
const (
	Safe        Risk = "safe"
	Disruptive  Risk = "disruptive"
	Destructive Risk = "destructive"
)

// Action is what a step does.
type Action string

// The actions.
const (
	ActPrepare     Action = "prepare"
	ActPowerOn     Action = "power-on"
	ActConnect     Action = "connect"
	ActRun         Action = "run"
	ActUpload      Action = "upload"
	ActScript      Action = "script"
	ActLocal       Action = "local"
	ActReboot      Action = "reboot"
	ActNetboot     Action = "netboot"
	ActWriteImage  Action = "write_image"
	ActBootDisk    Action = "boot-disk"
	ActWipe        Action = "wipe"
	ActDiscover    Action = "discover"
	ActSurvey      Action = "survey"
	ActFound       Action = "found"
	ActJoin        Action = "join"
	ActStart       Action = "start"
	ActHealth      Action = "health"
	ActPoolAdd     Action = "pool-add"
	ActHold        Action = "hold"
	ActRelease     Action = "release"
	ActSettle      Action = "settle"
	ActPoolRemove  Action = "pool-remove"
	ActDrain       Action = "drain"
	ActUndrain     Action = "undrain"
	ActFence       Action = "fence"
	ActRestart     Action = "restart"
	ActLeave       Action = "leave"
	ActEnd         Action = "end-cluster"
	ActStop        Action = "stop"
	ActPowerOff    Action = "power-off"
	ActPowerSoft   Action = "power-soft"
	ActPowerCycle  Action = "power-cycle"
	ActPassword    Action = "password"
	ActBoot        Action = "boot"
	ActIdentify    Action = "identify"
	ActAdopt       Action = "adopt"
	ActForget      Action = "forget"
	ActTrust       Action = "trust"
	ActTrustBMC    Action = "trust-bmc"
	ActStageBIOS   Action = "bios-stage"
	ActApplyBIOS   Action = "bios-apply"
	ActPause       Action = "pause"
	ActAwaitStep   Action = "await_step"
	ActRescue      Action = "rescue"
	ActEndRescue   Action = "end-rescue"
	ActResetBMC    Action = "reset-bmc"
	ActClearEvents Action = "clear-events"
	ActAck         Action = "ack"
	ActEject       Action = "eject-media"
	ActNote        Action = "note"
	ActBackup      Action = "backup"
	ActHalt        Action = "halt"
	ActRestore     Action = "restore"
	ActSetAside    Action = "set-aside"
	ActRejoin      Action = "rejoin"
	ActRecovered   Action = "recovered"
)

// Step is one thing to do to one node.
type Step struct {
	ID      string `json:"id"`
	Node    string `json:"node"`
	Action  Action `json:"action"`
	Risk    Risk   `json:"risk"`
	Summary string `json:"summary"`
	// After are the steps that must have succeeded.
	After []string `json:"after"`
	// Behind are the steps that must have ended, in any way.
	Behind []string `json:"behind,omitempty"`
	// Exclusive is shared by steps that must not overlap.
	Exclusive string `json:"exclusive,omitempty"`
	// Wave is the number of the node's wave in a rolling run.
	Wave int `json:"wave,omitempty"`

	// Binding is for the executor. It is no part of the API.
	Binding Binding `json:"-"`
}

// Binding is what the executor needs beyond a step's action. Its fields may change in any release.
type Binding struct {
	// Subject is what the action is about: a workflow step's key, a cluster, a pool, a device, a host key.
	Subject string
	// Ejects says that a CD which an earlier run left in the BMC is ejected first, if it can be.
	Ejects bool
	// MemberID is the member that leaves.
	MemberID string
	// Clusters are those whose voters or record the step changes. The run locks them.
	Clusters []string
	// Inspect are the nodes that must be seen to hold no cluster before one is created.
	Inspect []string
	// Doing is the node's state meanwhile. Steps that have none leave no fault behind.
	Doing fleet.State
	// Hold is taken before the step acts. Settles is the hold that the step's success fulfils.
	Hold, Settles fleet.HoldKind
	// Kind is set for a step of a workflow, whose key is then the Subject.
	Kind inventory.StepKind
	// Teardown, Configure and Task say which list has that step. With none of them, it is a provision step.
	Teardown, Configure bool
	Task                string
	// Then says that create.then has that step. ClosesThen says that the step's success finishes the creation.
	Then, ClosesThen bool
	// Begins says that the step starts a new pass through configure or the task, and Ends that it is the last of those.
	Begins, Ends bool
	// These say that the step's success closes that pass.
	ClosesConfigure, ClosesTask, ClosesBIOS bool
	// Pending are other people's changes to the BIOS, as NAME=VALUE, that the plan said a restart would apply.
	Pending []string
	// InService says that the node is built, so that the step may disturb its clusters.
	InService bool
	// Content is the checksum of the step's file, which a confirmation covers.
	Content string
	// Canary says that a failure of the node stops the run. Pause is how long a pause lasts.
	Canary bool
	Pause  time.Duration
	// InMemory says that the step comes after a netboot, and before the boot from disk has happened.
	InMemory bool
	// Disk is the ID of the disk that the summary names, and Hints the node's, in words.
	// MayErase is what prepare records.
	Disk, Hints string
	MayErase    bool
	// Mirror is the ID of the second disk, where the summary names a mirror.
	Mirror string
	// OtherDisk lets the step take the disk that the hints choose, if Disk is gone. The summary names both.
	OtherDisk bool
	// Erases says in words which disks lose what they hold.
	Erases string
	// Completes says that the step's success makes the node provisioned.
	Completes bool
	// MayEmpty lets a withdrawal take a pool's last entry.
	MayEmpty bool
	// MustServe makes a step that enters a pool wait until the pool's own health check passes.
	MustServe bool
	// Early says that the node enters the pool before it creates its cluster, and so can't serve yet.
	Early bool
	// DropPool is a pool that the inventory no longer has, to be taken off the record.
	DropPool string
	// Stranger says that Node is a member's label, and no node of the inventory.
	Stranger bool
	// Stops says that the step stops the machine. Untracked says that a crash in it leaves nothing to finish.
	Stops, Untracked bool
	// LogsInTo is the node that the step reaches over SSH, if any.
	LogsInTo string
	// Cause is why a hold is taken that no command asked for.
	Cause string
	// AlsoMemberOf are clusters in which the node must be healthy, though the inventory doesn't put it there.
	AlsoMemberOf []string
	// Forced are the guards that the operator overrode for this node.
	Forced []Guard
}

// Forces reports whether the guard was overridden.
func (b Binding) Forces(g Guard) bool { return slices.Contains(b.Forced, g) }
