package relay

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/fleet"
)

// A spool is the far end of a Share.
type spool struct {
	Listener
	server *http.Server
	path   string
	size   int64
	file   *os.File
	start  func() // asks for the content, the first time

	mu      sync.Mutex
	arrived int64
	ended   bool
	changed chan struct{} // closed and replaced with each change of those two
	failure error         // why the file couldn't be kept
}

func newSpool(near ssh.Conn, args shareArgs) (*spool, error) {
	s := &spool{path: args.Path, size: int64(args.Size), changed: make(chan struct{})}
	var err error
	if s.file, err = spoolFile(args.Size); err != nil {
		return nil, err
	}
	s.start = sync.OnceFunc(func() { go s.receive(near) })
	s.Listener = Listen()
	s.server = &http.Server{
		Handler: s, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Second, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = s.server.Serve(s.Listener) }() // it returns when it is closed
	return s, nil
}

// spoolFile has no name, so it is gone however the relay ends. It isn't in /tmp, which is often memory.
func spoolFile(size uint64) (*os.File, error) {
	dir := cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	// Others work on a jump host too.
	if free := stat.Bavail * uint64(stat.Bsize); size > free/2 {
		return nil, fmt.Errorf("%s has %s free, and the file would take more than half of that",
			dir, fleet.Bytes(int64(free)))
	}
	f, err := os.CreateTemp(dir, "rackhand-relay-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

func (s *spool) receive(near ssh.Conn) {
	defer s.advance(0, true)
	channel, requests, err := near.OpenChannel(connChannel, nil)
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	_, _ = io.CopyN(s, channel, s.size) // readers learn of an error by the early end
}

func (s *spool) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if err != nil {
		s.mu.Lock()
		s.failure = fmt.Errorf("the file can't be kept: %w", err)
		s.mu.Unlock()
		_ = s.file.Truncate(0) // or else the disk stays full until the relay ends
		return 0, err
	}
	s.advance(int64(n), false)
	return n, nil
}

// OpenFor sends nobody to a file that will never be whole.
func (s *spool) OpenFor(ctx context.Context, host string, low, high uint16) (netip.AddrPort, error) {
	s.mu.Lock()
	failure := s.failure
	s.mu.Unlock()
	if failure != nil {
		return netip.AddrPort{}, failure
	}
	return s.Listener.OpenFor(ctx, host, low, high)
}

func (s *spool) advance(n int64, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrived, s.ended = s.arrived+n, ended
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns how much has arrived, once that is more than a reader has. It returns no more if none will come.
func (s *spool) await(ctx context.Context, has int64) int64 {
	for {
		s.mu.Lock()
		arrived, ended, changed := s.arrived, s.ended, s.changed
		s.mu.Unlock()
		if arrived > has || ended {
			return arrived
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return has
		}
	}
}

func (s *spool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(s.path)) != 1 {
		http.NotFound(w, r)
		return
	}
	if r.URL.RawQuery == "probe" {
		return
	}
	s.start()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(s.size, 10)) // so a reader can tell an early end
	for sent := int64(0); sent < s.size; {
		n, err := io.Copy(w, io.NewSectionReader(s.file, sent, s.await(r.Context(), sent)-sent))
		if n == 0 || err != nil {
			return
		}
		sent += n
	}
}

func (s *spool) Close() error {
	s.Listener.Close()
	s.server.Close()
	return s.file.Close()
}
