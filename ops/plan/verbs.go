package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// A verbRule is what the planner knows of a verb.
type verbRule struct {
	// goal says what the verb means for one node. A verb that takes a cluster, and no nodes, has whole instead,
	// which plans for all of that cluster's nodes at once.
	goal  func(*nodePlan) goal
	whole func(*builder, *fleet.Cluster)
	// scope is required. It says which nodes must be observed, besides the chosen ones.
	scope scope
	// accepts says which nodes it works on, besides those that are this store's and in service.
	accepts accepts
	// asks says that even a safe plan must be confirmed.
	asks bool
	// builds says that it brings nodes into service.
	builds bool
	// rolls says that it works in waves, and can be resumed.
	rolls bool
	// allByDefault says that an empty selector means every node.
	allByDefault bool
}

type scope int

const (
	chosenOnly       scope = iota + 1
	withPoolPeers          // and the nodes that share a pool with them, one of which must go on serving
	withDependencies       // and their clusters' voters, their needs and their pools' hosts too
)

type accepts int

const (
	heldNodes      accepts = 1 << iota // even a selector chooses them
	unmanagedNodes                     // another store's, renamed, or a member with no record
	otherNames                         // names that the inventory doesn't have
)

var verbRules = map[Verb]verbRule{
	Apply: {goal: applyGoal, scope: withDependencies, accepts: heldNodes, builds: true,
		asks: true, allByDefault: true, rolls: true},
	Retry:     {goal: retryGoal, scope: withDependencies, accepts: heldNodes, builds: true},
	Provision: {goal: provisionGoal, scope: withDependencies, builds: true, rolls: true},
	Join:      {goal: joinGoal, scope: withDependencies, builds: true},
	Reboot:    {goal: rebootGoal, scope: withDependencies, rolls: true},

	Configure: {goal: configureGoal, scope: withDependencies, rolls: true},
	Run:       {goal: runGoal, scope: withDependencies, rolls: true},
	Rescue:    {goal: rescueGoal, scope: withDependencies, accepts: heldNodes},
	Note:      {goal: only(planNote), scope: chosenOnly, accepts: heldNodes},

	Backup:  {whole: planBackup, scope: chosenOnly},
	Recover: {whole: planRecover, scope: chosenOnly},

	Drain:    {goal: holding(fleet.HoldDrain), scope: withPoolPeers},
	Leave:    {goal: holding(fleet.HoldLeave), scope: withPoolPeers, accepts: otherNames},
	Teardown: {goal: holding(fleet.HoldTeardown), scope: withPoolPeers},

	Adopt:  {goal: only(planAdopt), scope: withDependencies, accepts: heldNodes | unmanagedNodes, asks: true},
	Forget: {goal: only(planForget), scope: chosenOnly, accepts: unmanagedNodes | otherNames, asks: true},
	Trust:  {goal: only(planTrust), scope: chosenOnly, accepts: heldNodes | unmanagedNodes, asks: true},

	BMCPassword: {goal: only(planPassword), scope: chosenOnly, accepts: heldNodes},

	PowerOn:    {goal: only(planPowerOn), scope: chosenOnly},
	PowerOff:   {goal: poweringDown(ActPowerOff), scope: chosenOnly},
	PowerSoft:  {goal: poweringDown(ActPowerSoft), scope: chosenOnly},
	PowerCycle: {goal: poweringDown(ActPowerCycle), scope: chosenOnly},
	Boot:       {goal: only(planBootDevice), scope: chosenOnly},
	Identify:   {goal: only(planIdentify), scope: chosenOnly, accepts: heldNodes | unmanagedNodes},
	BMCReset:   {goal: only(planBMCReset), scope: chosenOnly, accepts: heldNodes},
	Events:     {goal: only(planEvents), scope: chosenOnly, accepts: heldNodes},
	Discover:   {goal: only(planDiscover), scope: chosenOnly},
}

// Verbs lists every verb.
func Verbs() []Verb { return slices.Sorted(maps.Keys(verbRules)) }

// Builds reports whether the verb brings nodes into service.
func (v Verb) Builds() bool { return verbRules[v].builds }

// Rolls reports whether the verb works in waves, and can be resumed.
func (v Verb) Rolls() bool { return verbRules[v].rolls }

// TakesCluster reports whether the verb works on a cluster, which is the request's Operand, and not on chosen nodes.
func (v Verb) TakesCluster() bool { return verbRules[v].whole != nil }

func (v Verb) rule() (verbRule, error) {
	rule := verbRules[v]
	if rule.goal == nil && rule.whole == nil || rule.scope == 0 {
		return rule, fmt.Errorf("%q is not a command", v)
	}
	return rule, nil
}
