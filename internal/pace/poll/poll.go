// Package poll keeps callers who poll the same thing within a vendor's rule on how often it may be read.
package poll

import (
	"context"
	"sync"
	"time"

	"github.com/signpace/signpace/internal/pace/expiring"
	"github.com/signpace/signpace/internal/pace/sleep"
)

// Result is what one poll has found.
type Result[T any] struct {
	Value T
	Err   error
	// Counts says that the server may have seen the poll, so the next one must wait.
	Counts bool
	// Final says that Value can't change, so other callers get it without a poll of their own.
	Final bool
}

// Table has the latest poll of each key. The zero value is empty, and it is safe for concurrent use.
type Table[Key comparable, T any] struct {
	mu     sync.Mutex
	latest expiring.Map[Key, *attempt[T]]
}

type attempt[T any] struct {
	done chan struct{}

	// These are set before done is closed, under Table.mu.
	result Result[T]
	next   time.Time // when another poll may start
}

// Ended reports whether another poll may start.
func (a *attempt[T]) Ended() bool { return !a.next.IsZero() && !time.Now().Before(a.next) }

// Do calls read once no other poll of key is under way and interval has passed since the last one ended.
// The interval counts from the end, since a request may wait long for its turn. If the last poll's
// result is final, Do returns that instead. The error is the context's, if it ends the wait.
func (t *Table[Key, T]) Do(ctx context.Context, key Key, interval time.Duration, read func() Result[T]) (Result[T], error) {
	for {
		a, ours := t.claim(key)
		if ours {
			return t.run(a, interval, read), nil
		}
		select {
		case <-a.done:
		case <-ctx.Done():
			return Result[T]{}, ctx.Err()
		}
		if a.result.Final {
			return a.result, nil
		}
		if err := sleep.For(ctx, time.Until(a.next)); err != nil {
			return Result[T]{}, err
		}
	}
}

// claim returns the poll that holds key, or else a new one that the caller must run.
func (t *Table[Key, T]) claim(key Key) (a *attempt[T], ours bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, found := t.latest.Get(key); found {
		return last, false
	}
	a = &attempt[T]{done: make(chan struct{})}
	t.latest.Put(key, a)
	return a, true
}

func (t *Table[Key, T]) run(a *attempt[T], interval time.Duration, read func() Result[T]) (result Result[T]) {
	defer func() { // also if read panics, or the others would wait for ever
		t.mu.Lock()
		defer t.mu.Unlock()
		a.next = time.Now()
		if result.Counts {
			a.next = a.next.Add(interval)
		}
		if result.Final {
			a.result = result
		}
		close(a.done)
	}()
	return read()
}

// Next returns when key may be polled again, or the zero time if that is now or not known yet.
func (t *Table[Key, T]) Next(key Key) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, found := t.latest.Get(key); found {
		return last.next
	}
	return time.Time{}
}
