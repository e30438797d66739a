package signpace

import (
	"context"
	"errors"
	"time"
)

// An ExpiringStore is a [Store] that can be told how long to keep each value, so that
// a monthly limit outlasts an idle day and a short one is not kept for nothing.
// Implementing it is optional. Packages redisstore and sqlstore do.
type ExpiringStore interface {
	Store
	// UpdateExpiring is like Update, but change also returns how long to keep the new
	// value, counted from this write. After that the store may drop it. If value is
	// nil, the old value and its expiry stay as they are.
	UpdateExpiring(ctx context.Context, key string, change func(old []byte, now time.Time) (value []byte, keep time.Duration)) error
}

// A Store lets the processes on one key share its budget. Packages redisstore and
// sqlstore each have one.
type Store interface {
	// Update atomically replaces the value at key with what change returns, or
	// leaves it if that is nil. old is empty if there is no value, and now is the
	// store's own time. Update may call change more than once, and must return
	// when ctx ends.
	Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error
}

// WithStore shares the ledger, its pauses and its quota through store. While the
// store is down calls go on, paced locally, and [EventStoreDown] says so.
func WithStore(store Store) Option {
	return func(c *config) error {
		if store == nil {
			return errors.New("WithStore: the store is nil")
		}
		c.store = store
		return nil
	}
}
