// Package estimate works out, from replies, how much of a limit is free and when more will be.
// It never asks which algorithm the server runs, and it decides nothing.
//
// It numbers the requests that the server has counted, and calls each one's share of the limit a
// token. As in TCP, a reply acknowledges the oldest: if 100 have been counted against a limit of 60
// and 5 remain, then tokens 1 to 45 have come back. All else is learnt from those acknowledgements.
package estimate

import (
	"cmp"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// Instant is a point in time, as the time since the Unix epoch.
type Instant = time.Duration

const (
	// Never is later than any time that matters, and leaves room to add to it.
	Never = 2 * limitheader.Forever
	// assumedWindow is the commonest window. It is used until something tells the real one.
	assumedWindow = time.Minute
)

// Refill is how a profile says that tokens come back.
type Refill int

// The kinds of refill. A store holds their values.
const (
	Unstated Refill = iota
	Fixed           // all at once, when the window ends
	Rolling         // each one a window after it was spent
)

// Spec is what a profile or the user states about a limit. Any of it may be zero.
type Spec struct {
	Size    int
	Window  time.Duration
	Refill  Refill
	Working bool // a long window is the ordinary limit, and not a quota
}

// Reply is how a request that drew on a limit has ended.
type Reply struct {
	// Ticks order the events that share an instant.
	SentTick, Tick uint64
	Sent, Ended    Instant
	InFlight       int // the other requests that draw on the limit

	Refused, Succeeded, Urgent bool
	// Observation is what the reply said about the limit. Its counts are Absent if it said nothing.
	limitheader.Observation
}

// resetSpan returns the times between which the reply's Reset lies, or zeros if it has none.
func (r Reply) resetSpan() (earliest, latest Instant) {
	if !r.Reset.Given {
		return 0, 0
	}
	return r.Sent + r.Reset.In - r.Reset.Early, r.Ended + cmp.Or(r.Reset.In+r.Reset.Late, turningTime)
}

// Limit is what is known about one limit. Make one with [New].
type Limit struct {
	spec Spec
	cost cost
	counter
	// A server with two limits may show only the closer one in each reply. So what was learnt under
	// another Limit header is kept, in case that comes back.
	shown, other refill
	crowd        crowd

	pausedUntil, quotaUntil Instant
	// evenUntil is when the next request would be due, if all our requests so far had been evenly spaced.
	evenUntil Instant
	outdated  bool // see Outdate; a store does not hold it
}

// New returns a limit of which only spec is known.
func New(spec Spec) *Limit {
	return &Limit{spec: spec, shown: refill{size: spec.Size, stated: spec.Window, gradual: spec.Refill == Rolling}}
}

// Adopt takes spec's word for a limit that had no profile, as one has that a Transport stored.
func (l *Limit) Adopt(spec Spec) {
	if l.spec.Window == 0 && spec.Window > 0 {
		l.spec, l.shown.stated = spec, cmp.Or(l.shown.stated, spec.Window)
	}
}

// DropStatedSize forgets the size that a profile gave, unless a reply has confirmed it.
func (l *Limit) DropStatedSize() {
	if !l.heard() {
		l.shown.size = 0
	}
}

// Size is the limit in calls, or zero if it is not known.
func (l *Limit) Size() int { return l.shown.size }

// Cost is how much of the limit one call uses.
func (l *Limit) Cost() int { return l.cost.perCall() }

// Heard reports whether a reply has shown how much is left.
func (l *Limit) Heard() bool { return l.heard() }

// Window is the best estimate of the window's length.
func (l *Limit) Window() time.Duration {
	// Others hide the age of our tokens. The time between refills is only a rough measure, so it
	// counts where it is far from the assumed window.
	c, r := &l.crowd, &l.shown
	if c.present() && r.stated == 0 && r.reset.longest == 0 && c.cycle > 0 && (c.cycle < assumedWindow*2/3 || c.cycle > assumedWindow*9/2) {
		return c.cycle
	}
	return l.shown.window()
}

// Depart records that a request leaves.
func (l *Limit) Depart(now Instant) {
	l.lastSent = max(l.lastSent, now)
	l.evenUntil = min(max(l.evenUntil, now)+l.evenShare(), l.lastSent+l.Window())
}

// evenShare is the part of a window that one token is worth.
func (l *Limit) evenShare() time.Duration {
	return max(l.Window()/time.Duration(max(l.shown.size, 1)), 1)
}

// Stop records a refusal that holds every request until the given time.
func (l *Limit) Stop(until Instant, quota bool) {
	if quota {
		l.quotaUntil = max(l.quotaUntil, until)
	} else {
		l.pausedUntil = max(l.pausedUntil, until)
	}
}

// Outdate records that others have spent tokens that no reply has shown. The forecast is then
// [Forecast.Stale] until the next reply.
func (l *Limit) Outdate() { l.outdated = true }

// Observe records the end of a request that reached the server.
func (l *Limit) Observe(r Reply) {
	l.lastEnd, l.outdated = max(l.lastEnd, r.Ended), false
	if !r.Refused {
		l.spend(r.Ended, max(l.shown.size, l.other.size))
		l.crowd.noteOwn(r, l.Window())
	}
	if r.Remaining == limitheader.Absent {
		if r.Limit > 0 && r.Limit != l.cost.size {
			l.resize(r, l.cost.inCalls(r.Observation).Limit)
		}
		if !r.Refused {
			l.missReading(r)
			l.shown.missReading(r, l.heard() && l.left() < 0)
		}
		return
	}
	r.Observation = l.cost.inCalls(r.Observation)
	if l.spec.Refill != Unstated && !r.Reset.Absolute {
		r.Reset.Late = 0 // the vendors whose profiles say that much round a wait up
	}
	r.Reset = l.believableReset(r)
	l.timeTrip(r.Ended - r.Sent)
	if _, resetBy := r.resetSpan(); resetBy != 0 && resetBy < l.shown.reset.earliest && r.Sent < l.readAt && r.Limit == l.shown.size {
		return // a reply from a later window has overtaken it
	}
	first := !l.heard()
	previous, before := l.readAt, l.shown.back
	if !first && !r.Refused {
		before = min(before, l.spent-1+l.left()-l.shown.size)
	}
	l.addReading(r)
	switch {
	case r.Limit == limitheader.Absent: // the highest Remaining is all that shows the size
		if first || r.Remaining >= l.shown.size {
			l.resize(r, max(r.Remaining+1, l.shown.size))
		}
	case first || r.Limit != l.shown.size:
		l.resize(r, r.Limit)
	}
	l.shown.stated = cmp.Or(r.Window, l.shown.stated)

	// The last token to have come back is between these two, since requests are still in flight.
	a := acknowledged{least: l.spent + l.left() - l.shown.size, most: l.spent + r.InFlight + r.Remaining - l.shown.size}
	a.mayHaveRisen = a.most > before
	l.crowd.observe(r, a, l.Window(), r.Reset.Given && (r.Ended >= l.shown.reset.earliest || !l.shown.risen))
	shownBefore := l.shown
	l.shown.observe(&l.counter, r, a, previous, l.crowd.present())
	l.observeSharedRefill(r, &shownBefore)
	if l.spec.Refill != Unstated {
		l.shown.gradual = l.spec.Refill == Rolling
	}
}

// resize starts on another Limit header, or goes back to the one before.
func (l *Limit) resize(r Reply, size int) {
	if l.other.size != size {
		l.other = refill{size: size, stated: l.spec.Window, born: l.spent, rose: r.Ended}
		l.other.back = l.spent + r.InFlight + r.Remaining - size
	}
	l.shown, l.other = l.other, l.shown
	if l.other.rose == 0 || r.Limit == limitheader.Absent { // it was a guess
		l.other = refill{}
	}
	l.crowd.forgetFloor()
}

// acknowledged bounds the number of the last token that has come back.
type acknowledged struct {
	least, most  int
	mayHaveRisen bool // since the reply before
}

func scale(d time.Duration, factor float64) time.Duration {
	return time.Duration(min(float64(d)*factor, float64(Never)))
}
