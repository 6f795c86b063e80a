package inventory

import (
	"encoding/binary"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(t testing.TB, text string) *Inventory {
	t.Helper()
	inv, err := Parse("/site/dc1.yaml", []byte(text))
	require.NoError(t, err)
	return inv
}

func problems(t testing.TB, text string) Problems {
	t.Helper()
	_, err := Parse("dc1.yaml", []byte(text))
	var ps Problems
	require.ErrorAs(t, err, &ps)
	return ps
}

func names(nodes []*Node) string {
	var all []string
	for _, n := range nodes {
		all = append(all, n.Name)
	}
	return strings.Join(all, " ")
}

func TestDefaults(t *testing.T) {
	t.Setenv("HOME", "/home/ops")
	inv := parse(t, "nodes: [{name: a, address: 192.0.2.1, bmc: 198.51.100.1, cluster: main}]\nclusters: {main: {driver: etcd}}")
	assert.Equal(t, "dc1", inv.Name)
	assert.Equal(t, "/site/.rackhand/dc1", inv.Store)
	assert.Equal(t, &Node{
		Name: "a", Address: "192.0.2.1", Firmware: UEFI, Member: Member{"a", "192.0.2.1", Voter},
		BMC: &BMC{Address: "ipmi://198.51.100.1:623", Privilege: "administrator"},
		SSH: SSH{User: "root", Port: 22, KnownHosts: "/home/ops/.ssh/known_hosts"},
		Timeouts: Timeouts{
			5 * time.Second, 15 * time.Second, 2 * time.Minute, 15 * time.Minute,
			30 * time.Minute, 5 * time.Minute, 5 * time.Minute, time.Minute,
		},
		Cluster: &Cluster{Name: "main", Driver: "etcd", ClientPort: 2379, PeerPort: 2380, DataDir: "/var/lib/etcd/default"},
		peers:   inv.Node("a").peers,
	}, inv.Node("a"))
	assert.Same(t, inv.Clusters["main"], inv.Node("a").Cluster)
}

func TestMerging(t *testing.T) {
	t.Setenv("HOME", "/home/ops")
	inv := parse(t, `
nodes:
  - {name: plain}
  - {name: grouped, address: 192.0.2.2, bmc: 198.51.100.2, group: g}
  - {name: own, ssh: {port: 2222}, labels: {a: own, b: null}, pools: [q], address: 192.0.2.3, group: g,
     bmc: {address: 198.51.100.3, password: mine}, timeouts: {ssh: 1s}}
  - {name: cleared, group: g, ssh: null, timeouts: {bmc: ~}, labels: null, pools: null, bmc: {address: 198.51.100.4, password: null}}
groups:
  g: {ssh: {user: ops, key: ~/id}, labels: {b: group}, pools: [p, q, p], bmc: {cipher: 17}}
defaults:
  bmc: {user: admin, password: {env: PW}}
  ssh: {sudo: true, known_hosts: hosts}
  labels: {a: default}
  timeouts: {bmc: 9s}
pools:
  p: {driver: hosts, file: p, name: p.example}
  q: {driver: hosts, file: q, name: q.example}
`)
	plain, grouped, own, cleared := inv.Nodes[0], inv.Nodes[1], inv.Nodes[2], inv.Nodes[3]
	assert.Nil(t, plain.BMC)
	assert.Equal(t, map[string]string{"a": "default"}, plain.Labels)

	assert.Equal(t, SSH{User: "ops", Port: 22, Key: "/home/ops/id", Sudo: true, KnownHosts: "/site/hosts"}, grouped.SSH)
	assert.Equal(t, map[string]string{"a": "default", "b": "group"}, grouped.Labels)
	assert.Equal(t, []*Pool{inv.Pools["p"], inv.Pools["q"]}, grouped.Pools)
	assert.Equal(t, "PW", grouped.BMC.Password.Source())
	assert.Equal(t, 17, grouped.BMC.Cipher)

	assert.Equal(t, SSH{User: "ops", Port: 2222, Key: "/home/ops/id", Sudo: true, KnownHosts: "/site/hosts"}, own.SSH)
	assert.Equal(t, map[string]string{"a": "own"}, own.Labels)
	assert.Equal(t, []*Pool{inv.Pools["q"]}, own.Pools)
	assert.Equal(t, "the password in the inventory", own.BMC.Password.Source())
	assert.Equal(t, 9*time.Second, own.Timeouts.BMC)
	assert.Equal(t, time.Second, own.Timeouts.SSH)

	assert.Equal(t, SSH{User: "root", Port: 22, KnownHosts: "/home/ops/.ssh/known_hosts"}, cleared.SSH)
	assert.Equal(t, 5*time.Second, cleared.Timeouts.BMC)
	assert.Equal(t, []time.Duration{9 * time.Second, time.Minute},
		[]time.Duration{own.Timeouts.BMCReply, cleared.Timeouts.BMCReply})
	assert.Empty(t, cleared.Labels)
	assert.Empty(t, cleared.Pools)
	assert.False(t, cleared.BMC.Password.IsSet())
	assert.Equal(t, "admin", cleared.BMC.User)
}

func TestScalarsKeepTheirText(t *testing.T) {
	n := parse(t, `nodes: [{name: no, rack: 01, mac: 525400000011, vars: {v: 1.10, d: 2024-01-02, y: on},
  bmc: {address: 198.51.100.1, user: 007, password: 0123}}]`).Node("no")
	assert.Equal(t, "01", n.Rack)
	assert.Equal(t, []string{"52:54:00:00:00:11"}, n.MAC)
	assert.Equal(t, "007", n.BMC.User)
	assert.Equal(t, "0123", resolve(t, n.BMC.Password))
	assert.Equal(t, map[string]string{
		"RACKHAND_NODE": "no", "RACKHAND_ADDRESS": "", "RACKHAND_CLUSTER": "",
		"RACKHAND_VAR_V": "1.10", "RACKHAND_VAR_D": "2024-01-02", "RACKHAND_VAR_Y": "on",
	}, n.Env())
}

func TestAddressSpellings(t *testing.T) {
	for _, c := range []struct{ key, given, want string }{
		{"mac", "52-54-00-AB-CD-EF", "52:54:00:ab:cd:ef"},
		{"mac", "5254.00ab.cdef", "52:54:00:ab:cd:ef"},
		{"mac", "525400ABCDEF", "52:54:00:ab:cd:ef"},
		{"address", "2001:DB8:0::1", "2001:db8::1"},
		{"address", `"[2001:db8::1]"`, "2001:db8::1"},
		{"address", "[2001:db8::1]", "2001:db8::1"},
		{"address", "host_1.Example.net", "host_1.Example.net"},
		{"bmc", "BMC1.example:6230", "ipmi://bmc1.example:6230"},
		{"bmc", "ipmi://198.51.100.1/", "ipmi://198.51.100.1:623"},
		{"bmc", "redfish://BMC1.example/redfish/v1/", "redfish://bmc1.example:443"},
		{"bmc", "redfish+http://198.51.100.1", "redfish+http://198.51.100.1:80"},
		{"bmc", "redfish://[2001:db8::1]:8443/redfish/v1/Systems/System.Embedded.1/", "redfish://[2001:db8::1]:8443/redfish/v1/Systems/System.Embedded.1"},
		{"bmc", "2001:db8::623", "ipmi://[2001:db8::623]:623"},
		{"bmc", `"[2001:db8::1]:6230"`, "ipmi://[2001:db8::1]:6230"},
		{"bmc", "ipmi://[2001:db8::1]", "ipmi://[2001:db8::1]:623"},
		{"bmc", "fe80::1%enP1", "ipmi://[fe80::1%25enP1]:623"},
		{"bmc", "ipmi://[fe80::1%25eth0]:623", "ipmi://[fe80::1%25eth0]:623"},
	} {
		n := parse(t, "nodes:\n- name: a\n  "+c.key+": "+c.given).Nodes[0]
		got := n.Address + strings.Join(n.MAC, "")
		if n.BMC != nil {
			got = n.BMC.Address
		}
		assert.Equal(t, c.want, got, c.given)
	}
}

func TestRangesPairUp(t *testing.T) {
	inv := parse(t, `
nodes:
  - name: cp[1-2]
  - name: w[08-10,12]
    address: 2001:db8::[9-c]
    bmc: "[2001:db8:1::[1-4]]:6230"
    mac: ["52:54:00:00:00:[08-11]", "52:54:00:00:01:[0e-11]"]
    member: {name: "w[1-4].example", address: "203.0.113.[1-4]"}
    needs: ["cp[1-2]", cp1]
  - {name: "v[1-2]", bmc: "198.51.100.1:[6231-6232]"}
`)
	assert.Equal(t, "cp1 cp2 w08 w09 w10 w12 v1 v2", names(inv.Nodes))
	n := inv.Node("w12")
	assert.Equal(t, "2001:db8::c", n.Address)
	assert.Equal(t, "ipmi://[2001:db8:1::4]:6230", n.BMC.Address)
	assert.Equal(t, []string{"52:54:00:00:00:11", "52:54:00:00:01:11"}, n.MAC)
	assert.Equal(t, Member{Name: "w4.example", Address: "203.0.113.4"}, n.Member)
	assert.Equal(t, []string{"cp1", "cp2"}, n.Needs)
	assert.Equal(t, "ipmi://198.51.100.1:6232", inv.Node("v2").BMC.Address)
}

func TestNodesShareAnAddressOnOtherPorts(t *testing.T) {
	inv := parse(t, "defaults: {address: 192.0.2.1}\nnodes: [{name: a}, {name: b, ssh: {port: 2222}}]")
	assert.Equal(t, inv.Node("a").Address, inv.Node("b").Address)
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	inv := parse(t, `
nodes:
  - &first {name: a, rack: r1, labels: &labels {x: "1"}}
  - &second {<<: *first, name: b, firmware: bios}
  - name: c
    <<: [{rack: r2}, *second]
    labels: {<<: *labels, y: "2"}
`)
	assert.Equal(t, "a b c", names(inv.Nodes))
	assert.Equal(t, "r1", inv.Node("b").Rack)
	c := inv.Node("c")
	assert.Equal(t, "r2", c.Rack)
	assert.Equal(t, BIOS, c.Firmware)
	assert.Equal(t, map[string]string{"x": "1", "y": "2"}, c.Labels)
}

func TestEncodings(t *testing.T) {
	const text = "---\r\n# héllo\r\nworkflows:\r\n  w:\r\n    provision:\r\n      - run: |\r\n          a\r\n          b\r\nnodes:\r\n  - name: a\r\n    rack: é\r\n---\r\n"
	wide := func(order binary.AppendByteOrder, text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	for _, data := range []string{
		text, "\ufeff" + text, wide(binary.LittleEndian, "\ufeff"+text), wide(binary.BigEndian, "\ufeff"+text),
		wide(binary.LittleEndian, text), wide(binary.BigEndian, text),
	} {
		inv := parse(t, data)
		assert.Equal(t, "é", inv.Node("a").Rack)
		assert.Equal(t, "a\nb\n", inv.Workflows["w"].Provision[0].Run)
	}
}

func TestServices(t *testing.T) {
	inv := parse(t, `
store: ../state
nodes: [{name: lb, address: 192.0.2.1}]
clusters:
  main: {driver: etcd, client_port: 1, peer_port: 2, data_dir: ~/etcd, start: a, stop: b, reset: c, tls: {ca: ca, cert: /c, key: k}}
pools:
  local: {driver: haproxy, socket: admin.sock, backend: api, port: 80}
  tcp: {driver: haproxy, socket: "[2001:db8::1]:9999", backend: api}
  far: {file: api.hosts, on: lb, driver: hosts, name: api.example, ttl: 5s, reload: r}
  dns: {driver: rfc2136, server: 192.0.2.53, zone: example., name: api.example, tsig: {name: k, secret: c2VjcmV0}}
  own: {driver: script, list: l, add: a, remove: r, ttl: 0s}
`)
	assert.Equal(t, "/state", inv.Store)
	assert.Equal(t, &Cluster{
		Name: "main", Driver: "etcd", ClientPort: 1, PeerPort: 2, TLS: &TLS{"/site/ca", "/c", "/site/k"},
		DataDir: "etcd", Start: "a", Stop: "b", Reset: "c",
	}, inv.Clusters["main"])
	assert.Equal(t, &Pool{
		Name: "local", Driver: "haproxy", Dir: "/site", Socket: "/site/admin.sock", Backend: "api", Port: 80,
	}, inv.Pools["local"])
	assert.Equal(t, "[2001:db8::1]:9999", inv.Pools["tcp"].Socket)
	assert.Equal(t, &Pool{
		Name: "far", Driver: "hosts", Dir: "/site", On: "lb", File: "api.hosts",
		DNSName: "api.example", TTL: 5 * time.Second, Reload: "r",
	}, inv.Pools["far"])
	assert.Equal(t, &Pool{Name: "own", Driver: "script", Dir: "/site", List: "l", Add: "a", Remove: "r"}, inv.Pools["own"])
	dns := inv.Pools["dns"]
	assert.Equal(t, "192.0.2.53:53", dns.Server)
	assert.Equal(t, 30*time.Second, dns.TTL)
	assert.Equal(t, "hmac-sha256", dns.TSIG.Algorithm)
	assert.Equal(t, "c2VjcmV0", resolve(t, dns.TSIG.Secret))
}

func TestWorkflow(t *testing.T) {
	w := parse(t, `
defaults: {ssh: {password: hunter2}}
nodes: []
workflows:
  w:
    requires: {cpus: 2, memory: 1.5GiB}
    provision:
      - {run: "login hunter2\n\tnext", timeout: 1m, retries: 2, on_failure: unhealthy}
      - upload: {from: motd, to: /etc/motd}
      - {name: tool, upload: {from: t, to: ~/bin/t, mode: 4755, template: yes}}
    health: [{unit: getty@tty1.service}, {run: "true", timeout: 2s}]
`).Workflows["w"]
	assert.Equal(t, Requires{2, 3 << 29}, w.Requires)
	assert.Equal(t, Step{Kind: StepRun, Key: w.Provision[0].Key, Title: "login [secret] next", Run: "login hunter2\n\tnext",
		Timeout: time.Minute, Retries: 2, MayPass: true, line: w.Provision[0].line}, w.Provision[0])
	assert.Equal(t, "upload /etc/motd", w.Provision[1].Title)
	assert.Equal(t, fs.FileMode(0o644), w.Provision[1].Upload.Mode)
	assert.Equal(t, &Upload{"/site/t", "bin/t", 0o4755, true, "", "t"}, w.Provision[2].Upload)
	assert.Equal(t, []Check{
		{Title: "unit getty@tty1.service", Unit: "getty@tty1.service"}, {Title: "true", Run: "true", Timeout: 2 * time.Second},
	}, w.Health)
}

func TestStepKeys(t *testing.T) {
	keys := func(path, steps string) (keys []string) {
		inv, err := Parse(path, []byte("nodes: []\nworkflows: {w: {provision: ["+steps+"]}}"))
		require.NoError(t, err)
		for _, s := range inv.Workflows["w"].Provision {
			assert.Regexp(t, "^[a-z0-9-]+$", s.Key)
			assert.NotContains(t, keys, s.Key)
			keys = append(keys, s.Key)
		}
		return keys
	}
	before := keys("/a/i.yaml", "{run: a}, {upload: {from: f, to: t}}, {run: a}")
	after := keys("/b/i.yaml", `{upload: {from: f, to: t, mode: 644}}, {run: a, name: x, retries: 1, timeout: 1s}, {run: b},
 {upload: {from: g, to: t}}, {upload: {from: f, to: u}}, {upload: {from: f, to: t, mode: 600}}, {upload: {from: f, to: t, template: true}}`)
	assert.Equal(t, []string{after[1], after[0], after[1] + "-2"}, before)
	for _, key := range after {
		assert.NotContains(t, key, "-", "a different step counts as a repeat")
	}
	// Stores hold these keys: were they to change, every node would show as outdated.
	assert.Equal(t, []string{"45a767811a72", "5ede8ed3568d"}, before[:2])
}

func TestLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rack.yaml")
	_, err := Load(path)
	assert.ErrorContains(t, err, "rack.yaml: no such file; name the inventory")
	_, err = Load(filepath.Dir(path))
	assert.ErrorContains(t, err, "is a directory")

	require.NoError(t, os.WriteFile(path, []byte("nodes: [{name: a}]"), 0o600))
	t.Chdir(filepath.Dir(path))
	inv, err := Load("rack.yaml")
	require.NoError(t, err)
	assert.Equal(t, path, inv.Path)
	assert.Equal(t, parse(t, "nodes: [{name: a}]").Hash, inv.Hash)
	assert.NotEqual(t, parse(t, "nodes: [{name: a}] #").Hash, inv.Hash)

	require.NoError(t, os.Truncate(path, maxFileSize+1))
	_, err = Load(path)
	assert.ErrorContains(t, err, "larger than 64 MiB")
}

func TestJSON(t *testing.T) {
	inv := parse(t, `
defaults: {ssh: {known_hosts: kh}}
nodes:
  - name: bare
  - {name: full, address: 192.0.2.1, mac: 52-54-00-00-00-AA, needs: bare, timeouts: {boot: 1h}, boot: {via: http, secure: true, vlan: 120, bond: 802.3ad},
     slot: 12, hardware: {serial: S1},
     bmc: {address: 198.51.100.1, password: hunter2, cipher: 3}, ssh: {key: k, password: {env: PW}, passphrase: hunter2}}
`)
	data, err := json.Marshal(inv.Node("bare"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"name":"bare","group":"","address":"","mac":[],"firmware":"uefi","workflow":"","cluster":"","pools":[],
		"ssh":{"user":"root","port":22,"sudo":false,"known_hosts":"/site/kh","host_keys":"strict","config":false},
		"timeouts":{"bmc":"5s","ssh":"15s","power":"2m","boot":"15m","step":"30m","health":"5m","drain":"5m"},
		"member":{"name":"bare","address":"","role":""},"disk":{},"network":"","rack":"","labels":{},"vars":{},"needs":[],"bootstrap":false,"absent":false}`, string(data))

	data, err = json.Marshal(inv.Node("full"))
	require.NoError(t, err)
	assert.Contains(t, string(data),
		`"mac":["52:54:00:00:00:aa"],"bmc":{"address":"ipmi://198.51.100.1:623","user":"","password":"[secret]"`)
	assert.Contains(t, string(data), `"boot":"1h"`)

	// Every key that the parser takes is shown.
	full := inv.Node("full")
	full.BMC.Kg, full.BMC.PreviousPassword = full.BMC.Password, full.BMC.Password
	full.BMC.Console = "ipmi"
	full.BMC.CA, full.BMC.Fingerprint, full.BMC.Insecure = "ca.pem", "sha256:00", true // no file may give all three
	data, err = json.Marshal(full)
	require.NoError(t, err)
	var shown map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &shown))
	for _, name := range nodeKeys.names() {
		assert.Contains(t, shown, name)
	}
	for name, keys := range map[string][]string{
		"bmc": bmcKeys.names(), "ssh": sshKeys.names(), "timeouts": timeoutKeys.names(), "member": memberKeys.names(),
		"boot": bootKeys.names(),
	} {
		for _, key := range keys {
			assert.Contains(t, string(shown[name]), `"`+key+`":`, name)
		}
	}
}
