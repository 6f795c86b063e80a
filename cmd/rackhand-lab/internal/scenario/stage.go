package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/examples/lab"
)

const (
	// patience bounds every wait. It is generous, for a loaded machine.
	patience = 90 * time.Second
	width    = 80
)

// A stage is where a story runs. As in a test, a method that fails ends the story and doesn't return.
type stage struct {
	*lab.Rack
	ctx        context.Context
	cancel     context.CancelCauseFunc
	rackhand   string
	background sync.WaitGroup // all of it ends with ctx
	checks     int

	mu  sync.Mutex
	out io.Writer
}

// A failure unwinds a story as far as perform.
type failure struct{ err error }

func perform(ctx context.Context, rack *lab.Rack, rackhand string, out io.Writer, story func(*stage)) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &stage{Rack: rack, ctx: ctx, cancel: cancel, rackhand: rackhand, out: out}
	defer func() {
		cause := context.Cause(ctx) // if there is one, the failure is only its effect
		cancel(nil)
		s.background.Wait()
		switch r := recover().(type) {
		case nil:
		case failure:
			err = cmp.Or(cause, r.err)
		default:
			panic(r)
		}
	}()
	story(s)
	return nil
}

func (s *stage) fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (s *stage) must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (s *stage) print(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := io.WriteString(s.out, text); err != nil {
		s.cancel(err)
	}
}

// say opens an act.
func (s *stage) say(text string) {
	s.print("\n# " + strings.ReplaceAll(ansi.Wordwrap(text, width-2, ""), "\n", "\n# ") + "\n")
}

// check prints a promise that was kept, or fails with what was seen in its place.
func (s *stage) check(promise string, kept bool, seen any) {
	if !kept {
		s.fail("expected that %s, but saw: %+v", promise, seen)
	}
	s.checks++
	s.print("ok: " + promise + "\n")
}

// await calls try until it succeeds.
func (s *stage) await(what string, try func() error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		s.must(s.ctx.Err())
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			s.fail("waited %s for %s: %w", patience, what, err)
		}
	}
}

// fault switches a fault, and shows the command that would.
func (s *stage) fault(node, name string, on bool) {
	position := "off"
	if on {
		position = "on"
	}
	s.print(fmt.Sprintf("$ rackhand-lab fault %s %s %s\n", node, name, position))
	s.must(s.SetFault(node, name, on))
}

// inventoryFile names a file in the inventory's folder.
func (s *stage) inventoryFile(name string) string {
	return filepath.Join(filepath.Dir(s.Inventory()), name)
}

// read returns "" for a file that doesn't exist.
func (s *stage) read(path string) string {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		s.must(err)
	}
	return string(data)
}

// checkTraces checks which steps have run on each of the nodes, and how often.
func (s *stage) checkTraces(promise, want string, nodes ...string) {
	kept, seen := true, map[string][]string{}
	for _, node := range nodes {
		seen[node] = strings.Fields(s.read(s.Path(node, "/root/trace")))
		kept = kept && slices.Equal(seen[node], strings.Fields(want))
	}
	s.check(promise, kept, seen)
}

// checkPowered checks that exactly these nodes are on.
func (s *stage) checkPowered(promise string, want ...string) {
	on := slices.DeleteFunc(s.Nodes(), func(node string) bool { return !s.Powered(node) })
	s.check(promise, sameNames(on, want), fmt.Sprint("power on ", on))
}

// checkPowerOns checks that each BMC was asked so many times to power on, and for no other change.
func (s *stage) checkPowerOns(promise string, want int) {
	kept, seen := true, map[string]lab.Stats{}
	for _, node := range s.Nodes() {
		stats := s.Stats(node)
		seen[node], kept = stats, kept && stats.PowerOns == want && stats.PowerOffs+stats.Cycles == 0
	}
	s.check(promise, kept, seen)
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
