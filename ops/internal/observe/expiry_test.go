package observe

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

// dates gives each member's certificate, by name.
type dates map[string]time.Time

func (d dates) Certificates(_ context.Context, members []fleet.Member) (found []fleet.Expiry) {
	for _, m := range members {
		found = append(found, fleet.Expiry{
			Kind: fleet.ServerCertificate, Where: m.Name + ":2379", Member: m.Name, NotAfter: d[m.Name],
		})
	}
	return found
}

func TestAWatchFollowsCertificates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		start := time.Now() // 2000-01-01
		shown := dates{"a": start.Add(30*day + time.Minute), "b": start.Add(365 * day)}
		view := fleet.ClusterView{Answered: true, Members: []fleet.Member{
			{Peer: fleet.Peer{ID: "1", Name: "a"}, Healthy: true}, {Peer: fleet.Peer{ID: "2", Name: "b"}, Healthy: true},
		}}
		var x expiries
		after := func(d time.Duration) []string {
			time.Sleep(d)
			x.refresh(t.Context(), "main", shown, view)
			c := &fleet.Cluster{Name: "main", Certificates: x.of("main")}
			return fleet.NewSnapshot(fleet.Snapshot{At: time.Now(), Clusters: []*fleet.Cluster{c}}).Clusters[0].Alerts
		}
		due := []string{"the server certificate of a (a:2379) expires on 2000-01-31 00:01 UTC"}
		assert.Empty(t, after(0))
		assert.Equal(t, due, after(time.Minute), "30 days before")

		view.Members[0].Healthy = false
		assert.Equal(t, due, after(time.Minute), "while the member is away")
		assert.Contains(t, after(31 * day)[0], "expired on 2000-01-31")

		view.Members[0].Healthy, shown["a"] = true, start.Add(400*day)
		assert.Empty(t, after(time.Second), "as soon as it is back, renewed")

		shown["b"] = start
		assert.Empty(t, after(59*time.Minute), "members are not asked at each turn")
		assert.Len(t, after(time.Minute), 1)

		view.Members = view.Members[:1]
		assert.Empty(t, after(time.Second), "once the member has left")
	})
}
