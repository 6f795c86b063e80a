package netboot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// httpPorts is how many ports, from the configured one up, the processes on a host share out.
const httpPorts = 16

type web struct {
	url  string
	stop func()
}

func (at listenConfig) listenHTTP(shared bool) (net.Listener, error) {
	for port := at.Ports.HTTP; ; port++ {
		listener, err := net.Listen("tcp4", at.port(port))
		if err == nil {
			return listener, nil
		}
		if !shared || !errors.Is(err, syscall.EADDRINUSE) || port == min(at.Ports.HTTP+httpPorts-1, 65535) {
			return nil, at.cannotListen("http", port, err)
		}
	}
}

func newHTTPServer(handler http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler: handler, ReadTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // the console owns the terminal
	}
}

func (s *Service) serveHTTP(at listenConfig) (*web, error) {
	listener, err := at.listenHTTP(true)
	if err != nil {
		return nil, err
	}
	server := newHTTPServer(s.route)
	s.running.Go(func() { _ = server.Serve(listener) })
	return &web{"http://" + listener.Addr().String(), func() {
		// A reply may be on its way to the node whose grant has just been closed.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
		_ = server.Close()
		_ = listener.Close() // in case Serve hasn't begun
	}}, nil
}

func (s *Service) route(w http.ResponseWriter, r *http.Request) {
	key, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	w.Header().Set("Cache-Control", "no-store")
	if g := s.find(key); g == nil || !g.serve(activeWriter{w, g}, r, key, name) {
		http.NotFound(w, r)
	}
}

// serve reports whether it has answered. key is the grant's ID or its token.
func (g *Grant) serve(w http.ResponseWriter, r *http.Request, key, name string) bool {
	if r.Method != http.MethodPost && !g.inForce(r.Context()) { // a POST only reports what has been done
		return false
	}
	from, signed := g.client(r), usesGRUB(g.node.Boot)
	switch get := r.Method == http.MethodGet; {
	case key == g.id && signed:
		return (get || r.Method == http.MethodHead) && g.serveSigned(w, r, name, from)
	case key == g.token && get && signed && name == joinedInitrd:
		return g.serveJoinedInitrd(w, from)
	case key == g.id && get:
		return g.serveScript(w, name, from)
	case key == g.token && get:
		return g.serveFile(w, r, name, from) || g.serveAnswer(w, r, name, from)
	case key == g.token && r.Method == http.MethodPost && name == "done":
		return g.takeHostKey(w, r, from)
	}
	return false
}

// inForce asks the store whether the grant is still there. A process that takes this one for dead removes its grants,
// and may have given the machine to another boot since. Firmware asks for a file only once, so a store that can't be
// read is waited for.
func (g *Grant) inForce(ctx context.Context) bool {
	defer g.service.queue.delays.begin()()
	for {
		stored, err := g.service.refresh(ctx, g.site.host, g)
		select {
		case <-g.closed: // the read may have begun before that
			return false
		default:
		}
		if err == nil {
			return stored
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollEvery):
		}
	}
}

// activeWriter keeps a boot's place for as long as its files are moving.
type activeWriter struct {
	http.ResponseWriter
	grant *Grant
}

func (w activeWriter) Write(p []byte) (int, error) {
	w.grant.noteActivity()
	return w.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (w activeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (g *Grant) base() string { return g.url + "/" + g.token + "/" }

// send writes a whole reply. It gives the length, since simple clients don't know chunks.
func send(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func (g *Grant) reportError(w http.ResponseWriter, status int, trouble string) {
	g.mu.Lock()
	g.trouble = trouble
	g.mu.Unlock()
	http.Error(w, http.StatusText(status), status)
}

// serveScript begins a boot, or begins it again if the last try didn't get all its files.
func (g *Grant) serveScript(w http.ResponseWriter, name string, from netip.Addr) bool {
	name, ok := strings.CutSuffix(name, ".ipxe")
	mac := strings.ReplaceAll(name, "-", ":")
	if !ok || !g.isCard(mac) {
		return false
	}
	if g.refuseAddress(w, from) {
		return true
	}
	script, err := g.config.script(g.base(), mac)
	if err != nil {
		g.reportError(w, http.StatusInternalServerError, err.Error())
		return true
	}
	if g.begin(mac, from) {
		g.reportStage("fetched the boot script")
	} else {
		script = exitScript
	}
	send(w, script)
	return true
}

// isCard reports whether the grant is for that MAC.
func (g *Grant) isCard(mac string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return mac != "" && (mac == g.heard.MAC || !g.discover && slices.Contains(g.node.MAC, mac))
}

// refuseAddress turns away all but the address that the node was leased, and reports whether it did.
func (g *Grant) refuseAddress(w http.ResponseWriter, from netip.Addr) bool {
	if g.site.Mode != inventory.NetbootDHCP || from.String() == g.node.Address {
		return false
	}
	g.reportError(w, http.StatusForbidden,
		fmt.Sprintf("%s asked for the script, and was refused: the node's lease is %s", from, g.node.Address))
	return true
}

// begin gives the boot files to that address from now on, unless the grant is used up.
func (g *Grant) begin(mac string, from netip.Addr) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.spent {
		g.mac, g.from, g.fetched, g.trouble = mac, from, 0, ""
	}
	return !g.spent
}

// serveFile gives the boot files, in order, to the address that fetched the script.
func (g *Grant) serveFile(w http.ResponseWriter, r *http.Request, name string, from netip.Addr) bool {
	files := g.config.files
	i := slices.IndexFunc(files, func(f bootFile) bool { return f.name == name })
	g.mu.Lock()
	allowed := func() bool { return i >= 0 && i <= g.fetched && !g.spent && from == g.from }
	ok, overlay := allowed(), g.overlay
	if ok && name == overlayName {
		g.overlay, g.spent = nil, true
	}
	g.mu.Unlock()
	if !ok {
		return false
	}

	var body io.Reader = bytes.NewReader(overlay)
	size, usesGrant := int64(len(overlay)), name == overlayName
	if !usesGrant {
		f, n, err := openFile(files[i].path)
		if err != nil {
			g.reportError(w, http.StatusInternalServerError, err.Error())
			return true
		}
		defer f.Close()
		body, size = f, n
		if i > 0 {
			pad := padding(n)
			body, size = io.MultiReader(io.LimitReader(f, n), bytes.NewReader(pad)), n+int64(len(pad))
		}
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	ctx := r.Context()
	if usesGrant {
		ctx = context.WithoutCancel(ctx)
	}
	_, _ = io.Copy(w, &transfer{ctx, body, size, func() {
		g.mu.Lock()
		if allowed() {
			g.fetched = max(g.fetched, i+1)
			g.spent = g.fetched == len(files)
			usesGrant = g.spent
		}
		g.mu.Unlock()
		if i == 0 {
			g.reportStage("fetched the kernel")
		} else if usesGrant {
			g.reportStage("fetched the initrd")
		}
	}})
	if usesGrant {
		g.finish(w)
	}
	return true
}

// finish tells the other processes, and whoever waits, that the node has all its files.
func (g *Grant) finish(w http.ResponseWriter) {
	_ = http.NewResponseController(w).Flush()
	// If the store fails, the node may be given iPXE again, but no script that boots.
	_ = g.service.board.ChangeGrant(g.service.ctx, g.id, func(stored *fleet.Grant) bool {
		stored.Spent, stored.MAC = true, g.mac
		return true
	})
	close(g.booted)
	g.ticket.Release()
}
