package inventory

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// A draft is the defaults, a group or an entry of nodes: each starts as a copy of the one before.
// Copies share maps and slices, so readers replace those and never change them.
type draft struct {
	Node
	name, address             pattern
	memberName, memberAddress pattern
	slot                      pattern
	macs                      []pattern
	bmc                       bmcDraft
	needs                     *needList
	varRanges                 []varRange
}

type bmcDraft struct {
	BMC
	address pattern
}

var builtIn = draft{Node: Node{SSH: sshKeys.blank, Firmware: UEFI, Timeouts: timeoutKeys.blank}, bmc: bmcKeys.blank}

// sharedKeys may stand in the defaults, in a group and in a node.
var sharedKeys = []key[draft]{
	field("address", ranged, func(n *draft) *pattern { return &n.address }),
	field("mac", list(ranged), func(n *draft) *[]pattern { return &n.macs }),
	field("bmc", readBMC, func(n *draft) *bmcDraft { return &n.bmc }),
	field("ssh", sshKeys.read, func(n *draft) *SSH { return &n.SSH }),
	field("firmware", choice(UEFI, BIOS), func(n *draft) *Firmware { return &n.Firmware }),
	field("timeouts", timeoutKeys.read, func(n *draft) *Timeouts { return &n.Timeouts }),
	field("boot", bootKeys.read, func(n *draft) *Boot { return &n.Boot }),
	field("disk", readDisk, func(n *draft) *DiskHints { return &n.Disk }),
	field("network", localPath, func(n *draft) *string { return &n.Network }),
	field("workflow", workflowName, func(n *draft) **Workflow { return &n.Workflow }),
	field("cluster", clusterName, func(n *draft) **Cluster { return &n.Cluster }),
	{name: "member", read: memberKeys.read, clear: func(n, _ *draft) {
		n.memberName, n.memberAddress, n.Member.Role = pattern{}, pattern{}, ""
	}},
	field("pools", poolNames, func(n *draft) *[]*Pool { return &n.Pools }),
	field("rack", oneLine, func(n *draft) *string { return &n.Rack }),
	field("slot", ranged, func(n *draft) *pattern { return &n.slot }),
	field("hardware", hardwareKeys.read, func(n *draft) *Hardware { return &n.Hardware }),
	field("labels", readLabels, func(n *draft) *map[string]string { return &n.Labels }),
	varsKey,
	field("needs", readNeeds, func(n *draft) **needList { return &n.needs }),
	field("bootstrap", boolean, func(n *draft) *bool { return &n.Bootstrap }),
	field("absent", boolean, func(n *draft) *bool { return &n.Absent }),
}

var (
	defaultKeys = table[draft]{what: "defaults", blank: builtIn, keys: sharedKeys}
	groupKeys   = table[draft]{what: "a group", blank: builtIn, keys: sharedKeys}
	nodeKeys    = table[draft]{what: "a node", blank: builtIn, keys: append([]key[draft]{
		{name: "group", read: inherit, clear: func(_, _ *draft) {}}, // first, as it replaces the whole draft
		field("name", ranged, func(n *draft) *pattern { return &n.name }).required(),
	}, sharedKeys...)}
)

var bmcKeys = table[bmcDraft]{what: "bmc", blank: bmcDraft{BMC: BMC{Privilege: "administrator"}}, keys: []key[bmcDraft]{
	field("address", ranged, func(b *bmcDraft) *pattern { return &b.address }),
	field("user", checked(checkLine), func(b *bmcDraft) *string { return &b.User }),
	secretField("password", func(b *bmcDraft) *Secret { return &b.Password }),
	field("cipher", cipher, func(b *bmcDraft) *int { return &b.Cipher }),
	field("privilege", choice("administrator", "operator"), func(b *bmcDraft) *string { return &b.Privilege }),
	secretField("previous_password", func(b *bmcDraft) *Secret { return &b.PreviousPassword }),
	secretField("kg", func(b *bmcDraft) *Secret { return &b.Kg }),
	field("ca", localPath, func(b *bmcDraft) *string { return &b.CA }),
	field("fingerprint", certificateSum, func(b *bmcDraft) *string { return &b.Fingerprint }),
	field("console", checked(checkConsole), func(b *bmcDraft) *string { return &b.Console }),
	field("insecure", boolean, func(b *bmcDraft) *bool { return &b.Insecure }),
}}

const usualKnownHosts = "~/.ssh/known_hosts"

var sshKeys = table[SSH]{what: "ssh", blank: SSH{KnownHosts: usualKnownHosts}, keys: []key[SSH]{
	field("user", checked(checkSSHUser), func(s *SSH) *string { return &s.User }),
	field("port", port, func(s *SSH) *int { return &s.Port }),
	field("key", keyPath, func(s *SSH) *string { return &s.Key }),
	secretField("passphrase", func(s *SSH) *Secret { return &s.Passphrase }),
	secretField("password", func(s *SSH) *Secret { return &s.Password }),
	field("sudo", boolean, func(s *SSH) *bool { return &s.Sudo }),
	field("known_hosts", localPath, func(s *SSH) *string { return &s.KnownHosts }),
	field("host_keys", either("strict", "accept-new"), func(s *SSH) *bool { return &s.AcceptNew }),
	field("config", boolean, func(s *SSH) *bool { return &s.Config }),
}}

var timeoutKeys = table[Timeouts]{
	what: "timeouts",
	blank: Timeouts{
		BMC: 5 * time.Second, SSH: 15 * time.Second, Power: 2 * time.Minute, Boot: 15 * time.Minute,
		Step: 30 * time.Minute, Health: 5 * time.Minute, Drain: 5 * time.Minute, BMCReply: time.Minute,
	},
	keys: []key[Timeouts]{
		{name: "bmc", read: func(d *decoder, n *yaml.Node, t *Timeouts) {
			timeout(d, n, &t.BMC)
			t.BMCReply = t.BMC
		}, clear: func(t, blank *Timeouts) { t.BMC, t.BMCReply = blank.BMC, blank.BMCReply }},
		field("ssh", timeout, func(t *Timeouts) *time.Duration { return &t.SSH }),
		field("power", timeout, func(t *Timeouts) *time.Duration { return &t.Power }),
		field("boot", timeout, func(t *Timeouts) *time.Duration { return &t.Boot }),
		field("step", timeout, func(t *Timeouts) *time.Duration { return &t.Step }),
		field("health", timeout, func(t *Timeouts) *time.Duration { return &t.Health }),
		field("drain", timeout, func(t *Timeouts) *time.Duration { return &t.Drain }),
	},
}

var memberKeys = table[draft]{what: "member", keys: []key[draft]{
	field("name", ranged, func(n *draft) *pattern { return &n.memberName }),
	field("address", ranged, func(n *draft) *pattern { return &n.memberAddress }),
	field("role", choice(Voter, ControlPlane, Worker), func(n *draft) *Role { return &n.Member.Role }),
}}

func readGroup(d *decoder, name string, n *yaml.Node) *draft {
	group := d.defaults
	group.Group = name
	groupKeys.read(d, n, &group)
	return &group
}

func inherit(d *decoder, n *yaml.Node, into *draft) {
	var group *draft
	groupName(d, n, &group)
	if group != nil {
		*into = *group
	}
}

var (
	groupName    = definedIn("groups", func(d *decoder) map[string]*draft { return d.groups })
	workflowName = definedIn("workflows", func(d *decoder) map[string]*Workflow { return d.inv.Workflows })
	clusterName  = definedIn("clusters", func(d *decoder) map[string]*Cluster { return d.inv.Clusters })
	poolName     = definedIn("pools", func(d *decoder) map[string]*Pool { return d.inv.Pools })
)

// definedIn reads the name of something that another section defines.
func definedIn[V any](section string, defined func(*decoder) map[string]*V) reader[*V] {
	return func(d *decoder, n *yaml.Node, into **V) {
		if !d.expect(n, yaml.ScalarNode, "write a name that is defined under "+section) {
			return
		}
		*into = defined(d)[n.Value]
		if *into == nil {
			fix := d.speller.fix(n.Value, maps.Keys(defined(d)), "define it under "+section)
			d.report(n.Line, fix, "unknown %s %s", section[:len(section)-1], quote(n.Value))
		}
	}
}

func poolNames(d *decoder, n *yaml.Node, into *[]*Pool) {
	var pools []*Pool
	list(poolName)(d, n, &pools)
	seen := map[*Pool]bool{nil: true}
	*into = slices.Clip(slices.DeleteFunc(pools, func(p *Pool) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	}))
}

// ranged reads text that may hold ranges. Its values are checked as each node is made.
func ranged(d *decoder, n *yaml.Node, into *pattern) {
	// To YAML, an unquoted [2001:db8::1] is a list.
	if n.Kind == yaml.SequenceNode && len(n.Content) == 1 {
		if ip, err := netip.ParseAddr(n.Content[0].Value); err == nil && ip.Is6() {
			n = n.Content[0]
		}
	}
	*into = pattern{}
	patternText(d, n, into)
	into.line = n.Line
}

var patternText = scalar(func(_ *decoder, text string) (pattern, *valueError) { return parsePattern(text) })

var cipher = withSchema(func() *schema {
	return wordsSchema("3", "17")
}, scalar(func(_ *decoder, text string) (int, *valueError) {
	switch text {
	case "3":
		return 3, nil
	case "17":
		return 17, nil
	}
	return 0, &valueError{"is not a supported cipher suite", "use 3 or 17, or remove the key to try both"}
}))

func checkConsole(text string) *valueError {
	way, port, hasPort := strings.Cut(text, ":")
	if n, err := strconv.ParseUint(port, 10, 16); way != "ipmi" || hasPort && (err != nil || n == 0) {
		return &valueError{"is not a way to reach the serial console", "use ipmi, or ipmi:PORT where that isn't 623"}
	}
	return nil
}

func checkSSHUser(user string) *valueError {
	if user != "" && user[0] == '-' {
		return &valueError{`starts with "-"`, "use a login name, such as root"}
	}
	return checkFilled(user)
}
