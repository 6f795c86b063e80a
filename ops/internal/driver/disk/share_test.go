//go:build linux

package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/relay"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A jumpHost runs real relays in this process, and counts them and what they are sent.
type jumpHost struct {
	t       *testing.T
	starts  atomic.Int64
	crossed atomic.Int64
	// serve, if set, is what it serves in place of the content.
	serve []byte
}

func (j *jumpHost) share(ctx context.Context, content *io.SectionReader) (*relay.Share, error) {
	j.starts.Add(1)
	farIn, nearOut := io.Pipe()
	nearIn, farOut := io.Pipe()
	go func() {
		defer farOut.Close()
		_ = relay.ServeInbound(j.t.Context(), progressReader{farIn, func(n int) { j.crossed.Add(int64(n)) }}, farOut)
	}()
	l, err := relay.ConnectInbound(nearIn, nearOut)
	if err != nil {
		return nil, err
	}
	if j.serve != nil {
		content = io.NewSectionReader(bytes.NewReader(j.serve), 0, int64(len(j.serve)))
	}
	return l.Share(ctx, content)
}

func openShared(t *testing.T, data []byte, start StartShare) *Image {
	m := newImages(t)
	m.ShareBy(start, 0, 0)
	img, err := m.Open(t.Context(), &inventory.Image{Source: save(t, data)}, nil)
	require.NoError(t, err)
	return img
}

func TestAnImageCrossesTheLinkOnceAndNoNodeWaitsForAnother(t *testing.T) {
	t.Parallel()
	image, jump := noisyImage(mbrImage(4*mib)), &jumpHost{t: t}
	img := openShared(t, image, jump.share)
	noFallBack := Hooks{Note: func(text string) { t.Error(text) }}
	fetches := func(h Host) Host {
		return tampered{h, func(c *ssh.Command) { assert.Nil(t, c.Stdin) }}
	}

	// The first node begins to fetch, and then hangs until it loses power.
	stuck := startServer(t)
	var wg sync.WaitGroup
	wg.Go(func() {
		h := rewritten{stuck, "| rh_admit_all", "| { sleep 3600; rh_admit_all; }"}
		assert.ErrorContains(t, Write(t.Context(), h, img, stuck.disk, stuck.seed, noFallBack), "lost the SSH connection")
	})
	require.Eventually(t, func() bool { return jump.crossed.Load() > mib }, patience, tick)
	for i := range 2 {
		s := startServer(t)
		require.NoError(t, Write(t.Context(), fetches(s), img, s.disk, s.seed, noFallBack))
		s.holds(t, image)
		if i == 0 {
			stuck.rack.SetPower("cp1", false)
			wg.Wait()
		}
	}
	assert.True(t, isZero(loadPart(t, stuck.file, 0, mib)))
	assert.EqualValues(t, 1, jump.starts.Load())
	assert.Less(t, jump.crossed.Load(), img.frames().Size()*11/10)
}

func TestANodeWritesNothingElseThatARelayServes(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	refuseOtherContent(t, s, s.disk, s.file, s.seed)
}

// refuseOtherContent has the relay serve another image, which is a sound pack, and the right one cut short.
func refuseOtherContent(t *testing.T, h Host, d fleet.Disk, file string, seed Seed) {
	image := sparseImage()
	other := slices.Clone(image)
	copy(other[mib:], "other")
	frames := func(data []byte) []byte {
		all, err := io.ReadAll(openImage(t, data).frames())
		require.NoError(t, err)
		return all
	}
	for _, served := range [][]byte{frames(other), frames(image)[:1000]} {
		var said string
		hooks := Hooks{Note: func(text string) {
			said = text
			assert.True(t, isZero(loadPart(t, file, 0, 4*mib)), "some of it was written")
		}}
		img := openShared(t, image, (&jumpHost{t: t, serve: served}).share)
		require.NoError(t, Write(t.Context(), h, img, d, seed, hooks))
		assert.Regexp(t, "(?s)a copy of its own.*is not the image", said)
		assert.True(t, bytes.Equal(image[mib:], loadPart(t, file, mib, len(image)-mib)))
	}
}

func TestWithoutARelayANodeGetsItsOwnCopy(t *testing.T) {
	t.Parallel()
	s, image, jump := startServer(t), mbrImage(2*mib), &jumpHost{t: t}
	answer := func(err error) StartShare {
		return func(context.Context, *io.SectionReader) (*relay.Share, error) { return nil, err }
	}
	for _, c := range []struct {
		host  Host
		start StartShare
		says  string
	}{
		{s, answer(nil), "^$"},
		{s, answer(errors.New("it is too old")), "it is too old$"},
		{spartan{s}, jump.share, "the node has no wget$"},
		{rewritten{s, "?probe", "-gone"}, jump.share, `reach the relay at 127.0.0.1:\d+;`},
	} {
		var said string
		hooks := Hooks{Note: func(text string) { said = text }}
		require.NoError(t, Write(t.Context(), c.host, openShared(t, image, c.start), s.disk, s.seed, hooks))
		assert.Regexp(t, c.says, said)
		s.holds(t, image)
	}
}

func TestRelaysAreFewAndStartAgainWhenTheyEnd(t *testing.T) {
	t.Parallel()
	m, jump := newImages(t), &jumpHost{t: t}
	m.ShareBy(jump.share, 0, 0)
	image := func(n int) *Image { return &Image{fingerprint: fmt.Sprint(n)} }
	acquire := func(n int) *share {
		s, err := m.shares.acquire(t.Context(), image(n))
		require.NoError(t, err)
		<-s.settled
		require.NoError(t, s.err)
		return s
	}
	first := acquire(0)
	for n := 1; n < maxShares; n++ {
		acquire(n)
	}
	_, err := m.shares.acquire(t.Context(), image(maxShares))
	require.ErrorContains(t, err, "serving 4 other images")

	m.shares.release(image(0), first)
	last := acquire(maxShares)
	<-first.relay.Ended()
	assert.Same(t, last, acquire(maxShares))
	last.relay.Close()
	<-last.relay.Ended()
	assert.NotSame(t, last, acquire(maxShares))
}

func TestARelayIsStartedAnewAfterALostLinkOrADamagedPack(t *testing.T) {
	t.Parallel()
	m, jump, lost := newImages(t), &jumpHost{t: t}, true
	m.ShareBy(func(ctx context.Context, content *io.SectionReader) (*relay.Share, error) {
		if lost {
			return nil, fault.Errorf(fault.Transient, "the connection broke")
		}
		return jump.share(ctx, content)
	}, 0, 0)
	use := func(img *Image) *share {
		s, err := m.shares.acquire(t.Context(), img)
		require.NoError(t, err)
		defer m.shares.release(img, s)
		<-s.settled
		return s
	}
	img := &Image{}
	require.Error(t, use(img).err)
	lost = false
	first := use(img)
	assert.NoError(t, first.err)
	img.stale.Store(true)
	assert.NotSame(t, first, use(&Image{}))
}

func TestAJumpHostThatFillsUpIsNamed(t *testing.T) {
	s, image := startServer(t), noisyImage(mbrImage(6*mib))
	img := openShared(t, image, (&jumpHost{t: t}).share)
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	limit := func(bytes uint64) {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: usual.Max}))
	}
	defer limit(usual.Cur)
	// The limit is the whole process's, so the node discards what it fetches.
	fetches := 0
	h := tampered{s, func(c *ssh.Command) {
		if c.Stdin == nil {
			fetches++
			c.Script = strings.Replace(c.Script, "rh_fetch | ", "rh_fetch >/dev/null; exit 1; : | ", 1)
			limit(2 * mib)
		}
	}}
	for range 2 {
		var said string
		require.NoError(t, Write(t.Context(), h, img, s.disk, s.seed, Hooks{Note: func(text string) {
			said = text
			limit(usual.Cur)
		}}))
		assert.Regexp(t, "a copy of its own.*on the jump host: .*file too large", said)
		s.holds(t, image)
	}
	assert.Equal(t, 1, fetches, "the second node is told at once")
}
