//go:build linux

package disk

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

const (
	patience, tick = 30 * time.Second, 10 * time.Millisecond
	diskSize       = 32*mib + 512
)

// server is a running node of the lab, with a system on disk "os" and nothing on "data".
type server struct {
	*ssh.Host
	rack *lab.Rack
	pool *ssh.Pool
	node *inventory.Node
	disk fleet.Disk
	file string
	seed Seed
}

func startServer(t *testing.T) *server {
	disks := []lab.Disk{{Serial: "os", Model: "Fast SSD", Size: diskSize}, {Serial: "data", Size: diskSize, Rotational: true}}
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "cp1", On: true, Disks: disks}}, BootTime: time.Millisecond})
	require.NoError(t, err)
	t.Cleanup(func() { rack.Close() })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	s := &server{rack: rack, pool: ssh.NewPool(&dial.Direct{}), node: inv.Nodes[0], file: rack.DiskPath("cp1", "os")}
	t.Cleanup(func() { s.pool.Close() })
	s.Host = s.pool.Host(s.node)
	s.await(t)
	s.disk = s.find(t, "os")
	keys, err := s.PublicKeys(t.Context())
	require.NoError(t, err)
	s.seed = seedFor(t, s.node, keys...)
	return s
}

func (s *server) await(t *testing.T) {
	require.Eventually(t, func() bool { return s.Connect(t.Context()) == nil }, patience, tick)
}

func (s *server) powerCycle() {
	s.rack.SetPower("cp1", false)
	s.rack.SetPower("cp1", true)
}

func (s *server) find(t *testing.T, serial string) fleet.Disk {
	disks, err := List(t.Context(), s)
	require.NoError(t, err)
	d, err := Choose(disks, inventory.DiskHints{Serial: serial})
	require.NoError(t, err)
	return d
}

func (s *server) blank(t *testing.T, d fleet.Disk) bool {
	blank, err := Blank(t.Context(), s, d)
	require.NoError(t, err)
	return blank
}

func (s *server) holds(t *testing.T, image []byte) {
	t.Helper()
	end := len(image) - 512 // a GPT's old backup is cleared
	assert.True(t, bytes.Equal(image[mib:end], loadPart(t, s.file, mib, end-mib)))
	assert.Equal(t, seedLabel, string(loadPart(t, s.file, 29*mib+43, 6)))
}

// tampered changes the command that streams the image.
type tampered struct {
	Host
	change func(c *ssh.Command)
}

func (h tampered) Run(ctx context.Context, c ssh.Command) error {
	if c.Env["RH_STATUS"] != "" {
		h.change(&c)
	}
	return h.Host.Run(ctx, c)
}

// spartan is a node with no decompressor and no program for sums, whose dd shows no progress.
type spartan struct{ Host }

func (h spartan) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	return h.Host.Output(ctx, strings.ReplaceAll(script, ` yes"`, `"`), env)
}

func TestListAndBlank(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	assert.Equal(t, fleet.Disk{
		Device: "/dev/sda", Serial: "os", Model: "Fast SSD", Size: diskSize,
		Paths: []string{"/dev/disk/by-path/pci-0000:00:17.0-ata-1"},
	}, s.disk)
	macs, err := MACs(t.Context(), s)
	require.NoError(t, err)
	assert.Contains(t, macs, s.rack.MAC("cp1"))

	data := s.find(t, "data")
	assert.False(t, s.blank(t, s.disk))
	assert.True(t, s.blank(t, data))
	overwrite(t, s.rack.DiskPath("cp1", "data"), diskSize-1, []byte{0x1e})
	assert.False(t, s.blank(t, data))
}

func TestWriteEachFormat(t *testing.T) {
	t.Parallel()
	s, image := startServer(t), mbrImage(3*mib+1024)
	for _, c := range []compression{raw, useZstd, useGzip, useXz} {
		img := openImage(t, pack(t, c, image))
		hosts := []Host{s}
		if c == raw { // nodes get the same pack, whatever the format was
			hosts = append(hosts, spartan{s})
		}
		for _, h := range hosts {
			overwrite(t, s.file, mib, []byte("old"))
			var seen []int64
			require.NoError(t,
				Write(t.Context(), h, img, s.disk, s.seed, Hooks{Progress: func(done, _ int64) { seen = append(seen, done) }}), c)
			s.holds(t, image)
			assert.True(t, slices.IsSorted(seen))
			assert.EqualValues(t, len(image), seen[len(seen)-1])
		}
	}
	assert.True(t, isZero(load(t, s.rack.DiskPath("cp1", "data"))))
}

func TestWrittenDiskBootsWithItsKey(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	require.NoError(t, s.Run(t.Context(), ssh.Command{Script: "touch /srv/old"}))
	require.NoError(t, Write(t.Context(), s, openImage(t, gptImage(4*mib, 512)), s.disk, s.seed, Hooks{}))
	s.powerCycle()
	s.Host = s.pool.Installer(s.node, s.node.Address, s.seed.HostKey)
	s.await(t)
	assert.NoFileExists(t, s.rack.Path("cp1", "/srv/old"))

	// The names have moved, so the old one is now the data disk's.
	assert.ErrorContains(t, Wipe(t.Context(), s, s.disk), "no longer that disk")
	require.NoError(t, Wipe(t.Context(), s, s.find(t, "os")))
	assert.True(t, isZero(load(t, s.file)))
}

func TestWipeReachesLogicalPartitions(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	old := bytes.Repeat([]byte{0xa5}, diskSize)
	for _, at := range []int{0, 6 * mib, 8 * mib} {
		clear(old[at:][:512])
	}
	putMBR(old, []byte{0x05}, span{6 * mib, 100 * mib})
	putMBR(old[6*mib:], []byte{0x05}, span{2 * mib, 20 * mib})
	putMBR(old[8*mib:], []byte{0x83, 0x05}, span{10 * mib, 2 * mib}, span{0, mib}) // and back to the first
	overwrite(t, s.file, 0, old)
	require.NoError(t, Wipe(t.Context(), s, s.disk))
	now := load(t, s.file)
	assert.True(t, isZero(now[18*mib:20*mib]))
	assert.EqualValues(t, 0xa5, now[20*mib])
	assert.True(t, s.blank(t, s.disk))
}

func TestRefusedWriteTouchesNothing(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	before := sumOf(load(t, s.file))
	edited := openImage(t, mbrImage(2*mib))
	require.NoError(t, os.Truncate(edited.path, mib))
	for want, img := range map[string]*Image{
		"too small by 1023.5 KiB":      openImage(t, mbrImage(30*mib)),
		"sectors of 4096 bytes":        openImage(t, gptImage(4*mib, 4096)),
		"changed after it was checked": edited,
	} {
		assert.ErrorContains(t, Write(t.Context(), s, img, s.disk, s.seed, Hooks{}), want)
	}
	assert.Equal(t, before, sumOf(load(t, s.file)))
}

func TestFailedWriteLeavesNoTable(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	img := openImage(t, noisyImage(mbrImage(4*mib)))
	cut := func(c *ssh.Command) { c.Stdin = io.LimitReader(c.Stdin, 2*mib) }
	assert.ErrorContains(t, Write(t.Context(), tampered{s, cut}, img, s.disk, s.seed, Hooks{}), "zstd: unexpected EOF")
	assert.True(t, s.blank(t, s.disk))
	err := Write(t.Context(), tampered{spartan{s}, cut}, img, s.disk, s.seed, Hooks{})
	assert.ErrorContains(t, err, "doesn't read back")
	assert.True(t, s.blank(t, s.disk))

	// Not even a change that keeps the file's size and time gets through.
	changeQuietly(t, img.path, 2*mib, "other")
	assert.ErrorContains(t, Write(t.Context(), s, img, s.disk, s.seed, Hooks{}), "changed after it was checked")
	assert.True(t, s.blank(t, s.disk))
}

func TestPowerCutInTheMiddle(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	slow := tampered{s, func(*ssh.Command) { require.NoError(t, s.rack.SetFault("cp1", "slow-disk", true)) }}
	var once sync.Once
	err := Write(t.Context(), slow, openImage(t, mbrImage(24*mib)), s.disk, s.seed, Hooks{Progress: func(done, _ int64) {
		if done > 0 {
			once.Do(func() { s.rack.SetPower("cp1", false) })
		}
	}})
	require.ErrorContains(t, err, "lost the SSH connection")
	assert.True(t, isZero(loadPart(t, s.file, 0, mib)))
}

func TestNewWriterEndsOneThatHangs(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	takeOver(t, s, s.disk, s.file, s.seed)
}

// takeOver leaves a write waiting for input, as after its client vanished, and then writes again.
func takeOver(t *testing.T, h Host, d fleet.Disk, file string, seed Seed) {
	first, second := noisyImage(mbrImage(5*mib)), mbrImage(5*mib)
	copy(first[mib:], "first")
	stalled, resume := io.Pipe()
	defer resume.Close()
	hanging := tampered{h, func(c *ssh.Command) { c.Stdin = io.MultiReader(io.LimitReader(c.Stdin, 3*mib), stalled) }}
	result, img := make(chan error, 1), openImage(t, first)
	go func() { result <- Write(t.Context(), hanging, img, d, seed, Hooks{}) }()
	require.Eventually(t, func() bool { return string(loadPart(t, file, mib, 5)) == "first" }, patience, 5*tick)

	require.NoError(t, Write(t.Context(), h, openImage(t, second), d, seed, Hooks{}))
	select {
	case err := <-result:
		require.Error(t, err)
	case <-time.After(patience):
		t.Fatal("the first writer is still there")
	}
	assert.True(t, bytes.Equal(second[mib:], load(t, file)[mib:5*mib]))
}

func TestOvertakenWriterStops(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	overtaken := tampered{s, func(*ssh.Command) { require.NoError(t, Wipe(t.Context(), s, s.disk)) }}
	assert.ErrorContains(t, Write(t.Context(), overtaken, openImage(t, mbrImage(2*mib)), s.disk, s.seed, Hooks{}), "taken over")
	assert.True(t, isZero(load(t, s.file)))
}

func TestRestartBetweenCommandsIsNoticed(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	d, err := open(t.Context(), s, s.disk)
	require.NoError(t, err)
	s.powerCycle()
	s.await(t)
	assert.ErrorContains(t, d.wipe(t.Context()), "no longer that disk")
}
