//go:build recordings

package redfish

import (
	"bytes"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// Every recorded machine has Secure Boot off, so the test also switches it on in the recording.
func TestRecordedSecureBoot(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		checker := m.bmc.(bmc.NetbootChecker)
		on, err := checker.SecureBootOn(t.Context())
		require.NoError(t, err)
		assert.False(t, on)

		mode := m.follow(m.system.at("SecureBoot")).at("SecureBootMode").text
		off := regexp.MustCompile(`"SecureBootEnable":\s*false`)
		for path, document := range m.raw {
			if bytes.Contains(document, []byte("SecureBootEnable")) {
				m.raw[path] = off.ReplaceAll(document, []byte(`"SecureBootEnable":true`))
			}
		}
		on, err = checker.SecureBootOn(t.Context())
		require.NoError(t, err)
		assert.Equal(t, mode == "UserMode" || mode == "DeployedMode", on, mode)
	})
}

func TestRecordedHTTPBoot(t *testing.T) {
	lacking := []string{"intel-s2600bp", "lenovo-sr670v2-xcc-2.83", "nvidia-gb200", "openbmc-stock", "supermicro-x10"}
	eachRecording(t, func(t *testing.T, m recorded) {
		err := m.bmc.(bmc.NetbootChecker).CheckHTTPBoot(t.Context())
		if slices.Contains(lacking, m.name) {
			require.ErrorContains(t, err, "has no boot target UefiHttp")
		} else {
			require.NoError(t, err)
		}
	})
}
