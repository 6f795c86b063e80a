// Package command is the one place where flags become a plan.Request, and a request becomes a command line.
// The command line and the console both build their verbs from its table, and all advice is made here.
package command

import (
	"cmp"
	"strings"

	"github.com/rackhand/rackhand/ops/plan"
)

// A Command is a verb as an operator meets it.
type Command struct {
	Verb     plan.Verb
	Argument string
	// Words are what follows "rackhand", where that isn't just the verb. A flag at the end selects
	// this row in place of the one that has the same words without it.
	Words string
	Group Group
	// Short, Long and Example are the command line's help. Hint is the console's.
	Short, Long, Example, Hint string
	// Operand names the word that it takes besides nodes, if any: TASK comes before them, and TEXT after.
	Operand Operand
	// Key is its shortcut in the console, if any.
	Key string
	// Holds says that it takes nodes out, and so takes --reason. Paced says that it takes --stagger.
	Holds, Paced bool
	// NeedsBMC says that it is of no use on a node without one.
	NeedsBMC bool
}

// An Operand is a kind of word that becomes a request's Operand.
type Operand string

// The operands.
const (
	Task Operand = "TASK"
	Text Operand = "TEXT"
	// Cluster stands in place of nodes.
	Cluster Operand = "CLUSTER"
)

// Usage is the words that follow the command's name in its help.
func (c Command) Usage() string {
	switch {
	case c.Operand == Task:
		return "TASK NODES"
	case c.Operand == Text:
		return "NODES TEXT"
	case c.Operand == Cluster:
		return "CLUSTER"
	case c.Verb == plan.Apply:
		return "[NODES]"
	}
	return "NODES"
}

// A Group is where a command is listed.
type Group int

// The groups.
const (
	Lifecycle Group = iota + 1
	Machines
	Records
)

const noDrain = "Nothing is drained first, but the quorum guard applies."

// All has the commands in the order in which help lists them.
var All = []Command{{
	Verb: plan.Apply, Group: Lifecycle, Key: "a",
	Short:   "Bring nodes, clusters and pools to what the inventory says",
	Long:    "It goes on from where an earlier run stopped, rolls out changed configure steps, and leaves held nodes alone.",
	Example: "  rackhand apply\n  rackhand apply -l rack=a1 --yes\n  rackhand apply --yes --watch",
	Hint:    "bring the marked or shown nodes to the inventory",
}, {
	Verb: plan.Retry, Group: Lifecycle, Key: "R",
	Short:   "Clear an error and go on from the failed step",
	Long:    "The remaining steps are read from the inventory as it is now.",
	Example: "  rackhand retry w03\n  rackhand retry -l state=error",
	Hint:    "clear an error and go on from the failed step",
}, {
	Verb: plan.Provision, Group: Lifecycle,
	Short:   "Run the workflow again from the start",
	Long:    "The node is taken out of service first, and put back after. Nodes that are in service go in waves.",
	Example: "  rackhand provision w01\n  rackhand provision -l outdated=true --plan",
	Hint:    "run the workflow again from the start, in waves",
}, {
	Verb: plan.Configure, Group: Lifecycle,
	Short:   "Run the workflow's configure steps now, changed or not",
	Long:    "apply runs them when they have changed. This is for a rotated secret, or a file that was edited by hand.",
	Example: "  rackhand configure --all --plan\n  rackhand configure w01",
	Hint:    "run the configure steps now, in waves",
}, {
	Verb: plan.Run, Group: Lifecycle, Operand: Task,
	Short:   "Run one of the inventory's tasks, in waves",
	Long:    "Each node is drained, runs the task's steps, and is healthy and back before the next wave.",
	Example: "  rackhand run patch --all --plan\n  rackhand run patch -l rack=a1 --canary 1\n  rackhand run patch --resume",
	Hint:    "run a task, in waves",
}, {
	Verb: plan.Reboot, Group: Lifecycle, Key: "B",
	Short:   "Restart nodes in waves, each drained first and healthy before the next",
	Long:    "Workers go first, one rack at a time; then voters, one by one, and a leader last.",
	Example: "  rackhand reboot --all --plan\n  rackhand reboot -l rack=a1 --max-unavailable 4\n  rackhand reboot --resume",
	Hint:    "drain, restart and bring back, in waves",
}, {
	Verb: plan.Drain, Group: Lifecycle, Key: "D", Holds: true,
	Short:   "Take nodes out of their pools, move their work off, and hold them",
	Long:    "They stay members of their cluster. join brings them back.",
	Example: "  rackhand drain w01 --reason 'fan swap'",
	Hint:    "take out of pools, and hold; stays a member",
}, {
	Verb: plan.Leave, Group: Lifecycle, Holds: true,
	Short:   "Drain nodes, take them out of their cluster, and hold them",
	Long:    "It also takes the name or member ID of a member that the inventory doesn't know.",
	Example: "  rackhand leave cp2 --reason 'bad disk'\n  rackhand leave 8e9e05c52164694d",
	Hint:    "drain, take out of the cluster, and hold",
}, {
	Verb: plan.Teardown, Group: Lifecycle, Key: "X", Holds: true,
	Short:   "Leave, run the teardown steps, power off and retire",
	Long:    "This is destructive. In a script it needs --confirm; --yes is never enough.",
	Example: "  rackhand teardown w09\n  rackhand teardown 'w[01-03]' --confirm 'w[01-03]'",
	Hint:    "leave, run the teardown steps and power off",
}, {
	Verb: plan.Join, Group: Lifecycle, Key: "J",
	Short:   "Bring held nodes back into service",
	Long:    "A retired node is built again, if that erases nothing.",
	Example: "  rackhand join cp2",
	Hint:    "bring back into service from any hold",
}, {
	Verb: plan.Backup, Group: Lifecycle, Operand: Cluster,
	Short:   "Save a verified snapshot of an etcd cluster",
	Long:    "It also works without quorum. The file has mode 0600, and never replaces another.",
	Example: "  rackhand backup main --to main.db\n  rackhand backup main --to /srv/backups",
	Hint:    "save a verified snapshot of the node's etcd",
}, {
	Verb: plan.Recover, Group: Lifecycle, Operand: Cluster,
	Short: "Rebuild an etcd cluster that has lost quorum",
	Long: "It restores the freshest survivor, or a file, and grows the cluster back. Old data is set aside.\n" +
		"This is destructive, so --confirm names every member. If it stops, run the same command again.",
	Example: "  rackhand recover main --plan\n  rackhand recover main --from main.db --confirm 'cp[1-3]'",
	Hint:    "rebuild the node's etcd after a loss of quorum",
}, {
	Verb: plan.PowerOn, Group: Machines, Paced: true,
	Short: "Switch nodes on", Long: "It lifts the hold of power off, and no other.",
	Example: "  rackhand power on -l rack=a1 --stagger 2s",
	Hint:    "power on through the BMC",
}, {
	Verb: plan.PowerOff, Group: Machines, Paced: true, Holds: true,
	Short: "Cut the power of nodes, and hold them", Long: noDrain,
	Example: "  rackhand power off w01 --reason 'PSU swap'",
	Hint:    "cut the power, with no drain",
}, {
	Verb: plan.PowerSoft, Group: Machines, Paced: true, Holds: true,
	Short: "Ask nodes to shut down, and hold them", Long: noDrain,
	Example: "  rackhand power soft 'w[01-04]' --yes",
	Hint:    "shut down, with no drain",
}, {
	Verb: plan.PowerCycle, Group: Machines, Paced: true,
	Short: "Switch nodes off and on again", Long: noDrain,
	Example: "  rackhand power cycle w01",
	Hint:    "cycle the power, with no drain",
}, {
	Verb: plan.Boot, Argument: "pxe", Words: "boot pxe", Group: Machines, NeedsBMC: true,
	Short: "Boot from the network next time", Example: "  rackhand boot pxe w01",
	Hint: "boot from the network next time",
}, {
	Verb: plan.Boot, Argument: "disk", Words: "boot disk", Group: Machines, NeedsBMC: true,
	Short: "Boot from the disk next time", Example: "  rackhand boot disk w01", Hint: "boot from disk next time",
}, {
	Verb: plan.Boot, Argument: "bios", Words: "boot bios", Group: Machines, NeedsBMC: true,
	Short: "Boot into the firmware's setup next time", Example: "  rackhand boot bios w01",
	Hint: "boot into the firmware's setup next time",
}, {
	Verb: plan.Identify, Argument: "on", Group: Machines, NeedsBMC: true,
	Short:   "Turn the identify light on",
	Example: "  rackhand identify w07\n  rackhand identify w07 --off",
	Hint:    "turn the identify light on",
}, {
	Verb: plan.Identify, Argument: "off", Words: "identify --off", Group: Machines, NeedsBMC: true,
	Hint: "turn the identify light off",
}, {
	Verb: plan.BMCPassword, Group: Machines, NeedsBMC: true,
	Short: "Change BMC passwords from bmc.previous_password to bmc.password",
	Long: "One BMC goes first, and each change is proved with a fresh login. It is safe to stop, and to run again.\n" +
		"It also answers a first login that demands a change.",
	Example: "  rackhand bmc password --all --plan\n  rackhand bmc password -l rack=a1",
	Hint:    "change the BMC's password to the inventory's",
}, {
	Verb: plan.Rescue, Group: Machines, Holds: true,
	Short:   "Take nodes out of service, and boot them into the in-memory Linux",
	Long:    "rackhand ssh then goes there. No disk is written, and the node's own SSH need not work.",
	Example: "  rackhand rescue w03 --reason 'fstab'\n  rackhand ssh w03\n  rackhand rescue w03 --end",
	Hint:    "boot the in-memory Linux, and hold; writes no disk",
}, {
	Verb: plan.Rescue, Argument: "end", Words: "rescue --end", Group: Machines,
	Hint: "boot from disk, and bring back from a rescue",
}, {
	Verb: plan.Discover, Group: Machines,
	Short: "Find the MACs and disks of nodes known only by their BMC",
	Long: "It asks Redfish where it can. Other nodes are booted from the network; no disk is written.\n" +
		"It prints the keys that it found for each node. --write adds them to the inventory.",
	Example: "  rackhand discover w07\n  rackhand discover -l rack=a2 --write --plan",
	Hint:    "find the MACs and disks; writes no disk",
}, {
	Verb: plan.Discover, Argument: "write", Words: "discover --write", Group: Machines,
	Hint: "add the MACs, disk and serial to the inventory",
}, {
	Verb: plan.BMCReset, Group: Machines, NeedsBMC: true,
	Short:   "Restart BMCs, and wait for them; the machines keep running",
	Long:    "It succeeds only once it has seen the BMC go and come back.",
	Example: "  rackhand bmc reset w03\n  rackhand bmc reset w03 --in-band",
	Hint:    "restart the BMC, not the machine",
}, {
	Verb: plan.BMCReset, Argument: "in-band", Words: "bmc reset --in-band", Group: Machines, NeedsBMC: true,
	Hint: "restart a hung BMC from its host, over SSH",
}, {
	Verb: plan.Events, Argument: "clear", Words: "events --clear", Group: Machines, NeedsBMC: true,
	Hint: "save the BMC's event log, and then clear it",
}, {
	Verb: plan.Events, Argument: "ack", Words: "events --ack", Group: Machines, NeedsBMC: true,
	Hint: "silence the present alerts, for everyone",
}, {
	Verb: plan.Note, Group: Records, Operand: Text,
	Short:   "Leave a note on nodes, which status and plans show",
	Example: "  rackhand note w03 'DIMM B2 is on order'\n  rackhand note w03 --clear",
	Hint:    "leave a note for others",
}, {
	Verb: plan.Note, Argument: "clear", Words: "note --clear", Group: Records,
	Hint: "remove the note",
}, {
	Verb: plan.Adopt, Group: Records,
	Short:   "Take over running nodes and their cluster as they are",
	Example: "  rackhand adopt -l cluster=main",
	Hint:    "take over a running node as it is",
}, {
	Verb: plan.Forget, Group: Records,
	Short:   "Drop the records of nodes",
	Long:    "The machines are not touched. It also takes names that the inventory no longer has.",
	Example: "  rackhand forget old1",
	Hint:    "drop the node's record",
}, {
	Verb: plan.Trust, Group: Records,
	Short:   "Show and pin SSH host keys, or the certificates of Redfish BMCs",
	Example: "  rackhand trust w01\n  rackhand trust --all --plan\n  rackhand trust --bmc --all",
	Hint:    "show the SSH host key, and pin it",
}, {
	Verb: plan.Trust, Argument: "bmc", Words: "trust --bmc", Group: Records, NeedsBMC: true,
	Hint: "show the Redfish BMC's certificate, and pin it",
}}

// Name is what the console calls the command.
func (c Command) Name() string { return strings.TrimSpace(string(c.Verb) + " " + c.Argument) }

// Typed splits the command's words into its path, such as power and on, and the flag that selects it, if any.
func (c Command) Typed() (path []string, flag string) {
	words, flag, _ := strings.Cut(cmp.Or(c.Words, string(c.Verb)), " --")
	return strings.Fields(words), flag
}

// find returns the request's row. One that the table lacks is typed as its verb alone.
func find(req plan.Request) Command {
	for _, c := range All {
		if c.Verb == req.Verb && c.Argument == req.Argument {
			return c
		}
	}
	return Command{Verb: req.Verb}
}
