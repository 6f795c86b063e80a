package netboot

import (
	"context"
	"crypto/subtle"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"github.com/pin/tftp/v3"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Signed GRUB speaks only TFTP, and a site's DHCP server can name only one HTTP port. Those ports belong to the process
// that answers for all, while a node's files belong to the one that made its grant. So the first fetches them from the
// second, and passes them on.

const (
	// grubEntryName is built into Debian's GRUB for the network, and says nothing of who asks.
	grubEntryName = "grub/grub.cfg"
	grubEntry     = "source /" + macFolder + "$net_default_mac/" + grubConfigName + "\nexit\n"

	// relayHeader holds the grant's relay key, and the address of the machine that the request is made for.
	relayHeader = "Rackhand-Relay"
)

// relayedName is a MAC, and then either a name that anyone may know or the grant's token and a boot file.
var relayedName = lazy.Regexp(`^` + macFolder + `([^/]+)/(?:([\w.]+)|(\w+/(?:kernel|initrd)))$`)

// relayTransport goes by no proxy, since it stays on this machine.
var relayTransport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}

func hyphens(mac string) string { return strings.ReplaceAll(mac, ":", "-") }

// nodeFile is the name under which the process that answers passes on one of a card's files.
func nodeFile(mac, name string) string { return macFolder + hyphens(mac) + "/" + name }

// ownerURL is where the process that made the grant serves that file.
func ownerURL(g *fleet.Grant, mac, name string) string {
	return g.URL + "/" + g.ID + "/" + hyphens(mac) + "/" + name
}

// relayed is a file on its way from the process that made its grant.
type relayed struct {
	*http.Response
	grant     *fleet.Grant
	mac, name string
}

// fetch returns nil unless the name is of an open grant's file, and its owner lets that machine have it.
func (r *responder) fetch(ctx context.Context, method, name string, client func() net.IP) *relayed {
	parts := relayedName().FindStringSubmatch(strings.TrimPrefix(path.Clean(name), "/"))
	if parts == nil {
		return nil
	}
	hardware, _ := net.ParseMAC(parts[1])
	if len(hardware) != 6 {
		return nil
	}
	f := &relayed{mac: hardware.String(), name: parts[2]}
	f.grant = r.grantFor(f.mac, false)
	if f.grant == nil || f.grant.RelayKey == "" || !r.recordRequest(f.grant, f.mac, func(*fleet.Heard) {}) {
		return nil
	}
	url := f.grant.URL + "/" + parts[3]
	if f.name != "" {
		url = ownerURL(f.grant, f.mac, f.name)
	}
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil
	}
	request.Header.Set(relayHeader, f.grant.RelayKey+" "+client().String())
	response, err := relayTransport.RoundTrip(request)
	if err != nil {
		return nil
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil
	}
	f.Response = response
	return f
}

// relayTFTP serves shim, GRUB and what GRUB loads.
func (r *responder) relayTFTP(name string, to io.ReaderFrom) error {
	f := r.fetch(r.ctx, http.MethodGet, name, func() net.IP { return to.(tftp.OutgoingTransfer).RemoteAddr().IP })
	if f == nil {
		return errNoFile
	}
	defer f.Body.Close()
	to.(tftp.OutgoingTransfer).SetSize(f.ContentLength)
	_, err := to.ReadFrom(&transfer{r.ctx, f.Body, f.ContentLength, func() {
		if f.name == shimFile || f.name == shimNext {
			r.recordRequest(f.grant, f.mac, func(h *fleet.Heard) { h.Fetched, h.Running = true, f.name == shimNext })
		}
	}})
	return err
}

// relayHTTP serves the CDs that a site's DHCP server sends machines to.
func (r *responder) relayHTTP(w http.ResponseWriter, request *http.Request) {
	var f *relayed
	if path.Base(request.URL.Path) == isoName {
		peer, _ := netip.ParseAddrPort(request.RemoteAddr)
		f = r.fetch(request.Context(), request.Method, request.URL.Path, func() net.IP { return peer.Addr().AsSlice() })
	}
	if f == nil {
		http.NotFound(w, request)
		return
	}
	defer f.Body.Close()
	w.Header().Set("Content-Type", isoType)
	w.Header().Set("Content-Length", strconv.FormatInt(f.ContentLength, 10))
	_, _ = io.Copy(w, f.Body)
}

// serveRelay returns a function that stops it, once its transfers or the responder have ended.
func (s *Service) serveRelay(r *responder, listener net.Listener) (stop func()) {
	server := newHTTPServer(r.relayHTTP)
	s.running.Go(func() { _ = server.Serve(listener) })
	return func() {
		_ = server.Shutdown(r.ctx)
		_ = server.Close()
	}
}

// relayPort follows those that the processes share out.
func (at listenConfig) relayPort() int { return at.Ports.HTTP + httpPorts }

func needsHTTPRelay(inv *inventory.Inventory) bool {
	for _, n := range inv.Nodes {
		if n.Boot.Via == inventory.ViaHTTP {
			return inv.Netboot.Mode == inventory.NetbootExternal
		}
	}
	return false
}

// client returns the address of the machine that a request is for.
func (g *Grant) client(r *http.Request) netip.Addr {
	key, address, _ := strings.Cut(r.Header.Get(relayHeader), " ")
	if subtle.ConstantTimeCompare([]byte(key), []byte(g.relayKey)) == 1 {
		if from, err := netip.ParseAddr(address); err == nil {
			return from
		}
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}
