// Package scenario plays incidents against a lab with the real rackhand command. A scenario narrates
// what it does, and checks each promise against the rack itself.
package scenario

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rackhand/rackhand/examples/lab"
)

// A Scenario is one incident: a rack made for it, a scene, and the story that goes on from there.
type Scenario struct {
	Name, Summary string

	nodes    []lab.Node
	sections string // of the inventory; empty for the demo's
	scene    func(*stage)
	story    func(*stage)
	try      string // what to do by hand in place of the story
}

// All returns the scenarios.
func All() []Scenario {
	return []Scenario{deadBMC, killedRun, crashLoop, bootstrap, removedMember, lostQuorum, configChange, patch}
}

// Find returns the scenario of that name.
func Find(name string) (Scenario, bool) {
	for _, sc := range All() {
		if sc.Name == name {
			return sc, true
		}
	}
	return Scenario{}, false
}

// Config describes the rack that the scenario needs.
func (sc Scenario) Config() lab.Config {
	return lab.Config{Nodes: slices.Clone(sc.nodes), Extra: sc.sections, Demo: sc.sections == "", BootTime: time.Second}
}

// Play tells the whole story, with the rackhand at that path. It ends at the first check that fails.
func (sc Scenario) Play(ctx context.Context, rack *lab.Rack, rackhand string, out io.Writer) error {
	return perform(ctx, rack, rackhand, out, func(s *stage) {
		sc.scene(s)
		sc.story(s)
		s.print(fmt.Sprintf("\n%s: all %d checks passed.\n", sc.Name, s.checks))
	})
}

// Set sets the scene, and says what to try.
func (sc Scenario) Set(ctx context.Context, rack *lab.Rack, rackhand string, out io.Writer) error {
	return perform(ctx, rack, rackhand, out, func(s *stage) {
		sc.scene(s)
		s.print("\nThe scene is set. Try these, or the same in the console:\n" + sc.try + "\n")
	})
}

func nodes(keys string, names ...string) []lab.Node {
	var list []lab.Node
	for _, name := range names {
		list = append(list, lab.Node{Name: name, Keys: keys})
	}
	return list
}

// The steps of a scenario's own workflows leave a line each in the node's file "trace", so that a repeat shows.
const (
	oneStep = `
workflows:
  base:
    provision:
      - {name: install, run: echo install >>trace}
    teardown:
      - {name: clean up, run: echo clean >>trace}
`
	// The lab moves these ports if they are taken.
	withCluster = "clusters:\n  main: {driver: etcd, client_port: 2379, peer_port: 2380}\n"
)
