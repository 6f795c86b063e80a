//go:build peers && linux

package disk

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func TestPeerCksumAgrees(t *testing.T) {
	data := noisyImage(body(3 * mib))[mib-5000:]
	for _, size := range []int{0, 1, 5003, 4096 * 3, 70_001, len(data)} {
		want := strings.Fields(tool(t, string(data[:size]), "cksum"))[0]
		assert.Equal(t, want, byCksum.of(put(0, data[:size])), size)
	}
}

func TestPeerEmptyRangesReadAsZeros(t *testing.T) {
	image, seed := sparseImage(), seedFor(t, &inventory.Node{Name: "n"})
	img := openImage(t, image)
	for _, shell := range [][]string{{"dash"}, {"busybox", "sh"}} {
		h := newShellHost(t, 512, shell...)
		require.NoError(t, Write(t.Context(), h, img, h.disk, seed, leaveOldData(t, h.file)))
		assert.True(t, bytes.Equal(image[512:], loadPart(t, h.file, 512, len(image)-512)), shell)
	}
}

func TestPeerTheStainIsOneSectorOfOnes(t *testing.T) {
	img, seed := openImage(t, sparseImage()), seedFor(t, &inventory.Node{Name: "n"})
	for _, shell := range [][]string{{"dash"}, {"busybox", "sh"}} {
		h := newShellHost(t, 512, shell...)
		stops := rewritten{rewritten{h, "rh_zeros 4 9", "exit 1"}, "$(rh_find blkdiscard)", "true"}
		require.Error(t, Write(t.Context(), stops, img, h.disk, seed, Hooks{}))
		assert.Equal(t, strings.Repeat("\xff", 512)+"\x00", string(loadPart(t, h.file, 8*mib, 513)), shell)
	}
}

func TestPeerAnUnreadablePartIsNoSum(t *testing.T) {
	h := newShellHost(t, 512, "dash")
	d, err := open(t.Context(), h, h.disk)
	require.NoError(t, err)
	_, err = d.sums(t.Context(), byCksum, []span{{0, mib}, {-mib, mib}}, true)
	assert.ErrorContains(t, err, "dd: invalid number")
}

func TestPeerBusyboxFetchesOnlyTheImage(t *testing.T) {
	t.Parallel()
	h, seed := newShellHost(t, 512, "busybox", "sh"), seedFor(t, &inventory.Node{Name: "n"})
	require.NoError(t, os.Symlink("/usr/bin/zstd", h.path+"/zstd"))
	image := sparseImage()
	img := openShared(t, image, (&jumpHost{t: t}).share)
	require.NoError(t, Write(t.Context(), h, img, h.disk, seed, Hooks{Note: func(text string) { t.Error(text) }}))
	assert.True(t, bytes.Equal(image[mib:], loadPart(t, h.file, mib, len(image)-mib)))
	refuseOtherContent(t, h, h.disk, h.file, seed)
}
