package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/signpace/signpace"
)

const (
	defaultWorkers = 8
	// After this many consecutive calls with no answer, the vendor counts as down.
	outageCalls = 16
)

// inParallel calls work for each item, on that many goroutines, and returns when all calls have ended.
func inParallel[T any](workers int, items iter.Seq[T], work func(T)) {
	var group sync.WaitGroup
	queue := make(chan T)
	for range workers {
		group.Go(func() {
			for item := range queue {
				work(item)
			}
		})
	}
	for item := range items {
		queue <- item
	}
	close(queue)
	group.Wait()
}

// breaker stops a run once its errors show that the remaining rows would fail too.
type breaker struct {
	stop       context.CancelCauseFunc
	unanswered atomic.Int32 // consecutive calls
}

// observe takes the result of one call. rowAtFault says that the vendor answered, and that err concerns that row alone.
func (b *breaker) observe(err error, rowAtFault bool) {
	switch {
	case fatal(err):
		b.stop(err)
	case err == nil || rowAtFault:
		b.unanswered.Store(0)
	case b.unanswered.Add(1) >= outageCalls:
		b.stop(fmt.Errorf("%d calls in a row got no answer, the last with: %w", outageCalls, err))
	}
}

// fatal reports whether every other row would fail in the same way.
func fatal(err error) bool {
	return isAny(err, ErrStopped, signpace.ErrUnauthorized, signpace.ErrQuotaExceeded, signpace.ErrShuttingDown)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
