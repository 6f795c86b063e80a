//go:build peers

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

const monitoringExample = "../../../../examples/monitoring/"

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "promtool, of Debian's prometheus: %s", out)
}

func TestPeerAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", monitoringExample+"alerts.yml")
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
}

// startPrometheus runs it with the example's configuration, and returns a way to wait for a query's one result.
func startPrometheus(s *site, target string) (await func(query string) map[string]string) {
	t := s.t
	config := read(t, monitoringExample+"prometheus.yml")
	config = strings.NewReplacer("127.0.0.1:9731", target, "30s", "1s").Replace(config)
	write(t, s.path("prometheus.yml"), config+"global: {evaluation_interval: 1s}\n")
	write(t, s.path("alerts.yml"), read(t, monitoringExample+"alerts.yml"))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	var log buffer
	server := exec.Command("prometheus", "--config.file", s.path("prometheus.yml"), "--storage.tsdb.path", t.TempDir(),
		"--web.listen-address", free.Addr().String())
	server.Stderr = &log
	require.NoError(t, server.Start(), "apt-get install prometheus")
	t.Cleanup(func() { _ = server.Process.Kill(); _ = server.Wait() })

	return func(query string) map[string]string {
		t.Helper()
		var reply struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			body, err := get(fmt.Sprintf("http://%s/api/v1/query?query=%s", free.Addr(), url.QueryEscape(query)))
			require.NoError(c, err, log.String())
			require.NoError(c, json.Unmarshal([]byte(body), &reply), body)
			require.Len(c, reply.Data.Result, 1, query)
		}, patience, 100*time.Millisecond)
		return reply.Data.Result[0].Metric
	}
}

func TestPeerPrometheusScrapesTheLab(t *testing.T) {
	t.Parallel()
	const hostile = `a"} 1 \n é {{ x }}`
	l := newLab(t, counted+withCluster+withPool, voters("cp1"), []lab.Node{{
		Name: "w1", Redfish: true,
		Keys: fmt.Sprintf("workflow: base, pools: [api], labels: {l: %q}, hardware: {firmware: {BIOS: none}}", hostile),
	}})
	l.fault("w1", "overheat", true)
	e := l.listen()
	await := startPrometheus(&l.site, e.address)
	l.run(0, "apply", "--yes")

	await(`count(rackhand_node_state{state="ready"} == 1) == 2`)
	await(`count(rackhand_node_power_on == 1) == 2`)
	await(`rackhand_cluster_can_lose{cluster="main"} == 0 and rackhand_cluster_healthy_voters == 1`)
	await(`rackhand_pool_nodes{pool="api"} == 1`)
	await(`rackhand_sensor_temperature_celsius{node="w1"} > 80`)
	await(`rackhand_node_reading_age_seconds{node="cp1",reading="sensors"} < 120`)
	assert.Equal(t, hostile, await(`rackhand_node_label`)["value"])
	assert.Equal(t, "w1", await(`ALERTS{alertname="RackhandHardwareAlert"}`)["node"])
	assert.Equal(t, "firmware", await(`ALERTS{alertname="RackhandNodeDrift"}`)["kind"])

	promtool(t, e.await(), "check", "metrics")
	promtool(t, l.run(0, "metrics"), "check", "metrics")
}

// Each hop and the node have a key and a known-hosts file of their own, under a name that needs every escape.
func TestPeerAnsibleReadsTheExport(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	s := site{t: t, inventory: d.path("dc1.yaml"), env: d.env, wrap: d.wrap()}
	ansible := func(args ...string) string {
		t.Helper()
		words := append(d.wrap(), args...)
		cmd := exec.Command(words[0], words[1:]...)
		var warnings buffer
		cmd.Env, cmd.Stderr = append(d.env, "ANSIBLE_SSH_ARGS=-o ControlMaster=no"), &warnings
		out, err := cmd.Output()
		require.NoError(t, err, "%s%s", out, &warnings)
		assert.Empty(t, warnings.String())
		return string(out)
	}
	var logins []string
	var hosts []*sshd.Server
	subnet := newSubnet()
	for i := range 3 {
		host := sshd.New(t, sshd.Config{Address: fmt.Sprint(subnet, 11+i), Options: []string{"DisableForwarding no"}})
		host.Start()
		name := fmt.Sprintf("%d it's 100%%h $x", i)
		write(t, d.path(name), read(t, host.KeyFile()))
		write(t, d.path(name+".hosts"), host.KnownHostsLine())
		hosts = append(hosts, host)
		logins = append(logins,
			fmt.Sprintf("user: %s, port: %d, key: %q, known_hosts: %q", sshd.User, host.Port, name, name+".hosts"))
	}
	ran := d.path("ran")
	vars := map[string]string{
		"piped": "{{ lookup('pipe', 'touch " + ran + "') }}", "block": "{% if %}", "comment": "a {# b #}\n\x1b é\n",
		"octal": "010", "no": "no", "empty": "", "list": "[1, 2]", "date": "2026-01-01", "tilde": "~", "clock": "1:30",
	}
	asJSON, err := json.Marshal(vars)
	require.NoError(t, err)
	write(t, s.inventory, fmt.Sprintf(`
jump: [{address: %s, %s}, {address: %s, %s}]
groups: {web-tier: {}, web_tier: {}, all: {}}
nodes:
  - {name: "010", group: web-tier, rack: Row 1, address: %s, ssh: {%s, password: %s}, vars: %s}
  - {name: "no", group: web_tier, address: 127.0.0.2, labels: {a.b/c: "{{ x }}"}}
  - {name: "1.5", group: all, address: 127.0.0.3}
`, hosts[0].Address, logins[0], hosts[1].Address, logins[1], hosts[2].Address, logins[2], longSecret, asJSON))
	export := s.start("export", "ansible").exits(0)
	assert.NotContains(t, export.output(), longSecret)
	write(t, d.path("hosts.yaml"), export.stdout.String())

	var list map[string]struct{ Hosts []string }
	require.NoError(t, json.Unmarshal([]byte(ansible("ansible-inventory", "-i", "hosts.yaml", "--list")), &list))
	assert.Equal(t, []string{"010"}, list["rack_Row_1"].Hosts)
	assert.Equal(t, []string{"no"}, list["web_tier"].Hosts)
	assert.Equal(t, []string{"no"}, list["label_a_b_c____x___"].Hosts)
	assert.Len(t, list, 7, "five groups, all and _meta")

	// Only a play shows what Jinja makes of the values, and that ssh gets through.
	var fields []string
	for name := range vars {
		fields = append(fields, fmt.Sprintf("'%s': hostvars[inventory_hostname]['%[1]s']", name))
	}
	write(t, d.path("play.yml"), fmt.Sprintf(`
- hosts: rack_Row_1
  gather_facts: false
  tasks:
    - raw: >-
        printf %%s {{ {%s} | to_json | quote }} >vars.json
`, strings.Join(fields, ", ")))
	ansible("ansible-playbook", "-i", "hosts.yaml", "play.yml")
	got, err := os.ReadFile(hosts[2].Home() + "/vars.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(asJSON), string(got))
	assert.NoFileExists(t, ran)

	hosts[0].Stop()
	words := append(d.wrap(), "ansible", "-i", "hosts.yaml", "010", "-m", "raw", "-a", "true")
	cut := exec.Command(words[0], words[1:]...)
	cut.Env = append(d.env, "ANSIBLE_SSH_ARGS=-o ControlMaster=no")
	out, _ := cut.CombinedOutput()
	assert.Contains(t, string(out), "connect to host "+hosts[0].Address, "the way leads through the first hop")
}
