package redfish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// A disc is an image on a web server, which the BMC reads by ranges as the machine asks for them.
type disc struct {
	system *System
	url    string
}

// CD returns what the machine sees in its first virtual drive that holds anything.
func (y *System) CD() (*io.SectionReader, error) {
	images := y.Media()
	if len(images) == 0 {
		return nil, errors.New("the drive is empty")
	}
	size, err := y.open(images[0])
	return io.NewSectionReader(disc{y, images[0]}, 0, size), err
}

func (y *System) open(url string) (size int64, err error) {
	response, _, err := y.fetch(http.MethodHead, url, "")
	if err != nil {
		return 0, err
	}
	if response.StatusCode != http.StatusOK || response.ContentLength <= 0 {
		return 0, fmt.Errorf("the image's server says %s", response.Status)
	}
	return response.ContentLength, nil
}

func (d disc) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if !slices.Contains(d.system.Media(), d.url) {
		return 0, errors.New("the image has been ejected")
	}
	response, body, err := d.system.fetch(http.MethodGet, d.url,
		fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))
	if err != nil {
		return 0, err
	}
	if response.StatusCode != http.StatusPartialContent || len(body) != len(p) {
		return 0, fmt.Errorf("the image's server says %s, and sent %d of %d bytes", response.Status, len(body), len(p))
	}
	return copy(p, body), nil
}

// fetch returns the response with its body read and closed.
func (y *System) fetch(method, url, byteRange string) (_ http.Response, body []byte, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return http.Response{}, nil, err
	}
	server, err := netip.ParseAddr(request.URL.Hostname())
	if err != nil || !server.IsLoopback() || y.server.has(faultMediaNoRoute) {
		return http.Response{}, nil, fmt.Errorf("no route to %s", request.URL.Hostname())
	}
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	// A bare transport follows no redirect, which could lead out of the lab.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return http.Response{}, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return *response, body, err
}
