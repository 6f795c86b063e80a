package scenario

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

var removedMember = Scenario{
	Name:     "removed-member",
	Summary:  "the cluster's first member is removed by hand, and apply adds it back",
	nodes:    nodes("workflow: base, cluster: main", "cp1", "cp2", "cp3"),
	sections: oneStep + withCluster,
	scene:    removeTheFirstMember,
	story:    addItBack,
	try: `
    rackhand status                      # cp1 is missing
    rackhand apply --yes                 # adds it back
    rackhand exec cp1 -- ls /var/lib/etcd
`,
}

func removeTheFirstMember(s *stage) {
	s.say("A cluster of three is built, and given some data.")
	s.run(exitOK, "apply", "--yes")
	s.checkPowered("all three are on", s.Nodes()...)
	s.checkVoters("etcd has three voters", s.Nodes()...)
	s.etcd("cp1", func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.Put(ctx, "greeting", "hello")
		return err
	})
	before := s.timeStatus()

	s.say("Someone removes cp1 by hand, as `etcdctl member remove` does. It created the cluster, and is the first node in the file.")
	for _, m := range s.members("cp2") {
		if m.Name != "cp1" {
			continue
		}
		s.etcd("cp2", func(ctx context.Context, c *clientv3.Client) error {
			// A try that timed out may have worked.
			if _, err := c.MemberRemove(ctx, m.ID); !errors.Is(err, rpctypes.ErrMemberNotFound) {
				return err
			}
			return nil
		})
	}
	s.checkVoters("etcd is down to cp2 and cp3", "cp2", "cp3")
	var st status
	s.await("the others to settle", s.shows(&st, func(st status) bool { return st.are("ready", "cp2", "cp3") }))
	s.run(exitDiffers, "status", "--check")
	st = s.status()
	s.check("cp1 shows as missing", st["cp1"].Membership == "missing", st)
	after := s.timeStatus()
	s.check(fmt.Sprintf("status doesn't wait for it (%s before, %s now)", before, after),
		after < before+time.Second, after)
}

// timeStatus takes the best of three, as the machine may be busy.
func (s *stage) timeStatus() time.Duration {
	best := patience
	for range 3 {
		best = min(best, s.quietly("status").took)
	}
	return best.Round(time.Millisecond)
}

func addItBack(s *stage) {
	s.say("The inventory still wants cp1 in the cluster.")
	s.run(exitOK, "apply", "--yes")
	s.checkVoters("etcd has its three voters again", s.Nodes()...)
	aside, err := fs.Glob(os.DirFS(s.Path("cp1", "/var/lib/etcd")), "default.old*")
	s.must(err)
	s.check("cp1's stale data was set aside, and not deleted", len(aside) == 1, aside)
	var got *clientv3.GetResponse
	s.etcd("cp1", func(ctx context.Context, c *clientv3.Client) (err error) {
		got, err = c.Get(ctx, "greeting")
		return err
	})
	s.check("cp1 serves the cluster's data", len(got.Kvs) == 1 && string(got.Kvs[0].Value) == "hello", got.Kvs)
	s.checkTraces("no node was provisioned again", "install", s.Nodes()...)
	s.checkSettled(s.Nodes()...)
}
