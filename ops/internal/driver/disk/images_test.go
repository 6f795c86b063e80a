package disk

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func TestBadImagesAreRefused(t *testing.T) {
	good := gptImage(3*mib, 512)
	damaged, full := gptImage(3*mib, 512), body(2*mib)
	damaged[1100]++
	putMBR(full, []byte{1, 1, 1, 1}, span{512, 512}, span{1024, 512}, span{1536, 512}, span{2048, 512})
	check := func(data []byte) error {
		return newImages(t).Check(t.Context(), &inventory.Image{Source: save(t, data)})
	}
	for want, data := range map[string][]byte{
		"cut off (qcow2": []byte("QFI\xfb"), "qemu-img convert -f vmdk -O raw /": []byte("KDMV"),
		"once unpacked with xz": pack(t, useXz, []byte("QFI\xfb")),
		"no partition table":    body(2 * mib), "whole disk": nil, "cut off": good[:mib+512],
		"GPT is damaged": damaged, "no free slot": full,
	} {
		assert.ErrorContains(t, check(data), want)
	}
	for _, c := range []compression{useZstd, useGzip, useXz} {
		packed := pack(t, c, good)
		require.NoError(t, check(packed))
		for _, keep := range []int{12, len(packed) / 2, len(packed) - 13, len(packed) - 12, len(packed) - 4, len(packed) - 1} {
			assert.ErrorContains(t, check(packed[:keep]), "cut off", "%s, %d of %d", c, keep, len(packed))
		}
		packed[len(packed)/2]++
		assert.ErrorContains(t, check(packed), "corrupt", c)
	}
	m := newImages(t)
	assert.ErrorContains(t, m.Check(t.Context(), &inventory.Image{Source: save(t, good), SHA256: sumOf(nil)}),
		"it is "+sumOf(good))
	assert.ErrorIs(t, m.Check(t.Context(), &inventory.Image{Source: t.TempDir() + "/none"}), os.ErrNotExist)
	assert.ErrorContains(t, m.Check(t.Context(), &inventory.Image{Source: t.TempDir()}), "not a regular file")
}

func TestAnyTableIsSafeToRead(t *testing.T) {
	random, good := rand.New(rand.NewPCG(1, 2)), gptImage(3*mib, 512)
	for range 300 {
		data := append([]byte(nil), good[:mib]...)
		for range 4 {
			data[[]int{446, 512, 560, 1024}[random.IntN(4)]+random.IntN(48)] = byte(random.Uint32())
		}
		if h := gptHeader(data[512:1024]); h.plausible() {
			h.updateChecksums(data[1024:])
		}
		parts, err := partitions(func(s span) ([]byte, error) { return data[s.at:][:s.size], nil }, mib, 512)
		require.NoError(t, err)
		if l, err := parseLayout(data, 3*mib); err == nil {
			for _, p := range l.finish(l.needs(), make([]byte, seedSize)) {
				require.True(t, p.at >= 0 && p.at+p.size <= l.needs())
			}
		}
		for _, p := range parts {
			require.True(t, p.at >= 0 && p.size > 0 && p.at+p.size <= mib)
		}
	}
}

func TestSeedStaysWithinReachOfAnMBR(t *testing.T) {
	assert.EqualValues(t, 2<<40-3*mib, layout{sector: 512}.seedAt(8<<40))
	assert.EqualValues(t, 8<<40-3*mib, layout{sector: 512, gpt: true}.seedAt(8<<40))
}

func TestFileIsCheckedOnceUntilItChanges(t *testing.T) {
	m, image, checks := newImages(t), &inventory.Image{Source: save(t, mbrImage(2*mib))}, 0
	size := func() int64 {
		img, err := m.Open(t.Context(), image, func(string) { checks++ })
		require.NoError(t, err)
		return img.Size()
	}
	assert.EqualValues(t, 2*mib, size())
	checks = 0
	assert.EqualValues(t, 2*mib, size())
	assert.Zero(t, checks)
	require.NoError(t, os.WriteFile(image.Source, mbrImage(3*mib), 0o600))
	assert.EqualValues(t, 3*mib, size())
}

func TestDownload(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	data := pack(t, useGzip, mbrImage(2*mib))
	var gets atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good":
			gets.Add(1)
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(data)
		case "/short":
			w.Header().Set("Content-Length", strconv.Itoa(len(data)))
			_, _ = w.Write(data[:100])
		case "/qcow2":
			_, _ = w.Write([]byte("QFI\xfb"))
		case "/silent":
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	at := func(path string) *inventory.Image {
		return &inventory.Image{Source: server.URL + path + "?token=secret", SHA256: sumOf(data)}
	}
	m, hasty := newImages(t), newImages(t)
	assert.ErrorContains(t, m.Check(t.Context(), at("/none")), "/none: the server answered 404")
	assert.ErrorContains(t, m.Check(t.Context(), at("/qcow2")), "cut off (qcow2")
	_, err := m.Open(t.Context(), at("/qcow2"), nil)
	assert.ErrorIs(t, err, errSum)
	_, err = m.Open(t.Context(), at("/short"), nil)
	assert.Equal(t, fault.Transient, fault.KindOf(err), err)
	hasty.stall = 20 * time.Millisecond
	err = hasty.Check(t.Context(), at("/silent"))
	require.ErrorContains(t, err, "sent nothing")
	assert.NotContains(t, err.Error(), "secret")

	var nodes sync.WaitGroup
	for _, m := range []*Images{m, m, m, newImages(t)} {
		nodes.Go(func() {
			_, err := m.Open(t.Context(), at("/good"), nil)
			assert.NoError(t, err)
		})
	}
	nodes.Wait()
	require.NoError(t, m.Check(t.Context(), at("/good")))
	assert.EqualValues(t, 1, gets.Load())

	cached, err := cachePath(at("/good"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(cached, 10))
	_, err = m.Open(t.Context(), at("/good"), nil)
	require.NoError(t, err)
	assert.EqualValues(t, 2, gets.Load())
}
