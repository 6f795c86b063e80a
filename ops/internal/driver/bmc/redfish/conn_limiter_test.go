package redfish

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

type countingDialer struct {
	dial.Direct
	open atomic.Int32
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func (d *countingDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := d.Direct.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.open.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { d.open.Add(-1) })}, nil
}

func TestManyBMCsShareFewConnections(t *testing.T) {
	const places = 4
	dialer := &countingDialer{}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		assert.LessOrEqual(t, int(dialer.open.Load()), places)
	}))
	defer server.Close()
	shared := newConnLimiter(places)
	var wg sync.WaitGroup
	for range 50 {
		s := newService(t.Context(), dialer, shared, serviceKey{scheme: "http", host: server.Listener.Addr().String()})
		wg.Go(func() {
			for range 3 {
				_, err := s.exchange(t.Context(), limits{time.Minute, time.Minute}, request{method: http.MethodGet, path: "/"})
				assert.NoError(t, err)
			}
		})
	}
	wg.Wait()
	require.Positive(t, dialer.open.Load(), "some are kept")
}
