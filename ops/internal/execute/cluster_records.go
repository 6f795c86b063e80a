package execute

import (
	"cmp"
	"sync"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// clusterRecords are the records of the clusters, which a run's workers share. The run holds their locks.
type clusterRecords struct {
	mu      sync.Mutex
	records map[string]*fleet.ClusterRecord
}

func newClusterRecords(snap *fleet.Snapshot) *clusterRecords {
	c := &clusterRecords{records: map[string]*fleet.ClusterRecord{}}
	for _, cluster := range snap.Clusters {
		c.records[cluster.Name] = cluster.Record
	}
	return c
}

// get returns nil for a cluster that has no record.
func (c *clusterRecords) get(name string) *fleet.ClusterRecord {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.records[name]
}

// save commits the cluster's record and a node's as one. edit returns nil to delete the cluster's.
func (c *clusterRecords) save(
	node *nodeRecord, name string, edit func(fleet.ClusterRecord) *fleet.ClusterRecord,
) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	record := edit(*cmp.Or(c.records[name], &fleet.ClusterRecord{Name: name}))
	change := store.Change{DropClusters: []string{name}}
	if record != nil {
		change = store.Change{Clusters: []fleet.ClusterRecord{*record}}
	}
	err := node.saveWith(change)
	if err == nil {
		c.records[name] = record
	}
	return err
}

func (c *clusterRecords) drop(node *nodeRecord, name string) error {
	return c.save(node, name, func(fleet.ClusterRecord) *fleet.ClusterRecord { return nil })
}

// saveView pins the cluster's ID and its members as they were just seen.
func (c *clusterRecords) saveView(node *nodeRecord, name string, view fleet.ClusterView) error {
	return c.saveViews(node, map[string]fleet.ClusterView{name: view})
}

// saveViews is saveView for several clusters, in one commit.
func (c *clusterRecords) saveViews(node *nodeRecord, views map[string]fleet.ClusterView) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var records []fleet.ClusterRecord
	for name, view := range views {
		record := *cmp.Or(c.records[name], &fleet.ClusterRecord{Name: name})
		record.ID, record.Members = view.ID, observe.Peers(view)
		records = append(records, record)
	}
	if err := node.saveWith(store.Change{Clusters: records}); err != nil {
		return err
	}
	for _, record := range records {
		c.records[record.Name] = &record
	}
	return nil
}
