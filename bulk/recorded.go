package bulk

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/pace/sleep"
)

// grace is how long a call may continue after a stop, once its first write has been sent.
const grace = 2 * time.Minute

// callRecorded makes a call that the journal must know of. It runs record just before the call's first
// write is sent, so a call that is stopped or killed while it waits for the rate limit leaves no record.
// Once a write is sent, the call may outlast ctx by the grace period, so that its outcome becomes known.
// The result sent reports whether record has run and succeeded.
func callRecorded(ctx context.Context, record func() error, call func(context.Context, signpace.Journal) error) (sent bool, err error) {
	calling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var writing atomic.Bool
	unhook := context.AfterFunc(ctx, func() {
		if writing.Load() {
			_ = sleep.For(calling, grace) // cut short when the call is over
		}
		cancel()
	})
	defer unhook()

	var recordErr error
	err = call(calling, signpace.Journal{Record: func() error {
		if sent {
			return nil
		}
		writing.Store(true)
		if err := ctx.Err(); err != nil {
			return err
		}
		recordErr = record()
		sent = recordErr == nil
		return recordErr
	}})
	if recordErr != nil {
		return false, recordErr
	}
	return sent, err
}
