package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/inventory/importer"
	"github.com/rackhand/rackhand/ops"
)

// defaultScanRate keeps the addresses that ARP is still asking for, 3 s each, within the 1,024 that Linux has room for.
// Beyond that it drops packets, and says nothing.
const defaultScanRate = 250

type scanRun struct {
	*app
	request     ops.ScanRequest
	match, user string
}

func scanCommand(a *app) *cobra.Command {
	s := &scanRun{app: a}
	cmd := &cobra.Command{
		Use:   "scan CIDR...",
		Short: "Find BMCs in ranges of addresses, and print an inventory of them",
		Long: `Find BMCs by IPMI's presence ping and the Redfish root, and print an inventory of them.
It sends no password, and needs no inventory; if there is one, it goes through its jump host.
What could not be matched or carried over is said on standard error.`,
		Example: `  rackhand scan 198.51.100.0/24
  rackhand scan 198.51.100.0/24 --match delivery.csv > inventory.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if s.match == "" && cmd.Flags().Changed("match") {
				return usagef("--match names no file")
			}
			s.request.Ranges = args
			return s.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.match, "match", "",
		"join the BMCs to the rows of a vendor's .xlsx or CSV `FILE`, by serial or BMC MAC")
	flags.StringVar(&s.user, "user", "", "write `NAME` as bmc.user, where the sheet has none")
	flags.Uint16Var(&s.request.IPMIPort, "ipmi-port", 623, "ping this UDP `PORT`; 0 leaves IPMI out")
	flags.Uint16Var(&s.request.RedfishPort, "redfish-port", 443, "ask this TCP `PORT`; 0 leaves Redfish out")
	flags.IntVar(&s.request.Rate, "rate", defaultScanRate, "start on at most `N` addresses a second")
	flags.DurationVar(&s.request.Wait, "wait", 2*time.Second, "take an address for silent after this `TIME`")
	return cmd
}

func (s *scanRun) run(ctx context.Context) error {
	sheet, err := s.readSheet()
	if err != nil {
		return s.reportProblems(err)
	}
	inv, err := s.inventoryIfAny()
	if err != nil {
		return err
	}
	var notes inventory.Problems
	s.request.Begin = func(addresses int, throughJump bool) {
		s.err.Printf("Addresses to scan: %d.\n", addresses)
		if throughJump {
			notes = append(notes, inventory.Problem{
				File: "scan", Message: "it went through the jump host of " + s.path(),
				Fix: "give the new inventory that jump too",
			})
		}
	}
	bmcs, doubts, err := ops.Scan(ctx, inv, s.options, s.request)
	if err != nil {
		return err
	}
	for _, doubt := range doubts {
		notes = append(notes, inventory.Problem{File: "scan", Message: doubt})
	}
	result := &importer.Result{}
	if len(bmcs) > 0 {
		if result, err = importer.FromScan(bmcs, sheet, s.user); err != nil {
			return s.reportProblems(err)
		}
	}
	return s.print(bmcs, result.YAML, append(notes, result.Notes...))
}

func (s *scanRun) reportProblems(err error) error {
	if problems, ok := errors.AsType[inventory.Problems](err); ok {
		s.printNotes(problems)
		return exitUsage
	}
	return err
}

// readSheet comes before the scan, so that a mistake in the file costs no wait.
func (s *scanRun) readSheet() (*importer.Sheet, error) {
	if s.match == "" {
		return nil, nil
	}
	if info, err := os.Stat(s.match); s.match == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, usagef("--match needs a file that stays, since the inventory will read the passwords from it")
	}
	f, err := os.Open(s.match)
	if err != nil {
		return nil, inventory.Problems{
			{File: s.match, Message: fmt.Sprint("can't be read: ", errors.Unwrap(err)), Fix: "name a readable file"},
		}
	}
	defer f.Close()
	return importer.ReadSheet(importer.File{Name: s.match, Content: f})
}

// inventoryIfAny takes an empty file for none, since "scan > inventory.yaml" makes one before rackhand starts.
// One that is there must be valid: it may name a jump host, without which these addresses are other machines'.
func (s *scanRun) inventoryIfAny() (*inventory.Inventory, error) {
	info, err := os.Stat(s.path())
	named := s.file != "" || os.Getenv("RACKHAND_INVENTORY") != ""
	missing := errors.Is(err, fs.ErrNotExist) && !named
	empty := err == nil && info.Mode().IsRegular() && info.Size() == 0
	if s.options.NoJump || missing || empty {
		return nil, nil
	}
	return inventory.Load(s.path())
}

func (s *scanRun) print(bmcs []importer.BMC, text string, notes inventory.Problems) error {
	if !s.json {
		s.out.Print(text)
	}
	lines := s.printNotes(notes)
	matched := 0
	for _, b := range bmcs {
		if b.Line != 0 {
			matched++
		}
	}
	switch {
	case len(bmcs) == 0:
		s.err.Print("No BMC answered. Check the range, and that UDP and TCP can get there from here.\n")
	case s.match != "":
		s.err.Printf("Found %s, and matched %d.\n", view.Count(len(bmcs), "BMC"), matched)
	default:
		s.err.Printf("Found %s.\n", view.Count(len(bmcs), "BMC"))
	}
	if s.json {
		err := s.out.Document(struct {
			Version   int            `json:"version"`
			BMCs      []importer.BMC `json:"bmcs"`
			Inventory string         `json:"inventory"`
			Notes     []string       `json:"notes"`
		}{output.JSONVersion, output.List(bmcs), text, lines})
		if err != nil {
			return err
		}
	}
	if len(bmcs) == 0 {
		return exitFailed
	}
	return nil
}
