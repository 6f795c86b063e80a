package fleet

import "time"

// Peer is a cluster's own entry for one of its members.
type Peer struct {
	ID      string `json:"id"`             // as the cluster's tools print it
	Name    string `json:"name,omitempty"` // empty if it has never started
	Address string `json:"address"`        // the host of its peer URL
	// Endpoint is the host:port at which it serves clients.
	Endpoint string `json:"endpoint,omitempty"`
	Learner  bool   `json:"learner,omitempty"`
	// Worker is a full member that has no vote.
	Worker bool `json:"worker,omitempty"`
}

// Member is a peer as it was just seen.
type Member struct {
	Peer
	Leader bool
	// Healthy says that it answered for this cluster, has a leader and reports no error.
	Healthy bool
	// Stopped says that it is known not to be running, as when its port refuses connections.
	// A member that is merely silent may still be voting, and is not Stopped.
	Stopped bool
	// Foreign says that its endpoint answered for another cluster.
	Foreign bool
	Reason  string // why it is not healthy
	// Alarm names the alarm for which a member that has a leader is not healthy, such as etcd's NOSPACE.
	Alarm string

	// Node is the inventory's name for it; empty for an unknown member. NewSnapshot fills it in.
	Node string
}

// ClusterView is what a cluster said of itself.
type ClusterView struct {
	// Answered is false when no member gave the member list. Members then holds the last known ones.
	Answered bool
	ID       string
	Members  []Member
	Problem  *Problem // why it did not answer
}

// Cluster is a cluster in a snapshot.
type Cluster struct {
	Name   string
	Record *ClusterRecord // nil when none is on record
	// Floor is how many healthy voters it needs, where that is not a majority.
	Floor int
	// Given says that rackhand never creates it, so that its silence is a problem even with no record.
	Given bool
	// Recoverable says that recover can rebuild it. File is the snapshot that a recover was given, once it is verified.
	Recoverable bool
	File        *Backup
	// Certificates are those that could be read, soonest first. Only status and a watch read them.
	Certificates []Expiry
	// CertificatesAt is when they were last asked for.
	CertificatesAt time.Time
	// Alerts name the certificates that are due. NewSnapshot fills them in. No plan or guard goes by them.
	Alerts []string
	ClusterView
}

// Quorum is how many healthy voters the cluster needs while it has that many voters.
func (c *Cluster) Quorum(voters int) int {
	switch {
	case voters == 0:
		return 0 // as where the control plane is somebody else's
	case c.Floor > 0:
		return c.Floor
	}
	return Majority(voters)
}

// Votes reports whether the peer counts towards quorum.
func (p Peer) Votes() bool { return !p.Learner && !p.Worker }

// Voters counts the members that vote, and how many of those are healthy.
func (c *Cluster) Voters() (voters, healthy int) {
	for _, m := range c.Members {
		if !m.Votes() {
			continue
		}
		voters++
		if m.Healthy {
			healthy++
		}
	}
	return voters, healthy
}

// Strangers lists the members that the inventory doesn't know.
func (c *Cluster) Strangers() []Member {
	var unknowns []Member
	for _, m := range c.Members {
		if m.Node == "" {
			unknowns = append(unknowns, m)
		}
	}
	return unknowns
}

// Label is the best name that a member has: the inventory's, the cluster's, or its ID.
func (m Member) Label() string {
	switch {
	case m.Node != "":
		return m.Node
	case m.Name != "":
		return m.Name
	}
	return m.ID
}

// Majority is the number of votes that a cluster of this many voters needs.
func Majority(voters int) int { return voters/2 + 1 }
