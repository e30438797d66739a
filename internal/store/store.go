// Package store updates values in a user's Store, and keeps a store that is slow or down
// from holding up calls.
package store

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	timeout    = time.Second     // for one exchange
	mostTries  = 10              // exchanges for an update that other processes keep overtaking
	retryEvery = 5 * time.Second // while the store is down
)

// Store updates a value atomically, on its own clock. Update may call change several times.
// A nil result leaves the value as it is.
type Store interface {
	Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error
}

type expiringStore interface {
	UpdateExpiring(ctx context.Context, key string, change func(old []byte, now time.Time) ([]byte, time.Duration)) error
}

// A Change returns the new value and how long to keep it, or a nil value to leave the old one.
// It may be called several times, and only its last result counts.
type Change func(old []byte, now time.Time) (value []byte, keep time.Duration, err error)

// The errors of [Link.Update], besides the store's own.
var (
	ErrDown = errors.New("the store is down, and is not to be tried again yet")
	// ErrInterrupted means that the caller's context ended. The store may be fine.
	ErrInterrupted = errors.New("the update of the store was interrupted")

	errOvertaken = errors.New("other processes kept changing the stored value first")
)

// Link is one user's connection to a store. It is safe for concurrent use.
type Link struct {
	store    Store
	onChange func(context.Context, error)

	mu      sync.Mutex
	retryAt time.Time     // zero while the store is up
	stalled time.Duration // spent in interrupted updates since the last one that ended
}

// NewLink returns a link that calls onChange when the store fails, and with nil when it is back.
func NewLink(store Store, onChange func(context.Context, error)) *Link {
	return &Link{store: store, onChange: onChange}
}

// Down reports whether Update would fail at once with ErrDown.
func (l *Link) Down() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.retryAt)
}

// Update applies change to the value at key. If it fails after change has returned a value, that
// value may or may not have been stored.
func (l *Link) Update(ctx context.Context, key string, change Change) error {
	if l.Down() {
		return ErrDown
	}
	if ended(ctx) {
		return ErrInterrupted
	}
	start := time.Now()
	var err error
	for range mostTries {
		err = l.exchange(ctx, key, change)
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	flipped, err := l.record(err, err != nil && ended(ctx), time.Since(start))
	if flipped {
		l.onChange(ctx, err)
	}
	return err
}

// ended also catches a deadline that a socket has noticed before the context's own timer.
func ended(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// record reports whether the store has just gone down or come back. Callers with short deadlines
// never wait for the whole timeout, so their waits add up to one.
func (l *Link) record(err error, interrupted bool, took time.Duration) (flipped bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if interrupted && l.stalled+took < timeout {
		l.stalled += took
		return false, ErrInterrupted
	}
	wasUp := l.retryAt.IsZero()
	l.retryAt, l.stalled = time.Time{}, 0
	if err != nil {
		l.retryAt = time.Now().Add(retryEvery)
	}
	return wasUp != (err == nil), err
}

func (l *Link) exchange(ctx context.Context, key string, change Change) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var changeErr error
	start, repeated := time.Now(), false
	apply := func(old []byte, now time.Time) (value []byte, keep time.Duration) {
		// A store that asks again is busy, not down. Stop between two swaps, because after a
		// timeout nobody knows whether the change was made.
		if repeated && time.Since(start) > timeout/2 {
			changeErr = errOvertaken
			return nil, 0
		}
		repeated = true
		value, keep, changeErr = change(old, now)
		return value, keep
	}
	if store, ok := l.store.(expiringStore); ok {
		err := store.UpdateExpiring(ctx, key, apply)
		return errors.Join(err, changeErr)
	}
	err := l.store.Update(ctx, key, func(old []byte, now time.Time) []byte {
		value, _ := apply(old, now)
		return value
	})
	return errors.Join(err, changeErr)
}

// Parting returns the context for an update that comes after a call's work. It ignores
// cancellation, since a cancelled call must still give back what it holds. It ends when half of
// ctx's remaining time is gone, so that the caller can still use the reply.
func Parting(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, bounded := ctx.Deadline()
	ctx = context.WithoutCancel(ctx)
	if !bounded {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}
