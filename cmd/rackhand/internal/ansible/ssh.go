package ansible

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
)

// shellLine is for a shell, and for Ansible, which splits a line as a shell does.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = command.Quote(word)
	}
	return strings.Join(quoted, " ")
}

// escapeTokens keeps ssh from filling in %h and the like.
func escapeTokens(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// escapePath makes a path fit between the double quotes of one of ssh's options.
func escapePath(path string) string {
	return escapeTokens(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path))
}

func hostKeyOptions(knownHosts string, acceptNew bool) (options []string) {
	home, _ := os.UserHomeDir() // without one, no file is the usual one
	if knownHosts != "" && knownHosts != filepath.Join(home, ".ssh", "known_hosts") {
		options = append(options, "-o", `UserKnownHostsFile="`+escapePath(knownHosts)+`"`)
	}
	if acceptNew {
		options = append(options, "-o", "StrictHostKeyChecking=accept-new")
	}
	return options
}

// hopOptions are those of a hop's settings that ProxyJump has no way to write.
func hopOptions(h inventory.Hop) []string {
	options := hostKeyOptions(h.KnownHosts, h.AcceptNew)
	if h.Key != "" {
		options = append(options, "-o", `IdentityFile="`+escapePath(h.Key)+`"`)
	}
	return options
}

// jumpOptions lead ssh through the hops.
func jumpOptions(hops []inventory.Hop) []string {
	if len(hops) == 0 {
		return nil
	}
	// ssh puts a ProxyJump into a shell command with no quotes.
	special := func(h inventory.Hop) bool {
		name := h.User + h.Address
		return len(hopOptions(h)) > 0 || command.Quote(name) != name || strings.ContainsAny(name, "%,@:")
	}
	if slices.ContainsFunc(hops, special) {
		return []string{"-o", "ProxyCommand=" + proxyCommand(hops)}
	}
	addresses := make([]string, len(hops))
	for i, h := range hops {
		addresses[i] = h.Address
		if h.Port != 0 {
			addresses[i] = net.JoinHostPort(h.Address, strconv.Itoa(h.Port))
		}
		if h.User != "" {
			addresses[i] = h.User + "@" + addresses[i]
		}
	}
	return []string{"-o", "ProxyJump=" + strings.Join(addresses, ",")}
}

// proxyCommand logs in to the last hop, through those before it. Each ssh on the way takes off one level of escapes.
func proxyCommand(hops []inventory.Hop) string {
	last := hops[len(hops)-1]
	words := slices.Concat([]string{"ssh"}, jumpOptions(hops[:len(hops)-1]), hopOptions(last))
	if last.User != "" {
		words = append(words, "-l", last.User)
	}
	if last.Port != 0 {
		words = append(words, "-p", strconv.Itoa(last.Port))
	}
	return escapeTokens(shellLine(words)) + ` -W "[%h]:%p" -- ` + escapeTokens(command.Quote(last.Address))
}
