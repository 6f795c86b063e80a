package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
)

func noNodes(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments; name the inventory with -i FILE", cmd.Name())
	}
	return nil
}

func validateCommand(g *globalFlags, p *printer) *cobra.Command {
	return &cobra.Command{
		Use:     "validate",
		Short:   "Check the inventory, without touching the network",
		Example: "  rackhand validate -i dc1.yaml\n  rackhand validate --json    # every node, with defaults and groups merged in",
		Args:    noNodes,
		RunE: func(*cobra.Command, []string) error {
			inv, err := inventory.Load(g.path())
			if err != nil {
				return err
			}
			warnings := []string{}
			for _, w := range inv.Warnings {
				warnings = append(warnings, w.String())
				p.err.Printf("warning: %s\n", w)
			}
			if p.json {
				return p.out.Document(struct {
					Version  int               `json:"version"`
					Name     string            `json:"name"`
					Nodes    []*inventory.Node `json:"nodes"`
					Warnings []string          `json:"warnings"`
				}{output.JSONVersion, inv.Name, output.List(inv.Nodes), warnings})
			}
			p.out.Printf("%s is valid: %s, %s, %s, %s.\n", g.path(), view.Count(len(inv.Nodes), "node"),
				view.Count(len(inv.Workflows), "workflow"), view.Count(len(inv.Clusters), "cluster"),
				view.Count(len(inv.Pools), "pool"))
			return nil
		},
	}
}

func schemaCommand(p *printer) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the inventory's JSON Schema, with which editors complete and check it",
		Long: `Print the inventory's JSON Schema, with which editors complete and check it.
For an editor that uses yaml-language-server, save it beside the inventory, and start the inventory with:

  # yaml-language-server: $schema=rackhand.schema.json`,
		Example: "  rackhand schema > rackhand.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			schema, err := inventory.Schema()
			if err == nil {
				p.out.Printf("%s\n", schema)
			}
			return err
		},
	}
}

func initCommand(g *globalFlags, p *printer) *cobra.Command {
	var preview bool
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a starter inventory; it never overwrites a file",
		Example: "  rackhand init\n  rackhand init -i dc1.yaml",
		Args:    noNodes,
		RunE:    func(*cobra.Command, []string) error { return initialise(g, p, preview) },
	}
	cmd.Flags().BoolVar(&preview, "plan", false, "print what would be done, and change nothing")
	return cmd
}

func initialise(g *globalFlags, p *printer, preview bool) error {
	path := g.path()
	var err error
	switch _, missing := os.Lstat(path); {
	case missing == nil:
		err = fs.ErrExist
	case preview:
	case g.options.ReadOnly:
		return errReadOnly
	default:
		err = writeNew(path, inventory.Starter(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))))
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return refusef("%s exists already; name another file with -i", path)
	case err != nil:
		return fmt.Errorf("can't write the inventory: %w", err)
	case p.json:
		return p.out.Document(struct {
			Version int    `json:"version"`
			Path    string `json:"path"`
			Written bool   `json:"written"`
		}{output.JSONVersion, path, !preview})
	case preview:
		p.out.Printf("Would write a starter inventory to %s.\n", path)
	default:
		p.out.Printf("Wrote %s. Put your servers in it, then run: %s\n", path, g.withInventory("rackhand --plan"))
		p.out.Printf("For completion in your editor, see: rackhand schema --help\n")
	}
	return nil
}

// writeNew makes the file private, as passwords may be written in it.
func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
