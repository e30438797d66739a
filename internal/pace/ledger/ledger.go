// Package ledger decides when a request may leave. It is pure: state and time go in, and a
// decision comes out. So the same code runs in memory and inside an update of a shared store.
//
// A [Ledger] has a [Bucket] for each limit. A bucket answers four questions, each with a
// type and a file of its own: [Scope], [Credit], [Refill] and [Neighbours]. docs/pacing.md
// lists every rule, with its function and its test.
package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// unbounded is more requests than can be in flight.
const unbounded = 1 << 30

// Ledger is what is known about one account's limits.
type Ledger struct {
	Tick    uint64    // counts events, to order those that share an instant
	Buckets []*Bucket // the first is the KeyBucket
	Routes  []*Route
	Flights []Flight
	Hidden  Hidden
}

// Bucket is what is known about one limit.
type Bucket struct {
	Scope
	Credit
	Refill
	Neighbours
	Appointments Appointments
}

// Ask describes a request that wants to leave.
type Ask struct {
	Target
	Urgent bool
	// InDoubt is a write that may have run. It never waits for a quota, since the vendor
	// may forget its idempotency key meanwhile.
	InDoubt bool

	// The pacer fills in the rest.
	Reserve  float64       // the share of a limit that is spread out
	Adaptive bool          // the user did not choose Reserve
	Waited   time.Duration // how long the call has been in the queue
	Last     int           // if the job is ending, how many calls it has left
	Within   time.Duration // if above zero, the call fails unless it can leave within this time

	// For operations of several requests.
	Admitted bool // an earlier request of this one has left, and tokens have been kept for the rest
	Further  int  // otherwise, how many requests will follow this one
	Promised int  // tokens that are kept for the operations that have been admitted
}

// Ticket stands for a request in flight.
type Ticket struct {
	Target        // as [Ledger.Narrow] returned it
	PathID string // the id in the path, whether or not it has a budget of its own
	Tick   uint64
	Sent   Instant
	Ended  Instant // zero if [Ledger.End] is called as soon as the request has ended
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
	l.Tick++
	t := Ticket{Target: l.Narrow(ask.Target), PathID: ask.ID, Tick: l.Tick, Sent: now, Urgent: ask.Urgent}
	l.route(t.Route).LastSent = now
	l.Hidden.begin(now, len(l.Flights) == 0, l.Buckets[0].patience())
	l.AddFlights(t.Target, 1)
	for _, b := range l.draws(t.Target, make([]*Bucket, 0, 8)) {
		b.LastSent = max(b.LastSent, now)
		b.beginEven(now)
		b.dropMissedAppointments(now)
	}
	return t
}

// End records how the request ended.
func (l *Ledger) End(now Instant, t Ticket, out Outcome) News {
	l.Tick++
	t.Ended = cmp.Or(t.Ended, now)
	l.AddFlights(t.Target, -1)
	r := l.route(t.Route)
	r.Probed = r.Probed || !out.Unsent
	described := make([]*Bucket, 0, 4) // the bucket of each of out.Limits, or nil
	for _, o := range out.Limits {
		described = append(described, l.describedBy(now, r, t, out, o))
	}
	if out.Succeeded && !r.Silent && (len(out.Limits) == 0 || out.Limits[0].Name != "") {
		r.Silent = true
		l.Recount()
	}

	var news News
	drawn := l.draws(Target{Route: t.Route, ID: t.PathID, Declared: t.Declared}, make([]*Bucket, 0, 8))
	for _, b := range drawn {
		o := limitheader.Observation{Limit: limitheader.Absent, Remaining: limitheader.Absent}
		if i := slices.Index(described, b); i >= 0 {
			o = out.Limits[i]
		}
		b.end(now, l.Tick, t, out, o, &news)
		l.rejoin(now, r, b)
	}
	if out.Refusal.Refused {
		news.Refused, news.Quota = l.refuse(now, t, out.Refusal, l.refusedBy(now, out, described, drawn))
	} else {
		l.Hidden.end(now, t, out.Succeeded)
	}
	l.forgetUnmentioned(now)
	return news
}

// end records a request that drew on b. o is what its reply said about b, which may be nothing.
func (b *Bucket) end(now Instant, tick uint64, t Ticket, out Outcome, o limitheader.Observation, news *News) {
	if out.Unsent {
		return
	}
	b.LastEnd = now
	if !out.Refusal.Refused {
		b.spend(now, t)
	}
	switch {
	case o.Remaining != limitheader.Absent:
		before := b.knownRemaining(now)
		b.observe(now, tick, t, o)
		news.watchQuota(b, before)
	case !out.Refusal.Refused:
		b.learnLimit(b.inCalls(t, o))
		b.endBlind(tick, out.Succeeded)
	}
	if b.InFlight == 0 {
		b.Blind = b.Blind[:0]
	}
}

// observe gives each of the four questions what the reply to t said. The reply arrived at tick.
func (b *Bucket) observe(now Instant, tick uint64, t Ticket, o limitheader.Observation) {
	o = b.inCalls(t, o)
	b.learnLimit(o)
	reset := b.reportedReset(t, o)
	if b.fromEarlierWindow(t, reset) {
		return
	}
	if b.doubtsReset(t, o) {
		reset = b.Reset
	} else {
		b.learnWindow(now, t, o, reset)
	}
	b.learnKind(now, t, o.Remaining)
	if b.kind() == Fixed && !reset.known() {
		reset = b.inferReset(now, t, o.Remaining)
	}
	if b.Reset.known() && reset.Earliest > b.Reset.Latest { // a new window has begun
		b.Readings = b.Readings[:0]
	}
	b.advance(now, b.window())
	b.narrowReset(now, t, reset)
	b.addReading(now, tick, t, o.Remaining)
	b.timeTrip(t.Ended - t.Sent)
	b.correctEven(o.Remaining)
	if !b.long() {
		b.countOthers(now)
	}
}
