package importer

import (
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

var notInEnvName = lazy.Regexp(`[^A-Z0-9]+`)

// dropJoinedLogins finds root/calvin in a column such as "iDRAC login". It may be DOMAIN/user too, so it isn't split.
func (c *converter) dropJoinedLogins() {
	for _, h := range c.hosts {
		for _, password := range []key{bmcPassword, sshPassword} {
			if user := (key{password.section, "user"}); h.values[password] == nil &&
				strings.ContainsAny(h.text(user), "/:|,; ") {
				c.note(h, h.values[user].place, "give the user and the password apart",
					"%s may hold a password too, and was left out", user)
				delete(h.values, user)
			}
		}
	}
}

// settleSecrets replaces each password by the YAML that stands for it. Hosts that share one share its variable.
func (c *converter) settleSecrets(keep bool) {
	var inSheets map[*host]string
	if !keep {
		inSheets = c.referToSheets()
	}
	for _, k := range []key{bmcPassword, sshPassword} {
		base := strings.ToUpper(k.section) + "_PASSWORD"
		usual, uses, holders := commonest(c.hosts, k)
		names, taken := map[string]string{}, map[string]int{}
		if uses > 1 || holders == 1 {
			names[usual] = base
		}
		for _, h := range c.hosts {
			v := h.values[k]
			switch {
			case v == nil:
				continue
			case keep:
				h.values[k] = v.with(strconv.Quote(v.text))
				continue
			case names[v.text] == "":
				name := base + "_" + notInEnvName().ReplaceAllString(strings.ToUpper(h.name), "_")
				taken[name]++
				if taken[name] > 1 { // no node's name gives two underscores
					name += "__" + strconv.Itoa(taken[name])
				}
				names[v.text] = name
			}
			c.note(h, v.place, "export it, or import with --keep-secrets", "%s is now {env: %s}", k, names[v.text])
			h.values[k] = v.with("{env: " + names[v.text] + "}")
		}
	}
	for h, ref := range inSheets {
		h.values[bmcPassword] = &value{place: h.place, text: ref}
	}
}

// commonest returns the text that most hosts have for k, how many have it, and how many have any.
func commonest(hosts []*host, k key) (text string, uses, holders int) {
	counts := map[string]int{}
	for _, h := range hosts {
		if v := h.values[k]; v != nil {
			holders++
			counts[v.text]++
			if counts[v.text] > uses {
				text, uses = v.text, counts[v.text]
			}
		}
	}
	return text, uses, holders
}
