//go:build peers && linux

package lab_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sushyUsesMedia = `
import sys, sushy
root = sushy.Sushy(sys.argv[1] + "/redfish/v1", username=sys.argv[2], password=sys.argv[3], verify=False)
def drive():
    drives = root.get_manager().virtual_media.get_members()
    return next(d for d in drives if sushy.VIRTUAL_MEDIA_CD in d.media_types)
drive().insert_media(sys.argv[4])
print(drive().inserted, drive().image)
root.get_system().set_system_boot_options(sushy.BOOT_SOURCE_TARGET_CD, enabled=sushy.BOOT_SOURCE_ENABLED_ONCE)
drive().eject_media()
print(drive().inserted)
`

// Sushy knows the vendors' ways too, so it shows that the lab's faults are like them.
func TestPeerSushyUsesVirtualMedia(t *testing.T) {
	for _, fault := range []string{"redfish-media-lazy", "redfish-media-patch", "redfish-media-protocol"} {
		t.Run(fault, func(t *testing.T) {
			rack, login := biosLab(t)
			require.NoError(t, rack.SetFault("n", fault, true))
			url := serveImage(t)
			var complaints strings.Builder
			cmd := exec.Command("/usr/bin/python3", "-Wignore", "-c", sushyUsesMedia,
				login.Endpoint, login.Username, login.Password, url)
			cmd.Env, cmd.Stderr = []string{}, &complaints // with no proxy
			out, err := cmd.Output()
			require.NoError(t, err, "it needs python3-sushy: %s", &complaints)
			assert.Equal(t, "True "+url+"\nFalse\n", string(out))
			device, _ := rack.TakeBoot("n")
			assert.Equal(t, "cd", device)
		})
	}
}
