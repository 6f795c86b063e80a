package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/netip"
	"net/url"

	"golang.org/x/crypto/ssh"
)

// A relay that listens can instead share one file. It asks the near end for that once, keeps it as it arrives, and
// serves it over HTTP. Each reader goes at its own pace, and none at all sets the pace of the upload.
const shareRequest = "share"

type shareArgs struct {
	Path string
	Size uint64
}

// ErrCannotShare is the answer of a relay from an earlier release.
var ErrCannotShare = errors.New("the relay can't share files")

// Share is the near end of a relay that shares a file.
type Share struct {
	inbound *Inbound
	path    string
}

// Share turns a listener that has no port yet into a Share. Nothing is sent until somebody fetches the file.
// If it fails, the listener is closed.
func (l *Inbound) Share(ctx context.Context, content *io.SectionReader) (*Share, error) {
	s := &Share{inbound: l, path: "/" + rand.Text()}
	_, err := l.ask(ctx, shareRequest, ssh.Marshal(shareArgs{s.path, uint64(content.Size())}))
	if err != nil {
		l.Close()
		if errors.Is(err, errUnknownRequest) {
			err = ErrCannotShare
		}
		return nil, err
	}
	go func() {
		if conn, err := l.Accept(); err == nil {
			pump(conn, content)
		}
	}()
	return s, nil
}

// URL is where the host can fetch the file. The ports are chosen as by OpenFor. With the query "probe", the answer
// is empty and comes at once.
func (s *Share) URL(ctx context.Context, host string, low, high uint16) (string, error) {
	at, err := s.inbound.OpenFor(ctx, host, low, high)
	if err != nil {
		return "", err
	}
	at = netip.AddrPortFrom(at.Addr().WithZone(""), at.Port())
	return (&url.URL{Scheme: "http", Host: at.String(), Path: s.path}).String(), nil
}

// Ended is closed once the far end has gone.
func (s *Share) Ended() <-chan struct{} { return s.inbound.Ended() }

// Close ends the far end, which frees its ports and its copy.
func (s *Share) Close() error { return s.inbound.Close() }
