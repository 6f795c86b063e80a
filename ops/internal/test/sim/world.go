// Package sim runs the real loop, planner, executor and store against machines, clusters and pools that exist only
// in memory. Use it inside a testing/synctest bubble, whose fake clock makes every wait instant.
//
// The world judges what rackhand does to it (judge.go), by its own state and by what the operator confirmed.
// It never goes by rackhand's records.
package sim

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// Options are the ways in which one site differs from another.
type Options struct {
	// StartsAtBoot says that a member's service starts with its machine.
	StartsAtBoot bool
	// HidesIdentity says that logins can't read the machine's UUID or serial.
	HidesIdentity bool
	// PoolChecks says that the pool has health checks of its own, as a load balancer has and DNS hasn't.
	PoolChecks bool
}

// World is one site. Its exported methods may be called while rackhand runs.
type World struct {
	Options
	t   testing.TB
	dir string

	mu        sync.Mutex
	machines  []*Machine
	discs     []*disc
	instances []*instance
	pool      poolState
	// kubeconfig is the cluster whose login kubeadm's driver has written, if any.
	kubeconfig *instance
	lastID     int
	// meant says which machine the operator means by each of the inventory's names.
	meant map[string]*Machine
	// lastAccident is when something last happened that rackhand could not have foreseen.
	lastAccident time.Time
	// lastPowerCommand is when an operator last stopped a machine without draining it.
	lastPowerCommand time.Time
	// started has, for each command, the machines that have begun it. ranLocally has the IDs of local commands.
	started    map[string][]*Machine
	ranLocally map[string]bool
	log        []string
	violations []string
	stores     int
}

// New returns a world with no machines. It keeps its files in dir.
func New(t testing.TB, dir string, opts Options) *World {
	return &World{
		Options: opts, t: t, dir: dir, pool: poolState{in: map[*Machine]bool{}, known: map[*Machine]bool{}},
		started: map[string][]*Machine{}, ranLocally: map[string]bool{},
	}
}

// SetInventory writes the inventory's file. meant is the machine that the operator has in mind for each name,
// which a mistake in the file doesn't change.
func (w *World) SetInventory(text string, meant map[string]*Machine) {
	require.NoError(w.t, os.WriteFile(w.inventoryPath(), []byte(text), 0o600))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.meant = maps.Clone(meant)
}

func (w *World) inventoryPath() string { return filepath.Join(w.dir, "dc1.yaml") }

func (w *World) storePath() string { return filepath.Join(w.dir, fmt.Sprint("store", w.stores)) }

// Accident changes the world behind rackhand's back.
func (w *World) Accident(what string, change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logf("ACCIDENT %s", what)
	w.lastAccident = time.Now()
	change()
}

// LoseStore gives later runs a new, empty store.
func (w *World) LoseStore() {
	w.Accident("the store is lost", func() {
		w.stores++
		for _, m := range w.machines {
			m.forgetPromises()
		}
	})
}

// EditRecord changes a node's record, as a run that stopped at some point would have left it.
func (w *World) EditRecord(name string, edit func(*fleet.Record)) {
	s, err := store.Open(w.storePath())
	require.NoError(w.t, err)
	defer s.Close()
	ctx := context.Background()
	lease, err := s.Lock(ctx, fleet.Holder{}, []store.Key{store.NodeKey(name)})
	require.NoError(w.t, err)
	record := s.Latest(ctx).Nodes[name].Clone()
	record.Name = name
	edit(&record)
	require.NoError(w.t, lease.Save(ctx, store.Change{Nodes: []fleet.Record{record}}))
}

// Note adds a line to the story.
func (w *World) Note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logf(format, args...)
}

func (w *World) logf(format string, args ...any) {
	w.log = append(w.log, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// Story is all that has happened, a line at a time.
func (w *World) Story() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.log, "\n")
}

// Violations are the promises that rackhand has broken.
func (w *World) Violations() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.violations)
}

func (w *World) newID(prefix string) string {
	w.lastID++
	return fmt.Sprint(prefix, w.lastID)
}

// later changes the world after a while, unless the machine has been reset by then.
func (w *World) later(m *Machine, d time.Duration, change func()) {
	boot := m.boots
	time.AfterFunc(d, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if m.boots == boot && m.on {
			change()
		}
	})
}

// machineAt finds a machine by the address of its host or its BMC. It returns nil if there is none.
func (w *World) machineAt(address string) *Machine {
	for _, m := range w.machines {
		if address == m.Address || address == m.BMC || address == m.BMCName {
			return m
		}
	}
	return nil
}
