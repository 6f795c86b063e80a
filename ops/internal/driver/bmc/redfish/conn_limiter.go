package redfish

import (
	"container/list"
	"context"
	"net/http"
	"sync"
)

// maxConnections leaves most of the usual 1,024 open files to SSH and IPMI.
const maxConnections = 256

// connLimiter limits the connections to all BMCs, whether in use or idle. Each service has at most one.
type connLimiter struct {
	inUse chan struct{}

	mu   sync.Mutex
	idle list.List // of *http.Client, the longest unused first
	kept map[*http.Client]*list.Element
}

func newConnLimiter(count int) *connLimiter {
	return &connLimiter{inUse: make(chan struct{}, count), kept: map[*http.Client]*list.Element{}}
}

// acquire waits until the client may have a connection, closing the longest unused if need be.
func (p *connLimiter) acquire(ctx context.Context, client *http.Client) (release func(), err error) {
	select {
	case p.inUse <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if own := p.kept[client]; own != nil {
		p.idle.Remove(own)
		delete(p.kept, client)
	}
	for p.idle.Len()+len(p.inUse) > cap(p.inUse) {
		oldest := p.idle.Remove(p.idle.Front()).(*http.Client)
		delete(p.kept, oldest)
		oldest.CloseIdleConnections()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.kept[client] = p.idle.PushBack(client)
		<-p.inUse
	}, nil
}
