package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

const (
	secureAll  = "wipe: {disks: all, method: secure}"
	marker     = "a customer's record"
	markerGap  = 300_000 // bytes, so that markers lie between the patterns that rackhand plants
	erasedSize = 20*mebibyte + 512
)

type erasure struct {
	Node, Model, Serial, Method, Who, Reason string
	Size                                     int64 `json:"size_bytes"`
	Verified                                 bool
	Started, Ended                           time.Time
}

func erasures(s *site, names ...string) []erasure {
	s.t.Helper()
	var doc struct {
		Version  int
		Erasures []erasure
	}
	out := s.start(append([]string{"erasures", "--json"}, names...)...).exits(0).stdout.String()
	require.NoError(s.t, json.Unmarshal([]byte(out), &doc))
	require.Equal(s.t, 1, doc.Version)
	return doc.Erasures
}

// outcomes gives each disk's records in turn, as the method or as "failed".
func outcomes(s *site) map[string]string {
	s.t.Helper()
	all := map[string]string{}
	for _, e := range erasures(s) {
		if !e.Verified {
			e.Method = "failed"
		}
		all[e.Serial] = strings.TrimSpace(all[e.Serial] + " " + e.Method)
	}
	return all
}

// plantMarkers leaves a disk's first and last MiB alone, so that it still counts as blank.
func plantMarkers(t *testing.T, path string) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	info, err := file.Stat()
	require.NoError(t, err)
	for at := int64(mebibyte); at < info.Size()-mebibyte-markerGap; at += markerGap {
		_, err := file.WriteAt([]byte(marker), at)
		require.NoError(t, err)
	}
}

func markers(t *testing.T, path string) int { return strings.Count(read(t, path), marker) }

func requireErased(t *testing.T, path string) {
	t.Helper()
	disk := []byte(read(t, path))
	require.Zero(t, bytes.Count(disk, []byte(marker)), path)
	require.Equal(t, 2*mebibyte, bytes.Count(slices.Concat(disk[:mebibyte], disk[len(disk)-mebibyte:]), []byte{0}))
}

// drives makes a disk for each way to erase, with that as its serial.
func drives(kinds ...string) (disks []lab.Disk) {
	for _, kind := range kinds {
		disks = append(disks, lab.Disk{Serial: kind, Size: erasedSize, Erase: strings.TrimPrefix(kind, "plain")})
	}
	return disks
}

var everyErase = []string{"plain", "nvme-sanitize", "nvme-format", "ata-sanitize", "ata-security"}

// newErasing returns a ready node w1, whose disks hold markers, and whose teardown has the step.
func newErasing(t *testing.T, step string, disks []lab.Disk) *labSite {
	t.Helper()
	l := newLab(t, "workflows: {base: {provision: [{run: 'true'}], teardown: [{netboot: installer}, {"+step+"}]}}\n"+
		"tasks: {erase: {steps: [{netboot: installer}, {"+step+"}]}}\n",
		[]lab.Node{{Name: "w1", Keys: "workflow: base", Disks: disks}, blank("unused")})
	l.run(0, "apply", "w1", "--yes")
	for _, d := range disks {
		plantMarkers(t, l.DiskPath("w1", d.Serial))
	}
	return l
}

var (
	tearDown   = []string{"teardown", "w1", "--confirm", "w1"}
	retryErase = []string{"retry", "w1", "--confirm", "w1"}
)

func TestEachDriveIsErasedByItsStrongestMethod(t *testing.T) {
	t.Parallel()
	disks := drives(everyErase...)
	disks[0].Model = "$(touch owned) '\x1b[2J\" %s"
	l := newErasing(t, secureAll, disks)
	plan := l.run(0, "teardown", "w1", "--plan")
	assert.Contains(t, plan, "securely erase ALL its disks")
	assert.NotContains(t, plan, "stays readable")
	l.run(3, "teardown", "w1", "--yes")
	assert.Empty(t, erasures(&l.site))

	began := time.Now()
	l.run(0, tearDown...)
	for _, kind := range everyErase {
		requireErased(t, l.DiskPath("w1", kind))
	}
	l.run(0, "forget", "w1", "--confirm", "w1")
	l.edit("{name: w1,", "{name: other,")
	assert.Equal(t, map[string]string{
		"plain": "overwrite", "nvme-sanitize": "nvme-sanitize-block", "nvme-format": "nvme-format",
		"ata-sanitize": "ata-sanitize-block", "ata-security": "ata-security-erase-enhanced",
	}, outcomes(&l.site))
	records := erasures(&l.site, "w1")
	require.Len(t, records, len(everyErase))
	for _, e := range records {
		assert.Equal(t, int64(erasedSize), e.Size)
		assert.NotEmpty(t, e.Who)
		assert.WithinRange(t, e.Started, began, e.Ended)
	}
	assert.Empty(t, erasures(&l.site, "unused"))
	table := l.run(0, "erasures")
	assert.Regexp(t, `w1 +plain +\$\(touch owned\) '" %s +20.* overwrite .* verified`, table)
	assert.NotContains(t, table, "\x1b")
}

func TestThePlanSaysThatAnOrdinaryWipeLeavesTheData(t *testing.T) {
	t.Parallel()
	l := newErasing(t, "wipe: all", drives("nvme-sanitize"))
	assert.Contains(t, l.run(0, "teardown", "w1", "--plan"), "wipe ALL its disks (the data stays readable)")
	l.run(0, tearDown...)
	assert.NotZero(t, markers(t, l.DiskPath("w1", "nvme-sanitize")))
	assert.Empty(t, erasures(&l.site))
}

func TestADriveThatDoesNotEraseFailsAndGetsNoWeakerMethod(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fault, reason string
		fail          []string
	}{
		{"disk-frozen", "the drive is frozen.*put it back", everyErase[3:]},
		{"disk-password", "a password that isn't rackhand's.*--security-disable", everyErase[3:]},
		{"erase-ignored", "reported success, but 64 of 64 patterns", everyErase[1:]},
		{"erase-fails", "no weaker method was tried: exit status|doesn't report that its .* succeeded", everyErase[1:]},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			l := newErasing(t, secureAll, drives(everyErase...))
			l.fault("w1", c.fault, true)
			assert.Contains(t, l.run(1, "run", "erase", "w1", "--confirm", "w1"), "of 5 drives failed")
			assert.Equal(t, "error", l.status().node("w1").State)
			records := erasures(&l.site)
			require.Len(t, records, len(everyErase))
			for _, e := range records {
				fails := slices.Contains(c.fail, e.Serial)
				assert.Equal(t, !fails, e.Verified, e.Serial)
				assert.Equal(t, fails, markers(t, l.DiskPath("w1", e.Serial)) > 0, e.Serial)
				if fails {
					assert.Regexp(t, c.reason, e.Reason)
				}
			}

			l.fault("w1", c.fault, false)
			l.run(0, retryErase...)
			for kind, outcome := range outcomes(&l.site) {
				requireErased(t, l.DiskPath("w1", kind))
				want := `^[a-z-]+$` // a finished drive is not erased again
				if slices.Contains(c.fail, kind) {
					want = `^failed (nvme|ata)-[a-z-]+$`
				}
				assert.Regexp(t, want, outcome, kind)
			}
		})
	}
}

func TestASiblingNamespaceIsKept(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"nvme-sanitize", "nvme-format"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			sibling := lab.Disk{Serial: "second", Size: 2 * erasedSize, Erase: kind, NamespaceOf: kind}
			l := newErasing(t, "wipe: {disks: os, method: secure}", append(drives(kind), sibling))
			l.edit(`disk: {serial: "`+kind+`"}`, "disk: {max_size: 30MiB}")
			before := l.checksum(l.DiskPath("w1", kind)) + l.checksum(l.DiskPath("w1", "second"))
			assert.Contains(t, l.run(1, tearDown...), "all of the drive's 2 namespaces, and this step covers 1")
			assert.Equal(t, before, l.checksum(l.DiskPath("w1", kind))+l.checksum(l.DiskPath("w1", "second")))

			l.edit("disks: os", "disks: all")
			l.run(0, retryErase...)
			requireErased(t, l.DiskPath("w1", kind))
			requireErased(t, l.DiskPath("w1", "second"))
			assert.Len(t, erasures(&l.site), 3)
		})
	}
}

// startStalled returns once all the drives are in the middle of their own erase, and the plain one is finished.
func startStalled(l *labSite, args ...string) *process {
	l.fault("w1", "erase-stalls", true)
	p := l.start(args...)
	p.awaitOutput("plain: verified")
	p.awaitOutput("nvme-sanitize-block 50%")
	p.awaitOutput("ata-sanitize-block 50%")
	require.Eventually(l.t, func() bool {
		return l.Erases("w1", "nvme-format") == 1 && l.Erases("w1", "ata-security") == 1
	}, patience, 5*time.Millisecond)
	return p
}

func TestAnEraseGoesOnWhenRackhandIsKilled(t *testing.T) {
	t.Parallel()
	l := newErasing(t, secureAll, drives(everyErase...))
	l.addKeys("w1", "timeouts: {step: 1ms}") // which doesn't bound an erase
	startStalled(l, tearDown...).kill()
	starts := l.starts("w1")
	resumed := l.start("apply", "w1", "--confirm", "w1")
	resumed.awaitOutput("waiting for the ata-security-erase-enhanced that has begun")
	resumed.awaitOutput("plain: erased already")
	l.fault("w1", "erase-stalls", false)
	resumed.exits(0)
	assert.Equal(t, starts, l.starts("w1"))
	for _, kind := range everyErase[1:] {
		requireErased(t, l.DiskPath("w1", kind))
		assert.Equal(t, 1, l.Erases("w1", kind), kind)
	}
	assert.Len(t, erasures(&l.site), len(everyErase))
}

func TestAnEraseIsFinishedAfterAPowerCut(t *testing.T) {
	t.Parallel()
	l := newErasing(t, secureAll, drives(everyErase...))
	p := startStalled(l, tearDown...)
	l.SetPower("w1", false)
	p.exits(1)
	resumed := l.start(retryErase...)
	resumed.awaitOutput("nvme-sanitize-block 50%")
	resumed.awaitOutput("ata-sanitize-block 50%")
	l.fault("w1", "erase-stalls", false)
	resumed.exits(0)
	sent := map[string]int{"nvme-sanitize": 1, "ata-sanitize": 1, "nvme-format": 2, "ata-security": 2}
	for kind, commands := range sent {
		requireErased(t, l.DiskPath("w1", kind))
		assert.Equal(t, commands, l.Erases("w1", kind), kind)
		assert.Regexp(t, "^failed "+kind+`[a-z-]*$`, outcomes(&l.site)[kind])
	}
	assert.Equal(t, "overwrite", outcomes(&l.site)["plain"])
}

func TestASecureEraseInProvisionNeedsABlankDiskOrAConfirmation(t *testing.T) {
	t.Parallel()
	node := blank("w1")
	node.Disks = []lab.Disk{{Serial: "w1-1", Size: diskSize, Erase: "ata-security"}, {Serial: "w1-2", Size: diskSize}}
	workflows := strings.Replace(installing, "- write_image", "- "+secureAll+"\n      - write_image", 1)
	l := newLab(t, workflows, []lab.Node{node})
	used := l.fill(l.disk("w1", 2))
	assert.Contains(t, l.run(1, "apply", "--yes"), "is not blank")
	assert.Equal(t, used, l.checksum(l.disk("w1", 2)))
	assert.Zero(t, l.Erases("w1", "w1-1"), "if one disk is refused, none is erased")

	// The guard must read a drive that the power cut has locked.
	write(t, l.disk("w1", 2), string(make([]byte, diskSize)))
	l.fault("w1", "erase-stalls", true)
	p := l.start("retry", "w1", "--yes")
	require.Eventually(t, func() bool { return l.Erases("w1", "w1-1") == 1 }, patience, 5*time.Millisecond)
	l.SetPower("w1", false)
	p.exits(1)
	l.fault("w1", "erase-stalls", false)
	l.run(0, "retry", "w1", "--yes")
	assert.Equal(t, "ready", l.status().node("w1").State)

	l.fill(l.disk("w1", 2))
	plantMarkers(t, l.disk("w1", 2))
	l.run(0, "provision", "w1", "--confirm", "w1")
	requireErased(t, l.disk("w1", 2))
	assert.Equal(t, 3, l.Erases("w1", "w1-1"), "a new run erases what an earlier one finished")
}

func TestASecureEraseOfAMirrorTakesBothDisksAndNoOther(t *testing.T) {
	l := newMirror(t)
	l.edit("wipe: os", "wipe: {disks: os, method: secure}")
	data := l.fill(l.disk("w1", 3))
	l.run(0, "apply", "--yes")
	plantMarkers(t, l.disk("w1", 1))
	plantMarkers(t, l.disk("w1", 2))
	assert.Contains(t, l.run(0, tearDown...), "securely erase the mirror of disks w1-1 and w1-2")
	requireErased(t, l.disk("w1", 1))
	requireErased(t, l.disk("w1", 2))
	assert.Equal(t, data, l.checksum(l.disk("w1", 3)))
	assert.Equal(t, map[string]string{"w1-1": "overwrite", "w1-2": "overwrite"}, outcomes(&l.site))
}
