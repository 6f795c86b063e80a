package observe

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// rejectionLasts is longer than BMCs count failed logins by default.
const rejectionLasts = 15 * time.Minute

// A rejection is a note that a BMC took neither password. Without it, a plan and then the same command would fail
// four logins, and three can lock the account. It is in the user's cache folder, since a plan writes to no store.
type rejection struct {
	path string
	// tried is only two bytes of a checksum, so that the note can't give a strong password away. The price is that
	// one correction in 65,536 goes unnoticed, and then waits for the note to lapse.
	tried string
}

func (o *Observer) rejectionOf(ctx context.Context, n *inventory.Node) rejection {
	return newRejection(ctx, o.inv.Path+"\x00"+accountName(n), n.BMC.PreviousPassword, n.BMC.Password)
}

func newRejection(ctx context.Context, account string, first, second inventory.Secret) rejection {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	// The login reports a password that can't be read.
	one, _ := first.Resolve(ctx)
	other, _ := second.Resolve(ctx)
	name := fmt.Sprintf("%.16x", sha256.Sum256([]byte(account)))
	return rejection{
		path:  filepath.Join(cache, "rackhand", "rejected", name),
		tried: fmt.Sprintf("%.2x", sha256.Sum256([]byte(name+one+"\x00"+other))),
	}
}

// recent returns when these passwords were rejected, if that still counts.
func (r rejection) recent() (at time.Time, found bool) {
	info, err := os.Stat(r.path)
	if err != nil || time.Since(info.ModTime()) >= rejectionLasts {
		return at, false
	}
	tried, _ := os.ReadFile(r.path)
	return info.ModTime(), string(tried) == r.tried
}

func (r rejection) check() error {
	if at, found := r.recent(); found {
		return fault.Errorf(fault.Rejected, "its BMC rejected both of these passwords at %s, and another try could lock "+
			"the account. Correct one or, to try the same again, remove %s", at.Format("15:04"), r.path)
	}
	return nil
}

func (r rejection) save() error {
	if err := os.MkdirAll(filepath.Dir(r.path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(r.path, []byte(r.tried), 0o600)
}
