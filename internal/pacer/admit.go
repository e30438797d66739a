package pacer

import (
	"math"
	"time"
)

// DefaultReserve is the share of a limit that is spread out instead of sent at once.
const DefaultReserve = 0.15

// A job that has had a key to itself for quietWindows keeps at most
// quietReserve calls back: enough to notice a newcomer and serve a web app.
const (
	quietWindows = 3
	quietReserve = 30
)

// Ask describes the call that wants to leave.
type Ask struct {
	Routes []string // the route buckets that apply besides the general ones
	Urgent bool

	Reserve  float64       // the low-water share
	Adaptive bool          // the user did not choose Reserve
	Waited   time.Duration // how long the call has been queueing
	Last     int           // if the job is ending, the calls that it has left
}

// Hold says why a call can't leave yet. The zero Hold lets it go.
type Hold struct {
	Bucket string
	Route  bool          // only calls on this route are held
	Wait   time.Duration // until it is worth asking again, if no reply comes first
	Sure   bool          // no reply on its way is likely to shorten Wait
	Quota  bool
}

// hold applies the rules in order of how much they forbid.
func (b *bucket) hold(now Instant, ask Ask) Hold {
	h := Hold{Bucket: b.Name, Route: b.Route, Sure: true}
	var at Instant
	switch {
	case now < b.QuotaUntil:
		at, h.Quota = b.QuotaUntil, true
	case now < b.PausedUntil:
		at = b.PausedUntil
	case b.long():
		if b.Reset.known() && b.fresh(now) && b.believed() <= b.InFlight {
			at, h.Sure, h.Quota = b.Reset.Latest, b.believed() <= 0, true
		}
	case b.fresh(now) && b.believed()-b.InFlight > b.keep(now, ask):
		at, h.Sure = b.spacedAt(now, ask), b.InFlight == 0
	default:
		at = b.refilledAt(now, ask)
		h.Sure = at > now && (b.InFlight == 0 || b.fresh(now) && b.believed() <= 0)
		if at <= now && b.InFlight > b.Unheard {
			at = b.LastSent + b.patience() // a refill is only a guess until one reply confirms it
		}
	}
	if at <= now {
		return Hold{}
	}
	h.Wait = at - now
	return h
}

// patience is how long a slow request may hold up the ones behind it.
func (b *bucket) patience() time.Duration { return min(b.window(), assumedWindow) / 6 }

// mayTrickle reports whether tokens might come back more slowly than one window
// after their use, as they do under a weighted counter.
func (b *bucket) mayTrickle() bool {
	return b.Refill == Unknown && !b.Jumps && b.heard() && b.Limit > 2
}

// casual reports whether the call found the client idle. It is no part of a
// batch, so it is one of those that batches leave room for.
func (b *bucket) casual(now Instant, ask Ask) bool {
	return ask.Urgent || b.InFlight == 0 && now-ask.Waited > b.LastEnd+b.window()/30
}

// keep is the number of tokens to leave alone: one for each request that others
// may have on its way, and one to find out safely whether a refill has come.
func (b *bucket) keep(now Instant, ask Ask) int {
	keep := 0
	if b.mayTrickle() {
		keep++
	}
	if _, peers := b.Crowd.size(now, b.window()); peers > 1 && !b.casual(now, ask) {
		keep += min(int(math.Ceil((peers-1)*K1)), b.Limit/2)
	}
	return keep
}

// spacedAt returns when a call may leave while the server has confirmed credit:
// at once above the low-water mark, and below it spread over the time to the refill.
func (b *bucket) spacedAt(now Instant, ask Ask) Instant {
	if ask.Urgent {
		return now
	}
	w := b.window()
	credit, keep := b.believed()-b.InFlight, b.keep(now, ask)
	others, peers := b.Crowd.size(now, w)
	if b.casual(now, ask) {
		others, peers = 0, 1
	}
	others += b.Urgent.since(now - w)

	low := int(ask.Reserve * float64(b.Limit))
	if quiet := others == 0 && now > max(b.Crowd.Since, b.Crowd.SeenAt)+quietWindows*w; quiet && ask.Adaptive {
		if ask.Last > 0 && ask.Last <= credit-keep {
			return now
		}
		low = min(low, quietReserve)
	}
	if others > 0 && ask.Reserve > 0 {
		low = max(low, min(others+others/4, b.Limit)) + keep
	}
	if credit > low {
		// Others see the same room, so only a part of it may be in flight.
		if b.Crowd.Inherited > 0 {
			peers = max(peers, 4)
		}
		if peers > 1 && float64(b.InFlight) >= float64(credit-low)/peers {
			return b.LastSent + b.patience()
		}
		return now
	}

	left := b.nextRefill(now) - b.Latency - b.LastSent
	spare := float64(credit - keep)
	ours := max(spare-float64(others)*float64(left)/float64(w), spare/max(peers, K2))
	if others == 0 {
		ours = spare
	}
	at := b.LastSent + time.Duration(float64(left)/ours)
	if b.Reset.known() {
		at = min(at, b.Reset.Latest)
	}
	return min(at, b.ReadAt+w)
}

// nextRefill is the earliest that more tokens are expected.
func (b *bucket) nextRefill(now Instant) Instant {
	w := b.window()
	at := b.ReadAt + w
	if b.Reset.known() {
		at = b.Reset.Earliest
		if others, _ := b.Crowd.size(now, w); b.Refill == Fixed || b.Jumps || others > 0 {
			return at
		}
	}
	if spent, ok := b.Spent.nthAfter(b.ReadAt-w, 1); ok {
		at = min(at, spent+w)
	}
	return at
}

// refilledAt returns when a token will be there although no reply has shown it.
func (b *bucket) refilledAt(now Instant, ask Ask) Instant {
	if b.Limit == 0 {
		return now
	}
	w := b.window()
	if !b.heard() {
		return b.ownBackAt(now, b.Limit-1)
	}
	if b.Reset.known() && b.Refill == Fixed {
		if b.Spent.since(max(b.Reset.Earliest, now-w))+b.InFlight < b.Limit {
			return b.Reset.Latest
		}
		return max(b.Reset.Latest, b.ownBackAt(now, b.Limit-1))
	}
	keep := b.keep(now, ask)

	// A window after the reading, all that it counted is back.
	at := max(b.ReadAt+w, b.ownBackAt(now, b.Limit-1))
	// At Reset, at least one token is back.
	if b.Reset.known() && b.believed() >= b.InFlight {
		at = min(at, b.Reset.Latest)
	}
	// Each of our own is back a window after its use, if we are sure of the window.
	others, _ := b.Crowd.size(now, w)
	if b.Refill == Rolling || !b.Reset.known() || b.Crowd.Foreign == 0 && others == 0 {
		at = min(at, max(b.ownBackAt(now, b.Limit-b.Crowd.Foreign-keep-1), b.trickledAt()))
	}
	return at
}

// ownBackAt returns when no more than most of our own tokens will be out.
func (b *bucket) ownBackAt(now Instant, most int) Instant {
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

// trickledAt returns when an empty bucket has a token again if its tokens come
// back gradually: by Reset it holds all that this window has not spent.
func (b *bucket) trickledAt() Instant {
	short := b.InFlight + 1 - b.believed()
	if !b.mayTrickle() || short <= 0 {
		return 0
	}
	w := b.window()
	if !b.Reset.known() {
		return b.ReadAt + min(w, K3*w/time.Duration(b.Limit)*time.Duration(short))
	}
	due := b.Limit - b.Spent.since(b.Reset.Earliest-w)
	if due <= short {
		return b.ReadAt + w
	}
	return b.ReadAt + (b.Reset.Latest-b.ReadAt)/time.Duration(due)*time.Duration(short)
}

var (
	K1 = 1.0
	K2 = 4.0
	K3 = time.Duration(3)
)
