package netboot

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

// signed puts stand-ins for shim and GRUB beside the kernel, and has every node boot in the given way.
func (r *rig) signed(boot inventory.Boot) {
	for _, name := range []string{shimFile, cdGRUBFile, netGRUBFile} {
		r.file(name, strings.Repeat(name, 300))
	}
	for _, n := range r.inv.Nodes {
		n.Boot = boot
	}
}

func (r *rig) iso(node int) (iso *ISO, data string) {
	iso, err := NewISO(r.inv.Netboot, r.request(node))
	require.NoError(r, err)
	r.Cleanup(iso.Close)
	all, err := io.ReadAll(io.NewSectionReader(iso, 0, iso.Size()))
	require.NoError(r, err)
	return iso, string(all)
}

// onCD returns one of a CD's files.
func (r *rig) onCD(data, name string) string {
	if name == configPath { // go-diskfs reads only the top folder
		return regexp.MustCompile(`(?s)if linux .*?\nexit\n`).FindString(data)
	}
	f, err := os.Open(r.file("cd.iso", data))
	require.NoError(r, err)
	defer f.Close()
	cd, err := iso9660.Read(file.New(f, true), int64(len(data)), 0, cdSector)
	require.NoError(r, err)
	text, err := cd.ReadFile(name)
	require.NoError(r, err)
	return string(text)
}

func TestNodesShareACDAndEachHasItsOwnKeyAndAddress(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	r.signed(inventory.Boot{Via: inventory.ViaMedia, VLAN: 120, Bond: "802.3ad"})
	r.memory.Cmdline = `name={{.Name}} note="$a; b" --- quiet`
	first, data := r.iso(0)
	second, other := r.iso(1)
	assert.Same(t, first.shared, second.shared)
	assert.NotEqual(t, first.Installer.HostKey, second.Installer.HostKey)
	assert.NotEqual(t, r.onCD(data, overlayName), r.onCD(other, overlayName))
	assert.Contains(t, r.onCD(data, overlayName), loginKey)
	assert.Equal(t, "linux", r.onCD(data, kernelName))
	assert.Contains(t, r.onCD(other, configPath), strings.ReplaceAll(
		"linux /kernel 'name=n1' 'note=$a; b' 'BOOTIF=01-02-00-00-00-00-0b' "+
			"'rackhand.ip=NET.11:255.255.255.0:NET.254' 'rackhand.dns=7f-", "NET.", r.net))
	assert.Contains(t, r.onCD(other, configPath),
		"'rackhand.bond=802.3ad,02:00:00:00:00:0b' 'rackhand.vlan=120' '---' 'quiet'; then\n"+
			"if initrd /initrd0 /rackhand.cpio;")

	for _, own := range first.patches {
		from, size := own.at-7, int64(len(own.data))+14
		require.NoError(t, iotest.TestReader(io.NewSectionReader(first, from, size), []byte(data[from:from+size])))
	}
	onDisk, err := io.ReadAll(io.NewSectionReader(first.shared.file, 0, first.Size()))
	require.NoError(t, err)
	assert.False(t, strings.Contains(string(onDisk), "PRIVATE KEY"))

	r.file("vmlinuz", "a newer linux")
	_, newer := r.iso(2)
	assert.Equal(t, "a newer linux", r.onCD(newer, kernelName))
	first.Close()
	first.Close()
	_, err = second.ReadAt(make([]byte, 1), 0)
	require.NoError(t, err)
	second.Close()
	_, err = second.ReadAt(make([]byte, 1), 0)
	require.ErrorIs(t, err, os.ErrClosed)
}

func TestWhyThereIsNoCD(t *testing.T) {
	for want, spoil := range map[string]func(*rig, *Request){
		"shimx64.efi is empty":          func(r *rig, _ *Request) { r.file(shimFile, "") },
		"gcdx64.efi is empty":           func(r *rig, _ *Request) { r.file(cdGRUBFile, "") },
		"it has no mac":                 func(_ *rig, q *Request) { q.Node.MAC = nil },
		"is not an IPv4 address in":     func(_ *rig, q *Request) { q.Node.Address = "n0.example" },
		"is a distribution's installer": func(r *rig, q *Request) { q.Profile = r.distro },
		"GRUB would put a backslash":    func(_ *rig, q *Request) { q.Profile.Cmdline = "a='b'" },
		"the public SSH keys take over": func(_ *rig, q *Request) {
			q.AuthorizedKeys = []string{strings.Repeat("k", overlayRoom)}
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, inventory.NetbootProxy)
			r.signed(inventory.Boot{Via: inventory.ViaMedia})
			request := r.request(0)
			spoil(r, &request)
			_, err := NewISO(r.inv.Netboot, request)
			require.ErrorContains(t, err, want)
		})
	}
}
