package ops

import (
	"cmp"
	"context"
	"sync"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// certificatePins finds the certificates that trust --bmc has pinned.
type certificatePins struct {
	store *store.Store

	mu      sync.Mutex
	indexed *store.State
	byHost  map[string]fleet.CertificatePin
}

// lookUp gives the newest pin for a BMC's host and port, whichever record has it: nodes may share a BMC, and
// a renamed one is asked before its record has moved. A BMC at a new address keeps its node's pin.
func (p *certificatePins) lookUp(node, host string) string {
	state := p.store.Latest(context.Background())
	p.mu.Lock()
	defer p.mu.Unlock()
	if state != p.indexed {
		p.indexed, p.byHost = state, map[string]fleet.CertificatePin{}
		for _, record := range state.Nodes {
			if pin := record.BMCPin; pin.When.After(p.byHost[pin.Host].When) {
				p.byHost[pin.Host] = pin
			}
		}
	}
	return cmp.Or(p.byHost[host].Fingerprint, state.Nodes[node].BMCPin.Fingerprint)
}
