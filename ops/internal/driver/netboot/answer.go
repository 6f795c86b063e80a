package netboot

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"

	"golang.org/x/crypto/ssh"
)

// installing reports whether a distribution's installer has booted, and not yet finished. It needs g.mu.
func (g *Grant) installing() bool { return g.config.installs() && g.spent && g.installedKey == "" }

// serveAnswer gives an installer its answer file, also in the form of a NoCloud seed.
func (g *Grant) serveAnswer(w http.ResponseWriter, r *http.Request, name string, from netip.Addr) bool {
	g.mu.Lock()
	ok, mac := g.installing(), g.mac
	g.mu.Unlock()
	if !ok {
		return false
	}
	switch name {
	case "meta-data":
		send(w, fmt.Sprintf("instance-id: rackhand-%s\nlocal-hostname: %q\n", g.id, g.node.Name))
	case "vendor-data":
		send(w, "")
	case "answer", "user-data":
		// An installer asks for its own lease, and may not get the address that iPXE had.
		ours := g.isNode(r, from)
		g.mu.Lock()
		if !g.answered.IsValid() {
			g.answered, ours = from, true
		}
		g.mu.Unlock()
		if !ours {
			return false
		}
		text, err := g.config.answerFile(g.base(), mac)
		if err != nil {
			g.reportError(w, http.StatusInternalServerError, err.Error())
			break
		}
		g.reportStage("fetched the answer file")
		send(w, string(text))
	default:
		return false
	}
	return true
}

// isNode reports whether the node has booted with an address, installs with it, or has it in the inventory.
func (g *Grant) isNode(r *http.Request, from netip.Addr) bool {
	g.mu.Lock()
	seen := from == g.from || from == g.answered
	g.mu.Unlock()
	if seen || g.node.Address == "" {
		return seen
	}
	addrs, _ := net.DefaultResolver.LookupNetIP(r.Context(), "ip4", g.node.Address) // no answer is no match
	return slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.Unmap() == from })
}

// takeHostKey ends an install.
func (g *Grant) takeHostKey(w http.ResponseWriter, r *http.Request, from netip.Addr) bool {
	g.mu.Lock()
	ok := g.installing()
	g.mu.Unlock()
	if !ok {
		return false
	}
	if !g.isNode(r, from) {
		g.reportError(w, http.StatusForbidden,
			fmt.Sprintf("a host key from %s was refused, since that is not the node's address", from))
		return true
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, 16<<10)) // half a key doesn't parse
	key, _, _, _, err := ssh.ParseAuthorizedKey(body)
	if err != nil {
		g.reportError(w, http.StatusBadRequest,
			"what the installer posted is not a public key, such as /etc/ssh/ssh_host_ed25519_key.pub holds")
		return true
	}
	g.mu.Lock()
	ok = g.installing()
	if ok {
		g.installedKey, g.trouble = keyLine(key), ""
	}
	g.mu.Unlock()
	if ok {
		g.reportStage("the installer has finished")
		send(w, "ok\n")
		close(g.installed)
	}
	return ok
}
