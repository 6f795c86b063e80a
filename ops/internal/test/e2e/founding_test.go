package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bootstrapped(t *testing.T) *labSite {
	t.Helper()
	return newLab(t, counted+withCluster, nodes("workflow: base, cluster: main, needs: [boot]", "cp1", "cp2"),
		nodes("workflow: base, cluster: main, bootstrap: true", "boot"))
}

// loseStoreInTheDark builds the cluster, powers it off and removes the store. It returns the cluster's ID.
func (l *labSite) loseStoreInTheDark() uint64 {
	l.t.Helper()
	l.run(0, "apply", "--confirm", "boot")
	l.put("cp1", "kept")
	_, id := l.members("cp1")
	l.SetPower("cp1", false)
	l.SetPower("cp2", false)
	require.NoError(l.t, os.RemoveAll(l.path(".rackhand")))
	for _, path := range []string{"/root/.rackhand", "/var/lib/etcd", "/etc/default/etcd"} {
		require.NoError(l.t, os.RemoveAll(l.Path("boot", path)), "as its teardown would have")
	}
	return id
}

func TestMembersThatNeedABootstrapNodeAreCheckedBeforeItFounds(t *testing.T) {
	for _, args := range [][]string{{"apply", "--confirm", "boot"}, {"apply", "boot", "--yes"}} {
		t.Run(args[1], func(t *testing.T) {
			t.Parallel()
			l := bootstrapped(t)
			id := l.loseStoreInTheDark()
			assert.Contains(t, l.run(1, args...), "rackhand adopt")
			assert.NoDirExists(t, l.Path("boot", "/var/lib/etcd/default/member"), "no second cluster")
			l.awaitVoters(2, 2)
			l.run(0, "adopt", "cp1", "cp2", "--yes")
			_, after := l.members("cp1")
			assert.Equal(t, id, after)
			assert.Equal(t, "kept", l.get("cp2"))
		})
	}
}

func TestAdoptDoesNotPreferAnEmptyClusterToOneWithMembers(t *testing.T) {
	t.Parallel()
	l := bootstrapped(t)
	l.loseStoreInTheDark()
	original := read(t, l.inventory)
	l.addKeys("cp1", "absent: true")
	l.addKeys("cp2", "absent: true")
	out := l.run(0, "apply", "boot", "--plan")
	assert.True(t, strings.HasPrefix(out, "Warning: cp[1-2] can't be checked before cluster main"), out)
	l.run(0, "apply", "boot", "--yes")
	write(t, l.inventory, original)

	l.SetPower("cp1", true)
	l.SetPower("cp2", true)
	require.Equal(t, "kept", l.get("cp1"))
	l.awaitState("unmanaged", "cp1", "cp2")
	assert.Contains(t, l.run(3, "adopt", "--all", "--yes"), "rackhand forget boot")

	l.run(0, "exec", "boot", "--", "systemctl stop etcd")
	l.run(0, "forget", "boot", "--yes")
	l.run(0, "adopt", "cp1", "cp2", "--yes")
	l.run(0, "apply", "--yes")
	l.requireVoters("cp1", "cp1", "cp2")
	assert.Equal(t, "kept", l.get("cp2"))
}

func TestThePlanLeadsWithTheEndOfACluster(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted+withCluster, voters("cp1", "cp2", "cp3"))
	l.run(0, "apply", "--yes")
	const warning = "this ends cluster main, and its data"
	assert.NotContains(t, l.run(0, "teardown", "cp3", "--plan"), warning)
	l.run(0, "leave", "cp1", "--yes")
	l.run(0, "leave", "cp2", "--yes")
	out := l.run(0, "teardown", "cp3", "--plan")
	assert.True(t, strings.HasPrefix(out, "Warning: "+warning), out)
	assert.Contains(t, l.run(3, "teardown", "cp3", "--yes"), "not confirmed: "+warning)
	assert.Contains(t, l.run(0, "teardown", "--all", "--plan", "--json"), warning)
}
