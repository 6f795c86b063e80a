package plan

import (
	"cmp"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

func planNetboot(w *workflowPlan, def inventory.Step, s *Step) {
	w.needBMC()
	refuseThroughJump(w.nodePlan)
	s.Summary = strings.Replace(s.Summary, "from the network", bootSource(w.nodePlan), 1)
	phase, seen := w.seen.Record.Phase, w.seen.Seen
	startsOver := len(w.find(ActPrepare)) > 0
	neverBuilt := startsOver && phase != fleet.PhaseProvisioned && phase != fleet.PhaseProvisioning
	rejectsLogin := seen.SSH.Problem != nil && seen.SSH.Problem.Lasting && seen.Power != fleet.PowerOff
	runsSystem := (seen.SSH.OK || rejectsLogin) && w.loggedIn == nil
	switch {
	case def.Installs() && !w.mayErase:
		w.refuse("the installer %s erases a disk unseen, so it runs only where it is asked for by name: rackhand provision %s",
			def.Profile.Name, w.name)
	case def.Installs():
		s.Risk = Destructive
		s.Summary += ", which erases the disk that its answer file chooses"
	case w.b.req.Verb == Provision && phase == fleet.PhaseProvisioned && !w.mayErase && w.node.Workflow.Installs():
		w.refuse("rackhand didn't install its system, so a selector doesn't erase it. To erase it: rackhand provision %s", w.name)
	case neverBuilt && runsSystem && !w.mayErase:
		w.refuse("it runs a system that rackhand didn't install. To keep that: rackhand adopt %[1]s. To erase it: rackhand provision %[1]s", w.name)
	case startsOver && seen.Power != fleet.PowerOff && !w.systemReplaced && !w.b.req.Offline:
		s.Risk = Disruptive
		s.Summary += w.unverified()
	case runsSystem && phase == fleet.PhaseProvisioning && !w.systemReplaced:
		// Since the install stopped, it may have gone back to work on its old system.
		s.Risk = Disruptive
		s.Summary += ", ending the system that it runs now"
	}
	if def.Installs() && w.node.Disk.Mirror != nil {
		w.refuse("its disk is a mirror, which only write_image sets up; for a distribution's installer, " +
			"remove disk.mirror and ask for RAID in the answer file")
	}
	if def.Installs() {
		s.Binding.Erases = "the disk that its answer file chooses"
	}
}

func planBootDisk(w *workflowPlan, def inventory.Step, s *Step) {
	w.needBMC()
	off := w.seen.Seen.Power == fleet.PowerOff && w.loggedIn == nil && !w.systemReplaced
	if netbootIndex(w.all, def.Key) < 0 && !off {
		s.Risk, s.Summary = Disruptive, "shut down cleanly, and "+s.Summary
	}
}

// refuseThroughJump refuses a network boot through a jump host, since DHCP and TFTP don't cross one.
// Virtual media does.
func refuseThroughJump(np *nodePlan) {
	if link := np.b.snap.Link; link != nil && !bootsFromMedia(np) {
		np.refuse("network boot has to run on the servers' network. Log in to %s, and run this beside the inventory there: %s --no-jump",
			link.Name, cmp.Or(np.b.req.CommandLine, "the same command, with"))
	}
}
