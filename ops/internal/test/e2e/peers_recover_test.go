//go:build peers

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

var recoverKills = flag.Bool("recover-kills", false, "kill a recovery at each step in a run of its own")

var recoverMain = []string{"recover", "main", "--confirm", "cp[1-3]"}

// A lostCluster is Debian's etcd, of which cp1 and cp3 lost their power in the middle of writes.
type lostCluster struct {
	*peerSite
	oldID uint64
	// keys are those that the survivor had.
	keys []string
}

func (p *peerSite) client(node string) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{p.hosts[node].Address + ":2379"},
		Logger: zap.NewNop()})
	require.NoError(p.t, err)
	p.t.Cleanup(func() { client.Close() })
	return client
}

// localKeys needs no quorum.
func (p *peerSite) localKeys(node string) (keys []string, clusterID uint64) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	got, err := p.client(node).Get(ctx, "k", clientv3.WithPrefix(), clientv3.WithSerializable())
	require.NoError(p.t, err)
	for _, kv := range got.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys, got.Header.ClusterId
}

// loseTwo calls meanwhile, if there is one, while the cluster is whole and takes writes.
func loseTwo(t *testing.T, meanwhile func(*peerSite)) *lostCluster {
	// The start command keeps its variables, with which a test starts a member as its unit would at boot.
	sections := strings.NewReplacer(
		"start: nohup", "start: export -p | grep ETCD_ >etcd.env; nohup",
		"    stop: ", "    reset: mv \"$ETCD_DATA_DIR\" \"$(mktemp -d aside.XXXXXX)\"\n    stop: ",
	).Replace(peerSections)
	c := &lostCluster{peerSite: peerVoters(t, sections)}
	c.edit("bmc: 3s", "bmc: 30s, ssh: 1m") // no BMC or host is silent here, however loaded the machine
	c.run(0, "apply", "--yes")
	ctx, stop := context.WithCancel(t.Context())
	client, ended := c.client("cp1"), make(chan struct{})
	go func() {
		defer close(ended)
		for i := 0; ctx.Err() == nil; i++ {
			_, _ = client.Put(ctx, fmt.Sprintf("k%06d", i), "v") // the survivor says which of them count
			time.Sleep(2 * time.Millisecond)
		}
	}()
	awaitKeys := func(more int) {
		before, _ := c.localKeys("cp2")
		require.Eventually(t, func() bool {
			keys, _ := c.localKeys("cp2")
			return len(keys) >= len(before)+more
		}, patience, 50*time.Millisecond)
	}
	awaitKeys(20)
	if meanwhile != nil {
		meanwhile(c.peerSite)
		awaitKeys(20)
	}
	c.bmcs["cp1"].SetPower(false)
	c.bmcs["cp3"].SetPower(false)
	c.awaitVoters(3, 0)
	stop()
	<-ended
	c.keys, c.oldID = c.localKeys("cp2")
	return c
}

// bootOnOldData is a member whose machine gets power again, and whose service starts with it.
func (c *lostCluster) bootOnOldData(nodes ...string) {
	for _, node := range nodes {
		c.bmcs[node].SetPower(true)
	}
	for _, node := range nodes {
		require.Eventually(c.t, func() bool {
			p := c.start("exec", node, "--", ". ./etcd.env; nohup etcd >etcd.log 2>&1 & echo $! >etcd.pid")
			<-p.ended
			return p.cmd.ProcessState.Success()
		}, patience, 100*time.Millisecond)
	}
}

func (c *lostCluster) requireRecovered(keys []string) {
	c.t.Helper()
	c.requireVoters("cp1", "cp2", "cp3")
	for node := range c.hosts {
		require.EventuallyWithT(c.t, func(t *assert.CollectT) {
			got, id := c.localKeys(node)
			assert.Equal(t, keys, got, node)
			assert.NotEqual(t, c.oldID, id, node)
		}, patience, 100*time.Millisecond)
		aside, err := filepath.Glob(c.file(node, "aside.*/etcd-data/member/snap/db"))
		require.NoError(c.t, err)
		assert.Len(c.t, aside, 1, "%s keeps its old data, and is reset once", node)
		assert.NoDirExists(c.t, c.file(node, "etcd-data.restore"))
	}
	c.requireNothingToDo()
	assert.Contains(c.t, c.run(3, recoverMain...), "has quorum")
}

// killAt kills a recovery once a step of that action has started, or has ended.
func (c *lostCluster) killAt(eventType, action string, args ...string) {
	c.t.Helper()
	run := c.start(append(args, "--json")...)
	reached := func() bool {
		for line := range strings.Lines(run.stdout.String()) {
			var e struct{ Type, Action string }
			if json.Unmarshal([]byte(line), &e) == nil && e.Type == eventType && e.Action == action {
				return true
			}
		}
		return false
	}
	for ended := false; !reached(); {
		require.False(c.t, ended, "no %s of %s:\n%s", eventType, action, run.output())
		select {
		case <-run.ended:
			ended = true
		case <-time.After(2 * time.Millisecond):
		}
	}
	run.kill()
}

// writeAnew gives the restored member a key that a second restore would lose.
func (c *lostCluster) writeAnew() {
	out, err := c.etcdctl("cp2", "put", "knew", "v")
	require.NoError(c.t, err, out)
	c.keys = append(c.keys, "knew")
}

func TestPeerRecoverFromTheSurvivor(t *testing.T) {
	t.Parallel()
	c := loseTwo(t, func(p *peerSite) { assert.Contains(t, p.run(3, recoverMain...), "has quorum") })
	assert.Contains(t, c.run(0, "status"), "rackhand recover main")

	c.run(0, "backup", "main", "--to", c.path("survivor.db"))
	out, err := exec.Command("etcdctl", "snapshot", "status", c.path("survivor.db"), "-w", "json").Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), fmt.Sprintf(`"revision":%d,`, len(c.keys)+1))

	planned := c.run(0, "recover", "main", "--plan")
	assert.Contains(t, planned, fmt.Sprintf("from cp2, at revision %d", len(c.keys)+1))
	assert.Contains(t, planned, "etcdctl on cp2 can't raise the revision")
	c.run(3, "recover", "main", "--confirm", "cp2")
	c.run(0, recoverMain...)
	c.requireRecovered(c.keys)

	backups, err := filepath.Glob(c.path("rackhand-backups/main-*.db"))
	require.NoError(t, err)
	require.Len(t, backups, 1)
	info, err := os.Stat(backups[0])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

// One recovery is killed again and again, each time a step further on.
func TestPeerRecoverFromAFileKilledAtEachStep(t *testing.T) {
	t.Parallel()
	var file string
	c := loseTwo(t, func(p *peerSite) {
		file = p.path("main.db")
		p.run(0, "backup", "main", "--to", file)
	})
	out, err := exec.Command("etcdctl", "snapshot", "status", file, "-w", "json").Output()
	require.NoError(t, err)
	var saved struct{ Revision int }
	require.NoError(t, json.Unmarshal(out, &saved))
	require.Less(t, saved.Revision-1, len(c.keys))
	c.keys = c.keys[:saved.Revision-1]

	args := append(slices.Clone(recoverMain), "--from", file)
	for _, action := range []string{"backup", "halt", "restore", "set-aside"} {
		c.killAt("step_started", action, args...)
	}
	c.writeAnew()
	c.killAt("step_started", "join", args...)
	c.killAt("step_done", "join", args...)
	c.run(0, args...)
	c.requireRecovered(c.keys)
}

func TestPeerRecoverWhileTheLostMembersComeBack(t *testing.T) {
	t.Parallel()
	c := loseTwo(t, nil)
	c.killAt("step_done", "restore", recoverMain...)
	c.writeAnew()
	for _, node := range []string{"cp1", "cp3"} {
		c.bmcs[node].SetPower(false)
	}
	c.bootOnOldData("cp1", "cp3")
	require.Eventually(t, func() bool {
		_, err := c.etcdctl("cp1", "put", "kold", "v")
		return err == nil
	}, patience, 100*time.Millisecond, "together they have a majority of the old cluster")
	st := c.status()
	assert.Equal(t, 1, st.Clusters[0].Voters, "the old cluster is not believed")
	assert.Contains(t, st.node("cp1").Reason, "from before the recovery")

	c.run(0, recoverMain...)
	c.requireRecovered(c.keys)
}

func TestPeerAKilledRecoveryIsResumed(t *testing.T) {
	t.Parallel()
	moments := []string{"step_done halt"}
	if *recoverKills {
		moments = nil
		for _, action := range []string{"backup", "halt", "restore", "set-aside", "join", "health", "recovered"} {
			moments = append(moments, "step_started "+action, "step_done "+action)
		}
	}
	for _, moment := range moments {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			c := loseTwo(t, nil)
			eventType, action, _ := strings.Cut(moment, " ")
			c.killAt(eventType, action, recoverMain...)
			if action != "backup" && action != "halt" && moment != "step_started restore" {
				c.writeAnew()
			}
			c.run(0, recoverMain...)
			c.requireRecovered(c.keys)
		})
	}
}
