package main

import (
	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/ansible"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
)

func exportCommand(a *app) *cobra.Command {
	const example = "  rackhand export ansible >hosts.yaml\n  rackhand export ansible -l state=ready >ready.yaml"
	var c choice
	toAnsible := &cobra.Command{
		Use:     "ansible [NODES]",
		Short:   "Print an Ansible inventory, with no secrets",
		Example: example,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := a.chosen(cmd, &c, args)
			if err != nil {
				return err
			}
			text, notes, err := ansible.Export(a.engine.Inventory(), names, !a.options.NoJump)
			if err != nil {
				return err
			}
			if a.json {
				return a.out.Document(struct {
					Version   int      `json:"version"`
					Inventory string   `json:"inventory"`
					Notes     []string `json:"notes"`
				}{output.JSONVersion, text, output.List(notes)})
			}
			a.out.Print(text)
			for _, note := range notes {
				a.err.Printf("rackhand: %s\n", note)
			}
			return nil
		},
	}
	c.register(toAnsible)
	cmd := parent(&cobra.Command{Use: "export", Short: "Print the inventory for another tool", Example: example})
	cmd.AddCommand(toAnsible)
	return cmd
}
