package importer

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/input"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// An ansibleReader gathers the groups and hosts of all of Ansible's files, which it too reads as one.
type ansibleReader struct {
	*converter
	groups map[string]*member
	named  map[string]*member // the hosts
	order  []*member          // the same
}

// A member is a host or a group.
type member struct {
	place
	name    string
	vars    map[string]*value
	parents []*member
	depth   int // of a group: the longest way up to all, once known
}

func newAnsibleReader(c *converter) *ansibleReader {
	return &ansibleReader{converter: c, groups: map[string]*member{}, named: map[string]*member{}}
}

func (c *ansibleReader) group(at place, name string) *member {
	groups := c.groups
	if groups[name] == nil {
		groups[name] = &member{place: at, name: name, vars: map[string]*value{}}
		c.countValues(at, 32)
	}
	return groups[name]
}

func (m *member) setVar(name string, v *value) {
	markTemplates(v)
	m.vars[name] = v
}

func markTemplates(v *value) {
	if !v.literal &&
		(strings.Contains(v.text, "{{") || strings.Contains(v.text, "{%") || strings.Contains(v.text, "{#")) {
		v.opaque = "is a Jinja template"
	}
	for _, item := range v.items {
		markTemplates(item)
	}
}

// addHosts takes a pattern such as w[01:20] or db:2222.
func (c *ansibleReader) addHosts(at place, pattern string, group *member, vars *value) {
	names, port := c.expandHosts(at, pattern)
	if vars != nil && !c.countValues(at, len(names)*len(vars.keys)) {
		return
	}
	for _, name := range names {
		h := c.named[name]
		if h == nil {
			if !c.roomFor(at, len(c.order)+1) {
				return
			}
			h = &member{place: at, name: name, vars: map[string]*value{}}
			c.named[name], c.order = h, append(c.order, h)
		}
		h.parents = append(h.parents, group)
		if port != "" {
			h.vars["ansible_port"] = &value{place: at, text: port}
		}
		for name, v := range vars.pairs {
			h.vars[name] = v
		}
	}
}

func (c *ansibleReader) readAnsibleYAML(doc *value) {
	if doc.peek("_meta", "hostvars") != nil {
		c.fail(doc.place, "add --yaml to ansible-inventory --list", "this is the JSON of a dynamic inventory")
		return
	}
	c.noteVarFolders(doc.file)
	for name, body := range doc.pairs {
		c.readGroup(c.group(body.place, name), body)
	}
}

func (c *ansibleReader) readGroup(g *member, body *value) {
	for name, v := range body.pairs {
		if name != "vars" && name != "hosts" && name != "children" {
			c.leave(v.file, showKey(g.name)+"."+showKey(name))
		} else if v.kind != mapping && !v.empty() {
			c.fail(v.place, `write each as "NAME:", on a line of its own`, "%s is not a map", name)
		}
	}
	if body.kind != mapping && !body.empty() {
		c.leave(body.file, showKey(g.name))
	}
	for name, v := range body.peek("vars").pairs {
		g.setVar(name, v)
	}
	for pattern, vars := range body.peek("hosts").pairs {
		if vars.kind != mapping && !vars.empty() {
			c.fail(vars.place, `write each as "NAME: VALUE"`, "a host's variables are not a map")
		}
		markTemplates(vars)
		c.addHosts(vars.place, pattern, g, vars)
	}
	for name, childBody := range body.peek("children").pairs {
		child := c.group(childBody.place, name)
		child.parents = append(child.parents, g)
		c.readGroup(child, childBody)
	}
}

func (c *ansibleReader) noteVarFolders(file string) {
	for _, folder := range []string{"group_vars", "host_vars"} {
		if info, err := os.Stat(filepath.Join(filepath.Dir(file), folder)); err == nil &&
			info.IsDir() && file != StandardInput {
			c.note(nil, place{file: file},
				"to have it merged in, run: ansible-inventory -i FILE --list --yaml | rackhand import -",
				"the folder %s beside it was not read", folder)
		}
	}
}

// measure sets a group's depth. steps is how far the search has come, which a cycle makes endless.
func (c *ansibleReader) measure(g *member, steps int) int {
	if g.depth > 0 || g.name == "all" {
		return g.depth
	}
	depth := 1
	for _, parent := range g.parents {
		if steps <= input.MaxDepth && c.failure == nil {
			depth = max(depth, 1+c.measure(parent, steps+1))
		}
	}
	if max(steps, depth) > input.MaxDepth {
		c.fail(g.place, "check their children", "groups contain each other, or are nested more than %d deep",
			input.MaxDepth)
	}
	g.depth = depth
	return depth
}

// ancestors is a host's groups in Ansible's order of precedence, the weakest first.
func (c *ansibleReader) ancestors(h *member) []*member {
	var groups []*member
	seen := map[*member]bool{}
	for next := append([]*member{c.group(h.place, "all")}, h.parents...); len(next) > 0 &&
		c.countValues(h.place, 1); next = next[1:] {
		if g := next[0]; !seen[g] {
			c.measure(g, 0)
			seen[g], groups, next = true, append(groups, g), append(next, g.parents...)
		}
	}
	priority := func(g *member) int {
		if n, err := strconv.Atoi(g.vars["ansible_group_priority"].str()); err == nil {
			return n
		}
		return 1
	}
	slices.SortFunc(groups, func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(priority(a), priority(b)), cmp.Compare(a.name, b.name))
	})
	return groups
}

func (c *ansibleReader) variables(h *member, groups []*member) record {
	vars := map[string]*value{}
	for _, from := range append(slices.Clip(groups), h) {
		if c.countValues(h.place, 4*len(from.vars)) { // each is copied, sorted, folded and reported
			maps.Copy(vars, from.vars)
		}
	}
	delete(vars, "ansible_group_priority")
	r := record{}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		r.add(name, vars[name])
	}
	r = c.renamed(h.place, r)
	// These are what Ansible's own Redfish modules call them.
	if !r.has(bmcNames) && r.has([]string{"baseuri"}) {
		for theirs, ours := range map[string]string{
			"baseuri": "redfishaddress", "username": "redfishusername", "password": "redfishpassword",
		} {
			if f, ok := r[theirs]; ok && !r.has([]string{ours}) {
				r[ours] = f
				delete(r, theirs)
			}
		}
	}
	return r
}

// readAnsibleHosts takes the hosts that have a BMC or a MAC or, if none has, all that are reached by SSH.
func (c *ansibleReader) readAnsibleHosts() {
	isServer := func(r record) bool {
		for name := range r {
			if useOf(name) == reaches && !slices.Contains(addressColumns, name) {
				return true
			}
		}
		return false
	}
	picky := slices.ContainsFunc(c.order, func(m *member) bool {
		return isServer(c.variables(m, c.ancestors(m)))
	})
	for _, m := range c.order {
		groups := c.ancestors(m)
		r := c.variables(m, groups)
		connection := r.take("ansibleconnection").str()
		bySSH := m.name != "localhost" &&
			(connection == "" || connection == "smart" || strings.HasSuffix(connection, "ssh") ||
				connection == "paramiko")
		switch {
		case c.failure != nil:
			return
		case isServer(r), !picky && bySSH:
			c.readAnsibleHost(m, groups, r, bySSH)
		case picky:
			c.leaveHost(m.place, m.name, "has no BMC and no MAC")
		default:
			c.leaveHost(m.place, m.name, "is not reached by SSH")
		}
	}
}

var namesABMC = lazy.Regexp(`(?i)(^|[_.-])(bmc|ipmi|i?drac|ilo|xcc|cimc|oob|redfish)s?\d*($|[_.-])`)

func (c *ansibleReader) readAnsibleHost(m *member, groups []*member, r record, bySSH bool) {
	name := &value{place: m.place, text: m.name}
	called := name
	if c.rules.maps("name") {
		called = cmp.Or(r.take(nameColumns[0]), name)
	}
	h := c.newHost(m.place, called)
	h.setSerial(r.take("servicetag", "serialnumber"))
	if r["name"].str() == m.name {
		r.take("name")
	}
	h.readCommon(r)
	if bySSH {
		ssh := family{r, []string{"ssh", "ansiblessh", "ansible"}}
		if !c.rules.maps("ssh.user") && !c.rules.maps("ssh.port") && !c.rules.maps("ssh.password") {
			ssh.prefixes = ssh.prefixes[1:] // a role's ssh_port is not how Ansible gets in
		}
		address := r.take("ansiblesshhost", "ansiblehost")
		if address == nil && !sheet.IsIP(m.name) && sheet.IsIP(r.peek(addressVariables...).str()) {
			address = r.take(addressVariables...)
		}
		address = cmp.Or(address, name) // as Ansible connects to the name
		if h.set(addressKey, address); r.peek(addressVariables...).str() == address.str() {
			r.take(addressVariables...)
		}
		h.set(sshUser, ssh.take("user"))
		h.set(sshPort, ssh.take("port"))
		h.set(key{"ssh", "key"}, ssh.take("privatekeyfile"))
		h.setSecret(sshPassword, ssh.take("password", "pass"))
		if method := r["ansiblebecomemethod"].str(); method == "" || method == "sudo" {
			r.take("ansiblebecomemethod")
			h.setTruth(key{"ssh", "sudo"}, r.take("ansiblebecome"))
		}
	} else {
		c.note(h, m.place, byHand, "Ansible doesn't reach it by SSH, so address was left out")
	}
	isBMC := func(m *member) bool { return namesABMC().MatchString(m.name) }
	if h.values[bmcAddress] == nil && (isBMC(m) || slices.ContainsFunc(groups, isBMC)) {
		c.note(h, m.place, "if it is, add --map ansible_host=bmc.address",
			"by its name or its group's, address may be a BMC's and not the system's")
	}
	for _, g := range groups {
		if g.name != "all" && g.name != "ungrouped" {
			h.set(key{"labels", "group/" + g.name}, name.with("true"))
		}
	}
	h.leaveFields(r)
}
