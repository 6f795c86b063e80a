// Package observe asks the drivers how things stand, and builds snapshots. It changes nothing.
package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/content"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/redact"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// Depth says what to look at.
type Depth uint

// The things to look at.
const (
	BMC         Depth = 1 << iota // power and identity
	Host                          // SSH, and what the system says of itself
	Health                        // the workflow's checks
	Services                      // clusters and pools
	Preflight                     // what steps will need: logins, cluster data
	HostKey                       // the key on offer, with no login
	Certificate                   // the one that a Redfish BMC shows, with no login
	Hardware                      // sensors, events and the product, for as long as the BMC time-out
	AllHardware                   // the same, for as long as a slow BMC needs
	Survey                        // the network cards and drives, by the BMC
	Settings                      // the BIOS attributes and firmware versions that the inventory names
	Files                         // this machine's files that configure steps use; Health includes it
	Account                       // as BMC, but with whichever of two passwords works, and what a change depends on
	Expiry                        // with Services: when the clusters' certificates expire

	Status = BMC | Host | Health | Services
)

// These bound the probes under way. A BMC probe is a few datagrams; an SSH probe holds a socket.
const (
	maxProbes    = 2048
	maxSSHProbes = 128
)

// A site is what is looked at, and the means to reach it.
type site struct {
	inv     *inventory.Inventory
	drivers driver.Set
	text    redact.Redactor
}

// Observer looks at one inventory's fleet, and remembers what it saw last.
type Observer struct {
	site
	*serviceReader
	store   *store.Store
	wants   []fleet.Want
	sshSlot chan struct{}
	// indexes gives each node's place in the inventory.
	indexes  func() map[string]int
	focus    atomic.Pointer[[]int]
	files    atomic.Pointer[content.Files]
	accounts accounts
	logins   *loginNotes // nil unless rejections are remembered
	mu       sync.Mutex
	seen     map[string]fleet.Seen
	services services
	// resolved has the IP addresses of BMCs' host names.
	resolved map[string]string
}

// New returns an observer. It does no I/O.
func New(inv *inventory.Inventory, s *store.Store, drivers driver.Set) *Observer {
	at := site{inv, drivers, inv.Redact}
	o := &Observer{
		site: at, serviceReader: &serviceReader{site: at, members: map[string]fleet.ClusterView{}},
		store: s, sshSlot: make(chan struct{}, maxSSHProbes),
		seen: map[string]fleet.Seen{}, resolved: map[string]string{},
	}
	o.files.Store(&content.Files{})
	o.indexes = sync.OnceValue(func() map[string]int {
		places := make(map[string]int, len(inv.Nodes))
		for i, n := range inv.Nodes {
			places[n.Name] = i
		}
		return places
	})
	for _, n := range inv.Nodes {
		o.wants = append(o.wants, Want(n))
	}
	return o
}

// Files gives the files that steps use, as they are now.
func (o *Observer) Files() *content.Files {
	files := o.files.Load().Current()
	o.files.Store(files)
	return files
}

// Want extracts what a node's state depends on.
func Want(n *inventory.Node) fleet.Want {
	w := fleet.Want{
		Address: n.Address, MemberName: n.Member.Name, MemberAddress: n.Member.Address,
		SSH: usesSSH(n), Installs: n.Workflow.Installs(),
		Serial: n.Hardware.Serial, BIOS: n.Hardware.BIOS, Firmware: n.Hardware.Firmware,
	}
	if n.BMC != nil {
		w.BMC = n.BMC.Address
	}
	if n.Cluster != nil {
		w.Cluster = n.Cluster.Name
	}
	for _, p := range n.Pools {
		w.Pools = append(w.Pools, p.Name)
	}
	if n.Workflow != nil {
		for _, s := range n.Workflow.Provision {
			w.Steps, w.Titles = append(w.Steps, s.Key), append(w.Titles, fleet.Clean(s.Title))
		}
	}
	return w
}

// usesSSH is false for a node that is only ever switched on and off, whose owner may have no login.
func usesSSH(n *inventory.Node) bool {
	return n.Address != "" && (n.Workflow != nil || n.Cluster != nil || n.BMC == nil)
}

func (o *Observer) observeOnce(
	ctx context.Context, nodes []*inventory.Node, depth Depth, own []store.Key,
) (*fleet.Snapshot, error) {
	state, err := o.store.Load(ctx)
	if err != nil {
		return nil, err
	}
	// The clusters and pools are asked beside the nodes. svc waits for their answers.
	var answers services
	answered := make(chan struct{})
	svc := func() services {
		<-answered
		return answers
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(answered)
		if depth&Services != 0 {
			answers = o.observeServices(ctx, state, depth)
		}
	})
	results := make([]fleet.Seen, len(nodes))
	hardware := make([]*fleet.Hardware, len(nodes))
	slots := make(chan struct{}, maxProbes)
	for i, n := range nodes {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			results[i] = o.probe(ctx, n, state.Nodes[n.Name], depth)
			if depth&Preflight != 0 {
				o.preflight(ctx, n, state.Nodes[n.Name], &results[i], svc)
			}
			if depth&Settings != 0 && (results[i].BMC.OK || n.BMC == nil) {
				results[i].Settings = o.readSettings(ctx, n)
			}
			if depth&(Hardware|AllHardware) != 0 && results[i].BMC.OK {
				hardware[i] = o.observeHardware(ctx, n, depth)
			}
		})
	}
	wg.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	seen := make(map[string]fleet.Seen, len(nodes))
	for i, n := range nodes {
		seen[n.Name] = results[i]
		if depth&Status == Status {
			o.remember(n.Name, results[i])
		}
	}
	if len(own) > 0 {
		others := *state
		others.Locks = maps.Clone(state.Locks)
		for _, key := range own {
			delete(others.Locks, key)
		}
		state = &others
	}
	var files *content.Files
	if depth&(Health|Files) != 0 {
		files = o.Files()
	}
	snap := o.build(state, seen, svc(), files)
	for i, n := range nodes {
		snap.Node(n.Name).Hardware = hardware[i].Silenced(state.Nodes[n.Name].Ack).With(results[i])
	}
	return snap, nil
}

func (o *Observer) remember(name string, seen fleet.Seen) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !seen.At.Before(o.seen[name].At) {
		seen.Settings = cmp.Or(seen.Settings, o.seen[name].Settings)
		o.seen[name] = seen
	}
}

// build makes a snapshot that shares nothing changeable with its inputs. With nil files it shows no drift.
func (o *Observer) build(
	state *store.State, seen map[string]fleet.Seen, svc services, files *content.Files,
) *fleet.Snapshot {
	snap := fleet.Snapshot{At: time.Now(), Store: o.store.Name(), StoreID: state.ID, Link: o.drivers.Link.Status()}
	snap.ServicesAt = svc.at
	snap.Nodes = make([]*fleet.Node, len(o.inv.Nodes))
	for i, n := range o.inv.Nodes {
		// Each is allocated by itself. One block for a large fleet takes the heap past the garbage collector's goal at a
		// stroke, and every goroutine that allocates, the console's too, then waits for the collection to end.
		node := &fleet.Node{Name: n.Name, Want: o.wants[i], Record: state.Nodes[n.Name], Seen: seen[n.Name]}
		if files != nil {
			node.Want.Configure = files.Configure(n)
		}
		if holder, ok := state.Locks[store.NodeKey(n.Name)]; ok {
			node.Holder = new(holder)
		}
		snap.Nodes[i] = node
	}
	for name, record := range state.Nodes {
		if o.inv.Node(name) == nil {
			snap.Orphans = append(snap.Orphans, record)
		}
	}
	slices.SortFunc(snap.Orphans, func(a, b fleet.Record) int { return strings.Compare(a.Name, b.Name) })
	snap.Clusters, snap.Pools = o.clusters(state, svc), o.pools(svc)
	return fleet.NewSnapshot(snap)
}

func (s site) problem(err error) *fleet.Problem { return fault.Problem(err, s.text) }
