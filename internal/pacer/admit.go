package pacer

import "time"

// Ask describes the call that wants to leave.
type Ask struct {
	Routes []string // the route buckets that apply besides the general ones
	Urgent bool
	// InDoubt is a write that may have run. It never sits out a quota, since the vendor
	// may forget its key meanwhile.
	InDoubt bool

	// The Pacer fills in the rest.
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
	switch keep := b.keep(now, ask); {
	case now < b.QuotaUntil:
		at, h.Quota = b.QuotaUntil, true
	case now < b.PausedUntil:
		at = b.PausedUntil
	case b.long() && !b.onlyConfigured():
		if b.Reset.known() && b.fresh(now) && b.credit() <= 0 {
			at, h.Sure, h.Quota = b.Reset.Latest, b.believed() <= 0, true
		}
	case b.fresh(now) && b.credit() > keep:
		at, h.Sure = b.spacedAt(now, ask, keep), b.InFlight == 0
	default:
		at = b.refilledAt(now, keep)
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

// credit is how many more requests the server's last word allows.
func (b *bucket) credit() int { return b.believed() - b.InFlight }

// patience is how long a slow request may hold up the ones behind it.
func (b *bucket) patience() time.Duration { return min(b.window(), assumedWindow) / 6 }

// keep is the number of tokens to leave alone: one to find out safely whether a
// refill has come, and a margin for others on the key.
func (b *bucket) keep(now Instant, ask Ask) int {
	keep := 0
	if b.mayTrickle() {
		keep++
	}
	if !b.casual(now, ask) {
		keep += b.margin(now)
	}
	return keep
}

// casual reports whether the call is urgent or found the client idle. It is then no
// part of a batch, but one of the calls that batches leave room for.
func (b *bucket) casual(now Instant, ask Ask) bool {
	return ask.Urgent || b.InFlight == 0 && now-ask.Waited > b.LastEnd+b.window()/30
}
