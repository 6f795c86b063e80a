package ipmi

import (
	"sync"
	"time"
)

// loginGuard stops all traffic to a BMC after a failed login, because more attempts might lock the account.
type loginGuard struct {
	mu     sync.Mutex
	reason error
	until  time.Time     // zero: until lifted
	wait   time.Duration // of the last back-off
}

// check returns why nothing may be sent now, or nil.
func (b *loginGuard) check() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.until.IsZero() || time.Now().Before(b.until) {
		return b.reason
	}
	return nil
}

// block stops traffic to the BMC until reset is called, and returns reason.
func (b *loginGuard) block(reason error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reason, b.until = reason, time.Time{}
	return reason
}

// backOff stops traffic to the BMC for twice as long as the last time, and returns reason.
func (b *loginGuard) backOff(reason error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wait = min(max(2*b.wait, firstBackOff), longestBackOff)
	b.reason, b.until = reason, time.Now().Add(b.wait)
	return reason
}

func (b *loginGuard) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reason, b.until, b.wait = nil, time.Time{}, 0
}
