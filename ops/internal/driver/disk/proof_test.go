//go:build linux

package disk

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// dying is a client that dies once it has sent so many bytes.
type dying struct {
	Host
	input *io.LimitedReader
}

func (h dying) Run(ctx context.Context, c ssh.Command) error {
	h.input.R, c.Stdin = c.Stdin, h.input
	err := h.Host.Run(ctx, c)
	if h.input.N == 0 {
		return errors.New("killed")
	}
	return err
}

func keep(proof *string) Hooks {
	return Hooks{Begin: func(p string) error {
		*proof = p
		return nil
	}}
}

func (s *server) holdsOnly(t *testing.T, img *Image, proof string) bool {
	own, err := HoldsOnly(t.Context(), s, s.disk, img, proof)
	require.NoError(t, err)
	return own
}

func TestAWriteIsKnownWhereverItWasCut(t *testing.T) {
	t.Parallel()
	s, img := startServer(t), openImage(t, noisyImage(gptImage(4*mib, 512)))
	overwrite(t, s.file, 20*mib, []byte("left by an earlier system"))
	inSeed, inTable := img.frames().Size()+1000, img.frames().Size()+mib/2
	for _, sent := range []int64{100, 2*mib + 777, inSeed, inTable, 100 * mib} {
		var proof string
		err := Write(t.Context(), dying{s, &io.LimitedReader{N: sent}}, img, s.disk, s.seed, keep(&proof))
		require.Equal(t, sent == 100*mib, err == nil, "cut at %d: %v", sent, err)
		assert.True(t, s.holdsOnly(t, img, proof), "cut at %d", sent)
	}
}

func TestAChangedWriteIsNotOurs(t *testing.T) {
	t.Parallel()
	s, img := startServer(t), openImage(t, pack(t, useZstd, gptImage(4*mib, 512)))
	var proof string
	require.NoError(t, Write(t.Context(), s, img, s.disk, s.seed, keep(&proof)))
	require.True(t, s.holdsOnly(t, img, proof))
	assert.False(t, s.holdsOnly(t, img, ""), "without a proof, the seed could be another install's")
	written := load(t, s.file)
	for _, at := range []int64{0, mib + 1024, 16*mib + 5, 29*mib + 40, diskSize - 8} {
		overwrite(t, s.file, at, []byte("precious"))
		assert.False(t, s.holdsOnly(t, img, proof), "data at %d", at)
		overwrite(t, s.file, at, written[at:at+8])
	}
}

func TestSamplesOfALargeDiskAreFewAndCoverItsPartitions(t *testing.T) {
	const size, root = 16<<40 + 4096, 131*mib - 512
	var total int64
	covered := false
	for _, s := range (layout{gpt: true, partitions: []span{{root, mib}}}).samples(size) {
		total += s.size
		covered = covered || s.at <= root && root+superblockDepth <= s.at+s.size
	}
	assert.True(t, covered)
	assert.Less(t, total, int64(48*mib))
}

// forgetful is a disk that drops the writes of the scripts which have this word.
type forgetful struct {
	Host
	word string
}

func (h forgetful) Run(ctx context.Context, c ssh.Command) error {
	if strings.Contains(c.Script, h.word) {
		c.Script = strings.ReplaceAll(c.Script, `of="$rh_dev"`, `of="$rh_lock/lost"`)
	}
	return h.Host.Run(ctx, c)
}

func TestADiskThatDropsWritesIsNoticed(t *testing.T) {
	t.Parallel()
	s, img := startServer(t), openImage(t, mbrImage(4*mib))
	assert.ErrorContains(t, Wipe(t.Context(), forgetful{s, "RH_PATCHES"}, s.disk), "doesn't read back")
	for _, word := range []string{"rh_pour", "RH_PATCHES"} {
		err := Write(t.Context(), forgetful{s, word}, img, s.find(t, "data"), s.seed, Hooks{})
		assert.ErrorContains(t, err, "doesn't read back", word)
		overwrite(t, s.rack.DiskPath("cp1", "data"), 0, make([]byte, diskSize))
	}
}
