package e2e

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

// factory is a node as it is delivered, with only a BMC to reach it by.
func factory(name string, redfish bool) lab.Node {
	return lab.Node{Name: name, Redfish: redfish, FactoryPassword: "factory-" + name, Keys: "timeouts: {bmc: 20s}"}
}

func newFactoryLab(t *testing.T, nodes ...lab.Node) *labSite {
	t.Parallel()
	return newLab(t, counted, nodes)
}

// requirePasswords checks what the nodes' BMCs hold, and how many logins have failed on each.
func (l *labSite) requirePasswords(changed bool, failedLogins int, names ...string) {
	l.t.Helper()
	for _, name := range names {
		want := "factory-" + name
		if changed {
			want = strings.TrimSpace(read(l.t, l.path("bmc-password")))
		}
		have, _ := l.BMCPassword(name)
		require.Equal(l.t, want, have, name)
		require.Equal(l.t, failedLogins, l.Stats(name).FailedLogins, "failed logins of %s", name)
	}
}

func TestBMCPasswordTakesARackFromTheFactory(t *testing.T) {
	first, blade1, blade2 := factory("first", true), factory("blade1", true), factory("blade2", true)
	first.MustChangePassword = true
	blade1.Enclosure, blade2.Enclosure, blade2.FactoryPassword = "box", "box", blade1.FactoryPassword
	l := newFactoryLab(t, factory("ipmi", false), factory("redfish", true), first, blade1, blade2)

	plan := l.run(0, "bmc", "password", "--all", "--plan")
	assert.Contains(t, plan, "ipmi: canary")
	assert.Contains(t, plan, "as its first login demands")
	assert.Contains(t, plan, "blade2: the BMC's account is also that of blade1")
	l.run(3, "bmc", "password", "--all")
	l.run(3, "bmc", "password", "--all", "--yes", "--read-only")
	l.requirePasswords(false, 0, "ipmi", "redfish", "first", "blade1")

	output := l.run(0, "bmc", "password", "--all", "--yes")
	assert.Contains(t, l.run(0, "bmc", "password", "--all", "--plan", "--detailed-exitcode"), "new password already")
	l.run(0, "bmc", "password", "blade2", "--yes")
	l.run(0, "power", "status", "--all")
	l.requirePasswords(true, 0, l.Nodes()...)
	for _, name := range l.Nodes() {
		_, changes := l.BMCPassword(name)
		assert.Equal(t, 1, changes, name)
		assert.Zero(t, l.Stats(name).OpenSessions, name)
	}

	history := l.run(0, "history")
	assert.Contains(t, history, "bmc password")
	kept, files := output+history, 0
	require.NoError(t, filepath.WalkDir(l.path("."), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(path, ".db") {
			kept, files = kept+read(t, path), files+1
		}
		return err
	}))
	require.NotZero(t, files)
	password, _ := l.BMCPassword("ipmi")
	leaked := strings.Contains(kept, password) || strings.Contains(kept, "factory-redfish")
	assert.False(t, leaked, "a password was kept")

	// The next rotation can't be told from a second run, and so costs Redfish one failed login.
	for _, name := range l.Nodes() {
		write(t, l.path("nodes/"+name+"/factory-password"), password)
	}
	write(t, l.path("bmc-password"), "the-one-after")
	l.run(0, "bmc", "password", "--all", "--yes")
	l.requirePasswords(true, 0, "ipmi")
	l.requirePasswords(true, 1, "redfish", "first", "blade1", "blade2")
}

func TestBMCPasswordCopesWithVendors(t *testing.T) {
	faults := map[string][]string{
		"ami": {"redfish-any-etag"}, "html": {"redfish-html-refusal"}, "basic": {"redfish-no-sessions"},
		"full": {"redfish-sessions-full"}, "no-etag": {"redfish-no-etag"},
		"hangs-up": {"redfish-password-hangs-up"}, "busy": {"bmc-busy"}, "short": {"redfish-short-sessions"},
	}
	all := []lab.Node{factory("one-session", false), factory("busy-ipmi", false)}
	for name := range faults {
		all = append(all, factory(name, true), factory(name+"-first", true))
		all[len(all)-1].MustChangePassword = true
	}
	l := newFactoryLab(t, all...)
	l.fault("one-session", "bmc-one-session", true)
	l.fault("busy-ipmi", "bmc-busy", true)
	for name, list := range faults {
		for _, fault := range list {
			l.fault(name, fault, true)
			l.fault(name+"-first", fault, true)
		}
	}
	l.run(0, "bmc", "password", "--all", "--yes")
	l.requirePasswords(true, 0, l.Nodes()...)
}

func TestOtherCommandsSayToRunBMCPassword(t *testing.T) {
	first, html := factory("first", true), factory("html", true)
	first.MustChangePassword, html.MustChangePassword, html.FactoryPassword = true, true, first.FactoryPassword
	l := newFactoryLab(t, first, html, factory("ipmi", false))
	l.fault("html", "redfish-html-refusal", true)
	for _, name := range l.Nodes() {
		assert.Contains(t, l.run(3, "power", "on", name), "run rackhand bmc password", name)
	}
	write(t, l.path("bmc-password"), first.FactoryPassword)
	assert.Contains(t, l.run(3, "power", "on", "first"), "demands a new password")
	assert.Contains(t, l.run(3, "power", "on", "html"), "run rackhand bmc password")
	assert.Contains(t, l.run(3, "bmc", "password", "first", "--yes"), "choose a new one")
}

func TestBMCPasswordChecksFirst(t *testing.T) {
	blade1, blade2 := factory("blade1", true), factory("blade2", true)
	blade1.Enclosure, blade2.Enclosure, blade2.Keys = "box", "box", "bmc: {password: another-one}"
	other := factory("other", false)
	other.Keys = "hardware: {serial: 7XK2M93}"
	serial := factory("serial", true)
	serial.Keys = "bmc: {console: ipmi}"
	l := newFactoryLab(t, serial, factory("ipmi", false), factory("old", false), factory("supermicro", true),
		factory("lenovo", true), other, blade1, blade2, lab.Node{Name: "unset"})
	l.fault("old", "bmc-no-long-password", true)
	l.fault("lenovo", "redfish-long-passwords", true)
	for _, c := range []struct {
		node   string
		length int
		want   string
	}{
		{"ipmi", 21, "longer than IPMI's 20 bytes"}, {"old", 17, "at most 16 bytes"},
		{"supermicro", 7, "at least 8 characters"}, {"supermicro", 21, "at most 20 bytes"},
		{"lenovo", 9, "at least 10 characters"}, {"lenovo", 33, "at most 32 bytes"},
		{"other", 12, "its hardware.serial is 7XK2M93"}, {"blade1", 12, "blade2, whose bmc.password differs"},
		{"serial", 21, "its bmc.console needs IPMI"}, {"unset", 12, "no bmc.previous_password"},
	} {
		write(t, l.path("bmc-password"), strings.Repeat("z", c.length))
		assert.Contains(t, l.run(3, "bmc", "password", c.node, "--yes"), c.want)
	}
	l.requirePasswords(false, 0, "ipmi", "old", "supermicro", "lenovo", "other", "blade1")
	write(t, l.path("bmc-password"), strings.Repeat("z", 16))
	l.run(0, "bmc", "password", "old", "--yes")
	l.requirePasswords(true, 0, "old")
}

func TestAFailedCanaryStopsBMCPassword(t *testing.T) {
	for _, c := range []struct {
		fault, want string
		redfish     bool
		failed      int
	}{
		{"bmc-password-refused", "It still has the previous one", false, 0},
		{"bmc-password-refused", "It still has the previous one", true, 0},
		{"bmc-password-dropped", "still takes only the previous one", false, 0},
		{"bmc-password-dropped", "still takes only the previous one", true, 1},
		{"bmc-short-password", "the previous one was put back", false, 0},
	} {
		t.Run(c.fault, func(t *testing.T) {
			l := newFactoryLab(t, factory("w1", c.redfish), factory("w2", false))
			l.fault("w1", c.fault, true)
			assert.Contains(t, l.run(1, "bmc", "password", "--all", "--yes"), c.want)
			l.requirePasswords(false, c.failed, "w1")
			l.requirePasswords(false, 0, "w2")
			l.fault("w1", c.fault, false)
			l.run(0, "bmc", "password", "--all", "--yes")
			l.requirePasswords(true, 2*c.failed, "w1")
		})
	}
}

func TestAFirstLoginIsCheckedAgainstTheSerialAfterwards(t *testing.T) {
	first := factory("w1", true)
	first.MustChangePassword, first.Keys = true, "hardware: {serial: 7XK2M93}"
	l := newFactoryLab(t, first, factory("w2", true))
	assert.Contains(t, l.run(1, "bmc", "password", "--all", "--yes"),
		"the password was changed, but: its hardware.serial is 7XK2M93")
	l.requirePasswords(false, 0, "w2")
}

func TestBMCPasswordStaysClearOfLockOuts(t *testing.T) {
	// These have the new password, which nothing on record says.
	done := func(name string) lab.Node {
		return lab.Node{Name: name, Redfish: true, Keys: "bmc: {previous_password: long-gone}"}
	}
	l := newFactoryLab(t, factory("w1", false), factory("supermicro", true), factory("dell", true),
		factory("ipmi", false), done("ilo"), done("silent"))
	for node, fault := range map[string]string{
		"supermicro": "bmc-lock-out", "ipmi": "bmc-lock-out", "dell": "redfish-block-address",
		"ilo": "redfish-login-delay", "silent": "redfish-silent-refusal",
	} {
		l.fault(node, fault, true)
	}
	wrong := []string{"supermicro", "dell", "ipmi"}
	for _, name := range wrong {
		write(t, l.path("nodes/"+name+"/factory-password"), "misread")
	}
	output := l.start("bmc", "password", "--all", "--yes", "--skip-failed")
	<-output.ended
	assert.Contains(t, output.output(), "with both passwords")
	l.requirePasswords(true, 0, "w1")
	l.requirePasswords(true, 1, "ilo", "silent")
	l.requirePasswords(false, 2, "supermicro", "dell")
	l.requirePasswords(false, 1, "ipmi")

	for _, name := range wrong {
		write(t, l.path("nodes/"+name+"/factory-password"), "factory-"+name)
	}
	l.run(0, "bmc", "password", "supermicro", "dell", "ipmi", "--yes")
	l.requirePasswords(true, 2, "supermicro", "dell")
}

func TestBMCPasswordGoesByAPinnedCertificate(t *testing.T) {
	l := newFactoryLab(t, factory("w1", true))
	l.edit(", ca: bmc-ca.pem", "")
	assert.Contains(t, l.run(3, "bmc", "password", "w1", "--yes"), "certificate")
	assert.Zero(t, l.Stats("w1").Logins)
	l.run(0, "trust", "--bmc", "w1", "--yes")
	l.run(0, "bmc", "password", "w1", "--yes")
	l.requirePasswords(true, 0, "w1")
}

func TestAFirstLoginOfAPinnedNodeNeedsForce(t *testing.T) {
	l := newFactoryLab(t, lab.Node{Name: "w1", Redfish: true, Keys: "workflow: base, timeouts: {bmc: 20s}"})
	l.run(0, "apply", "--yes")
	l.ResetBMCPassword("w1", "factory-w1")
	l.edit("password: {file: bmc-password}", "password: {file: bmc-password}, previous_password: factory-w1")
	assert.Contains(t, l.run(3, "bmc", "password", "w1", "--yes"), "won't say which machine it is")
	l.run(0, "bmc", "password", "w1", "--force", "identity", "--confirm", "w1")
	l.requirePasswords(true, 0, "w1")
	assert.Equal(t, "ready", l.status().node("w1").State)
}

func TestTwoRejectedPasswordsAreNotSentAgain(t *testing.T) {
	l := newFactoryLab(t, factory("w1", true))
	sheet := l.path(regexp.MustCompile(`previous_password: {file: (.*?)}`).FindStringSubmatch(read(t, l.inventory))[1])
	write(t, sheet, "wrong-row")
	l.run(3, "bmc", "password", "--all", "--plan")
	assert.Contains(t, l.run(3, "bmc", "password", "--all", "--yes"), "another try could lock the account")
	l.requirePasswords(false, 2, "w1")
	write(t, sheet, "factory-w1")
	l.run(0, "bmc", "password", "--all", "--yes")
	l.requirePasswords(true, 2, "w1")
}

func TestAPasswordThatNobodyCouldTypeIsRefused(t *testing.T) {
	l := newFactoryLab(t, factory("w1", false))
	for _, password := range []string{"arrow\x1b[Dkey", "two\nlines-of-it", "zero\u200bwidth"} {
		write(t, l.path("bmc-password"), password)
		assert.Contains(t, l.run(3, "bmc", "password", "--all", "--yes"), "control character or an invisible one")
	}
	l.requirePasswords(false, 0, "w1")
}
