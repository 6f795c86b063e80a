package scenario

import (
	"os"
	"slices"
	"strings"
)

var crashLoop = Scenario{
	Name:    "crash-loop",
	Summary: "a crash loop and a shortage of memory pass, and the waiting work goes on",
	nodes: slices.Concat(nodes("workflow: control, cluster: main", "cp1"),
		nodes("workflow: worker, needs: [cp1]", "w1"), nodes("workflow: worker", "w2")),
	sections: `
workflows:
  control:
    provision:
      - &install {name: install, run: echo install >>trace}
    health:
      - unit: etcd
  worker:
    requires: {memory: 1GiB}
    provision:
      - *install
` + withCluster,
	scene: func(s *stage) {
		s.say("cp1 is built. The workers are still to come, and w1 needs cp1.")
		s.run(exitOK, "apply", "cp1", "--yes")
		s.checkPowered("only cp1 is on", "cp1")
		s.say("Then cp1's service starts to crash, and w2 turns out to be short of memory.")
		s.fault("cp1", "crash-loop", true)
		s.fault("w2", "low-memory", true)
		var st status
		s.await("the crash loop to show", s.shows(&st, func(st status) bool {
			return strings.Contains(st["cp1"].Reason, "crash loop")
		}))
		s.check("cp1 is unhealthy, and not in error", st.are("unhealthy", "cp1"), st)
	},
	story: outlastTheFaults,
	try: `
    rackhand status                      # cp1 is unhealthy, and not in error
    (sleep 15; rackhand-lab fault cp1 crash-loop off; rackhand-lab fault w2 low-memory off) &
    rackhand apply --yes --watch         # waits, and goes on when the faults pass
    rackhand history cp1
`,
}

func outlastTheFaults(s *stage) {
	s.say("The operator approves the rest, and leaves rackhand watching.")
	watch := s.start("apply", "--yes", "--watch")
	var st status
	watch.await("both faults to show", s.shows(&st, func(st status) bool {
		return st.are("unhealthy", "cp1", "w2") && strings.Contains(st["w2"].Reason, "memory")
	}))
	s.say("Meanwhile, in another terminal:")
	s.run(exitOK, "status")
	st = s.status()
	s.check("neither fault is recorded as an error", !slices.ContainsFunc(s.Nodes(), func(node string) bool {
		return st.are("error", node)
	}), st)
	s.checkPowered("w1 waits for cp1, and is still off", "cp1", "w2")
	s.checkTraces("no step has run on either worker", "", "w1", "w2")

	s.say("Both faults pass. No one tells rackhand.")
	s.fault("cp1", "crash-loop", false)
	s.fault("w2", "low-memory", false)
	watch.await("every node to be ready", s.shows(&st, func(st status) bool { return st.are("ready", s.Nodes()...) }))
	s.say("Ctrl-C ends the watch.")
	s.must(watch.cmd.Process.Signal(os.Interrupt))
	watch.exits(exitInterrupted)
	s.check("no trace of either fault is left in the status", st["cp1"].Reason+st["w2"].Reason == "", st)
	s.checkTraces("the waiting work went on by itself, and no step ran twice", "install", s.Nodes()...)
	history := s.quietly("history", "cp1").output.String()
	s.check("cp1's history still tells of the crash loop", strings.Contains(history, "crash loop"), history)
	s.checkSettled(s.Nodes()...)
}
