package scenario

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

const etcdTimeout = 5 * time.Second

type etcdCall func(context.Context, *clientv3.Client) error

// callEtcd calls one member, behind rackhand's back.
func callEtcd(ctx context.Context, endpoint string, call etcdCall) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	return call(ctx, client)
}

// etcd calls a node's member until it agrees, as it refuses changes for some seconds after a join.
func (s *stage) etcd(node string, call etcdCall) {
	s.await("etcd on "+node, func() error { return callEtcd(s.ctx, s.EtcdEndpoint(node), call) })
}

func (s *stage) members(via string) (members []*etcdserverpb.Member) {
	s.etcd(via, func(ctx context.Context, c *clientv3.Client) error {
		list, err := c.MemberList(ctx)
		if err == nil {
			members = list.Members
		}
		return err
	})
	return members
}

// checkVoters checks that etcd has exactly these members, and that all of them vote.
func (s *stage) checkVoters(promise string, want ...string) {
	var seen []string
	for _, m := range s.members(want[0]) {
		if m.IsLearner || m.Name == "" {
			seen = append(seen, fmt.Sprintf("unfinished member %x", m.ID))
		} else {
			seen = append(seen, m.Name)
		}
	}
	s.check(promise, sameNames(seen, want), seen)
}
