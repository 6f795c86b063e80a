package netboot

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/pin/tftp/v3"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// In mode external, the site's server sends iPXE to entryScript, which comes back with its MAC.
// These go over TFTP because that port stays the same whichever process answers.
const (
	entryScript = "rackhand.ipxe"
	macFolder   = "mac/"
)

var errNoFile = errors.New("no such file")

func (at listenConfig) tftpURL(name string) string {
	return "tftp://" + strings.TrimSuffix(at.port(at.Ports.TFTP), ":69") + "/" + name
}

func (r *responder) tftpServer() *tftp.Server {
	server := tftp.NewServer(r.sendFile, nil)
	server.SetTimeout(time.Second)
	server.SetBackoff(func(int) time.Duration { return 0 })
	return server
}

func (r *responder) sendFile(name string, to io.ReaderFrom) error {
	name = strings.TrimPrefix(name, "/")
	external := r.Mode == inventory.NetbootExternal
	if script := r.externalScript(name); script != "" {
		_, err := to.ReadFrom(strings.NewReader(script))
		return err
	}
	if name == grubEntryName {
		_, err := to.ReadFrom(strings.NewReader(grubEntry))
		return err
	}
	if strings.HasPrefix(name, macFolder) {
		return r.relayTFTP(name, to)
	}
	read := r.delays.begin()
	grants, err := r.board.Grants(r.ctx, r.host)
	read()
	if err != nil {
		return errNoFile
	}
	// Firmware that another server sent here doesn't say who it is, so any open grant lets it have iPXE.
	id, file, _ := strings.Cut(name, "/")
	if external {
		file = name
	}
	i := slices.IndexFunc(grants, func(g fleet.Grant) bool {
		return !g.Spent && (external || g.ID == id && g.MAC != "")
	})
	l := findLoader(func(l *loader) bool { return l.name == file })
	if i < 0 || l == nil {
		return errNoFile
	}
	path, err := l.path(r.Netboot)
	if err != nil {
		return errNoFile
	}
	f, size, err := openFile(path)
	if err != nil {
		return errNoFile
	}
	defer f.Close()
	to.(tftp.OutgoingTransfer).SetSize(size)
	// UEFI firmware asks once only to learn the size, and aborts. That doesn't count as a fetch.
	_, err = to.ReadFrom(&transfer{r.ctx, f, size, func() {
		if !external {
			recorded := r.delays.begin()
			r.recordRequest(&grants[i], grants[i].MAC, func(h *fleet.Heard) { h.Fetched = true })
			r.recordDelay(grants[i].MAC, recorded())
		}
	}})
	return err
}

// externalScript returns the script of that name, if there is one.
func (r *responder) externalScript(name string) string {
	if r.Mode != inventory.NetbootExternal {
		return ""
	}
	if name == entryScript {
		return "#!ipxe\nchain " + r.tftpURL(macFolder+"${netX/mac:hexhyp}") + "\n"
	}
	name, ok := strings.CutPrefix(name, macFolder)
	hardware, _ := net.ParseMAC(name)
	if !ok || len(hardware) != 6 {
		return ""
	}
	mac := hardware.String()
	switch g := r.grantFor(mac, true); {
	case g == nil:
	case g.RelayKey != "":
		r.recordRequest(g, mac, func(h *fleet.Heard) {
			h.Trouble = "the site's DHCP server gave it iPXE, and so lacks its lines of: rackhand netboot-config"
		})
	case r.recordRequest(g, mac, func(h *fleet.Heard) { h.Running = true }):
		return "#!ipxe\nchain " + scriptURL(g, mac) + "\n"
	}
	return exitScript
}

// transfer reads a file of a known size. It calls last just before it hands over the final bytes,
// so that the fetch is on record before the client can act on it.
type transfer struct {
	ctx  context.Context
	from io.Reader
	left int64
	last func()
}

func (t *transfer) Read(p []byte) (int, error) {
	if t.left == 0 {
		return 0, io.EOF
	}
	if err := t.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := t.from.Read(p[:min(int64(len(p)), t.left)])
	t.left -= int64(n)
	if t.left == 0 {
		t.last()
		err = nil // an HTTP body ends with its last bytes, which TFTP would take for a short block
	} else if errors.Is(err, io.EOF) {
		err = errors.New("the file shrank")
	}
	return n, err
}
