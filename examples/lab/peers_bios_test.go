//go:build peers && linux

package lab_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sushyChangesBIOS = `
import sys, sushy
root = sushy.Sushy(sys.argv[1] + "/redfish/v1", username=sys.argv[2], password=sys.argv[3], verify=False)
bios = root.get_system().bios
print(bios.attributes["LogicalProc"])
bios.set_attributes({"AcPwrRcvryUserDelay": 90}, apply_time=sushy.ApplyTime.ON_RESET)
print(root.get_system().bios.pending_attributes)
`

// Sushy is Ironic's client. Debian's package lacks files that it needs to look up a registry, so only gofish reads that.
func TestPeerSushyChangesBIOSSettings(t *testing.T) {
	rack, login := biosLab(t)
	var complaints strings.Builder
	cmd := exec.Command("/usr/bin/python3", "-c", sushyChangesBIOS, login.Endpoint, login.Username, login.Password)
	cmd.Env, cmd.Stderr = []string{}, &complaints // with no proxy
	out, err := cmd.Output()
	require.NoError(t, err, "it needs python3-sushy: %s", &complaints)
	assert.Equal(t, "Enabled\n{'AcPwrRcvryUserDelay': 90}\n", string(out))
	bootsWith(t, rack, "AcPwrRcvryUserDelay", "90")
}
