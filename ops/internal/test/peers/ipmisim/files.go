//go:build peers || metal

package ipmisim

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/stretchr/testify/require"
)

// chassis is run by ipmi_sim as "get NAME..." or "set NAME VALUE...", and by SetPower as "switch VALUE".
// Files are replaced whole, so that a test never reads half of one.
const chassis = `#!/bin/sh
here=$(dirname "$0")
save() { echo "$2" >"$here/$1.$$" && mv "$here/$1.$$" "$here/$1"; }
power() {
	[ "$(cat "$here/power")" = "$1" ] && return
	word=off; [ "$1" = 1 ] && word=on
	if [ -e "$here/hook" ]; then "$(readlink "$here/hook")" "$word" </dev/null >>"$here/log" 2>&1 || exit; fi
	save power "$1"
}
verb=$1; shift
case $verb in
switch) power "$1" ;;
get) for name in "$@"; do echo "$name:$(cat "$here/$name" 2>/dev/null || echo 0)"; done ;;
set)
	echo "$*" >>"$here/calls"
	case $1 in
	power) power "$2" ;;
	shutdown) [ -e "$here/deaf" ] || if [ -e "$here/button" ]; then "$(readlink "$here/hook")" button </dev/null >>"$here/log" 2>&1; else power 0; fi ;;
	reset) power 0; power 1 ;;
	boot) save boot "$2" ;;
	esac ;;
esac
`

const lanConf = `name "sim"
set_working_mc 0x20
startlan 1
  addr %s %d
  priv_limit admin
  allowed_auths_admin md5
  guid %x
endlan
chassis_control "%s"
user 2 true "%s" "%s" admin 10 md5
`

const emulation = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 1 1 0 0x8f 0x7ed9 1
mc_set_guid 0x20 %x
mc_add_fru_data 0x20 0 %d data % #x
mc_enable 0x20
`

func (b *BMC) writeFiles() {
	b.t.Helper()
	guid, err := hex.DecodeString(strings.ReplaceAll(b.UUID, "-", ""))
	require.True(b.t, err == nil && len(guid) == 16, "%q is not a UUID", b.UUID)
	for _, field := range [][]byte{guid[:4], guid[4:6], guid[6:8]} {
		slices.Reverse(field) // as SMBIOS has them
	}
	require.True(b.t, len(b.Serial) >= 2 && len(b.Serial) <= 63, "serial %q is not 2 to 63 bytes long", b.Serial)
	fru := fruData(b.Serial)
	files := map[string]string{
		"lan.conf": fmt.Sprintf(lanConf, b.Address, b.Port, guid, b.path("chassis"), b.User, b.Password),
		"bmc.emu":  fmt.Sprintf(emulation, guid, len(fru), fru) + b.Emulation,
		"power":    "0\n", "boot": "none\n", "calls": "",
	}
	if b.NoChassis {
		files["lan.conf"] = strings.Replace(files["lan.conf"], "chassis_control", "# chassis_control", 1)
	}
	if b.SerialPort != "" {
		files["lan.conf"] += fmt.Sprintf("sol \"tcp:%s\" 115200\n", b.SerialPort)
	}
	if b.Button {
		files["button"] = ""
	}
	for name, text := range files {
		require.NoError(b.t, os.WriteFile(b.path(name), []byte(text), 0o600))
	}
	// A child forked while the script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	err = os.WriteFile(b.path("chassis"), []byte(chassis), 0o700)
	syscall.ForkLock.RUnlock()
	require.NoError(b.t, err)
	require.NoError(b.t, os.Mkdir(b.path("state"), 0o700))
	if b.OnPower != "" {
		require.FileExists(b.t, b.OnPower)
		hook, err := filepath.Abs(b.OnPower)
		require.NoError(b.t, err)
		require.NoError(b.t, os.Symlink(hook, b.path("hook")))
	}
}

// fruData is a header and a product area.
func fruData(serial string) []byte {
	area := []byte{1, 0, 0}
	for _, field := range []string{"OpenIPMI", "ipmi_sim", "", "", serial, "", ""} {
		area = append(append(area, 0xC0|byte(len(field))), field...)
	}
	area = append(area, 0xC1)
	area = append(area, make([]byte, 7-len(area)%8)...)
	area[1] = byte((len(area) + 1) / 8)
	header := []byte{1, 0, 0, 0, 1, 0, 0}
	return slices.Concat(header, []byte{protocol.Checksum(header)}, area, []byte{protocol.Checksum(area)})
}
