package main

import "time"

// meter counts the tokens of one budget. Unlike a limiter, it can be asked without
// spending, so a request that one budget refuses is charged to none.
// Times must not go backwards.
type meter interface {
	// read brings the meter up to now. Call it before the other methods.
	read(now time.Time) reading
	// readyAt returns when n tokens will be there. Fewer must be there now.
	readyAt(n int) time.Time
	spend(now time.Time, n int)
}

// reading is what a server can report about a budget.
type reading struct {
	limit, left int
	reset       time.Time
}

// bucket gains batch tokens at each interval, up to its size. A fixed window is a
// bucket whose batch is its size. Its reset is when it is full again.
type bucket struct {
	size, batch int
	interval    time.Duration
	onClock     bool // intervals follow the clock, rather than start at the first request

	used  int
	start time.Time // of the current interval
}

func fixedWindow(size int, length time.Duration) func() meter {
	return batchRefill(size, size, length)
}

func clockWindow(size int, length time.Duration) func() meter {
	return func() meter { return &bucket{size: size, batch: size, interval: length, onClock: true} }
}

// steadyRefill is a token bucket that goes from empty to full in the given time.
func steadyRefill(size int, toFill time.Duration) func() meter {
	return batchRefill(size, 1, toFill/time.Duration(size))
}

func batchRefill(size, batch int, interval time.Duration) func() meter {
	return func() meter { return &bucket{size: size, batch: batch, interval: interval} }
}

func (b *bucket) read(now time.Time) reading {
	if b.used > 0 {
		intervals := now.Sub(b.start) / b.interval
		b.used = max(b.used-int(intervals)*b.batch, 0)
		b.start = b.start.Add(intervals * b.interval)
	}
	if b.used > 0 {
		return reading{b.size, b.size - b.used, b.readyAt(b.size)}
	}
	b.start = now
	if b.onClock {
		b.start = now.Truncate(b.interval)
	}
	return reading{b.size, b.size, b.start.Add(b.interval)}
}

func (b *bucket) readyAt(n int) time.Time {
	missing := n - (b.size - b.used)
	intervals := (missing + b.batch - 1) / b.batch
	return b.start.Add(time.Duration(intervals) * b.interval)
}

func (b *bucket) spend(_ time.Time, n int) { b.used += n }

// rollingLog gives each token back one window after its use. Its reset is when the
// oldest comes back.
type rollingLog struct {
	size    int
	length  time.Duration
	returns []time.Time
}

func rollingWindow(size int, length time.Duration) func() meter {
	return func() meter { return &rollingLog{size: size, length: length} }
}

func (l *rollingLog) read(now time.Time) reading {
	for len(l.returns) > 0 && !now.Before(l.returns[0]) {
		l.returns = l.returns[1:]
	}
	if len(l.returns) == 0 {
		return reading{l.size, l.size, now.Add(l.length)}
	}
	return reading{l.size, l.size - len(l.returns), l.returns[0]}
}

func (l *rollingLog) readyAt(n int) time.Time {
	missing := n - (l.size - len(l.returns))
	return l.returns[missing-1]
}

func (l *rollingLog) spend(now time.Time, n int) {
	for range n {
		l.returns = append(l.returns, now.Add(l.length))
	}
}

// timedLog is a rolling log that, like blockingLog, reports a timer of its own as its reset.
type timedLog struct {
	rollingLog
	timer time.Time
}

func timedRollingWindow(size int, length time.Duration) func() meter {
	return func() meter { return &timedLog{rollingLog: rollingLog{size: size, length: length}} }
}

func (l *timedLog) read(now time.Time) reading {
	if !now.Before(l.timer) {
		l.timer = now.Add(l.length)
	}
	r := l.rollingLog.read(now)
	r.reset = l.timer
	return r
}

// weightedMeter counts this window on the clock, plus the share of the last one that a
// sliding window would still cover.
type weightedMeter struct {
	size          int
	length        time.Duration
	start         time.Time
	last, current int
}

func weightedWindow(size int, length time.Duration) func() meter {
	return func() meter { return &weightedMeter{size: size, length: length} }
}

func (c *weightedMeter) read(now time.Time) reading {
	switch start := now.Truncate(c.length); {
	case start.Sub(c.start) == c.length:
		c.start, c.last, c.current = start, c.current, 0
	case start.After(c.start):
		c.start, c.last, c.current = start, 0, 0
	}
	end := c.start.Add(c.length)
	carried := (time.Duration(c.last)*end.Sub(now) + c.length - 1) / c.length
	return reading{c.size, c.size - c.current - int(carried), end}
}

func (c *weightedMeter) readyAt(n int) time.Time {
	end, fading, room := c.start.Add(c.length), c.last, c.size-c.current-n
	if room < 0 { // this window's own count must fade, in the next one
		end, fading, room = end.Add(c.length), c.current, c.size-n
	}
	return end.Add(-c.length * time.Duration(room) / time.Duration(fading))
}

func (c *weightedMeter) spend(_ time.Time, n int) { c.current += n }
