package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func upCluster(t *testing.T) *labSite {
	t.Helper()
	l := newLab(t, counted+withCluster+withPool, nodes("workflow: base, cluster: main, pools: [api]", "cp1", "cp2", "cp3"))
	l.run(0, "apply", "--yes")
	l.put("cp1", "kept")
	return l
}

func TestAClusterIsBuiltRebuiltAndDecommissioned(t *testing.T) {
	t.Parallel()
	l := upCluster(t)
	l.requireVoters("cp1", "cp1", "cp2", "cp3")
	l.requireNothingToDo()
	l.run(0, "status", "--check")

	l.run(0, "leave", "cp1", "--yes", "--reason", "new disks")
	l.requireVoters("cp2", "cp2", "cp3")
	assert.False(t, l.inPool("cp1"))
	assert.Contains(t, l.run(0, "apply", "--yes"), "new disks", "apply leaves it out, and says why")
	assert.Contains(t, l.run(0, "join", "--all"), "left alone")
	assert.Equal(t, "held", l.status().node("cp1").State)
	l.run(0, "join", "cp1")
	assert.Equal(t, built, l.trace("cp1"))

	l.run(3, "provision", "cp2")
	l.run(0, "provision", "cp2", "--yes")
	assert.Equal(t, built+built, l.trace("cp2"))
	assert.Equal(t, "kept", l.get("cp2"))
	l.requireVoters("cp2", "cp1", "cp2", "cp3")
	l.requireNothingToDo()

	l.run(3, "teardown", "--all", "--confirm", "cp[1-2]")
	l.run(0, "teardown", "--all", "--confirm", "cp[1-3]")
	for _, n := range l.status().Nodes {
		assert.Equal(t, nodeStatus{
			Name: n.Name, State: "retired", Reason: n.Reason, Power: "off", Membership: "none", Pools: []string{},
		}, n)
		assert.Contains(t, l.trace(n.Name), "undo")
	}
	l.requireNothingToDo()

	l.run(0, "provision", "cp[1-3]", "--yes")
	assert.Empty(t, l.get("cp3"), "it is a new cluster")
}

func TestQuorumIsGuardedAndADeadBoardIsReplacedInOneApply(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster, voters("cp1", "cp2", "cp3"), nodes("workflow: base", "spare"))
	l.run(0, "apply", "--yes")
	l.put("cp1", "kept")
	assert.Contains(t, l.run(3, "power", "off", "cp1", "cp2", "--yes"), "1 of 3 would be healthy, and quorum needs 2")

	l.SetPower("cp3", false)
	l.fault("cp3", "bmc-dead", true)
	l.awaitVoters(3, 2)
	assert.Contains(t, l.run(3, "teardown", "cp1", "--confirm", "cp1"),
		"main has 3 voters, 2 healthy (not cp3); without cp1, 1 of 2 would be healthy, and quorum needs 2")
	for _, args := range [][]string{{"leave", "cp2"}, {"provision", "cp2"}, {"power", "cycle", "cp2"}, {"power", "soft", "cp2"}} {
		assert.Contains(t, l.run(3, append(args, "--yes")...), "quorum needs 2")
	}
	assert.Contains(t, l.run(3, "power", "off", "cp2", "--force", "quorum", "--yes"), "--confirm", "an override is destructive")

	// Dropping the key doesn't hide a member from the guard.
	original := read(t, l.inventory)
	l.edit(", cluster: main}", "}")
	assert.Contains(t, l.run(3, "power", "off", "cp2", "--yes"), "quorum needs 2")
	write(t, l.inventory, original)

	l.addKeys("cp3", "absent: true")
	l.addKeys("spare", "cluster: main")
	assert.Contains(t, l.run(0, "apply", "--confirm", "cp3"), "stays pending")
	l.requireVoters("cp1", "cp1", "cp2", "spare")
	assert.Equal(t, "kept", l.get("spare"))
	l.requireNothingToDo()

	l.fault("cp3", "bmc-dead", false)
	l.run(0, "apply", "--confirm", "cp3")
	assert.Equal(t, "retired", l.status().node("cp3").State)
	assert.Equal(t, built+"undo\n", l.trace("cp3"))
	assert.False(t, l.Powered("cp3"))
}

func TestDriftIsSeenAndMended(t *testing.T) {
	t.Parallel()
	l := upCluster(t)

	// cp1 is the creator, the leader and the first in the file.
	l.removeByHand("cp2", "cp1")
	st := l.await("cp1 missing", func(st status) bool { return st.node("cp1").Membership == "missing" })
	assert.Equal(t, "unhealthy", st.node("cp1").State)
	l.run(2, "status", "--check")
	l.awaitVoters(2, 2)
	assert.Contains(t, l.run(0, "apply", "--yes"), "withdraw from pool api")
	l.requireVoters("cp1", "cp1", "cp2", "cp3")
	aside, err := filepath.Glob(l.Path("cp1", "/var/lib/etcd") + "/default.old*")
	require.NoError(t, err)
	assert.Len(t, aside, 1, "its stale data is set aside, not deleted")
	assert.True(t, l.inPool("cp1"))

	l.SetPower("cp2", false)
	assert.Equal(t, "powered off", l.awaitState("unhealthy", "cp2").node("cp2").Reason)
	l.run(0, "apply", "--yes")

	write(t, l.path("api.hosts"), "192.0.2.1 other.example\n")
	assert.Equal(t, "missing from pool api", l.status().node("cp3").Reason)
	l.run(0, "apply", "--yes")
	assert.True(t, l.inPool("cp3"))
	assert.Contains(t, read(t, l.path("api.hosts")), "192.0.2.1 other.example")

	var unknown string
	l.etcd("cp1", func(ctx context.Context, c *clientv3.Client) error {
		added, err := c.MemberAddAsLearner(ctx, []string{"http://" + l.Address("cp1") + "0:1"})
		if err == nil {
			unknown = fmt.Sprintf("%x", added.Member.ID)
		}
		return err
	})
	l.await("the unknown member", func(st status) bool { return len(st.Clusters[0].Strangers) == 1 })
	l.run(2, "status", "--check")
	assert.Contains(t, l.run(0, "apply", "--yes"), "rackhand leave "+unknown)
	l.run(0, "leave", unknown, "--yes")
	l.requireVoters("cp1", "cp1", "cp2", "cp3")
	l.run(0, "status", "--check")
	for _, name := range l.Nodes() {
		assert.Equal(t, built, l.trace(name))
	}
}

func TestAnEndpointOfAnotherClusterIsNeitherBelievedNorReset(t *testing.T) {
	t.Parallel()
	l := upCluster(t)
	_, id := l.members("cp2")
	l.run(0, "exec", "cp1", "--", `systemctl stop etcd; rm -rf /var/lib/etcd/default/member
		grep -v ETCD_INITIAL_CLUSTER /etc/default/etcd >/tmp/own; cp /tmp/own /etc/default/etcd
		echo "ETCD_INITIAL_CLUSTER=cp1=http://$RACKHAND_ADDRESS:2380" >>/etc/default/etcd
		echo ETCD_INITIAL_CLUSTER_TOKEN=other >>/etc/default/etcd; systemctl start etcd`)
	l.put("cp1", "theirs")
	st := l.awaitVoters(3, 2)
	assert.Equal(t, "unhealthy", st.node("cp1").State)
	assert.Contains(t, st.node("cp1").Reason, "another cluster")
	l.run(0, "apply", "--yes")
	assert.False(t, l.inPool("cp1"), "clients are not sent to the other cluster")

	l.removeByHand("cp2", "cp1")
	l.awaitVoters(2, 2)
	assert.Contains(t, l.run(3, "apply", "--yes"), "never reset")
	assert.Equal(t, "theirs", l.get("cp1"))
	_, after := l.members("cp2")
	assert.Equal(t, id, after)
}

func TestTheSiteLosesPowerAndThenItsStore(t *testing.T) {
	t.Parallel()
	l := upCluster(t)
	_, id := l.members("cp1")
	blackout := func() {
		for _, name := range l.Nodes() {
			l.SetPower(name, false)
		}
	}
	blackout()
	l.run(0, "apply", "--yes")
	assert.Equal(t, "kept", l.get("cp3"))
	l.requireNothingToDo()

	require.NoError(t, os.RemoveAll(l.path(".rackhand")))
	assert.Contains(t, l.run(3, "apply", "--yes"), "rackhand adopt")
	l.awaitState("unmanaged", "cp1", "cp2", "cp3")
	l.run(3, "teardown", "cp1", "--confirm", "cp1")
	l.run(3, "adopt", "--all")
	l.run(0, "adopt", "--all", "--yes")
	l.requireNothingToDo()
	l.run(0, "status", "--check")

	// With the cluster dark as well, nothing shows who owns the nodes until they are on.
	require.NoError(t, os.RemoveAll(l.path(".rackhand")))
	l.run(0, "exec", "cp[1-3]", "--", "systemctl disable etcd")
	blackout()
	assert.Contains(t, l.run(1, "apply", "--yes"), "rackhand adopt")
	l.awaitState("unmanaged", "cp1", "cp2", "cp3")
	l.run(0, "adopt", "--all", "--yes")
	assert.Contains(t, l.run(3, "apply", "--yes"), "holds etcd data")

	l.run(0, "exec", "cp[1-3]", "--", "systemctl start etcd")
	l.awaitVoters(3, 3)
	l.run(0, "adopt", "--all", "--yes")
	l.requireNothingToDo()
	_, after := l.members("cp2")
	assert.Equal(t, id, after, "no second cluster was created")
	assert.Equal(t, "kept", l.get("cp2"))
	assert.Equal(t, built, l.trace("cp2"))
}

func TestABootstrapNodeFoundsTheClusterAndGoesOnce(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster+withPool,
		nodes("workflow: base, cluster: main, pools: [api], needs: [boot]", "cp1", "cp2"),
		nodes("workflow: base, cluster: main, pools: [api], bootstrap: true", "boot"))
	l.run(3, "apply", "--yes")
	l.run(0, "apply", "--confirm", "boot")
	l.requireVoters("cp1", "cp1", "cp2")
	assert.Equal(t, "retired", l.status().node("boot").State)
	assert.False(t, l.inPool("boot"))
	assert.False(t, l.Powered("boot"))
	l.requireNothingToDo()
	l.run(0, "provision", "cp1", "--yes")
	assert.False(t, l.Powered("boot"), "what needed it once doesn't bring it back")
}

func TestAFailedFounderGivesWayAndARenamedClusterIsAdopted(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster, voters("cp1", "cp2"))
	l.fault("cp1", "crash-loop", true)
	l.run(1, "apply", "--yes")
	assert.Equal(t, "unhealthy", l.status().node("cp1").State)
	l.addKeys("cp1", "absent: true")
	l.run(1, "apply", "--confirm", "cp1")
	l.run(0, "apply", "--yes")
	l.requireVoters("cp2", "cp2")

	l.edit("main", "prod")
	assert.Contains(t, l.run(3, "apply", "--yes"), "rackhand adopt -l cluster=prod")
	l.run(0, "adopt", "-l", "cluster=prod", "--yes")
	l.requireNothingToDo()
	assert.Equal(t, []clusterStatus{{Name: "prod", Leader: "cp2", Voters: 1, HealthyVoters: 1, Strangers: []string{}}},
		l.status().Clusters)

	l.fault("cp2", "ssh-dead", true)
	assert.Contains(t, l.run(3, "teardown", "cp2", "--confirm", "cp2"), "SSH", "a cluster that can't be stopped keeps its record")
}
