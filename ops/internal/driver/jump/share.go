package jump

import (
	"context"
	"errors"
	"io"

	"github.com/rackhand/rackhand/ops/internal/driver/relay"
)

var forImages = relayUse{"an image", forMedia.args}

// Share has the jump host serve a file to the nodes, so that it crosses the link once. That ends when the link
// breaks, and takes one of the connection's sessions. The result is nil if the jump host is this machine.
func (l *Link) Share(ctx context.Context, content *io.SectionReader) (*relay.Share, error) {
	c, _, err := l.await(ctx, Patience)
	if c == nil {
		return nil, err
	}
	listener, err := startRelay(c, l.relayPath, forImages, relay.ConnectInbound)
	if err != nil {
		return nil, err
	}
	share, err := listener.Share(ctx, content)
	if errors.Is(err, relay.ErrCannotShare) {
		return nil, c.tooOld(forImages)
	}
	return share, err
}
