package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// A Query is a host as ssh would be given it. What is set here wins, as on ssh's command line.
type Query struct {
	Alias, HostName, User string
	Port                  int
	// DefaultUser is for when nothing names one. If it is empty too, that is the local user.
	DefaultUser string
}

// Host is what the configuration says of one host. Paths and commands have their tokens filled in.
type Host struct {
	Alias, HostName, User string
	Port                  int
	HostKeyAlias          string
	// At most one of these is set.
	ProxyJump, ProxyCommand string

	// IdentityFiles are only those that are named, and not ssh's defaults.
	IdentityFiles, CertificateFiles []string
	// Agent is the path of the agent's socket, or empty.
	Agent string

	UserKnownHosts, GlobalKnownHosts []string
	RevokedHostKeys                  string
}

// Resolve may run the commands of Match exec. After an error, the result still has all else.
func (c *Config) Resolve(q Query) (Host, error) {
	p := &pass{Config: c, Query: q, values: map[string][]line{}, name: q.Alias}
	p.walk(c.lines)
	if p.wantsFinal {
		p.HostName = p.login().HostName
		p.name, p.final = p.HostName, true
		p.walk(c.lines)
	}
	h := p.login()
	h.IdentityFiles, h.CertificateFiles = p.paths(h, p.all("identityfile")), p.paths(h, p.all("certificatefile"))
	h.UserKnownHosts = p.paths(h, p.list("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2"))
	h.GlobalKnownHosts = p.paths(h,
		p.list("globalknownhostsfile", systemDir+"/ssh_known_hosts", systemDir+"/ssh_known_hosts2"))
	if path := p.first("revokedhostkeys"); path != "" {
		h.RevokedHostKeys = strings.Join(p.paths(h, []string{path}), "")
	}
	h.Agent = p.agent(h)
	if h.Port == 0 {
		return h, fmt.Errorf("%s: the Port of %s is %q; write a number from 1 to 65535",
			p.values["port"][0].file, q.Alias, p.first("port"))
	}
	l, ok := p.proxy()
	if !ok {
		return h, p.undecided
	}
	if l.key == "proxyjump" {
		h.ProxyJump = p.tokens(h).Replace(l.args[0])
		return h, p.undecided
	}
	if err := h.checkForShell(l.rest); err != nil {
		return h, fmt.Errorf("%s: the ProxyCommand of %s is not run: %w", l.file, q.Alias, err)
	}
	h.ProxyCommand = p.tokens(h).Replace(l.rest)
	return h, p.undecided
}

// proxy is the first of ProxyJump and ProxyCommand. As in ssh, "ProxyCommand none" turns off both, and
// "ProxyJump none" only its own kind.
func (p *pass) proxy() (line, bool) {
	noJump := false
	for _, l := range p.values["proxy"] {
		none := strings.EqualFold(l.args[0], "none")
		if l.key == "proxyjump" && (none || noJump) {
			noJump = true
			continue
		}
		return l, !none
	}
	return line{}, false
}

// login is where to log in, and as whom, going by the lines that have been read so far. A bad port is 0.
func (p *pass) login() Host {
	name := strings.NewReplacer("%%", "%", "%h", p.Alias).Replace(cmp.Or(p.first("hostname"), "%h"))
	port, err := strconv.ParseUint(cmp.Or(p.first("port"), "22"), 10, 16)
	if err != nil {
		port = 0
	}
	h := Host{
		Alias: p.Alias, HostName: cmp.Or(p.HostName, name), Port: cmp.Or(p.Port, int(port)),
		User:         cmp.Or(p.User, p.first("user"), p.DefaultUser, p.localUser),
		HostKeyAlias: strings.ToLower(p.first("hostkeyalias")),
	}
	if !strings.Contains(h.HostName, ":") { // the zone of an IPv6 address keeps its case
		h.HostName = strings.ToLower(h.HostName)
	}
	return h
}

func (p *pass) first(key string) string {
	if lines := p.values[key]; len(lines) > 0 {
		return lines[0].args[0]
	}
	return ""
}

// all is for a key of which every line counts.
func (p *pass) all(key string) (values []string) {
	for _, l := range p.values[key] {
		values = append(values, l.args[0])
	}
	return values
}

// list is for a key with several values on one line.
func (p *pass) list(key string, otherwise ...string) []string {
	if lines := p.values[key]; len(lines) > 0 {
		return lines[0].args
	}
	return otherwise
}

func (p *pass) agent(h Host) string {
	switch value := p.first("identityagent"); {
	case value == "" || value == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK")
	case value[0] == '$' && !strings.HasPrefix(value, "${"):
		return os.Getenv(value[1:])
	default:
		return strings.Join(p.paths(h, []string{value}), "")
	}
}

var variable = lazy.Regexp(`\$\{\w+\}`)

func (p *pass) paths(h Host, written []string) (paths []string) {
	for _, path := range written {
		if strings.EqualFold(path, "none") {
			continue
		}
		if strings.Contains(path, "%") {
			path = p.tokens(h).Replace(path)
		}
		path = variable().ReplaceAllStringFunc(p.expandHome(path), func(v string) string {
			return os.Getenv(v[2 : len(v)-1])
		})
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (p *pass) tokens(h Host) *strings.Replacer {
	local, _ := os.Hostname()
	short, _, _ := strings.Cut(local, ".")
	port := strconv.Itoa(h.Port)
	return strings.NewReplacer(
		"%%", "%", "%d", p.home, "%h", h.HostName, "%n", h.Alias, "%p", port, "%r", h.User, "%u", p.localUser,
		"%k", cmp.Or(h.HostKeyAlias, h.Alias), "%i", strconv.Itoa(os.Getuid()), "%l", local, "%L", short,
		"%C", fmt.Sprintf("%x", sha1.Sum([]byte(local+h.HostName+port+h.User))),
	)
}

var plainWord = lazy.Regexp(`^[\w.:%@+-]*$`)

// checkForShell keeps text from the inventory from running as a part of a command.
func (h Host) checkForShell(command string) error {
	for token, value := range map[string]string{"%h": h.HostName, "%n": h.Alias, "%k": h.Alias, "%r": h.User} {
		if strings.Contains(command, token) && !plainWord().MatchString(value) {
			return fmt.Errorf("%s would be %q, which a shell would not take as plain text", token, value)
		}
	}
	return nil
}
