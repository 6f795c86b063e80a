package scenario

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

var configChange = Scenario{
	Name:    "config-change",
	Summary: "a bad change stops at the canary, and the fixed one reaches every node",
	nodes:   nodes("group: workers", "w1", "w2", "w3"),
	scene: func(s *stage) {
		s.say("Three workers are built. A template gives each its time server.")
		s.run(exitOK, "apply", "--yes")
		checkTimeServer(s, "every node has the first time server", firstServer, s.Nodes()...)
		s.say("Someone changes the time server in the inventory, and mistypes it.")
		setTimeServer(s, firstServer, mistypedServer)
	},
	story: rollTheChangeOut,
	try: `
    rackhand status                      # every node has drift
    rackhand apply --yes                 # shows the diff, and stops at the canary
    sed -i 's/time2,example/time2.example/' "$RACKHAND_INVENTORY"
    rackhand retry w1 --yes
    rackhand apply --yes                 # the others follow
`,
}

const firstServer, mistypedServer, secondServer = "time1.example", "time2,example", "time2.example"

func rollTheChangeOut(s *stage) {
	st := s.run(exitDiffers, "status", "--check").output.String()
	s.check("status names the variable that has changed", strings.Contains(st, "variable time_server"), st)

	s.say("The plan shows the change, but no one reads it closely.")
	out := s.run(exitFailed, "apply", "--yes").output.String()
	s.check("the plan had the file's diff", strings.Contains(out, "+server "+mistypedServer), out)
	checkTimeServer(s, "the canary got the bad file", mistypedServer, "w1")
	checkTimeServer(s, "no other node was touched", firstServer, "w2", "w3")

	s.say("The name is put right. The canary goes first again, and then the others.")
	setTimeServer(s, mistypedServer, secondServer)
	s.run(exitOK, "retry", "w1", "--yes")
	s.run(exitOK, "apply", "--yes")
	checkTimeServer(s, "every node has the new time server", secondServer, s.Nodes()...)
	s.checkPowerOns("no node's power was touched after it was built", 1)
	s.checkSettled(s.Nodes()...)
}

// setTimeServer edits the inventory, and shows the command that would.
func setTimeServer(s *stage, from, to string) {
	s.print(fmt.Sprintf("$ sed -i 's/%s/%s/' \"$RACKHAND_INVENTORY\"\n", from, to))
	s.must(os.WriteFile(s.Inventory(), []byte(strings.Replace(s.read(s.Inventory()), from, to, 1)), 0o600))
}

func checkTimeServer(s *stage, promise, want string, nodes ...string) {
	var files []string
	for _, node := range nodes {
		files = append(files, s.read(s.Path(node, "/etc/chrony.conf")))
	}
	lacksIt := func(file string) bool { return !strings.Contains(file, "\nserver "+want+" ") }
	s.check(promise, !slices.ContainsFunc(files, lacksIt), files)
}
