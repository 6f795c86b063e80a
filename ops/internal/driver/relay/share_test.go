package relay

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func startFarEnd(t *testing.T) *Inbound {
	farIn, nearOut := io.Pipe()
	nearIn, farOut := io.Pipe()
	go func() {
		defer farOut.Close()
		_ = ServeInbound(t.Context(), farIn, farOut)
	}()
	l, err := ConnectInbound(nearIn, nearOut)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// source counts what is read of it. What lies past its first MiB waits for the gate.
type source struct {
	*bytes.Reader
	read atomic.Int64
	gate chan struct{}
}

func (s *source) ReadAt(p []byte, at int64) (int, error) {
	if at >= 1<<20 {
		<-s.gate
	}
	n, err := s.Reader.ReadAt(p, at)
	s.read.Add(int64(n))
	return n, err
}

func startShare(t *testing.T, data []byte, size int) (*Share, string, *source) {
	s := &source{Reader: bytes.NewReader(data), gate: make(chan struct{})}
	share, err := startFarEnd(t).Share(t.Context(), io.NewSectionReader(s, 0, int64(size)))
	require.NoError(t, err)
	url, err := share.URL(t.Context(), "127.0.0.1", 0, 0)
	require.NoError(t, err)
	return share, url, s
}

// A reply has a body that is closed when the test ends.
type reply struct {
	StatusCode int
	Body       io.ReadCloser
}

func request(t *testing.T, method, url string) reply {
	r, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return reply{response.StatusCode, response.Body}
}

func TestASharedFileCrossesOnceAndNoReaderWaitsForAnother(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	data := bytes.Repeat([]byte("0123456789abcdef"), 1<<20)
	share, url, source := startShare(t, data, len(data))
	assert.Equal(t, http.StatusOK, request(t, "GET", url+"?probe").StatusCode)
	assert.Equal(t, http.StatusNotFound, request(t, "GET", url[:len(url)-1]).StatusCode)
	assert.Equal(t, http.StatusNotFound, request(t, "PUT", url).StatusCode)
	assert.Zero(t, source.read.Load(), "nobody has asked for it yet")

	// All three have their answers while the file is still on its way.
	dead, stalled, quick := request(t, "GET", url), request(t, "GET", url), request(t, "GET", url)
	dead.Body.Close()
	close(source.gate)
	for _, response := range []reply{quick, request(t, "GET", url), stalled} {
		got, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(data, got))
	}
	assert.EqualValues(t, len(data), source.read.Load())

	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left, "even a relay that is killed leaves nothing")
	require.NoError(t, share.Close())
	<-share.Ended()
}

func TestReadersLearnThatASharedFileWasCutOff(t *testing.T) {
	_, url, _ := startShare(t, make([]byte, 100_000), 200_000)
	for range 2 {
		_, err := io.ReadAll(request(t, "GET", url).Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}

func TestWhatARelayCannotShare(t *testing.T) {
	_, err := startFarEnd(t).Share(t.Context(), io.NewSectionReader(nil, 0, 1<<60))
	require.ErrorContains(t, err, "more than half")

	// One that forwards refuses as an earlier release does.
	l := startFarEnd(t)
	_, err = l.OpenFor(t.Context(), "127.0.0.1", 0, 0)
	require.NoError(t, err)
	_, err = l.Share(t.Context(), io.NewSectionReader(nil, 0, 1))
	assert.ErrorIs(t, err, ErrCannotShare)
}
