// Package etcd creates an etcd cluster, reads it and changes its members. It speaks to each member directly: a balancer
// would hide which one answered, and would wait for members that are down.
package etcd

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	readTimeout   = 2 * time.Second  // the cost of a silent member
	changeTimeout = 10 * time.Second // longer than etcd's own time-out for a proposal
	hedgeDelay    = 100 * time.Millisecond
	retryInterval = 150 * time.Millisecond
	// portTimeout is how long a port may take to open after start, or to close after stop.
	portTimeout = 20 * time.Second
)

type driver struct {
	config      *inventory.Cluster
	dialer      dial.Dialer
	portTimeout time.Duration
	joining     chan struct{}          // held for a whole join, as etcd takes one learner at a time
	token       atomic.Pointer[string] // of the last login
	loginOf     atomic.Pointer[string] // the ID of the cluster that gave it
	image       string                 // of etcd's static pod, if it is one

	mu          sync.Mutex
	connections map[string]*connection // by endpoint; nil once closed
	leader      string                 // the endpoint that led when last seen
}

// New returns the driver of one cluster. It does no I/O.
func New(c *inventory.Cluster, d dial.Dialer) cluster.Driver { return newDriver(c, d) }

func newDriver(c *inventory.Cluster, d dial.Dialer) *driver {
	return &driver{
		config: c, dialer: d, portTimeout: portTimeout, joining: make(chan struct{}, 1),
		connections: map[string]*connection{},
	}
}

func (d *driver) Close() error {
	d.mu.Lock()
	links := d.connections
	d.connections = nil
	d.mu.Unlock()
	for _, l := range links {
		l.close()
	}
	return nil
}

func (d *driver) Serves(ctx context.Context, address string) (string, error) {
	status, err := d.status(ctx, d.endpoint(address))
	if refused(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return formatID(status.GetHeader().GetClusterId()), nil
}

func (d *driver) endpoint(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(d.config.ClientPort))
}

func (d *driver) peerEndpoint(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(d.config.PeerPort))
}

func (d *driver) url(endpoint string) string {
	if d.config.TLS != nil {
		return "https://" + endpoint
	}
	return "http://" + endpoint
}

// formatID spells an ID as etcdctl does.
func formatID(id uint64) string { return strconv.FormatUint(id, 16) }

// noRetry marks an error that retry must return at once, even if it is transient.
type noRetry struct{ error }

func (f noRetry) Unwrap() error { return f.error }

// retry calls try until it succeeds, fails permanently, or runs out of time. A wait of more than a second is explained
// through progress, once for each reason.
func retry(ctx context.Context, progress func(string), try func() error) error {
	began, said := time.Now(), map[string]bool{}
	var last error
	for {
		err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			if _, ok := errors.AsType[noRetry](err); ok || fault.KindOf(err) != fault.Transient {
				return err
			}
			last = err
			if text := err.Error(); progress != nil && !said[text] && time.Since(began) > time.Second {
				said[text] = true
				progress("waiting: " + text)
			}
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			if last == nil {
				last = err
			}
			return fault.Errorf(fault.Transient, "%w (%w)", last, dial.Stopped(ctx))
		}
	}
}

func report(progress func(string), text string) {
	if progress != nil {
		progress(text)
	}
}
