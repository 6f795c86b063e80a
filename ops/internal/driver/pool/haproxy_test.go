package pool_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const proxyKeys = "driver: haproxy, backend: api, socket: %q"

// serveLines answers one line a connection, one connection at a time, and returns its address.
func serveLines(t *testing.T, answer func(line string) string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			line, _ := bufio.NewReader(conn).ReadString('\n')
			_, _ = io.WriteString(conn, answer(strings.TrimSpace(line)))
			conn.Close()
		}
	}()
	return l.Addr().String()
}

// backend imitates as much of the runtime API as the conformance suite needs.
type backend [][]string // name, address, admin state

func (b *backend) answer(line string) (text string) {
	words := strings.Fields(strings.Replace(line, "api/", "", 1))
	switch {
	case line == "show cli level":
		text = "admin\n"
	case line == "show servers state api":
		text = "1\n# be_id srv_name srv_addr srv_admin_state\n"
		for _, s := range *b {
			text += "3 " + strings.Join(s, " ") + "\n"
		}
	case line == "show stat 3 4 -1":
		text = "# svname,qcur,scur,\n"
		for _, s := range *b {
			text += s[0] + ",0,0,\n"
		}
	case strings.HasPrefix(line, "add server"):
		*b, text = append(*b, []string{words[2], strings.TrimSuffix(words[3], ":80"), "1"}), "New server registered.\n"
	case strings.HasPrefix(line, "set server"):
		i := slices.IndexFunc(*b, func(s []string) bool { return s[0] == words[2] })
		(*b)[i][2] = map[string]string{"ready": "0", "maint": "1", "drain": "8"}[words[4]]
	default:
		text = "Unknown command.\n"
	}
	return text + "\n"
}

func TestHAProxyConforms(t *testing.T) {
	t.Parallel()
	s, socket := here(t), serveLines(t, new(backend).answer)
	conform(t, 0, func() pool.Driver { return s.open(proxyKeys+", port: 80", socket) })
}

func TestHAProxyIsSentOnlyPlainWords(t *testing.T) {
	t.Parallel()
	d := here(t).open(proxyKeys+", port: 80", serveLines(t, new(backend).answer))
	for _, text := range []string{"a;show info", "a\nshow info", "a b", `a\`, "a/b", "<<", "fe80::1%a;b", ""} {
		assert.Error(t, d.Add(t.Context(), pool.Server{Name: text, Address: web1.Address}), text)
		assert.Error(t, d.Add(t.Context(), pool.Server{Name: "web1", Address: text}), text)
	}
	entries, err := d.List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestHAProxyIsNotTakenAtItsWord(t *testing.T) {
	t.Parallel()
	s, b := here(t), &backend{{"web1", web1.Address, "0"}, {"web2", web2.Address, "1"}, {"web6", web6.Address, "8"}}
	deaf := s.open(proxyKeys, serveLines(t, func(line string) string {
		if strings.HasPrefix(line, "set ") {
			return "\n"
		}
		return b.answer(line)
	}))
	fails(t, deaf.Withdraw(t.Context(), web1), fault.Transient, "back in the pool")
	fails(t, deaf.Add(t.Context(), web2), fault.Permanent, "no ready server")
	fails(t, deaf.Settle(t.Context(), web6, quiet), fault.Permanent, "not in maintenance")

	cut := s.open(proxyKeys, serveLines(t, func(line string) string { return strings.SplitAfter(b.answer(line), "state\n")[0] }))
	fails(t, cut.Withdraw(t.Context(), web1), fault.Transient, "hung up early")
}

func TestSilenceIsPassing(t *testing.T) {
	t.Parallel()
	s := here(t)
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	for _, keys := range []string{
		fmt.Sprintf(proxyKeys, mute.Addr()), dnsKeys(mute.Addr().String(), "api.dc1.example", "rackhand", secret),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := s.open("%s", keys).List(ctx)
		cancel()
		fails(t, err, fault.Transient, "no answer from "+mute.Addr().String())
	}
}
