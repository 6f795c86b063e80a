package observe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// A serviceReader asks the clusters and pools.
type serviceReader struct {
	site
	expiries expiries

	membersMu sync.Mutex
	// members is each cluster's latest list, so that a removed member is asked no more.
	members map[string]fleet.ClusterView
}

// services is what the clusters and pools said at one time. The zero value means that none was asked.
type services struct {
	at       time.Time
	clusters map[string]fleet.ClusterView
	pools    map[string]fleet.Pool
}

func (s services) hasMember(n *inventory.Node, record fleet.Record) bool {
	view := s.clusters[n.Cluster.Name]
	return view.Answered && MemberKey(n, record, n.Cluster.Name).Find(view.Members) != nil
}

// MemberKey is what identifies the node among a cluster's members.
func MemberKey(n *inventory.Node, record fleet.Record, cluster string) fleet.MemberKey {
	key := fleet.MemberKey{Name: n.Member.Name, Address: n.Member.Address, Host: n.Address}
	if seat := record.Seat; seat != nil && seat.Cluster == cluster {
		key.ID = seat.MemberID
	}
	return key
}

func (o *Observer) observeServices(ctx context.Context, state *store.State, depth Depth) (svc services) {
	linked := o.whileConnected(ctx, func() { svc = o.askServices(ctx, state, depth) })
	o.mu.Lock()
	defer o.mu.Unlock()
	if linked && ctx.Err() == nil && svc.at.After(o.services.at) {
		o.services = svc
	}
	return svc
}

func (o *serviceReader) askServices(ctx context.Context, state *store.State, depth Depth) services {
	svc := services{at: time.Now(), clusters: map[string]fleet.ClusterView{}, pools: map[string]fleet.Pool{}}
	var (
		wg sync.WaitGroup
		mu sync.Mutex
	)
	for name := range o.inv.Clusters {
		wg.Go(func() {
			view := o.Cluster(ctx, name, clusterRecord(state, name))
			if reader, ok := o.drivers.Clusters[name].(cluster.CertificateReader); ok && depth&Expiry != 0 {
				o.expiries.refresh(ctx, name, reader, view)
			}
			mu.Lock()
			defer mu.Unlock()
			svc.clusters[name] = view
		})
	}
	for name := range o.inv.Pools {
		wg.Go(func() {
			entries, err := o.Pool(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			svc.pools[name] = fleet.Pool{Name: name, Answered: err == nil, Problem: o.problem(err), Entries: entries}
		})
	}
	wg.Wait()
	return svc
}

func clusterRecord(state *store.State, name string) *fleet.ClusterRecord {
	if record, ok := state.Clusters[name]; ok {
		return &record
	}
	return nil
}

// Known gathers what a driver needs to find a cluster. The record may be nil.
func (o *serviceReader) Known(name string, record *fleet.ClusterRecord) cluster.Known {
	var known cluster.Known
	if record != nil {
		known.ID, known.Token, known.Members = record.ID, record.Token, record.Members
	}
	o.membersMu.Lock()
	last, ok := o.members[name]
	o.membersMu.Unlock()
	if ok && known.ID != "" && last.ID == known.ID {
		known.Members = Peers(last)
	}
	for _, n := range o.inv.Nodes {
		if c := n.Cluster; c != nil && (c.Name == name || c.Etcd == name && n.Member.Role != inventory.Worker) {
			known.Addresses = append(known.Addresses, n.Member.Address)
			if n.Member.Role != inventory.Worker {
				known.Voters = append(known.Voters, n.Member.Address)
			}
		}
	}
	return known
}

// Peers is a view's member list, as it is recorded.
func Peers(view fleet.ClusterView) []fleet.Peer {
	peers := make([]fleet.Peer, len(view.Members))
	for i, m := range view.Members {
		peers[i] = m.Peer
	}
	return peers
}

// Cluster asks one cluster of the inventory now.
func (o *serviceReader) Cluster(ctx context.Context, name string, record *fleet.ClusterRecord) fleet.ClusterView {
	view := o.drivers.Clusters[name].Observe(ctx, o.Known(name, record))
	for i := range view.Members {
		m := &view.Members[i]
		m.Name, m.Address, m.Reason = o.text.Sanitize(m.Name), fleet.Clean(m.Address), o.text.Sanitize(m.Reason)
	}
	if p := view.Problem; p != nil {
		view.Problem = &fleet.Problem{Reason: o.text.Sanitize(p.Reason), Lasting: p.Lasting}
	}
	if view.Answered {
		o.membersMu.Lock()
		defer o.membersMu.Unlock()
		o.members[name] = view
	}
	return view
}

// Member is the node as a cluster driver takes it, able to be asked but not changed.
func (o *serviceReader) Member(n *inventory.Node) cluster.Node {
	return cluster.Node{
		Name: n.Member.Name, Address: n.Member.Address, Worker: n.Member.Role == inventory.Worker,
		Progress: func(string) {}, Conceal: o.inv.Conceal,
		Host: n.Address,
		Ask: func(ctx context.Context, script string, env map[string]string) (string, error) {
			return o.drivers.SSH.Host(n).Output(ctx, script, env)
		},
	}
}

// clusters lists those of the inventory and those that are only on record, since guards need both.
func (o *serviceReader) clusters(state *store.State, svc services) []*fleet.Cluster {
	names := slices.AppendSeq(slices.Collect(maps.Keys(o.inv.Clusters)), maps.Keys(state.Clusters))
	slices.Sort(names)
	var clusters []*fleet.Cluster
	for _, name := range slices.Compact(names) {
		c := &fleet.Cluster{Name: name, Record: clusterRecord(state, name), ClusterView: svc.clusters[name]}
		c.Members, c.Certificates = slices.Clone(c.Members), o.expiries.of(name)
		c.CertificatesAt = o.expiries.reading(name).at
		if def := o.inv.Clusters[name]; def != nil {
			c.Given = !cluster.TraitsOf(def).CanCreate
			c.Recoverable = cluster.TraitsOf(def).CanRecover
			// While its etcd can't be counted, the control plane's own majority stands in.
			if def.Etcd == "" || svc.clusters[def.Etcd].Answered {
				c.Floor = Floor(def)
			}
		} else {
			c.Problem = &fleet.Problem{
				Reason: "cluster " + name + " is on record, but no longer in the inventory. If it was renamed, adopt its nodes", Lasting: true,
			}
		}
		if _, asked := svc.clusters[name]; !asked && c.Record != nil {
			for _, peer := range c.Record.Members {
				c.Members = append(c.Members, fleet.Member{Peer: peer})
			}
		}
		clusters = append(clusters, c)
	}
	return clusters
}

// Floor is how many healthy voters a cluster needs, or zero for a majority.
func Floor(c *inventory.Cluster) int {
	if c.Etcd != "" {
		return 1 // an API server; the votes are counted in etcd
	}
	return c.MinMembers
}
