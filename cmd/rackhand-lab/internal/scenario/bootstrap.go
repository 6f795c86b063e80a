package scenario

import (
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	poolTTL = 3 * time.Second
	// servedHosts stands for the name server's memory: only a reload changes what clients are told.
	servedHosts = "served.hosts"
)

var bootstrap = Scenario{
	Name:    "bootstrap",
	Summary: "the bootstrap node is retired while clients still have its address",
	nodes: slices.Concat(nodes("workflow: base, cluster: main, pools: [api], bootstrap: true", "boot"),
		nodes("workflow: base, cluster: main, pools: [api]", "cp1", "cp2")),
	sections: oneStep + withCluster + `
pools:
  api:
    driver: hosts
    file: api.hosts
    name: ` + poolName + `
    ttl: ` + poolTTL.String() + `
    reload: |
      if test -e stuck; then echo "the name server is stuck" >&2; exit 1; fi
      cp api.hosts served.$$ && mv served.$$ ` + servedHosts + "\n",
	scene: func(s *stage) {
		s.say("The bootstrap node, boot, creates a cluster, and cp1 and cp2 join it. All three serve under one round-robin name.")
		s.run(exitOK, "provision", "boot", "cp1", "cp2", "--yes")
		s.checkPowered("all three are on", s.Nodes()...)
		s.checkPool(poolName+" names all three", servedHosts, s.Nodes()...)
		s.say("It is time for boot to go. But the name server is stuck, and won't reload.")
		s.must(os.WriteFile(s.inventoryFile("stuck"), nil, 0o600))
	},
	story: retireUnderLoad,
	try: `
    cd "$(dirname "$RACKHAND_INVENTORY")"
    rackhand apply --confirm boot        # stops at the pool, and boot serves on
    cat served.hosts                     # what clients are told
    rm stuck
    rackhand retry boot --confirm boot   # waits out the TTL before boot stops
    rackhand apply --yes                 # boot is not built again
`,
}

func retireUnderLoad(s *stage) {
	s.say(fmt.Sprintf("From here on, clients call the members in turn, and cache the name for its TTL of %s.", poolTTL))
	stopClients := s.startClients(servedHosts, poolTTL)
	s.run(exitFailed, "apply", "--confirm", "boot")
	s.checkPool("clients are still sent to boot", servedHosts, s.Nodes()...)
	s.checkPowered("the teardown stopped, and boot is still on", s.Nodes()...)
	s.checkVoters("boot is still a member", s.Nodes()...)
	s.checkTraces("none of its teardown steps ran", "install", "boot")

	s.say("The name server is fixed.")
	s.must(os.Remove(s.inventoryFile("stuck")))
	s.run(exitOK, "retry", "boot", "--confirm", "boot")
	seen := stopClients()
	s.check(fmt.Sprintf("no request failed, out of %d", seen.requests), len(seen.failures) == 0, seen.failures)
	s.check(fmt.Sprintf("boot answered %d of the requests", seen.answers["boot"]),
		seen.answers["boot"] > 0, seen.answers)
	s.checkPool("the name is down to cp1 and cp2", servedHosts, "cp1", "cp2")
	s.checkVoters("the cluster is down to cp1 and cp2", "cp1", "cp2")

	s.say("The inventory still lists boot.")
	s.run(exitOK, "apply", "--yes")
	s.checkPowered("boot stays off", "cp1", "cp2")
	s.checkTraces("it was torn down once, and not built again", "install clean", "boot")
	s.checkSettled("cp1", "cp2")
}
