package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/manpage"
)

// manCommand is for packagers, and so is hidden.
func manCommand(p *printer) *cobra.Command {
	var date, docs string
	cmd := &cobra.Command{
		Use: "man", Short: "Print the man page", Example: "  rackhand man | man -l -", Hidden: true, Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			var shared cobra.Command
			new(change).register(&shared, plainApply)
			p.out.Print(manpage.Page(cmd.Root(), shared.Flags(), date, docs))
		},
	}
	cmd.Flags().StringVar(&date, "date", time.Now().Format(time.DateOnly), "the `DATE` at the foot of the page")
	cmd.Flags().StringVar(&docs, "docs", "share/doc/rackhand", "the `FOLDER` in which the manual is installed")
	return cmd
}
