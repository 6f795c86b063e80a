// Package clustertest is the conformance suite for cluster drivers. It states the contract of cluster.Driver
// once, and each driver's tests run it against a Rig of their own.
package clustertest

import (
	"sync"
	"testing"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// A Rig is a driver and the machines of one test case. Cases run at the same time, each with its own Rig.
type Rig interface {
	// Driver returns the driver under test.
	Driver() cluster.Driver
	// NewNode returns a machine that runs no member and holds no data. A case asks for three at most.
	NewNode() cluster.Node
	// Running reports whether the node's service runs. It must not use the driver to find out.
	Running(node cluster.Node) bool
	// Silence makes every server that the driver might ask about a new node accept requests and never answer.
	// The suite itself makes the node's Run and Ask fail.
	Silence(node cluster.Node)
}

// Capabilities lists the parts of the contract that not every driver has.
type Capabilities struct {
	// Create is set if the driver can create a cluster. Otherwise the Rig must provide a running one, which may
	// have members that the suite doesn't know.
	Create bool
	// Serves is set if the driver can ask an address which cluster it belongs to.
	Serves bool
	// ClusterID is set if a cluster reports an ID, by which the driver can tell it from another.
	ClusterID bool
	// Restart is set if Stop keeps the member's data, so that Start can bring the member back.
	Restart bool
	// Reset is set if a node has no data after Stop and Reset. Otherwise old data is left to the next Join.
	Reset bool
}

// Run runs the suite.
func Run(t *testing.T, can Capabilities, newRig func(*testing.T) Rig) {
	cases := []struct {
		name    string
		applies bool
		run     func(*fixture)
	}{
		{"a new node has no member and no data", true, newNodeIsBlank},
		{"Create can be repeated", can.Create, createCanBeRepeated},
		{"Create refuses a member of a larger cluster", can.Create, createRefusesMember},
		{"Create says that it is not supported", !can.Create, createIsRefused},
		{"Join can be repeated", true, joinCanBeRepeated},
		{"Join finishes an interrupted join", true, joinFinishesInterruptedJoin},
		{"a failed Join leaves no member", true, failedJoinLeavesNoMember},
		{"Remove obeys the caller's check", true, removeObeysCheck},
		{"a removed node can join again", true, removedNodeCanJoinAgain},
		{"Stop and Start can be repeated", true, stopAndStartCanBeRepeated},
		{"Reset needs a stopped member", can.Reset, resetNeedsStoppedMember},
		{"another cluster is not believed or changed", can.ClusterID, otherClusterIsNotBelieved},
		{"silence is not taken for an answer", true, silenceIsNotAnAnswer},
	}
	// The cases mostly wait for the cluster, so they all run at once, whatever -parallel says.
	var wg sync.WaitGroup
	for _, c := range cases {
		if c.applies {
			wg.Go(func() {
				t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, can, newRig(t))) })
			})
		}
	}
	wg.Wait()
}
