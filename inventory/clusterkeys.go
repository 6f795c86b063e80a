package inventory

import (
	"maps"

	"gopkg.in/yaml.v3"
)

var clusterDrivers = map[string]*table[Cluster]{
	"etcd": {
		what:  "an etcd cluster",
		blank: Cluster{ClientPort: 2379, PeerPort: 2380, DataDir: "/var/lib/etcd/default"},
		keys: []key[Cluster]{
			field("driver", word, func(c *Cluster) *string { return &c.Driver }),
			field("client_port", port, func(c *Cluster) *int { return &c.ClientPort }),
			field("peer_port", port, func(c *Cluster) *int { return &c.PeerPort }),
			field("tls", readTLS, func(c *Cluster) **TLS { return &c.TLS }),
			field("auth", authKeys.fresh, func(c *Cluster) **Auth { return &c.Auth }),
			field("data_dir", remotePath, func(c *Cluster) *string { return &c.DataDir }),
			field("start", command, func(c *Cluster) *string { return &c.Start }),
			field("stop", command, func(c *Cluster) *string { return &c.Stop }),
			field("reset", command, func(c *Cluster) *string { return &c.Reset }),
		},
	},
	"kubernetes": {
		what:  "a kubernetes cluster",
		blank: Cluster{DataDir: "/etc/kubernetes"},
		keys: []key[Cluster]{
			field("driver", word, func(c *Cluster) *string { return &c.Driver }),
			field("kubeconfig", localPath, func(c *Cluster) *string { return &c.Kubeconfig }).required(),
			field("context", oneLine, func(c *Cluster) *string { return &c.Context }),
			field("etcd", stackedEtcd, func(c *Cluster) *string { return &c.Etcd }),
			field("create", createKeys.fresh, func(c *Cluster) **Creation { return &c.Create }),
			field("drain", drainKeys.read, func(c *Cluster) *Eviction { return &c.Eviction }),
			field("data_dir", remotePath, func(c *Cluster) *string { return &c.DataDir }),
			field("join", command, func(c *Cluster) *string { return &c.Join }),
			field("reset", command, func(c *Cluster) *string { return &c.Reset }),
		},
	},
	"script": {
		what: "a script cluster",
		keys: []key[Cluster]{
			field("driver", word, func(c *Cluster) *string { return &c.Driver }),
			field("members", command, func(c *Cluster) *string { return &c.Members }).required(),
			field("join", command, func(c *Cluster) *string { return &c.Join }).required(),
			field("leave", command, func(c *Cluster) *string { return &c.Leave }).required(),
			field("drain", command, func(c *Cluster) *string { return &c.Drain }),
			field("undrain", command, func(c *Cluster) *string { return &c.Undrain }),
			field("start", command, func(c *Cluster) *string { return &c.Start }),
			field("stop", command, func(c *Cluster) *string { return &c.Stop }),
			field("min_members", number(1, 100_000), func(c *Cluster) *int { return &c.MinMembers }),
		},
	},
}

var drainKeys = table[Eviction]{what: "drain", keys: []key[Eviction]{
	field("delete_emptydir", boolean, func(e *Eviction) *bool { return &e.EmptyDir }),
	field("delete_unowned", boolean, func(e *Eviction) *bool { return &e.Unowned }),
	field("skip_wait", boolean, func(e *Eviction) *bool { return &e.SkipWait }),
}}

var authKeys = table[Auth]{what: "auth", keys: []key[Auth]{
	field("user", oneLine, func(a *Auth) *string { return &a.User }).required(),
	sharedSecretField("password", func(a *Auth) *Secret { return &a.Password }).required(),
}}

func stackedEtcd(d *decoder, n *yaml.Node, into *string) {
	word(d, n, into)
	if *into != "" {
		d.stacked = append(d.stacked, reference{*into, n.Line})
	}
}

func (d *decoder) checkStacked() {
	for _, r := range d.stacked {
		if c := d.inv.Clusters[r.name]; c == nil {
			d.report(r.line, d.speller.fix(r.name, maps.Keys(d.inv.Clusters), "define it under clusters"),
				"unknown cluster %s", quote(r.name))
		} else if c.Driver != "etcd" {
			d.report(r.line, "name a cluster whose driver is etcd", "cluster %s is no etcd cluster", quote(r.name))
		} else {
			d.checkCreatedEtcd(r, c)
		}
	}
}

// defaultRole gives a member its cluster's usual role, unless it has one.
func (d *decoder) defaultRole(e *entry) {
	switch c := e.Cluster; {
	case c == nil:
		e.Member.Role = ""
	case c.Driver == "etcd" && e.Member.Role == Worker:
		d.report(e.line, "remove member.role", "node %s is a worker, but all members of an etcd cluster vote",
			quote(e.name.text))
	case c.Driver == "kubernetes" && e.Member.Role == "":
		e.Member.Role = Worker
	case c.Driver == "kubernetes" && e.Member.Role == Voter:
		e.Member.Role = ControlPlane
	case e.Member.Role == "":
		e.Member.Role = Voter
	}
}

var tlsKeys = table[TLS]{what: "tls", keys: []key[TLS]{
	field("ca", localPath, func(t *TLS) *string { return &t.CA }),
	field("cert", localPath, func(t *TLS) *string { return &t.Cert }),
	field("key", keyPath, func(t *TLS) *string { return &t.Key }),
}}

func readCluster(d *decoder, name string, n *yaml.Node) *Cluster {
	c := byDriver(d, n, "cluster "+quote(name), clusterDrivers)
	c.Name = name
	if c.Create != nil {
		d.created = append(d.created, reference{name, n.Line})
	}
	if c.ClientPort != 0 && c.ClientPort == c.PeerPort {
		d.report(n.Line, "give each its own port", "client_port and peer_port of cluster %s are both %d",
			quote(name), c.PeerPort)
	}
	return c
}

func readTLS(d *decoder, n *yaml.Node, into **TLS) {
	tlsKeys.fresh(d, n, into)
	if (lookup(n, "cert") == nil) != (lookup(n, "key") == nil) {
		d.report(n.Line, "give both, or neither", "tls has only one of cert and key")
	}
}
