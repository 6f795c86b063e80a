package disk

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func emptyCache(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
}

func packs(t *testing.T) []string {
	files, err := filepath.Glob(packFolder() + "/*")
	require.NoError(t, err)
	return files
}

// openAnew is another run's Open. It returns all of the raw image as nodes would get it, and whether it was checked.
func openAnew(t *testing.T, file, sum string) (content []byte, checked bool, err error) {
	img, err := newImages(t).Open(t.Context(), &inventory.Image{Source: file, SHA256: sum},
		func(text string) { checked = checked || text == "checking the image" })
	if err != nil {
		return nil, checked, err
	}
	parts, err := img.read(t.Context(), []span{{0, img.Size()}})
	require.NoError(t, err)
	return parts[0], checked, nil
}

func TestAContentIsCheckedOnce(t *testing.T) {
	emptyCache(t)
	data := mbrImage(3 * mib)
	file := save(t, data)
	opens := func(file string, wantCheck bool, why string) {
		t.Helper()
		content, checked, err := openAnew(t, file, "")
		require.NoError(t, err, why)
		assert.Equal(t, wantCheck, checked, why)
		assert.True(t, bytes.Equal(data, content), why)
	}
	opens(file, true, "at first")
	opens(file, false, "in the next run")

	holes := save(t, data[:512])
	require.NoError(t, os.Truncate(holes, 3*mib))
	overwrite(t, holes, mib, data[mib:][:2000])
	overwrite(t, holes, 2*mib, data[2*mib:][:2000])
	opens(holes, false, "a sparse copy")

	for _, at := range []int64{100, mib + 5, 2*mib + mib/2, 3*mib - 1} {
		changeQuietly(t, holes, at, "x")
		data[at] = 'x'
		opens(holes, true, "changed, with its size and time kept")
	}

	// That a content has passed says nothing of its sum.
	_, _, err := openAnew(t, holes, sumOf(nil))
	require.ErrorIs(t, err, errSum)
	_, _, err = openAnew(t, holes, sumOf(data))
	require.NoError(t, err)
	changeQuietly(t, holes, 100, "y")
	_, _, err = openAnew(t, holes, sumOf(data))
	require.ErrorIs(t, err, errSum)
	assert.Len(t, packs(t), 6, "what failed its check leaves nothing")
}

func TestAFileThatChangesDuringItsCheckIsNotKept(t *testing.T) {
	emptyCache(t)
	file := save(t, mbrImage(2*mib))
	_, err := verify(t.Context(), file, "", func(text string) {
		if text == "checking the image" {
			changeQuietly(t, file, mib, "other")
		}
	})
	require.ErrorIs(t, err, errChanged)
	assert.Empty(t, packs(t))
}

func TestADamagedPackIsMadeAgain(t *testing.T) {
	emptyCache(t)
	_, _, err := openAnew(t, save(t, gptImage(3*mib, 512)), "")
	require.NoError(t, err)
	another := load(t, packs(t)[0])
	require.NoError(t, os.Remove(packs(t)[0]))
	data := mbrImage(3 * mib)
	file := save(t, data)
	_, _, err = openAnew(t, file, "")
	require.NoError(t, err)
	good := load(t, packs(t)[0])
	flipped := slices.Clone(good)
	flipped[100]++
	for i, bad := range [][]byte{nil, good[:len(good)-1], flipped, another} {
		require.NoError(t, os.WriteFile(packs(t)[0], bad, 0o600))
		content, checked, err := openAnew(t, file, "")
		require.NoError(t, err)
		assert.True(t, checked && bytes.Equal(data, content), i)
	}
}

func TestAnImageOpensWithoutACache(t *testing.T) {
	data, temp := mbrImage(2*mib), t.TempDir()
	file := save(t, data)
	t.Setenv("HOME", file)
	t.Setenv("XDG_CACHE_HOME", file)
	t.Setenv("TMPDIR", temp)
	content, _, err := openAnew(t, file, "")
	require.NoError(t, err)
	assert.True(t, bytes.Equal(data, content))
	require.NoError(t, os.Remove(temp), "it is empty")
	_, _, err = openAnew(t, file, "")
	assert.ErrorContains(t, err, "its checked copy can't be kept")
}

func TestOldPacksAreRemoved(t *testing.T) {
	for limit, want := range map[int64][]string{
		100: {"new", unfinished + "now", "recent"}, 25: {"new", unfinished + "now"},
	} {
		dir := t.TempDir()
		for name, age := range map[string]time.Duration{
			unfinished + "now": 0, "new": time.Minute, unfinished + "killed": 2 * time.Hour, "recent": 24 * time.Hour,
			"unused": packLifetime + time.Hour,
		} {
			require.NoError(t, os.WriteFile(dir+"/"+name, make([]byte, 10), 0o600))
			require.NoError(t, os.Chtimes(dir+"/"+name, time.Time{}, time.Now().Add(-age)))
		}
		removeOldPacks(dir, limit)
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		var left []string
		for _, entry := range entries {
			left = append(left, entry.Name())
		}
		assert.Equal(t, want, left)
	}
}

func TestAFullCacheIsNamedAndKeepsNothing(t *testing.T) {
	emptyCache(t)
	m, image := newImages(t), &inventory.Image{Source: save(t, noisyImage(mbrImage(6*mib)))}
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 * mib, Max: usual.Max}))
	err := m.Check(t.Context(), image)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	assert.ErrorContains(t, err, "its checked copy can't be kept")
	assert.Empty(t, packs(t))
	assert.NoError(t, m.Check(t.Context(), image), "once there is room")
}

func TestADownloadWithADamagedHeaderIsFetchedAgain(t *testing.T) {
	emptyCache(t)
	data := mbrImage(2 * mib)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }))
	defer server.Close()
	image := &inventory.Image{Source: server.URL, SHA256: sumOf(data)}
	file, err := cachePath(image)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte(qcow2Magic), 0o600))
	_, err = newImages(t).Open(t.Context(), image, nil)
	assert.NoError(t, err)
}
