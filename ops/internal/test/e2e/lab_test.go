package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rackhand/rackhand/examples/lab"
)

// counted is a workflow whose steps each leave a line, so that a repeat shows.
const counted = `
workflows:
  base:
    provision:
      - {name: one, run: echo one >>trace}
      - {name: two, run: "test ! -e broken && echo two >>trace"}
      - {name: three, run: echo three >>trace}
    health:
      - {name: well, run: test ! -e sick}
    teardown:
      - {name: undo, run: echo undo >>trace}
`

const (
	withCluster = "clusters:\n  main: {driver: etcd}\n"
	withPool    = "pools:\n  api: {driver: hosts, file: api.hosts, name: api.lab.example}\n"
	built       = "one\ntwo\nthree\n"
)

type labSite struct {
	site
	*lab.Rack
}

func nodes(keys string, names ...string) []lab.Node {
	var list []lab.Node
	for _, name := range names {
		list = append(list, lab.Node{Name: name, Keys: keys})
	}
	return list
}

func voters(names ...string) []lab.Node { return nodes("workflow: base, cluster: main", names...) }

func newLab(t *testing.T, extra string, groups ...[]lab.Node) *labSite {
	t.Helper()
	config := lab.Config{Extra: extra}
	for _, group := range groups {
		config.Nodes = append(config.Nodes, group...)
	}
	rack, err := lab.Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rack.Close()) })
	return &labSite{site{t: t, inventory: rack.Inventory()}, rack}
}

func (l *labSite) fault(node, name string, on bool) {
	l.t.Helper()
	require.NoError(l.t, l.SetFault(node, name, on))
}

func (l *labSite) trace(node string) string { return read(l.t, l.Path(node, "/root/trace")) }

// addKeys adds keys to a node's line of the inventory.
func (l *labSite) addKeys(node, keys string) {
	l.t.Helper()
	l.edit("{name: "+node+",", "{name: "+node+", "+keys+",")
}

func (l *labSite) inPool(node string) bool {
	return strings.Contains(strings.ReplaceAll(read(l.t, l.path("api.hosts")), "\t", " "), l.Address(node)+" ")
}

// etcd calls a member by hand, until it agrees: it refuses changes for some seconds after a join.
func (l *labSite) etcd(node string, call func(context.Context, *clientv3.Client) error) {
	l.t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{l.EtcdEndpoint(node)}, Logger: zap.NewNop()})
	require.NoError(l.t, err)
	defer client.Close()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(l.t.Context(), 3*time.Second)
		err = call(ctx, client)
		cancel()
		if err == nil || time.Now().After(deadline) {
			require.NoError(l.t, err)
			return
		}
	}
}

func (l *labSite) members(via string) (members []*etcdserverpb.Member, clusterID uint64) {
	l.t.Helper()
	l.etcd(via, func(ctx context.Context, c *clientv3.Client) error {
		list, err := c.MemberList(ctx)
		if err == nil {
			members, clusterID = list.Members, list.Header.ClusterId
		}
		return err
	})
	return members, clusterID
}

func (l *labSite) requireVoters(via string, want ...string) {
	l.t.Helper()
	members, _ := l.members(via)
	var names []string
	for _, m := range members {
		require.False(l.t, m.IsLearner, m.Name)
		names = append(names, m.Name)
	}
	require.ElementsMatch(l.t, want, names)
}

func (l *labSite) removeByHand(via, name string) {
	l.t.Helper()
	l.etcd(via, func(ctx context.Context, c *clientv3.Client) error {
		list, err := c.MemberList(ctx)
		if err != nil {
			return err
		}
		for _, m := range list.Members {
			if m.Name == name {
				_, err = c.MemberRemove(ctx, m.ID)
			}
		}
		return err
	})
}

func (l *labSite) put(via, value string) {
	l.t.Helper()
	l.etcd(via, func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.Put(ctx, "precious", value)
		return err
	})
}

func (l *labSite) get(via string) (value string) {
	l.t.Helper()
	l.etcd(via, func(ctx context.Context, c *clientv3.Client) error {
		got, err := c.Get(ctx, "precious")
		if err == nil && len(got.Kvs) > 0 {
			value = string(got.Kvs[0].Value)
		}
		return err
	})
	return value
}
