package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
)

func TestASavedPlanRunsOnceAndOnlyAsItWasSaved(t *testing.T) {
	t.Parallel()
	const password = "s3cret-of-the-site"
	// The password is also pasted into a command, which is the likeliest way into a plan.
	l := newLab(t, strings.Replace(counted, "{name: one, run: echo one", "{run: true "+password+"; echo one", 1)+withPool,
		nodes(pooled+", ssh: {password: "+password+"}", "w1", "w2", "w3"))
	file := l.path("saved.json")
	l.run(0, "--plan", "--out", file)
	assert.Contains(t, read(t, file), "echo one")
	for _, secret := range []string{password, strings.TrimSpace(read(t, l.path("bmc-password"))), "PRIVATE KEY"} {
		require.NotContains(t, read(t, file), secret)
	}
	assert.False(t, l.Powered("w1"))
	l.run(3, "apply", "--from", file)
	l.run(0, "apply", "--from", file, "--yes")

	l.run(0, "reboot", "--all", "--max-unavailable", "2", "--plan", "--out", file)
	l.run(4, "apply", "--from", file, "w1", "--yes")
	assert.Equal(t, []string{"w1 w2", "w3"}, l.roll(0, "apply", "--from", file))
	assert.Contains(t, l.run(3, "apply", "--from", file, "--yes"), "has run reboot --all")
	l.run(0, "exec", "w1", "--yes", "--", "true")
	assert.Contains(t, l.run(3, "apply", "--from", file, "--yes"), "has run", "a later look at a node doesn't hide the run")
	l.requireServing(1)

	// The rack changes.
	l.run(0, "--plan", "--out", file)
	l.SetPower("w3", false)
	assert.Contains(t, l.run(3, "apply", "--from", file, "--yes"), "w3 now needs a step that was not confirmed")
	assert.False(t, l.Powered("w3"))

	// The inventory changes.
	l.run(0, "--plan", "--out", file)
	l.addKeys("w1", "rack: z")
	assert.Contains(t, l.run(3, "apply", "--from", file, "--yes"), "the inventory has changed")

	l.run(0, "teardown", "w1", "--plan", "--out", file)
	saved := read(t, file)
	write(t, file, strings.ReplaceAll(saved, `"destructive"`, `"safe"`))
	l.run(3, "apply", "--from", file, "--yes")
	write(t, file, saved[:len(saved)/2])
	assert.Contains(t, l.run(4, "apply", "--from", file, "--yes"), "not a saved plan")
	write(t, file, saved)
	assert.Contains(t, l.run(3, "apply", "--from", file, "--yes"), "needs --confirm 'w1'")
	assert.Equal(t, built, l.trace("w1"))
	l.run(0, "apply", "--from", file, "--confirm", "w1")
	assert.Equal(t, built+"undo\n", l.trace("w1"))

	assert.Contains(t, l.run(4, "--plan", "--out", l.inventory), "is not a saved plan")
	l.run(0, "validate")
}

func TestASavedPlanThatRunsDuringItsPromptIsStale(t *testing.T) {
	l := newLab(t, counted, nodes("workflow: base", "w1"))
	l.run(0, "apply", "--yes")
	file := l.path("saved.json")
	l.run(0, "reboot", "w1", "--plan", "--out", file)
	t.Setenv("HOME", l.path(""))
	t.Setenv("SSH_AUTH_SOCK", "")
	inv, err := inventory.Load(l.inventory)
	require.NoError(t, err)
	engine, err := ops.Open(inv, ops.Options{})
	require.NoError(t, err)
	defer engine.Close()
	shown, err := engine.LoadPlan(t.Context(), []byte(read(t, file)))
	require.NoError(t, err)

	l.run(0, "apply", "--from", file, "--yes")
	console, err := engine.Console(t.Context(), "w1", ops.ConsoleOptions{})
	require.NoError(t, err)
	require.NoError(t, console.Close())
	_, err = engine.LoadPlan(t.Context(), []byte(read(t, file)))
	assert.ErrorContains(t, err, "has run reboot w1")
	_, err = engine.Apply(t.Context(), shown, ops.Consent{Yes: true}, nil)
	assert.ErrorContains(t, err, "has run reboot w1")
	assert.Equal(t, 2, l.Stats("w1").PowerOns)
}
