package scenario

import (
	"os"
	"slices"
	"strings"
)

var patch = Scenario{
	Name:    "patch",
	Summary: "a task upgrades every node in turn, and reboots only those that need it",
	nodes:   nodes("group: workers", "w1", "w2", "w3"),
	scene: func(s *stage) {
		s.say("Three workers are built, and a new kernel is out. Only w2 has it already.")
		s.run(exitOK, "apply", "--yes")
		s.checkPowered("every node is on", s.Nodes()...)
		s.run(exitOK, "exec", "w2", "--", "touch", newKernel)
	},
	story: patchEveryNode,
	try: `
    rackhand run patch --all --plan      # the waves, and the steps of each node
    rackhand run patch --all --yes       # w1 and w3 reboot, and w2 doesn't
    rackhand logs w2
`,
}

// newKernel is what the demo's upgrade.sh installs.
const newKernel = "/var/lib/packages/linux-image"

func patchEveryNode(s *stage) {
	before := bootIDs(s)
	s.say("The task patch runs a script on each node, and reboots it if the script asks for that.")
	s.run(exitOK, "run", "patch", "--all", "--canary", "1", "--yes")
	lacking := slices.DeleteFunc(s.Nodes(), func(node string) bool {
		_, err := os.Stat(s.Path(node, newKernel))
		return err == nil
	})
	s.check("every node has the new kernel", len(lacking) == 0, lacking)
	after := bootIDs(s)
	rebooted := slices.DeleteFunc(s.Nodes(), func(node string) bool { return before[node] == after[node] })
	s.check("w1 and w3 have rebooted, and w2 has not", sameNames(rebooted, []string{"w1", "w3"}), rebooted)
	s.checkPowerOns("they restarted cleanly, with no cut of the power", 1)

	s.say("A second run finds nothing to upgrade.")
	s.run(exitOK, "run", "patch", "--all", "--max-unavailable", "100%", "--yes")
	again := bootIDs(s)
	rebooted = slices.DeleteFunc(s.Nodes(), func(node string) bool { return after[node] == again[node] })
	s.check("no node has rebooted again", len(rebooted) == 0, rebooted)
	s.checkSettled(s.Nodes()...)
}

// bootIDs asks each node for the number that Linux draws anew at every boot.
func bootIDs(s *stage) map[string]string {
	ids := map[string]string{}
	for _, node := range s.Nodes() {
		out := s.quietly("exec", node, "--", "cat", "/proc/sys/kernel/random/boot_id").output.String()
		ids[node] = strings.TrimSpace(out)
	}
	return ids
}
