package followup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/departure"
	"github.com/signpace/signpace/internal/sleep"
)

const (
	workers = 8
	// After this many consecutive calls with no answer, the vendor counts as down.
	outageCalls = 16
	// grace is how long a call may continue after a stop, once its first write has been sent.
	grace = 2 * time.Minute
)

// Unanswered reports whether a row's error is one that a later run may get past as things stand.
// The other errors need a look: the vendor refused, or it is not known what it did.
func Unanswered(err error) bool {
	return err != nil && !rejected(err) && !errors.Is(err, signpace.ErrOutcomeUnknown)
}

// rejected reports whether the vendor answered, and the fault is the row's.
func rejected(err error) bool {
	return isAny(err, signpace.ErrInvalidRequest, signpace.ErrNotFound, errors.ErrUnsupported)
}

// fatal reports whether every other row would fail in the same way.
func fatal(err error) bool {
	return isAny(err, ErrStopped, signpace.ErrUnauthorized, signpace.ErrQuotaExceeded, signpace.ErrShuttingDown)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// each is one phase: it calls work for each row, and keeps the error in the row.
func (j *Job) each(ctx context.Context, doing string, rows []*Row, work func(context.Context, *Row) error) error {
	return j.inChunks(ctx, doing, rows, 1, func(ctx context.Context, chunk []*Row) error {
		chunk[0].Err = work(ctx, chunk[0])
		return chunk[0].Err
	})
}

// inChunks calls work for a few chunks of rows at a time, until an error shows that there is no use in going on.
func (j *Job) inChunks(ctx context.Context, doing string, rows []*Row, size int, work func(context.Context, []*Row) error) error {
	if len(rows) == 0 {
		return nil
	}
	defer j.begin(doing, len(rows))()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var group sync.WaitGroup
	var unanswered atomic.Int32
	chunks := make(chan []*Row)
	for range workers {
		group.Go(func() {
			for chunk := range chunks {
				err := work(running, chunk)
				switch {
				case fatal(err):
					stop(err)
				case err == nil || rejected(err):
					unanswered.Store(0)
				case unanswered.Add(1) >= outageCalls:
					stop(fmt.Errorf("%d calls in a row failed, the last with: %w", outageCalls, err))
				}
				j.finish(chunk, running.Err() != nil)
			}
		})
	}
	for chunk := range slices.Chunk(rows, size) {
		if running.Err() != nil {
			break
		}
		chunks <- chunk
	}
	close(chunks)
	group.Wait()
	return stopped(context.Cause(running))
}

func (j *Job) begin(doing string, rows int) (end func()) {
	if j.config.OnPhase == nil {
		return func() {}
	}
	return j.config.OnPhase(doing, rows)
}

func (j *Job) finish(rows []*Row, stopping bool) {
	for _, row := range rows {
		if stopping && Unanswered(row.Err) {
			row.Err = nil // the run's error says it once for all rows
		}
		if j.config.OnRow != nil {
			j.config.OnRow(row)
		}
	}
}

// write makes a call that changes an envelope. It runs record just before the call's first write
// leaves, so a call that is stopped or killed while it waits for its turn leaves no trace. From
// then on the call outlasts ctx by the grace period, so that its outcome can be known.
func write(ctx context.Context, record func() error, call func(context.Context) error) (left bool, err error) {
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
	err = call(departure.Before(calling, func() error {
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
	}))
	if recordErr != nil {
		return false, recordErr
	}
	return left, err
}

// surelyFailed reports whether a write's error proves that the vendor did nothing.
func surelyFailed(err error) bool { return err != nil && !errors.Is(err, signpace.ErrOutcomeUnknown) }
