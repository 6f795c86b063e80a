package ipmi

import (
	"context"
	"time"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	coldReset    = command{netFn: netApp, code: 0x02, purpose: "restart", privileged: true, once: true}
	loginMethods = command{netFn: netApp, code: 0x38, purpose: "list its ways to log in"}
)

// A BMC that is restarting is given this long to confirm it, and is asked this often whether it is there.
const restartReply, presenceTries = time.Second, 4

// Restart implements bmc.Restarter.
func (c *controller) Restart(ctx context.Context) error {
	return c.call(ctx, func(ctx context.Context) error {
		// The command is sent once, so the session must be known to work, and have the privilege.
		check := chassisStatus
		check.privileged = true
		if _, err := c.do(ctx, check); err != nil {
			return err
		}
		for waits := 0; ; waits++ {
			bounded, cancel := context.WithTimeout(ctx, restartReply)
			code, _, err := c.session.ask(bounded, 0, coldReset, nil)
			cancel()
			switch {
			case err != nil || code == codeOK || code == codeTimeout:
				c.dropSession()
				return nil //nolint:nilerr // the standard lets a BMC restart without an answer
			case !code.busy():
				return fault.Errorf(fault.Permanent, "BMC %s refused to restart: %w", c.name, code)
			case !pause(ctx, waits):
				return c.stayedBusy(coldReset, code)
			}
		}
	})
}

// Answers implements bmc.Restarter, with the one command that every BMC takes outside a session.
func (c *controller) Answers(ctx context.Context) bool {
	socket, err := c.port.open(ctx)
	if err != nil {
		return false
	}
	addr, err := resolve(ctx, c.port.dialer, c.host, c.udpPort)
	if err != nil {
		return false
	}
	const thisChannel, asUser = 0x8E, 0x02
	request := encodeRequest(loginMethods, 0, []byte{thisChannel, asUser})
	// The frame is IPMI 1.5's, with no authentication, sequence number or session.
	frame := append([]byte{0x06, 0, 0xFF, classIPMI, 0, 0, 0, 0, 0, 0, 0, 0, 0, byte(len(request))}, request...)
	inbox, stop := socket.listen(addr)
	defer stop()
	t := newTransport(socket, addr, c.timeout)
	for range presenceTries {
		t.send(frame)
		select {
		case <-inbox:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(t.first):
		}
	}
	return false
}
