package ssh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// request is one piece of shell to run. The body sees the folder that holds .rackhand as $rh_home,
// and makes a note by printing a line that starts with $rh_mark.
type request struct {
	prelude    string // runs first, as the login; one line that ends in a semicolon
	body       string // one line
	asLogin    bool   // even where ssh.sudo is set
	keepsState bool   // it writes under $rh_home, which is made if need be
	urgent     bool   // uses a spare channel
	stdin      io.Reader
	output     func(p []byte, stderr bool)
	note       func(word, rest string)
	// stop ends the work when the context does.
	stop func(ctx context.Context, shell sessionShell) error
}

// session follows one request by the notes that its wrapper prints:
//
//	group PID    the login's shell is up, and leads this process group; its token follows if it may be stopped
//	password     sudo asks
//	start        on both streams: what follows is the body's output, not the login's or sudo's
//	end STATUS   on both streams: it is over, even if a daemon still holds them open
type session struct {
	request
	host     *Host
	ch       *channel
	mark     string
	sudo     bool
	password string

	streams        [2]notes
	started, ended [2]bool
	before         *transcript
	shell          sessionShell
	status         int
	asked, exited  bool
	stopping       bool
	failure        chan error
}

// do runs a request and returns its exit status. Every callback runs in the caller's goroutine.
func (h *Host) do(ctx context.Context, r request) (int, error) {
	tag := rand.Text()[:16]
	s := &session{
		request: r, host: h, mark: "\x1e" + tag, sudo: h.node.SSH.Sudo && !r.asLogin, shell: sessionShell{tag: tag},
		before: newTranscript(h.pool.redact, nil), failure: make(chan error, 1),
	}
	var err error
	if s.sudo && h.node.SSH.Password.IsSet() {
		if s.password, err = h.node.SSH.Password.Resolve(ctx); err != nil {
			return 0, fmt.Errorf("ssh.password: %w", err)
		}
		if strings.ContainsAny(s.password, "\r\n") {
			return 0, errors.New("ssh.password holds a line break, which sudo can't read")
		}
	}
	slots := h.channels
	if r.urgent {
		slots = h.spare
	}
	if s.ch, err = h.open(ctx, slots); err != nil {
		return 0, err
	}
	defer s.ch.close()
	for i := range s.streams {
		s.streams[i] = notes{
			mark: []byte(s.mark),
			data: func(p []byte) { s.onData(i, p) },
			note: func(word, rest string) { s.onNote(i, word, rest) },
		}
	}
	s.begin()
	return s.follow(ctx)
}

func (s *session) begin() {
	line := assign("rh_mark", s.mark, "rh_token", "")
	if s.stop != nil {
		line += processScript() + "; rh_identify $$; "
		s.body = "export RACKHAND_JOB=" + s.shell.tag + "; " + s.body
	}
	line += `echo "$rh_mark group $$ $rh_token"; cd 2>/dev/null; ` + findHome(s.keepsState) + s.prelude
	if !s.sudo {
		go s.feed(line + announce + s.wrapped())
		return
	}
	// We can't know whether sudo will prompt, so the password and the script are each sent only when asked for.
	flags := "-n"
	if s.password != "" {
		flags = `-S -p "$rh_mark password$rh_nl"`
	}
	inner := quote("rh_mark=$1 rh_home=$2; " + announce + reader)
	go s.sendLine(line + "exec sudo " + flags + " -- sh -c " + inner + ` sh "$rh_mark" "$rh_home"`)
}

// findHome sets $rh_home to the login's home or, if that can't be written, to a private folder in /var/tmp.
func findHome(create bool) string {
	mkdir := ""
	if create {
		mkdir = `mkdir -m 700 "$rh_spare" 2>/dev/null; `
	}
	return `rh_home=$HOME; [ -d "$HOME/.rackhand" ] || [ -w "$HOME" ] || { rh_spare=/var/tmp/rackhand-$(id -u); ` + mkdir +
		`[ -h "$rh_spare" ] || [ ! -O "$rh_spare" ] || rh_home=$rh_spare; }; `
}

const announce = `echo "$rh_mark start" >&2; echo "$rh_mark start"; `

func (s *session) wrapped() string {
	return "(" + s.body + `); rh_status=$?; echo "$rh_mark end $rh_status" >&2; echo "$rh_mark end $rh_status"`
}

// sendLine sends a line. If that fails the session is over, which follow reports.
func (s *session) sendLine(line string) { _, _ = io.WriteString(s.ch, line+"\n") }

func (s *session) feed(line string) {
	s.sendLine(line)
	if s.stdin != nil {
		buffer := make([]byte, 32<<10)
		for {
			n, err := s.stdin.Read(buffer)
			if _, err := s.ch.Write(buffer[:n]); err != nil {
				return // the command has read all that it wants
			}
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				s.fail(fmt.Errorf("read the input: %w", err))
				return
			}
		}
	}
	_ = s.ch.CloseWrite()
}

func (s *session) fail(err error) {
	select {
	case s.failure <- err:
	default:
	}
}

func (s *session) onData(stream int, p []byte) {
	switch {
	case !s.started[stream]:
		s.before.write(p, stream == 1)
	case !s.ended[stream] && s.output != nil:
		s.output(p, stream == 1)
	}
}

func (s *session) onNote(stream int, word, rest string) {
	switch word {
	case "group":
		id, token, _ := strings.Cut(rest, " ")
		s.shell.group, _ = strconv.Atoi(id) // zero is never signalled
		s.shell.token = token
	case "password":
		if s.asked {
			s.fail(s.host.reject(fmt.Errorf(
				"sudo on %s rejected the password of %q; fix ssh.password, then: rackhand retry %s",
				s.host.to().address, s.host.to().User, s.host.node.Name)))
			return
		}
		s.asked = true
		go s.sendLine(s.password)
	case "start":
		s.started[stream] = true
		if s.sudo && stream == 0 && !s.stopping {
			go s.feed(s.wrapped())
		}
	case "end":
		s.ended[stream] = true
		s.status = parseStatus(rest)
	default:
		if s.note != nil {
			s.note(word, rest)
		}
	}
}

// parseStatus never takes a status that it can't read for success.
func parseStatus(text string) int {
	status, err := strconv.Atoi(text)
	if err != nil {
		return 255
	}
	return status
}

func (s *session) over() bool { return s.ended[0] && s.ended[1] }

func (s *session) handle(e event) {
	switch {
	case e.exited:
		s.exited = true
		if !s.ended[0] && !s.ended[1] {
			s.status = e.status
		}
	case e.stderr:
		_, _ = s.streams[1].Write(e.data)
	default:
		_, _ = s.streams[0].Write(e.data)
	}
}

func (s *session) follow(ctx context.Context) (int, error) {
	var quiet <-chan time.Time
	for !s.over() {
		select {
		case e, open := <-s.ch.events:
			if !open {
				return s.cutShort()
			}
			// A shell that was killed makes no last note, and its children may hold the streams open.
			s.handle(e)
			if s.exited && s.status != 0 {
				quiet = time.After(2 * time.Second)
			}
		case <-quiet:
			return s.cutShort()
		case err := <-s.failure:
			return 0, s.abort(ctx, err)
		case <-ctx.Done():
			err := s.abort(ctx, dial.Stopped(ctx))
			if !s.over() || !timedOut(ctx) {
				return 0, err
			}
			// It had ended by itself, while this process was suspended or the network was silent.
		}
	}
	return s.status, nil
}

// cutShort explains a session that ended without its last notes.
func (s *session) cutShort() (int, error) {
	h := s.host
	s.before.flush()
	said := s.before.lastLine()
	switch {
	case s.ended[0] || s.ended[1], s.exited && s.started[0] && s.status != 0:
		return s.status, nil
	case !s.exited || s.started[0]:
		return 0, h.lost(io.EOF)
	case s.sudo && s.shell.group != 0 && s.password == "" && strings.Contains(said, "is required"):
		return 0, fault.Errorf(fault.Permanent, "sudo on %s wants a password for %q; set ssh.password",
			h.to().address, h.to().User)
	case s.sudo && s.shell.group != 0 && strings.Contains(said, "tty"):
		return 0, fault.Errorf(fault.Permanent,
			"sudo on %s wants a terminal (%s); add this to its sudoers: Defaults:%s !requiretty",
			h.to().address, said, h.to().User)
	case s.sudo && s.shell.group != 0:
		err := fmt.Errorf("sudo on %s failed for %q: %s; fix sudoers or ssh.sudo", h.to().address, h.to().User, said)
		if s.asked {
			return 0, h.reject(err)
		}
		return 0, err
	}
	return 0, fault.Errorf(fault.Permanent, "user %q can't run sh on %s (exit status %d): %s",
		h.to().User, h.to().address, s.status, said)
}

// stopTimeout bounds the effort to end a command: two seconds' grace, one more after SIGKILL,
// and time to reach the node.
const stopTimeout = 8 * time.Second

// abort stops the work, and keeps what it prints meanwhile.
func (s *session) abort(ctx context.Context, cause error) error {
	if s.stop == nil || s.sudo && !s.started[0] {
		return cause
	}
	s.stopping = true
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	events := s.ch.events
	var result chan error
	var last <-chan time.Time
	for {
		if result == nil && s.shell.group > 1 {
			result = make(chan error, 1)
			go func(shell sessionShell) { result <- s.stop(ctx, shell) }(s.shell)
		}
		expired := ctx.Done()
		if result != nil {
			expired = nil // stop itself is bounded
		} else if events == nil {
			return cause
		}
		select {
		case e, open := <-events:
			if open {
				s.handle(e)
				continue
			}
			events = nil
			if last != nil {
				return cause
			}
		case err := <-result:
			if err != nil {
				return mayRunOn(cause, err)
			}
			if events == nil {
				return cause
			}
			last = time.After(250 * time.Millisecond)
		case <-last:
			return cause
		case <-expired:
			return mayRunOn(cause, errSilent)
		}
	}
}

// ErrMayRunOn says that a command was to be stopped, and was not seen to end.
var ErrMayRunOn = errors.New("the command may still be running")

// mayRunOn returns a permanent fault if the node said that it could not stop the command, and a transient one if it
// didn't answer.
func mayRunOn(cause, why error) error {
	kind, reason := fault.Transient, why.Error()
	if exit, ok := errors.AsType[*ExitError](why); ok {
		kind, reason = fault.Permanent, exit.Last
	}
	return fault.Errorf(kind, "%w; %w (%s)", cause, ErrMayRunOn, reason)
}

func timedOut(ctx context.Context) bool { return errors.Is(ctx.Err(), context.DeadlineExceeded) }
