package ops

import (
	"context"
	"fmt"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/store"
)

func openStore(inv *inventory.Inventory, dialer dial.Dialer) (*store.Store, error) {
	if !inv.Database.IsSet() {
		return store.Open(inv.Store)
	}
	url, err := inv.Database.Resolve(context.Background())
	if err != nil {
		return nil, fmt.Errorf("cannot read the store's URL: %w", err)
	}
	s, err := store.OpenPostgres(url, inv.Name, dialer.DialContext)
	if err != nil {
		return nil, usage(fmt.Errorf("cannot use the store that %s names: %w", inv.Database.Source(), err))
	}
	return s, nil
}

// StoreName says where the store is, as plans do. It never holds a password.
func (e *Engine) StoreName() string { return e.store.Name() }
