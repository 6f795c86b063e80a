package inventory

import (
	"net"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Hop is one jump host. What the inventory leaves out is zero, for ~/.ssh/config to decide.
type Hop struct {
	Address    string // a host name, an IP address, or a Host of ~/.ssh/config
	User       string
	Port       int
	Key        string
	Passphrase Secret
	Password   Secret
	KnownHosts string
	AcceptNew  bool
	// Relay is the path of rackhand on that host. Empty means the one on its PATH.
	Relay string
}

const maxHops = 8

var hopKeys = table[Hop]{what: "a jump host", keys: []key[Hop]{
	field("address", hopAddress, func(h *Hop) *Hop { return h }).required(),
	field("user", checked(checkSSHUser), func(h *Hop) *string { return &h.User }),
	field("port", port, func(h *Hop) *int { return &h.Port }),
	field("key", keyPath, func(h *Hop) *string { return &h.Key }),
	sharedSecretField("passphrase", func(h *Hop) *Secret { return &h.Passphrase }),
	sharedSecretField("password", func(h *Hop) *Secret { return &h.Password }),
	field("known_hosts", localPath, func(h *Hop) *string { return &h.KnownHosts }),
	field("host_keys", either("strict", "accept-new"), func(h *Hop) *bool { return &h.AcceptNew }),
	field("relay", remotePath, func(h *Hop) *string { return &h.Relay }),
}}

// readJump takes one hop or a list of them, each a map or just the address.
func readJump(d *decoder, n *yaml.Node, into *[]Hop) {
	if n.Kind == yaml.MappingNode {
		n = &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line, Content: []*yaml.Node{n}}
	}
	list(func(d *decoder, n *yaml.Node, hop *Hop) {
		if n.Kind == yaml.MappingNode {
			hopKeys.read(d, n, hop)
		} else {
			hopAddress(d, n, hop)
		}
	})(d, n, into)
	if d.asking { // a lone map, too
		s, hop := d.answer.allow("object"), d.answer.Items
		s.Properties, s.Required, s.Others = hop.Properties, hop.Required, hop.Others
	}
	if len(*into) > maxHops {
		d.report(n.Line, "shorten the chain", "jump has more than %d hops", maxHops)
	}
	for i, hop := range *into {
		if hop.Relay != "" && i < len(*into)-1 {
			d.report(n.Content[i].Line, "move it to the last hop, which reaches the BMCs",
				"relay is on a hop that is not the last")
		}
	}
}

// hopAddress reads [USER@]HOST[:PORT], as ssh -J does.
func hopAddress(d *decoder, n *yaml.Node, into *Hop) {
	if user, _, ok := cutLast(n.Value, '@'); ok && strings.Contains(user, ":") {
		d.report(n.Line, "write USER@HOST, and move the rest to the key password",
			"a jump host's address holds a password or a scheme")
		return
	}
	hopText(d, n, into)
}

var hopText = scalar(func(_ *decoder, text string) (hop Hop, f *valueError) {
	if user, rest, ok := cutLast(text, '@'); ok {
		f = checkSSHUser(user)
		if f != nil {
			return hop, f
		}
		hop.User, text = user, rest
	}
	if _, _, err := net.SplitHostPort(text); err != nil {
		hop.Address, f = parseHost(text)
		return hop, f
	}
	_, f = parseHostPort(text, 0)
	if f != nil {
		return hop, f
	}
	host, digits, _ := net.SplitHostPort(text)
	hop.Port, _ = strconv.Atoi(digits)
	hop.Address, f = parseHost(host)
	return hop, f
})

func cutLast(text string, sep byte) (before, after string, found bool) {
	if i := strings.LastIndexByte(text, sep); i >= 0 {
		return text[:i], text[i+1:], true
	}
	return text, "", false
}
