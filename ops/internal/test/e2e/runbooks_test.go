package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

const runbooksPage = "../../../../docs/runbooks.md"

// createRunbook needs a real API server, so TestPeerKubernetesIsCreated runs it.
const createRunbook = "Create a Kubernetes cluster"

const runbookRack = withPool + `
defaults: {timeouts: {ssh: 2s, power: 3s}}
workflows:
  base:
    provision: [{netboot: installer}, {write_image: boot/os.img.zst}, {boot: disk}]
    configure: [{upload: {from: app.conf, to: app.conf, template: true}}]
`

// A runbook is the commands of one section of the manual's page that a test has yet to run.
type runbook struct {
	*labSite
	blocks [][]string
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// next runs the section's next block of commands as a shell would read them, and answers their questions.
func (r *runbook) next() (output string) {
	r.t.Helper()
	block := r.blocks[0]
	r.blocks = r.blocks[1:]
	for _, line := range block {
		args := words(r.t, line)
		if args[0] == "ssh" {
			shell := atTerminal(r.t, r.command(args...))
			shell.awaits("# ", 1)
			shell.types("test -e app.conf; echo status $?; exit\n")
			text, ok := shell.ends()
			require.True(r.t, ok, text)
			output += text
			continue
		}
		asks := []string{"exec", "status", "history", "erasures", "validate", "--plan", "backup", "recover"}
		if !slices.Contains(asks, args[0]) && !slices.Contains(args, "--plan") && !slices.Contains(args, "--yes") {
			args = append(args, "--confirm", "w01")
		}
		output += r.run(0, args...)
	}
	return output
}

var shellWord = regexp.MustCompile(`'[^']*'|\S+`)

func words(t *testing.T, line string) (args []string) {
	line, _, _ = strings.Cut(line, " #")
	for _, word := range shellWord.FindAllString(line, -1) {
		args = append(args, strings.Trim(word, "'"))
	}
	require.Equal(t, "rackhand", args[0])
	return args[1:]
}

var runbooks = map[string]func(*testing.T, *runbook){
	"Change a file": func(t *testing.T, r *runbook) {
		r.setConf("level 2")
		assert.Contains(t, r.next(), "+level 2")
		assert.Equal(t, "level 2", r.conf("w02"))
	},
	"Patch the kernel": func(t *testing.T, r *runbook) {
		for _, name := range r.Nodes() {
			// The lab's hosts have no package manager.
			path := r.Path(name, "/usr/local/bin/apt-get")
			require.NoError(t, os.MkdirAll(strings.TrimSuffix(path, "apt-get"), 0o755))
			require.NoError(t, os.WriteFile(path, []byte("mkdir -p /run; touch /run/reboot-required\n"), 0o755))
		}
		before := r.bootID("w02")
		assert.Contains(t, r.next(), "w[01-02]")
		assert.NotEqual(t, before, r.bootID("w02"))
	},
	"Replace a disk": func(t *testing.T, r *runbook) {
		r.next()
		require.NoError(t, r.SwapDisk("w01", "w01-1", "spare"))
		r.edit(`"w01-1"`, "spare")
		assert.Contains(t, r.next(), "the disk with serial spare, which has replaced disk w01-1")
		assert.Equal(t, 1, r.starts("w01")-1, "one boot from the network, and one from the disk")
		r.requireUntouched("w01", 2)
	},
	"Replace a board": func(t *testing.T, r *runbook) {
		write(t, r.Path("w01", "/root/precious"), "kept")
		r.next()
		oldMAC := r.MAC("w01")
		require.NoError(t, r.SwapBoard("w01"))
		r.edit(oldMAC, r.MAC("w01"))
		r.next()
		r.run(0, "exec", "w01", "--", "test -e precious")
	},
	"Rescue a node": func(t *testing.T, r *runbook) {
		r.fault("w01", "ssh-dead", true)
		disk, block := r.checksum(r.disk("w01", 1)), r.blocks[0]
		r.blocks = [][]string{block[:2], block[2:]}
		assert.Contains(t, r.next(), "status 1", "the shell is the in-memory system's")
		assert.False(t, r.inPool("w01"))
		r.fault("w01", "ssh-dead", false)
		r.next()
		assert.Equal(t, disk, r.checksum(r.disk("w01", 1)))
	},
	"Decommission a node": func(t *testing.T, r *runbook) {
		_, teardown, _ := strings.Cut(read(t, runbooksPage), "    teardown:\n")
		teardown, _, _ = strings.Cut(teardown, "```")
		r.edit("    configure: [{upload: {from: app.conf", "    teardown:\n"+teardown+"    configure: [{upload: {from: app.conf")
		r.requireNothingToDo()
		plantMarkers(t, r.disk("w01", 2))
		assert.Regexp(t, `w01 +w01-2 .* overwrite .* verified`, r.next())
		requireErased(t, r.disk("w01", 1))
		requireErased(t, r.disk("w01", 2))
		assert.Equal(t, 2, strings.Count(r.next(), `"verified": true`))
		// The machine can start a new life, since its disks are blank.
		r.run(0, "apply", "--yes")
	},
	"Back up etcd":             backUpEtcd,
	"Recover from lost quorum": recoverFromLostQuorum,
	"Run from CI": func(t *testing.T, r *runbook) {
		r.wrap = []string{"env", "-C", r.path(".")}
		r.setConf("level 2")
		r.next()
		assert.Equal(t, "level 1", r.conf("w01"))
		r.next()
		assert.Equal(t, "level 2", r.conf("w01"))
	},
}

func TestTheRunbooksWork(t *testing.T) {
	t.Parallel()
	page := read(t, runbooksPage)
	_, tasks, _ := strings.Cut(page, "```yaml\n")
	tasks, _, _ = strings.Cut(tasks, "```")
	sections := slices.DeleteFunc(strings.Split(page, "\n## ")[1:], func(section string) bool {
		return strings.HasPrefix(section, createRunbook)
	})
	require.Len(t, sections, len(runbooks))
	for _, section := range sections {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			rack := []lab.Node{blank("w01", "pools: [api]"), blank("w02", "pools: [api]")}
			sections := runbookRack + tasks
			if etcdRunbooks[title] != nil {
				sections = runbookRack + "  member: {provision: [{run: \"true\"}]}\n" + withCluster
				rack = nodes("workflow: member, pools: [api]", "w01", "w02") // these need no install
			}
			r := &runbook{labSite: newLab(t, sections, rack, etcdRunbooks[title])}
			for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
				r.blocks = append(r.blocks, strings.Split(strings.TrimSpace(block[1]), "\n"))
			}
			r.setConf("level 1")
			r.run(0, "apply", "--yes")
			require.Contains(t, runbooks, title)
			runbooks[title](t, r)
			assert.Empty(t, r.blocks)
			r.awaitState("ready", "w01", "w02")
			assert.True(t, r.inPool("w01"))
			r.requireNothingToDo()
		})
	}
}
