package followup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/signpace/signpace"
)

const (
	workers = 8
	// After this many consecutive calls with no answer, the vendor counts as down.
	outageCalls = 16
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

// surelyFailed reports whether a write's error proves that the vendor did nothing.
func surelyFailed(err error) bool { return err != nil && !errors.Is(err, signpace.ErrOutcomeUnknown) }
