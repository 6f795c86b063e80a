package metrics

import (
	"slices"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
)

func ofClusters(samples func(*page, *fleet.Cluster)) func(*page) {
	return func(p *page) {
		for _, c := range p.Snapshot.Clusters {
			samples(p, c)
		}
	}
}

// counted leaves out a cluster that didn't answer, whose members are only the last known ones.
func counted(count func(view.Cluster) int) func(*page) {
	return ofClusters(func(p *page, c *fleet.Cluster) {
		if c.Answered {
			p.add(float64(count(view.OfCluster(p.Snapshot, c))), "cluster", c.Name)
		}
	})
}

func serviceFamilies() []family {
	return []family{
		{"cluster_up", "Whether the cluster gave its member list.", ofClusters(func(p *page, c *fleet.Cluster) {
			if c.Answered || view.OfCluster(p.Snapshot, c).Condition == view.NoAnswer {
				p.addBool(c.Answered, "cluster", c.Name)
			}
		})},
		{"cluster_voters", "How many members vote.", counted(func(v view.Cluster) int { return v.Voters })},
		{"cluster_healthy_voters", "How many voters are healthy.",
			counted(func(v view.Cluster) int { return v.Healthy })},
		{"cluster_quorum", "How many healthy voters the cluster needs.",
			counted(func(v view.Cluster) int { return v.Quorum })},
		{"cluster_can_lose", "How many more voters the quorum guard would let stop.", ofClusters(canLose)},
		{"cluster_unknown_members", "How many members the inventory doesn't have.",
			counted(func(v view.Cluster) int { return len(v.Unknown) })},
		{"cluster_certificate_expiry_timestamp_seconds", "When the certificate expires.", ofClusters(expiries)},
		{"cluster_reading_age_seconds", "How old that reading of the cluster is.",
			ofClusters(func(p *page, c *fleet.Cluster) {
				p.addAge(p.Snapshot.ServicesAt, "cluster", c.Name, "reading", "members")
				if len(c.Certificates) > 0 {
					p.addAge(c.CertificatesAt, "cluster", c.Name, "reading", "certificates")
				}
			})},
		{"pool_up", "Whether the pool listed its entries.", ofPools(func(p *page, pool *fleet.Pool) {
			if pool.Answered || pool.Problem != nil {
				p.addBool(pool.Answered, "pool", pool.Name)
			}
		})},
		{"pool_nodes", "How many nodes of the inventory are in the pool.", ofPools(poolNodes)},
		{"pool_reading_age_seconds", "How long ago the pool was asked.", ofPools(func(p *page, pool *fleet.Pool) {
			p.addAge(p.Snapshot.ServicesAt, "pool", pool.Name)
		})},
	}
}

// canLose needs the store too, which tells of work that may stop a voter.
func canLose(p *page, c *fleet.Cluster) {
	if v := view.OfCluster(p.Snapshot, c); c.Answered && v.Voters > 0 && p.Snapshot.Problem == nil {
		p.add(float64(v.CanLose), "cluster", c.Name)
	}
}

// expiries gives the soonest date where several certificates have the same labels, as those of one file do.
func expiries(p *page, c *fleet.Cluster) {
	added := map[[3]string]bool{}
	for _, e := range c.Certificates {
		kind, where, member := string(e.Kind), p.text(e.Where), p.text(e.Member)
		if key := [3]string{kind, where, member}; !added[key] {
			added[key] = true
			p.add(float64(e.NotAfter.Unix()), "cluster", c.Name, "kind", kind, "where", where, "member", member)
		}
	}
}

func ofPools(samples func(*page, *fleet.Pool)) func(*page) {
	return func(p *page) {
		for _, pool := range p.Snapshot.Pools {
			samples(p, pool)
		}
	}
}

func poolNodes(p *page, pool *fleet.Pool) {
	count := 0
	for _, n := range p.Snapshot.Nodes {
		if slices.Contains(n.Pools, pool.Name) {
			count++
		}
	}
	if pool.Answered {
		p.add(float64(count), "pool", pool.Name)
	}
}
