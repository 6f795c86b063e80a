package ssh

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

const (
	// signTimeout leaves time to type a PIN or to touch a key.
	signTimeout = 2 * time.Minute
	// keysKept is how long the agent's list of keys serves further logins.
	keysKept = time.Second
	// An agent that takes slowSignature, as a smart card does, gets only maxSlowLogins at a time.
	// Any more would wait for longer than sshd does.
	slowSignature = 200 * time.Millisecond
	maxSlowLogins = 16
)

// agents has a *sharedAgent for each socket.
var agents sync.Map

// A sharedAgent has logins take turns, so that the time of each request is its own.
type sharedAgent struct {
	socket string
	slow   atomic.Bool
	logins chan struct{}

	turn   chan struct{} // guards the rest
	keys   []ssh.PublicKey
	listed time.Time
}

func agentAt(socket string) *sharedAgent {
	a, _ := agents.LoadOrStore(socket, &sharedAgent{
		socket: socket, turn: make(chan struct{}, 1), logins: make(chan struct{}, maxSlowLogins),
	})
	return a.(*sharedAgent)
}

func take(ctx context.Context, slots chan struct{}) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return func() {}, ctx.Err()
	}
}

// admit waits until a slow agent can serve another login.
func (a *sharedAgent) admit(ctx context.Context) (release func(), err error) {
	if !a.slow.Load() {
		return func() {}, nil
	}
	return take(ctx, a.logins)
}

func (a *sharedAgent) ask(ctx context.Context, timeout time.Duration, do func(agent.ExtendedAgent) error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", a.socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	return do(agent.NewClient(conn))
}

// list returns the agent's keys. An agent that is gone has none, as for ssh.
func (a *sharedAgent) list(ctx context.Context, timeout time.Duration) []ssh.PublicKey {
	if a.socket == "" {
		return nil
	}
	asked := time.Now()
	release, err := take(ctx, a.turn)
	if err != nil {
		return nil
	}
	defer release()
	if asked.Sub(a.listed) < keysKept {
		return a.keys
	}
	var keys []ssh.PublicKey
	_ = a.ask(ctx, timeout, func(client agent.ExtendedAgent) error {
		listed, err := client.List()
		for _, key := range listed {
			if public, err := ssh.ParsePublicKey(key.Blob); err == nil {
				keys = append(keys, public)
			}
		}
		return err
	})
	if ctx.Err() == nil {
		a.keys, a.listed = keys, time.Now()
	}
	return keys
}

var signatureFlags = map[string]agent.SignatureFlags{
	ssh.KeyAlgoRSASHA256: agent.SignatureFlagRsaSha256, ssh.KeyAlgoRSASHA512: agent.SignatureFlagRsaSha512,
}

func (a *sharedAgent) signer(key ssh.PublicKey) signFunc {
	return func(ctx context.Context, data []byte, algorithm string) (signature *ssh.Signature, err error) {
		release, err := take(ctx, a.turn)
		if err != nil {
			return nil, err
		}
		defer release()
		began := time.Now()
		err = a.ask(ctx, signTimeout, func(client agent.ExtendedAgent) (err error) {
			signature, err = client.SignWithFlags(key, data, signatureFlags[algorithm])
			return err
		})
		a.slow.Store(time.Since(began) >= slowSignature)
		if err != nil {
			return nil, fmt.Errorf("the agent didn't sign with %s: %s", ssh.FingerprintSHA256(plain(key)), brief(err))
		}
		return signature, nil
	}
}
