package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// maxMembers bounds a collection whose pages never end.
const maxMembers = 20000

// controller is one system of a service.
type controller struct {
	*service
	password inventory.Secret
	timeouts inventory.Timeouts
	uefi     bool

	given string                 // the system's path, if the address has one
	found atomic.Pointer[string] // or else the path of the only one
}

type link struct {
	Path string `json:"@odata.id"`
}

// resource is what every document has.
type resource struct {
	link
	ETag string `json:"@odata.etag"`
}

func (r *resource) base() *resource { return r }

type document[T any] interface {
	*T
	base() *resource
}

// do sends a request, retries while the BMC is busy, and turns a refusal into an error. In that error, purpose follows
// the words "refused to".
func (c *controller) do(ctx context.Context, purpose string, r request) (*reply, error) {
	for wait := newRetryTimer(c.timeouts.BMC); ; {
		answer, err := c.send(ctx, r)
		changes := r.method != http.MethodGet
		switch {
		case err != nil:
		case !answer.ok(), changes && answer.notApplied():
			err = c.refused(purpose, answer)
		case changes && answer.webPage():
			err = unconfirmed{fault.Errorf(fault.Transient,
				"BMC %s was told to %s, and answered with a web page. If that lasts, restart the BMC", c.name, purpose)}
		}
		if cause, ok := refusal(err); !ok || !cause.busy() || r.once || !wait.again(ctx) {
			return answer, err
		}
	}
}

func (c *controller) refused(purpose string, answer *reply) error {
	switch {
	case answer.busy():
		return fault.Errorf(fault.Transient, "BMC %s was too busy to %s: %w", c.name, purpose, answer)
	case answer.status >= 500 && !answer.absent():
		return fault.Errorf(fault.Transient, "BMC %s failed to %s: %w", c.name, purpose, answer)
	case answer.status == http.StatusForbidden:
		return fault.Errorf(fault.Permanent, "BMC %s refused to %s: %w. Check the role of user %q",
			c.name, purpose, answer, c.user)
	}
	return fault.Errorf(fault.Permanent, "BMC %s refused to %s: %w", c.name, purpose, answer)
}

// retryTimer waits between attempts until its time is up.
type retryTimer struct {
	deadline time.Time
	next     time.Duration
}

func newRetryTimer(limit time.Duration) *retryTimer {
	return &retryTimer{time.Now().Add(limit), 50 * time.Millisecond}
}

func (w *retryTimer) again(ctx context.Context) bool {
	wait := min(w.next, time.Until(w.deadline))
	w.next = min(2*w.next, 5*time.Second)
	select {
	case <-time.After(wait):
		return wait > 0
	case <-ctx.Done():
		return false
	}
}

// get reads a document, and notes in it where it came from and its ETag.
func get[T any, P document[T]](ctx context.Context, c *controller, path string) (*T, error) {
	answer, err := c.do(ctx, "show "+brief(path), request{method: http.MethodGet, path: path})
	if err != nil {
		return nil, err
	}
	doc := new(T)
	if err := decode(answer.body, doc); err != nil {
		return nil, fault.Errorf(fault.Transient, "BMC %s sent something other than Redfish for %s: %w",
			c.name, brief(path), err)
	}
	r := P(doc).base()
	r.Path, r.ETag = path, cmp.Or(answer.header.Get("ETag"), r.ETag)
	return doc, nil
}

// pages returns a collection's members as they are listed: in full, or as links.
func (c *controller) pages(ctx context.Context, path string) ([]json.RawMessage, error) {
	type page struct {
		resource
		Members []json.RawMessage
		Next    string `json:"Members@odata.nextLink"`
		OldNext string `json:"@odata.nextLink"`
	}
	var all []json.RawMessage
	for seen := map[string]bool{}; path != "" && !seen[path]; {
		p, err := get[page](ctx, c, path)
		switch {
		case len(all) > 0 && missing(err), err == nil && len(p.Members) == 0:
			return all, nil // some link to a page past the last
		case err != nil:
			return nil, err
		case len(all) > maxMembers:
			return nil, fault.Errorf(fault.Permanent, "BMC %s lists more than %d entries at %s",
				c.name, maxMembers, brief(path))
		}
		seen[path], all, path = true, append(all, p.Members...), cmp.Or(p.Next, p.OldNext)
	}
	return all, nil
}

// members reads all of a collection. One that isn't there is empty.
func members[T any, P document[T]](ctx context.Context, c *controller, collection link) ([]*T, error) {
	if collection.Path == "" {
		return nil, nil
	}
	path := collection.Path
	if c.expands.Load() {
		path += "?$expand=."
	}
	listed, err := c.pages(ctx, path)
	if _, refused := refusal(err); refused && path != collection.Path {
		listed, err = c.pages(ctx, collection.Path)
	}
	if err != nil && !missing(err) {
		return nil, err
	}
	var docs []*T
	for _, raw := range listed {
		var fields map[string]json.RawMessage
		doc := new(T)
		if json.Unmarshal(raw, &fields) != nil || decode(raw, doc) != nil {
			continue
		}
		if path := P(doc).base().Path; path != "" && fields["Id"] == nil && fields["Name"] == nil &&
			fields["Message"] == nil {
			doc, err = get[T, P](ctx, c, path)
			if missing(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		docs = append(docs, doc)
	}
	return docs, nil
}

// follow reads the documents behind links, except those that aren't there.
func follow[T any, P document[T]](ctx context.Context, c *controller, links ...link) (docs []*T, _ error) {
	for _, l := range links {
		if l.Path == "" {
			continue
		}
		if doc, err := get[T, P](ctx, c, l.Path); err == nil {
			docs = append(docs, doc)
		} else if !missing(err) {
			return nil, err
		}
	}
	return docs, nil
}

// patch changes a document that was just read. It offers the ETag as given, then as a strong one, then none.
func (c *controller) patch(ctx context.Context, purpose string, r resource, change []byte) (err error) {
	for _, etag := range slices.Compact([]string{r.ETag, strings.TrimPrefix(r.ETag, "W/"), ""}) {
		_, err = c.do(ctx, purpose, request{method: http.MethodPatch, path: r.Path, body: change, etag: etag})
		if answer, ok := refusal(err); !ok || answer.status != http.StatusPreconditionFailed {
			break
		}
	}
	return err
}
