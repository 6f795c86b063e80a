package etcd

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// A fakeMember answers as a member would in states that are hard to hold a real one in.
type fakeMember struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
	id, leader uint64
	members    []*pb.Member
	version    atomic.Pointer[string]
	calls      atomic.Int32
	server     *grpc.Server
}

func (p *fakeMember) header() *pb.ResponseHeader {
	p.calls.Add(1)
	return &pb.ResponseHeader{ClusterId: 0xc1, MemberId: p.id}
}

func (p *fakeMember) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	return &pb.StatusResponse{Header: p.header(), Leader: p.leader, Version: *p.version.Load()}, nil
}

func (p *fakeMember) MemberList(context.Context, *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	return &pb.MemberListResponse{Header: p.header(), Members: p.members}, nil
}

func (r *rig) listen(id uint64) net.Listener {
	l, err := net.Listen("tcp", r.endpoint(fmt.Sprint(r.prefix, id)))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { l.Close() })
	return l
}

func (r *rig) fakeMember(id, leader uint64, members ...uint64) *fakeMember {
	p := &fakeMember{id: id, leader: leader, server: grpc.NewServer()}
	p.version.Store(new("3.5.0"))
	for _, m := range members {
		p.members = append(p.members, &pb.Member{
			ID: m, Name: fmt.Sprint("n", m), PeerURLs: []string{r.url(r.peerEndpoint(fmt.Sprint(r.prefix, m)))},
		})
	}
	pb.RegisterClusterServer(p.server, p)
	pb.RegisterMaintenanceServer(p.server, p)
	l := r.listen(id)
	go func() { _ = p.server.Serve(l) }()
	r.t.Cleanup(p.server.Stop)
	return p
}

func (r *rig) knowing(ids ...uint64) cluster.Known {
	known := cluster.Known{ID: "c1"}
	for _, id := range ids {
		known.Members = append(known.Members, fleet.Peer{
			ID: formatID(id), Name: fmt.Sprint("n", id), Address: fmt.Sprint(r.prefix, id),
		})
	}
	return known
}

func TestObservePrefersACurrentList(t *testing.T) {
	for name, staleLeader := range map[string]uint64{"cut off": 0, "lagging": 2} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, embedded(t))
			r.fakeMember(1, staleLeader, 1, 2, 3)
			r.fakeMember(2, 2, 2, 4)
			r.fakeMember(4, 2, 2, 4)
			assert.Equal(t, "n2 healthy, n4 healthy", describe(r.Observe(r.ctx, r.knowing(1, 2, 3))))
		})
	}
}

func TestObservePaysForSilenceOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, embedded(t))
	r.listen(1)
	r.fakeMember(2, 0, 1, 2, 3)
	began := time.Now()
	view := r.Observe(r.ctx, r.knowing(1, 2, 3))
	assert.Less(t, time.Since(began), 2*readTimeout)
	assert.Equal(t, "n1, n2, n3 stopped", describe(view))
	assert.Contains(t, view.Members[0].Reason, "no answer")
}

func TestObserveTurnsToOtherHostsOnlyWhenMembersFail(t *testing.T) {
	r := newRig(t, embedded(t))
	member, other := r.fakeMember(1, 1, 1), r.fakeMember(2, 2, 2)
	known := r.knowing(1)
	known.Addresses = []string{r.prefix + "2"}
	assert.Equal(t, "n1 healthy", describe(r.Observe(r.ctx, known)))
	assert.Zero(t, other.calls.Load())
	member.server.Stop()
	assert.Equal(t, "n2 healthy", describe(r.Observe(r.ctx, known)))
}

func TestObserveSeesARestartAtOnce(t *testing.T) {
	r := newRig(t, embedded(t))
	for range 3 {
		p := r.fakeMember(1, 1, 1)
		assert.Equal(t, "n1 healthy", describe(r.Observe(r.ctx, r.knowing(1))))
		p.server.Stop()
	}
}

func TestObserveAtNothing(t *testing.T) {
	r := newRig(t, embedded(t))
	for _, known := range []cluster.Known{{}, {Addresses: []string{r.prefix + "1"}}, r.knowing(1)} {
		view := r.Observe(r.ctx, known)
		require.False(t, view.Answered)
		assert.False(t, view.Problem.Lasting)
	}
}

func TestInitialClusterNamesEveryMember(t *testing.T) {
	entry := func(id, name string, urls ...string) *member {
		return &member{Member: fleet.Member{Peer: fleet.Peer{ID: id, Name: name}}, peerURLs: urls}
	}
	self := entry("3", "", "http://c:1")
	members := []*member{
		entry("1", "a", "http://a:1", "http://a:2"), entry("2", "", "http://b:1"), self, entry("4", "a", "http://d:1"),
	}
	assert.Equal(t, "a=http://a:1,a=http://a:2,member-2=http://b:1,me=http://c:1,member-4=http://d:1",
		initialCluster(members, self, "me"))
}

func TestEnvironmentFileKeepsValuesAsText(t *testing.T) {
	s := newRig(t, embedded(t)).server()
	value := "a \"b\" $(echo c) `echo d` \\e 'f'"
	s.write(t, "settings", environmentFile(map[string]string{"V": value}))
	out, err := s.Ask(t.Context(), `. ./settings; printf %s "$V"`, nil)
	require.NoError(t, err)
	assert.Equal(t, value, out)
}

func TestResetKeepsEveryOldCopy(t *testing.T) {
	r := newRig(t, embedded(t))
	s := r.server()
	for _, n := range []string{"1", "2"} {
		s.write(t, "var/etcd data/member/db", n)
		require.NoError(t, r.Reset(r.ctx, s.Node))
		require.NoError(t, r.Reset(r.ctx, s.Node), "with nothing left to move")
		assert.Equal(t, n, s.read(t, "var/etcd data.old-"+n+"/member/db"))
	}
}

func TestDataOutsideDataDirIsNotOverlooked(t *testing.T) {
	r := newRig(t, embedded(t))
	s := r.server()
	require.NoError(t, os.MkdirAll(filepath.Join(s.root, "other/member"), 0o700))
	s.write(t, "etc/default/etcd", `ETCD_DATA_DIR="`+s.root+`/other"`)
	_, err := r.HasData(r.ctx, s.Node)
	requirePermanent(t, err, "keeps data in "+s.root+"/other")
}
