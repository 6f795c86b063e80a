package etcd

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// withFiles lets a server send and fetch. The embedded etcd comes with its etcdutl, and Debian's has only etcdctl.
func (r *rig) withFiles(servers ...*server) (bumps bool) {
	for _, s := range servers {
		s.Fetch = func(_ context.Context, path string, w io.Writer) error {
			data, err := os.ReadFile(path)
			if err == nil {
				_, err = w.Write(data)
			}
			return err
		}
		s.Send = func(_ context.Context, path string, from io.Reader) error {
			data, err := io.ReadAll(from)
			require.NoError(r.t, err)
			return os.WriteFile(path, data, 0o600)
		}
	}
	program, err := os.Readlink(filepath.Join(r.bin, "etcd"))
	require.NoError(r.t, err)
	if bumps = program == embedded(r.t); bumps {
		require.NoError(r.t, os.Symlink(program, filepath.Join(r.bin, "etcdutl")))
	}
	return bumps
}

func (r *rig) kv(s *server, call func(context.Context, pb.KVClient) error) {
	r.t.Helper()
	require.NoError(r.t, retry(r.ctx, nil, func() error {
		return r.change(r.ctx, r.endpoint(s.Address), r.known.ID, func(ctx context.Context, l *connection) error {
			return call(ctx, pb.NewKVClient(l))
		})
	}))
}

func (r *rig) put(s *server, key string) {
	r.kv(s, func(ctx context.Context, kv pb.KVClient) error {
		_, err := kv.Put(ctx, &pb.PutRequest{Key: []byte(key)})
		return err
	})
}

func (r *rig) keys(s *server) (keys []string, revision int64) {
	r.kv(s, func(ctx context.Context, kv pb.KVClient) error {
		got, err := kv.Range(ctx, &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}})
		keys, revision = nil, got.GetHeader().GetRevision()
		for _, pair := range got.GetKvs() {
			keys = append(keys, string(pair.Key))
		}
		return err
	})
	return keys, revision
}

func (r *rig) save(known cluster.Known, s *server) (path string, _ error) {
	file, err := os.CreateTemp(r.t.TempDir(), "")
	require.NoError(r.t, err)
	defer file.Close()
	return file.Name(), r.Recoverer().Save(r.ctx, known, s.Node, file)
}

// mustSave backs up a cluster that has taken one write.
func (r *rig) mustSave(s *server) string {
	r.t.Helper()
	path, err := r.save(r.known, s)
	require.NoError(r.t, err)
	backup, err := r.Recoverer().Verify(path)
	require.NoError(r.t, err)
	require.Equal(r.t, int64(2), backup.Revision)
	require.True(r.t, slices.ContainsFunc(backup.Members, func(p fleet.Peer) bool { return p.ID == r.idOf(s) }))
	return path
}

func (r *rig) restore(s *server, path string) {
	r.t.Helper()
	require.NoError(r.t, r.Recoverer().Stage(r.ctx, s.Node, "second", path))
	view, err := r.Recoverer().Restore(r.ctx, s.Node, "second")
	require.NoError(r.t, err)
	r.known.Token = "second"
	r.remember(view)
}

func recoveryWithTLSAndAPassword(t *testing.T, r *rig) {
	files := certificate(t, r.prefix)
	r.config.TLS, r.settings = &files, "ETCD_BCRYPT_COST=4\n"
	for _, p := range []string{"ETCD_", "ETCD_PEER_"} {
		r.settings += fmt.Sprintf("%[1]sCERT_FILE=%[2]s\n%[1]sKEY_FILE=%[3]s\n%[1]sTRUSTED_CA_FILE=%[2]s\n",
			p, files.Cert, files.Key)
	}
	servers := r.cluster(2)
	survivor, lost := servers[0], servers[1]
	bumps := r.withFiles(servers...)
	r.put(survivor, "old")
	r.enableAuth(survivor)

	r.config.Auth = rootLogin(t, "mistyped")
	refusing := r.known
	refusing.Check = func(context.Context) error { return fmt.Errorf("it may have quorum") }
	_, err := r.save(refusing, survivor)
	require.ErrorContains(t, err, "invalid user ID or password", "a database that takes writes is not copied instead")
	r.config.Auth = rootLogin(t, "swordfish")
	r.mustSave(survivor)

	require.NoError(t, r.Recoverer().Halt(r.ctx, lost.Node))
	r.expect("n1, n2 stopped")
	r.token.Store(nil) // as in a new rackhand, which now can't log in
	runs, err := r.Recoverer().Runs(r.ctx, survivor.Node)
	require.NoError(t, err)
	require.True(t, runs)
	path, oldID := r.mustSave(survivor), r.known.ID
	tool, canBump, err := r.Recoverer().Tool(r.ctx, survivor.Node)
	require.NoError(t, err)
	require.Equal(t, bumps, canBump, tool)

	r.restore(survivor, path)
	assert.NotEqual(t, oldID, r.known.ID)
	assert.Contains(t, survivor.read(t, "etc/default/etcd"), `ETCD_INITIAL_CLUSTER_TOKEN="second"`)
	r.put(survivor, "new")
	require.NoError(t, r.Recoverer().Halt(r.ctx, survivor.Node))
	r.restore(survivor, "no file is needed again")
	for range 2 {
		require.NoError(t, r.Recoverer().SetAside(r.ctx, lost.Node))
	}
	require.NoError(t, r.Recoverer().Rejoin(r.ctx, r.known, lost.Node))
	r.expect("n1 healthy, n2 healthy")
	keys, revision := r.keys(lost)
	assert.Equal(t, []string{"new", "old"}, keys)
	assert.Equal(t, bumps, revision > 1_000_000_000)
	for _, s := range servers {
		assert.FileExists(t, filepath.Join(s.root, "var/etcd data.old-1", databaseFile))
		assert.NoDirExists(t, filepath.Join(s.root, "var/etcd data.old-2"))
	}
	if bumps {
		err := r.change(r.ctx, r.endpoint(survivor.Address), "", func(ctx context.Context, l *connection) error {
			_, err := pb.NewKVClient(l).Range(ctx, &pb.RangeRequest{Key: []byte("old"), Revision: 2})
			return err
		})
		assert.ErrorContains(t, err, "compacted")
	}
}

func damagedSnapshots(t *testing.T, r *rig) {
	s := r.cluster(1)[0]
	r.withFiles(s)
	r.put(s, "key")
	whole, err := os.ReadFile(r.mustSave(s))
	require.NoError(t, err)
	database := whole[:len(whole)-sha256.Size]
	withSum := func(data []byte) []byte {
		sum := sha256.Sum256(data)
		return slices.Concat(data, sum[:])
	}
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	page := os.Getpagesize()
	for what, data := range map[string][]byte{
		"empty": nil, "cut": whole[:len(whole)-100], "cut at a page": whole[:2*page+sha256.Size],
		"with no sum": database,
		"one bit":     flipped, "no database": withSum(make([]byte, 4*page)), "cut, and summed": withSum(database[:2*page]),
		"its pages lost": withSum(slices.Concat(database[:2*page], make([]byte, len(database)-2*page))),
	} {
		s.write(t, "bad.db", string(data))
		_, err := r.Recoverer().Verify(filepath.Join(s.root, "bad.db"))
		assert.ErrorIs(t, err, cluster.ErrDamaged, what)
	}
	require.Error(t, r.Recoverer().Stage(r.ctx, s.Node, "second", filepath.Join(s.root, "pid")))
	_, err = r.Recoverer().Restore(r.ctx, s.Node, "second")
	require.ErrorContains(t, err, "the restored data is gone")
	r.expect("n1 healthy")

	other := r.known
	other.ID = "1"
	_, err = r.save(other, s)
	require.ErrorIs(t, err, errForeign)

	// The database is written a moment after the log.
	require.Eventually(t, func() bool {
		data, err := r.Recoverer().ReadData(r.ctx, s.Node)
		return err == nil && data.Revision == 2
	}, wait, 50*time.Millisecond)
	require.NoError(t, r.Recoverer().Halt(r.ctx, s.Node))
	r.mustSave(s)
	s.write(t, "var/etcd data/"+databaseFile, "junk")
	_, err = r.Recoverer().ReadData(r.ctx, s.Node)
	require.ErrorIs(t, err, cluster.ErrDamaged)
}

// podManifest has the lines of kubeadm's that matter.
const podManifest = `apiVersion: v1
kind: Pod
spec:
  containers:
  - command:
    - etcd
    - --advertise-client-urls=http://%[2]s:23790
    - --data-dir=%[3]s/lib/etcd
    - --initial-advertise-peer-urls=http://%[2]s:23800
    - --initial-cluster=%[1]s=http://%[2]s:23800
    - --listen-client-urls=http://%[2]s:23790
    - --listen-peer-urls=http://%[2]s:23800
    - --name=%[1]s
    image: registry.example/etcd:3
`

// ctrScript stands in for containerd, with this machine's programs as the image's.
const ctrScript = `#!/bin/sh
case $3 in images) echo registry.example/etcd:3; exit ;; esac
while [ "$1" != registry.example/etcd:3 ]; do shift || exit; done
shift 2
exec "$@"
`

// kubelet runs etcd for as long as its manifest is there.
func (r *rig) kubelet(s *server) {
	s.KubeDir = filepath.Join(s.root, "kube")
	ended := make(chan struct{})
	r.t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		var pod *exec.Cmd
		for running := true; running; time.Sleep(20 * time.Millisecond) {
			manifest, _ := os.ReadFile(filepath.Join(s.KubeDir, "manifests/etcd.yaml"))
			running = r.ctx.Err() == nil
			if wanted := running && len(manifest) > 0; wanted && pod == nil {
				pod = exec.Command(filepath.Join(r.bin, "etcd"),
					regexp.MustCompile(`--\S+`).FindAllString(string(manifest), -1)...)
				assert.NoError(r.t, pod.Start())
			} else if !wanted && pod != nil {
				assert.NoError(r.t, pod.Process.Kill())
				_ = pod.Wait() // it was killed
				pod = nil
			}
		}
	}()
}

func staticPods(t *testing.T, r *rig) {
	first, second := r.server(), r.server()
	bumps := r.withFiles(first, second)
	require.NoError(t, exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, r.bin+"/ctr", ctrScript).Run())
	for _, s := range []*server{first, second} {
		s.write(t, "kube/manifests/etcd.yaml", fmt.Sprintf(podManifest, "pod-"+s.Name, s.Address, s.root))
		s.write(t, "kube/manifests/kube-apiserver.yaml", "api")
		r.kubelet(s)
	}
	r.known.Addresses = []string{first.Address}
	r.expect("pod-n1 healthy")
	r.put(first, "old")
	path := r.mustSave(first)
	tool, canBump, err := r.Recoverer().Tool(r.ctx, first.Node)
	require.NoError(t, err)
	require.Contains(t, tool, "from etcd's image")
	require.Equal(t, bumps, canBump)

	// The second has been a cluster of its own, which stands for the old one.
	require.Eventually(t, func() bool { return r.Recoverer().Probe(r.ctx, r.known, second.Node).HasLeader }, wait,
		50*time.Millisecond)
	require.NoError(t, r.Recoverer().SetAside(r.ctx, second.Node))
	assert.NoFileExists(t, filepath.Join(second.KubeDir, "manifests/kube-apiserver.yaml"))
	assert.FileExists(t, filepath.Join(second.root, "lib/etcd.old-1", databaseFile))
	r.restore(first, path)
	require.NoError(t, r.Recoverer().Rejoin(r.ctx, r.known, second.Node))
	r.expect("pod-n1 healthy, pod-n2 healthy")
	keys, _ := r.keys(second)
	assert.Equal(t, []string{"old"}, keys)
	for _, s := range []*server{first, second} {
		assert.Equal(t, "api", s.read(t, "kube/manifests/kube-apiserver.yaml"))
	}
}

func TestAListenerIsFoundInTheKernelsTable(t *testing.T) {
	d := recoverer{newRig(t, embedded(t)).driver}
	for local, want := range map[string]bool{
		"0B0200C0:5CF8": true, "00000000:5CEE": true, "00000000000000000000000000000000:5CF8": true,
		"0500007F:5CF8": true, "0100007F:5CF8": false, "0B0200C0:0016": false,
	} {
		assert.Equal(t, want, d.hasListener("  0: "+local+" 00000000:0000 0A 0:0\n", "127.0.0.5"), local)
	}
}
