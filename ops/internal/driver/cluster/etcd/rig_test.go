package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

const wait = 90 * time.Second

// A rig is a driver and the nodes of one test, on a /24 of loopback of their own.
type rig struct {
	*driver
	t        *testing.T
	ctx      context.Context
	prefix   string
	bin      string
	settings string // the operator's lines in each node's environment file
	known    cluster.Known
	nodes    int
}

func newRig(t *testing.T, program string) *rig {
	config := &inventory.Cluster{Name: "main", ClientPort: 23790, PeerPort: 23800, DataDir: "var/etcd data"}
	r := &rig{driver: New(config, &dial.Direct{}).(*driver), t: t, bin: t.TempDir(), known: cluster.Known{Token: "token"}}
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeout(t.Context(), 2*wait)
	t.Cleanup(func() { cancel(); r.Close() })

	seed := fnv.New32a()
	fmt.Fprint(seed, t.Name(), os.Getpid())
	for n := seed.Sum32(); r.prefix == ""; n++ {
		prefix := fmt.Sprintf("127.%d.%d.", 1+n>>8%254, n%256)
		claim, err := net.Listen("tcp", prefix+"254:23789")
		if err == nil {
			t.Cleanup(func() { claim.Close() })
			r.prefix = prefix
		}
		require.Less(t, n-seed.Sum32(), uint32(50), "no free subnet: %v", err)
	}

	systemctl, err := filepath.Abs("testdata/systemctl")
	require.NoError(t, err)
	no, err := exec.LookPath("false")
	require.NoError(t, err)
	// With id failing, the scripts find no user etcd to give files to, whatever this machine has.
	for name, target := range map[string]string{"etcd": program, "systemctl": systemctl, "id": no} {
		require.NoError(t, os.Symlink(target, filepath.Join(r.bin, name)))
	}
	return r
}

// A server runs scripts under the real sh, with /etc/ moved into its own folder.
type server struct {
	cluster.Node
	root string
}

func (r *rig) server() *server {
	r.nodes++
	s := &server{root: r.t.TempDir()}
	s.Name, s.Address = fmt.Sprintf("n%d", r.nodes), fmt.Sprint(r.prefix, r.nodes)
	s.Progress = func(text string) { r.t.Log(s.Name + ": " + text) }
	s.Ask = func(ctx context.Context, script string, env map[string]string) (string, error) {
		cmd := exec.CommandContext(ctx, "sh", "-c", strings.ReplaceAll(script, "/etc/", s.root+"/etc/"))
		cmd.Dir, cmd.Env = s.root, []string{"ROOT=" + s.root, "PATH=" + r.bin + ":" + os.Getenv("PATH")}
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if exit, ran := errors.AsType[*exec.ExitError](err); ran && ctx.Err() == nil {
			return "", &ssh.ExitError{Status: exit.ExitCode(), Last: stderr.String()}
		}
		return string(out), err
	}
	s.Run = func(ctx context.Context, script string, env map[string]string) error {
		_, err := s.Ask(ctx, script, env)
		return err
	}
	s.write(r.t, "etc/default/etcd", r.settings)
	r.t.Cleanup(func() {
		assert.NoError(r.t, s.Run(context.Background(), "systemctl stop etcd", nil))
		if log, _ := os.ReadFile(filepath.Join(s.root, "etcd.log")); r.t.Failed() {
			r.t.Logf("%s's log ends:\n%s", s.Name, log[max(0, len(log)-1500):])
		}
	})
	return s
}

func (s *server) write(t *testing.T, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(s.root, name)), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(s.root, name), []byte(text), 0o600))
}

func (s *server) read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(s.root, name))
	require.NoError(t, err)
	return string(text)
}

// cluster creates a cluster, and grows it to n voters.
func (r *rig) cluster(n int) []*server {
	servers := []*server{r.server()}
	view, err := r.Create(r.ctx, r.known.Token, servers[0].Node)
	require.NoError(r.t, err)
	r.remember(view)
	for len(servers) < n {
		servers = append(servers, r.server())
		r.join(servers[len(servers)-1])
	}
	return servers
}

func (r *rig) join(s *server) {
	r.t.Helper()
	require.NoError(r.t, r.Join(r.ctx, r.known, s.Node))
	r.remember(r.Observe(r.ctx, r.known))
}

func (r *rig) remember(view fleet.ClusterView) {
	if view.Answered {
		r.known.ID, r.known.Members = view.ID, nil
		for _, m := range view.Members {
			r.known.Members = append(r.known.Members, m.Peer)
		}
	}
}

// expect waits until the members read as want, such as "n1 healthy, n2 stopped".
func (r *rig) expect(want string) (view fleet.ClusterView) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		view = r.Observe(r.ctx, r.known)
		assert.Equal(c, want, describe(view), "%+v", view)
	}, wait, 100*time.Millisecond)
	r.remember(view)
	return view
}

func describe(view fleet.ClusterView) string {
	var parts []string
	if !view.Answered {
		parts = append(parts, "unanswered")
	}
	for _, m := range view.Members {
		words := []string{m.Name}
		for i, is := range []bool{m.Learner, m.Healthy, m.Stopped, m.Foreign} {
			if is {
				words = append(words, []string{"learner", "healthy", "stopped", "foreign"}[i])
			}
		}
		parts = append(parts, strings.TrimSpace(strings.Join(words, " ")))
	}
	return strings.Join(parts, ", ")
}

func (r *rig) idOf(s *server) string {
	for _, p := range r.known.Members {
		if p.Address == s.Address {
			return p.ID
		}
	}
	require.FailNow(r.t, s.Name+" is not a member")
	return ""
}

// byHand changes the cluster as an operator would with etcdctl.
func (r *rig) byHand(via *server, call func(context.Context, pb.ClusterClient) error) {
	r.t.Helper()
	require.NoError(r.t, retry(r.ctx, nil, func() error {
		return r.change(r.ctx, r.endpoint(via.Address), r.known.ID, func(ctx context.Context, l *connection) error {
			return call(ctx, pb.NewClusterClient(l))
		})
	}))
}

func (r *rig) addLearner(via, learner *server) {
	r.byHand(via, func(ctx context.Context, c pb.ClusterClient) error {
		_, err := c.MemberAdd(ctx, &pb.MemberAddRequest{
			PeerURLs: []string{r.url(r.peerEndpoint(learner.Address))}, IsLearner: true,
		})
		return err
	})
}
