package scenario

import (
	"context"
	"io/fs"
	"os"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

var lostQuorum = Scenario{
	Name:     "lost-quorum",
	Summary:  "two of three members are lost, and recover rebuilds the cluster from the third",
	nodes:    nodes("workflow: base, cluster: main", "cp1", "cp2", "cp3"),
	sections: oneStep + withCluster,
	scene:    loseTwoMembers,
	story:    recoverFromTheThird,
	try: `
    rackhand status                             # no quorum
    rackhand recover main --plan                # from which member, and what is lost
    rackhand recover main --confirm 'cp[1-3]'
`,
}

var recoverMain = []string{"recover", "main", "--confirm", "cp[1-3]"}

func loseTwoMembers(s *stage) {
	s.say("A cluster of three is built, and given some data. While it has quorum, recover is refused.")
	s.run(exitOK, "apply", "--yes")
	s.checkPowered("all three are on", "cp1", "cp2", "cp3")
	s.etcd("cp3", func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.Put(ctx, "greeting", "hello")
		return err
	})
	s.run(exitRefused, recoverMain...)

	s.say("cp1 and cp2 lose their power. Their etcd starts at boot, so together they could serve their old data again.")
	s.SetPower("cp1", false)
	s.SetPower("cp2", false)
	var st status
	s.await("cp3 to miss its leader", s.shows(&st, func(st status) bool {
		return strings.Contains(st["cp3"].Reason, "rackhand recover main")
	}))
	s.run(exitDiffers, "status", "--check")
}

func (s *stage) greeting(node string) (got *clientv3.GetResponse) {
	s.etcd(node, func(ctx context.Context, c *clientv3.Client) (err error) {
		got, err = c.Get(ctx, "greeting", clientv3.WithSerializable())
		return err
	})
	return got
}

func recoverFromTheThird(s *stage) {
	oldID := s.greeting("cp3").Header.ClusterId
	s.say("They are given up. recover backs up cp3, restores it, and powers the others on one at a time.")
	s.run(exitOK, recoverMain...)
	s.checkVoters("etcd has three voters again", s.Nodes()...)
	got := s.greeting("cp1")
	s.check("cp1 serves what cp3 had", len(got.Kvs) == 1 && string(got.Kvs[0].Value) == "hello", got.Kvs)
	s.check("the cluster has a new ID", got.Header.ClusterId != oldID, oldID)
	for _, node := range s.Nodes() {
		aside, err := fs.Glob(os.DirFS(s.Path(node, "/var/lib/etcd")), "default.old*/member/snap/db")
		s.must(err)
		s.check(node+"'s old data was set aside, and not deleted", len(aside) == 1, aside)
	}
	backups, err := fs.Glob(os.DirFS(s.inventoryFile("rackhand-backups")), "main-*.db")
	s.must(err)
	s.check("a backup was kept first", len(backups) == 1, backups)
	s.checkTraces("no node was provisioned again", "install", s.Nodes()...)
	s.checkSettled(s.Nodes()...)
}
