package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops"
)

func relayCommand(g *globalFlags) *cobra.Command {
	var listen bool
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Carry IPMI, virtual media or an image for a rackhand that uses this host as its jump host",
		Long: `Carry IPMI, virtual media or an image for a rackhand that uses this host as its jump host.
That rackhand starts it over SSH. It reads no inventory, and ends with its standard input.`,
		Example: "  rackhand relay   # as rackhand runs it on the jump host, with no terminal",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if g.options.ReadOnly {
				return refusef("refused: rackhand is read-only, and the relay can't tell what it carries")
			}
			if term.IsTerminal(int(os.Stdin.Fd())) {
				return usagef(
					"relay is not for typing: the rackhand on your own machine starts it, when its inventory has jump")
			}
			if listen {
				return ops.RelayInbound(cmd.Context(), os.Stdin, os.Stdout)
			}
			return ops.Relay(cmd.Context(), os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().BoolVar(&listen, "listen", false,
		"take the connections of BMCs that fetch virtual media, or of nodes that fetch an image")
	return cmd
}

func trustJumpCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "trust-jump FINGERPRINT",
		Short:   "Pin the host key of the jump host that shows this fingerprint",
		Example: "  rackhand trust-jump SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !strings.HasPrefix(args[0], "SHA256:") {
				return usagef("%q is no fingerprint; one starts with SHA256:, as ssh-keygen -l prints it", args[0])
			}
			if err := a.open(); err != nil {
				return err
			}
			name, err := a.engine.TrustJump(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.out.Document(struct {
					Version int    `json:"version"`
					Host    string `json:"host"`
				}{output.JSONVersion, name})
			}
			a.out.Printf("pinned the host key of jump host %s\n", name)
			return nil
		},
	}
}
