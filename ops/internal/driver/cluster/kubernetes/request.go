package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// agent is also the name under which the API records the fields that rackhand sets.
const agent = "rackhand"

const (
	maxAnswer  = 256 << 20
	maxRepeats = 10 // as for kubectl
)

// A server is one address of the Kubernetes API.
type server struct {
	*client
	url       string
	clusterID string
}

// An object is JSON on its way out.
type object = map[string]any

// An apiError is the API's own answer to a request.
type apiError struct {
	code       int
	retryAfter time.Duration
	Message    string
	Details    struct {
		Causes []struct{ Reason, Message string }
	}
}

func (r *apiError) Error() string { return cmp.Or(r.Message, http.StatusText(r.code)) }

func refusedWith(err error, code int) bool {
	r, ok := errors.AsType[*apiError](err)
	return ok && r.code == code
}

func notFound(err error) bool { return refusedWith(err, http.StatusNotFound) }

// unanswered marks a failure of one server, after which another server is worth trying.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

func (s server) host() string { return strings.TrimPrefix(s.url, "https://") }

// send repeats a request for as long as the server asks for that with Retry-After, and there is time.
func (s server) send(ctx context.Context, method, path string, body object) ([]byte, error) {
	for range maxRepeats {
		content, err := s.sendOnce(ctx, method, path, body)
		r, refused := errors.AsType[*apiError](err)
		// A refusal with causes, such as a disruption budget, is for the caller to explain.
		if !refused || r.retryAfter == 0 || len(r.Details.Causes) > 0 ||
			r.code != http.StatusTooManyRequests && method != http.MethodGet {
			return content, err
		}
		select {
		case <-time.After(r.retryAfter):
		case <-ctx.Done():
			return nil, err
		}
	}
	return s.sendOnce(ctx, method, path, body)
}

func (s server) sendOnce(ctx context.Context, method, path string, body object) ([]byte, error) {
	token, err := s.token(ctx)
	if err != nil {
		return nil, err
	}
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{
		"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {agent},
	}
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	transport := s.direct
	if s.url == s.Server {
		transport = s.named
	}
	resp, err := transport.RoundTrip(req) // and so no redirect is followed
	if err != nil {
		return nil, s.connectionError(ctx, err)
	}
	defer resp.Body.Close()
	if content, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer)); err != nil {
		return nil, s.connectionError(ctx, err)
	}
	if resp.StatusCode/100 == 2 {
		return content, nil
	}
	return nil, s.refused(resp, content)
}

func (s server) refused(resp *http.Response, content []byte) error {
	code := resp.StatusCode
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // Kubernetes never sends a date
	r := &apiError{code: code, retryAfter: min(time.Duration(max(seconds, 0))*time.Second, listTimeout)}
	_ = json.Unmarshal(content, r) // a balancer's page has only its code to give
	switch {
	case code == http.StatusUnauthorized:
		s.rejected.Store(true)
		return fault.Errorf(fault.Rejected, "Kubernetes at %s rejected the login in %s (%w); it may have expired",
			s.host(), s.file, r)
	case code == http.StatusConflict, code == http.StatusTooManyRequests:
		return transientf("Kubernetes at %s says: %w", s.host(), r)
	case code >= http.StatusInternalServerError:
		return unanswered{transientf("Kubernetes at %s says: %w", s.host(), r)}
	}
	return fmt.Errorf("Kubernetes at %s says: %w", s.host(), r) //nolint:staticcheck // a name
}

func (s server) connectionError(ctx context.Context, err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return unanswered{transientf("no answer from Kubernetes at %s", s.host())}
	case untrusted:
		return fmt.Errorf("%s doesn't trust the server at %s: %w", s.file, s.host(), err)
	case isOp && op.Op == "remote error":
		s.rejected.Store(true)
		return fault.Errorf(fault.Rejected, "Kubernetes at %s rejected the certificate in %s: %w",
			s.host(), s.file, op.Err)
	case errors.Is(err, dial.ErrForbidden) || fault.KindOf(err) == fault.Rejected:
		return fmt.Errorf("cannot reach Kubernetes at %s: %w", s.host(), err) // a jump host's fault keeps its kind
	case isOp:
		err = op.Err
	}
	return unanswered{transientf("cannot reach Kubernetes at %s: %w", s.host(), err)}
}

func get[T any](ctx context.Context, s server, path string) (value T, _ error) {
	content, err := s.send(ctx, http.MethodGet, path, nil)
	if err == nil && json.Unmarshal(content, &value) != nil {
		err = fmt.Errorf("the server at %s doesn't answer as Kubernetes does; check %s", s.host(), s.file)
	}
	return value, err
}

// list reads a collection, page by page. A field selector may narrow it.
func list[T any](ctx context.Context, s server, path, fields string) (items []T, _ error) {
	query := url.Values{"limit": {"500"}, "fieldSelector": {fields}}
	for {
		page, err := get[struct {
			Metadata struct{ Continue string }
			Items    []T
		}](ctx, s, path+"?"+query.Encode())
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.Metadata.Continue == "" {
			return items, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}
