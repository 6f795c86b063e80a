package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/content"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/plan"
)

const (
	// maxDiffed is the size up to which a file is compared.
	maxDiffed = 256 << 10
	// maxDiffReads bounds the nodes that are asked at once.
	maxDiffReads = 64
	// noFile is readFile's exit status for a file that isn't there.
	noFile = 44
)

var readFile = fmt.Sprintf(`[ -f "$rh_file" ] || exit %d; head -c %d <"$rh_file"`, noFile, maxDiffed+1)

// diffUploads compares what the plan will upload to nodes that are in service with what they hold now,
// so that a change by hand which is about to be lost shows too.
func diffUploads(ctx context.Context, cfg execute.Config) []plan.Diff {
	byNode := map[string][]inventory.Step{}
	for _, s := range cfg.Plan.Steps {
		if bind := s.Binding; bind.Kind == inventory.StepUpload && bind.InService && !bind.InMemory {
			byNode[s.Node] = append(byNode[s.Node], execute.Definition(cfg.Inventory, s))
		}
	}
	if len(byNode) == 0 {
		return nil
	}
	names := cfg.Plan.Nodes()
	found := make([][]plan.Diff, len(names))
	var wg sync.WaitGroup
	slots := make(chan struct{}, maxDiffReads)
	for i, name := range names {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			for _, def := range byNode[name] {
				d := plan.Diff{Path: def.Upload.To, Nodes: []string{name}}
				d.Lines, d.Reason = diffUpload(ctx, cfg, cfg.Inventory.Node(name), def)
				found[i] = append(found[i], d)
			}
		})
	}
	wg.Wait()
	return foldDiffs(slices.Concat(found...))
}

// diffUpload returns neither lines nor a reason if the file stays as it is.
func diffUpload(
	ctx context.Context, cfg execute.Config, n *inventory.Node, def inventory.Step,
) (lines []string, reason string) {
	seen := cfg.Snapshot.Node(n.Name)
	switch {
	case content.HasSecrets(def), slices.Contains(seen.Record.SecretFiles, def.Upload.To):
		return nil, "it holds secrets"
	case def.Upload.Mode&0o044 == 0:
		return nil, "only its owner may read it"
	case !seen.Seen.SSH.OK:
		return nil, "the node can't be asked"
	}
	next, err := readUpload(cfg.Files, n, def)
	if why := whyNoDiff(next); err == nil && why != "" {
		return nil, why
	}
	var now string
	if err == nil {
		now, err = readOnNode(ctx, cfg, n, def.Upload.To)
	}
	switch {
	case err != nil:
		return nil, "it can't be read: " + fleet.Clean(cfg.Inventory.Redact(err.Error()))
	case now == next:
		return nil, ""
	case whyNoDiff(now) != "":
		return nil, whyNoDiff(now)
	}
	if lines = unifiedDiff(cfg.Inventory.Redact(now), cfg.Inventory.Redact(next)); len(lines) == 0 {
		return nil, "it differs only in a secret"
	}
	return lines, ""
}

func unifiedDiff(now, next string) (lines []string) {
	for line := range strings.Lines(udiff.Unified("", "", now, next)) {
		lines = append(lines, fleet.Clean(strings.TrimSuffix(line, "\n")))
	}
	return lines[min(2, len(lines)):] // after the two lines that name the files
}

func readUpload(files *content.Files, n *inventory.Node, def inventory.Step) (string, error) {
	file, err := files.Upload(def, n, nil)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxDiffed+1))
	return string(text), err
}

func readOnNode(ctx context.Context, cfg execute.Config, n *inventory.Node, path string) (string, error) {
	bounded, cancel := context.WithTimeout(ctx, n.Timeouts.SSH)
	defer cancel()
	text, err := cfg.Drivers.SSH.Host(n).Output(bounded, readFile, map[string]string{"rh_file": path})
	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case exited && exit.Status == noFile:
		return "", nil
	case err != nil && bounded.Err() != nil:
		return "", fmt.Errorf("no answer within %s (timeouts.ssh)", n.Timeouts.SSH)
	}
	return text, err
}

func whyNoDiff(text string) string {
	switch {
	case len(text) > maxDiffed:
		return fmt.Sprintf("it is larger than %d KiB", maxDiffed>>10)
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return "it is not text"
	case strings.Contains(text, "PRIVATE KEY-----"):
		return "it holds a private key"
	}
	return ""
}

// foldDiffs joins the nodes on which the same lines change, whatever stands around those.
func foldDiffs(diffs []plan.Diff) (folded []plan.Diff) {
	at := map[string]int{}
	for _, d := range diffs {
		if len(d.Lines) == 0 && d.Reason == "" {
			continue
		}
		changed := slices.DeleteFunc(slices.Clone(d.Lines), func(line string) bool {
			return !strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "-")
		})
		key := strings.Join(append(changed, d.Path, d.Reason), "\n")
		if i, known := at[key]; known {
			folded[i].Nodes = slices.Compact(append(folded[i].Nodes, d.Nodes...))
		} else {
			at[key], folded = len(folded), append(folded, d)
		}
	}
	slices.SortStableFunc(folded, func(a, b plan.Diff) int { return strings.Compare(a.Path, b.Path) })
	return folded
}
