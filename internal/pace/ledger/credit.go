package ledger

import (
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// blindGrowth is how many more requests may be in flight after each success that shows no limit.
const blindGrowth = 8

// mostBlind bounds Credit.Blind, and so the size of a stored ledger.
const mostBlind = 100

// Credit answers: how much is left, counting requests in flight and replies that crossed?
type Credit struct {
	Limit    int           // zero while none is known
	Readings []Reading     // those that no later reply has superseded, lowest first
	ReadAt   Instant       // when the last one arrived
	Latency  time.Duration // the longest recent round trip
	Cost

	InFlight          int
	LastSent, LastEnd Instant
	// Blind has the ticks at which requests ended without headers, while others were in flight.
	Blind []uint64
	// Unheard is how many requests may be in flight beside a probe. It grows while successes
	// have no headers, since waiting for such a reply teaches nothing.
	Unheard int

	PausedUntil Instant // after a refusal
	QuotaUntil  Instant // after a refusal over a quota
}

// Reading is one reply's Remaining, less the requests that ended without headers and that
// it may not include.
type Reading struct {
	Tick      uint64
	Remaining int
}

func (c *Credit) heard() bool { return len(c.Readings) > 0 }

// believed is the Remaining to go by. Replies arrive out of order, so it is the lowest
// one that is not superseded.
func (c *Credit) believed() int {
	if !c.heard() {
		return 0
	}
	return c.Readings[0].Remaining
}

// credit is how many more requests may leave.
func (c *Credit) credit() int { return c.believed() - c.InFlight }

// inSequence reports whether t left after the last reading had arrived, which proves that
// its reply is the newer one.
func (c *Credit) inSequence(t Ticket) bool { return c.heard() && t.Sent >= c.ReadAt }

func (c *Credit) nearlyFull(remaining int) bool { return c.Limit-remaining <= 1+c.Limit/10 }

// addReading supersedes the readings that had arrived before t left. It also drops those that
// are no lower than the new one, since they can never be believed.
func (c *Credit) addReading(now Instant, tick uint64, t Ticket, remaining int) {
	endedBefore, _ := slices.BinarySearch(c.Blind, t.Tick)
	remaining = max(remaining-(len(c.Blind)-endedBefore), -1)
	c.Readings = slices.DeleteFunc(c.Readings, func(r Reading) bool {
		// A turn that was leased ahead has an early tick, so its time counts too.
		return r.Tick < t.Tick || c.ReadAt < t.Sent || r.Remaining >= remaining
	})
	c.Readings = append(c.Readings, Reading{Tick: tick, Remaining: remaining})
	c.ReadAt, c.Unheard = now, 0
}

// endBlind records a request that ended with no Remaining for this bucket. The server
// may have counted it all the same.
func (c *Credit) endBlind(tick uint64, succeeded bool) {
	for i := range c.Readings {
		c.Readings[i].Remaining = max(c.Readings[i].Remaining-1, -1)
	}
	if c.InFlight > 0 && len(c.Blind) < min(c.Limit, mostBlind) {
		c.Blind = append(c.Blind, tick)
	}
	switch {
	case succeeded && c.Limit > 0:
		c.Unheard = unbounded // our own count keeps to the limit
	case succeeded:
		c.Unheard = min(c.Unheard+blindGrowth, unbounded)
	}
}

// timeTrip keeps the longest and the shortest round trip, and lets both drift towards recent ones.
func (b *Bucket) timeTrip(trip time.Duration) {
	if b.Latency == 0 {
		b.Fastest = trip
	}
	b.Latency = max(trip, b.Latency-b.Latency/8)
	b.Fastest = min(trip, b.Fastest+(trip-b.Fastest)/32)
}

// fresh reports whether the believed Remaining still describes the present window.
func (b *Bucket) fresh(now Instant) bool {
	return b.heard() && !b.Reset.passed(now) && now < b.ReadAt+b.window()
}

// knownRemaining is the believed Remaining while that is fresh, and unbounded after that.
func (b *Bucket) knownRemaining(now Instant) int {
	if !b.fresh(now) {
		return unbounded
	}
	return b.believed()
}

// onlyConfigured reports whether our own count is all there is to go by.
func (b *Bucket) onlyConfigured() bool { return b.Preset && b.Limit > 0 && !b.heard() }

// learnLimit takes the Limit from o, or else estimates it from the highest Remaining. A new
// Limit is a new plan, so what was learnt under the old one is dropped.
func (b *Bucket) learnLimit(o limitheader.Observation) {
	if o.Window > 0 {
		b.Stated = o.Window
	}
	if o.Limit == limitheader.Absent {
		b.Limit = max(b.Limit, o.Remaining+1)
		return
	}
	limit := max(o.Limit, 1)
	if limit == b.Limit {
		return
	}
	b.Even = Even{Fastest: b.Fastest}
	b.Limit, b.Neighbours, b.Seen, b.Readings = limit, Neighbours{Urgent: b.Urgent}, Unknown, b.Readings[:0]
}
