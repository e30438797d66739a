package main

import (
	"math"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

const window = time.Minute

type (
	limiter  = mockserver.Limiter
	decision = mockserver.Decision
)

// algorithm is a way of counting requests.
type algorithm struct {
	name string
	make func(limit int, window time.Duration) limiter
	// ideal, unless nil, is the limiter as a client that is never refused meets it.
	ideal func(limit int, window time.Duration) limiter
}

var (
	fixed    = algorithm{name: "fixed", make: mockserver.NewFixed}
	onClock  = algorithm{name: "clock", make: mockserver.NewClock}
	rolling  = algorithm{name: "rolling", make: mockserver.NewRolling}
	weighted = algorithm{name: "weighted", make: newWeighted}
	gcra     = algorithm{name: "GCRA", make: newGCRA}
	blocking = algorithm{name: "blocking", make: newBlocking, ideal: mockserver.NewRolling}

	algorithms = []algorithm{fixed, onClock, rolling, weighted, gcra, blocking}
)

// weightedCounter counts as go-chi/httprate does: this window's requests, plus the
// last one's in proportion to the time left. Its Reset is the window's end.
type weightedCounter struct {
	limit, previous, current int
	window                   time.Duration
	start                    time.Time
}

func newWeighted(limit int, window time.Duration) limiter {
	return &weightedCounter{limit: limit, window: window}
}

func (w *weightedCounter) SetLimit(limit int) { w.limit = limit }

func (w *weightedCounter) Take(now time.Time) decision {
	if start := now.Truncate(w.window); !start.Equal(w.start) {
		if w.previous = 0; start.Sub(w.start) == w.window {
			w.previous = w.current
		}
		w.start, w.current = start, 0
	}
	end := w.start.Add(w.window)
	used := int(math.Round(float64(w.previous)*float64(end.Sub(now))/float64(w.window))) + w.current
	d := decision{Allowed: used < w.limit, Limit: w.limit, Reset: end, RetryAt: end}
	if d.Allowed {
		w.current++
		d.Remaining = w.limit - used - 1
	} else if room := float64(w.limit-w.current) - 0.5; room > 0 {
		d.RetryAt = end.Add(time.Microsecond - time.Duration(room/float64(w.previous)*float64(w.window)))
	}
	return d
}

// cellRate is GCRA as throttled has it. Its Reset is when the bucket is full again.
type cellRate struct {
	limit  int
	window time.Duration
	full   time.Time
}

func newGCRA(limit int, window time.Duration) limiter { return &cellRate{limit: limit, window: window} }

func (c *cellRate) SetLimit(limit int) { c.limit = limit }

func (c *cellRate) Take(now time.Time) decision {
	interval := c.window / time.Duration(c.limit)
	if c.full.Before(now) {
		c.full = now
	}
	d := decision{Limit: c.limit, RetryAt: c.full.Add(interval - c.window)}
	if d.Allowed = !now.Before(d.RetryAt); d.Allowed {
		c.full = c.full.Add(interval)
	}
	d.Remaining, d.Reset = int((c.window-c.full.Sub(now))/interval), c.full
	return d
}

// blockingLog is NestJS's throttler: a rolling log that, once it refuses, refuses for
// a whole window. Its Reset is a timer of its own, and a refusal has no Limit to show.
type blockingLog struct {
	log            limiter
	limit          int
	window         time.Duration
	timer, blocked time.Time
}

func newBlocking(limit int, window time.Duration) limiter {
	return &blockingLog{log: mockserver.NewRolling(limit, window), limit: limit, window: window}
}

func (b *blockingLog) SetLimit(limit int) {
	b.limit = limit
	b.log.SetLimit(limit)
}

func (b *blockingLog) Take(now time.Time) decision {
	if !now.Before(b.timer) {
		b.timer = now.Add(b.window)
	}
	if now.Before(b.blocked) {
		return decision{RetryAt: b.blocked}
	}
	d := b.log.Take(now)
	if !d.Allowed {
		b.blocked, b.log = now.Add(b.window), mockserver.NewRolling(b.limit, b.window)
		return decision{RetryAt: b.blocked}
	}
	d.Reset = b.timer
	return d
}
