package host

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOwnerStaysWithItsFile(t *testing.T) {
	h := start(t, nil)
	for script, want := range map[string]string{
		`touch a; chown chrony a; mv a b; ls -l b`:              " chrony root ",
		`touch c; chown 33: c; chown :daemon c; ls -l c`:        " www-data daemon ",
		`touch d; chown nobody d; rm d; touch d; ls -l d`:       " root root ",
		`mkdir -p e/f; touch e/f/g; chown -R etcd e; ls -l e/f`: " etcd root ",
		`touch h; chown ann h 2>&1`:                             `invalid user "ann"`,
		`touch i; chown root:staff i 2>&1`:                      `invalid group "root:staff"`,
		`chown root none || echo refused`:                       "refused",
	} {
		assert.Contains(t, run(t, h, script), want, script)
	}
}

func TestABootEmptiesRun(t *testing.T) {
	h := start(t, nil)
	assert.Equal(t, "gone", run(t, h, "touch /run/gone /tmp/kept; ls /run"))
	h.PowerOff()
	h.PowerOn()
	assert.Equal(t, "kept", run(t, h, "ls /run; ls /tmp"))
}
