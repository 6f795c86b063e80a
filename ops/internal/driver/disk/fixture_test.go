package disk

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

const someKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJ3Ln9TyQ5n2n1m3u0gQ0m2qvJm8Qd0Zb1c9yXn0aB1c test"

// TestMain keeps checked images out of the user's own cache.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rackhand-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	os.Setenv("HOME", dir)
	os.Setenv("XDG_CACHE_HOME", dir)
	m.Run()
}

// body has noise at the start of each MiB, so that it packs quickly and any shift shows.
func body(size int) []byte {
	data, noise := make([]byte, size), rand.NewChaCha8([32]byte{1})
	for at := mib; at < size; at += mib {
		_, _ = noise.Read(data[at:min(at+2000, size)])
	}
	return data
}

func putMBR(sector []byte, kinds []byte, parts ...span) {
	le.PutUint16(sector[510:], 0xaa55)
	for i, p := range parts {
		mbrEntry(sector[446+16*i:]).set(kinds[i], p.at/512, p.size/512)
	}
}

func mbrImage(size int) []byte {
	data := body(size)
	putMBR(data, []byte{0x83}, span{mib, int64(size) - mib})
	return data
}

// sparseImage has a gap that is too short to skip, two long ones, and ends in the middle of a MiB.
func sparseImage() []byte {
	data := mbrImage(20*mib + 1024)
	for _, s := range []span{{2 * mib, mib}, {4 * mib, 9 * mib}, {14 * mib, 6 * mib}} {
		clear(data[s.at:][:s.size])
	}
	return data
}

// noisyImage doesn't shrink, so a node has written about as much of it as it was sent.
func noisyImage(data []byte) []byte {
	_, _ = rand.NewChaCha8([32]byte{3}).Read(data[mib : len(data)-mib/2])
	return data
}

func gptImage(size, sector int) []byte {
	data := body(size)
	putMBR(data, []byte{typeProtective}, span{512, int64(size) - 512})
	h, table := gptHeader(data[sector:2*sector]), data[2*sector:][:128*128]
	copy(h, "EFI PART\x00\x00\x01\x00\x5c")
	h.set(gptSelf, 1)
	h.set(gptEntriesAt, 2)
	le.PutUint32(h[gptCount:], 128)
	le.PutUint32(h[gptEntrySize:], 128)
	h.fill(table[:128], span{mib, int64(size) - 2*mib}, "root")
	backup := h.fitToDisk(table, int64(size))
	copy(data[backup.at:], backup.data)
	return data
}

func pack(t *testing.T, c compression, data []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	var err error
	switch c {
	case raw:
		return data
	case useZstd:
		w, err = zstd.NewWriter(&out)
	case useGzip:
		w = gzip.NewWriter(&out)
	case useXz:
		w, err = xz.NewWriter(&out)
	}
	require.NoError(t, err)
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func save(t *testing.T, data []byte) string {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, data, 0o600))
	return file
}

func load(t *testing.T, file string) []byte {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return data
}

func loadPart(t *testing.T, file string, at, size int) []byte {
	f, err := os.Open(file)
	require.NoError(t, err)
	defer f.Close()
	data := make([]byte, size)
	_, err = f.ReadAt(data, int64(at))
	require.NoError(t, err)
	return data
}

// changeQuietly keeps the file's size and modification time.
func changeQuietly(t *testing.T, file string, at int64, text string) {
	before, err := os.Stat(file)
	require.NoError(t, err)
	// The clock of file times may tick only every few milliseconds.
	require.Eventually(t, func() bool {
		overwrite(t, file, at, []byte(text))
		require.NoError(t, os.Chtimes(file, time.Time{}, before.ModTime()))
		after, err := os.Stat(file)
		return err == nil && changeTime(after) != changeTime(before)
	}, time.Minute, time.Millisecond)
}

func overwrite(t *testing.T, file string, at int64, data []byte) {
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteAt(data, at)
	require.NoError(t, err)
}

func isZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

func newImages(t *testing.T) *Images {
	m := NewImages(&dial.Direct{})
	t.Cleanup(func() { m.Close() })
	return m
}

func openImage(t *testing.T, data []byte) *Image {
	img, err := newImages(t).Open(t.Context(), &inventory.Image{Source: save(t, data), SHA256: sumOf(data)}, nil)
	require.NoError(t, err)
	return img
}

func seedFor(t *testing.T, n *inventory.Node, keys ...string) Seed {
	seed, err := NewSeed(n, SeedInput{InstanceID: "first", AuthorizedKeys: append(keys, someKey), BootMAC: "52:54:00:12:34:56"})
	require.NoError(t, err)
	return seed
}
