package ipmi

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"slices"
	"time"
)

// maxChallenges bounds how often RAKP 1 is sent, since a silent BMC may be counting each as a login.
const maxChallenges = 6

// errStale means that we and the BMC disagree about the handshake's progress. The password may still be right.
var errStale = errors.New("the BMC lost track of the login")

// handshake is one try at a login, in three round trips: open, challenge and prove.
// A step that the BMC refuses returns the status as its error.
type handshake struct {
	transport *transport
	user      string
	password  []byte
	others    [][]byte // passwords that take its place if the BMC proves to hold one of them
	kg        []byte
	privilege byte

	suite                  *suite
	ours, theirs           uint32
	ourRandom, theirRandom []byte
	guid                   []byte
	tag                    byte // a reply carries its request's tag

	unanswered int  // RAKP messages sent since the last reply
	doubt      bool // the BMC may have replaced theirRandom since we read it
	shared     bool // the BMC has proved that it holds our password
	otherKey   bool // the BMC knows the password, yet derived other keys
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// header starts a message with a new tag.
func (h *handshake) header(second byte, session uint32) []byte {
	h.tag++
	return le.AppendUint32([]byte{h.tag, second, 0, 0}, session)
}

// reply reads the start of a message to this handshake. A refusal may be as short as two bytes, or
// leave the session's ID empty, so that only its source and tag tie it to us.
func (h *handshake) reply(p packet, kind byte) (tag byte, s status, ok bool) {
	m := p.payload
	if p.kind != kind || len(m) < 2 {
		return 0, 0, false
	}
	var id uint32
	if len(m) >= 8 {
		id = le.Uint32(m[4:])
	}
	return m[0], status(m[1]), id == h.ours || id == 0 && m[1] != 0
}

// open negotiates a cipher suite and stores it in h.suite, which after a refusal holds the refused suite. Some BMCs
// ignore a request for a suite that they lack, so after two unanswered requests the other suites are tried.
func (h *handshake) open(ctx context.Context, suites []*suite) error {
	h.ours, h.tag = le.Uint32(random(4))|1, random(1)[0]
	offers := map[byte]*suite{}
	var result status
	err := h.transport.exchange(ctx, 0, func(try int) {
		offer := suites[max(try-1, 0)%len(suites)]
		m := h.header(h.privilege, h.ours)
		for i, algorithm := range offer.algorithms {
			m = append(m, byte(i), 0, 0, 8, algorithm, 0, 0, 0)
		}
		offers[h.tag] = offer
		h.transport.send(plainPacket(payloadOpen, m))
	}, func(p packet) bool {
		tag, s, ok := h.reply(p, payloadOpenReply)
		m := p.payload
		if !ok || offers[tag] == nil || s == statusOK && len(m) < 36 {
			return false
		}
		h.suite, result = offers[tag], s
		if s == statusOK {
			h.theirs = le.Uint32(m[8:])
			if [3]byte{m[16] & 0x3F, m[24] & 0x3F, m[32] & 0x3F} != h.suite.algorithms {
				result = statusNoSuiteMatch
			}
		}
		return true
	})
	if err == nil && result != statusOK {
		return result
	}
	return err
}

// account encodes the role and user name, which every authentication code of the handshake covers.
func (h *handshake) account() []byte {
	const byNameOnly = 0x10
	return append([]byte{byNameOnly | h.privilege, byte(len(h.user))}, h.user...)
}

// challenge has the BMC prove that it holds our password. Each RAKP 1 makes it draw a new random
// number, so only the answer to the last one will do.
func (h *handshake) challenge(ctx context.Context) error {
	h.ourRandom = random(16)
	account := h.account()
	sent := map[byte]time.Time{}
	var result status
	err := h.transport.exchange(ctx, 0, func(try int) {
		if try < maxChallenges {
			m := slices.Concat(h.header(0, h.theirs), h.ourRandom, []byte{account[0], 0, 0}, account[1:])
			sent[h.tag], h.doubt = time.Now(), try > 0
			h.unanswered++
			h.transport.send(plainPacket(payloadRAKP1, m))
		}
	}, func(p packet) bool {
		tag, s, ok := h.reply(p, payloadRAKP2)
		m, size := p.payload, 40+h.suite.hash().Size()
		if !ok || sent[tag].IsZero() || s == statusOK && len(m) < size {
			return false
		}
		h.unanswered = 0
		result = s
		if s != statusOK {
			return true
		}
		ids := le.AppendUint32(le.AppendUint32(nil, h.ours), h.theirs)
		h.theirRandom, h.guid = m[8:24], m[24:40]
		passwords := append([][]byte{h.password}, h.others...)
		held := slices.IndexFunc(passwords, func(password []byte) bool {
			return hmac.Equal(m[40:size], h.suite.mac(password, ids, h.ourRandom, h.theirRandom, h.guid, account))
		})
		if held < 0 {
			result = statusBadProof
			return true
		}
		h.password = passwords[held]
		if tag != h.tag {
			h.transport.minWait = min(time.Since(sent[tag])*3/2, 3*h.transport.longest)
		}
		return tag == h.tag
	})
	switch {
	case err != nil:
		h.abort(statusInactive)
		return err
	case result == statusOK:
		return nil
	case result == statusBadProof:
		h.abort(result)
	case result.forgotten():
		return errStale
	}
	return result
}

// authenticate runs challenge and then prove. If the network duplicates a challenge, the BMC picks a new random number
// and refuses our proof. The reply that reveals this may arrive between the two steps.
func (h *handshake) authenticate(ctx context.Context) (*session, error) {
	heard, stop := h.transport.socket.listen(h.transport.addr)
	defer stop()
	if err := h.challenge(ctx); err != nil {
		return nil, err
	}
	h.shared = true
	s, err := h.prove(ctx)
	for errors.As(err, new(status)) && len(heard) > 0 {
		if p, ok := parsePacket(<-heard); ok && h.challengeChanged(p) {
			return nil, errStale
		}
	}
	return s, err
}

func (h *handshake) challengeChanged(p packet) bool {
	_, _, ok := h.reply(p, payloadRAKP2)
	return ok && len(p.payload) >= 24 && !slices.Equal(p.payload[8:24], h.theirRandom)
}

// abort frees the slot that the BMC holds for a login that won't be finished.
func (h *handshake) abort(reason status) {
	h.transport.send(plainPacket(payloadRAKP3, h.header(byte(reason), h.theirs)))
}

// prove shows the BMC that we hold the password too.
func (h *handshake) prove(ctx context.Context) (*session, error) {
	account := h.account()
	key := h.kg
	if len(bytes.Trim(key, "\x00")) == 0 { // a key of zeros is how a BMC has none
		key = h.password
	}
	integrityKey := h.suite.mac(key, h.ourRandom, h.theirRandom, account)
	proof := h.suite.mac(h.password, h.theirRandom, le.AppendUint32(nil, h.ours), account)
	want := h.suite.mac(integrityKey, h.ourRandom, le.AppendUint32(nil, h.theirs), h.guid)[:h.suite.macSize]
	s := &session{
		transport: h.transport, keys: newKeys(h.suite, integrityKey), ours: h.ours, theirs: h.theirs, heard: time.Now(),
	}
	request := plainPacket(payloadRAKP3, append(h.header(0, h.theirs), proof...))
	var result status
	err := h.transport.exchange(ctx, 0, func(try int) {
		h.unanswered++
		if try > 0 {
			// If only RAKP 4 was lost, the session is open, and some BMCs ignore a second RAKP 3.
			// Any signed reply proves as much as RAKP 4 would.
			s.send(payloadCommand, s.nextRequest(deviceID, nil))
		}
		h.transport.send(request)
	}, func(p packet) bool {
		if _, ok := s.receive(p); ok {
			return true
		}
		h.doubt = h.doubt || h.challengeChanged(p)
		tag, got, ok := h.reply(p, payloadRAKP4)
		if !ok || tag != h.tag || got == statusOK && len(p.payload) < 8+len(want) {
			return false
		}
		result = got
		if got != statusOK {
			return true
		}
		h.otherKey = !hmac.Equal(p.payload[8:8+len(want)], want)
		return !h.otherKey
	})
	if err == nil && result == statusOK {
		return s, nil
	}
	switch {
	case err != nil && h.unanswered == 0:
		h.abort(statusInactive)
	case err != nil:
		s.abandon()
	case result.forgotten() || h.doubt || h.unanswered > 1:
		s.abandon()
		err = errStale
	default:
		err = result
	}
	return nil, err
}
