//go:build peers && linux

package disk

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

// toQcow2 has qemu-img convert a raw image.
func toQcow2(t *testing.T, raw []byte, options ...string) string {
	file := filepath.Join(t.TempDir(), "image.qcow2")
	tool(t, "", slices.Concat([]string{"qemu-img", "convert", "-f", "raw", "-O", "qcow2"}, options,
		[]string{save(t, raw), file})...)
	return file
}

func readQcow2(file []byte) ([]byte, error) {
	r, err := newQcow2Reader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, 64*mib))
}

// mixedImage has clusters that pack, clusters that don't, holes, and an end in the middle of a cluster.
func mixedImage() []byte {
	raw := mbrImage(5*mib + 1536)
	_, _ = rand.NewChaCha8([32]byte{2}).Read(raw[3*mib:][:200_000])
	copy(raw[len(raw)-3:], "end")
	return raw
}

func TestPeerQcow2ReadsAsQemuDoes(t *testing.T) {
	raw := mixedImage()
	for name, options := range map[string][]string{
		"plain": nil, "zlib": {"-c"}, "zstd": {"-c", "-o", "compression_type=zstd"},
		"version 2": {"-c", "-o", "compat=0.10"}, "preallocated": {"-o", "preallocation=metadata"},
		"small clusters": {"-c", "-o", "cluster_size=512"}, "subclusters": {"-o", "extended_l2=on"},
		"large clusters": {"-c", "-o", "cluster_size=2M,compression_type=zstd"},
	} {
		t.Run(name, func(t *testing.T) {
			file := toQcow2(t, raw, options...)
			got, err := readQcow2(load(t, file))
			require.NoError(t, err)
			require.True(t, bytes.Equal(raw, got))

			// Zeroing marks a cluster, and leaves its old content in the file. A snapshot keeps old clusters too.
			tool(t, "", "qemu-io", "-c", "write -z 3M 128k", "-c", "write -P 7 4100k 3k", file)
			tool(t, "", "qemu-img", "snapshot", "-c", "before", file)
			tool(t, "", "qemu-io", "-c", "write -P 9 2M 1k", file)
			tool(t, "", "qemu-img", "convert", "-O", "raw", file, file+".raw")
			got, err = readQcow2(load(t, file))
			require.NoError(t, err)
			assert.True(t, bytes.Equal(load(t, file+".raw"), got))
		})
	}
}

func TestPeerQcow2LeavesNoOldDataAndIsRecognizedAgain(t *testing.T) {
	raw := mixedImage()
	file := load(t, toQcow2(t, raw, "-c"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(file) }))
	defer server.Close()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	images, source := newImages(t), &inventory.Image{Source: server.URL, SHA256: sumOf(file)}
	require.NoError(t, images.Check(t.Context(), source))
	img, err := images.Open(t.Context(), source, nil)
	require.NoError(t, err)

	// Busybox has no zstd, so it is sent the raw image.
	for _, shell := range [][]string{{"dash"}, {"busybox", "sh"}} {
		h := newShellHost(t, 512, shell...)
		overwrite(t, h.file, 0, bytes.Repeat([]byte("old!"), 4*mib))
		var proof string
		hooks := Hooks{Begin: func(p string) error { proof = p; return nil }}
		require.NoError(t, Write(t.Context(), h, img, h.disk, seedFor(t, &inventory.Node{Name: "n"}), hooks))
		assert.True(t, bytes.Equal(raw[512:], loadPart(t, h.file, 512, len(raw)-512)))
		for _, want := range []bool{true, false} {
			own, err := HoldsOnly(t.Context(), h, h.disk, img, proof)
			require.NoError(t, err)
			assert.Equal(t, want, own)
			overwrite(t, h.file, 4*mib+4096, []byte("precious"))
		}
	}
}

func TestPeerQcow2ThatChangesOnTheWayNeverBoots(t *testing.T) {
	file := toQcow2(t, mixedImage())
	img, err := newImages(t).Open(t.Context(), &inventory.Image{Source: file}, nil)
	require.NoError(t, err)
	changeQuietly(t, file, img.info.Size()-80_000, "rot")
	h := newShellHost(t, 512, "dash")
	assert.ErrorContains(t, Write(t.Context(), h, img, h.disk, seedFor(t, &inventory.Node{Name: "n"}), Hooks{}),
		"changed after it was checked")
	assert.True(t, isZero(loadPart(t, h.file, 0, mib)))
}

func TestPeerQcow2ThatIsNotWholeIsRefused(t *testing.T) {
	raw, dir := mixedImage(), t.TempDir()
	plain, packed := load(t, toQcow2(t, raw)), load(t, toQcow2(t, raw, "-c"))
	edited := func(at int, b byte) string {
		file := slices.Clone(plain)
		file[at] = b
		return save(t, file)
	}
	tool(t, "", "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", save(t, raw), dir+"/overlay")
	tool(t, "", "qemu-img", "create", "-f", "qcow2", "--object", "secret,id=key,data=example",
		"-o", "encrypt.format=aes,encrypt.key-secret=key", dir+"/encrypted", "4M")
	tool(t, "", "qemu-img", "create", "-f", "qcow", dir+"/old", "4M")
	for file, want := range map[string]string{
		dir + "/overlay": "backing file", dir + "/encrypted": "encrypted", dir + "/old": "version 1",
		toQcow2(t, raw, "-o", "data_file="+dir+"/data"): "external data file",
		edited(79, 2): "marked it as corrupt", edited(78, 1): "features that rackhand doesn't know",
		edited(23, 40): "header makes no sense", edited(25, 1): "header makes no sense",
		edited(int(be.Uint64(plain[40:]))+6, 2): "entry makes no sense",
		save(t, plain[:len(plain)-1<<16]):       "cut off", save(t, packed[:len(packed)-2000]): "cut off",
		save(t, pack(t, useGzip, packed)): "unpack it",
	} {
		assert.ErrorContains(t, newImages(t).Check(t.Context(), &inventory.Image{Source: file}), want)
	}
}

func TestPeerQcow2CutAnywhereIsAnErrorOrTheWholeDisk(t *testing.T) {
	raw, random := mixedImage(), rand.New(rand.NewPCG(1, 2))
	for _, options := range []string{"compression_type=zlib", "compression_type=zstd", "extended_l2=on"} {
		file := load(t, toQcow2(t, raw, "-c", "-o", "cluster_size=16k,"+options))
		for range 40 {
			got, err := readQcow2(file[:random.IntN(len(file))])
			assert.True(t, err != nil || bytes.Equal(raw, got))
			// Damage to the header or a table may go unseen, but must not crash the reader.
			damaged := slices.Clone(file)
			damaged[random.IntN(5)<<14+random.IntN(112)] ^= 1 << random.IntN(8)
			_, _ = readQcow2(damaged)
		}
	}
}

func TestPeerQcow2TakesConstantMemory(t *testing.T) {
	file := toQcow2(t, mixedImage(), "-c")
	tool(t, "", "qemu-img", "resize", file, "600M")
	tool(t, "", "qemu-io", "-c", "write -c -P 5 520M 32M", file)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	img, err := verify(t.Context(), file, "", func(string) {})
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Equal(t, int64(600*mib), img.Size())
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16*mib))
}
