// Package ansible writes an inventory as one of Ansible's, in YAML.
package ansible

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/plan"
)

type export struct {
	inv *inventory.Inventory
	// jump is ssh's options for the way through the jump hosts.
	jump []string
	// remarks say what was left out or renamed.
	remarks []plan.Refusal
}

// Export returns the named nodes as hosts, and notes on what it left out or renamed. It reads no secret.
func Export(inv *inventory.Inventory, names []string, viaJump bool) (text string, notes []string, err error) {
	e := &export{inv: inv}
	if viaJump {
		e.jump = jumpOptions(inv.Jump)
		if slices.ContainsFunc(inv.Jump, func(h inventory.Hop) bool { return h.Password.IsSet() }) {
			e.note("", "a jump host's password is left out")
		}
	}
	hosts := mapping()
	var nodes []*inventory.Node
	for _, name := range names {
		switch n := inv.Node(name); {
		case n.Absent:
			e.note(name, "left out, as absent")
		case n.Address == "":
			e.note(name, "left out, with no address")
		default:
			nodes = append(nodes, n)
			put(hosts, name, e.hostVars(n))
		}
	}
	all := mapping()
	put(all, "hosts", hosts)
	put(all, "children", e.groups(nodes))
	root := mapping()
	put(root, "all", all)

	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return "", nil, err
	}
	err = encoder.Close()
	return out.String(), view.Refusals(e.remarks), err
}

func (e *export) note(node, text string) {
	e.remarks = append(e.remarks, plan.Refusal{Node: node, Reason: e.inv.Redact(text)})
}

func (e *export) isSecret(text string) bool { return e.inv.Redact(text) != text }

func (e *export) hostVars(n *inventory.Node) *yaml.Node {
	vars := mapping()
	own := map[string]bool{}
	set := func(name string, value *yaml.Node) {
		put(vars, name, value)
		own[name] = true
	}
	set("ansible_host", text(n.Address))
	// What the inventory leaves to OpenSSH's configuration is zero, and Ansible's ssh reads that too.
	if n.SSH.Port != 0 {
		set("ansible_port", plain(strconv.Itoa(n.SSH.Port)))
	}
	if n.SSH.User != "" {
		set("ansible_user", text(n.SSH.User))
	}
	if n.SSH.Key != "" {
		set("ansible_ssh_private_key_file", text(escapePath(n.SSH.Key)))
	}
	if n.SSH.Sudo {
		set("ansible_become", plain("true"))
	}
	if options := slices.Concat(e.jump, hostKeyOptions(n.SSH.KnownHosts, n.SSH.AcceptNew)); len(options) > 0 {
		set("ansible_ssh_common_args", text(shellLine(options)))
	}
	if n.SSH.Password.IsSet() {
		e.note(n.Name, "ssh.password is left out; give Ansible --ask-pass or --ask-become-pass")
	}
	if n.Rack != "" && !e.isSecret(n.Rack) {
		set("rackhand_rack", text(n.Rack))
	}
	if n.Slot != 0 {
		set("rackhand_slot", plain(strconv.Itoa(n.Slot)))
	}
	if labels := e.labels(n); len(labels.Content) > 0 {
		set("rackhand_labels", labels)
	}
	for _, name := range slices.Sorted(maps.Keys(n.Vars)) {
		switch {
		case own[name]:
			e.note(n.Name, "the var "+name+" is left out, since the node's own keys set it")
		case e.isSecret(n.Vars[name]) || isPasswordVar(name):
			e.note(n.Name, "the var "+name+" is left out, since it holds a secret")
		default:
			put(vars, name, text(n.Vars[name]))
		}
	}
	return vars
}

func (e *export) labels(n *inventory.Node) *yaml.Node {
	labels := mapping()
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if e.isSecret(n.Labels[key]) {
			e.note(n.Name, "the label "+key+" is left out, since it holds a secret")
		} else {
			put(labels, key, text(n.Labels[key]))
		}
	}
	return labels
}

// isPasswordVar knows ansible_password, ansible_become_pass, ansible_private_key and their kin.
func isPasswordVar(name string) bool {
	last := name[strings.LastIndexByte(name, '_')+1:]
	return strings.HasPrefix(name, "ansible_") &&
		(slices.Contains([]string{"pass", "password", "passphrase"}, last) || strings.HasSuffix(name, "_private_key"))
}

func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// put quotes a key unless it is plainly a word. Ansible reads YAML 1.1, in which no and 010 aren't.
func put(into *yaml.Node, key string, value *yaml.Node) {
	name := plain(key)
	typed := []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
	if strings.IndexFunc(key, unicode.IsLetter) != 0 || slices.Contains(typed, strings.ToLower(key)) {
		name.Style = yaml.DoubleQuotedStyle
	}
	into.Content = append(into.Content, name, value)
}

// text is a value that stays as it is: the quotes keep YAML from giving it a type, and !unsafe keeps Jinja from
// running it.
func text(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: yaml.DoubleQuotedStyle}
	isIn := func(marker string) bool { return strings.Contains(value, marker) }
	if slices.ContainsFunc([]string{"{{", "{%", "{#", "#jinja2:"}, isIn) {
		n.Tag = "!unsafe"
	}
	return n
}
