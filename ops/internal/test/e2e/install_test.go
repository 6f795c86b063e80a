package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/examples/lab"
)

const installing = `
workflows:
  base:
    provision:
      - netboot: installer
      - write_image: boot/os.img.zst
      - boot: disk
      - {name: one, run: echo one >>trace}
    teardown:
      - netboot: installer
      - wipe: os
`

const (
	mebibyte = 1 << 20
	diskSize = 32 * mebibyte
	gptMark  = "EFI PART"
)

// blank is a node with nothing on its disks: NAME-1 for the system, and NAME-2.
func blank(name string, keys ...string) lab.Node {
	return lab.Node{
		Name: name, Blank: true, Keys: strings.Join(append(keys, "workflow: base"), ", "),
		Disks: []lab.Disk{{Model: "Quick", Size: diskSize}, {Model: "Roomy", Size: diskSize, Rotational: true}},
	}
}

func newInstall(t *testing.T, list ...lab.Node) *labSite {
	t.Helper()
	t.Parallel()
	return newLab(t, installing, list)
}

func (l *labSite) disk(node string, number int) string {
	return l.DiskPath(node, fmt.Sprintf("%s-%d", node, number))
}

func (l *labSite) checksum(path string) string { return sum(read(l.t, path)) }

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (l *labSite) requireUntouched(node string, number int) {
	l.t.Helper()
	content := read(l.t, l.disk(node, number))
	require.NotEmpty(l.t, content)
	require.Equal(l.t, len(content), strings.Count(content, "\x00"), "disk %d of %s was written", number, node)
}

// fill puts data on a disk, and returns its checksum.
func (l *labSite) fill(path string) string {
	write(l.t, path, strings.Repeat("precious", diskSize/8))
	return l.checksum(path)
}

func (l *labSite) rawImage() []byte {
	decoder, err := zstd.NewReader(nil)
	require.NoError(l.t, err)
	defer decoder.Close()
	raw, err := decoder.DecodeAll([]byte(read(l.t, l.Image())), nil)
	require.NoError(l.t, err)
	return raw
}

// starts counts how often the BMC has started the machine.
func (l *labSite) starts(node string) int { return l.Stats(node).PowerOns + l.Stats(node).Cycles }

// requireInstalled also requires this many starts. An install takes two: into memory, and from the disk.
func (l *labSite) requireInstalled(node string, starts int) {
	l.t.Helper()
	require.Equal(l.t, "ready", l.status().node(node).State)
	assert.Equal(l.t, "one\n", l.trace(node))
	assert.Equal(l.t, starts, l.starts(node), "starts of %s", node)
}

// requireStopped requires that both a run's output and status say why the node is in that state.
func (l *labSite) requireStopped(node, state, output string, words ...string) {
	l.t.Helper()
	st := l.status().node(node)
	require.Equal(l.t, state, st.State, output)
	for _, word := range words {
		assert.Contains(l.t, output, word)
		assert.Contains(l.t, st.Reason, word)
	}
}

func TestFromBlankDisksToReadyAndBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ firmware, mode string }{{"bios", "dhcp"}, {"uefi", "dhcp"}, {"uefi", "proxy"}} {
		t.Run(c.firmware+"_"+c.mode, func(t *testing.T) {
			l := newInstall(t, blank("w1", "firmware: "+c.firmware))
			l.edit("mode: dhcp", "mode: "+c.mode)
			data := l.fill(l.disk("w1", 2))
			assert.Contains(t, l.run(0, "--plan"), "w1-1")
			l.run(0, "apply", "--yes")
			l.requireInstalled("w1", 2)
			l.requireNothingToDo()
			system := read(t, l.disk("w1", 1))
			assert.Equal(t, gptMark, system[512:][:8])
			assert.Equal(t, gptMark, system[diskSize-512:][:8], "the backup table is at the disk's end")

			assert.Contains(t, read(t, l.path("known_hosts")), l.Address("w1"), "ssh knows the new host too")
			write(t, l.path("known_hosts"), "") // now only the pin vouches for it
			assert.Contains(t, l.run(0, "exec", "w1", "--", "hostname"), "w1: w1")
			l.fault("w1", "host-key", true)
			assert.Contains(t, l.run(1, "exec", "w1", "--", "true"), "host key")
			l.fault("w1", "host-key", false)

			assert.Contains(t, l.run(3, "teardown", "w1", "--yes"), "w1-1")
			l.run(0, "teardown", "w1", "--confirm", "w1")
			system = read(t, l.disk("w1", 1))
			assert.False(t, strings.Contains(system, gptMark), "a table is left")
			assert.Equal(t, "\x00\x00", system[510:512])
			assert.False(t, l.Powered("w1"))
			assert.Equal(t, data, l.checksum(l.disk("w1", 2)))
		})
	}
}

func TestProvisionNamesThePinnedDiskAndInstallsAgain(t *testing.T) {
	l := newInstall(t, blank("w1", "disk: {serial: null, model: Quick}"))
	l.run(0, "apply", "--yes")
	write(t, l.Path("w1", "/root/old"), "of the first system")
	assert.Contains(t, l.run(3, "provision", "w1", "--yes"), "w1-1")
	l.run(0, "provision", "w1", "--confirm", "w1")
	l.requireInstalled("w1", 4)
	l.run(0, "exec", "w1", "--", "test ! -e old")
	l.requireUntouched("w1", 2)
}

func TestAMachineThatAlwaysTriesTheNetworkIsInstalledOnce(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("w2"))
	l.fault("w1", "pxe-first", true)
	l.run(0, "apply", "w1", "--yes")

	// A node that never arrives keeps the service up while the first one starts again.
	l.fault("w2", "no-pxe", true)
	l.start("apply", "w2", "--yes")
	require.Eventually(t, func() bool { return l.Powered("w2") }, patience, 10*time.Millisecond)
	l.SetPower("w1", false)
	l.SetPower("w1", true)
	l.awaitState("ready", "w1")
	assert.Contains(t, l.run(0, "exec", "w1", "--", "cat trace"), "w1: one")
	l.requireInstalled("w1", 2)
}

func TestAnImageFromAURL(t *testing.T) {
	l := newInstall(t, blank("w1"))
	image := read(t, l.Image())
	whole := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(image)))
		select {
		case <-whole:
			fmt.Fprint(w, image)
		default:
			fmt.Fprint(w, image[:len(image)/2])
		}
	}))
	defer server.Close()
	l.edit("source: boot/os.img.zst", fmt.Sprintf("source: %q", server.URL+"/os.img.zst"))
	l.requireStopped("w1", "unhealthy", l.run(1, "apply", "--yes"), "os.img.zst", "download failed")
	l.requireUntouched("w1", 1)

	close(whole)
	l.run(0, "retry", "w1", "--yes")
	l.requireInstalled("w1", 2)
}

func TestABadImageIsRefusedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil  func(image string) string
		summed bool // the inventory has the sum of the bad file
		want   string
	}{
		"corrupt": {func(s string) string { return s[:9000] + "rot" + s[9003:] }, false, "SHA-256"},
		"cut off": {func(s string) string { return s[:len(s)/2] }, true, "cut off"},
		"qcow2": {func(string) string {
			return "QFI\xfb\x00\x00\x00\x03" + strings.Repeat("\x00", 4088)
		}, true, "its header makes no sense"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newInstall(t, blank("w1"))
			good, inventory := read(t, l.Image()), read(t, l.inventory)
			write(t, l.Image(), c.spoil(good))
			if c.summed {
				l.edit(sum(good), l.checksum(l.Image()))
			}
			assert.Contains(t, l.run(3, "apply", "--yes"), c.want)
			assert.Zero(t, l.starts("w1"))

			write(t, l.Image(), good)
			write(t, l.inventory, inventory)
			l.run(0, "apply", "--yes")
			l.requireInstalled("w1", 2)
		})
	}
}

func TestADiskThatIsTooSmall(t *testing.T) {
	node := blank("w1")
	node.Disks[0].Size = 4 * mebibyte
	l := newInstall(t, node)
	l.requireStopped("w1", "error", l.run(1, "apply", "--yes"), "w1-1", "4 MiB", "too small")
	l.edit(`"w1-1"`, `"w1-2"`)
	l.run(0, "retry", "w1", "--yes")
	l.requireInstalled("w1", 2)
	l.requireUntouched("w1", 1)
}

func TestTwoDisksThatMatch(t *testing.T) {
	l := newInstall(t, blank("w1", "disk: {serial: null, min_size: 16MiB}"))
	l.requireStopped("w1", "error", l.run(1, "apply", "--yes"), "w1-1", "w1-2", "Quick", "Roomy")
	l.requireUntouched("w1", 1)
	l.edit("min_size: 16MiB", "rotational: false")
	l.run(0, "retry", "w1", "--yes")
	l.requireInstalled("w1", 2)
	l.requireUntouched("w1", 2)
}

func TestASystemThatIsNotOnRecordIsKept(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.run(0, "apply", "--yes")
	l.SetPower("w1", false)
	require.NoError(t, os.RemoveAll(l.path(".rackhand")))
	before := l.checksum(l.disk("w1", 1))

	l.requireStopped("w1", "error", l.run(1, "apply", "--yes"), "w1-1", "rackhand provision w1")
	l.run(1, "retry", "w1", "--yes")
	l.run(3, "provision", "w1", "--yes")
	assert.Equal(t, before, l.checksum(l.disk("w1", 1)))
	l.run(0, "provision", "w1", "--confirm", "w1")
	assert.NotEqual(t, before, l.checksum(l.disk("w1", 1)))
	assert.Equal(t, "ready", l.status().node("w1").State)
}

// The consent was for the pinned disk, so another one with data on it is not written in its place.
func TestADiskThatWasSwapped(t *testing.T) {
	l := newInstall(t, blank("w1", "disk: {serial: null, model: Quick}"))
	l.run(0, "apply", "--yes")
	require.NoError(t, l.SwapDisk("w1", "w1-1", "spare"))
	spare := l.DiskPath("w1", "spare")
	data := l.fill(spare)

	l.requireStopped("w1", "error", l.run(1, "provision", "w1", "--confirm", "w1"), "w1-1", "spare")
	assert.Equal(t, data, l.checksum(spare))

	assert.Contains(t, l.run(0, "provision", "w1", "--confirm", "w1"), "spare")
	assert.Equal(t, "ready", l.status().node("w1").State)
	l.requireUntouched("w1", 2)
}

// startWriting returns an apply that has put part of the image on a slow disk.
func (l *labSite) startWriting() *process {
	const node = "w1"
	l.t.Helper()
	l.fault(node, "slow-disk", true)
	apply := l.start("apply", "--yes")
	disk, err := os.Open(l.disk(node, 1))
	require.NoError(l.t, err)
	defer disk.Close()
	const at = 2 * mebibyte
	want, got := l.rawImage()[at:][:512], make([]byte, 512)
	require.EventuallyWithT(l.t, func(c *assert.CollectT) {
		_, err := disk.ReadAt(got, at)
		assert.True(c, err == nil && bytes.Equal(want, got), apply.output())
	}, patience, 5*time.Millisecond)
	return apply
}

func TestAKillInTheMiddleOfTheWrite(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.startWriting().kill()
	st := l.status().node("w1")
	assert.Equal(t, "interrupted", st.State)
	assert.Contains(t, st.Reason, "os.img.zst")
	l.fault("w1", "slow-disk", false)
	assert.Contains(t, l.run(0, "apply", "--yes"), "over its own unfinished install")
	l.requireInstalled("w1", 2)
}

func TestAPowerCutInTheMiddleOfTheWrite(t *testing.T) {
	l := newInstall(t, blank("w1"))
	apply := l.startWriting()
	l.SetPower("w1", false)
	l.requireStopped("w1", "unhealthy", apply.exits(1).output(), "os.img.zst", "lost the SSH connection")
	l.fault("w1", "slow-disk", false)
	l.run(0, "retry", "w1", "--yes")
	l.requireInstalled("w1", 3)
}

func TestABootThatDoesNotArriveIsDiagnosed(t *testing.T) {
	diagnoses := map[string][]string{
		"no-pxe":       {"no DHCP"},
		"wrong-mac":    {"no DHCP"},
		"boot-dropped": {"no DHCP"},
		"no-tftp":      {"no TFTP"},
		"kernel-panic": {"kernel but no SSH"},
	}
	list := []lab.Node{blank("well")}
	for fault := range diagnoses {
		list = append(list, blank(fault, "timeouts: {boot: 5s}"))
	}
	l := newInstall(t, list...)
	for fault := range diagnoses {
		l.fault(fault, fault, true)
	}
	// The other card's address differs in its first byte alone.
	diagnoses["wrong-mac"] = append(diagnoses["wrong-mac"], "06"+l.MAC("wrong-mac")[2:])

	output := l.run(1, "apply", "--yes")
	l.requireInstalled("well", 2)
	for fault, words := range diagnoses {
		l.requireStopped(fault, "unhealthy", output, words...)
		l.requireUntouched(fault, 1)
		l.fault(fault, fault, false)
	}
	l.edit("boot: 5s", "boot: 30s")
	l.run(0, "retry", "-l", "state=unhealthy", "--yes")
	for fault := range diagnoses {
		l.requireInstalled(fault, 3)
	}
}

func TestTwoProcessesInstallAtOnce(t *testing.T) {
	l := newInstall(t, blank("w1"), blank("w2"), blank("w3"))
	// The first holds the service's ports until its node is let through, and then leaves them to the third.
	l.fault("w1", "no-boot", true)
	first := l.start("apply", "w1", "--yes")
	require.Eventually(t, func() bool { return l.Powered("w1") }, patience, 10*time.Millisecond)
	l.run(0, "apply", "w2", "--yes")

	l.fault("w3", "no-boot", true)
	third := l.start("apply", "w3", "--yes")
	require.Eventually(t, func() bool { return l.Powered("w3") }, patience, 10*time.Millisecond)
	l.fault("w1", "no-boot", false)
	first.exits(0)
	l.fault("w3", "no-boot", false)
	third.exits(0)
	for _, node := range l.Nodes() {
		l.requireInstalled(node, 2)
	}
}

func TestDiscoverPrintsWhatTheInventoryLacks(t *testing.T) {
	one, two := blank("w1", "mac: null, disk: null"), blank("w2", "mac: null, disk: null")
	one.Disks = one.Disks[:1]
	l := newInstall(t, one, two)
	l.run(3, "discover", "--all")
	assert.Zero(t, l.starts("w1"))

	discover := l.start("discover", "--all", "--yes").exits(0)
	printed := discover.stdout.String()
	type entry struct {
		Name string
		MAC  []string
		Disk map[string]string
	}
	var found struct{ Nodes []entry }
	require.NoError(t, yaml.Unmarshal([]byte("nodes:\n"+printed), &found), printed)
	assert.ElementsMatch(t, []entry{
		{"w1", []string{l.MAC("w1")}, map[string]string{"serial": "w1-1"}},
		{"w2", []string{l.MAC("w2")}, nil},
	}, found.Nodes)
	assert.Regexp(t, `# /dev/\w+ \(32 MiB, Roomy, serial w2-2\)`, printed)
	assert.NotContains(t, printed, "Unverified")
	assert.Contains(t, discover.stderr.String(), "2 done")
	l.requireUntouched("w1", 1)
	l.requireUntouched("w2", 1)
	l.requireUntouched("w2", 2)

	l.edit("mac: null", fmt.Sprintf("mac: %q", l.MAC("w1")), "- {name: w2,", "# {name: w2,")
	l.run(0, "apply", "--yes")
	assert.Equal(t, "one\n", l.trace("w1"))
}

func TestDiscoverNeedsNoAddressBesideASitesDHCPServer(t *testing.T) {
	l := newInstall(t, lab.Node{Name: "w1", Blank: true, Keys: "address: null, mac: null, disk: null"})
	assert.Contains(t, l.run(3, "discover", "w1", "--yes"), "address", "in mode dhcp there is none to hand out")
	l.edit("mode: dhcp", "mode: proxy")
	assert.Contains(t, l.run(0, "discover", "w1", "--yes", "--json"), `"found":{"mac":["`+l.MAC("w1"))
	assert.False(t, l.Powered("w1"))
}

func TestNetbootConfigPointsAtTheService(t *testing.T) {
	l := newInstall(t, blank("w1"))
	l.edit("mode: dhcp", "mode: external")
	lines := l.start("netboot-config").exits(0).stdout.String()
	assert.Contains(t, lines, strings.TrimSuffix(l.Address("w1"), "11")+"1")
	assert.Contains(t, lines, "undionly.kpxe")
}
