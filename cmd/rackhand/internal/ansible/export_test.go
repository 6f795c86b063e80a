package ansible

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func parse(t *testing.T, text string) *inventory.Inventory {
	inv, err := inventory.Parse("/site/dc1.yaml", []byte(text))
	require.NoError(t, err)
	return inv
}

func TestExport(t *testing.T) {
	inv := parse(t, `
jump: [ops@gate:2200, inner]
groups: {web-tier: {}}
nodes:
  - name: "no"
    group: web-tier
    address: 192.0.2.1
    rack: a1
    ssh: {user: ops, port: 2222, key: id, sudo: true, password: hunter22}
    labels: {zone: "010", leak: a hunter22}
    vars: {motd: "{{ x }}", copy: hunter22, ansible_become_pass: other, ansible_port: 1}
  - {name: w2, address: w2, ssh: {config: true}}
  - {name: bare}
  - {name: gone, address: gone, absent: true}
`)
	text, notes, err := Export(inv, []string{"no", "w2", "bare", "gone"}, true)
	require.NoError(t, err)
	assert.Equal(t, `all:
  hosts:
    "no":
      ansible_host: "192.0.2.1"
      ansible_port: 2222
      ansible_user: "ops"
      ansible_ssh_private_key_file: "/site/id"
      ansible_become: true
      ansible_ssh_common_args: "-o ProxyJump=ops@gate:2200,inner"
      rackhand_rack: "a1"
      rackhand_labels:
        zone: "010"
      motd: !unsafe "{{ x }}"
    w2:
      ansible_host: "w2"
      ansible_ssh_common_args: "-o ProxyJump=ops@gate:2200,inner"
  children:
    label_zone_010:
      hosts:
        "no": {}
    rack_a1:
      hosts:
        "no": {}
    web_tier:
      hosts:
        "no": {}
`, text)
	assert.Equal(t, []string{
		"no: ssh.password is left out; give Ansible --ask-pass or --ask-become-pass",
		"no: the label leak is left out, since it holds a secret",
		"no: the var ansible_become_pass is left out, since it holds a secret",
		"no: the var ansible_port is left out, since the node's own keys set it",
		"no: the var copy is left out, since it holds a secret",
		"bare: left out, with no address", "gone: left out, as absent",
	}, notes)

	text, _, err = Export(inv, []string{"w2"}, false)
	require.NoError(t, err)
	assert.NotContains(t, text, "Proxy")
}

func TestTwoSetsNeverShareAGroup(t *testing.T) {
	names := groupNames(parse(t, `
groups: {a-b: {}, a_b: {}, a.b: {}, all: {}, n1: {}, rack_r: {}, 1u: {}}
nodes:
  - {name: n1, group: a-b, labels: {x: y_z}}
  - {name: n2, group: a_b, labels: {x_y: z}}
  - {name: n3, group: a.b, rack: r}
  - {name: n4, group: all}
  - {name: n5, group: n1}
  - {name: n6, group: rack_r}
  - {name: n7, group: 1u}
`))
	taken := map[string]bool{"all": true, "n1": true}
	for s, name := range names {
		assert.Regexp(t, `^[A-Za-z_]\w*$`, name)
		assert.False(t, taken[name], "%s is %s", s, name)
		taken[name] = true
	}
	assert.Len(t, names, 10)
	assert.Equal(t, "a_b", names[set{kind: "group", value: "a_b"}])
}

func TestAPrivateKeyIsLeftOutButNotItsPath(t *testing.T) {
	inv := parse(t, `nodes: [{name: a, address: a,
  vars: {ansible_ssh_private_key: sesame, ansible_private_key_file: id}}]`)
	text, _, err := Export(inv, []string{"a"}, true)
	require.NoError(t, err)
	assert.NotContains(t, text, "sesame")
	assert.Contains(t, text, `ansible_private_key_file: "id"`)
}
