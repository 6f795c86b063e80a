package scenario

import (
	"errors"
	"os"
	"slices"
)

var killedRun = Scenario{
	Name:    "killed-run",
	Summary: "apply is killed during a command, and again while a member joins",
	nodes:   nodes("workflow: base, cluster: main", "cp1", "cp2", "cp3"),
	// A second copy of the slow step would find the first one's folder.
	sections: `
workflows:
  base:
    provision:
      - {name: prepare, run: echo prepare >>trace}
      - name: install
        run: |
          mkdir busy || echo TWICE-AT-ONCE >>trace
          touch began
          sleep 5
          echo install >>trace
          rm -r busy
` + withCluster,
	scene: killInACommand,
	story: func(s *stage) {
		killInAJoin(s)
		s.say("The third apply is left to finish.")
		s.run(exitOK, "apply", "--yes")
		s.checkTraces("every step ran once on each node, and never twice at once", "prepare install", s.Nodes()...)
		s.checkPowerOns("each node was powered on once", 1)
		s.checkVoters("etcd has three voters, and no leftover member", s.Nodes()...)
		s.checkSettled(s.Nodes()...)
	},
	try: `
    rackhand status                      # interrupted
    rackhand history cp1
    rackhand apply --yes                 # goes on from there; kill it again if you like
    rackhand exec --all -- cat trace     # every step, once
`,
}

func killInACommand(s *stage) {
	s.say("A cluster of three is being built. While a slow command runs on every node, rackhand is killed.")
	apply := s.start("apply", "--yes")
	apply.await("the slow step on every node", func() (err error) {
		for _, node := range s.Nodes() {
			_, missing := os.Stat(s.Path(node, "/root/began"))
			err = errors.Join(err, missing)
		}
		return err
	})
	apply.kill()
	s.run(exitOK, "status")
	st := s.status()
	s.check("the store opens, and every node shows as interrupted", st.are("interrupted", s.Nodes()...), st)
}

func killInAJoin(s *stage) {
	s.say("The next apply picks the commands up where they are. It is killed too, just as etcd gets its second member.")
	apply := s.start("apply", "--yes")
	apply.await("a second member", func() error {
		if len(s.members("cp1")) < 2 {
			return errors.New("cp1 is alone")
		}
		return nil
	})
	apply.kill()
	st := s.status()
	s.check("the store opens, and the unfinished join shows as interrupted",
		slices.ContainsFunc([]string{"cp2", "cp3"}, func(node string) bool { return st.are("interrupted", node) }), st)
}
