package ipmi

import (
	"context"
	"sync/atomic"
	"time"
)

// A RedfishProbe reports whether the host has a Redfish service.
type RedfishProbe func(ctx context.Context, host string, timeout time.Duration) bool

// UseRedfishProbe lets the error for a silent BMC say that it speaks Redfish. Many come with IPMI switched off.
// Call it before any other method.
func (n *Network) UseRedfishProbe(probe RedfishProbe) { n.probe = probe }

// A redfishHint is whether a BMC that has never answered IPMI answers Redfish.
type redfishHint struct {
	probe           RedfishProbe
	answered, found atomic.Bool
}

// lookForRedfish asks while a login is waiting, so that a dead BMC takes no longer for it.
func (c *controller) lookForRedfish(ctx context.Context) (stop func()) {
	h := &c.hint
	if h.probe == nil || c.udpPort != defaultPort || h.answered.Load() || h.found.Load() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(c.timeout/4, func() { h.found.Store(h.probe(ctx, c.host, c.timeout)) })
	return func() {
		timer.Stop()
		cancel()
	}
}

func (h *redfishHint) applies() bool { return h.found.Load() && !h.answered.Load() }
