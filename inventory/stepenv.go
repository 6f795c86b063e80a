package inventory

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

func (e *Env) secrets() []EnvSecret {
	if e == nil {
		return nil
	}
	return e.Secrets
}

// Nodes lists the nodes that secrets come from. e may be nil.
func (e *Env) Nodes() []string {
	var names []string
	for _, s := range e.secrets() {
		if s.Node != "" && !slices.Contains(names, s.Node) {
			names = append(names, s.Node)
		}
	}
	return names
}

var nodeSecretKeys = table[EnvSecret]{what: "a secret from a node", keys: []key[EnvSecret]{
	field("node", secretNode, func(s *EnvSecret) *string { return &s.Node }).required(),
	field("command", command, func(s *EnvSecret) *string { return &s.Command }).required(),
}}

func secretNode(d *decoder, n *yaml.Node, into *string) {
	word(d, n, into)
	if *into != "" {
		d.secretNodes = append(d.secretNodes, reference{*into, n.Line})
	}
}

// readEnv shows no name that it refuses, since a password with a comma in it parses as more names.
func readEnv(d *decoder, n *yaml.Node, into **Env) {
	if d.asking {
		secret := secretSchema()
		secret.Properties["node"] = nodeSecretKeys.schema().Properties["node"]
		d.answer = &schema{Types: []string{"object"}, Others: secret}
		return
	}
	if !d.expect(n, yaml.MappingNode, "write {NAME: SECRET}") {
		return
	}
	var secrets []EnvSecret
	for k, v := range pairs(n) {
		s := EnvSecret{Name: k.Value}
		switch {
		case isNull(v):
			d.report(k.Line, "quote a secret that holds a comma, or starts with #, & or !", "a name in env has no value")
		case !isEnvName(s.Name):
			d.report(k.Line, `use letters, digits and "_", and don't start with a digit`,
				"a name in env is not a valid environment name")
		case strings.HasPrefix(s.Name, "RACKHAND_"), strings.HasPrefix(s.Name, "rh_"):
			d.report(k.Line, "rename it", "names that start with RACKHAND_ or rh_ are rackhand's own")
		case lookup(v, "node") != nil:
			nodeSecretKeys.read(d, v, &s)
		default:
			d.key = "secret " + s.Name
			readSecret(d, v, &s.Secret)
		}
		secrets = append(secrets, s)
	}
	if len(secrets) > 0 {
		slices.SortFunc(secrets, func(a, b EnvSecret) int { return strings.Compare(a.Name, b.Name) })
		*into = &Env{secrets}
	}
}
