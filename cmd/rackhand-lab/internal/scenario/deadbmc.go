package scenario

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

var deadBMC = Scenario{
	Name:    "dead-bmc",
	Summary: "a worker's BMC is dead before the run, and a worker fails during it",
	nodes:   slices.Concat(nodes("workflow: base", "prov"), nodes("workflow: base, needs: [prov]", "w1", "w2")),
	sections: `
defaults: {timeouts: {bmc: ` + bmcTimeout.String() + `}}
workflows:
  base:
    provision:
      - {name: install, run: echo install >>trace}
      - name: configure
        run: |
          if test -e broken; then echo "bad settings in /root/broken"; exit 1; fi
          echo configure >>trace
`,
	scene: func(s *stage) {
		s.say("The workers w1 and w2 need the provisioner, prov, to be built first. But w1's BMC is dead.")
		s.must(os.WriteFile(s.Path("w2", "/root/broken"), nil, 0o600))
		s.fault("w1", "bmc-dead", true)
	},
	story: func(s *stage) {
		refuseTheRun(s)
		containAFailure(s)
	},
	try: `
    rackhand apply --yes                 # refused, with nothing powered on
    rackhand-lab fault w1 bmc-dead off
    rackhand apply --yes                 # w2 fails, and the others carry on
    rackhand exec w2 -- rm broken
    rackhand retry w2
`,
}

const bmcTimeout = 3 * time.Second

func refuseTheRun(s *stage) {
	apply := s.run(exitRefused, "apply", "--yes")
	s.check(fmt.Sprintf("the refusal came in about one BMC time-out of %s (%.1fs)", bmcTimeout, apply.took.Seconds()),
		apply.took < 3*bmcTimeout, apply.took)
	s.check("it names w1's BMC", strings.Contains(apply.output.String(), s.Address("w1")), apply.output.String())
	s.checkPowerOns("no BMC was asked to power on, not even the provisioner's", 0)
}

func containAFailure(s *stage) {
	s.say("The BMC is fixed. This time the trouble can't be seen in advance: a step will fail on w2.")
	s.fault("w1", "bmc-dead", false)
	summary := s.run(exitFailed, "apply", "--yes").output.String()
	st := s.status()
	s.check("prov and w1 are ready, and only w2 is in error",
		st.are("ready", "prov", "w1") && st.are("error", "w2"), st)
	s.checkPowered("all three are still on", s.Nodes()...)
	s.check("the summary says how to retry, and how to tear down what is up",
		strings.Contains(summary, "rackhand retry w2") && strings.Contains(summary, "rackhand teardown"), summary)

	s.say("The operator removes the cause, and retries.")
	s.run(exitOK, "exec", "w2", "--", "rm", "broken")
	s.run(exitOK, "retry", "w2")
	s.checkTraces("no step that had succeeded ran again", "install configure", s.Nodes()...)
	s.checkPowerOns("each node was powered on once", 1)
	s.checkSettled(s.Nodes()...)
}
