package plan

import (
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
)

// An actionRule is what the planner knows of an action. What the action does is the executor's business.
type actionRule struct {
	// leastRisk is required. No step of this action is ever shown as safer.
	leastRisk Risk
	// transport is required.
	transport transport
	// stops says that it stops the machine, so that quorum guards count the node as down from its start.
	stops bool
	// waits says that it only watches the node.
	waits bool
	// untracked says that a crash in the middle of it leaves nothing to finish.
	untracked bool
	// needsOperator keeps it out of a watch's repairs, even where it is safe.
	needsOperator bool

	// kind is set for an action that a workflow's step asks for, and then plan is required.
	kind inventory.StepKind
	plan func(w *workflowPlan, def inventory.Step, s *Step)
}

var actionRules = map[Action]actionRule{
	ActRun:        {leastRisk: Safe, transport: bySSH, kind: inventory.StepRun, plan: planCommand},
	ActUpload:     {leastRisk: Safe, transport: bySSH, kind: inventory.StepUpload, plan: planCommand},
	ActScript:     {leastRisk: Safe, transport: bySSH, kind: inventory.StepScript, plan: planCommand},
	ActLocal:      {leastRisk: Safe, transport: bySSH, kind: inventory.StepLocal, plan: planCommand},
	ActReboot:     {leastRisk: Safe, transport: bySSH, kind: inventory.StepReboot, plan: planRebootStep, stops: true},
	ActNetboot:    {leastRisk: Safe, transport: bySSH, kind: inventory.StepNetboot, plan: planNetboot},
	ActWriteImage: {leastRisk: Safe, transport: bySSH, kind: inventory.StepWriteImage, plan: planWrite},
	ActWipe:       {leastRisk: Safe, transport: bySSH, kind: inventory.StepWipe, plan: planWrite},
	ActBootDisk:   {leastRisk: Safe, transport: bySSH, kind: inventory.StepBoot, plan: planBootDisk},

	ActConnect: {leastRisk: Safe, transport: bySSH, waits: true},
	ActHealth:  {leastRisk: Safe, transport: bySSH, waits: true},

	ActPause:     {leastRisk: Safe, transport: bySSH, waits: true},
	ActAwaitStep: {leastRisk: Safe, transport: bySSH},
	ActFound:     {leastRisk: Safe, transport: bySSH, needsOperator: true},
	ActJoin:      {leastRisk: Safe, transport: bySSH},
	ActStart:     {leastRisk: Safe, transport: bySSH},
	ActDrain:     {leastRisk: Disruptive, transport: bySSH},
	ActUndrain:   {leastRisk: Safe, transport: bySSH},
	ActLeave:     {leastRisk: Disruptive, transport: bySSH},
	ActStop:      {leastRisk: Disruptive, transport: bySSH},
	ActEnd:       {leastRisk: Destructive, transport: bySSH},

	ActBackup:    {leastRisk: Safe, transport: bySSH, untracked: true},
	ActHalt:      {leastRisk: Destructive, transport: bySSH},
	ActRestore:   {leastRisk: Destructive, transport: bySSH},
	ActSetAside:  {leastRisk: Safe, transport: bySSH},
	ActRejoin:    {leastRisk: Safe, transport: bySSH},
	ActRecovered: {leastRisk: Safe, transport: recordOnly},

	ActPoolAdd:    {leastRisk: Safe, transport: byPool},
	ActPoolRemove: {leastRisk: Safe, transport: byPool},

	ActPowerOn:    {leastRisk: Safe, transport: byBMCOrSSH, needsOperator: true},
	ActPowerOff:   {leastRisk: Disruptive, transport: byBMCOrSSH, stops: true},
	ActPowerSoft:  {leastRisk: Disruptive, transport: byBMCOrSSH, stops: true},
	ActPowerCycle: {leastRisk: Disruptive, transport: byBMCOrSSH, stops: true},
	ActRestart:    {leastRisk: Disruptive, transport: bySSH, stops: true},
	ActStageBIOS:  {leastRisk: Safe, transport: byBMC},
	ActApplyBIOS:  {leastRisk: Safe, transport: byBMC, stops: true},
	ActFence:      {leastRisk: Disruptive, transport: bySSH, stops: true},
	ActBoot:       {leastRisk: Safe, transport: byBMC, untracked: true},
	ActIdentify:   {leastRisk: Safe, transport: byBMC, untracked: true},
	ActPassword:   {leastRisk: Disruptive, transport: byBMC, untracked: true},
	ActSurvey:     {leastRisk: Safe, transport: byBMC, untracked: true},
	ActDiscover:   {leastRisk: Disruptive, transport: bySSH},
	ActRescue:     {leastRisk: Disruptive, transport: bySSH, stops: true},
	ActEndRescue:  {leastRisk: Disruptive, transport: bySSH},

	ActResetBMC:    {leastRisk: Disruptive, transport: byBMC, untracked: true},
	ActClearEvents: {leastRisk: Disruptive, transport: byBMC, untracked: true},
	ActEject:       {leastRisk: Safe, transport: byBMC, untracked: true},
	ActAck:         {leastRisk: Safe, transport: recordOnly, untracked: true},

	ActPrepare: {leastRisk: Safe, transport: bySSH},
	ActHold:    {leastRisk: Disruptive, transport: recordOnly},
	ActRelease: {leastRisk: Safe, transport: recordOnly},
	ActSettle:  {leastRisk: Safe, transport: recordOnly},
	ActAdopt:   {leastRisk: Safe, transport: bySSH, untracked: true},
	ActForget:  {leastRisk: Safe, transport: recordOnly, untracked: true},
	ActNote:    {leastRisk: Safe, transport: recordOnly, untracked: true},
	ActTrust:   {leastRisk: Safe, transport: recordOnly, untracked: true},

	ActTrustBMC: {leastRisk: Safe, transport: recordOnly, untracked: true},
}

// Actions lists every action that a plan may have.
func Actions() []Action { return slices.Sorted(maps.Keys(actionRules)) }

// Waits reports whether the action only watches the node. Such steps need no approval of their own.
func (a Action) Waits() bool { return actionRules[a].waits }

// onlyRecords reports whether the step changes nothing but the node's record.
func (s Step) onlyRecords() bool {
	return actionRules[s.Action].transport == recordOnly || s.Action == ActPrepare
}

// actionsByKind finds the action for a workflow's step.
var actionsByKind = func() map[inventory.StepKind]Action {
	byKind := map[inventory.StepKind]Action{}
	for action, rule := range actionRules {
		if rule.kind != "" && rule.plan != nil {
			byKind[rule.kind] = action
		}
	}
	return byKind
}()

// A transport is how an action reaches what it changes.
type transport int

const (
	recordOnly transport = iota + 1
	byBMC
	byBMCOrSSH // SSH only for a node that has no BMC
	bySSH      // and perhaps other ways too
	byPool     // SSH to the node that the pool lives on, if any
)

// loginFor names the node that a step logs in to, if any.
func (t transport) loginFor(np *nodePlan, bind Binding) string {
	switch {
	case t == bySSH, t == byBMCOrSSH && np.node.BMC == nil:
		return np.name
	case t == byPool:
		return np.b.inv.Pools[bind.Subject].On
	}
	return ""
}

// atLeast returns the higher of two risks. One that is missing counts as the highest.
func atLeast(risk, least Risk) Risk {
	switch {
	case least == Safe:
		return risk
	case least == Disruptive && risk != Destructive:
		return Disruptive
	}
	return Destructive
}
