package ledger

import (
	"cmp"
	"time"
)

// Kind is how a bucket's tokens come back.
type Kind int

// The kinds. A store holds their values, so the order is fixed.
const (
	Unknown Kind = iota // perhaps little by little, as under a weighted counter
	Fixed               // all at once, at Reset
	Rolling             // each one a window after it was spent
)

// Refill answers: when and how do tokens come back? No header says that in full.
type Refill struct {
	Kind Kind // as a profile states it
	Seen Kind // as the replies suggest it
	// Working means that a profile has a long window paced like a short one, and not treated as a quota.
	Working bool
	Reset   Span
	Spent   SpendLog // our own requests

	// The length of the window; see window.go.
	Stated  time.Duration // by a profile or a policy header
	Longest time.Duration // the longest Reset seen
	Joined  bool          // the key was in use before we came, and no Reset has shown a whole window yet
	FullAt  Instant       // of the reading before the last complete refill
	Within  time.Duration // with no Reset, the longest that a window can be
	// Rounding is how much was added to Longest in case the server rounded its Reset down.
	Rounding time.Duration
	Doubted  bool // the last reply's Reset was too far away to believe

	Even
}

func (r *Refill) kind() Kind { return cmp.Or(r.Kind, r.Seen) }

// own counts our requests that ended within the last window.
func (r *Refill) own(now Instant) int { return r.Spent.since(now - r.window()) }

// sinceReset counts our requests in the fixed window after the one last read.
func (r *Refill) sinceReset(now Instant) int {
	return r.Spent.since(max(r.Reset.Earliest, now-r.window()))
}

// spend records that a request which the server counted has ended. A quota that the server
// reports needs no log, since it is never spread.
func (b *Bucket) spend(now Instant, t Ticket) {
	if b.long() && !b.onlyConfigured() {
		return
	}
	b.Spent.add(now, b.window())
	if t.Urgent {
		b.Urgent.add(now, b.window())
	}
}

// mayTrickle reports whether tokens might come back later than one window after their use,
// as they do under a weighted counter.
func (b *Bucket) mayTrickle() bool { return b.kind() == Unknown && b.heard() && b.Limit > 2 }

// refilledAt returns when a token will be free although no reply has shown it.
func (b *Bucket) refilledAt(now Instant, keep int) Instant {
	switch {
	case b.Limit == 0:
		return now
	case !b.heard():
		return b.ownBackAt(now, b.Limit-1)
	case b.kind() == Fixed && b.Reset.known():
		return b.fixedRefillAt(now)
	}
	return b.gradualRefillAt(now, keep)
}

// fixedRefillAt is the window's end. A rolling window can look fixed, and its Reset promises
// only one token. So if we need more, or the Reset is inferred, our own oldest must be back too.
func (b *Bucket) fixedRefillAt(now Instant) Instant {
	if !b.Reset.Inferred && b.credit() >= 0 {
		return b.Reset.Latest
	}
	return max(b.Reset.Latest, b.ownBackAt(now, b.Limit-1))
}

// gradualRefillAt is the earliest of the times at which a token is sure to be back.
func (b *Bucket) gradualRefillAt(now Instant, keep int) Instant {
	// A window after the reading, everything that it counted is back.
	at := max(b.ReadAt+b.window(), b.ownBackAt(now, b.Limit-1))
	// At Reset one token is back. That is enough, unless others have used much of the margin.
	if b.Reset.known() && b.credit() >= keep*3/5 {
		at = min(at, b.Reset.Latest)
	}
	alone := b.others()+b.Inherited == 0
	if b.mayTrickle() && b.Reset.known() && alone && b.Foreign > 0 {
		// More is in use than we spent in a window, and nobody else is there: a weighted counter.
		return min(at, b.trickledAt())
	}
	// Each of our own tokens is back a window after its use.
	return min(at, max(b.ownBackAt(now, b.Limit-b.Foreign-keep-1), b.trickledAt()))
}

// ownBackAt returns when no more than most of our own tokens will be in use.
func (b *Bucket) ownBackAt(now Instant, most int) Instant {
	w := b.window()
	excess := b.own(now) + b.InFlight - most
	if excess <= 0 {
		return now
	}
	if spent, ok := b.Spent.nthAfter(now-w, excess); ok {
		return spent + w
	}
	return now + w
}

// trickledAt returns when another token is back if they come back evenly. By Reset, the
// bucket then holds all that this window has not spent.
func (b *Bucket) trickledAt() Instant {
	if !b.mayTrickle() {
		return 0
	}
	w, wanted := b.window(), time.Duration(max(1-b.credit(), 1))
	if !b.Reset.known() {
		return b.ReadAt + min(w, 3*w/time.Duration(b.Limit)*wanted) // to be safe, at a third of the full rate
	}
	due := time.Duration(b.Limit - b.Spent.since(b.Reset.Earliest-w))
	if due <= wanted {
		return b.ReadAt + w
	}
	return b.ReadAt + (b.Reset.Latest-b.ReadAt)/due*wanted
}

// learnKind guesses the kind of window from how Remaining rises. A trickle brings back one
// Limit per window, so a much faster rise means that tokens come back in lumps. That counts as
// a fixed window until Remaining holds steady before Reset, or is still low after it.
func (b *Bucket) learnKind(now Instant, t Ticket, remaining int) {
	if !b.inSequence(t) {
		return // replies that crossed can look like a rise
	}
	w := b.window()
	rise := remaining - b.Readings[len(b.Readings)-1].Remaining - b.InFlight - len(b.Blind)
	since := b.ReadAt - b.Latency
	// If all that was in use was spent within one window, none of it can trickle back before Reset.
	if b.Reset.passed(now) && b.Spent.since(b.Reset.Latest-w-w/100-b.Latency) > b.Limit-b.believed() {
		since = max(since, b.Reset.Earliest)
	}
	jumped := float64(rise) > float64(b.Limit)*(float64(now-since)/float64(w)+0.25)
	switch {
	case jumped && (b.Seen == Unknown || b.nearlyFull(remaining)):
		b.Seen = Fixed
	case b.Seen != Fixed || b.Unheard > 0:
	case rise >= 0 && now < b.Reset.Earliest, b.Reset.passed(t.Sent) && remaining < b.Limit/4:
		b.Seen = Rolling
	}
}
