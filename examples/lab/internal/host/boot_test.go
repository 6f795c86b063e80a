package host

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func TestBlankHostBootsFromMemoryAndThenFromDisk(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	text, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l.Close()
	var network atomic.Pointer[Memory]
	h, err := New(Config{
		Name: "cp1", Dir: t.TempDir(), Address: l.Addr().String(), Password: "lab", Blank: true,
		Disks:    []Disk{{Serial: "A", Size: 2 * mib}, {Serial: "B", Size: 4 * mib}},
		Firmware: func(context.Context) *Memory { return network.Swap(nil) },
	})
	require.NoError(t, err)
	defer h.Close()
	require.NoError(t, os.WriteFile(h.Path("/srv/installed"), nil, 0o600))

	h.PowerOn()
	h.running().tasks.Wait()
	_, err = dial(h)
	require.Error(t, err)
	h.PowerOff()

	network.Store(&Memory{
		Netmask: "255.0.0.0", Files: map[string][]byte{
			"/etc/rackhand/host_key": pem.EncodeToMemory(text), "/table": factoryTable(2 * mib),
		},
	})
	h.PowerOn()
	assert.Equal(t, "B\nA", run(t, h, "ls /srv; cat /sys/block/sd*/device/serial"))
	assert.Contains(t, string(h.HostKey().Marshal()), string(key[ed25519.SeedSize:]))
	assert.Contains(t, run(t, h, "cat /proc/net/route"), "eth0\t0000007F\t")
	assert.Contains(t, run(t, h, "dd if=/dev/zero of=/dev/sdb 2>&1; cat /table >/dev/sdb"), "no space left")
	h.PowerOff()

	h.PowerOn()
	assert.Equal(t, "installed\nA\nB\n2097152", run(t, h, "ls /srv /table; cat /sys/block/sd*/device/serial; wc -c </dev/sda"))
}
