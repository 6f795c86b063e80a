package ipmi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestFirmwareVersions(t *testing.T) {
	t.Parallel()
	replies := map[string]string{
		"06 01":             "\x20\x01\x8c\x84\x02\xbf\x00\x00\x00\x00\x00",
		"06 59 00 01 00 00": "\x11\x00\x00\x16U46 v2.34 (03/",
		"06 59 00 01 01 00": "\x11\x0111/2025)leftover",
	}
	_, c := connect(t, patient, hooks{answer: func(command string) (completion, []byte, bool) {
		return codeOK, []byte(replies[command]), replies[command] != ""
	}})
	found, err := c.Firmware(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []fleet.Firmware{{Name: "BIOS", Version: "U46 v2.34 (03/11/2025)"}, {Name: "BMC", Version: "12.84"}}, found)
}
