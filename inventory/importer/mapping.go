package importer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// These start the names that --map and --label give to columns. No folded title has a space or a colon.
const (
	labelPrefix = "label:"
	mappedMAC   = "mac:"
	unusedName  = " "
)

// mapKeys has, for each KEY of --map, the names that give that key. A mapped column takes the first, and the
// columns that have any of them by their own title give way.
func mapKeys() map[string][]string {
	return map[string][]string{
		"name": nameColumns, "address": append([]string{"ansiblehost", "ansiblesshhost"}, addressColumns...),
		"mac": nil, "rack": sheet.RackTitles, "slot": sheet.SlotTitles, "firmware": firmwareNames,
		"labels": {"labels", "tags"}, "hardware.serial": serialTitles, "none": nil,
		"bmc.address": bmcNames, "bmc.redfish": append([]string{"redfishaddress"}, bmcNames...),
		"bmc.port": joined(flatPrefixes, []string{"port"}), "bmc.protocol": {"bmcprotocol"},
		"bmc.system": {"bmcsystemid"}, "bmc.user": userTitles[0], "bmc.password": passwordTitles[0],
		"ssh.user": {"sshuser"}, "ssh.port": {"sshport"}, "ssh.password": {"sshpassword"},
		"disk.path": diskNames, "disk.serial": {"diskserial"}, "disk.wwn": {"diskwwn"},
	}
}

var shortKeys = map[string]string{"bmc": "bmc.address", "serial": "hardware.serial", "disk": "disk.path"}

// A rule is one --map or --label.
type rule struct {
	flag        string // as it was typed
	column, key string
	name        string   // that the column gets
	displaces   []string // names
	used        bool
}

// rules are in the order of the command line, which is that of the MACs.
type rules []*rule

func (c *converter) readRules(o Options) {
	for _, text := range o.Map {
		flag := "--map " + shellQuote(sheet.Printable(text))
		if i := strings.LastIndex(text, "="); i < 0 {
			c.fail(place{file: flag}, "write --map COLUMN=KEY", "there is no key")
		} else {
			c.addRule(&rule{flag: flag, column: text[:i], key: strings.TrimSpace(text[i+1:])})
		}
	}
	for _, column := range o.Label {
		flag := "--label " + shellQuote(sheet.Printable(column))
		c.addRule(&rule{flag: flag, column: column, key: "labels." + strings.ToLower(sanitizeName(column))})
	}
}

func (c *converter) addRule(r *rule) {
	at, keys := place{file: r.flag}, mapKeys()
	if long, ok := shortKeys[r.key]; ok {
		r.key = long
	}
	names, known := keys[r.key]
	label, isLabel := strings.CutPrefix(r.key, "labels.")
	switch {
	case fold(r.column) == "":
		c.fail(at, "give its title, or its number, as in 'column 3'", "no column is named")
	case isLabel:
		if verdict := check(setting{key{"labels", label}, "x"}); verdict.text == "" {
			c.fail(at, "choose its name with --map "+shellQuote(sheet.Printable(r.column)+"=labels.NAME"),
				"a label can't have that name")
		}
		r.name = labelPrefix + label
	case !known:
		c.fail(at, "use labels.NAME, or one of "+strings.Join(slices.Sorted(maps.Keys(keys)), ", "),
			"the key is not known")
	case r.key == "mac":
		r.name = fmt.Sprintf("%s%04d", mappedMAC, len(c.rules))
	case r.key == "none":
		r.name = unusedName + r.column
	default:
		r.name, r.displaces = names[0], names
	}
	for _, other := range c.rules {
		if fold(other.column) == fold(r.column) {
			c.fail(at, "keep one", "the column is also in %s", other.flag)
		}
	}
	c.rules = append(c.rules, r)
}

func (all rules) maps(key string) bool {
	return slices.ContainsFunc(all, func(r *rule) bool { return r.key == key })
}

// find takes a number from 1 for a table's column, and 0 for a variable.
func (all rules) find(title string, number int) *rule {
	for _, r := range all {
		column, numbered := fold(r.column), "column"+strconv.Itoa(number)
		if column == fold(title) || number > 0 && (column == numbered || column == numbered+fold(title)) {
			return r
		}
	}
	return nil
}

// rename changes the names of the columns that have a rule, and of those that must give way to them.
func (c *converter) rename(at place, titles, names []string, numbered bool) {
	ruled := map[int]*rule{}
	for i, title := range titles {
		number := 0
		if numbered {
			number = i + 1
		}
		r := c.rules.find(title, number)
		if r == nil {
			continue
		}
		r.used, ruled[i] = true, r
		if secretWord().MatchString(title) && r.key != "none" && !strings.HasSuffix(r.key, ".password") {
			c.fail(at, "map it to bmc.password or ssh.password", "%s would print what may be a secret", r.flag)
		}
	}
	for _, r := range ruled {
		for i, name := range names {
			if slices.Contains(r.displaces, name) {
				names[i] = unusedName + titles[i]
			}
		}
	}
	for i, r := range ruled {
		names[i] = r.name
	}
}

// renamed applies the rules to variables or fields.
func (c *converter) renamed(at place, r record) record {
	if len(c.rules) == 0 {
		return r
	}
	before := slices.Sorted(maps.Keys(r))
	titles, names := make([]string, len(before)), slices.Clone(before)
	for i, name := range before {
		titles[i] = r[name].name
	}
	c.rename(at, titles, names, false)
	after := record{}
	for i, name := range names {
		if _, taken := after[name]; taken {
			name = unusedName + titles[i]
		}
		after[name] = r[before[i]]
	}
	return after
}

func (c *converter) checkRulesUsed() {
	for _, r := range c.rules {
		if !r.used {
			fix := "it is for a table's columns, Ansible's variables, and the fields of NetBox or a plain list"
			if c.titles != nil {
				fix = "the header has " + some(c.titles, mostKeys)
			}
			c.fail(place{file: r.flag}, fix, "there is no such column")
		}
	}
}

var (
	shellWord = lazy.Regexp(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
	// mayHoldLogin finds columns that nobody should be advised to print.
	mayHoldLogin = lazy.Regexp(`(?i)login|auth|key|community|account|^pin$`)
	elsewhere    = lazy.Regexp(`(?i)gateway|gw|mask|dns|name_?server|ntp|switch|pdu|subnet|network|cidr|router|vip|` +
		`rdma|infiniband|\bib\b|ib_|storage|iscsi|new|old`)
	ofTheBMC = lazy.Regexp(`(?i)bmc|ipmi|drac|ilo|oob|lom\b|redfish|m(ana)?ge?me?n?t`)
)

func shellQuote(word string) string {
	if shellWord().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func mapFlag(column, key string) string { return "--map " + shellQuote(column+"="+key) }

// suggest gives the flag that would most likely keep a field of this host, or none.
func (h *host) suggest(f field) string {
	lacks := func(k key) bool { return h.values[k] == nil }
	isAddress := sheet.IsIP(f.str()) && !elsewhere().MatchString(f.name)
	bmcs := ofTheBMC().MatchString(f.name)
	label := key{"labels", strings.ToLower(sanitizeName(f.name))}
	switch {
	case f.kind != scalar, f.opaque != "", f.name == oddKey, strings.HasSuffix(f.name, "…"):
	case secretWord().MatchString(f.name):
		if lacks(bmcPassword) && !lacks(bmcAddress) && (bmcs || isLoginWord(fold(f.name))) {
			return mapFlag(f.name, "bmc.password")
		}
	case isAddress && bmcs && lacks(bmcAddress):
		return mapFlag(f.name, "bmc.address")
	case isAddress && lacks(addressKey):
		return mapFlag(f.name, "address")
	case sheet.IsMAC(f.str()) && !bmcs && !elsewhere().MatchString(f.name):
		return mapFlag(f.name, "mac")
	case mayHoldLogin().MatchString(f.name), strings.HasPrefix(f.name, "column "),
		slices.Contains(userWords, fold(f.name)):
	case h.c.verdict(setting{label, "x"}).text != "":
		return "--label " + shellQuote(f.name)
	}
	return ""
}

// advice puts the flags last, so that the line's end can be pasted.
func (u *unread) advice() string {
	const mostLabels = 5
	var mapped, labels []string
	keys := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(u.flags)) {
		flag := u.flags[name]
		k := strings.Trim(flag[strings.LastIndex(flag, "=")+1:], "'")
		switch {
		case strings.HasPrefix(flag, "--label"):
			labels = append(labels, flag)
		case flag != "" && (k == "mac" || !keys[k]):
			mapped, keys[k] = append(mapped, flag), true
		}
	}
	var parts []string
	if u.subnet {
		parts = append(parts, "a network's mask, gateway and DNS go under netboot.subnets")
	}
	switch flags := append(mapped, labels[:min(len(labels), mostLabels)]...); {
	case len(flags) > 0:
		parts = append(parts, "to keep one, add --map COLUMN=KEY or --label COLUMN, as in: "+strings.Join(flags, " "))
	case len(u.flags) > 0:
		parts = append(parts, "to keep one, add --map COLUMN=KEY or --label COLUMN")
	}
	return strings.Join(parts, "; ")
}
