package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

// The page's commands run as they are written, apart from the lab's addresses, ports and login, and --yes for a "y".
// Of the lab's own inventory, only what an operator knows of the site is kept: nothing of a node or its BMC.
func TestAFirstRackFromTheFactoryToACluster(t *testing.T) {
	t.Parallel()
	page, _, _ := strings.Cut(read(t, "../../../../docs/first-rack.md"), "\n## Then")
	names, newPassword := []string{"cp1", "cp2", "cp3"}, "Chosen-by-us-1"
	var rack []lab.Node
	for _, name := range names {
		node := lab.Node{Name: name, Blank: true, Redfish: true}
		node.Disks = blank(name, "").Disks[:1]
		node.FactoryPassword, node.MustChangePassword = "factory-"+name, name != "cp3"
		rack = append(rack, node)
	}
	l := newLab(t, "", rack)
	l.env = []string{"BMC_PASSWORD=" + newPassword}
	sheet, _, _ := strings.Cut(find(t, "(?s)```csv\n(.*?)```", page), "\n")
	for i, vendor := range []string{"dell", "hpe", "supermicro"} {
		name := names[i]
		l.fault(name, "redfish-root-"+vendor, true)
		l.fault(name, "redfish-certificate", true)
		label := l.Label(name)
		sheet += fmt.Sprintf("\n%s,a1,%d,%s,factory-%s,%[4]s,%s",
			label.Serial, 12+i, label.BMCMAC, name, l.Address(name))
	}
	write(t, l.path("delivery.csv"), sheet)
	write(t, l.path("install-etcd.sh"), "echo installed >/root/trace\n")
	additions := atTheLab(t, find(t, "(?s)```yaml\n(.*?)```", page), read(t, l.inventory))

	typed := strings.NewReplacer("198.51.100.0/24", strings.Join(l.scanArgs(), " "), "--user root", "--user admin")
	asks, said := regexp.MustCompile(`^(trust|bmc|apply)`), ""
	for _, step := range regexp.MustCompile("(?m)^```yaml|^    rackhand (.*)").FindAllStringSubmatch(page, -1) {
		line := typed.Replace(step[1])
		if line == "" {
			l.edit("defaults:\n", additions)
			continue
		}
		if asks.MatchString(line) {
			line += " --yes"
		}
		cmd := exec.Command("sh", "-c", `"$0" `+line, binary)
		cmd.Dir, cmd.Env = l.path(""), l.command().Env
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "rackhand %s:\n%s\n%s", line, out, read(t, l.inventory))
		said += string(out)
	}

	l.requireVoters("cp1", names...)
	l.requireNothingToDo()
	written := read(t, l.inventory)
	for _, name := range names {
		password, changes := l.BMCPassword(name)
		assert.Equal(t, newPassword, password)
		assert.Equal(t, 1, changes)
		assert.Zero(t, l.Stats(name).FailedLogins)
		assert.Equal(t, "installed\n", l.trace(name))
		assert.Contains(t, written, l.MAC(name))
		assert.Contains(t, written, l.Label(name).Serial)
		assert.NotContains(t, said+written, "factory-"+name)
	}
	assert.NotContains(t, said+written, newPassword)
}

// find returns the pattern's first group.
func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "no %s in:\n%s", pattern, text)
	return match[1]
}

// atTheLab gives the page's YAML the lab's network, image, ports and SSH key.
func atTheLab(t *testing.T, yaml, own string) string {
	const netboot = `(?m)^(netboot:\n(?: .*\n)+)`
	return strings.NewReplacer(
		find(t, netboot, yaml), find(t, netboot, own),
		"boot/debian.img.zst", find(t, `write_image: (.*)`, own),
		"{driver: etcd}", find(t, `main: (\{driver: etcd.*)`, own),
	).Replace(yaml) + find(t, `(?m)^(  ssh: .*\n)`, own) + "  timeouts: {bmc: 20s, boot: 1m}\n"
}
