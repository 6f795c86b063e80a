package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/inventory/importer"
	"github.com/rackhand/rackhand/ops/fleet"
)

func importCommand(p *printer) *cobra.Command {
	var options importer.Options
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Print an inventory made from a spreadsheet or another tool's files",
		Long: `Print an inventory made from a spreadsheet (.xlsx or CSV), or from the files of NetBox, Tinkerbell,
Metal3, OpenShift, Ironic, TripleO, Bifrost or Ansible. Give files that belong together at once; - is
standard input. What can't be carried over is said on standard error.

The keys of --map are name, address, mac, rack, slot, firmware, hardware.serial, labels, labels.NAME,
bmc.address, bmc.redfish, bmc.port, bmc.protocol, bmc.system, bmc.user, bmc.password, ssh.user,
ssh.port, ssh.password, disk.path, disk.serial, disk.wwn, and none to leave a column out.`,
		Example: `  rackhand import servers.csv > inventory.yaml
  rackhand import delivery.xlsx --map 'Mgmt IP=bmc.address' --label Owner > inventory.yaml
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
				result, err = convert(args, options)
				done <- err
			}()
			select {
			case <-cmd.Context().Done():
				return exitInterrupted
			case err := <-done:
				if problems, ok := errors.AsType[inventory.Problems](err); ok {
					p.printNotes(problems)
					return exitUsage
				} else if err != nil {
					return err
				}
				return p.printImport(result)
			}
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.KeepSecrets, "keep-secrets", false, "print passwords as they are, not as {env: NAME}")
	flags.Var((*command.Repeated)(&options.Map), "map",
		"say what a column or variable holds, as `COLUMN=KEY`; may be repeated")
	flags.Var((*command.Repeated)(&options.Label), "label",
		"keep a `COLUMN` or variable as a label; may be repeated")
	flags.Var((*command.Repeated)(&options.Sheets), "sheet",
		"read the sheet of a workbook with this `NAME`; may be repeated")
	return cmd
}

func convert(paths []string, options importer.Options) (*importer.Result, error) {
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
	return importer.ConvertWith(files, options)
}

func (p *printer) printNotes(notes inventory.Problems) []string {
	lines := make([]string, len(notes))
	for i, note := range notes {
		lines[i] = fleet.Clean(note.String())
		p.err.Print(lines[i] + "\n")
	}
	return lines
}

func (p *printer) printImport(result *importer.Result) error {
	if !p.json {
		p.out.Print(result.YAML)
	}
	notes := p.printNotes(result.Notes)
	p.err.Printf("Imported %s.\n", view.Count(result.Nodes, "node"))
	if !p.json {
		return nil
	}
	return p.out.Document(struct {
		Version   int      `json:"version"`
		Inventory string   `json:"inventory"`
		Notes     []string `json:"notes"`
	}{output.JSONVersion, result.YAML, notes})
}
