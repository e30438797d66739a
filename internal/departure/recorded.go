// Package departure ties a call to the journal that must record it.
package departure

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/pace/sleep"
)

// grace is how long a call may continue after a stop, once its first write has been sent.
const grace = 2 * time.Minute

// Recorded makes a call that a journal must know of. It runs record just before the call's first write
// leaves, so a call that is stopped or killed while it waits for its turn leaves no trace. From
// then on the call outlasts ctx by the grace period, so that its outcome can be known.
func Recorded(ctx context.Context, record func() error, call func(context.Context, signpace.Journal) error) (left bool, err error) {
	calling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var departed atomic.Bool
	unhook := context.AfterFunc(ctx, func() {
		if departed.Load() {
			_ = sleep.For(calling, grace) // cut short when the call is over
		}
		cancel()
	})
	defer unhook()

	var recordErr error
	err = call(calling, signpace.Journal{Record: func() error {
		if left {
			return nil
		}
		departed.Store(true)
		if err := ctx.Err(); err != nil {
			return err
		}
		recordErr = record()
		left = recordErr == nil
		return recordErr
	}})
	if recordErr != nil {
		return false, recordErr
	}
	return left, err
}
