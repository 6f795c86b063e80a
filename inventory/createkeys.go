package inventory

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// Creation is how kubeadm creates a Kubernetes cluster.
type Creation struct {
	// Endpoint is the host:port at which nodes and rackhand reach the API, whichever control-plane nodes are up.
	Endpoint string
	// Config is a file of kubeadm's own configuration. It may be empty.
	Config string
	// Then runs on the first control-plane node once the API answers, and before any other node joins.
	Then []Step
}

var createKeys = table[Creation]{what: "create", keys: []key[Creation]{
	field("endpoint", apiEndpoint, func(c *Creation) *string { return &c.Endpoint }).required(),
	field("config", localPath, func(c *Creation) *string { return &c.Config }),
	field("then", list(readThenStep), func(c *Creation) *[]Step { return &c.Then }),
}}

var apiEndpoint = scalar(func(_ *decoder, text string) (string, *valueError) { return parseHostPort(text, 6443) })

func readThenStep(d *decoder, n *yaml.Node, into *Step) {
	readStep(d, n, into)
	if slices.Contains([]StepKind{StepReboot, stepUse}, into.Kind) || into.installsOrBoots() {
		d.report(n.Line, "use run, script, upload or local", "then can't have the step %s", into.Kind)
		*into = Step{Kind: StepRun} // so that no other check reports it too
	}
}

func (d *decoder) thenSection() stepSection {
	s := stepSection{"then", "cluster", map[string]*[]Step{}}
	for name, c := range d.inv.Clusters {
		if c.Create != nil {
			s.lists[name] = &c.Create.Then
		}
	}
	return s
}
