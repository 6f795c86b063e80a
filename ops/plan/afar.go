package plan

import "strings"

// needNearby refuses a network boot through a jump host, since DHCP and TFTP don't cross one.
func (l *lane) needNearby() {
	if link := l.b.snap.Link; link != nil {
		l.refuse("network boot has to run on the servers' network. Log in to %s, and run this beside the inventory there: %s", link.Name, l.b.req.nearby())
	}
}

// nearby is the request as one would type it on the jump host.
func (r Request) nearby() string {
	words := []string{"rackhand", string(r.Verb)}
	for _, name := range r.Select.Names {
		words = append(words, shellWord(name))
	}
	for _, label := range r.Select.Labels {
		words = append(words, "-l", shellWord(label))
	}
	if r.Select.All {
		words = append(words, "--all")
	}
	for _, guard := range r.Force {
		words = append(words, "--force", string(guard))
	}
	if r.Reason != "" {
		words = append(words, "--reason", shellWord(r.Reason))
	}
	return strings.Join(append(words, "--no-jump"), " ")
}

func shellWord(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-=,/") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
