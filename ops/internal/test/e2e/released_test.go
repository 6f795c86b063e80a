package e2e

import (
	"archive/zip"
	"bytes"
	"flag"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/ops/internal/test/compat"
)

// releases has a folder for each release: site.zip, which that release wrote, its every-key.yaml, and its baseline.
const releases = "testdata/releases"

var newRelease = flag.String("record", "", "record what rackhand writes and prints, as the `release` with this name")

const releasedSections = `
workflows:
  base:
    provision:
      - {name: one, run: echo one >>trace}
      - {name: motd, upload: {from: motd, to: /etc/motd}}
      - name: two
        run: test ! -e broken || exit 7; echo at two; while test -e shut; do sleep 0.05; done; echo two >>trace
      - {name: three, run: echo three >>trace}
    health:
      - {name: well, run: test -s /etc/motd}
    teardown:
      - {name: undo, run: echo undo >>trace}
clusters:
  main: {driver: etcd}
pools:
  api: {driver: hosts, file: api.hosts, name: api.lab.example}
`

// newReleasedLab always has the same addresses and identities, so that no recorded file needs to be edited.
// A node's address follows from its place in the list: add new ones at the end.
func newReleasedLab(t *testing.T) *labSite {
	config := lab.Config{Extra: releasedSections, Subnet: netip.MustParsePrefix("127.255.1.0/24"), Nodes: voters("voter")}
	config.Nodes = append(config.Nodes, nodes("workflow: base, pools: [api]", "serving", "drained")...)
	config.Nodes = append(config.Nodes,
		nodes("workflow: base", "off", "failed", "killed", "retired", "doomed", "fresh", "foreign")...)
	var rack *lab.Rack
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		rack, err = lab.Start(config)
		assert.NoError(c, err)
	}, 5*patience, 100*time.Millisecond, "another run of this test may have the subnet")
	t.Cleanup(func() { require.NoError(t, rack.Close()) })
	return &labSite{site{t: t, inventory: rack.Inventory()}, rack}
}

func TestWhatWasReleasedKeepsWorking(t *testing.T) {
	t.Parallel()
	if *newRelease != "" {
		folder := filepath.Join(releases, *newRelease)
		require.FileExists(t, filepath.Join(folder, "every-key.yaml"), "copy it from that release's inventory/testdata")
		require.True(t, t.Run("record the site", func(t *testing.T) { recordSite(t, folder) }))
		require.True(t, t.Run("record the baseline", func(t *testing.T) {
			compat.Write(t, filepath.Join(folder, "baseline.txt"), useRelease(t, folder))
		}))
	}
	folders, err := filepath.Glob(releases + "/*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			compat.Check(t, filepath.Join(folder, "baseline.txt"), useRelease(t, folder))
		})
	}
}

// recordSite leaves each node as its name says, and packs up what rackhand wrote.
func recordSite(t *testing.T, folder string) {
	l := newReleasedLab(t)
	l.useStore("other-store")
	l.run(0, "apply", "foreign", "--yes")
	l.edit("store: other-store", "store: store")

	l.run(0, "apply", "voter", "serving", "drained", "off", "retired", "doomed", "--yes")
	l.run(0, "drain", "drained", "--reason", "fan swap", "--yes")
	l.run(0, "power", "off", "off", "--reason", "new power supply", "--yes")
	l.run(0, "teardown", "retired", "--confirm", "retired")
	write(t, l.Path("failed", "broken"), "")
	l.run(1, "apply", "failed", "--yes")
	require.NoError(t, os.Remove(l.Path("failed", "broken")))

	l.run(0, "apply", "fresh", "--plan", "--out", l.path("apply.json"))
	l.run(0, "reboot", "doomed", "--plan", "--out", l.path("reboot.json"))
	l.run(0, "teardown", "doomed", "--plan", "--out", l.path("teardown.json"))

	// This comes last, so that the store keeps the dead run's lock and write-ahead log.
	// The step then ends on the node, with nobody there to collect its status.
	write(t, l.Path("killed", "shut"), "")
	apply := l.start("apply", "killed", "--yes")
	apply.awaitOutput("at two")
	apply.kill()
	require.NoError(t, os.Remove(l.Path("killed", "shut")))
	require.Eventually(t, func() bool {
		statuses, _ := filepath.Glob(l.Path("killed", ".rackhand/run/killed/*.status"))
		return len(statuses) > 0 && l.trace("killed") == "one\ntwo\n"
	}, patience, 10*time.Millisecond)

	// The lab makes new keys each time. The cluster's one member starts again from its settings, with the same IDs.
	l.pack(filepath.Join(folder, "site.zip"), "inventory.yaml", "*.json", "api.hosts", "store",
		"nodes/*/fs/root", "nodes/*/fs/etc/motd", "nodes/*/fs/etc/default", "nodes/*/fs/etc/systemd")
}

// pack zips the files and folders that match the patterns.
func (l *labSite) pack(archive string, patterns ...string) {
	var packed bytes.Buffer
	zipper := zip.NewWriter(&packed)
	dir := os.DirFS(l.path(""))
	add := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := zipper.Create(name)
		if err == nil {
			_, err = file.Write([]byte(read(l.t, l.path(name))))
		}
		return err
	}
	for _, pattern := range patterns {
		matches, err := fs.Glob(dir, pattern)
		require.NoError(l.t, err)
		require.NotEmpty(l.t, matches, pattern)
		for _, match := range matches {
			require.NoError(l.t, fs.WalkDir(dir, match, add))
		}
	}
	require.NoError(l.t, zipper.Close())
	require.NoError(l.t, os.WriteFile(archive, packed.Bytes(), 0o644))
}

// unpack lays an archive's files over the lab's own.
func (l *labSite) unpack(archive string) {
	packed, err := zip.OpenReader(archive)
	require.NoError(l.t, err)
	defer packed.Close()
	for _, file := range packed.File {
		content, err := fs.ReadFile(packed, file.Name)
		require.NoError(l.t, err)
		require.NoError(l.t, os.MkdirAll(filepath.Dir(l.path(file.Name)), 0o700))
		write(l.t, l.path(file.Name), string(content))
	}
}

// useRelease takes over the site that a release left, and returns all that it saw of rackhand's interface.
func useRelease(t *testing.T, folder string) []string {
	l := newReleasedLab(t)
	l.unpack(filepath.Join(folder, "site.zip"))
	for _, name := range strings.Fields("voter serving drained failed killed doomed foreign") {
		l.SetPower(name, true)
	}
	l.await("the nodes up", func(st status) bool {
		return st.node("voter").State == "ready" && st.node("serving").State == "ready" && st.node("doomed").State == "ready"
	})
	for _, name := range strings.Fields("drained failed killed foreign") {
		require.Eventually(t, func() bool { return l.command("exec", name, "--", "true").Run() == nil },
			patience, 100*time.Millisecond, "no SSH on %s", name)
	}

	s := &survey{labSite: l}
	s.commands()
	s.inventoryKeys(filepath.Join(folder, "every-key.yaml"))
	s.readTheSite()
	s.finishTheWork()
	s.runTheSavedPlans()
	s.liftTheHolds()
	s.keepToTheMarks()
	s.tryTheRest()
	return s.facts
}

func (s *survey) readTheSite() {
	s.values("status --json", "name", "state", "power", "membership", "outdated", "pools", "voters", "leader", "version")
	assert.Regexp(s.t, `(?s)fan swap.*new power supply`, s.try("status"))
	assert.Regexp(s.t, `failed.* 7\b`, s.try("status failed"))
	assert.Contains(s.t, s.try("logs serving --json"), "at two")
	assert.Contains(s.t, s.try("history retired --json"), "teardown retired")
	s.try("status --check")
	s.try("status serving --check")
	s.try("--plan voter serving drained off retired doomed --detailed-exitcode")
	s.try("--plan fresh --detailed-exitcode")
	s.try("--plan fresh --offline --json")
}

func (s *survey) finishTheWork() {
	s.try("apply failed --yes")
	assert.Equal(s.t, "one\n", s.trace("failed"), "an error waits for retry")
	s.try("retry failed --yes")
	s.try("apply killed --yes")
	assert.Equal(s.t, built, s.trace("failed"))
	assert.Equal(s.t, built, s.trace("killed"), "the step that ended unseen must not run again")
}

func (s *survey) runTheSavedPlans() {
	s.try("apply --from apply.json")
	s.try("apply --from apply.json --yes --json")
	assert.Equal(s.t, built, s.trace("fresh"))

	s.try("apply --from reboot.json --plan --json")
	s.try("apply --from teardown.json --yes")
	assert.Equal(s.t, built, s.trace("doomed"))
	s.try("apply --from teardown.json --confirm doomed")
	assert.Equal(s.t, built+"undo\n", s.trace("doomed"))
	assert.Contains(s.t, s.try("apply --from reboot.json --yes"), "has run teardown doomed")
}

func (s *survey) liftTheHolds() {
	s.try("apply drained off retired --yes")
	assert.False(s.t, s.inPool("drained") || s.Powered("off") || s.Powered("retired"), "apply lifted a hold")
	s.try("join drained off --yes")
	assert.True(s.t, s.inPool("drained") && s.Powered("off"))
	assert.Equal(s.t, built, s.trace("drained"))
	assert.Equal(s.t, built, s.trace("off"))
}

// keepToTheMarks has nodes that bear the release's mark, of this store and of another.
func (s *survey) keepToTheMarks() {
	s.try("reboot serving --yes")
	assert.True(s.t, s.inPool("serving"))
	s.try("provision serving --yes")
	assert.Equal(s.t, built+built, s.trace("serving"))

	mark := s.Path("foreign", ".rackhand/mark")
	theirs := read(s.t, mark)
	assert.Contains(s.t, s.try("apply foreign --yes --json"), "rackhand adopt foreign")
	assert.Equal(s.t, theirs, read(s.t, mark))
	s.try("adopt foreign --yes")
	assert.NotEqual(s.t, theirs, read(s.t, mark))
	assert.Equal(s.t, built, s.trace("foreign"))
	s.try("--plan --detailed-exitcode")
}

// tryTheRest reaches the exit codes and JSON fields that the story hasn't.
func (s *survey) tryTheRest() {
	write(s.t, s.path("servers.csv"), "name,address,colour\nw1,192.0.2.1,red\n")
	s.fault("serving", "memory-error", true)
	s.fault("serving", "overheat", true)
	for _, line := range []string{
		"status serving --json", "power status --json", "sensors serving --json", "events serving --json",
		"exec serving --json -- echo hello", "exec serving -- false", "exec serving --plan --json -- true",
		"cancel serving --yes", "drain serving --read-only --yes", "power off voter --plan --json",
		"teardown fresh --yes --json", "forget retired --yes",
		"import servers.csv --json", "init -i new.yaml --json", "init", "validate -i new.yaml", "validate -i servers.csv",
		"status nobody", "teardown", "status --no-such-flag", "no-such-command", "--version",
	} {
		s.try(line)
	}
	s.edit("mode: dhcp", "mode: external")
	s.try("netboot-config --json")

	write(s.t, s.Path("fresh", "broken"), "")
	s.try("provision fresh --yes --json")

	write(s.t, s.Path("killed", "shut"), "")
	run := s.start("provision", "killed", "--yes")
	run.awaitOutput("at two")
	s.try("status killed --json")
	s.try("cancel killed --yes --json")
	run.exits(130)
}
