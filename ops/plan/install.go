package plan

import (
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// stepsLeft is what remains of a run. The steps from netboot up to boot start over as a group once
// the in-memory system that they ran in is gone (R3).
func (l *lane) stepsLeft(all []inventory.Step, run fleet.Run) []inventory.Step {
	left := remaining(all, run)
	if len(left) > 0 && !l.seen.Seen.InInstaller && left[0].Kind != inventory.StepBoot {
		if start := groupStart(all, left[0].Key); start >= 0 {
			left = all[start:]
		}
	}
	if titles := passedOver(all, left, run); len(titles) > 0 {
		l.note("added or edited in the part of the workflow that has finished, and so not run: %s", strings.Join(titles, ", "))
	}
	return left
}

// groupStart is the index of the netboot step whose system the step of that key follows, or -1.
func groupStart(steps []inventory.Step, key string) int {
	start := -1
	for i, s := range steps {
		switch {
		case s.Kind == inventory.StepNetboot:
			start = i
		case s.Kind == inventory.StepBoot && s.Key != key:
			start = -1
		}
		if s.Key == key {
			break
		}
	}
	return start
}

// needsOwnSystem reports whether the steps begin on the system that is on the node's disk.
func needsOwnSystem(all, left []inventory.Step) bool {
	return len(left) > 0 && left[0].Kind != inventory.StepBoot && groupStart(all, left[0].Key) < 0
}

// workflow adds the steps that are left of the provision or the teardown list.
func (l *lane) workflow(all, left []inventory.Step, teardown bool) {
	for i, s := range left {
		if why := l.seen.Seen.Unusable[s.Key]; why != "" {
			l.refuse("%s", why)
		}
		start := groupStart(all, s.Key)
		bind := Binding{Subject: s.Key, Teardown: teardown, InMemory: start >= 0 && all[start].Profile.Answer == ""}
		risk, summary := Safe, fleet.Clean(s.Title)
		switch s.Kind {
		case inventory.StepNetboot:
			if risk, summary = l.netboot(s, summary); s.Installs() {
				bind.Erases = "the disk that its answer file chooses"
			}
		case inventory.StepWriteImage, inventory.StepWipe:
			risk, summary = l.write(s, summary, &bind)
		case inventory.StepBoot:
			l.needBMC()
			off := l.seen.Seen.Power == fleet.PowerOff && l.reached == nil && !l.replaced
			if start < 0 && !off {
				risk, summary = Disruptive, "shut down cleanly, and "+summary
			}
		}
		if teardown {
			risk = Destructive
		}
		l.add(actionOf(s.Kind), risk, summary, bind)
		l.replaced = l.replaced || start >= 0
		if s.Kind == inventory.StepBoot && (!teardown || i < len(left)-1) {
			l.reached = l.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
		}
	}
}

func actionOf(kind inventory.StepKind) Action {
	if kind == inventory.StepBoot {
		return ActBootDisk // "boot" is the command that only sets the device
	}
	return Action(kind)
}

func (l *lane) netboot(s inventory.Step, summary string) (Risk, string) {
	l.needBMC()
	l.needNearby()
	record, seen := l.seen.Record, l.seen.Seen
	unbuilt := len(l.find(ActPrepare)) > 0 && record.Phase != fleet.PhaseProvisioned && record.Phase != fleet.PhaseProvisioning
	answers := seen.SSH.OK || seen.SSH.Problem != nil && seen.SSH.Problem.Lasting && seen.Power != fleet.PowerOff
	switch {
	case s.Installs() && !l.erases:
		l.refuse("the installer %s erases a disk unseen, so it runs only where it is asked for by name: rackhand provision %s", s.Profile.Name, l.name)
	case s.Installs():
		return Destructive, summary + ", which erases the disk that its answer file chooses"
	case l.b.req.Verb == Provision && record.Phase == fleet.PhaseProvisioned && !l.erases && l.node.Workflow.Installs():
		l.refuse("rackhand didn't install its system, so a selector doesn't erase it. To erase it: rackhand provision %s", l.name)
	case unbuilt && answers && !l.erases && l.reached == nil:
		l.refuse("it runs a system that rackhand didn't install. To keep that: rackhand adopt %[1]s. To erase it: rackhand provision %[1]s", l.name)
	case seen.Power != fleet.PowerOff && len(l.find(ActPrepare)) > 0 && !l.replaced && !l.b.req.Offline:
		return Disruptive, summary + l.unverified()
	case answers && record.Phase == fleet.PhaseProvisioning && !l.replaced && l.reached == nil:
		// Since the install stopped, it may have gone back to work on its old system.
		return Disruptive, summary + ", ending the system that it runs now"
	}
	return Safe, summary
}

// needNearby refuses a network boot through a jump host, since DHCP and TFTP don't cross one.
func (l *lane) needNearby() {
	if link := l.b.snap.Link; link != nil {
		l.refuse("network boot has to run on the servers' network. Log in to %s, and run this beside the inventory there: %s --no-jump",
			link.Name, l.b.req.Command())
	}
}
