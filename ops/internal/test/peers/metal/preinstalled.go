//go:build metal

package metal

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
)

// Preinstalled is a system that a machine has from the start. QEMU loads its kernel, so it needs no boot loader.
// Its address is 192.0.2.NN, by the machine's number.
type Preinstalled struct {
	// Dir has what kubenode/build.sh makes. Machines share its disk, and each writes to an overlay of its own.
	Dir      string
	Hostname string
	// AuthorizedKey is the public key that may log in as root.
	AuthorizedKey string
}

func (m *Machine) makeOverlay() {
	need(m.network.t, "qemu-img", "qemu-utils")
	base := filepath.Join(m.System.Dir, "node.img")
	run(m.network.t, exec.Command("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", base, m.path("overlay")))
}

func (m *Machine) preinstalledOptions() []string {
	system := m.System
	// An emulated processor's timers can look broken on a busy host. With random addresses, QEMU would
	// translate a program again each time that it starts.
	const emulated = "no_timer_check tsc=reliable norandmaps preempt=none mitigations=off apparmor=0 audit=0"
	cmdline := fmt.Sprintf("root=/dev/vda rw console=ttyS0 quiet %s net.ifnames=0 systemd.hostname=%s "+
		"ip=192.0.2.%d::%s:255.255.255.0::eth0:off", emulated, system.Hostname, m.Number, Host)
	key := base64.StdEncoding.EncodeToString([]byte(system.AuthorizedKey))
	return []string{
		"-kernel", filepath.Join(system.Dir, "vmlinuz"), "-initrd", filepath.Join(system.Dir, "initrd.img"),
		"-append", cmdline,
		"-smbios", "type=11,value=io.systemd.credential.binary:ssh.authorized_keys.root=" + key,
		"-drive", "if=virtio,format=qcow2,cache=unsafe,file=" + m.path("overlay"),
	}
}
