package ipmi

import (
	"context"
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

var systemInfo = command{netFn: netApp, code: 0x59, purpose: "give the BIOS's version"}

// Firmware lists the BMC's version, and the BIOS's if the BIOS has told the BMC. IPMI knows of no others.
func (c *controller) Firmware(ctx context.Context) ([]fleet.Firmware, error) {
	return runReading(ctx, c, func() (all []fleet.Firmware, _ error) {
		id, err := c.request(ctx, deviceID)
		if err != nil {
			return nil, err
		}
		if len(id) < 4 {
			return nil, c.malformedReply("a version")
		}
		bios, err := c.biosVersion(ctx)
		if err != nil {
			return nil, err
		}
		if bios != "" {
			all = append(all, fleet.Firmware{Name: "BIOS", Version: bios})
		}
		// The top bit of the major number says that an update is under way. The minor number is two decimal digits.
		return append(all, fleet.Firmware{Name: "BMC", Version: fmt.Sprintf("%d.%02x", id[2]&0x7F, id[3])}), nil
	})
}

// biosVersion reads a text that comes in blocks of 16 bytes. The first block starts with its encoding and length.
func (c *controller) biosVersion(ctx context.Context) (string, error) {
	const firmwareVersion, blockSize, header = 1, 16, 2
	var data []byte
	for block := byte(0); len(data) < header || len(data) < header+int(data[1]); block++ {
		reply, err := c.request(ctx, systemInfo, 0, firmwareVersion, block, 0)
		if refused(err) && block == 0 {
			return "", nil // the parameter is optional
		}
		if err != nil {
			return "", err
		}
		// A reply starts with the parameter's revision and the block's number.
		data = append(data, reply[min(2, len(reply)):]...)
		if len(reply) < 2+blockSize {
			break
		}
	}
	if len(data) < header {
		return "", nil
	}
	// Dropping zeros removes the padding, and reads a version in UTF-16 too.
	text := strings.ReplaceAll(string(data[header:min(len(data), header+int(data[1]))]), "\x00", "")
	return strings.TrimSpace(fleet.Clean(text)), nil
}
