// Package ledger holds what is known about one account's limits. It is pure: state and time go in,
// and a decision comes out. So the same code runs in memory and inside an update of a shared store.
//
// It only passes values between three packages, none of which can touch another's state: scope says
// which limits a request draws on, estimate how much of each is free, and decide when it may leave.
package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/scope"
)

// Instant is a point in time, as the time since the Unix epoch. Zero is "never".
type Instant = time.Duration

const (
	// forgetWindows is how many windows a learnt limit lasts once replies stop mentioning it.
	forgetWindows = 10
	// rampMemory is how long an account may be idle before it starts slowly again.
	rampMemory = 10 * time.Minute
)

// Ledger is what is known about one account's limits. Call Configure before any other method.
type Ledger struct {
	tick   uint64 // counts events, to order those that share an instant
	scope  scope.Table
	limits limits
	// hidden has the account's hidden limit under the empty name, and any route's own under the route's.
	hidden       map[string]*estimate.Hidden
	appointments map[string]appointments // by the bucket that turned the calls away

	served   int // since the account was last idle
	lastSent Instant
	// ramped says that no profile gives the key's limit, so the account starts slowly.
	ramped bool
}

// Spec gives a bucket its starting values.
type Spec struct {
	estimate.Spec
	Name   string
	ByUser bool
}

// Configure adds the key's bucket and the declared buckets, unless l has them already.
func (l *Ledger) Configure(key estimate.Spec, declared []Spec) {
	if l.limits == nil {
		l.limits = limits{scope.KeyBucket: estimate.New(key)}
		l.hidden, l.appointments = map[string]*estimate.Hidden{"": {}}, map[string]appointments{}
	}
	l.ramped = key.Size == 0
	l.scope.AddKey(key.Size > 0)
	l.limits[scope.KeyBucket].Adopt(key)
	for _, d := range declared {
		if l.scope.Find(d.Name) != nil {
			continue
		}
		if d.Size > 0 {
			d.Refill = estimate.Rolling // the strictest reading of "so many calls in a window"
		}
		l.scope.Declare(d.Name, d.Size > 0, d.ByUser)
		l.limits[d.Name] = estimate.New(d.Spec)
	}
}

// Ticket stands for a request in flight.
type Ticket struct {
	scope.Target        // as [Ledger.Narrow] returned it
	PathID       string // the id in the path, whether or not it has a budget of its own
	Tick         uint64
	Sent         Instant
	Ended        Instant // zero if [Ledger.End] is called as soon as the request has ended
	Urgent       bool
}

// Outcome is how a request ended. The zero Outcome is a request that got no reply, and
// that the server may have counted.
type Outcome struct {
	Limits    []limitheader.Observation
	Succeeded bool
	Unsent    bool // it never reached the server
	Refusal   Refusal
	// Busy is a 503 that stalls the hidden limit, for Refusal.Wait if that is set. No header explains it.
	Busy bool
	// Outage says that the latest Busy replies were an outage, so the rate that they showed is wrong.
	Outage bool
}

// News is what an outcome changed that the user may want to hear of.
type News struct {
	Refused   string // the bucket that a refusal came from
	Quota     bool   // that bucket is a quota
	Low, Gone string // a quota that has just run low, and one that has just run out
}

// Narrow returns t without its id, unless the id decides which budget it draws on.
func (l *Ledger) Narrow(t scope.Target) scope.Target { return l.scope.Narrow(t) }

// AddFlights records requests in flight that another process has begun.
func (l *Ledger) AddFlights(t scope.Target, n int) { l.scope.AddFlights(t, n) }

// Outdate records that other processes have made requests that l has not seen.
func (l *Ledger) Outdate() {
	for _, limit := range l.limits {
		limit.Outdate()
	}
}

// InFlight counts the requests that have begun and not ended.
func (l *Ledger) InFlight() int { return l.scope.InFlight() }

// Begin records that a request leaves.
func (l *Ledger) Begin(now Instant, ask Ask) Ticket {
	l.tick++
	t := Ticket{Target: l.Narrow(ask.Target), PathID: ask.ID, Tick: l.tick, Sent: now, Urgent: ask.Urgent}
	l.served, l.lastSent = l.servedLately(now), max(l.lastSent, now)
	l.scope.Depart(now, t.Target)
	l.hiddenOf(t.Route).Depart(now)
	for _, b := range l.scope.Draws(t.Target, make([]*scope.Bucket, 0, 8)) {
		l.limits.of(b).Depart(now)
		l.dropMissedAppointments(now, b)
	}
	return t
}

func (l *Ledger) servedLately(now Instant) int {
	if now > l.lastSent+rampMemory {
		return min(l.served, 1)
	}
	return l.served
}

// End records how the request ended.
func (l *Ledger) End(now Instant, t Ticket, out Outcome) (news News) {
	l.tick++
	t.Ended = cmp.Or(t.Ended, now)
	l.scope.AddFlights(t.Target, -1)
	target := scope.Target{Route: t.Route, ID: t.PathID, Declared: t.Declared}
	placed := l.scope.Place(scope.Reply{
		Target: target, Sent: t.Sent, Ended: t.Ended, Limits: out.Limits,
		Succeeded: out.Succeeded, Refused: out.Refusal.Refused, Unsent: out.Unsent, RefusedBy: out.Refusal.Bucket,
	}, l.limits, make([]scope.Placement, 0, 4))
	if out.Unsent {
		return news
	}
	if namesAllItsLimits(out.Limits) {
		l.limits[scope.KeyBucket].DropStatedSize()
	}

	drawn := l.scope.Draws(target, make([]*scope.Bucket, 0, 8))
	for _, b := range drawn {
		o := limitheader.Observation{Limit: limitheader.Absent, Remaining: limitheader.Absent}
		if i := slices.IndexFunc(placed, func(p scope.Placement) bool { return p.Bucket == b }); i >= 0 {
			o = out.Limits[i]
			if pattern := placed[i].Pattern; pattern != nil {
				l.observe(pattern, t, out, o, &news)
			}
		}
		l.observe(b, t, out, o, &news)
		l.rejoinIfShared(now, t.Route, b)
	}
	if out.Outage {
		for _, hidden := range l.hidden {
			*hidden = estimate.Hidden{}
		}
	}
	switch {
	case out.Refusal.Refused:
		news.Refused, news.Quota = l.refuse(now, t, out.Refusal, l.refusedBy(now, out, placed, drawn))
	case out.Busy:
		news.Refused, _ = l.refuse(now, t, out.Refusal, nil)
	case out.Succeeded || len(out.Limits) > 0:
		l.hiddenOf(t.Route).Serve(t.Sent, t.Ended)
		l.served = min(l.served+1, 1<<20)
	}
	l.forget(now)
	return news
}

// namesAllItsLimits reports whether a reply has a short limit and no plain one. That limit then
// replaces the profile's starting value.
func namesAllItsLimits(limits []limitheader.Observation) bool {
	short := func(o limitheader.Observation) bool { return max(o.Window, o.Reset.In) <= limitheader.LongWindow }
	return len(limits) > 0 && limits[0].Name != "" && slices.ContainsFunc(limits, func(o limitheader.Observation) bool { return short(o) && !o.Tier })
}

func (l *Ledger) observe(b *scope.Bucket, t Ticket, out Outcome, o limitheader.Observation, news *News) {
	limit := l.limits.of(b)
	before, wasQuota := limit.QuotaLeft(t.Ended)
	limit.Observe(estimate.Reply{
		SentTick: t.Tick, Tick: l.tick, Sent: t.Sent, Ended: t.Ended, InFlight: b.InFlight(),
		Refused: out.Refusal.Refused, Succeeded: out.Succeeded, Urgent: t.Urgent, Observation: o,
	})
	left, isQuota := limit.QuotaLeft(t.Ended)
	if !isQuota || o.Remaining == limitheader.Absent {
		return
	}
	// A quota is low once no more than a tenth of it is left.
	if low := limit.Size() / 10; left <= low && (before > low || !wasQuota) {
		news.Low = b.Name()
	}
	if left <= 0 && (before > 0 || !wasQuota) {
		news.Gone = b.Name()
	}
}

// rejoinIfShared undoes a parting if b falls faster than its own requests explain.
func (l *Ledger) rejoinIfShared(now Instant, route string, b *scope.Bucket) {
	if !b.Parted() {
		return
	}
	if f := l.forecast(now, b); f.Taken > max(1.5, float64(f.Size)/40) {
		l.scope.Rejoin(route, b)
	}
}

// forget drops the learnt limits that the server no longer reports, and idle routes' hidden limits.
func (l *Ledger) forget(now Instant) {
	for _, b := range l.scope.Buckets() {
		windows := forgetWindows
		if b.PerID() {
			windows = 2 // ids come and go
		}
		limit := l.limits.of(b)
		if b.Preset() || !limit.Unmentioned(now, windows) {
			continue
		}
		if b.Declared() {
			l.limits[b.Name()] = estimate.New(estimate.Spec{})
		} else if l.scope.Remove(b) {
			delete(l.limits, b.Name())
			delete(l.appointments, b.Name())
			break // the rest can wait for the next reply
		}
	}
	if len(l.hidden) == 1 {
		return
	}
	for route, h := range l.hidden {
		if route != "" && (h.Forgotten(now) || l.scope.HiddenOwner(route) == "") {
			l.scope.ShareHidden(route)
			delete(l.hidden, route)
		}
	}
}

func (l *Ledger) hiddenOf(route string) *estimate.Hidden {
	return cmp.Or(l.hidden[l.scope.HiddenOwner(route)], l.hidden[""])
}

func (l *Ledger) forecast(now Instant, b *scope.Bucket) estimate.Forecast {
	return l.limits.of(b).Forecast(now, b.InFlight(), 1)
}

// limits has the estimate of each bucket, by its name. It implements [scope.Estimates].
type limits map[string]*estimate.Limit

func (all limits) of(b *scope.Bucket) *estimate.Limit {
	limit := all[b.Name()]
	if limit == nil {
		limit = estimate.New(estimate.Spec{})
		all[b.Name()] = limit
	}
	return limit
}

func (all limits) Facts(b *scope.Bucket) scope.Facts {
	limit := all.of(b)
	return scope.Facts{Heard: limit.Heard(), Window: limit.Window()}
}

func (all limits) Shows(b *scope.Bucket, size int) bool { return all.of(b).Shows(size) }

func (all limits) MayBeBack(b *scope.Bucket, from, to Instant) int {
	return all.of(b).MayBeBack(from, to)
}
