package output

import (
	"strings"
	"sync"
)

// MaxBacklog is how many bytes may wait for a slow reader before expendable text is dropped.
const MaxBacklog = 16 << 20

// Spool prints in order and in the background, so that a slow reader never holds up a run.
// The zero value is ready for use.
type Spool struct {
	mu      sync.Mutex
	queue   []spooled
	backlog int
	idle    chan struct{} // closed when the queue has been written; nil if it has been
}

type spooled struct {
	to   *Stream
	text string
}

// Add queues text, and never waits for the reader.
func (s *Spool) Add(to *Stream, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, spooled{to, text})
	s.backlog += len(text)
	if s.idle == nil {
		s.idle = make(chan struct{})
		go s.write()
	}
}

// Full reports whether more than MaxBacklog bytes are waiting.
func (s *Spool) Full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog > MaxBacklog
}

func (s *Spool) write() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		// What has piled up for one stream goes in one write.
		to, text := s.queue[0].to, new(strings.Builder)
		for ; len(s.queue) > 0 && s.queue[0].to == to && text.Len() < 64<<10; s.queue = s.queue[1:] {
			text.WriteString(s.queue[0].text)
		}
		s.mu.Unlock()
		to.Print(text.String())
		s.mu.Lock()
		s.backlog -= text.Len()
	}
	close(s.idle)
	s.queue, s.idle = nil, nil
}

// Drain waits until all has been written.
func (s *Spool) Drain() {
	s.mu.Lock()
	idle := s.idle
	s.mu.Unlock()
	if idle != nil {
		<-idle
	}
}
