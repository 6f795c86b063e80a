package redfish

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// rereadAfter is how long what was learned of a BMC's layout, or read of its log, is relied on.
const rereadAfter = 10 * time.Minute

// A client sends one node's requests to a service, with that node's password and time-outs.
type client struct {
	*service
	password inventory.Secret
	previous inventory.Secret
	timeouts inventory.Timeouts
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
func (c *client) do(ctx context.Context, purpose string, r request) (*reply, error) {
	for wait := newRetryTimer(c.limits().reply); ; {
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

func (c *client) refused(purpose string, answer *reply) error {
	switch {
	case answer.busy():
		return fault.Errorf(fault.Transient, "BMC %s was too busy to %s: %w", c.name, purpose, answer)
	case answer.status >= 500 && !answer.absent():
		return fault.Errorf(fault.Transient, "BMC %s failed to %s: %w", c.name, purpose, answer)
	case answer.hasMessageID(changeRequired):
		return fault.Errorf(fault.Permanent, "BMC %s demands a new password for user %q: %w. Put the present one in "+
			"bmc.previous_password and a new one in bmc.password, then run rackhand bmc password", c.name, c.user, answer)
	case answer.status == http.StatusForbidden && answer.webPage():
		return fault.Errorf(fault.Permanent,
			"BMC %s refused to %s: %w. Check the role of user %q or, if it has its factory password, run rackhand bmc password",
			c.name, purpose, answer, c.user)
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
func get[T any, P document[T]](ctx context.Context, c *client, path string) (*T, error) {
	return getUnless[T, P](ctx, c, path, "")
}

// getUnless is get, but the BMC may refuse with 304 if the document still has that ETag.
func getUnless[T any, P document[T]](ctx context.Context, c *client, path, etag string) (*T, error) {
	answer, err := c.do(ctx, "show "+brief(path), request{method: http.MethodGet, path: path, etag: etag})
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

// follow reads the documents behind links, except those that aren't there.
func follow[T any, P document[T]](ctx context.Context, c *client, links ...link) (docs []*T, _ error) {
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
func (c *client) patch(ctx context.Context, purpose string, r resource, change []byte) (err error) {
	for _, etag := range slices.Compact([]string{r.ETag, strings.TrimPrefix(r.ETag, "W/"), ""}) {
		_, err = c.do(ctx, purpose, request{method: http.MethodPatch, path: r.Path, body: change, etag: etag})
		if answer, ok := refusal(err); !ok || answer.status != http.StatusPreconditionFailed {
			break
		}
	}
	return err
}
