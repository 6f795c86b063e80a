//go:build peers

package netboot

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func TestPeerGRUBAndMtoolsReadTheCD(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	r.signed(inventory.Boot{Via: inventory.ViaMedia})
	r.memory.Cmdline = `a="$b; }" #c`
	run := func(words ...string) string {
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		require.NoError(t, err, "%s (apt-get install grub-common mtools)", out)
		return string(out)
	}
	_, data := r.iso(0)
	cd := r.file("node.iso", data)
	read := func(name string) string { return run("grub-fstest", cd, "cat", "/"+name) }
	assert.Equal(t, "files", read("initrd0"))
	assert.Equal(t, "rackhand\n", read(".disk/info"))
	assert.Contains(t, read(overlayName), loginKey)
	assert.Contains(t, read(configPath), "'a=$b; }' '#c'")
	run("grub-script-check", r.file("grub.cfg", read(configPath)))
	esp := r.file(espName, read(espName))
	assert.Equal(t, strings.Repeat(shimFile, 300), run("mtype", "-i", esp, "::EFI/BOOT/BOOTX64.EFI"))
	assert.Equal(t, strings.Repeat(cdGRUBFile, 300), run("mtype", "-i", esp, "::EFI/BOOT/grubx64.efi"))
}
