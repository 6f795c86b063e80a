// Package redfish is the Redfish side of the lab's management controllers. It is strict where real ones are.
package redfish

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/examples/lab/internal/account"
)

const (
	rootPath     = "/redfish/v1"
	systemsPath  = rootPath + "/Systems"
	chassisPath  = rootPath + "/Chassis"
	managersPath = rootPath + "/Managers"
	sessionsPath = rootPath + "/SessionService/Sessions"

	sessionSlots     = 32
	shortSessionUses = 3
)

// Config describes one BMC.
type Config struct {
	Address   string // host:port
	User      string
	Account   *account.Account
	Authority *Authority
}

// Stats counts what a BMC was asked to do. The first three are of all its systems.
type Stats struct {
	Logins, FailedLogins, OpenSessions int
	PowerOns, PowerOffs, Cycles        int
}

// Server is a running BMC, with any number of systems.
type Server struct {
	config Config
	http   *http.Server

	// turn is held for a whole request. The machines are called with it, and never with mu, since they call back.
	turn sync.Mutex

	mu       sync.Mutex
	systems  map[string]*System
	faults   map[string]bool
	sessions map[string]*session // by token
	stats    Stats
	backAt   time.Time // from a restart
	requests int       // since the BMC became busy
}

type session struct {
	path string
	uses int
}

// An answer is a status, and a document or the ID of a message.
type answer struct {
	status   int
	document object
	message  string
	header   map[string]string
	page     string // HTML, in place of a document
}

// Two answers are no answer.
var silence, hangUp = answer{status: -1}, answer{status: -2}

func refuse(status int, message string) answer { return answer{status: status, message: message} }

// Start listens on the configured address, and serves until Close.
func Start(config Config) (*Server, error) {
	host, _, _ := net.SplitHostPort(config.Address)
	signed, err := config.Authority.issue(host)
	if err != nil {
		return nil, err
	}
	selfSigned, err := (*Authority)(nil).issue(host)
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, systems: map[string]*System{}, faults: map[string]bool{}, sessions: map[string]*session{},
	}
	listener, err := tls.Listen("tcp", config.Address,
		&tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if s.has(faultCertificate) {
				return selfSigned, nil
			}
			return signed, nil
		}})
	if err != nil {
		return nil, fmt.Errorf("BMC %s: %w", config.Address, err)
	}
	s.http = &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s, nil
}

// Close stops the BMC.
func (s *Server) Close() { s.http.Close() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<16)) // a part of it is refused as malformed
	a := s.answer(r, body)
	if a.status == silence.status {
		<-r.Context().Done()
	}
	if a.status < 0 {
		panic(http.ErrAbortHandler)
	}
	s.write(w, r, a)
}

func (s *Server) answer(r *http.Request, body []byte) answer {
	s.turn.Lock()
	defer s.turn.Unlock()
	path := strings.TrimSuffix(r.URL.Path, "/")
	switch {
	case s.restarting():
		return hangUp
	case s.has(faultDead), s.has(faultHung):
		return silence
	case s.blocksAddress():
		return hangUp
	case path == rootPath:
		return answer{status: http.StatusOK, document: s.root()}
	case path == sessionsPath && r.Method == http.MethodPost:
		s.delayLogin()
		return s.logIn(body)
	}
	if a, done := s.admit(r, path); done {
		return a
	}
	if s.config.Account.State().MustChange && path != ownAccountPath {
		return s.demandChange()
	}
	if strings.HasPrefix(path, accountServicePath) {
		return s.answerAccounts(r, path, body)
	}
	if isCatalogue(path) {
		return s.catalogue(r, path)
	}
	s.mu.Lock()
	systems := maps.Clone(s.systems)
	s.mu.Unlock()
	if path == systemsPath || path == chassisPath || path == managersPath {
		return answer{status: http.StatusOK, document: s.list(path, systems)}
	}
	// A system, its chassis and its manager have one ID.
	if parts := strings.Split(path, "/"); len(parts) > 4 && systems[parts[4]] != nil {
		return systems[parts[4]].answer(r, path, body)
	}
	return refuse(http.StatusNotFound, "ResourceNotFound")
}

func (s *Server) logIn(body []byte) answer {
	var given struct{ UserName, Password string }
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.faults[faultNoSessions]:
		return refuse(http.StatusMethodNotAllowed, "ActionNotSupported")
	case s.faults[faultSessionsFull] || len(s.sessions) >= sessionSlots:
		return refuse(http.StatusServiceUnavailable, "SessionLimitExceeded")
	case json.Unmarshal(body, &given) != nil:
		return refuse(http.StatusBadRequest, "MalformedJSON")
	}
	if a, ok := s.check(given.UserName, given.Password); !ok {
		return a
	}
	s.stats.Logins++
	token, path := rand.Text(), sessionsPath+"/"+strconv.Itoa(s.stats.Logins)
	s.sessions[token] = &session{path: path}
	document := object{id: path}
	if s.config.Account.State().MustChange && !s.faults[faultHTMLRefusal] {
		document["@Message.ExtendedInfo"] = changeRequired()
	}
	return answer{
		status: http.StatusCreated, document: document,
		header: map[string]string{"X-Auth-Token": token, "Location": path},
	}
}

// check needs mu.
func (s *Server) check(user, password string) (refusal answer, ok bool) {
	state := s.config.Account.State()
	barred := s.faults[faultPassword] || s.faults[faultSilentPassword] ||
		s.faults[faultLockOut] && state.TooManyFailures()
	if user == s.config.User && password == state.Password && !barred {
		s.config.Account.ClearFailures()
		return answer{}, true
	}
	s.stats.FailedLogins++
	s.config.Account.NoteFailure()
	if s.faults[faultSilentPassword] || s.faults[faultSilentRefusal] {
		return silence, false
	}
	return refuse(http.StatusUnauthorized, "NoValidSession"), false
}

// admit answers a request that goes no further than the door.
func (s *Server) admit(r *http.Request, path string) (_ answer, done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := r.Header.Get("X-Auth-Token")
	user, password, basic := r.BasicAuth()
	switch session := s.sessions[token]; {
	case basic:
		if a, ok := s.check(user, password); !ok {
			return a, true
		}
	case session == nil:
		return refuse(http.StatusUnauthorized, "NoValidSession"), true
	case r.Method == http.MethodDelete && path == session.path:
		delete(s.sessions, token)
		return answer{status: http.StatusNoContent}, true
	case s.faults[faultShortSessions]:
		session.uses++
		if session.uses >= shortSessionUses {
			delete(s.sessions, token)
		}
	}
	s.requests++
	return refuse(http.StatusServiceUnavailable, "ServiceTemporarilyUnavailable"), s.faults[faultBusy] &&
		s.requests%3 != 0
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, a answer) {
	for name, value := range a.header {
		w.Header().Set(name, value)
	}
	if a.page != "" {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.page) // the client may have gone
		return
	}
	if a.message != "" {
		a.document = object{
			"error": object{
				"code":                  "Base.1.8.GeneralError",
				"@Message.ExtendedInfo": []object{{"MessageId": "Base.1.8." + a.message}},
			},
		}
	}
	w.Header().Set("Content-Type", "application/json")
	var out io.Writer = w
	if s.has(faultGzip) && r.Header.Get("Accept-Encoding") != "identity" && a.document != nil {
		zipper := compress(w)
		defer zipper.Close()
		out = zipper
	}
	w.WriteHeader(a.status)
	if a.document != nil {
		_ = json.NewEncoder(out).Encode(a.document) // the client may have gone
	}
}
