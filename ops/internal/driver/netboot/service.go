// Package netboot boots the nodes that hold a grant, and no others, over DHCP, TFTP and HTTP.
//
// Grants are in the store. One process on a host answers DHCP and TFTP for all of them, and each
// serves HTTP for its own, so that private keys stay where they were made.
package netboot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/process"
)

// Board is where processes share grants. Those of a dead process, and its lock, are gone.
type Board interface {
	AddGrant(ctx context.Context, g fleet.Grant, admit func(other fleet.Grant) error) error
	// Grants is never out of date as of the call, and cheap when many call at once.
	Grants(ctx context.Context, host string) ([]fleet.Grant, error)
	ChangeGrant(ctx context.Context, id string, change func(*fleet.Grant) bool) error
	ChangeGrants(ctx context.Context, host string, change func(*fleet.Grant) bool) error
	DropGrant(id string) error
	// LockNetboot returns a nil release if another holds the lock.
	LockNetboot(ctx context.Context, host string) (release func() error, err error)
	// NetbootLocked fails if the holder is suspended.
	NetbootLocked(ctx context.Context, host string) (bool, error)
}

const (
	pollEvery = 200 * time.Millisecond
	// handover is how long a port may be in use while nobody holds the lock. That is normal for a moment, because
	// rackhand binds the ports before it takes the lock.
	handover = 3 * time.Second
)

var errClosed = errors.New("the network boot was called off")

// Service is one process's part in network booting. It is safe for concurrent use.
type Service struct {
	inv   *inventory.Inventory
	board Board
	queue *Queue

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	life      sync.Mutex // held while listeners come and go
	users     int
	active    *activePeriod
	checked   time.Time
	checkedAs error

	mu     sync.Mutex
	grants map[string]*Grant // by ID
	tokens map[string]*Grant // the same, by token
	silent error             // why nobody answers DHCP and TFTP
}

// activePeriod holds what runs while this process has at least one grant open.
type activePeriod struct {
	site      listenConfig
	web       *web
	responder *responder // nil while another process answers
	end       context.CancelFunc
}

// New returns a service that does nothing until it is asked.
func New(inv *inventory.Inventory, board Board) *Service {
	ctx, cancel := context.WithCancel(context.Background())
	return &Service{
		inv: inv, board: board, queue: NewQueue(), ctx: ctx, cancel: cancel,
		grants: map[string]*Grant{}, tokens: map[string]*Grant{},
	}
}

// Admit waits until the service can take on another boot. See Queue.Admit.
func (s *Service) Admit(ctx context.Context, waiting func(why string)) (*Ticket, error) {
	return s.queue.Admit(ctx, waiting)
}

// Close withdraws every grant, and stops listening.
func (s *Service) Close() error {
	s.life.Lock()
	s.cancel()
	s.life.Unlock()
	var closing sync.WaitGroup
	for _, g := range s.open() {
		closing.Go(g.Close)
	}
	closing.Wait()
	s.running.Wait()
	return nil
}

func (s *Service) open() []*Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.grants))
}

// find returns the open grant with that ID or token, or nil.
func (s *Service) find(key string) *Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.grants[key], s.tokens[key])
}

// acquire returns once some process is answering DHCP and TFTP. If it succeeds, the caller must call release.
func (s *Service) acquire(ctx context.Context) (*activePeriod, error) {
	s.life.Lock()
	defer s.life.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	if s.active == nil {
		at, err := s.locate()
		if err != nil {
			return nil, err
		}
		w, err := s.serveHTTP(at)
		if err != nil {
			return nil, err
		}
		watching, end := context.WithCancel(s.ctx)
		period := &activePeriod{site: at, web: w, end: end}
		s.active = period
		s.running.Go(func() { s.watch(watching, period) })
		s.running.Go(func() { s.queue.delays.watchClock(watching) })
	}
	if err := retryWhileBusy(ctx, func() error { return s.ensureResponder(ctx, s.active) }); err != nil {
		s.stopIfIdle()
		return nil, err
	}
	s.users++
	s.running.Add(1)
	return s.active, nil
}

func (s *Service) release() {
	defer s.running.Done()
	s.life.Lock()
	defer s.life.Unlock()
	s.users--
	s.stopIfIdle()
}

func (s *Service) stopIfIdle() {
	if s.users > 0 {
		return
	}
	period := s.active
	s.active = nil
	period.end()
	if period.responder != nil {
		period.responder.stop()
	}
	period.web.stop()
}

// ensureResponder starts to answer DHCP and TFTP if nobody does. The ports are bound before the lock is taken,
// so that a lock always means that somebody answers.
func (s *Service) ensureResponder(ctx context.Context, period *activePeriod) error {
	if period.responder != nil {
		return nil
	}
	if held, err := s.board.NetbootLocked(ctx, period.site.host); held || err != nil {
		return err
	}
	ports, err := period.site.bind()
	if err != nil {
		return err
	}
	release, err := s.board.LockNetboot(ctx, period.site.host)
	if release == nil {
		ports.close()
		return err
	}
	period.responder = s.respond(period.site, ports, release)
	return nil
}

// watch takes over from a responder that has exited, and updates this process's grants from the store.
func (s *Service) watch(ctx context.Context, period *activePeriod) {
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		s.life.Lock()
		if ctx.Err() == nil {
			err := s.ensureResponder(ctx, period)
			s.mu.Lock()
			s.silent = err
			s.mu.Unlock()
			s.reportSuspension(err)
		}
		s.life.Unlock()
		_, _ = s.refresh(ctx, period.site.host, s.open()...) // the next tick tries again
	}
}

// reportSuspension warns at once that the responding process is suspended, since the nodes can still boot if it is
// resumed in time.
func (s *Service) reportSuspension(silent error) {
	if !isSuspension(silent) {
		return
	}
	for _, g := range s.open() {
		select {
		case <-g.booted: // it needs no more answers
		default:
			g.reportStage("waiting: " + silent.Error())
		}
	}
}

func isSuspension(err error) bool { return errors.As(err, new(*process.SuspendedError)) }

// refresh updates the grants from the store, and reports whether all are still there. If the store can't be read,
// they stay as they are.
func (s *Service) refresh(ctx context.Context, host string, grants ...*Grant) (inForce bool, _ error) {
	asOf := time.Now()
	stored, err := s.board.Grants(ctx, host)
	if err != nil {
		return false, err
	}
	byID := make(map[string]*Grant, len(grants))
	for _, g := range grants {
		byID[g.id] = g
	}
	// Each report is a commit, and those that are made together share one.
	var reporting sync.WaitGroup
	defer reporting.Wait()
	for _, other := range stored {
		// A caller with one grant is about to report its next stage, which must come after these.
		if g := byID[other.ID]; g != nil && (g.applyStored(other.Heard, asOf) || len(grants) == 1) {
			reporting.Go(func() { g.reportHeard(other.Heard) })
		}
		delete(byID, other.ID)
	}
	return len(byID) == 0, nil
}

// retryWhileBusy tries again while a port is busy, for as long as a handover may take.
func retryWhileBusy(ctx context.Context, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		if !errors.Is(err, syscall.EADDRINUSE) || time.Since(start) > handover {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery / 4):
		}
	}
}
