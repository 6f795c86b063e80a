package inventory

import (
	"cmp"
	"maps"
	"path/filepath"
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
	// EtcdTLS is the tls of the stacked etcd cluster, whose files are written with the kubeconfig. It may be nil.
	EtcdTLS *TLS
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

// checkCreatedEtcd makes sure that the etcd which kubeadm will stack on a cluster can be reached, and is not another's.
func (d *decoder) checkCreatedEtcd(r reference, etcd *Cluster) {
	for _, name := range slices.Sorted(maps.Keys(d.inv.Clusters)) {
		c := d.inv.Clusters[name]
		if c.Create == nil || c.Etcd != etcd.Name {
			continue
		}
		files := cmp.Or(etcd.TLS, &TLS{})
		paths := map[string]bool{"": true, c.Kubeconfig: true, files.CA: true, files.Cert: true, files.Key: true}
		if len(paths) < 5 && c.Kubeconfig != "" {
			d.report(r.line, "give it tls with ca, cert and key: three files that rackhand is to write",
				"kubeadm's etcd takes only clients with a certificate, and cluster %s has no files for one",
				quote(r.name))
		}
		if i := slices.IndexFunc(d.inv.Nodes, func(n *Node) bool { return n.Cluster == etcd }); i >= 0 {
			d.report(r.line, "make it a control-plane node of "+quote(name),
				"node %s is in cluster %s, whose members kubeadm adds", quote(d.inv.Nodes[i].Name), quote(r.name))
		}
		c.Create.EtcdTLS = etcd.TLS
	}
}

// checkLoginFiles keeps two clusters from being created with one file for their logins, which only one could have.
func (d *decoder) checkLoginFiles() {
	writers := map[string]reference{}
	for _, r := range d.created {
		c := d.inv.Clusters[r.name]
		if c == nil {
			continue
		}
		etcd := cmp.Or(c.Create.EtcdTLS, &TLS{})
		for _, file := range []string{c.Kubeconfig, etcd.CA, etcd.Cert, etcd.Key} {
			if first, taken := writers[file]; !taken {
				writers[file] = r
			} else if file != "" && first != r {
				d.report(r.line, "give each cluster that has create its own kubeconfig, and its own etcd and tls files",
					"cluster %s would write %s, and so would cluster %s %s",
					quote(r.name), quote(filepath.Base(file)), quote(first.name), d.where(first.line, r.line))
				break
			}
		}
	}
}
