package inventory

import (
	"encoding/base64"
	"math"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/lazy"
)

// keyPath is the path of a private key. A key that was pasted in its place is not shown.
func keyPath(d *decoder, n *yaml.Node, into *string) {
	if strings.Contains(n.Value, "PRIVATE KEY") || hasControl(n.Value) {
		d.report(n.Line, "keep the key in a file, and name that here", "%s is not a path", d.key)
		return
	}
	localPath(d, n, into)
}

var (
	poolDNSName = field("name", checked(checkDNSName), func(p *Pool) *string { return &p.DNSName }).required()
	poolTTL     = field("ttl", duration, func(p *Pool) *time.Duration { return &p.TTL })
)

var poolDrivers = map[string]*table[Pool]{
	"haproxy": poolKeys("a haproxy pool", Pool{},
		field("socket", poolSocket, func(p *Pool) *Pool { return p }).required(),
		field("backend", checked(checkBackend), func(p *Pool) *string { return &p.Backend }).required(),
		field("port", port, func(p *Pool) *int { return &p.Port }),
		field("options", checked(checkServerOptions), func(p *Pool) *string { return &p.Options }),
	),
	"hosts": poolKeys("a hosts pool", Pool{},
		field("file", poolFile, func(p *Pool) *Pool { return p }).required(),
		poolDNSName,
		poolTTL,
		field("reload", command, func(p *Pool) *string { return &p.Reload }),
	),
	"rfc2136": poolKeys("an rfc2136 pool", Pool{TTL: 30 * time.Second},
		field("server", dnsServer, func(p *Pool) *string { return &p.Server }).required(),
		field("zone", checked(checkDNSName), func(p *Pool) *string { return &p.Zone }).required(),
		poolDNSName,
		field("ttl", recordTTL, func(p *Pool) *time.Duration { return &p.TTL }),
		field("tsig", readTSIG, func(p *Pool) **TSIG { return &p.TSIG }),
	),
	"script": poolKeys("a script pool", Pool{},
		field("list", command, func(p *Pool) *string { return &p.List }).required(),
		field("add", command, func(p *Pool) *string { return &p.Add }).required(),
		field("remove", command, func(p *Pool) *string { return &p.Remove }).required(),
		poolTTL,
	),
}

var tsigKeys = table[TSIG]{what: "tsig", blank: TSIG{Algorithm: "hmac-sha256"}, keys: []key[TSIG]{
	field("name", checked(checkDNSName), func(t *TSIG) *string { return &t.Name }).required(),
	field("algorithm", choice("hmac-sha1", "hmac-sha224", "hmac-sha256", "hmac-sha384", "hmac-sha512"),
		func(t *TSIG) *string { return &t.Algorithm }),
	sharedSecretField("secret", func(t *TSIG) *Secret { return &t.Secret }).required(),
}}

// poolKeys puts the keys of every pool before a driver's own, whose paths depend on "on".
func poolKeys(what string, blank Pool, keys ...key[Pool]) *table[Pool] {
	return &table[Pool]{what: what, blank: blank, keys: append([]key[Pool]{
		field("driver", word, func(p *Pool) *string { return &p.Driver }),
		field("on", poolHost, func(p *Pool) *string { return &p.On }),
	}, keys...)}
}

func readPool(d *decoder, name string, n *yaml.Node) *Pool {
	p := byDriver(d, n, "pool "+quote(name), poolDrivers)
	p.Name, p.Dir = name, d.dir
	return p
}

func poolHost(d *decoder, n *yaml.Node, into *string) {
	word(d, n, into)
	if *into != "" {
		d.poolHosts = append(d.poolHosts, reference{*into, n.Line})
	}
}

func (d *decoder) checkPoolHosts() {
	for _, r := range d.poolHosts {
		if n := d.inv.byName[r.name]; n == nil {
			d.unknownNode(r, "on")
		} else if n.Address == "" {
			d.report(r.line, "give that node an address", "a pool is on %s, which has no address", n.Name)
		}
	}
}

func (p *Pool) pathReader() reader[string] {
	if p.On != "" {
		return remotePath
	}
	return localPath
}

func poolFile(d *decoder, n *yaml.Node, into *Pool) { into.pathReader()(d, n, &into.File) }

func poolSocket(d *decoder, n *yaml.Node, into *Pool) {
	read := into.pathReader()
	if strings.Contains(n.Value, ":") && !strings.Contains(n.Value, "/") || strings.Contains(n.Value, "://") {
		read = hostAndPort(0)
	}
	read(d, n, &into.Socket)
}

func hostAndPort(usual uint64) reader[string] {
	return scalar(func(_ *decoder, text string) (string, *valueError) {
		if strings.Contains(text, "://") {
			return "", &valueError{"is a URL", "remove the scheme"}
		}
		return parseHostPort(text, usual)
	})
}

var dnsServer = hostAndPort(53)

var recordTTL = withSchema(durationSchema, scalar(func(_ *decoder, text string) (time.Duration, *valueError) {
	v, f := parseDuration(text)
	if f == nil && (v%time.Second != 0 || v > math.MaxInt32*time.Second) {
		f = &valueError{"can't be the TTL of a DNS record", "use whole seconds, such as 30s"}
	}
	return v, f
}))

func checkBackend(name string) *valueError { return checkName(strings.ReplaceAll(name, ":", "_")) }

// serverOptions has no character that would end a command of HAProxy's, or start another.
var serverOptions = lazy.Regexp(`^[A-Za-z0-9_.,:/ -]+$`)

func checkServerOptions(text string) *valueError {
	if !serverOptions().MatchString(text) {
		return &valueError{
			"is not a list of HAProxy's server options", "use only letters, digits, spaces and . , _ : / -",
		}
	}
	return nil
}

func checkDNSName(name string) *valueError {
	if f := checkName(name); f != nil {
		return f
	}
	for label := range strings.SplitSeq(strings.TrimSuffix(name, "."), ".") {
		if label == "" || len(label) > 63 {
			return &valueError{"is not a DNS name", "put 1 to 63 characters between the dots"}
		}
	}
	return nil
}

func readTSIG(d *decoder, n *yaml.Node, into **TSIG) {
	tsigKeys.fresh(d, n, into)
	if secret := lookup(n, "secret"); secret != nil && secret.Kind == yaml.ScalarNode {
		if _, err := base64.StdEncoding.DecodeString(secret.Value); err != nil {
			d.report(secret.Line, "copy it from the name server's key file", "the TSIG secret is not base64")
		}
	}
}
