package bmc

import (
	"time"

	"github.com/bougou/go-ipmi/pkg/types"
)

// RestartTime is how long a BMC is away when it restarts.
const RestartTime = 5 * time.Second

// Restart makes the BMC go away for a while, and forget its sessions. That ends a hang.
func (b *BMC) Restart() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.faults[faultIgnoreReset] {
		return
	}
	b.backAt, b.faults[faultHung] = time.Now().Add(RestartTime), false
	for id := range b.sessions {
		_ = b.core.Sessions.Close(id) // it may have ended already
	}
}

// coldReset's reply is never sent by a BMC that obeys, as on many real ones.
func (b *BMC) coldReset([]byte) ([]byte, types.CompletionCode) {
	b.Restart()
	return nil, types.CodeOK
}

func (b *BMC) away() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.faults[faultDead] || b.faults[faultHung] || time.Now().Before(b.backAt)
}
