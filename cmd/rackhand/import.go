package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/inventory/importer"
	"github.com/rackhand/rackhand/ops/fleet"
)

func (a *app) importCommand() *cobra.Command {
	var keepSecrets bool
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Print an inventory made from a spreadsheet or another tool's files",
		Long: `Print an inventory made from a spreadsheet's CSV, or from the files of Tinkerbell, Metal3,
OpenShift, Ironic, TripleO, Bifrost or Ansible. Give files that belong together at once; - is
standard input. What can't be carried over is said on standard error.`,
		Example: `  rackhand import servers.csv > inventory.yaml
  rackhand import hardware.yaml machines.yaml secrets.yaml > inventory.yaml
  kubectl get baremetalhosts,secrets -o yaml | rackhand import - > inventory.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("import needs a file, or - for standard input")
			}
			for i, path := range args {
				if slices.Contains(args[:i], path) {
					return fmt.Errorf("%q is named twice", path)
				}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// A read from a terminal or a pipe can't be interrupted.
			var result *importer.Result
			done := make(chan error, 1)
			go func() {
				var err error
				result, err = convert(args, keepSecrets)
				done <- err
			}()
			select {
			case <-cmd.Context().Done():
				return exitInterrupted
			case err := <-done:
				if problems, ok := errors.AsType[inventory.Problems](err); ok {
					a.printNotes(problems)
					return exitUsage
				} else if err != nil {
					return err
				}
				return a.printImport(result)
			}
		},
	}
	cmd.Flags().BoolVar(&keepSecrets, "keep-secrets", false, "print passwords as they are, not as {env: NAME}")
	return cmd
}

func convert(paths []string, keepSecrets bool) (*importer.Result, error) {
	var files []importer.File
	for _, path := range paths {
		if path == "-" {
			files = append(files, importer.File{Name: importer.StandardInput, Content: os.Stdin})
			continue
		}
		f, err := os.Open(path)
		if err != nil {
			return nil, inventory.Problems{
				{File: path, Message: fmt.Sprint("can't be read: ", errors.Unwrap(err)), Fix: "name a readable file"},
			}
		}
		defer f.Close()
		files = append(files, importer.File{Name: path, Content: f})
	}
	return importer.Convert(files, keepSecrets)
}

func (a *app) printNotes(notes inventory.Problems) []string {
	lines := make([]string, len(notes))
	for i, note := range notes {
		lines[i] = fleet.Clean(note.String())
		a.err.Print(lines[i] + "\n")
	}
	return lines
}

func (a *app) printImport(result *importer.Result) error {
	if !a.json {
		a.out.Print(result.YAML)
	}
	notes := a.printNotes(result.Notes)
	a.err.Printf("Imported %s.\n", view.Count(result.Nodes, "node"))
	if !a.json {
		return nil
	}
	return a.out.Document(struct {
		Version   int      `json:"version"`
		Inventory string   `json:"inventory"`
		Notes     []string `json:"notes"`
	}{output.JSONVersion, result.YAML, notes})
}
