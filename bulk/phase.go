package bulk

import (
	"context"
	"errors"
	"slices"

	"github.com/signpace/signpace"
)

// unanswered reports whether a call failed without the vendor refusing it and without any doubt about
// its outcome, so that a retry may succeed.
func unanswered(err error) bool {
	return err != nil && !envelopeRejected(err) && !errors.Is(err, signpace.ErrOutcomeUnknown)
}

// envelopeRejected reports whether the vendor refused a call because of the envelope that it names.
func envelopeRejected(err error) bool {
	return isAny(err, signpace.ErrInvalidRequest, signpace.ErrNotFound, errors.ErrUnsupported)
}

// each is one phase: it calls work for each row, and keeps the error in the row.
func (t *Tracker) each(ctx context.Context, doing string, rows []*TrackedRow, work func(context.Context, *TrackedRow) error) error {
	return t.inChunks(ctx, doing, rows, 1, func(ctx context.Context, chunk []*TrackedRow) error {
		chunk[0].Err = work(ctx, chunk[0])
		return chunk[0].Err
	})
}

// inChunks is one phase: it calls work for several chunks of rows at once, until the breaker stops it.
func (t *Tracker) inChunks(ctx context.Context, doing string, rows []*TrackedRow, size int, work func(context.Context, []*TrackedRow) error) error {
	if len(rows) == 0 {
		return nil
	}
	defer t.begin(doing, len(rows))()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	outage := breaker{stop: stop}
	chunks := func(yield func([]*TrackedRow) bool) {
		for chunk := range slices.Chunk(rows, size) {
			if running.Err() != nil || !yield(chunk) {
				return
			}
		}
	}
	inParallel(defaultWorkers, chunks, func(chunk []*TrackedRow) {
		err := work(running, chunk)
		outage.observe(err, envelopeRejected(err))
		t.finish(chunk, running.Err() != nil)
	})
	return stopped(context.Cause(running))
}

func (t *Tracker) begin(doing string, rows int) (end func()) {
	if t.params.OnPhase == nil {
		return func() {}
	}
	return t.params.OnPhase(doing, rows)
}

func (t *Tracker) finish(rows []*TrackedRow, stopping bool) {
	for _, row := range rows {
		if stopping && unanswered(row.Err) {
			row.Err = nil // the operation returns this error once, for all rows
		}
		if t.params.OnRow != nil {
			t.params.OnRow(row)
		}
	}
}

// surelyFailed reports whether a write's error proves that the vendor did nothing.
func surelyFailed(err error) bool { return err != nil && !errors.Is(err, signpace.ErrOutcomeUnknown) }
