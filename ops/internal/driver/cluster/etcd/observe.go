package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// An observer holds the state of one observation. It asks each endpoint once, so a silent one costs one time-out.
type observer struct {
	*driver
	ctx   context.Context
	known cluster.Known

	askedMu sync.Mutex
	asked   map[string]func() reply
	probed  map[string]func() (bool, error) // peer ports
}

// A reply is what one endpoint said: its status and, if it was asked for it, its member list.
type reply struct {
	endpoint string
	status   *pb.StatusResponse // nil if it gave none
	members  []*pb.Member
	err      error
}

func (r reply) clusterID() string { return formatID(r.status.GetHeader().GetClusterId()) }
func (r reply) memberID() uint64  { return r.status.GetHeader().GetMemberId() }
func (r reply) hasLeader() bool   { return r.status.GetLeader() != 0 }
func (r reply) leads() bool       { return r.hasLeader() && r.status.Leader == r.memberID() }

// fresher reports whether r's member list is more likely to be current than other's.
// A member that was removed or cut off goes on serving the list that it last had.
func (r reply) fresher(other reply) bool {
	switch {
	case other.status == nil:
		return true
	case r.hasLeader() != other.hasLeader():
		return r.hasLeader()
	case !r.hasLeader():
		return r.status.RaftIndex > other.status.RaftIndex
	case r.status.RaftTerm != other.status.RaftTerm:
		return r.status.RaftTerm > other.status.RaftTerm
	}
	return r.leads() && !other.leads()
}

func (d *driver) Observe(ctx context.Context, known cluster.Known) fleet.ClusterView {
	return d.observe(ctx, known).view()
}

func (d *driver) observe(ctx context.Context, known cluster.Known) *clusterStatus {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d.dropOldLogin(known.ID)
	s := &observer{driver: d, ctx: ctx, known: known, asked: map[string]func() reply{}}
	s.probed = map[string]func() (bool, error){}
	members, others := s.candidates()
	id := known.ID
	if id == "" {
		var err error
		if id, members, err = s.discover(slices.Concat(members, others)); err != nil {
			return s.statusWithoutList(err)
		}
		others = nil
	}
	source, err := s.fetchMemberList(id, members, others)
	if err != nil {
		return s.statusWithoutList(err)
	}
	seen := s.statusFromList(id, source)
	// The list has led to every member. If one of them has a more current list, such as the leader, use that.
	best := source
	for _, m := range seen.members {
		if m.answered && !m.reply.status.IsLearner && m.reply.fresher(best) {
			best = m.reply
		}
	}
	if best.endpoint != source.endpoint {
		best = s.askList(id, best.endpoint)
		if best.err == nil {
			seen = s.statusFromList(id, best)
		}
	}
	if leader := seen.leader(); leader != nil {
		d.mu.Lock()
		d.leader = leader.Endpoint
		d.mu.Unlock()
	}
	return seen
}

// candidates returns the endpoints of the known members, the last leader first, and those of other hosts.
func (s *observer) candidates() (members, others []string) {
	for _, p := range s.known.Members {
		members = append(members, s.endpointOf(p))
	}
	for _, address := range s.known.Addresses {
		if e := s.endpoint(address); address != "" && !slices.Contains(members, e) && !slices.Contains(others, e) {
			others = append(others, e)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(members, s.leader); i > 0 {
		members[0], members[i] = members[i], members[0]
	}
	return members, others
}

func (d *driver) endpointOf(p fleet.Peer) string {
	if p.Endpoint != "" {
		return p.Endpoint
	}
	return d.endpoint(p.Address)
}

func (s *observer) ask(endpoint string) reply {
	s.askedMu.Lock()
	once := s.asked[endpoint]
	if once == nil {
		once = sync.OnceValue(func() reply {
			status, err := s.status(s.ctx, endpoint)
			return reply{endpoint: endpoint, status: status, err: err}
		})
		s.asked[endpoint] = once
	}
	s.askedMu.Unlock()
	return once()
}

func (s *observer) peerOpen(endpoint string) (bool, error) {
	s.askedMu.Lock()
	once := s.probed[endpoint]
	if once == nil {
		once = sync.OnceValues(func() (bool, error) { return s.peerListens(s.ctx, endpoint) })
		s.probed[endpoint] = once
	}
	s.askedMu.Unlock()
	return once()
}

func (s *observer) askAll(endpoints []string) []reply {
	replies := make([]reply, len(endpoints))
	var wg sync.WaitGroup
	for i, e := range endpoints {
		wg.Go(func() { replies[i] = s.ask(e) })
	}
	wg.Wait()
	return replies
}

func (s *observer) askList(id, endpoint string) reply {
	r := s.ask(endpoint)
	if r.err == nil {
		r.err = checkID(endpoint, r.status.GetHeader(), id)
	}
	if r.err == nil && r.status.IsLearner {
		r.err = fault.Errorf(fault.Transient, "etcd at %s is a learner, and gives no member list", endpoint)
	}
	if r.err == nil {
		r.members, r.err = s.list(s.ctx, endpoint, id)
	}
	return r
}

// discover finds the cluster when none is on record. It waits for every endpoint, because taking the
// first answer could hide a second cluster.
func (s *observer) discover(endpoints []string) (id string, answering []string, err error) {
	byID := map[string][]string{}
	var errs []error
	for _, r := range s.askAll(endpoints) {
		if r.err != nil {
			errs = append(errs, r.err)
			continue
		}
		id = r.clusterID()
		byID[id] = append(byID[id], r.endpoint)
	}
	switch len(byID) {
	case 0:
		return "", nil, whyUnanswered(errs)
	case 1:
		return id, byID[id], nil
	}
	var names []string
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		names = append(names, fmt.Sprintf("%s at %s", id, strings.Join(byID[id], ", ")))
	}
	return "", nil, fault.Errorf(fault.Permanent, "%d different etcd clusters answer: %s",
		len(names), strings.Join(names, "; "))
}

// fetchMemberList gets a member list. It asks the next member as soon as one fails or is slow.
// Other hosts are asked only once all members have failed or a quarter of the time-out has passed.
func (s *observer) fetchMemberList(id string, members, others []string) (reply, error) {
	replies := make(chan reply, len(members)+len(others))
	pending := 0
	launch := func(endpoints []string) {
		for _, e := range endpoints {
			pending++
			go func() { replies <- s.askList(id, e) }()
		}
	}
	var best reply
	var errs []error
	overdue := time.After(readTimeout / 4)
	for {
		var next <-chan time.Time
		switch {
		case len(members) > 0:
			launch(members[:1])
			members, next = members[1:], time.After(hedgeDelay)
		case pending == 0 && len(others) > 0:
			launch(others)
			others = nil
		case pending == 0 && best.status != nil:
			return best, nil
		case pending == 0:
			return best, whyUnanswered(errs)
		}
		select {
		case <-next:
		case <-overdue:
			launch(others)
			others = nil
		case r := <-replies:
			pending--
			switch {
			case r.err != nil:
				errs = append(errs, r.err)
			case r.hasLeader():
				return r, nil
			case r.fresher(best):
				best = r
			}
		}
	}
}

// whyUnanswered picks the most informative error. The choice doesn't depend on the order of the replies.
func whyUnanswered(errs []error) error {
	errs = slices.DeleteFunc(errs, refused)
	if len(errs) == 0 {
		return fault.Errorf(fault.Transient, "etcd is not running on any of the cluster's nodes")
	}
	rank := func(err error) int {
		switch {
		case errors.Is(err, errForeign):
			return 2 // it says nothing of the members that are only slow
		case fault.KindOf(err) == fault.Transient:
			return 1
		}
		return 0
	}
	return slices.MinFunc(errs, func(a, b error) int {
		if d := rank(a) - rank(b); d != 0 {
			return d
		}
		return strings.Compare(a.Error(), b.Error())
	})
}
