package inventory

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAllProblemsAtOnceInLineOrder(t *testing.T) {
	got := problems(t, `nodes:
  - name: cp1
    address: 192.0.2.1
    mac: 52:54:00:00:00:aa
    bmc: 198.51.100.1
    needs: [cp2]
    rakc: a1
  - name: cp2
    address: 192.0.2.1
    mac: 5254.0000.00AA
    bmc: ipmi://198.51.100.1:623
    workflow: debain
    needs: [cp1]
  - name: cp1
defaults:
  timeouts: {bmc: 5}
workflows:
  debian:
`)
	assert.Equal(t, `dc1.yaml:6: needs form a cycle: cp1 -> cp2 -> cp1; remove one of these needs; needs: [] on a node drops those that it inherits
dc1.yaml:7: unknown key "rakc" in a node; did you mean "rack"?
dc1.yaml:9: duplicate address "192.0.2.1": cp2 has it, and so has cp1 on line 3; give each node its own address, or its own ssh port
dc1.yaml:10: duplicate MAC "52:54:00:00:00:aa": cp2 has it, and so has cp1 on line 4; list each MAC once
dc1.yaml:11: duplicate BMC "ipmi://198.51.100.1:623": cp2 has it, and so has cp1 on line 5; give each node its own BMC address, port or system path
dc1.yaml:12: unknown workflow "debain"; did you mean "debian"?
dc1.yaml:14: duplicate name "cp1", also on line 2; give each node its own name
dc1.yaml:16: bmc "5" is not a duration; use a number with a unit, such as 30s, 5m or 1h30m`, got.Error())
}

const (
	oneNode  = "nodes:\n- name: a\n  "
	etcdMain = "\nclusters: {main: {driver: etcd}}"
	noNodes  = "nodes: []\n"
	oneStep  = noNodes + "workflows:\n  w:\n    provision:\n    - "
)

// Each has one mistake, which must give one problem.
var mistakes = []struct {
	text string
	line int
	want string
}{
	{"", 1, "is empty"},
	{"- name: a", 1, "must be a map, not a list"},
	{"name: x", 1, "has no nodes"},
	{"node: []", 1, `did you mean "nodes"?`},
	{"nodes: {a: {}}", 1, "nodes must be a list, not a map"},
	{"nodes: [a]", 1, "a node must be a map"},
	{"nodes:\n-\n", 2, "not empty"},
	{noNodes + "version: 2", 2, "upgrade rackhand"},
	{noNodes + "name: ../x", 2, "can't name an inventory"},
	{noNodes + "---\nnodes: []", 2, "second YAML document"},
	{noNodes + "defaults: {name: a}", 2, `unknown key "name" in defaults`},
	{"nodes:\n- name: a\n\track: b\n", 3, "a tab is used"},
	{"nodes:\n\t- name: a\n", 2, "a tab is used"},
	{"#\nnodes:\n  - name: a\n    rack: b\n  - name: b\n   rack: c\n  - name: c\n", 6, "indentation"},
	{"#\n#\nnodes:\n- {name: a}\n- {name: w[1-2]}\n- {name: b}\n", 5, "quote a range"},
	{oneNode + "bmc: [2001:db8::1]:623\n", 3, "quote a range"},
	{oneNode + "rack: \xff\n  mac: x\n", 3, "UTF-8"},
	{oneNode + "name: b", 3, `duplicate key "name"; it is also on line 2`},
	{oneNode + "<<: text", 2, "only merge maps"},
	{oneNode + "labels: &x {a: *x}", 3, "contains it"},
	{oneNode + "[a]: b", 3, "key must be plain text"},
	{"nodes:\n- rack: a", 2, "a node has no name"},
	{"nodes:\n- namme: a", 2, `did you mean "name"?`},
	{"nodes:\n- name: -a", 2, `starts with "-"`},
	{"nodes:\n- name: a;b[1-9]", 2, `holds ";"`},
	{"nodes:\n- name: a]", 2, `holds "]"`},
	{"nodes:\n- name: \"a\\e[1]\"", 2, "control character"},
	{"nodes:\n- name: a\n- name: A", 3, "duplicate name"},
	{"nodes:\n- name: a[1-5]\n- name: a[3-9]", 3, `duplicate name "a3", also on line 2`},
	{"nodes:\n- name: a[9-1]", 2, "backwards"},
	{"nodes:\n- name: a[01:20]", 2, "bad range"},
	{"nodes:\n- name: a[1-3]\n  bmc: 198.51.100.[1-2]", 3, `gives 2 values, but name "a[1-3]" gives 3 nodes`},
	{"nodes:\n- name: a[1-9]\n  address: 192.0.2.1", 3, "duplicate address"},
	{"nodes:\n- name: a[1-9]\n  address: 192.0.2.[250-258]", 3, `"192.0.2.256" is not an IP address`},
	{oneNode + "address: 192.0.2.[1-2]", 3, "equally long"},
	{oneNode + "address: -oProxyCommand", 3, `starts with "-"`},
	{oneNode + "address: $(x)", 3, `holds "$"`},
	{oneNode + "address: 192.0.2.1:22", 3, "has a port"},
	{oneNode + "address: 192.0.2.1/24", 3, "prefix length"},
	{oneNode + "address: 2001:db8::1\n- {name: b, address: '[2001:DB8:0::1]'}", 4, "duplicate address"},
	{oneNode + "bmc: b.example\n- {name: b, bmc: B.example.}", 4, "duplicate BMC"},
	{oneNode + "bmc: b:70000", 3, "port from 1 to 65535"},
	{oneNode + "bmc: https://b", 3, "redfish://HOST for Redfish"},
	{oneNode + "bmc: redfish://b/redfish/v1/Chassis/1", 3, "not a system's"},
	{oneNode + "bmc: redfish://b/1", 3, "not a system's"},
	{oneNode + "bmc: redfish://b/%zz", 3, "not a system's"},
	{oneNode + "bmc: redfish://b/redfish/v1/Systems/1\n- {name: b, bmc: \"redfish://B.\"}", 4, "only one names a system"},
	{oneNode + "bmc: redfish://b/redfish/v1\n- {name: b, bmc: \"redfish://b:443/redfish/v1/Systems/1\"}", 4, "only one names a system"},
	{oneNode + "bmc: redfish://b/redfish/v1/Systems/1\n- {name: b, bmc: \"redfish://B:443/redfish/v1/systems/1/\"}", 4, "duplicate BMC"},
	{oneNode + "bmc: {fingerprint: AB:CD}", 3, "64 hex digits"},
	{oneNode + "bmc: {ca: ca.pem, insecure: true}", 3, "both ca and insecure"},
	{oneNode + "bmc: {address: b, user: seventeen-letters}", 3, "16 bytes"},
	{oneNode + "bmc: {cipher: 0}", 3, "3 or 17"},
	{oneNode + "mac: 52:54:00:00:00", 3, "not a MAC"},
	{oneNode + "ssh: {port: 0}", 3, "from 1 to 65535"},
	{oneNode + "ssh: {host_keys: accept_new}", 3, `did you mean "accept-new"?`},
	{oneNode + "ssh: {key: ~bob/id}", 3, "another user's home"},
	{oneNode + "timeouts: {step: 0s}", 3, "above zero"},
	{oneNode + "absent: maybe", 3, "true or false"},
	{oneNode + `rack: "a\u202eb"`, 3, "control character"},
	{oneNode + `labels: {a: "\a"}`, 3, "control character"},
	{oneNode + "labels: {state: up}", 3, "taken by the selector"},
	{oneNode + "vars: {a-b: c}", 3, "not a valid environment name"},
	{oneNode + "vars: {dns: a,b}", 3, "quote a value that holds a comma"},
	{oneNode + "vars: {a: [b]}", 3, "must be a single value"},
	{oneNode + "vars: {ZONE: b}\ndefaults: {vars: {zone: a}}", 3, "RACKHAND_VAR_ZONE"},
	{oneNode + "member: {role: x}", 3, "use voter, control-plane or worker"},
	{oneNode + "group: x", 3, "unknown group"},
	{oneNode + "cluster: mian" + etcdMain, 3, `did you mean "main"?`},
	{oneNode + "pools: [x]", 3, "unknown pool"},
	{oneNode + "cluster: main" + etcdMain, 2, "has a cluster but no address"},
	{oneNode + "workflow: w\nworkflows: {w: {}}", 2, "has a workflow but no address"},
	{oneNode + "pools: p\npools: {p: {driver: hosts, file: f, name: n}}", 2, "has a pool but no address"},
	{oneNode + "needs: [cp2]\n- name: cp1", 3, `unknown node "cp2" in needs; did you mean "cp1"?`},
	{oneNode + "needs: [b]\n- {name: b, absent: true}", 3, "a needs b, which is absent"},
	{"defaults: {needs: [b]}\nnodes: [{name: a}, {name: b}]", 1, "cycle: b -> b"},
	{oneNode + "bootstrap: true\n  absent: true", 2, "both bootstrap and absent"},
	{"defaults: {cluster: main, bootstrap: true}\nnodes:\n- {name: a, address: a}\n- {name: b, address: b}" + etcdMain, 4, "two bootstrap nodes: b and a on line 3"},
	{"defaults: {cluster: main, member: {name: m}}\nnodes:\n- {name: a, address: a}\n- {name: b, address: b}" + etcdMain, 4, "duplicate member name"},
	{"defaults: {cluster: main, address: h}\nnodes:\n- {name: a}\n- {name: b, ssh: {port: 2}}" + etcdMain, 4, "duplicate member address"},
	{oneStep + "netboot: x", 5, `unknown profile "x"`},
	{oneStep + "name: x", 5, "does nothing"},
	{oneStep + "run: ''", 5, "run is empty"},
	{oneStep + "{run: a, upload: {from: a, to: b}}", 5, "both run and upload"},
	{oneStep + "upload: {from: a}", 5, "upload has no to"},
	{oneStep + "upload: {from: a, to: /etc/}", 5, "is a folder"},
	{oneStep + "upload: {from: a, to: b, mode: 0999}", 5, "not a file mode"},
	{noNodes + "workflows: {w: {requires: {memory: 4}}}", 2, "not a size"},
	{noNodes + "workflows: {w: {health: [{unit: a b}]}}", 2, "one systemd unit"},
	{noNodes + "clusters: {c: {driver: kubernetes}}", 2, "has no kubeconfig"},
	{noNodes + "clusters: {c: {driver: nomad}}", 2, "use etcd"},
	{noNodes + "clusters: {c: }", 2, "has no driver"},
	{noNodes + "clusters: {c: {driver: etcd, peer_port: 2379}}", 2, "both 2379"},
	{noNodes + "clusters: {c: {driver: etcd, data_dir: ~/}}", 2, "the home"},
	{noNodes + "clusters: {c: {driver: etcd, tls: {cert: c}}}", 2, "only one of cert and key"},
	{noNodes + "pools: {p: {driver: haproxy, socket: s, backend: b, file: f}}", 2, `unknown key "file" in a haproxy pool`},
	{noNodes + "pools: {p: {driver: haproxy, socket: s, backend: 'a;b'}}", 2, `holds ";"`},
	{noNodes + "pools: {p: {driver: script, list: l, add: a}}", 2, "has no remove"},
	{noNodes + "pools: {p: {driver: hosts, file: f, name: n, on: lb}}", 2, `unknown node "lb" in on`},
	{"nodes: [{name: lb}]\npools: {p: {driver: hosts, file: f, name: n, on: lb}}", 2, "has no address"},
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakes {
		t.Run(c.want, func(t *testing.T) {
			ps := problems(t, c.text)
			assert.Len(t, ps, 1)
			assert.Equal(t, c.line, ps[0].Line, ps[0])
			assert.Contains(t, ps[0].String(), c.want)
			assert.NotEmpty(t, ps[0].Fix)
		})
	}
}

func TestAbsentNodesMayNeedEachOther(t *testing.T) {
	const text = "defaults: {absent: true, needs: [a]}\nnodes:\n- {name: a, needs: []}\n- {name: b}\n"
	assert.Equal(t, []string{"a"}, parse(t, text).Node("b").Needs)
	assert.ErrorContains(t, problems(t, text+"- {name: c, absent: false}"), "c needs a, which is absent")
}

func TestProblemsShowNoSecret(t *testing.T) {
	texts := []string{
		oneNode + "bmc: ipmi://admin:hunter2@b",
		oneNode + "bmc: admin:hunter2@b",
		oneNode + "address: root:hunter2@b",
		oneNode + "bmc: password:hunter2",
		oneNode + "bmc:\n    password hunter2",
		oneNode + "bmc: {password:hunter2}",
		oneNode + "bmc: {password hunter2}",
		oneNode + "bmc: {password: a,hunter2}",
		oneNode + "bmc: {pasword: a,hunter2}",
		oneNode + "ssh: password=hunter2",
		oneNode + `ssh: {key: "BEGIN PRIVATE KEY\nhunter2"}`,
		noNodes + "store: mysql://u:hunter2@db/x",
		noNodes + "store: postgres://u:hunter2%@db/x",
		noNodes + "jump: u:hunter2@gate",
		noNodes + "pools: {p: {driver: rfc2136, server: s, zone: z, name: n, tsig: {name: k, secret: hunter2}}}",
	}
	for _, password := range []string{
		"*hunter2", "!hunter2", "&hunter2", "#hunter2", "{hunter2}", "[hunter2]", "@hunter2", "'hunter2", "hunter2: x",
		"{env: $hunter2}", "{hunter2: x}", "{env: A, file: hunter2}", "{hunter2,hunter2}",
	} {
		texts = append(texts, oneNode+"ssh:\n    password: "+password+"\n")
	}
	for _, text := range texts {
		assert.NotContains(t, strings.ToLower(problems(t, text).Error()), "hunter2", text)
	}
}
