// Package ledger decides when a request may leave. It is pure: state and time go in, and a
// decision comes out. So the same code runs in memory and inside an update of a shared store.
//
// A [Ledger] has a [Bucket] for each limit. A bucket answers four questions, each with a
// type and a file of its own: [Scope], [Credit], [Refill] and [Neighbours]. docs/pacing.md
// lists every rule, with its function and its test.
package ledger

import (
	"slices"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// unbounded is more requests than can be in flight.
const unbounded = 1 << 30

// Ledger is what is known about one account's limits.
type Ledger struct {
	Tick    uint64    // counts events, to order those that share an instant
	Buckets []*Bucket // the first is the KeyBucket
}

// Bucket is what is known about one limit.
type Bucket struct {
	Scope
	Credit
	Refill
	Neighbours
}

// Ask describes a request that wants to leave.
type Ask struct {
	Routes []string // the route buckets that apply, besides those that apply to every request
	Urgent bool
	// InDoubt is a write that may have run. It never waits for a quota, since the vendor
	// may forget its idempotency key meanwhile.
	InDoubt bool

	// The pacer fills in the rest.
	Reserve  float64       // the share of a limit that is spread out
	Adaptive bool          // the user did not choose Reserve
	Waited   time.Duration // how long the call has been in the queue
	Last     int           // if the job is ending, how many calls it has left
}

// Ticket stands for a request in flight.
type Ticket struct {
	Tick   uint64
	Sent   Instant
	Routes []string
	Urgent bool
}

// Outcome is how a request ended. The zero Outcome is a request that got no reply, and
// that the server may have counted.
type Outcome struct {
	Limits    []limitheader.Observation
	Succeeded bool
	Unsent    bool // it never reached the server
	Refusal   Refusal
}

// News is what an outcome changed that the user may want to hear of.
type News struct {
	Refused   string // the bucket that a refusal came from
	Quota     bool   // that bucket is a quota
	Low, Gone string // a quota that has just run low, and one that has just run out
}

// Begin records that a request leaves.
func (l *Ledger) Begin(now Instant, ask Ask) Ticket {
	for _, b := range l.Buckets {
		if b.Covers(ask.Routes) {
			b.InFlight++
			b.LastSent = now
		}
	}
	l.Tick++
	return Ticket{Tick: l.Tick, Sent: now, Routes: ask.Routes, Urgent: ask.Urgent}
}

// End records how the request ended.
func (l *Ledger) End(now Instant, t Ticket, out Outcome) News {
	l.Tick++
	described := make([]*Bucket, 0, 4) // the bucket of each of out.Limits, or nil
	for _, o := range out.Limits {
		described = append(described, l.describedBy(t, out, o))
	}
	var news News
	counted := !out.Unsent && !out.Refusal.Refused
	for _, b := range l.Buckets {
		if !b.Covers(t.Routes) {
			continue
		}
		b.InFlight--
		b.LastEnd = now
		if counted {
			b.spend(now, t)
		}
		switch i := slices.Index(described, b); {
		case i >= 0 && out.Limits[i].Remaining != limitheader.Absent:
			before := b.knownRemaining(now)
			b.observe(now, l.Tick, t, out.Limits[i])
			news.watchQuota(b, before)
		case i >= 0:
			b.learnLimit(out.Limits[i])
			b.endBlind(l.Tick, out.Succeeded)
		case counted:
			b.endBlind(l.Tick, out.Succeeded)
		}
		if b.InFlight == 0 {
			b.Blind = b.Blind[:0]
		}
	}
	if out.Refusal.Refused {
		b := l.refusedBy(now, t, out, described)
		news.Refused, news.Quota = b.Name, b.refuse(now, l.Tick, out.Refusal)
	}
	l.forgetUnmentioned(now)
	return news
}

// observe gives each of the four questions what the reply to t said. The reply arrived at tick.
func (b *Bucket) observe(now Instant, tick uint64, t Ticket, o limitheader.Observation) {
	b.learnLimit(o)
	reset := b.reportedReset(now, t, o)
	if b.fromEarlierWindow(t, reset) {
		return
	}
	b.learnWindow(now, t, o, reset)
	b.learnKind(now, t, o.Remaining)
	if b.kind() == Fixed && !reset.known() {
		reset = b.inferReset(now, t, o.Remaining)
	}
	if b.Reset.known() && reset.Earliest > b.Reset.Latest { // a new window has begun
		b.Readings = b.Readings[:0]
	}
	b.Neighbours.advance(now, b.window())
	b.narrowReset(now, t, reset)
	b.addReading(now, tick, t, o.Remaining)
	if !b.long() {
		b.countOthers(now)
	}
}
