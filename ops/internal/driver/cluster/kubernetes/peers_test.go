//go:build peers

package kubernetes

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster/clustertest"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/test/peers/kube"
)

// A rig is a driver, and a site with two workers, a and b. Only a takes pods until open is called.
type rig struct {
	*kube.Site
	*driver
	t    *testing.T
	ctx  context.Context
	a, b cluster.Node
	net  string

	saidMu sync.Mutex
	said   []string
}

func TestPeerKubernetes(t *testing.T) {
	c := kube.Start(t)
	var sites atomic.Int32
	var wg sync.WaitGroup
	for name, story := range map[string]func(*rig){
		"members and readiness":                      membersAndReadiness,
		"every kind of login":                        everyKindOfLogin,
		"a silent server holds nothing up":           silentServer,
		"a restart is not believed until reported":   restartIsReported,
		"removal goes by UID":                        removalGoesByUID,
		"a drain moves pods, and leaves the machine": drainMovesPods,
		"a budget blocks, and is named":              budgetBlocks,
		"precious pods refuse a drain":               preciousPods,
		"a crash loop ends a drain early":            crashLoop,
		"an unschedulable pod ends a drain early":    unschedulable,
		"a pod is gone once its UID is":              goneByUID,
		"no wait for a pod that nothing replaces":    ownersThatReplaceNothing,
		"an operator's replacement is waited for":    anOperatorsReplacement,
		"skip_wait keeps the other guards":           skipWaitKeepsTheGuards,
		"through a proxy":                            throughAProxy,
		"certificate dates":                          certificateDates,
		"a dead node is only cordoned":               deadNode,
		"another's cordon stays":                     othersCordon,
		"an API server is waited for":                apiServerWaitedFor,
		"a join's token works, and is deleted":       joinToken,
		"a join takes no other's Node":               joinTakesNoOthers,
		"another machine's Node is not drained":      namesakeIsNotDrained,
		"a kubelet of unknown cluster is not reset":  unknownKubelet,
		"no boot ID vouches for nothing":             noBootID,
		"a drain's note that is garbled stops it":    garbledNote,
		"another cluster's kubelet is not reset":     foreignKubelet,
	} {
		wg.Go(func() { t.Run(name, func(t *testing.T) { story(newRig(t, c, int(sites.Add(1)))) }) })
	}
	wg.Go(func() {
		t.Run("conformance", func(t *testing.T) {
			clustertest.Run(t, capabilities, func(t *testing.T) clustertest.Rig {
				return newConformanceRig(newRig(t, c, int(sites.Add(1))))
			})
		})
	})
	wg.Wait()
}

func newRig(t *testing.T, c *kube.Cluster, number int) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r := &rig{Site: c.NewSite(t, fmt.Sprint("site", number)), t: t, ctx: ctx, net: fmt.Sprintf("127.0.%d.", 100+number)}
	r.driver = r.using(filepath.Join(c.Dir, "admin.conf"))
	r.a, r.b = r.node("a", 1), r.node("b", 2)
	require.NoError(t, r.Register(r.a.Name, r.a.Address, false))
	return r
}

func (r *rig) open() { require.NoError(r.t, r.Register(r.b.Name, r.b.Address, false)) }

func (r *rig) using(kubeconfig string) *driver {
	d := New(&inventory.Cluster{Name: "apps", Kubeconfig: kubeconfig, DataDir: "/etc/kubernetes"}, &dial.Direct{}).(*driver)
	r.t.Cleanup(func() { d.Close() })
	return d
}

func (r *rig) node(name string, host int) cluster.Node {
	return cluster.Node{
		Name: r.Name + name, Address: fmt.Sprint(r.net, host), Worker: true, Conceal: func(string) {},
		Ask: answers(""),
		Progress: func(text string) {
			r.saidMu.Lock()
			defer r.saidMu.Unlock()
			r.said = append(r.said, text)
		},
	}
}

func answers(text string) func(context.Context, string, map[string]string) (string, error) {
	return func(context.Context, string, map[string]string) (string, error) { return text, nil }
}

func (r *rig) awaitSaid(text string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		r.saidMu.Lock()
		defer r.saidMu.Unlock()
		assert.Contains(c, strings.Join(r.said, "\n"), text)
	}, time.Minute, 20*time.Millisecond)
}

func (r *rig) member(view fleet.ClusterView, node cluster.Node) fleet.Member {
	r.t.Helper()
	require.True(r.t, view.Answered, "%v", view.Problem)
	for _, m := range view.Members {
		if m.Name == node.Name {
			return m
		}
	}
	return fleet.Member{}
}

func membersAndReadiness(r *rig) {
	require.NoError(r.t, r.Register(r.b.Name, r.b.Address, true))
	r.Lose(r.b.Name)
	second := r.net + "9"
	r.Must(http.MethodPatch, nodePath(r.a.Name)+"/status",
		`{"status": {"addresses": [{"type": "InternalIP", "address": "`+r.a.Address+
			`"}, {"type": "InternalIP", "address": "`+second+`"}]}}`)
	view := r.Observe(r.ctx, cluster.Known{Addresses: []string{second}})
	assert.Contains(r.t, r.Must(http.MethodGet, "/api/v1/namespaces/kube-system", ""), `"uid":"`+view.ID+`"`)
	assert.Equal(r.t, fleet.Member{
		Peer: fleet.Peer{ID: r.Node(r.a.Name).Metadata.UID, Name: r.a.Name, Address: second, Worker: true}, Healthy: true,
	}, r.member(view, r.a))
	b := r.member(view, r.b)
	assert.True(r.t, b.Votes() && !b.Healthy)
	assert.Equal(r.t, "NotReady: Kubelet stopped posting node status.", b.Reason)

	other := cluster.Known{ID: "another"}
	assert.ErrorContains(r.t, r.Drain(r.ctx, other, r.a, cluster.Draining{}), "another cluster")
}

func everyKindOfLogin(r *rig) {
	dir := r.t.TempDir()
	for name, text := range map[string]string{
		"ca.crt": r.Read("ca.crt"), "admin.crt": r.Read("admin.crt"), "admin.key": r.Read("admin.key"),
		"token":  kube.AdminToken + "\n",
		"plugin": "echo >>\"$0.runs\"; printf '{\"status\": {%s}}' \"$STATUS\"\n",
	} {
		require.NoError(r.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	plugin := func(status string) string {
		return fmt.Sprintf("exec: {command: sh, args: [%s/plugin], env: [{name: STATUS, value: %q}]}", dir, status)
	}
	const trusting = "certificate-authority: ca.crt"
	// One driver for all, as a console that stays open while the file is renewed.
	d := r.using(filepath.Join(dir, "config"))
	for _, c := range []struct {
		server, user, problem string
		runs                  int
	}{
		{trusting, "client-certificate: admin.crt, client-key: admin.key", "", 0},
		{trusting, "token: " + kube.AdminToken, "", 0},
		{trusting, "tokenFile: token", "", 0},
		{trusting + ", tls-server-name: kubernetes", "tokenFile: token", "", 0},
		{"insecure-skip-tls-verify: true", "tokenFile: token", "", 0},
		{trusting, plugin(`"token": "` + kube.AdminToken + `"`), "", 1},
		{trusting, plugin(fmt.Sprintf(`"clientCertificateData": %q, "clientKeyData": %q`, r.Read("admin.crt"), r.Read("admin.key"))), "", 1},
		{trusting, plugin(""), "printed no ExecCredential", 1},
		{trusting, "exec: {command: ./absent, installHint: get it here}", "get it here", 0},
		{trusting, "token: mistyped-swordfish", "rejected the login", 0},
		{trusting, "token: " + kube.GuestToken, `User "guest" cannot get`, 0},
		{"", "tokenFile: token", "doesn't trust the server", 0},
		{trusting + ", tls-server-name: other", "tokenFile: token", "doesn't trust the server", 0},
	} {
		runs := filepath.Join(dir, "plugin.runs")
		require.NoError(r.t, os.WriteFile(runs, nil, 0o600))
		require.NoError(r.t, os.WriteFile(d.config.Kubeconfig,
			[]byte(configWith(`server: "https://`+r.Endpoint+`", `+c.server, c.user)), 0o600))
		view := d.Observe(r.ctx, cluster.Known{})
		if c.problem == "" {
			assert.Nil(r.t, view.Problem, c.user)
		} else if assert.NotNil(r.t, view.Problem, c.user) {
			assert.Contains(r.t, view.Problem.Reason, c.problem)
			assert.NotContains(r.t, view.Problem.Reason, "swordfish")
			assert.True(r.t, view.Problem.Lasting, c.problem)
		}
		count, _ := os.ReadFile(runs)
		assert.Len(r.t, count, c.runs, c.user)
	}
}

func silentServer(r *rig) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	defer silent.Close()
	_, port, _ := net.SplitHostPort(silent.Addr().String())
	relay, err := net.Listen("tcp", net.JoinHostPort(r.b.Address, port))
	require.NoError(r.t, err)
	defer relay.Close()
	go func() {
		for in, err := relay.Accept(); err == nil; in, err = relay.Accept() {
			if out, err := net.Dial("tcp", r.Endpoint); err == nil {
				go func() { _, _ = io.Copy(in, out); in.Close() }()
				go func() { _, _ = io.Copy(out, in); out.Close() }()
			}
		}
	}()
	file := filepath.Join(r.t.TempDir(), "config")
	require.NoError(r.t,
		os.WriteFile(file, []byte(strings.Replace(r.Read("admin.conf"), r.Endpoint, silent.Addr().String(), 1)), 0o600))
	for _, known := range []cluster.Known{
		{Voters: []string{r.a.Address, r.b.Address}},
		{Members: []fleet.Peer{{Endpoint: relay.Addr().String()}}},
	} {
		// With no more time than the silent one may take, only a server that was asked meanwhile can answer.
		require.Eventually(r.t, func() bool {
			ctx, cancel := context.WithTimeout(r.ctx, readTimeout)
			defer cancel()
			return r.using(file).Observe(ctx, known).Answered
		}, time.Minute, time.Millisecond)
	}
	require.NoError(r.t, r.using(file).Drain(r.ctx, cluster.Known{Voters: []string{r.b.Address}}, r.a, cluster.Draining{}))
	assert.True(r.t, r.Node(r.a.Name).Spec.Unschedulable)

	silent.Close()
	view := r.using(file).Observe(r.ctx, cluster.Known{})
	require.NotNil(r.t, view.Problem)
	assert.False(r.t, view.Problem.Lasting)
	assert.Contains(r.t, view.Problem.Reason, "connection refused")
}

func restartIsReported(r *rig) {
	require.NoError(r.t, r.Report(r.a.Name, "before"))
	r.a.Ask = answers("after\n")
	err := r.CheckSelf(r.ctx, r.a)
	assert.ErrorContains(r.t, err, "has not reported since")
	assert.Equal(r.t, fault.Transient, fault.KindOf(err))
	require.NoError(r.t, r.Report(r.a.Name, "after"))
	assert.NoError(r.t, r.CheckSelf(r.ctx, r.a))
}

func removalGoesByUID(r *rig) {
	id := r.Node(r.a.Name).Metadata.UID
	require.NoError(r.t, r.Remove(r.ctx, cluster.Known{}, id, nil))
	assert.Nil(r.t, r.Node(r.a.Name))
	require.NoError(r.t, r.Register(r.a.Name, r.a.Address, false))
	require.NoError(r.t, r.Remove(r.ctx, cluster.Known{}, id, nil))
	assert.NotNil(r.t, r.Node(r.a.Name))
}

func throughAProxy(r *rig) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(r.t, "CONNECT api.invalid:6443", req.Method+" "+req.Host)
		out, err := net.Dial("tcp", r.Endpoint)
		if !assert.NoError(r.t, err) {
			return
		}
		in, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(in, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(in, out); in.Close() }()
		go func() { _, _ = io.Copy(out, in); out.Close() }()
	}))
	defer proxy.Close()
	file := filepath.Join(r.t.TempDir(), "config")
	require.NoError(r.t, os.WriteFile(file, []byte(configWith(fmt.Sprintf(
		`server: "https://api.invalid:6443", tls-server-name: kubernetes, certificate-authority: %q, proxy-url: %q`,
		filepath.Join(r.Dir, "ca.crt"), proxy.URL), "token: "+kube.AdminToken)), 0o600))
	assert.True(r.t, r.member(r.using(file).Observe(r.ctx, cluster.Known{}), r.a).Healthy)
}
