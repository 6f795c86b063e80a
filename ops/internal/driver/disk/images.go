package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// Images checks and fetches images, once for all the nodes that use them. Many goroutines may share it.
type Images struct {
	client *http.Client
	stall  time.Duration // how long a server may send nothing
	shares *shares

	mu      sync.Mutex
	sources map[[2]string]*source
}

// source is what is known of one image.
type source struct {
	shares *shares
	busy   chan struct{} // held while working on it, so that the others share the result

	seen  fs.FileInfo // the file that image and err are about
	image *Image
	err   error

	asking chan struct{} // the same for probes, which must not wait for a download
	asked  time.Time
	answer error
}

// NewImages returns an Images that downloads through d.
func NewImages(d dial.Dialer) *Images {
	// The sum is of the file as it is, so the transport must not decompress it.
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: d.DialContext, DisableCompression: true, DisableKeepAlives: true,
	}
	return &Images{client: &http.Client{Transport: transport}, stall: time.Minute, sources: map[[2]string]*source{}}
}

// Close frees its connections, and ends its relays.
func (m *Images) Close() error {
	m.client.CloseIdleConnections()
	if m.shares != nil {
		m.shares.close()
	}
	return nil
}

func (m *Images) source(image *inventory.Image) *source {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := [2]string{image.Source, image.SHA256}
	if m.sources[key] == nil {
		m.sources[key] = &source{shares: m.shares, busy: make(chan struct{}, 1), asking: make(chan struct{}, 1)}
	}
	return m.sources[key]
}

func take(ctx context.Context, slot chan struct{}) error {
	select {
	case slot <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isURL(image *inventory.Image) bool {
	return strings.Contains(image.Source, "://") && image.Source[0] != '/'
}

// imageError says which image an error is about. A URL's login and query may be secrets.
func imageError(image *inventory.Image, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("image %s: %w", display(image), err)
}

func display(image *inventory.Image) string {
	if !isURL(image) {
		return image.Source
	}
	u, err := url.Parse(image.Source)
	if err != nil {
		return "URL"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// Check is the preflight. It verifies all of a file, but only asks whether a URL answers.
func (m *Images) Check(ctx context.Context, image *inventory.Image) error {
	if isURL(image) {
		return imageError(image, m.probeURL(ctx, image))
	}
	_, err := m.Open(ctx, image, nil)
	return err
}

// Open returns the verified image, downloading it if need be. It tells say, which may be nil, of work that takes time.
func (m *Images) Open(ctx context.Context, image *inventory.Image, say func(string)) (img *Image, err error) {
	if say == nil {
		say = func(string) {}
	}
	s := m.source(image)
	if len(s.busy) > 0 {
		say("waiting for " + display(image))
	}
	if err := take(ctx, s.busy); err != nil {
		return nil, imageError(image, err)
	}
	defer func() { <-s.busy }()
	if isURL(image) {
		img, err = m.fetch(ctx, s, image, say)
	} else {
		img, err = s.verified(ctx, image.Source, image.SHA256, say)
	}
	return img, imageError(image, err)
}

// verified remembers its verdict, good or bad, while the file is unchanged.
func (s *source) verified(ctx context.Context, path, sum string, say func(string)) (*Image, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	if !unchanged(s.seen, info) || s.image != nil && s.image.stale.Load() {
		img, err := verify(ctx, path, sum, say)
		if _, unread := errors.AsType[*fs.PathError](err); err != nil && (unread || ctx.Err() != nil) {
			return nil, err
		}
		if err != nil {
			img = nil
		} else {
			img.shares = s.shares
		}
		s.seen, s.image, s.err = info, img, err
	}
	return s.image, s.err
}
