// Package kubernetes creates a Kubernetes cluster with kubeadm, joins nodes to one, drains them and removes them.
// It speaks the API's JSON itself, and reads only the fields that it needs.
package kubernetes

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	readTimeout = 5 * time.Second  // the cost of a cluster that is silent
	listTimeout = 30 * time.Second // for a server that has begun to answer
	hedgeDelay  = 250 * time.Millisecond
	firstPause  = 100 * time.Millisecond
	longPause   = 2 * time.Second
)

type driver struct {
	config *inventory.Cluster
	dialer dial.Dialer

	mu        sync.Mutex
	client    *client
	last      cluster.Known // for the calls that are handed none
	preferred string        // the server that answered last
	port      string        // of the API servers themselves, once known
}

var (
	_ cluster.Drainer     = (*driver)(nil)
	_ cluster.SelfChecker = (*driver)(nil)
)

// New returns the driver of one cluster. It does no I/O.
func New(c *inventory.Cluster, d dial.Dialer) cluster.Driver { return &driver{config: c, dialer: d} }

func (d *driver) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.client != nil {
		d.client.close()
	}
	return nil
}

func (d *driver) lastKnown() cluster.Known {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last
}

// Serves always returns "", because a kubelet doesn't tell callers its cluster. Stop checks the node's CA instead.
func (d *driver) Serves(context.Context, string) (string, error) { return "", nil }

// Start has nothing to do: a kubelet starts with its machine.
func (d *driver) Start(context.Context, cluster.Known, cluster.Node) error { return nil }

// noRetry marks an error that retry must return at once, even if it is transient.
type noRetry struct{ error }

func (h noRetry) Unwrap() error { return h.error }

func transientf(format string, args ...any) error {
	return fault.Errorf(fault.Transient, format, args...)
}

// retry calls try until it succeeds, fails permanently, or runs out of time. Each attempt gets a server that has just
// answered for the cluster. A wait of more than a second is explained through progress.
func (d *driver) retry(ctx context.Context, known cluster.Known, progress func(string), try func(server) error) error {
	began, said := time.Now(), ""
	var last error
	for pause := firstPause; ; pause = min(pause*3/2, longPause) {
		s, err := firstAnswer(ctx, d, known, func(_ context.Context, s server) (server, error) { return s, nil })
		if err == nil {
			known.ID = s.clusterID
			err = try(s)
		}
		if err == nil {
			return nil
		}
		if _, silent := errors.AsType[unanswered](err); silent {
			d.demote(known, s.url)
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if _, stop := errors.AsType[noRetry](err); ctx.Err() == nil && (stop || fault.KindOf(err) != fault.Transient) {
			return err
		}
		if text := last.Error(); progress != nil && text != said && time.Since(began) > time.Second {
			said = text
			progress("waiting: " + text)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return transientf("%w (%w)", last, dial.Stopped(ctx))
		}
	}
}
