package observe

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// Dates seldom change, and etcd logs each handshake on its peer port that leads to nothing. So a watch reads them
// rarely, except while somebody may be renewing a certificate, and waiting for its alert to end.
const (
	expiryPeriod    = time.Hour
	dueExpiryPeriod = time.Minute
)

// expiries remembers when each cluster's certificates expire.
type expiries struct {
	mu   sync.Mutex
	last map[string]expiryReading
}

type expiryReading struct {
	at    time.Time
	asked []string // member IDs
	found []fleet.Expiry
}

func (x *expiries) reading(name string) expiryReading {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.last[name]
}

func (x *expiries) of(name string) []fleet.Expiry { return slices.Clone(x.reading(name).found) }

// current reports whether the reading still serves, now that these members can be asked.
func (r expiryReading) current(asked []string, now time.Time) bool {
	period := expiryPeriod
	if len(r.found) == 0 || r.found[0].Due(now) {
		period = dueExpiryPeriod
	}
	return now.Sub(r.at) < period && slices.Equal(asked, r.asked)
}

func (x *expiries) refresh(ctx context.Context, name string, reader cluster.CertificateReader, view fleet.ClusterView) {
	// A silent member would cost a second time-out. But a certificate that has expired is a lasting problem.
	lasting := view.Problem != nil && view.Problem.Lasting
	var members []fleet.Member
	next := expiryReading{at: time.Now()}
	for _, m := range view.Members {
		if !m.Worker && !m.Foreign && (m.Healthy || m.Alarm != "" || lasting) {
			members, next.asked = append(members, m), append(next.asked, m.ID)
		}
	}
	last := x.reading(name)
	if last.current(next.asked, next.at) {
		return
	}
	next.found = reader.Certificates(ctx, members)
	if ctx.Err() != nil {
		return
	}
	// A member that is away keeps its dates, so that its alert doesn't end with each restart.
	for _, old := range last.found {
		read := slices.ContainsFunc(next.found, func(e fleet.Expiry) bool {
			return e.Kind == old.Kind && e.Where == old.Where
		})
		listed := slices.ContainsFunc(view.Members, func(m fleet.Member) bool { return m.Name == old.Member })
		if !read && (listed || old.Member == "" && !view.Answered) {
			next.found = append(next.found, old)
		}
	}
	slices.SortFunc(next.found, func(a, b fleet.Expiry) int {
		return cmp.Or(a.NotAfter.Compare(b.NotAfter), cmp.Compare(a.Where, b.Where), cmp.Compare(a.Kind, b.Kind))
	})
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.last == nil {
		x.last = map[string]expiryReading{}
	}
	x.last[name] = next
}
