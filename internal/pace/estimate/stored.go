package estimate

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// This file is how a store holds a Limit and a Hidden: each as a run of varints, in the order that
// its fields method gives. A change to that order or its meaning needs a new version of the format.
// Times and durations are nanoseconds. Every update of a store reads and writes them all, and as
// JSON numbers they would double its cost.

// A codec visits each field of a value, to write it to bytes or to read it from them.
type codec struct {
	bytes   []byte
	reading bool
	latest  Instant // no time in the past can be later
	damaged bool
}

// number passes one value, and returns it as it should be.
func (c *codec) number(value, least, most int64) int64 {
	if !c.reading {
		value = max(value, least) // reports come out of order, and a reader would take a negative span for damage
		c.bytes = binary.AppendVarint(c.bytes, value)
		return value
	}
	value, length := binary.Varint(c.bytes)
	if length <= 0 || value < least || value > most {
		c.damaged = true
		return 0
	}
	c.bytes = c.bytes[length:]
	return value
}

const mostCount = 1 << 50

func (c *codec) counts(least int64, fields ...*int) {
	for _, f := range fields {
		*f = int(c.number(int64(*f), least, mostCount))
	}
}

//nolint:gosec // mostCount bounds the conversions
func (c *codec) ticks(fields ...*uint64) {
	for _, f := range fields {
		*f = uint64(c.number(int64(*f), 0, mostCount))
	}
}

// shares passes all the bits, since under a long window one update changes a share by very little.
// The bits of floats that are not negative are in the same order as the floats.
//
//nolint:gosec // the conversions keep the bits
func (c *codec) shares(fields ...*float64) {
	for _, f := range fields {
		*f = math.Float64frombits(uint64(c.number(int64(math.Float64bits(*f)), 0, int64(math.Float64bits(math.MaxInt64)))))
	}
}

func (c *codec) flags(fields ...*bool) {
	for _, f := range fields {
		c.bits(f)
	}
}

// bits passes several flags as one number.
func (c *codec) bits(fields ...*bool) {
	var value int64
	for i, f := range fields {
		if *f {
			value |= 1 << i
		}
	}
	value = c.number(value, 0, 1<<len(fields)-1)
	for i, f := range fields {
		*f = value&(1<<i) != 0
	}
}

func (c *codec) times(most time.Duration, fields ...*time.Duration) {
	for _, f := range fields {
		*f = time.Duration(c.number(int64(*f), 0, int64(most)))
	}
}

// list passes a list's length, and returns the list at that length.
func list[T any](c *codec, items []T, most int) []T {
	length := int(c.number(int64(len(items)), 0, int64(most)))
	if c.reading && length > 0 {
		return make([]T, length, length+1) // an update often adds one
	}
	return items
}

const longest = limitheader.LongestWindow + time.Minute

func (l *Limit) fields(c *codec) {
	c.counts(0, &l.spec.Size, (*int)(&l.spec.Refill), &l.cost.size, &l.cost.each, &l.cost.divisor, &l.cost.used, &l.cost.samples)
	c.times(longest, &l.spec.Window)
	c.flags(&l.spec.Working)
	c.times(c.latest+longest, &l.pausedUntil, &l.quotaUntil, &l.evenUntil)
	l.counter.fields(c)
	l.shown.fields(c)
	l.other.fields(c)
	l.crowd.fields(c)
	c.damaged = c.damaged || l.heard() && l.shown.size == 0 || l.spec.Refill > Rolling
}

func (n *counter) fields(c *codec) {
	c.counts(0, &n.spent, &n.samples)
	c.flags(&n.muted)
	c.times(c.latest, &n.readAt, &n.lastSent, &n.lastEnd)
	c.times(longest, &n.fastest, &n.slowest)

	n.marks = list(c, n.marks, mostMarks)
	var before mark
	for i := range n.marks { // each counts from the one before, which keeps the numbers short
		at, count := n.marks[i].at-before.at, n.marks[i].count-before.count
		c.times(c.latest-before.at, &at)
		c.counts(1, &count)
		before = mark{before.at + at, before.count + count}
		n.marks[i] = before
	}
	n.readings = list(c, n.readings, mostReadings)
	for i := range n.readings {
		c.ticks(&n.readings[i].tick)
		c.times(c.latest, &n.readings[i].at)
		c.times(Never, &n.readings[i].resetBy)
		c.counts(-mostCount, &n.readings[i].remaining)
	}
	n.blind = list(c, n.blind, mostBlind)
	for i := range n.blind {
		c.ticks(&n.blind[i])
	}
}

func (f *refill) fields(c *codec) {
	c.counts(0, &f.size, &f.born, &f.confirmed, &f.misses, &f.guessFrom, &f.reset.receding)
	c.counts(-mostCount, &f.back, &f.reset.used)
	c.flags(&f.risen, &f.gradual, &f.uneven)
	c.bits(&f.reset.moves, &f.reset.hollow, &f.reset.theirs, &f.reset.absolute)
	c.times(longest, &f.stated, &f.tooShort, &f.reset.longest, &f.reset.in)
	c.times(2*longest, &f.enough)
	c.times(c.latest, &f.perToken, &f.dry, &f.rose)
	c.times(c.latest+longest, &f.reset.earliest, &f.reset.latest)
	c.damaged = c.damaged || f.reset.receding > 0 && f.reset.used <= 0
}

func (w *crowd) fields(c *codec) {
	c.counts(-mostCount, &w.floor)
	c.flags(&w.met)
	c.shares(&w.taken, &w.watched, &w.own, &w.urgent)
	c.counts(0, &w.vouched, &w.peak)
	c.times(c.latest, &w.floorAt, &w.fadedAt, &w.since, &w.cycle)
}

func (h *Hidden) fields(c *codec) {
	c.flags(&h.stalled)
	c.counts(0, &h.stalls, &h.served, &h.refused)
	c.shares(&h.calls, &h.time)
	c.times(c.latest, &h.stalledAt, &h.refusedAt, &h.resumedAt, &h.lastSent, &h.took, &h.trip, &h.lasted)
	c.times(widestGap, &h.gap, &h.best)
	c.times(c.latest+limitheader.LongWindow, &h.paused, &h.next)
	if h.stalled { // the wait for the next probe grows with the stall, so a damaged start must not make it endless
		h.stalledAt = max(h.stalledAt, h.refusedAt-limitheader.LongestWindow)
	}
}

// Stored is a Limit or a Hidden as a store holds it.
type Stored []byte

// Store returns l as a store holds it.
func (l *Limit) Store() Stored {
	c := codec{bytes: make([]byte, 0, 192+8*len(l.marks))}
	l.fields(&c)
	return c.bytes
}

// Store returns h as a store holds it.
func (h *Hidden) Store() Stored {
	c := codec{bytes: make([]byte, 0, 64)}
	h.fields(&c)
	return c.bytes
}

// Limit is the reverse of [Limit.Store]. It reports false for a value that no Limit could have
// written by the time latest.
func (s Stored) Limit(latest Instant) (l *Limit, sound bool) {
	l, c := &Limit{}, codec{bytes: s, reading: true, latest: latest}
	l.fields(&c)
	return l, !c.damaged && len(c.bytes) == 0
}

// Hidden is [Stored.Limit] for a hidden limit.
func (s Stored) Hidden(latest Instant) (h *Hidden, sound bool) {
	h, c := &Hidden{}, codec{bytes: s, reading: true, latest: latest}
	h.fields(&c)
	return h, !c.damaged && len(c.bytes) == 0
}

// Earlier is what the earlier formats kept of a limit that still has a meaning.
type Earlier struct {
	Spec
	HeaderSize, Cost int // the Limit header and a call's cost, if a reply has shown them
	Spent            []Spent
	Remaining        []int // the lowest counts; none if no reply has shown one

	ResetEarliest, ResetLatest Instant
	LongestReset               time.Duration
	ReadAt, LastSent, LastEnd  Instant
	PausedUntil, QuotaUntil    Instant
}

// Spent is a number of tokens that were spent by a time.
type Spent struct {
	At    Instant
	Count int
}

// Store returns e in the present format, which [Stored.Limit] then checks.
func (e Earlier) Store() Stored {
	l := New(e.Spec)
	for _, s := range e.Spent {
		l.spent += s.Count - 1
		l.spend(s.At, e.Size)
	}
	if len(e.Remaining) > 0 {
		l.readings, l.samples = []reading{{at: e.ReadAt, remaining: slices.Min(e.Remaining), resetBy: Never}}, mostReadings
		l.shown.back = l.spent + l.left() - e.Size
		l.shown.born, l.shown.rose, l.crowd.since = l.spent, e.ReadAt, e.ReadAt
	}
	l.cost = cost{size: e.HeaderSize, each: e.Cost}
	l.shown.reset = reset{earliest: e.ResetEarliest, latest: e.ResetLatest, longest: e.LongestReset}
	l.readAt, l.lastSent, l.lastEnd, l.pausedUntil, l.quotaUntil = e.ReadAt, e.LastSent, e.LastEnd, e.PausedUntil, e.QuotaUntil
	return l.Store()
}

// EarlierHidden returns the hidden limit of an earlier format in the present one.
func EarlierHidden(gap time.Duration, lastSent, pausedUntil Instant) Stored {
	h := Hidden{gap: min(gap, widestGap), lastSent: lastSent, paused: pausedUntil}
	return h.Store()
}
