package netboot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Disc is a node's CD, while it is being served.
type Disc struct {
	iso  *ISO
	node *inventory.Node
	at   netip.AddrPort
	// The path's folder is a secret, since the CD holds a private host key. Its file name is only unique.
	path        string
	bootBytes   int64 // of the kernel and the initrds
	serverEnded <-chan struct{}
	withdraw    func()

	mu      sync.Mutex
	say     func(string)
	asked   bool
	read    int64
	readAll bool
	readOwn bool // the node's overlay, which GRUB loads last
	closed  bool
}

func newDisc(iso *ISO, r Request, at netip.AddrPort, serverEnded <-chan struct{}) *Disc {
	d := &Disc{
		iso: iso, node: r.Node, at: at, serverEnded: serverEnded, say: r.Progress,
		path: strings.ToLower("/" + rand.Text() + "/rackhand-" + rand.Text()[:10] + ".iso"),
	}
	for _, path := range append([]string{r.Profile.Kernel}, r.Profile.Initrd...) {
		if info, err := os.Stat(path); err == nil {
			d.bootBytes += info.Size()
		}
	}
	return d
}

// URL is where the BMC finds the CD. It ends in .iso and has no query, or some BMCs would refuse it.
func (d *Disc) URL() string {
	// A zone means something only on this side.
	host := netip.AddrPortFrom(d.at.Addr().WithZone(""), d.at.Port())
	return (&url.URL{Scheme: "http", Host: host.String(), Path: d.path}).String()
}

func (d *Disc) serve(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	if !d.asked {
		d.asked = true
		d.report("its BMC has opened the CD")
	}
	d.mu.Unlock()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Cache-Control", "no-store")
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(d, 0, d.iso.Size()))
}

// ReadAt implements io.ReaderAt, and notes how far the boot has come.
func (d *Disc) ReadAt(p []byte, offset int64) (int, error) {
	n, err := d.iso.ReadAt(p, offset)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return 0, errClosed // a request that began in time gets no more
	}
	own := d.iso.shared.overlayAt
	d.read += int64(n)
	d.readOwn = d.readOwn || offset <= own && own < offset+int64(n)
	if !d.readAll && d.readOwn && d.read >= d.bootBytes {
		d.readAll = true
		d.report("the kernel and the initrd have been read")
	}
	return n, err
}

// report needs mu.
func (d *Disc) report(stage string) {
	if d.say != nil && !d.closed {
		d.say(stage)
	}
}

// Booted returns at once. No request shows that the machine has booted, since a BMC may read ahead, or copy the whole
// CD. The proof is a login with the CD's host key.
func (d *Disc) Booted(context.Context) (fleet.Installer, error) { return d.iso.Installer, nil }

// Installed fails, since no distribution's installer boots this way.
func (*Disc) Installed(context.Context) (string, error) {
	return "", errors.New("only an in-memory system boots from virtual media")
}

// Lost reports whether the CD has stopped being served before the machine had read it, as when the relay has ended.
func (d *Disc) Lost() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.readAll && isClosed(d.serverEnded)
}

// Unfetched says what to check if the BMC has never asked for the CD. Otherwise it is empty.
func (d *Disc) Unfetched() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.asked {
		return ""
	}
	return d.unfetched()
}

func (d *Disc) unfetched() string {
	return fmt.Sprintf("its BMC never asked %s for the CD. "+
		"Check that no firewall or NAT keeps it from connecting there", d.at)
}

// Diagnosis says in one line how far the boot came, and what to check.
func (d *Disc) Diagnosis() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case !d.asked:
		return "no fetch: " + d.unfetched() + ", and that the machine tried to boot from the CD"
	case !d.readAll:
		return fmt.Sprintf("no boot: its BMC reached the CD, but only %s of its %s were read. "+
			"Check the node's console, that it boots by UEFI, that its virtual CD is a boot device, "+
			"and that the link to the BMC isn't too slow",
			fleet.Bytes(d.read), fleet.Bytes(d.iso.Size()))
	}
	return fmt.Sprintf("kernel but no SSH: its BMC has read the whole system from the CD. Check the node's console, "+
		"that %s is the card with the cable, that the node's boot names any VLAN or bond of its switch port, "+
		"and that port %d of %s can be reached", d.iso.Installer.MAC, d.node.SSH.Port, d.iso.Installer.Address)
}

// Close withdraws the CD. Closing the last one also closes the ports.
func (d *Disc) Close() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.withdraw()
}
