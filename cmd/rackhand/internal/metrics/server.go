package metrics

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"
)

// Listen takes PORT or HOST:PORT. With no host it is loopback, since the metrics are served with no login.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "", address
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("%q is not a port or HOST:PORT, such as 9731 or 0.0.0.0:9731", address)
	}
	return net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
}

// Serve answers scrapes from the latest reading, until ctx ends.
func Serve(ctx context.Context, listener net.Listener, latest func() Reading) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		if Write(w, latest(), time.Now()) != nil {
			panic(http.ErrAbortHandler) // breaks the connection, so that a part isn't taken for the whole
		}
	})
	mux.Handle("GET /{$}", http.RedirectHandler("metrics", http.StatusFound))
	server := &http.Server{
		Handler: mux, ErrorLog: log.New(io.Discard, "", 0),
		ReadTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 10 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(listener)
	return cmp.Or(ctx.Err(), err)
}
