package inventory

import (
	"maps"
	"strings"

	"gopkg.in/yaml.v3"
)

// overlay returns a copy of base with the map n laid over it. Null removes a key.
func overlay(
	d *decoder, n *yaml.Node, base map[string]string, kind string, check func(key, value string) *valueError,
) map[string]string {
	if d.asking {
		d.answer = mapSchema(textSchema())
		return base
	}
	if !d.expect(n, yaml.MappingNode, "write {KEY: VALUE}") || !d.countValues(n.Line, len(base)) {
		return base
	}
	merged := make(map[string]string, len(base)+len(n.Content)/2)
	maps.Copy(merged, base)
	for k, v := range pairs(n) {
		// The value isn't shown: users keep tokens in vars.
		if isBlank(v) && n.Style&yaml.FlowStyle != 0 { // {dns: a,b} would silently become dns: a
			d.report(k.Line, "quote a value that holds a comma, or write null to remove a key",
				"a %s has no value", kind)
		} else if f := check(k.Value, v.Value); f != nil {
			d.report(k.Line, f.fix, "%s %s %s", kind, quoteKey(k.Value), f.what)
		} else if v.Kind != yaml.ScalarNode {
			fix := "quote it"
			if kind == "var" && v.Kind == yaml.MappingNode {
				fix += `, or write {range: "192.0.2.[1-2]"}`
			}
			d.report(v.Line, fix, "%s %s must be a single value, not %s", kind, quoteKey(k.Value), kindOf(v))
		} else if isNull(v) {
			delete(merged, k.Value)
		} else {
			merged[k.Value] = v.Value
		}
	}
	return merged
}

func readLabels(d *decoder, n *yaml.Node, into *map[string]string) {
	*into = overlay(d, n, *into, "label", checkLabel)
}

func checkLabel(key, value string) *valueError {
	if isReservedKey(key) {
		return &valueError{"is taken by the selector of that name", "rename it"}
	}
	// Keys such as example.net/zone are common.
	if f := checkName(strings.ReplaceAll(key, "/", "_")); f != nil {
		return f
	}
	return checkLine(value)
}

func readVars(d *decoder, n *yaml.Node, into *map[string]string) {
	inherited := *into
	*into = overlay(d, n, inherited, "var", checkVar)
	if d.stopped {
		return
	}
	spelling := make(map[string]string, len(*into))
	for name := range inherited {
		upper := strings.ToUpper(name)
		if _, kept := (*into)[name]; kept && (spelling[upper] == "" || name < spelling[upper]) {
			spelling[upper] = name
		}
	}
	for k := range pairs(n) {
		if _, set := (*into)[k.Value]; !set {
			continue
		}
		upper := strings.ToUpper(k.Value)
		if other := spelling[upper]; other != "" && other != k.Value {
			d.report(k.Line, "spell them alike, or rename one", "vars %s and %s would both be %s",
				quote(other), quote(k.Value), varPrefix+upper)
		}
		spelling[upper] = k.Value
	}
}

func checkVar(name, value string) *valueError {
	if !isEnvName(name) {
		return &valueError{
			"is not a valid environment name", `use letters, digits and "_", and don't start with a digit`,
		}
	}
	if strings.ContainsRune(value, 0) {
		return &valueError{"holds a NUL character", "remove it"}
	}
	return nil
}

func isEnvName(name string) bool {
	for i, r := range name {
		letter := r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if !letter && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return name != ""
}

const varPrefix = "RACKHAND_VAR_"

// Env is what commands see of the node. The caller may change the map.
func (n *Node) Env() map[string]string {
	env := map[string]string{
		"RACKHAND_NODE": n.Name, "RACKHAND_ADDRESS": n.Address, "RACKHAND_CLUSTER": n.clusterName(),
	}
	for name, value := range n.Vars {
		env[varPrefix+strings.ToUpper(name)] = value
	}
	return env
}

func (n *Node) clusterName() string {
	if n.Cluster == nil {
		return ""
	}
	return n.Cluster.Name
}
