//go:build peers && linux

package disk

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// addDisk gives the host a second disk, of 80 MiB, and returns both.
func (h *shellHost) addDisk(t *testing.T, sector int) [2]fleet.Disk {
	for name, content := range map[string]string{
		"dev/file1": "", "sys/block/file1/size": "163840\n", "sys/block/file1/device/serial": "SER 2\n",
		"sys/block/file1/queue/logical_block_size": fmt.Sprintln(sector),
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(h.root+"/"+name), 0o755))
		require.NoError(t, os.WriteFile(h.root+"/"+name, []byte(content), 0o600))
	}
	require.NoError(t, os.Truncate(h.root+"/dev/file1", 80*mib))
	disks, err := List(t.Context(), h)
	require.NoError(t, err)
	return [2]fleet.Disk(disks)
}

func mirrorableImage(t *testing.T) []byte {
	file := save(t, body(8*mib))
	tool(t, "", "sgdisk", "-n", "1:1M:+1M", "-t", "1:ef00", "-n", "2:2M:+5M", "-c", "2:"+mirrorableRoot, file)
	return load(t, file)
}

// watched looks at the disks after each command that may have written to them.
type watched struct {
	Host
	look func()
}

func (h watched) Run(ctx context.Context, c ssh.Command) error {
	defer h.look()
	return h.Host.Run(ctx, c)
}

func TestPeerMdadmReadsAMirror(t *testing.T) {
	h, image := newShellHost(t, 512, "dash"), mirrorableImage(t)
	disks := h.addDisk(t, 512)
	whole := func(file string) bool {
		return bytes.Equal(image[mib:7*mib], loadPart(t, file, mib, 6*mib)) &&
			string(loadPart(t, file, 61*mib-superblockFromEnd+32, 8)) == "any:root"
	}
	// An older array's superblock of version 0.90 would lie here.
	overwrite(t, h.root+disks[1].Device, 61*mib-64<<10, []byte("\xfc\x4e\x2b\xa9"))
	host := watched{h, func() {
		first, second := h.root+disks[0].Device, h.root+disks[1].Device
		boots := !isZero(loadPart(t, first, 0, 512)) || !isZero(loadPart(t, second, 0, 512))
		assert.True(t, !boots || whole(first) && whole(second), "a disk can boot before both are whole")
	}}
	seed := seedFor(t, &inventory.Node{Name: "n"})
	require.NoError(t, WriteMirror(t.Context(), host, openImage(t, image), disks, seed, Hooks{}))

	uuids := map[string]int{}
	for i, d := range disks {
		file := h.root + d.Device
		assert.Contains(t, tool(t, "", "sgdisk", "--verify", file), "No problems found")
		table := tool(t, "", "sfdisk", "--dump", file)
		assert.Regexp(t, `start= *4096, size= *120832,`, table, "the root ends at the smaller disk's seed")
		content := load(t, file)
		assert.True(t, isZero(content[61*mib-64<<10:][:4]))
		half := save(t, content[2*mib:61*mib])
		assert.Contains(t, tool(t, "", "blkid", "-p", half), `VERSION="1.0" TYPE="linux_raid_member"`)
		found := tool(t, "", "mdadm", "--examine", half)
		for _, want := range []string{
			"Raid Level : raid1", "- correct", "Array State : AA", "Array Size : 59392 KiB",
			fmt.Sprint("Active device ", i),
		} {
			assert.Contains(t, found, want)
		}
		uuids[regexp.MustCompile(`Array UUID.*`).FindString(found)]++
		for _, uuid := range regexp.MustCompile(`(label-id: |uuid=)[-0-9A-F]+`).FindAllString(table, -1) {
			uuids[uuid]++
		}
	}
	assert.Len(t, uuids, 1+2*4, "only the array's UUID is on both disks")
}

func TestPeerAMirrorWithAnUnfitHalfTouchesNeither(t *testing.T) {
	img, seed := openImage(t, mirrorableImage(t)), seedFor(t, &inventory.Node{Name: "n"})
	for _, want := range []string{"sectors of 512 bytes", "in use by md127", "too small", "can't boot from a mirror"} {
		h, img := newShellHost(t, 512, "dash"), img
		disks := h.addDisk(t, 512)
		switch want {
		case "sectors of 512 bytes":
			disks = h.addDisk(t, 4096)
		case "in use by md127":
			require.NoError(t, os.MkdirAll(h.root+"/sys/block/file1/file1p2/holders/md127", 0o755))
		case "too small":
			disks[1].Size = 11 * mib
		default:
			img = openImage(t, gptImage(8*mib, 512))
		}
		overwrite(t, h.file, 0, []byte("precious"))
		assert.ErrorContains(t, WriteMirror(t.Context(), h, img, disks, seed, Hooks{}), want)
		assert.True(t, has(loadPart(t, h.file, 0, 512), 0, "precious"), want)
	}
}
