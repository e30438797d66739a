// Package sleep waits in a way that can be cancelled.
package sleep

import (
	"context"
	"time"
)

// For returns after d, or with the context's error if that ends first.
func For(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
