package ssh

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func downloads(t *testing.T, tg target) {
	h, c := connect(t, tg.node(t))
	large := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	// The wrapper's notes start with \x1e.
	for name, content := range map[string][]byte{
		"-large": large, "empty": nil, "it's $(touch ran)\n*": []byte("a\r\n\x00\x1e"),
	} {
		require.NoError(t, os.WriteFile(tg.path(name), content, 0o644))
		var got bytes.Buffer
		size, err := Download(t.Context(), h, name, &got)
		require.NoError(t, err)
		assert.EqualValues(t, len(content), size)
		assert.True(t, bytes.Equal(content, got.Bytes()), name)
	}
	assert.NoFileExists(t, tg.path("ran"))
	for path, why := range map[string]string{"nothing": "no such file", "~": "not a regular file"} {
		_, err := Download(t.Context(), h, path, new(bytes.Buffer))
		assert.ErrorContains(t, err, why)
	}

	full := errors.New("the disk is full")
	_, err := Download(t.Context(), h, "-large", writerFunc(func([]byte) (int, error) { return 0, full }))
	require.ErrorIs(t, err, full)
	_, err = Download(t.Context(), h, "-large", writerFunc(func(p []byte) (int, error) { c.cut(); return len(p), nil }))
	assert.ErrorIs(t, err, errLost)
}

func targets(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	require.NoError(t, h.Run(t.Context(), Command{Script: "mkdir box; touch box/old; chmod 640 box/old"}))
	for _, c := range []struct {
		to, name, want string
		mode           fs.FileMode
	}{
		{"box", "old", "box/old", 0o640}, {"box/old", "x", "box/old", 0o640}, {"~/box/", "old", "~/box/old", 0o640},
		{"box", "new", "box/new", 0}, {"no/box/", "new", "no/box/new", 0}, {"~", "-new", "~/-new", 0},
	} {
		got, err := FindTarget(t.Context(), h, c.to, c.name)
		require.NoError(t, err)
		assert.Equal(t, Target{Path: c.want, Exists: c.mode != 0, Mode: c.mode, Owner: got.Owner}, got)
		assert.Equal(t, got.Exists, got.Owner != "")
	}
}

func TestParseMode(t *testing.T) {
	for letters, want := range map[string]fs.FileMode{
		"rw-r-----": 0o640, "rwsr-xr-x": 0o4755, "rw-r-Sr--": 0o2644, "rwxrwxrwt": 0o1777, "---------": 0,
	} {
		assert.Equal(t, want, parseMode(letters), letters)
	}
}
