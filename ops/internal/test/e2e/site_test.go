package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rackhand/rackhand/internal/test/program"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience bounds every wait for a condition. It is generous, for a loaded machine.
const patience = 90 * time.Second

var (
	binary   string
	withRace bool
)

func TestMain(m *testing.M) {
	flag.StringVar(&binary, "binary", "", "test this rackhand, such as an earlier release, and don't build one")
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	// The stories mostly wait, so more of them can run at once than there are cores.
	_ = flag.Set("test.parallel", "5")
	flag.Parse()
	if binary != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "rackhand-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		binary, err = program.Build(dir, withRace)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building rackhand:", err)
		return 1
	}
	return m.Run()
}

// A site is an inventory, as an operator at a shell meets it.
type site struct {
	t         *testing.T
	inventory string
	env       []string
	// wrap is a command that rackhand runs under, such as one that enters a namespace.
	wrap []string
	// account is who rackhand runs as, if not the test's own user.
	account *syscall.Credential
}

// buffer is output that can be read while it is written.
type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr buffer
	ended          chan struct{}
}

func (s *site) command(args ...string) *exec.Cmd {
	words := append(append(append([]string{}, s.wrap...), binary), args...)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(s.inventory), "RACKHAND_INVENTORY=" + s.inventory,
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}, s.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	return cmd
}

func (s *site) start(args ...string) *process {
	s.t.Helper()
	p := &process{t: s.t, cmd: s.command(args...), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	require.NoError(s.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code is read from its state
		close(p.ended)
	}()
	s.t.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

func (p *process) awaitOutput(text string) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) { assert.Contains(c, p.output(), text) }, patience, 10*time.Millisecond)
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	<-p.ended
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%s:\n%s", strings.Join(p.cmd.Args[1:], " "), p.output())
	return p
}

// run runs rackhand, requires the exit code, and returns all that it printed.
func (s *site) run(code int, args ...string) string {
	s.t.Helper()
	return s.start(args...).exits(code).output()
}

type nodeStatus struct {
	Name, State, Reason, Power, Membership string
	Outdated                               bool
	Pools                                  []string
}

type clusterStatus struct {
	Leader        string
	Name          string
	Voters        int
	HealthyVoters int `json:"healthy_voters"`
	Strangers     []string
}

type status struct {
	Nodes    []nodeStatus
	Clusters []clusterStatus
}

func (s status) node(name string) nodeStatus {
	for _, n := range s.Nodes {
		if n.Name == name {
			return n
		}
	}
	return nodeStatus{}
}

func (s *site) status() (st status) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.start("status", "--json").exits(0).stdout.String()), &st))
	return st
}

// await polls status until the condition holds.
func (s *site) await(what string, holds func(status) bool) status {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		st := s.status()
		if holds(st) {
			return st
		}
		require.True(s.t, time.Now().Before(deadline), "never saw %s; last: %+v", what, st)
	}
}

func (s *site) awaitState(state string, names ...string) status {
	s.t.Helper()
	return s.await(fmt.Sprint(names, " ", state), func(st status) bool {
		for _, name := range names {
			if st.node(name).State != state {
				return false
			}
		}
		return true
	})
}

func (s *site) awaitVoters(voters, healthy int) status {
	s.t.Helper()
	return s.await(fmt.Sprintf("%d of %d voters healthy", healthy, voters), func(st status) bool {
		c := st.Clusters[0]
		// Members count as healthy until they miss a leader that has died, and then have none for a moment.
		for _, n := range st.Nodes {
			if n.Name == c.Leader && n.Power == "off" {
				return false
			}
		}
		return c.Voters == voters && c.HealthyVoters == healthy
	})
}

func (s *site) requireNothingToDo() {
	s.t.Helper()
	s.run(0, "--plan", "--detailed-exitcode")
}

// edit replaces text in the inventory, which must have it.
func (s *site) edit(pairs ...string) {
	s.t.Helper()
	text := read(s.t, s.inventory)
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(s.t, text, pairs[i])
	}
	write(s.t, s.inventory, strings.NewReplacer(pairs...).Replace(text))
}

func (s *site) path(name string) string { return filepath.Join(filepath.Dir(s.inventory), name) }

// read returns "" for a file that doesn't exist.
func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}
