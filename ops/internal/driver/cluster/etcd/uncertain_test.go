package etcd

// These tests check that what could not be found out is never taken for "stopped", "no data" or "done".

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// hiddenVoter serves clients only at an address that rackhand doesn't know, as one on its own loopback does.
func hiddenVoter(t *testing.T, r *rig) {
	s := r.cluster(2)[1]
	require.NoError(t, r.Stop(r.ctx, s.Node))
	s.set(t, "ETCD_LISTEN_CLIENT_URLS", r.url(r.endpoint(r.prefix+"200")))
	require.NoError(t, s.Run(r.ctx, "systemctl start etcd", nil))
	r.requireServes(r.prefix + "200")
	view := r.Observe(r.ctx, r.known)
	require.Len(t, view.Members, 2)
	assert.False(t, view.Members[1].Stopped, "quorum rests on it")
	assert.Contains(t, view.Members[1].Reason, "refuses clients")

	r.config.Stop = "exit 1"
	err := r.Stop(r.ctx, s.Node)
	require.Error(t, err)
	_, forgivable := errors.AsType[*ssh.ExitError](err)
	assert.False(t, forgivable)
}

// joinWhileAVoterIsDown has a member whose version only the cluster can vouch for.
func joinWhileAVoterIsDown(t *testing.T, r *rig) {
	servers := r.cluster(3)
	require.NoError(t, r.Stop(r.ctx, servers[2].Node))
	r.expect("n1 healthy, n2 healthy, n3 stopped")
	require.NoError(t, retry(r.ctx, nil, func() error {
		seen, err := r.refresh(r.ctx, &r.known)
		if err != nil {
			return err
		}
		return r.checkLearners(r.ctx, seen, seen.members[0])
	}))
}

func TestJoinNeedsEveryVotersVersion(t *testing.T) {
	for version, want := range map[string]string{
		"3.3.27":  `n2 runs etcd version "3.3.27"`,
		"2.10.0":  `n2 runs etcd version "2.10.0"`,
		"":        `n2 runs etcd version ""`,
		"unknown": `n2 runs etcd version "unknown"`,
		"down":    "cannot tell whether n2 runs etcd 3.4 or later",
		// A fake member can't add a member, so this is as far as a join gets.
		"3.10.0":      "adding a learner",
		"4.0.0-alpha": "adding a learner",
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, embedded(t))
			r.fakeMember(1, 1, 1, 2)
			if version != "down" {
				r.fakeMember(2, 1, 1, 2).version.Store(&version)
			}
			r.nodes = 2
			ctx, cancel := context.WithTimeout(r.ctx, 5*time.Second)
			defer cancel()
			assert.ErrorContains(t, r.Join(ctx, r.knowing(1, 2), r.server().Node), want)
		})
	}
}

func TestResetNeedsSystemdToSayThatEtcdIsStopped(t *testing.T) {
	for name, systemctl := range map[string]string{
		"no answer":             "echo 'Failed to connect to bus' >&2; exit 1",
		"active after restarts": `if [ "$1" = show ]; then echo NRestarts=4; else echo active; fi`,
		"still stopping":        "echo deactivating; exit 3",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, embedded(t))
			s := r.server()
			s.write(t, "var/etcd data/member/db", "kept")
			node := s.Node
			node.Ask = func(ctx context.Context, script string, env map[string]string) (string, error) {
				return s.Ask(ctx, "systemctl() ( "+systemctl+" )\n"+script, env)
			}
			requirePermanent(t, r.Reset(r.ctx, node), "not set aside while it runs")
			assert.Equal(t, "kept", s.read(t, "var/etcd data/member/db"))
		})
	}
}

func TestAnIndentedDataDirIsNotOverlooked(t *testing.T) {
	r := newRig(t, embedded(t))
	s := r.server()
	require.NoError(t, os.MkdirAll(filepath.Join(s.root, "other/member"), 0o700))
	s.write(t, settingsFile, "  ETCD_DATA_DIR="+s.root+"/other \n")
	_, err := r.HasData(r.ctx, s.Node)
	requirePermanent(t, err, "keeps data in "+s.root+"/other")
}

func TestACommandThatNeverRanIsNotForgiven(t *testing.T) {
	r := newRig(t, embedded(t))
	r.config.Stop, r.config.Reset = "true", "true"
	node := r.server().Node
	node.Run = func(context.Context, string, map[string]string) error { return errors.New("its host key has changed") }
	assert.ErrorContains(t, r.Stop(r.ctx, node), "host key")
	assert.ErrorContains(t, r.Reset(r.ctx, node), "host key")
}

// An interruptingDialer ends the caller's context while the peer port is being tried.
type interruptingDialer struct {
	dial.Dialer
	cancel func()
}

func (d interruptingDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if strings.HasSuffix(address, ":23800") {
		d.cancel()
	}
	return d.Dialer.DialContext(ctx, network, address)
}

// A partitionedDialer reaches nothing, and is not refused either.
type partitionedDialer struct{ dial.Dialer }

func (partitionedDialer) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, os.ErrDeadlineExceeded
}

func TestASilentMemberThatMayBeInAContainerIsNotStopped(t *testing.T) {
	node := cluster.Node{Address: "127.0.0.1", Ask: func(context.Context, string, map[string]string) (string, error) {
		return "listed\n", nil
	}}
	_, err := newDriver(&inventory.Cluster{Start: "docker start etcd"}, partitionedDialer{}).Recoverer().Runs(t.Context(), node)
	assert.ErrorContains(t, err, "can't tell whether etcd runs")
	runs, err := newDriver(&inventory.Cluster{}, partitionedDialer{}).Recoverer().Runs(t.Context(), node)
	require.NoError(t, err, "the unit would listen on the host")
	assert.False(t, runs)
}

func TestAStopThatRunsOutOfTimeFails(t *testing.T) {
	r := newRig(t, embedded(t))
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	r.dialer = interruptingDialer{r.dialer, cancel}
	assert.ErrorIs(t, r.Stop(ctx, r.server().Node), context.Canceled)
}

func TestALeaderThatCannotBeAskedHasNotHandedOver(t *testing.T) {
	r := newRig(t, embedded(t))
	r.fakeMember(2, 1, 1, 2)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	assert.ErrorContains(t, r.HandOver(ctx, r.knowing(1, 2), "1", func(string) { cancel() }), "n1 leads etcd")
}

func TestALearnerIsNotGoneOnTheWordOfAMemberThatIsCutOff(t *testing.T) {
	r := newRig(t, embedded(t))
	r.fakeMember(2, 0, 2, 3)
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	j := &join{driver: r.driver, known: r.knowing(2, 3), node: r.server().Node}
	assert.Error(t, j.removeLearner(ctx))
}
