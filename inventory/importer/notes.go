package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
)

// A note is said once, for all the hosts that it concerns. It names keys and lines but no value
// that hasn't passed as a name or an address, since a slip can put a password in any field.
type note struct {
	noteID
	line  int
	hosts []*host
	// missing says that the hosts are not in the inventory, so that only the note can name them.
	missing bool
}

type noteID struct{ file, message, fix string }

// note takes a nil host for what concerns none.
func (c *converter) note(h *host, at place, fix, format string, args ...any) {
	id := noteID{at.file, fmt.Sprintf(format, args...), fix}
	n := c.noted[id]
	if n == nil {
		n = &note{noteID: id, line: at.line}
		c.noted[id], c.notes = n, append(c.notes, n)
	}
	if h != nil && (len(n.hosts) == 0 || n.hosts[len(n.hosts)-1] != h) {
		n.hosts = append(n.hosts, h)
	}
}

func (c *converter) leaveHost(at place, name, why string) {
	id := noteID{at.file, why + ", and was left out", "add it by hand if it is a server"}
	c.note(&host{name: sanitizeName(name)}, at, id.fix, "%s", id.message)
	c.noted[id].missing = true
}

// unread holds the keys of one file that an inventory has no place for.
type unread struct {
	keys   map[string]bool
	subnet bool
	// flags has those that --map or --label could keep, each with the likeliest flag, or none.
	flags map[string]string
}

var (
	secretWord = lazy.Regexp(`(?i)pass(w|phrase|code|e?\b)|pwd?\b|secret|token|cred(ential|s|\b)|kennwort|contrase|` +
		`senha|wachtwoord|пароль|密码|密碼|パスワード|비밀번호`)
	subnetWord = lazy.Regexp(`(?i)netmask|gateway|name_?servers`)
	usualKey   = lazy.Regexp(`^[\pL\d_][\pL\d_./ ()#-]{0,63}$`)
	strayValue = lazy.Regexp(`(?i)(password|passphrase|secret) .*`)
)

const oddKey = "(a key with odd characters)"

// showKey hides a key that a mistyped separator may have joined to its value, or that a terminal might obey.
func showKey(key string) string {
	if !usualKey().MatchString(key) {
		return oddKey
	}
	return strayValue().ReplaceAllString(key, "$1 …")
}

func (c *converter) leave(file, path string) {
	u := c.unread[file]
	if u == nil {
		u = &unread{keys: map[string]bool{}, flags: map[string]string{}}
		c.unread[file] = u
	}
	if !u.keys[path] {
		u.keys[path], u.subnet = true, u.subnet || subnetWord().MatchString(path)
	}
}

// leftovers records what no reader has looked at, at or below v.
func (c *converter) leftovers(v *value, path string) {
	if v.empty() {
		return
	}
	if !v.read && path != "" {
		c.leave(v.file, path)
		return
	}
	for i, item := range v.items {
		if v.kind == sequence {
			c.leftovers(item, path+"[]")
		} else {
			c.leftovers(item, strings.TrimPrefix(path+"."+showKey(v.keys[i]), "."))
		}
	}
}

const mostHosts, mostKeys = 5, 200

func (c *converter) allNotes() inventory.Problems {
	var all inventory.Problems
	for _, file := range slices.Sorted(maps.Keys(c.unread)) {
		u := c.unread[file]
		all = append(all, inventory.Problem{
			File: file, Message: "not carried over: " + some(slices.Sorted(maps.Keys(u.keys)), mostKeys),
			Fix: u.advice(),
		})
	}
	for _, n := range c.notes {
		p := inventory.Problem{File: n.file, Line: n.line, Message: n.message, Fix: n.fix}
		if len(n.hosts) > 0 {
			names := make([]string, len(n.hosts))
			for i, h := range n.hosts {
				names[i] = h.name
			}
			most := mostHosts
			if n.missing {
				most = mostKeys
			}
			p.Message = some(names, most) + ": " + p.Message
		}
		all = append(all, p)
	}
	return all
}

func some(words []string, most int) string {
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}
