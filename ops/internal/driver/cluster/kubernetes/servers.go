package kubernetes

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// urls lists the ways to the API: the kubeconfig's, and each control-plane node's own. The last to answer is first.
func (d *driver) urls(c *client, known cluster.Known) []string {
	urls := []string{c.Server}
	add := func(endpoint string) {
		// Only the cluster's own CA can vouch for an address that the kubeconfig doesn't name.
		if url := "https://" + endpoint; endpoint != "" && c.ca != nil && !slices.Contains(urls, url) {
			urls = append(urls, url)
		}
	}
	for _, m := range known.Members {
		add(m.Endpoint)
	}
	if len(known.Members) == 0 {
		for _, address := range known.Voters {
			add(net.JoinHostPort(address, d.apiPort(c)))
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := max(slices.Index(urls, d.preferred), 0)
	return slices.Concat(urls[i:], urls[:i])
}

func (d *driver) apiPort(c *client) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.port != "":
		return d.port
	case c.url.Port() != "":
		return c.url.Port()
	}
	return "443"
}

// demote sends a server that failed to the back of the line.
func (d *driver) demote(known cluster.Known, url string) {
	c, err := d.open()
	if err != nil {
		return
	}
	if urls := d.urls(c, known); len(urls) > 1 && urls[0] == url {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.preferred = urls[1]
	}
}

// firstAnswer sends a read to one server after another, without waiting for a slow one, and returns the first answer. A
// dead server therefore can't hold up the caller.
func firstAnswer[T any](
	ctx context.Context, d *driver, known cluster.Known, read func(context.Context, server) (T, error),
) (none T, _ error) {
	c, err := d.open()
	if err != nil {
		return none, err
	}
	if _, err := c.token(ctx); err != nil { // a plugin's time is not the servers'
		return none, err
	}
	type result struct {
		url   string
		value T
		err   error
	}
	urls := d.urls(c, known)
	results := make(chan result, len(urls))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var failure error
	for started, ended := 0, 0; ended < len(urls); {
		var hedge <-chan time.Time
		if started < len(urls) {
			go func(s server) {
				r := result{url: s.url}
				r.err = s.identify(ctx, known.ID)
				if r.err == nil {
					r.value, r.err = read(ctx, s)
				}
				results <- r
			}(server{client: c, url: urls[started]})
			started, hedge = started+1, time.After(hedgeDelay)
		}
		select {
		case <-hedge:
		case r := <-results:
			ended++
			if r.err == nil {
				d.mu.Lock()
				d.preferred = r.url
				d.mu.Unlock()
				return r.value, nil
			}
			// The kubeconfig's server explains best, unless another has refused the login.
			if failure == nil || fault.KindOf(r.err) == fault.Rejected ||
				r.url == c.Server && fault.KindOf(failure) != fault.Rejected {
				failure = r.err
			}
		}
	}
	return none, failure
}

// identify learns which cluster the server is of. Its ID is that of kube-system, which can't be deleted.
func (s *server) identify(ctx context.Context, want string) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	namespace, err := get[struct{ Metadata metadata }](ctx, *s, "/api/v1/namespaces/kube-system")
	s.clusterID = namespace.Metadata.UID
	switch {
	case err != nil:
		return err
	case s.clusterID == "":
		return fmt.Errorf("the server at %s doesn't answer as Kubernetes does; check %s", s.host(), s.file)
	case want != "" && s.clusterID != want:
		return fmt.Errorf("the server at %s belongs to another cluster (%s, not %s); check %s",
			s.host(), s.clusterID, want, s.file)
	}
	return nil
}
