package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A clusterStatus is the result of an observation, with the details that changes need and fleet.ClusterView leaves out.
type clusterStatus struct {
	id      string
	members []*member
	source  reply // who gave the list
	err     error // why nobody did
}

type member struct {
	fleet.Member
	id       uint64
	peerURLs []string
	reply    reply
	answered bool // the reply is this member's own
}

func (s *clusterStatus) view() fleet.ClusterView {
	v := fleet.ClusterView{Answered: s.err == nil, ID: s.id}
	for _, m := range s.members {
		v.Members = append(v.Members, m.Member)
	}
	if s.err != nil {
		v.Problem = &fleet.Problem{Reason: s.err.Error(), Lasting: fault.KindOf(s.err) != fault.Transient}
	}
	return v
}

func (s *clusterStatus) find(match func(*member) bool) *member {
	if i := slices.IndexFunc(s.members, match); i >= 0 {
		return s.members[i]
	}
	return nil
}

func (s *clusterStatus) leader() *member { return s.find(func(m *member) bool { return m.Leader }) }

func (s *clusterStatus) hasOtherVoter(m *member) bool {
	return s.find(func(other *member) bool { return other != m && !other.Learner }) != nil
}

// changeTarget returns the member to send a change to: the leader, or else a voter that can pass it on.
func (s *clusterStatus) changeTarget(except *member) (*member, error) {
	m := s.leader()
	if m == nil || !m.answered || m == except {
		m = s.find(func(m *member) bool { return m.answered && m.reply.hasLeader() && !m.Learner && m != except })
	}
	if m == nil {
		return nil, fault.Errorf(fault.Transient, "etcd has no leader")
	}
	return m, nil
}

// refresh observes the cluster and updates known. A long change thereby stays with one cluster, and can
// go on after the members that it first knew have left.
func (d *driver) refresh(ctx context.Context, known *cluster.Known) (*clusterStatus, error) {
	seen := d.observe(ctx, *known)
	if seen.err != nil {
		return nil, seen.err
	}
	known.ID = seen.id
	if seen.source.hasLeader() {
		known.Members = nil
		for _, m := range seen.members {
			known.Members = append(known.Members, m.Peer)
		}
	}
	return seen, nil
}

// statusFromList asks each member of source's list how it is.
func (s *observer) statusFromList(id string, source reply) *clusterStatus {
	seen := &clusterStatus{id: id, source: source}
	for _, entry := range source.members {
		m := &member{id: entry.ID, peerURLs: entry.PeerURLs}
		m.Peer = s.peer(entry, source)
		m.Leader = entry.ID == source.status.Leader
		seen.members = append(seen.members, m)
	}
	slices.SortFunc(seen.members, func(a, b *member) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.id, b.id))
	})
	s.checkHealth(seen)
	return seen
}

// statusWithoutList describes the last known members when none of them gave the list.
func (s *observer) statusWithoutList(err error) *clusterStatus {
	seen := &clusterStatus{id: s.known.ID, err: err}
	for _, p := range s.known.Members {
		m := &member{Member: fleet.Member{Peer: p}}
		m.id, _ = strconv.ParseUint(p.ID, 16, 64)
		seen.members = append(seen.members, m)
	}
	s.checkHealth(seen)
	return seen
}

func (s *observer) checkHealth(seen *clusterStatus) {
	endpoints := make([]string, len(seen.members))
	for i, m := range seen.members {
		endpoints[i] = s.endpointOf(m.Peer)
	}
	var peerChecks sync.WaitGroup
	defer peerChecks.Wait()
	for i, r := range s.askAll(endpoints) {
		m := seen.members[i]
		m.reply = r
		err := r.err
		if err == nil {
			err = checkID(r.endpoint, r.status.GetHeader(), seen.id)
		}
		m.answered = err == nil && r.memberID() == m.id
		switch {
		case err != nil:
			m.Foreign, m.Reason = errors.Is(err, errForeign), err.Error()
			if refused(err) {
				peerChecks.Go(func() { s.checkStoppedMember(m) })
			}
		case !m.answered:
			m.Reason = fmt.Sprintf("etcd at %s is member %s, not %s", r.endpoint, formatID(r.memberID()), m.ID)
		case !r.hasLeader():
			m.Reason = "etcd has no leader"
		case slices.ContainsFunc(r.status.Errors, func(text string) bool {
			return strings.Contains(text, "alarm:NOSPACE")
		}):
			m.Alarm = "NOSPACE"
			m.Reason = "etcd is full (alarm NOSPACE), and takes no writes; compact and defragment it, then: etcdctl alarm disarm"
		case len(r.status.Errors) > 0:
			if strings.Contains(strings.Join(r.status.Errors, " "), "alarm:CORRUPT") {
				m.Alarm = "CORRUPT"
			}
			m.Reason = "etcd reports: " + strings.Join(strings.Fields(strings.Join(r.status.Errors, "; ")), " ")
		default:
			m.Healthy = true
		}
	}
}

// checkStoppedMember decides whether a member whose client port refuses is stopped. One that serves clients only on its
// own loopback refuses too, and still votes.
func (s *observer) checkStoppedMember(m *member) {
	endpoint := s.peerEndpoint(m.Address)
	if urls := parseURLs(m.peerURLs); len(urls) > 0 {
		endpoint = urls[0].Host
	}
	open, err := s.peerOpen(endpoint)
	m.Stopped = err == nil && !open
	if open {
		m.Reason = fmt.Sprintf("etcd listens for peers at %s, but refuses clients at %s", endpoint, m.reply.endpoint)
	}
}

// peer translates a list entry. A member that has never started has no name and no client URL.
func (d *driver) peer(entry *pb.Member, source reply) fleet.Peer {
	p := fleet.Peer{ID: formatID(entry.ID), Name: entry.Name, Learner: entry.IsLearner}
	if peers := parseURLs(entry.PeerURLs); len(peers) > 0 {
		p.Address = peers[0].Hostname()
	}
	p.Endpoint = d.endpoint(p.Address)
	clients := parseURLs(entry.ClientURLs)
	own := slices.IndexFunc(clients, func(u *url.URL) bool { return fleet.SameHost(u.Hostname(), p.Address) })
	remote := slices.IndexFunc(clients, func(u *url.URL) bool { return !local(u.Hostname()) })
	switch {
	case local(p.Address) && entry.ID == source.memberID():
		p.Endpoint = source.endpoint // its "localhost" need not be ours
	case own >= 0:
		p.Endpoint = clients[own].Host
	case remote >= 0:
		p.Endpoint = clients[remote].Host
	}
	return p
}

func parseURLs(texts []string) []*url.URL {
	var urls []*url.URL
	for _, text := range texts {
		if u, err := url.Parse(text); err == nil && u.Port() != "" {
			urls = append(urls, u)
		}
	}
	return urls
}

// local reports whether a host means "this machine" to whoever reads it.
func local(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}

// memberOf finds a node's entry. If the list doesn't show it, whoever answers at its address may say which it is.
func (d *driver) memberOf(ctx context.Context, seen *clusterStatus, node cluster.Node) *member {
	if m := seen.match(node.Key()); m != nil {
		return m
	}
	status, err := d.status(ctx, d.endpoint(node.Address))
	if err != nil || formatID(status.GetHeader().GetClusterId()) != seen.id {
		return nil // callers look for a running etcd before they take the node for a blank one
	}
	return seen.match(fleet.MemberKey{ID: formatID(status.GetHeader().GetMemberId())})
}

// match offers each member to the key under every one of its peer URLs.
func (s *clusterStatus) match(key fleet.MemberKey) *member {
	var candidates []fleet.Member
	for _, m := range s.members {
		candidates = append(candidates, m.Member)
		for _, u := range parseURLs(m.peerURLs) {
			candidates = append(candidates, fleet.Member{Peer: fleet.Peer{ID: m.ID, Address: u.Hostname()}})
		}
	}
	found := key.Find(candidates)
	if found == nil {
		return nil
	}
	return s.find(func(m *member) bool { return m.ID == found.ID })
}
