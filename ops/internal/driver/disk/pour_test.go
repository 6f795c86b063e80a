//go:build linux

package disk

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

func TestPiecesAndGapsCoverTheImage(t *testing.T) {
	t.Parallel()
	p, err := newPacker(io.Discard)
	require.NoError(t, err)
	block := make([]byte, mib)
	block[mib-1] = 1
	for _, at := range []int64{2, 6, 10, 14, 18, 22, 26, 30, 33, 35, 40, 3000} {
		require.NoError(t, p.add(at*mib, block))
	}
	require.NoError(t, p.add(3001*mib, emptyMiB[:]))
	require.NoError(t, p.endPiece())
	img := &Image{layout: layout{size: 3002*mib + 512}, pieces: p.pieces}
	inMiB := func(spans []span) []span {
		for i, s := range spans {
			spans[i] = span{s.at / mib, s.size / mib}
		}
		return spans
	}
	assert.Equal(t, []span{{2, 32}, {34, 2}, {40, 1}, {3000, 1}}, inMiB(spansOf(img.pieces)))
	assert.Equal(t, []span{{1, 1}, {36, 4}, {41, 1024}, {1065, 1024}, {2089, 911}, {3001, 2}}, inMiB(img.gaps()))
}

// rewritten is a node on which a part of each script does something else.
type rewritten struct {
	Host
	from, to string
}

func (h rewritten) Run(ctx context.Context, c ssh.Command) error {
	c.Script = strings.ReplaceAll(c.Script, h.from, h.to)
	return h.Host.Run(ctx, c)
}

// leaveOldData fills the disk once its samples have been cleared, since on a tiny disk those are all of it.
func leaveOldData(t *testing.T, file string) Hooks {
	return Hooks{Begin: func(string) error {
		overwrite(t, file, mib, bytes.Repeat([]byte("old!"), 20*mib/4))
		return nil
	}}
}

func TestEmptyRangesAreNotSentAndReadAsZeros(t *testing.T) {
	t.Parallel()
	s, image := startServer(t), sparseImage()
	img := openImage(t, image)
	for name, h := range map[string]Host{
		"a drive that zeroes":       s,
		"no blkdiscard -z":          rewritten{s, `"$rh_blkdiscard" -z`, "false"},
		"a drive that only says so": rewritten{s, `"$rh_blkdiscard" -z`, "true"},
		"no zstd":                   spartan{s},
	} {
		sent := &countingWriter{w: io.Discard}
		counted := tampered{h, func(c *ssh.Command) {
			if c.Stdin != nil {
				c.Stdin = io.TeeReader(c.Stdin, sent)
			}
		}}
		require.NoError(t, Write(t.Context(), counted, img, s.disk, s.seed, leaveOldData(t, s.file)), name)
		s.holds(t, image)
		assert.LessOrEqual(t, sent.count, int64(5*mib), name)
	}
}

func TestADiskThatDiffersFromTheImageGetsNoTable(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	img := openImage(t, sparseImage())
	const spoil = `echo x | dd of="$rh_dev" bs=1 conv=notrunc seek=`
	for want, h := range map[string]Host{
		"offset 1048576 doesn't":  rewritten{s, "rh_finish\n", "rh_finish\n" + spoil + "3999999"},
		"offset 20971520 doesn't": rewritten{s, "rh_finish\n", "rh_finish\n" + spoil + "20971600"},
		"offset 8388608 doesn't":  rewritten{s, "rh_finish\n", "rh_finish\n" + spoil + "8388700"},
	} {
		assert.ErrorContains(t, Write(t.Context(), h, img, s.disk, s.seed, Hooks{}), want)
		assert.True(t, isZero(loadPart(t, s.file, 0, mib)), want)
	}
}

func TestAPackThatIsDamagedInUseIsNamed(t *testing.T) {
	emptyCache(t)
	s := startServer(t)
	img := openImage(t, mbrImage(3*mib))
	overwrite(t, packs(t)[0], 100, []byte("rot"))
	assert.ErrorContains(t, Write(t.Context(), s, img, s.disk, s.seed, Hooks{}), "checked copy of the image is damaged")
	assert.True(t, img.stale.Load())
	assert.True(t, s.blank(t, s.disk))
}

func TestADriveThatDoesNotZeroIsFoundOutWhereverItsOldDataLies(t *testing.T) {
	t.Parallel()
	s, image := startServer(t), sparseImage()
	hooks := Hooks{Begin: func(string) error {
		overwrite(t, s.file, 6*mib, []byte("old")) // in no MiB that is read back
		overwrite(t, s.file, 15*mib, []byte("old"))
		return nil
	}}
	lying := rewritten{s, `"$rh_blkdiscard" -z`, "true"}
	require.NoError(t, Write(t.Context(), lying, openImage(t, image), s.disk, s.seed, hooks))
	s.holds(t, image)
}

func TestAWriteThatStopsBeforeItZeroesCanBeResumed(t *testing.T) {
	t.Parallel()
	s, img := startServer(t), openImage(t, sparseImage())
	var proof string
	hooks := Hooks{Begin: func(given string) error {
		proof = given
		return nil
	}}
	require.Error(t, Write(t.Context(), rewritten{s, "rh_zeros 4 9", "exit 1"}, img, s.disk, s.seed, hooks))
	require.False(t, isZero(loadPart(t, s.file, 4*mib, 9*mib)))
	own, err := HoldsOnly(t.Context(), s, s.disk, img, proof)
	require.NoError(t, err)
	assert.True(t, own)
}

// crowded is a node whose sshd has no session for some of the readers.
type crowded struct {
	Host
	readers *atomic.Int32
}

func (h crowded) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	if strings.Contains(script, "\nrh_avoid_cache\n") && h.readers.Add(1) <= 2 {
		return "", fmt.Errorf("refused a session: %w", &gossh.OpenChannelError{})
	}
	return h.Host.Output(ctx, script, env)
}

func TestReadersThatGetNoSessionGoOneAtATime(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	img := openImage(t, sparseImage())
	require.NoError(t, Write(t.Context(), crowded{s, new(atomic.Int32)}, img, s.disk, s.seed, Hooks{}))
	spoilt := rewritten{s, "rh_finish\n", "rh_finish\n" + `echo x | dd of="$rh_dev" bs=1 conv=notrunc seek=3999999`}
	err := Write(t.Context(), crowded{spoilt, new(atomic.Int32)}, img, s.disk, s.seed, Hooks{})
	assert.ErrorContains(t, err, "offset 1048576 doesn't")
}
