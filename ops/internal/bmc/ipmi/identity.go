package ipmi

import (
	"context"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Identity returns the system's UUID and serial number. They are read once a session: another
// machine at the same address would need another login.
func (c *controller) Identity(ctx context.Context) (fleet.Identity, error) {
	var id fleet.Identity
	err := c.call(ctx, func(ctx context.Context) error {
		if c.session != nil && c.session.identity != nil {
			// The session must be shown to live, or the answer might be about a machine that has gone.
			if _, err := c.do(ctx, chassisStatus); err != nil && !refused(err) {
				return err
			}
		}
		for c.session == nil || c.session.identity == nil {
			if err := c.readIdentity(ctx); err != nil {
				return err
			}
		}
		id = *c.session.identity
		return nil
	})
	return id, err
}

// readIdentity fills the session's identity, unless the session changed midway.
func (c *controller) readIdentity(ctx context.Context) error {
	guid, err := c.do(ctx, systemGUID)
	if err != nil && !refused(err) {
		return err
	}
	s := c.session
	serial, err := fruSerial(newFRUReader(ctx, c.do))
	if err == nil {
		s.identity = &fleet.Identity{UUID: formatGUID(guid), Serial: serial}
	}
	return err
}

// formatGUID reads the bytes in SMBIOS's order, which most BMCs use in spite of the standard.
// fleet.Identity.Compare allows for the others.
func formatGUID(g []byte) string {
	if len(g) < 16 {
		return ""
	}
	return fmt.Sprintf("%08x-%04x-%04x-%x-%x", le.Uint32(g), le.Uint16(g[4:]), le.Uint16(g[6:]), g[8:10], g[10:16])
}
