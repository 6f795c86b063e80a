package rfc2136

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// fudge is how many seconds the two clocks may differ by. RFC 8945 recommends it.
const fudge = 300

// exchange sends one message over TCP. With a key, it is signed, and so must a good answer be.
// Queries are signed too, since a server may choose its view by the key.
func (d *Driver) exchange(ctx context.Context, m *dns.Msg) (*dns.Msg, error) {
	request, secret, mac, err := d.pack(ctx, m)
	if err != nil {
		return nil, err
	}
	var raw []byte
	err = machine.Talk(ctx, d.machine, "tcp", d.pool.Server, func(conn net.Conn) error {
		framed := &dns.Conn{Conn: conn}
		_, err := framed.Write(request)
		if err == nil {
			raw, err = framed.ReadMsgHeader(nil)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	answer := new(dns.Msg)
	if answer.Unpack(raw) != nil || answer.Id != m.Id || !answer.Response {
		return nil, fmt.Errorf("%s does not answer as a name server does", d.pool.Server)
	}
	if err := d.refusal(m, answer); err != nil {
		return nil, err
	}
	if d.pool.TSIG != nil && (answer.IsTsig() == nil || dns.TsigVerify(raw, secret, mac, false) != nil) {
		return nil, fmt.Errorf("the answer from %s is not signed with TSIG key %s", d.pool.Server, d.pool.TSIG.Name)
	}
	return answer, nil
}

func (d *Driver) pack(ctx context.Context, m *dns.Msg) (request []byte, secret, mac string, err error) {
	key := d.pool.TSIG
	if key == nil {
		request, err = m.Pack()
		return request, "", "", err
	}
	if secret, err = key.Secret.Resolve(ctx); err != nil {
		return nil, "", "", fault.As(kindOf(ctx, err), fmt.Errorf("TSIG secret: %w", err))
	}
	secret = strings.TrimSpace(secret)
	if _, err := base64.StdEncoding.DecodeString(secret); err != nil {
		return nil, "", "", fmt.Errorf("the TSIG secret is not base64; fix %s", key.Secret.Source())
	}
	m.SetTsig(dns.CanonicalName(key.Name), dns.CanonicalName(key.Algorithm), fudge, time.Now().Unix())
	if request, mac, err = dns.TsigGenerate(m, secret, "", false); err != nil {
		return nil, "", "", fmt.Errorf("sign with TSIG key %s (%s): %w", key.Name, key.Algorithm, err)
	}
	return request, secret, mac, nil
}

func kindOf(ctx context.Context, err error) fault.Kind {
	if ctx.Err() != nil {
		return fault.Transient
	}
	return fault.KindOf(err)
}

// refusal names the cause of an answer that is no success.
func (d *Driver) refusal(m, answer *dns.Msg) error {
	server, key, update := d.pool.Server, d.pool.TSIG, m.Opcode == dns.OpcodeUpdate
	if signature := answer.IsTsig(); signature != nil && key != nil {
		switch signature.Error {
		case dns.RcodeBadKey:
			return fault.Errorf(fault.Rejected, "%s knows no TSIG key %s of algorithm %s (BADKEY)",
				server, key.Name, key.Algorithm)
		case dns.RcodeBadSig:
			return fault.Errorf(fault.Rejected, "%s rejected the secret of TSIG key %s (BADSIG)", server, key.Name)
		case dns.RcodeBadTime:
			return fmt.Errorf("the clocks of %s and this machine differ by more than %d seconds (BADTIME)",
				server, fudge)
		}
	}
	code := cmp.Or(dns.RcodeToString[answer.Rcode], strconv.Itoa(answer.Rcode))
	switch {
	case answer.Rcode == dns.RcodeSuccess, answer.Rcode == dns.RcodeNameError && !update:
		return nil
	case answer.Rcode == dns.RcodeServerFailure:
		return fault.Errorf(fault.Transient, "%s failed on zone %s (SERVFAIL); its log says why", server, d.pool.Zone)
	case !update:
		return fmt.Errorf("%s refused a query for %s (%s); it must serve zone %s and allow queries from here",
			server, d.pool.DNSName, code, d.pool.Zone)
	case answer.Rcode == dns.RcodeRefused && key == nil:
		return fmt.Errorf("%s refused an unsigned update of %s (REFUSED); give the pool a tsig key",
			server, d.pool.DNSName)
	case answer.Rcode == dns.RcodeRefused:
		return fmt.Errorf("%s refused an update of %s (REFUSED); let key %s change its address records",
			server, d.pool.DNSName, key.Name)
	}
	return fmt.Errorf("%s refused an update of %s (%s); it must be the primary for zone %s, and take updates",
		server, d.pool.DNSName, code, d.pool.Zone)
}
