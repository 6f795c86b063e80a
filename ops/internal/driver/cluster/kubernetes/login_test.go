package kubernetes

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/internal/prompt"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

func openClient(t *testing.T, cluster, user string) *client {
	file := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(file, []byte(configWith(cluster, user)), 0o600))
	d := &driver{config: &inventory.Cluster{Kubeconfig: file}, dialer: &dial.Direct{}}
	t.Cleanup(func() { d.Close() })
	c, err := d.open()
	require.NoError(t, err)
	return c
}

func TestAPluginsLoginPageIsShownWhileItWaits(t *testing.T) {
	screen, stderr, err := os.Pipe()
	require.NoError(t, err)
	defer func(old *os.File) { os.Stderr = old }(os.Stderr)
	os.Stderr = stderr
	givenBack := make(chan struct{})
	defer prompt.Use(func(ask func()) { ask(); close(givenBack) })()

	visited := filepath.Join(t.TempDir(), "visited")
	script := `echo "Open https://login.example" >&2; until [ -e "$0" ]; do sleep 0.05; done; echo '{"status": {"token": "t"}}'`
	c := openClient(t, someServer, fmt.Sprintf("exec: {command: sh, args: [-c, %q, %q]}", script, visited))
	go func() {
		line, _ := bufio.NewReader(screen).ReadString('\n')
		assert.Equal(t, "Open https://login.example\n", line)
		assert.NoError(t, os.WriteFile(visited, nil, 0o600))
	}()
	token, err := c.token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "t", token)
	<-givenBack
}

func TestARequestIsRepeatedAfterRetryAfter(t *testing.T) {
	var requests atomic.Int32
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "1")
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		} else if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}))
	defer api.Close()
	s := server{
		client: openClient(t, fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", api.URL), "token: t"), url: api.URL,
	}
	_, err := s.send(t.Context(), http.MethodGet, "/", nil)
	require.NoError(t, err)
	_, err = s.send(t.Context(), http.MethodPost, "/", nil)
	require.Error(t, err)
	assert.EqualValues(t, 3, requests.Load(), "a change that may have been made is not repeated")
}
