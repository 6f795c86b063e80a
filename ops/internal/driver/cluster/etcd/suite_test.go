package etcd

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// runSuite runs every case against one build of etcd. They mostly wait for etcd's five seconds of
// calm between changes, so all run at once, whatever -parallel says.
func runSuite(t *testing.T, program string) {
	var wg sync.WaitGroup
	for name, run := range map[string]func(*testing.T, *rig){
		"create, stop and start":       createStopStart,
		"three voters down to one":     threeDownToOne,
		"rejoin after removal by hand": rejoinAfterRemovalByHand,
		"leftover learner":             leftoverLearner,
		"failed start":                 failedStart,
		"foreign endpoint":             foreignEndpoint,
		"custom commands":              customCommands,
		"a restart keeps the settings": restartKeepsSettings,
		"a join keeps extra URLs":      joinKeepsExtraURLs,
		"a voter that hides from us":   hiddenVoter,
		"a join while a voter is down": joinWhileAVoterIsDown,
		"a password":                   withAPassword,
		"a full database":              fullDatabase,
		"a unit with no settings file": unitWithoutFile,
		"recovery with a password":     recoveryWithTLSAndAPassword,
		"damaged snapshots":            damagedSnapshots,
		"static pods":                  staticPods,
		"TLS":                          overTLS,
		"certificate dates":            certificateDates,
	} {
		wg.Go(func() { t.Run(name, func(t *testing.T) { run(t, newRig(t, program)) }) })
	}
	wg.Go(func() { t.Run("conformance", func(t *testing.T) { runConformance(t, program) }) })
	wg.Wait()
}

func requirePermanent(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.Equal(t, fault.Permanent, fault.KindOf(err), err)
}

func createStopStart(t *testing.T, r *rig) {
	r.settings = "# mine\nETCD_NAME=old\nETCD_QUOTA_BACKEND_BYTES=100000000"
	s := r.cluster(1)[0]
	assert.True(t, r.expect("n1 healthy").Members[0].Leader)
	settings := s.read(t, "etc/default/etcd")
	assert.Contains(t, settings, "# mine\nETCD_QUOTA_BACKEND_BYTES=100000000\n")
	assert.Contains(t, settings, `ETCD_DATA_DIR="`+s.root+`/var/etcd data"`)
	assert.NotContains(t, settings, "=old")
	assert.FileExists(t, filepath.Join(s.root, "enabled"))

	requirePermanent(t, r.Remove(r.ctx, r.known, r.idOf(s), s.Progress), "only voter")

	require.NoError(t, r.Stop(r.ctx, s.Node))
	assert.NoFileExists(t, filepath.Join(s.root, "enabled"))
	assert.Equal(t, "unanswered, n1 stopped", describe(r.Observe(r.ctx, r.known)), "the kept connection hides nothing")

	require.NoError(t, r.Reset(r.ctx, s.Node))
	requirePermanent(t, r.Start(r.ctx, r.known, s.Node), "has no data")
}

func threeDownToOne(t *testing.T, r *rig) {
	r.cluster(3)
	view := r.expect("n1 healthy, n2 healthy, n3 healthy")
	stale := r.known
	for left := 2; left > 0; left-- {
		var leader string
		require.Eventually(t, func() bool {
			for _, m := range r.Observe(r.ctx, r.known).Members {
				if m.Leader {
					leader = m.ID
				}
			}
			return leader != ""
		}, wait, 100*time.Millisecond)
		var said []string
		require.NoError(t, r.Remove(r.ctx, stale, leader, func(text string) { said = append(said, text) }))
		assert.Regexp(t, "handed etcd's leadership", said)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			view = r.Observe(r.ctx, stale)
			require.Len(c, view.Members, left)
			for _, m := range view.Members {
				assert.True(c, m.Healthy && m.ID != leader, "%+v", m)
			}
		}, wait, 100*time.Millisecond)
		r.remember(view)
	}
}

func rejoinAfterRemovalByHand(t *testing.T, r *rig) {
	servers := r.cluster(2)
	old := r.idOf(servers[1])
	r.byHand(servers[0], func(ctx context.Context, c pb.ClusterClient) error {
		id, _ := strconv.ParseUint(old, 16, 64)
		_, err := c.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id})
		return err
	})
	r.expect("n1 healthy")
	r.join(servers[1])
	r.expect("n1 healthy, n2 healthy")
	assert.NotEqual(t, old, r.idOf(servers[1]))
	assert.DirExists(t, filepath.Join(servers[1].root, "var/etcd data.old-1/member/wal"))

	// Without a quorum the list is still had, and Start brings the cluster back.
	require.NoError(t, r.Stop(r.ctx, servers[1].Node))
	r.expect("n1, n2 stopped")
	require.NoError(t, r.Start(r.ctx, r.known, servers[1].Node))
	r.expect("n1 healthy, n2 healthy")
}

func leftoverLearner(t *testing.T, r *rig) {
	first, second, third := r.cluster(1)[0], r.server(), r.server()
	r.addLearner(first, second)
	r.expect("learner stopped, n1 healthy")
	id := r.idOf(second)

	r.portTimeout = 0
	require.ErrorContains(t, r.Join(r.ctx, r.known, third.Node), "one learner at a time, and has one at "+second.Address)
	r.portTimeout = portTimeout
	r.join(second)
	r.expect("n1 healthy, n2 healthy")
	assert.Equal(t, id, r.idOf(second))
}

func failedStart(t *testing.T, r *rig) {
	r.cluster(1)
	s := r.server()
	s.write(t, "etc/default/etcd", "ETCD_ELECTION_TIMEOUT=soon\n")
	requirePermanent(t, r.Join(r.ctx, r.known, s.Node), "etcd exited after it was started")
	assert.Equal(t, "n1 healthy", describe(r.Observe(r.ctx, r.known)))
	assert.NoFileExists(t, filepath.Join(s.root, "enabled"))

	r.config.Start = "true"
	ctx, cancel := context.WithTimeout(r.ctx, 3*time.Second)
	defer cancel()
	require.Error(t, r.Join(ctx, r.known, s.Node), "the time runs out")
	assert.Equal(t, "n1 healthy", describe(r.Observe(r.ctx, r.known)))

	s.Name = "n1"
	requirePermanent(t, r.Join(r.ctx, r.known, s.Node), "a member named n1 already")
}

func foreignEndpoint(t *testing.T, r *rig) {
	ours, theirs := r.cluster(1)[0], r.server()
	other, err := r.Create(r.ctx, "theirs", theirs.Node)
	require.NoError(t, err)

	view := r.Observe(r.ctx, cluster.Known{Addresses: []string{ours.Address, theirs.Address}})
	require.False(t, view.Answered)
	assert.True(t, view.Problem.Lasting)
	assert.Contains(t, view.Problem.Reason, other.ID+" at "+theirs.Address)
	assert.Contains(t, view.Problem.Reason, r.known.ID+" at "+ours.Address)

	view = r.Observe(r.ctx, cluster.Known{ID: r.known.ID, Addresses: []string{theirs.Address, ours.Address}})
	assert.Equal(t, "n1 healthy", describe(view))
	requirePermanent(t, r.Join(r.ctx, r.known, theirs.Node), "another cluster")
	requirePermanent(t, r.Start(r.ctx, r.known, theirs.Node), "another cluster")

	// Our member's address now serves a cluster that was created anew.
	require.NoError(t, r.Stop(r.ctx, ours.Node))
	require.NoError(t, r.Reset(r.ctx, ours.Node))
	_, err = r.Create(r.ctx, "anew", ours.Node)
	require.NoError(t, err)
	view = r.Observe(r.ctx, r.known)
	assert.Equal(t, "unanswered, n1 foreign", describe(view))
	assert.True(t, view.Problem.Lasting)
}

func customCommands(t *testing.T, r *rig) {
	r.config.Start = `nohup etcd >etcd.log 2>&1 & echo $! >own.pid`
	r.config.Stop = `kill -9 "$(cat own.pid)" && rm own.pid`
	r.config.Reset = `mv "$ETCD_DATA_DIR" "$ETCD_NAME.aside"`
	first, second := r.server(), r.server()
	t.Cleanup(func() {
		for _, s := range []*server{first, second} {
			assert.NoError(t, r.Stop(context.Background(), s.Node))
		}
	})
	view, err := r.Create(r.ctx, r.known.Token, first.Node)
	require.NoError(t, err)
	r.remember(view)
	require.NoError(t, os.MkdirAll(filepath.Join(second.root, "var/etcd data/member"), 0o700))
	r.join(second)
	r.expect("n1 healthy, n2 healthy")
	assert.DirExists(t, filepath.Join(second.root, "n2.aside/member"))
	assert.Empty(t, second.read(t, "etc/default/etcd"))
}
