package ipmi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// serialKeptFor is how long a serial number is remembered. Reading it takes many round trips.
const serialKeptFor = time.Minute

// knownIdentity is what a session last read.
type knownIdentity struct {
	fleet.Identity
	read time.Time
}

// Identity returns the system's UUID and serial number. The UUID is read each time, which also shows that
// the session lives: another machine at the same address would need another login.
func (c *controller) Identity(ctx context.Context) (fleet.Identity, error) {
	var id fleet.Identity
	err := c.call(ctx, func(ctx context.Context) (err error) {
		id, err = c.readIdentity(ctx)
		return err
	})
	return id, err
}

func (c *controller) readIdentity(ctx context.Context) (fleet.Identity, error) {
	guid, guidErr := c.do(ctx, systemGUID)
	switch {
	case notSupported(guidErr):
		guidErr = nil
	case guidErr != nil && !refused(guidErr):
		return fleet.Identity{}, guidErr
	case guidErr == nil && len(guid) < 16:
		guidErr = c.malformedReply("a UUID")
	}
	id, s := fleet.Identity{UUID: formatGUID(guid)}, c.session
	known := s.identity
	if guidErr == nil && known != nil && known.UUID == id.UUID && time.Since(known.read) < serialKeptFor {
		return known.Identity, nil
	}
	s.identity = nil
	serial, serialErr := fruSerial(newFRUReader(ctx, c.do))
	if serialErr != nil && !refused(serialErr) {
		return fleet.Identity{}, serialErr
	}
	if c.session != s {
		return c.readIdentity(ctx) // the two values might be of different machines
	}
	id.Serial = serial
	failure := cmp.Or(guidErr, serialErr)
	switch {
	case failure == nil:
		s.identity = &knownIdentity{id, time.Now()}
	case id.Usable() == fleet.Identity{}:
		// Either value identifies the machine. An empty identity would match every machine.
		return fleet.Identity{}, fault.Errorf(fault.Transient,
			"%s, so it can't be told which machine this is. If that lasts, restart the BMC", failure.Error())
	}
	return id, nil
}

// formatGUID reads the bytes in SMBIOS's order, which most BMCs use in spite of the standard.
// fleet.Identity.Compare allows for the others.
func formatGUID(g []byte) string {
	if len(g) < 16 {
		return ""
	}
	return fmt.Sprintf("%08x-%04x-%04x-%x-%x", le.Uint32(g), le.Uint16(g[4:]), le.Uint16(g[6:]), g[8:10], g[10:16])
}
