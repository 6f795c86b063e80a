package fleet

import "slices"

// Recovery is a cluster's latest recovery. It is saved just before the first member's data is replaced,
// and is then replaced whole, never changed in place.
type Recovery struct {
	// Restoring is set until the restored member has answered, and its cluster's ID is pinned.
	Restoring bool `json:"restoring,omitempty"`
	// Member is the one that is restored, and Token gives its cluster a new ID.
	Member Peer   `json:"member"`
	Token  string `json:"token"`
	// File is the snapshot that is restored, on the machine where the recovery began. Sum is its SHA-256.
	File string `json:"file"`
	Sum  string `json:"sum"`
	// Old are the members from before the recovery that are not yet back in service.
	Old []OldMember `json:"old,omitempty"`
	// FormerIDs are the member IDs from before each recovery, by which older backups are recognised.
	FormerIDs []string `json:"former_ids,omitempty"`
}

// OldMember is a member from before a recovery.
type OldMember struct {
	Peer
	// SetAside says that its old data is out of the way. Until then, it could serve the old cluster again.
	SetAside bool `json:"set_aside,omitempty"`
}

// Backup is what a snapshot, or a member's database, holds.
type Backup struct {
	// Revision counts the writes, and Index the log entries, which include changes of leases and users.
	Revision int64
	Index    uint64
	// The rest is known only of a file.
	Members []Peer
	Size    int64
	Sum     string
}

// Standing is what backup and recover have found out about one member.
type Standing struct {
	// Serves is the ID of the cluster that answers at its address, if any does.
	Serves    string
	HasLeader bool
	// Stopped says that the node itself was asked, and that its service doesn't run.
	Stopped bool
	// Data is nil if it has none, or none that could be read. OnDisk says that it was read from the disk.
	Data   *Backup
	OnDisk bool
	// Damage is why its data is of no use. Problem is why the node could not be examined.
	Damage, Problem string
	// Tool is the program that can restore a snapshot there, if any. Bumps says that it can raise the revision.
	Tool  string
	Bumps bool
}

// Recovery is the cluster's latest recovery, or nil.
func (c *Cluster) Recovery() *Recovery {
	if c.Record == nil {
		return nil
	}
	return c.Record.Recovery
}

// Restoring reports whether a recovery has given up the old cluster, and has yet to pin the new one.
func (c *Cluster) Restoring() bool { return c.Recovery() != nil && c.Recovery().Restoring }

// OldMember is the node's entry in the recovery, or nil. r may be nil.
func (r *Recovery) OldMember(n *Node) *OldMember {
	if r == nil {
		return nil
	}
	if i := slices.IndexFunc(r.Old, func(o OldMember) bool { return n.Is(o.Peer) }); i >= 0 {
		return &r.Old[i]
	}
	return nil
}

// Is reports whether the peer is, or was, the node's member. It goes by addresses, since a recovery changes every ID.
func (n *Node) Is(p Peer) bool { return n.memberKey("").evidence(p) != noEvidence }

// oldData names the cluster of which the node may hold data from before a recovery, if any.
func (s *Snapshot) oldData(n *Node) string {
	for _, c := range s.Clusters {
		r := c.Recovery()
		old := r.OldMember(n)
		switch {
		case old == nil || old.SetAside:
		case r.Restoring && !n.Is(r.Member), !r.Restoring && n.Place(c.Name) == nil:
			return c.Name
		}
	}
	return ""
}

// RecoveryAdvice points to recover, if the cluster may need that.
func (c *Cluster) RecoveryAdvice() string {
	voters, healthy := c.Voters()
	led := slices.ContainsFunc(c.Members, func(m Member) bool { return m.Leader || m.Alarm != "" })
	asked := c.Answered || c.Problem != nil && !c.Problem.Lasting
	switch {
	case c.Restoring():
		return "its recovery is unfinished: rackhand recover " + c.Name
	case !c.Recoverable || !asked || led || voters == 0 || healthy > 0 || c.Record != nil && c.Record.Ending:
		return ""
	}
	return "if apply can't bring a majority back: rackhand recover " + c.Name
}

// withRecoveryAdvice adds to the reason why a member is not healthy, so that it shows wherever the node does.
func withRecoveryAdvice(reason string, c *Cluster) string {
	if advice := c.RecoveryAdvice(); advice != "" {
		return reason + "; " + advice
	}
	return reason
}
