package signpace

import (
	"context"
	"time"
)

// An ExpiringStore is a [Store] that can be told how long to keep each value, so that
// a monthly limit outlasts an idle day and a short one is not kept for nothing.
// Implementing it is optional. Package redisstore does.
type ExpiringStore interface {
	Store
	// UpdateExpiring is like Update, but change also returns how long to keep the new
	// value, counted from this write. After that the store may drop it. If value is
	// nil, the old value and its expiry stay as they are.
	UpdateExpiring(ctx context.Context, key string, change func(old []byte, now time.Time) (value []byte, keep time.Duration)) error
}
