package firmware

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const maxFile = 64 << 20

func (b *boot) fetch(ctx context.Context, u *url.URL) ([]byte, error) {
	server, err := netip.ParseAddr(u.Hostname())
	if err == nil {
		err = onLoopback(server)
	}
	switch {
	case err != nil:
		return nil, err
	case u.Scheme == "tftp":
		return b.tftp(ctx, server, strings.TrimPrefix(u.Path, "/"))
	case u.Scheme != "http":
		return nil, fmt.Errorf("%s is not supported", u.Scheme)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "iPXE/1.21.1")
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: b.Address.Addr().AsSlice()}}
	// A bare transport follows no redirect, which could lead out of the lab.
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %s", response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxFile))
}
