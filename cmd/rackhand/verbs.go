package main

import (
	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/ops/plan"
)

// verb describes a command that plans, confirms and applies.
type verb struct {
	use, short, long, example string
	request                   plan.Request
	// holds says that it takes nodes out, and so takes --reason.
	holds bool
	// flags adds the command's own flags.
	flags func(*cobra.Command, *change)
}

func (a *app) verbCommand(v verb) *cobra.Command {
	var c change
	cmd := &cobra.Command{
		Use: v.use, Short: v.short, Long: v.short + ".", Example: v.example,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("from") {
				if err := checkFrom(cmd, c.from, args); err != nil {
					return err
				}
			}
			return a.change(cmd.Context(), &c, v.request, args)
		},
	}
	if v.long != "" {
		cmd.Long += "\n" + v.long
	}
	c.register(cmd)
	if v.holds {
		cmd.Flags().StringVar(&c.reason, "reason", "", "record `TEXT` as why the nodes were taken out")
	}
	if v.flags != nil {
		v.flags(cmd, &c)
	}
	return cmd
}

func (a *app) verbCommands(verbs ...verb) []*cobra.Command {
	commands := make([]*cobra.Command, len(verbs))
	for i, v := range verbs {
		commands[i] = a.verbCommand(v)
	}
	return commands
}

func rollingFlags(cmd *cobra.Command, c *change) {
	cmd.Flags().IntVar(&c.maxUnavailable, "max-unavailable", 1, "take at most `N` nodes out in one wave")
	cmd.Flags().IntVar(&c.maxFailures, "max-failures", 0, "start further waves while no more than `N` nodes have failed")
	cmd.Flags().BoolVar(&c.resume, "resume", false, "go on where a rolling run stopped")
}

func (a *app) lifeCommands() []*cobra.Command {
	return a.verbCommands(verb{
		use: "apply [NODES]", request: plan.Request{Verb: plan.Apply},
		short:   "Bring nodes, clusters and pools to what the inventory says",
		long:    "It goes on from where an earlier run stopped, and leaves held nodes alone.",
		example: "  rackhand apply\n  rackhand apply -l rack=a1 --yes\n  rackhand apply --yes --watch",
		flags: func(cmd *cobra.Command, c *change) {
			cmd.Flags().BoolVar(&c.watch, "watch", false, "then keep repairing until interrupted; that never powers on, founds or destroys")
			cmd.Flags().StringVar(&c.from, "from", "", "run the plan that --plan --out saved in `FILE`, unless it is stale")
		},
	}, verb{
		use: "provision NODES", request: plan.Request{Verb: plan.Provision},
		short:   "Run the workflow again from the start",
		long:    "The node is taken out of service first, and put back after. Nodes that are in service go in waves.",
		example: "  rackhand provision w01\n  rackhand provision -l outdated=true --plan",
		flags:   rollingFlags,
	}, verb{
		use: "reboot NODES", request: plan.Request{Verb: plan.Reboot},
		short:   "Restart nodes in waves, each drained first and healthy before the next",
		long:    "Workers go first, one rack at a time; then voters, one by one, and a leader last.",
		example: "  rackhand reboot --all --plan\n  rackhand reboot -l rack=a1 --max-unavailable 4\n  rackhand reboot --resume",
		flags:   rollingFlags,
	}, verb{
		use: "retry NODES", request: plan.Request{Verb: plan.Retry},
		short:   "Clear an error and go on from the failed step",
		long:    "The remaining steps are read from the inventory as it is now.",
		example: "  rackhand retry w03\n  rackhand retry -l state=error",
	}, verb{
		use: "drain NODES", request: plan.Request{Verb: plan.Drain}, holds: true,
		short:   "Take nodes out of their pools, move their work off, and hold them",
		long:    "They stay members of their cluster. join brings them back.",
		example: "  rackhand drain w01 --reason 'fan swap'",
	}, verb{
		use: "leave NODES", request: plan.Request{Verb: plan.Leave}, holds: true,
		short:   "Drain nodes, take them out of their cluster, and hold them",
		long:    "It also takes the name or member ID of a member that the inventory doesn't know.",
		example: "  rackhand leave cp2 --reason 'bad disk'\n  rackhand leave 8e9e05c52164694d",
	}, verb{
		use: "teardown NODES", request: plan.Request{Verb: plan.Teardown}, holds: true,
		short:   "Leave, run the teardown steps, power off and retire",
		long:    "This is destructive. In a script it needs --confirm; --yes is never enough.",
		example: "  rackhand teardown w09\n  rackhand teardown 'w[01-03]' --confirm 'w[01-03]'",
	}, verb{
		use: "join NODES", request: plan.Request{Verb: plan.Join},
		short:   "Bring held nodes back into service",
		example: "  rackhand join cp2",
	})
}

func (a *app) recordCommands() []*cobra.Command {
	return a.verbCommands(verb{
		use: "adopt NODES", request: plan.Request{Verb: plan.Adopt},
		short:   "Take over running nodes and their cluster as they are",
		example: "  rackhand adopt -l cluster=main",
	}, verb{
		use: "forget NODES", request: plan.Request{Verb: plan.Forget},
		short:   "Drop the records of nodes",
		long:    "The machines are not touched. It also takes names that the inventory no longer has.",
		example: "  rackhand forget old1",
	}, verb{
		use: "trust NODES", request: plan.Request{Verb: plan.Trust},
		short:   "Show and pin SSH host keys",
		example: "  rackhand trust w01\n  rackhand trust --all --plan",
	})
}

func (a *app) powerCommand() *cobra.Command {
	stagger := func(cmd *cobra.Command, c *change) {
		cmd.Flags().DurationVar(&c.stagger, "stagger", 0, "leave at least this `TIME` between two nodes, such as 2s")
	}
	const direct = "Nothing is drained first, but the quorum guard applies."
	return parent(&cobra.Command{
		Use: "power", Short: "Read or change power through the BMC",
		Example: "  rackhand power status\n  rackhand power on --all --stagger 2s",
	}, append([]*cobra.Command{a.powerStatusCommand()}, a.verbCommands(verb{
		use: "on NODES", request: plan.Request{Verb: plan.PowerOn}, flags: stagger,
		short: "Switch nodes on", long: "It lifts the hold of power off, and no other.",
		example: "  rackhand power on -l rack=a1 --stagger 2s",
	}, verb{
		use: "off NODES", request: plan.Request{Verb: plan.PowerOff}, flags: stagger, holds: true,
		short: "Cut the power of nodes, and hold them", long: direct,
		example: "  rackhand power off w01 --reason 'PSU swap'",
	}, verb{
		use: "soft NODES", request: plan.Request{Verb: plan.PowerSoft}, flags: stagger, holds: true,
		short: "Ask nodes to shut down, and hold them", long: direct,
		example: "  rackhand power soft 'w[01-04]' --yes",
	}, verb{
		use: "cycle NODES", request: plan.Request{Verb: plan.PowerCycle}, flags: stagger,
		short: "Switch nodes off and on again", long: direct,
		example: "  rackhand power cycle w01",
	})...)...)
}

func (a *app) bootCommand() *cobra.Command {
	device := func(name, from string) verb {
		return verb{
			use: name + " NODES", request: plan.Request{Verb: plan.Boot, Argument: name},
			short: "Boot " + from + " next time", example: "  rackhand boot " + name + " w01",
		}
	}
	return parent(&cobra.Command{
		Use: "boot", Short: "Choose the next boot's device through the BMC",
		Example: "  rackhand boot pxe w01 && rackhand power cycle w01",
	}, a.verbCommands(device("pxe", "from the network"), device("disk", "from the disk"), device("bios", "into the firmware's setup"))...)
}

func (a *app) identifyCommand() *cobra.Command {
	return a.verbCommand(verb{
		use: "identify NODES", request: plan.Request{Verb: plan.Identify, Argument: "on"},
		short:   "Light the chassis lamp",
		example: "  rackhand identify w07\n  rackhand identify w07 --off",
		flags: func(cmd *cobra.Command, c *change) {
			cmd.Flags().BoolVar(&c.lampOff, "off", false, "put the lamp out")
		},
	})
}
