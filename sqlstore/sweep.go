package sqlstore

import (
	"context"
	"sync"
	"time"
)

const (
	sweepBatch = 500 // rows; deleting them takes some milliseconds
	sweepEvery = time.Second
	// longestSweep bounds how long a sweep delays the update that runs it.
	longestSweep = 250 * time.Millisecond
)

// sweeper lets one update at a time delete expired rows.
type sweeper struct {
	mu  sync.Mutex
	due time.Time // zero at first, so that even a process that makes one call sweeps
}

// sweepIfDue deletes one batch of expired rows. After a full batch the next update deletes another,
// so rows go faster than updates can add them. The update has succeeded by now, so a sweep that
// fails is only tried again later.
func (s *Store) sweepIfDue(ctx context.Context) {
	if !s.sweeper.mu.TryLock() {
		return
	}
	defer s.sweeper.mu.Unlock()
	if time.Now().Before(s.sweeper.due) {
		return
	}
	deleted, err := s.sweep(ctx)
	if err != nil || deleted < sweepBatch {
		s.sweeper.due = time.Now().Add(sweepEvery)
	}
}

// sweep takes at most half the time that ctx has left, so that the caller can still use its update.
func (s *Store) sweep(ctx context.Context) (deleted int64, err error) {
	limit := longestSweep
	deadline, bounded := ctx.Deadline()
	if bounded {
		limit = min(limit, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = s.whileBusy(ctx, func() error {
		result, err := s.db.ExecContext(ctx, s.dialect.sweep, sweepBatch)
		if err != nil {
			return err
		}
		deleted, err = result.RowsAffected()
		return err
	})
	return deleted, err
}
