package main

import (
	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
)

func netbootConfigCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "netboot-config",
		Short:   "Print the lines that point the site's DHCP server at rackhand",
		Long:    "Print the lines that point the site's DHCP server at rackhand.\nThey are for netboot's mode external.",
		Example: "  rackhand netboot-config",
		Args:    noNodes,
		RunE: func(*cobra.Command, []string) error {
			if err := a.open(); err != nil {
				return err
			}
			text, err := a.engine.NetbootConfig()
			if err != nil {
				return err
			}
			if a.json {
				return a.out.Document(struct {
					Version int    `json:"version"`
					Text    string `json:"text"`
				}{output.JSONVersion, text})
			}
			a.out.Print(text)
			return nil
		},
	}
}
