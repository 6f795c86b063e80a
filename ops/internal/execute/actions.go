package execute

import (
	"context"
	"fmt"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// An action does the work of one step. It is made fresh for that step, and may keep its own state.
type action interface {
	// check may refuse the step, before anything is recorded.
	check(ctx context.Context) error
	// intend changes the record that is saved before run.
	intend(r *fleet.Record)
	// run acts. After a crash at any point, the step is run again from check.
	run(ctx context.Context) error
}

// An action embeds these to say that it has no such part.
type (
	noCheck  struct{}
	noIntent struct{}
	noRun    struct{}
)

func (noCheck) check(context.Context) error { return nil }
func (noIntent) intend(*fleet.Record)       {}
func (noRun) run(context.Context) error     { return nil }

// actions has every action that is not a step of a workflow.
var actions = map[plan.Action]func(*step) action{
	plan.ActConnect: func(s *step) action { return connect{step: s} },
	plan.ActHealth:  func(s *step) action { return awaitHealth{step: s} },

	plan.ActPause:     func(s *step) action { return pause{step: s} },
	plan.ActAwaitStep: func(s *step) action { return awaitStep{step: s} },
	plan.ActFound:     func(s *step) action { return createCluster{membership: inCluster(s)} },
	plan.ActJoin:      func(s *step) action { return joinCluster{membership: inCluster(s)} },
	plan.ActStart:     func(s *step) action { return startMember{membership: inCluster(s)} },
	plan.ActDrain:     func(s *step) action { return drain{membership: inCluster(s)} },
	plan.ActUndrain:   func(s *step) action { return undrain{membership: inCluster(s)} },
	plan.ActLeave:     func(s *step) action { return leaveCluster{membership: inCluster(s)} },
	plan.ActStop:      func(s *step) action { return stopMember{membership: inCluster(s)} },
	plan.ActEnd:       func(s *step) action { return endCluster{membership: inCluster(s)} },

	plan.ActBackup:    func(s *step) action { return backUp{recovery: inRecovery(s)} },
	plan.ActHalt:      func(s *step) action { return &haltMember{recovery: inRecovery(s)} },
	plan.ActRestore:   func(s *step) action { return restoreMember{recovery: inRecovery(s)} },
	plan.ActSetAside:  func(s *step) action { return setAside{recovery: inRecovery(s)} },
	plan.ActRejoin:    func(s *step) action { return rejoin{recovery: inRecovery(s)} },
	plan.ActRecovered: func(s *step) action { return recovered{recovery: inRecovery(s)} },

	plan.ActPoolAdd:    func(s *step) action { return enterPool{poolMember: inPool(s, s.Binding.Subject)} },
	plan.ActPoolRemove: func(s *step) action { return leavePool{poolMember: inPool(s, s.Binding.Subject)} },

	plan.ActPowerOn:    func(s *step) action { return powerOn{step: s} },
	plan.ActPowerOff:   func(s *step) action { return &powerDown{step: s} },
	plan.ActPowerSoft:  func(s *step) action { return &powerDown{step: s, cleanly: true} },
	plan.ActFence:      func(s *step) action { return fence{&powerDown{step: s}} },
	plan.ActPowerCycle: func(s *step) action { return &powerCycle{step: s} },
	plan.ActRestart:    func(s *step) action { return &restart{step: s} },
	plan.ActStageBIOS:  func(s *step) action { return stageBIOS{step: s} },
	plan.ActApplyBIOS:  func(s *step) action { return applyBIOS{step: s} },
	plan.ActBoot:       func(s *step) action { return setBootDevice{step: s} },
	plan.ActIdentify:   func(s *step) action { return identify{step: s} },
	plan.ActSurvey:     func(s *step) action { return survey{step: s} },
	plan.ActDiscover:   func(s *step) action { return discover{step: s} },
	plan.ActRescue:     func(s *step) action { return rescue{step: s} },
	plan.ActEndRescue:  func(s *step) action { return endRescue{step: s} },

	plan.ActPassword: func(s *step) action { return &changePassword{step: s} },

	plan.ActResetBMC:    func(s *step) action { return &resetBMC{step: s} },
	plan.ActClearEvents: func(s *step) action { return clearEvents{step: s, saved: map[string]bool{}} },
	plan.ActEject:       func(s *step) action { return ejectMedia{step: s} },
	plan.ActAck:         func(s *step) action { return acknowledge{step: s} },

	plan.ActPrepare: func(s *step) action { return prepare{step: s} },
	plan.ActHold:    func(*step) action { return hold{} },
	plan.ActRelease: func(s *step) action { return release{step: s} },
	plan.ActSettle:  func(s *step) action { return settle{step: s} },
	plan.ActAdopt:   func(s *step) action { return adopt{step: s} },
	plan.ActForget:  func(s *step) action { return forget{step: s} },
	plan.ActNote:    func(s *step) action { return note{step: s} },
	plan.ActTrust:   func(s *step) action { return trust{step: s} },

	plan.ActTrustBMC: func(s *step) action { return trustBMC{step: s} },
}

// stepKinds has every kind of step that a workflow may have.
var stepKinds = map[inventory.StepKind]func(workflowStep) stepKind{
	inventory.StepRun:        func(s workflowStep) stepKind { return runCommand{s} },
	inventory.StepScript:     func(s workflowStep) stepKind { return runScript{s} },
	inventory.StepLocal:      func(s workflowStep) stepKind { return runLocal{s} },
	inventory.StepReboot:     func(s workflowStep) stepKind { return &rebootStep{workflowStep: s} },
	inventory.StepUpload:     func(s workflowStep) stepKind { return upload{s} },
	inventory.StepNetboot:    func(s workflowStep) stepKind { return bootInstaller{s} },
	inventory.StepWriteImage: func(s workflowStep) stepKind { return writeImage{workflowStep: s} },
	inventory.StepWipe:       func(s workflowStep) stepKind { return wipe{workflowStep: s} },
	inventory.StepBoot:       func(s workflowStep) stepKind { return &bootDisk{workflowStep: s} },
}

// newAction fails for a step that no table has, so that it is never recorded as done.
func newAction(s *step) (action, error) {
	if s.Binding.Kind != "" {
		return newWorkflowAction(s, Definition(s.inv, s.Step))
	}
	if newFunc := actions[s.Action]; newFunc != nil {
		return newFunc(s), nil
	}
	return nil, fmt.Errorf("this rackhand can't carry out the action %q", s.Action)
}
