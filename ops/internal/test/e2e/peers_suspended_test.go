//go:build peers

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/internal/test/peers/postgres"
)

func TestPeerASuspendedRunIsNamedBeforeAndAfterPostgresFreesItsLocks(t *testing.T) {
	l := newInstall(t, blank("w1", "timeouts: {boot: 5m}"), blank("w2"))
	server := postgres.Start(t)
	l.useStore("{env: RACKHAND_STORE}")
	l.env = []string{"RACKHAND_STORE=" + server.URL(postgres.Alice, server.NewDatabase())}
	holder := l.startStuckBoot(&l.site, "w1")
	named := holder.suspend()

	assert.Contains(t, l.run(0, "status"), named)
	assert.Contains(t, l.run(3, "apply", "w2", "--yes"), named)

	l.awaitState("interrupted", "w1")
	assert.Contains(t, l.run(3, "apply", "w2", "--yes"), "address already in use, because "+named)
	holder.kill()
	l.run(0, "apply", "w2", "--yes")
}
