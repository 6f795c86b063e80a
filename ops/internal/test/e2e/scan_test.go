package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

type scanned struct {
	BMCs []struct {
		IP, Node, Vendor string
		IPMI, Redfish    bool
		Line             int
	}
	Inventory string
	Notes     []string
}

func (s *site) scan(args ...string) (found scanned) {
	s.t.Helper()
	out := s.start(append([]string{"scan", "--json"}, args...)...).exits(0).stdout.String()
	require.NoError(s.t, json.Unmarshal([]byte(out), &found))
	return found
}

// scanArgs lead a scan to the lab's BMCs. A busy machine may need the long wait for its handshakes.
func (l *labSite) scanArgs(more ...string) []string {
	subnet, ipmi, redfish := l.BMCNetwork()
	return append([]string{
		subnet.String(), "--ipmi-port", strconv.Itoa(ipmi), "--redfish-port", strconv.Itoa(redfish), "--wait", "3s",
	}, more...)
}

func TestScanMatchesEachVendorsRootAndLogsInNowhere(t *testing.T) {
	t.Parallel()
	names := []string{"plain", "dell", "hpe", "supermicro", "bare", "old"}
	var rack []lab.Node
	for _, name := range names {
		rack = append(rack, lab.Node{Name: name, Redfish: name != "old"})
	}
	l := newLab(t, counted, rack)
	sheet := "Name,Serial,BMC MAC\n"
	for _, name := range names {
		sheet += fmt.Sprintf("%s,%s,%s\n", name, l.Label(name).Serial, l.Label(name).BMCMAC)
	}
	write(t, l.path("sheet.csv"), sheet)
	for _, name := range names[1:5] {
		l.fault(name, "redfish-root-"+name, true)
	}
	l.fault("hpe", "ipmi-off", true)

	direct := l.scan(l.scanArgs("--match", l.path("sheet.csv"), "--read-only")...)
	var got []string
	for i, b := range direct.BMCs {
		assert.Equal(t, l.Address(names[i]), b.IP)
		assert.Equal(t, b.Line != 0, b.Node == names[i])
		assert.Zero(t, l.Stats(names[i]).Logins+l.Stats(names[i]).FailedLogins)
		got = append(got, fmt.Sprintf("%d %s ipmi=%t redfish=%t", b.Line, b.Vendor, b.IPMI, b.Redfish))
	}
	assert.Equal(t, []string{
		"2  ipmi=true redfish=true", "3 Dell ipmi=true redfish=true", "4 HPE ipmi=false redfish=true",
		"5 Supermicro ipmi=true redfish=true", "0  ipmi=true redfish=true", "0  ipmi=true redfish=false",
	}, got)
	assert.Contains(t, strings.Join(direct.Notes, "\n"), "no BMC was found for line 6")
	assert.NoDirExists(t, l.path(".rackhand"))

	write(t, l.inventory, "nodes: []\n")
	jump := l.behindJump()
	assert.Equal(t, direct.Inventory, l.scan(l.scanArgs("--match", l.path("sheet.csv"))...).Inventory)
	assert.NotZero(t, jump.Commands.Load())
	jump.SetDown(true)
	assert.Contains(t, l.run(3, append([]string{"scan"}, l.scanArgs()...)...), "jump host")

	write(t, l.inventory, direct.Inventory)
	l.run(0, "validate")
}

func TestScanSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("", "w1"))
	subnet, _, _ := l.BMCNetwork()
	nobody := subnet.Addr().Next().Next().String()
	for want, args := range map[string][]string{
		"scan needs a range": {}, "65,536": {"127.0.0.0/15"}, "--rate must be": {nobody, "--rate", "0"},
		"can't be read": {nobody, "--match", l.path("none.csv")}, "a file that stays": {nobody, "--match", "-"},
		"no such file": {nobody, "-i", l.path("none.yaml")},
	} {
		assert.Contains(t, l.run(4, append([]string{"scan"}, args...)...), want)
	}
	p := l.start("scan", nobody, "--wait", "50ms", "--redfish-port", "0").exits(1)
	assert.Contains(t, p.stderr.String(), "No BMC answered")
	assert.Empty(t, p.stdout.String())
}

func TestAStepGetsItsNodesSecretFromASheet(t *testing.T) {
	t.Parallel()
	l := newLab(t, `workflows:
  base:
    provision:
      - {run: 'echo "$KEY" >trace; echo "got $KEY"', env: {KEY: {csv: keys.csv, column: Key}}}
`, nodes("workflow: base", "w1", "w2"))
	write(t, l.path("keys.csv"), "Name,Key\nw1,key-one\n")
	assert.Contains(t, l.run(3, "apply", "--yes"), "no row holds the name w2")
	write(t, l.path("keys.csv"), "Name,Key\nw1,key-one\nw2,key-two\n")
	l.run(0, "apply", "--yes")
	assert.Equal(t, []string{"key-one\n", "key-two\n"}, []string{l.trace("w1"), l.trace("w2")})
	assert.Contains(t, l.run(0, "logs", "w2"), "got [secret]")
}
