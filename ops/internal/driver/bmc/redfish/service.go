package redfish

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	maxBody      = 16 << 20
	maxRedirects = 3
	idleTimeout  = 30 * time.Second
)

// service is one account on one BMC, which all the systems behind it share.
type service struct {
	serviceKey
	name    string // for messages
	open    context.Context
	dialer  dial.Dialer
	limiter *connLimiter
	pin     storedPin

	rearmed atomic.Bool
	expands atomic.Bool // it can give a collection with its members

	// requestLock lets in one request at a time, and guards the fields below it.
	requestLock chan struct{}
	client      *http.Client
	login       *login
	pause       loginGuard
	gate        bmc.Gate
	// lastNoAnswer is the last failure to get any answer. The requests that were waiting at the time share it.
	lastNoAnswer error
	silentAt     time.Time
}

func newService(open context.Context, d dial.Dialer, p *connLimiter, key serviceKey) *service {
	usual := map[string]string{"https": ":443", "http": ":80"}[key.scheme]
	return &service{
		serviceKey: key, name: strings.TrimSuffix(key.host, usual), open: open, dialer: d,
		limiter: p, requestLock: make(chan struct{}, 1), gate: bmc.OpenGate{},
	}
}

// anew returns a service for the same account, with no session, that accepts the same certificate.
func (s *service) anew() *service {
	other := newService(s.open, s.dialer, s.limiter, s.serviceKey)
	other.pin = s.pin
	return other
}

type request struct {
	method, path string
	body         []byte
	etag         string // of the document that a change is for, or of the one that a reader has already
	// once forbids sending it again, whatever the answer.
	once bool
}

// unconfirmed is the error of a request that may have arrived, but got no answer.
type unconfirmed struct{ error }

func (u unconfirmed) Unwrap() error { return u.error }

func (s *service) connect() error {
	if s.client != nil {
		return nil
	}
	config, err := s.trust.config(s.pin)
	if err != nil {
		return err
	}
	s.client = &http.Client{
		// With a dialer of its own, a transport speaks only HTTP/1, and never repeats a POST that was written.
		Transport: &http.Transport{
			DialContext: s.dial, TLSClientConfig: config, DisableCompression: true, MaxConnsPerHost: 1,
			IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: time.Minute,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			// The login must not go elsewhere, nor a POST turn into a GET that looks like success.
			if len(via) > maxRedirects || next.Method != via[0].Method || !s.isOwn(next.URL) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	return nil
}

// dial has a limit of its own, since a transport lets it outlive the request.
func (s *service) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, idleTimeout)
	defer cancel()
	return s.dialer.DialContext(ctx, network, address)
}

// exchange sends one request, with the login if there is one. The caller must hold requestLock.
func (s *service) exchange(ctx context.Context, limits limits, r request) (*reply, error) {
	answer, err := s.roundTrip(ctx, limits, r)
	if err != nil || !answer.is(http.StatusMovedPermanently) || r.method == http.MethodGet {
		return answer, err
	}
	// net/http would follow this with a GET. The BMC has not carried the change out, and only wants another spelling.
	to, err := url.Parse(answer.header.Get("Location"))
	if err != nil || !strings.HasPrefix(to.Path, "/redfish/") || to.Host != "" && !s.isOwn(to) {
		return answer, nil // the caller reports the redirect itself
	}
	r.path = to.RequestURI()
	return s.roundTrip(ctx, limits, r)
}

func (s *service) isOwn(u *url.URL) bool {
	return u.Scheme == s.scheme && (u.Host == s.host || u.Host == s.name)
}

func (s *service) roundTrip(ctx context.Context, limits limits, r request) (*reply, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	// The request always goes to this BMC, even if a link in a document names another host.
	target, err := url.Parse(r.path)
	if err != nil || !strings.HasPrefix(target.Path, "/") {
		return nil, fault.Errorf(fault.Permanent, "BMC %s gave the link \"%s\", which is no path",
			s.name, brief(r.path))
	}
	target.Scheme, target.Host, target.User = s.scheme, s.name, nil

	// Waiting for a free connection doesn't count against the BMC's time-out.
	release, err := s.limiter.acquire(ctx, s.client)
	if err != nil {
		return nil, s.unreachable(err)
	}
	defer release()
	ctx, watch := s.watch(ctx, limits)
	defer watch.stop()
	req, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, fault.Errorf(fault.Permanent, "BMC %s: %w", s.name, err)
	}
	s.setHeaders(req, r)
	response, err := s.client.Do(req)
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxBody))
	}
	if err == nil {
		return &reply{status: response.StatusCode, header: response.Header, body: body}, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	timedOut := errors.As(err, new(timeoutError))
	err = s.unreachable(err)
	if timedOut {
		s.lastNoAnswer, s.silentAt = err, time.Now()
	}
	if watch.sent.Load() {
		err = unconfirmed{err}
	}
	return nil, err
}

func (s *service) setHeaders(req *http.Request, r request) {
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Accept-Encoding", "identity") // some web servers change the ETag of what they compress
	req.Header.Set("User-Agent", "rackhand")
	req.Header["OData-Version"] = []string{"4.0"} // some want this very spelling
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	switch {
	case r.etag == "":
	case r.method == http.MethodGet:
		req.Header.Set("If-None-Match", r.etag)
	default:
		req.Header.Set("If-Match", r.etag)
	}
	switch {
	case s.login == nil:
	case s.login.token != "":
		req.Header.Set("X-Auth-Token", s.login.token)
	default:
		req.SetBasicAuth(s.user, s.login.password)
	}
}

func (s *service) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if refusal, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		s.client = nil // so that a corrected bmc.ca is read
		return s.untrusted(refusal)
	}
	timeout, timedOut := errors.AsType[timeoutError](err)
	switch {
	case timedOut:
		return fault.Errorf(fault.Transient,
			"BMC %s didn't answer within %s. Check its address or, if it is slow, raise timeouts.bmc", s.name, timeout.after)
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return fault.Errorf(fault.Permanent,
			"BMC %s doesn't speak TLS on that port. Check the port, or use redfish+http://", s.name)
	case errors.Is(err, errClosed), errors.Is(err, dial.ErrForbidden):
		return fmt.Errorf("BMC %s: %w", s.name, err)
	}
	return fault.Errorf(fault.Transient, "BMC %s can't be reached: %w", s.name, err)
}

// brief makes what a BMC says fit a message. Text that is too long is left out whole: a secret that was cut
// in two would no longer be redacted.
func brief(text string) string {
	const most = 1000
	if len(text) > most {
		return fmt.Sprintf("[%d bytes, too long to show]", len(text))
	}
	return clean(text)
}

func clean(text string) string { return strings.TrimSpace(fleet.Clean(text)) }
