package execute

import (
	"context"

	"github.com/rackhand/rackhand/ops/plan"
)

// An action is what the steps of one kind do. Each part may be nil.
type action struct {
	// check may refuse the step before anything is recorded.
	check func(*worker, context.Context) error
	// intend changes the record that is saved before do.
	intend func(*worker)
	// do acts. It may be run again after a crash at any point.
	do func(*worker, context.Context) error

	down         bool // it stops the machine
	traceless    bool // a crash in it leaves nothing to finish
	outlastsHalt bool
}

var actions map[plan.Action]action

// The table is filled here because its entries refer back to it.
func init() {
	actions = map[plan.Action]action{
		plan.ActPrepare: {intend: (*worker).prepare},
		plan.ActRelease: {intend: func(w *worker) { w.record.Holds = nil }},
		plan.ActHold:    {},
		plan.ActSettle:  {intend: (*worker).dropPool},

		plan.ActConnect:    {do: (*worker).connect},
		plan.ActHealth:     {do: (*worker).awaitHealth},
		plan.ActRun:        {check: (*worker).checkBeforeWorkflow, intend: (*worker).openAttempt, do: (*worker).workflowStep, outlastsHalt: true},
		plan.ActNetboot:    {check: (*worker).checkBeforeNetboot, intend: (*worker).openAttempt, do: (*worker).workflowStep},
		plan.ActWriteImage: {intend: (*worker).openAttempt, do: (*worker).workflowStep},
		plan.ActBootDisk:   {check: (*worker).checkStillOff, intend: (*worker).openAttempt, do: (*worker).workflowStep},
		plan.ActWipe:       {intend: (*worker).openAttempt, do: (*worker).workflowStep},
		plan.ActDiscover:   {do: (*worker).discover},
		plan.ActUpload:     {check: (*worker).checkBeforeWorkflow, intend: (*worker).openAttempt, do: (*worker).workflowStep},

		plan.ActFound: {do: (*worker).found},
		plan.ActJoin:  {do: (*worker).join},
		plan.ActStart: {do: (*worker).start},
		plan.ActLeave: {check: (*worker).checkOutOfPools, do: (*worker).leave},
		plan.ActEnd:   {check: (*worker).checkMayEnd, do: (*worker).endCluster},
		plan.ActStop:  {check: (*worker).checkStillDead, do: (*worker).stop},

		plan.ActDrain:   {intend: (*worker).noteDrain, do: (*worker).drain},
		plan.ActUndrain: {do: (*worker).undrain},
		plan.ActFence:   {check: (*worker).checkMayFence, do: (*worker).powerDown, down: true},
		plan.ActRestart: {check: (*worker).checkMayStop, do: (*worker).restart, down: true},

		plan.ActPoolAdd:    {intend: (*worker).notePool, do: (*worker).enterPool},
		plan.ActPoolRemove: {intend: (*worker).notePool, do: (*worker).leavePool},

		plan.ActPowerOn:    {do: (*worker).powerOn},
		plan.ActPowerOff:   {check: (*worker).checkMayStop, do: (*worker).powerDown, down: true},
		plan.ActPowerSoft:  {check: (*worker).checkMayStop, do: (*worker).powerDown, down: true},
		plan.ActPowerCycle: {check: (*worker).checkMayStop, do: (*worker).powerCycle, down: true},
		plan.ActBoot:       {do: (*worker).setBoot, traceless: true},
		plan.ActSurvey:     {do: (*worker).survey, traceless: true},
		plan.ActIdentify:   {do: (*worker).identify, traceless: true},

		plan.ActAdopt:  {do: (*worker).adopt, traceless: true},
		plan.ActForget: {do: (*worker).forget, traceless: true},
		plan.ActTrust:  {do: (*worker).trust, traceless: true},
	}
}
