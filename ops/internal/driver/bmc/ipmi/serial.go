package ipmi

import (
	"context"
	"errors"
	"io"
	"math/bits"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	payloadSerial = 0x01
	firstInstance = 1

	// These come from openSerial only.
	codeSerialHeld     completion = 0x80
	codeSerialDisabled completion = 0x81
	codeSerialFull     completion = 0x82

	// safeChunk is how many characters go in a packet where the BMC's limit isn't known.
	safeChunk = 16
	// maxTakeovers limits how often we take the console from another client, which may reconnect automatically.
	maxTakeovers = 4
)

var (
	openSerial  = command{netFn: netApp, code: 0x48, purpose: "open the serial console", privileged: true}
	closeSerial = command{netFn: netApp, code: 0x49, purpose: "free the serial console", privileged: true}
	serialOwner = command{netFn: netApp, code: 0x4B, purpose: "say who has the serial console"}
)

// Console implements bmc.Serial. The console has a session of its own, so that no command waits behind it.
func (c *controller) Console(ctx context.Context, claim bmc.Claim) (io.ReadWriteCloser, error) {
	if err := c.guard.check(); err != nil {
		return nil, err
	}
	own := newController(c.open, c.port, &inventory.Node{BMC: &c.config, Timeouts: inventory.Timeouts{BMC: c.timeout}})
	own.gate = c.gate
	con, err := own.activate(ctx, claim == bmc.Take)
	if err == nil {
		if claim == bmc.Spare {
			c.spare.Store(con)
		}
		return con, nil
	}
	if fault.KindOf(err) == fault.Rejected {
		err = c.guard.block(err)
	}
	// Closing the session also frees a console that the BMC opened without our seeing the reply.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	own.logOut(ctx)
	return nil, err
}

// closeSpareSession gives up the session of a console that can be spared.
func (c *controller) closeSpareSession() {
	if con := c.spare.Swap(nil); con != nil {
		con.stop(fault.Errorf(fault.Transient, "BMC %s has no session to spare", c.name))
	}
}

// callOnce queues a call that consists of a single command.
func (c *controller) callOnce(ctx context.Context, cmd command, data ...byte) (reply []byte, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		c.kept = false // the console belongs to this session, so silence must not replace it
		reply, err = c.do(ctx, cmd, data...)
		return err
	})
	return reply, err
}

func (c *controller) activate(ctx context.Context, take bool) (*console, error) {
	const encryptedAndSigned, deferAlerts = 0xC0, 0x04
	for takes := 0; ; takes++ {
		reply, err := c.callOnce(ctx, openSerial, payloadSerial, firstInstance, encryptedAndSigned|deferAlerts, 0, 0, 0)
		code, _ := errors.AsType[completion](err)
		switch {
		case code == codeSerialDisabled:
			return nil, fault.Errorf(fault.Permanent,
				"BMC %s has Serial over LAN switched off. Enable it there, also for user %q", c.name, c.config.User)
		case err != nil && code != codeSerialHeld && code != codeSerialFull:
			return nil, err
		}
		ours := err == nil
		if !ours {
			// If a reply was lost, it is our own first request that holds the console.
			owner, err := c.callOnce(ctx, serialOwner, payloadSerial, firstInstance)
			if err != nil && !refused(err) {
				return nil, err
			}
			ours = c.session.owns(owner)
		}
		if ours {
			chunk, err := c.serialPacketSize(reply)
			if err != nil {
				return nil, err
			}
			return startConsole(c, chunk), nil
		}
		if !take || takes == maxTakeovers {
			return nil, fault.Errorf(fault.Transient, "BMC %s: %w", c.name, bmc.ErrHeld)
		}
		_, err = c.callOnce(ctx, closeSerial, payloadSerial, firstInstance, 0, 0, 0, 0)
		if err != nil && !errors.Is(err, codeSerialHeld) { // here that code means "not open"
			return nil, err
		}
		pause(ctx, takes) // some BMCs need a moment
	}
}

// owns reads the reply to serialOwner.
func (s *session) owns(reply []byte) bool { return len(reply) >= 4 && le.Uint32(reply) == s.theirs }

// serialPacketSize reads the reply to openSerial, and returns how many characters a packet may carry.
func (c *controller) serialPacketSize(reply []byte) (chunk int, err error) {
	if len(reply) < 10 {
		return safeChunk, nil
	}
	// A BMC behind a forwarded port names the usual one, and some swap the bytes.
	usable := func(port uint16) bool { return port == 0 || port == defaultPort || port == c.udpPort }
	if port := le.Uint16(reply[8:]); !usable(port) && !usable(bits.ReverseBytes16(port)) {
		return 0, fault.Errorf(fault.Permanent,
			"BMC %s has its serial console on UDP port %d. Set it to the port of IPMI itself", c.name, port)
	}
	if size := int(le.Uint16(reply[4:])); size > serialHeader && size <= 0xFF {
		return size - serialHeader, nil
	}
	return safeChunk, nil
}
