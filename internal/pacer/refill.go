package pacer

import "time"

// This file works out when tokens come back, which no header says in full.

// mayTrickle reports whether tokens might come back later than one window after
// their use, as they do under a weighted counter.
func (b *bucket) mayTrickle() bool { return b.refill() == Unknown && b.heard() && b.Limit > 2 }

// refilledAt returns when a token will be there although no reply has shown it.
func (b *bucket) refilledAt(now Instant, keep int) Instant {
	w := b.window()
	switch {
	case b.Limit == 0:
		return now
	case !b.heard():
		return b.ownBackAt(now, b.Limit-1)
	case b.refill() == Fixed && b.Reset.known():
		// Only a vendor's word promises the whole budget at Reset. Any other Reset promises one token.
		whole := b.Refill == Fixed && b.sinceReset(now)+b.InFlight < b.Limit
		if !b.Reset.Inferred && (whole || b.credit() >= 0) {
			return b.Reset.Latest
		}
		return max(b.Reset.Latest, b.ownBackAt(now, b.Limit-1))
	}

	// A window after the reading, all that it counted is back.
	at := max(b.ReadAt+w, b.ownBackAt(now, b.Limit-1))
	// At Reset one token is back, which will do unless others have eaten into the margin.
	if b.Reset.known() && b.credit() >= keep*3/5 {
		at = min(at, b.Reset.Latest)
	}
	alone := b.Crowd.others()+b.Crowd.Inherited == 0
	switch {
	case b.mayTrickle() && b.Reset.known() && alone && b.Crowd.Foreign > 0:
		// Only a weighted counter explains this Remaining.
		return min(at, b.trickledAt())
	case b.refill() == Rolling || !b.Reset.known() || alone || b.Crowd.Inherited == 0 && b.believed() > 0:
		// Each of our own tokens is back a window after its use.
		return min(at, max(b.ownBackAt(now, b.Limit-b.Crowd.Foreign-keep-1), b.trickledAt()))
	}
	return at
}

// sinceReset counts what we have spent in the fixed window after the one last read.
func (b *bucket) sinceReset(now Instant) int {
	return b.Spent.since(max(b.Reset.Earliest, now-b.window()))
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

// trickledAt returns when another token is back if they come back gradually: by
// Reset, the bucket holds all that this window has not spent.
func (b *bucket) trickledAt() Instant {
	if !b.mayTrickle() {
		return 0
	}
	w, wanted := b.window(), time.Duration(max(1-b.credit(), 1))
	if !b.Reset.known() {
		return b.ReadAt + min(w, 3*w/time.Duration(b.Limit)*wanted) // at a third of the full rate
	}
	due := time.Duration(b.Limit - b.Spent.since(b.Reset.Earliest-w))
	if due <= wanted {
		return b.ReadAt + w
	}
	return b.ReadAt + (b.Reset.Latest-b.ReadAt)/due*wanted
}

// learnRefill guesses the kind of window. Tokens that trickle back do so at the
// limit per window, so a much faster rise means that they come in lumps. A lump that
// fills the bucket passes for a fixed window, until Remaining holds within one or
// stays low after its end.
func (b *bucket) learnRefill(now Instant, t Ticket, remaining int) {
	if !b.heard() || t.Sent < b.ReadAt {
		return // replies that overlap may be out of order, which looks like a rise
	}
	w := b.window()
	rise := remaining - b.Readings[len(b.Readings)-1].Remaining - b.InFlight - len(b.Blind)
	since := b.ReadAt - b.Latency
	// What was spent within one window weighs in full until that window ends.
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

// inferReset finds the end of a fixed window that the server does not report: a
// rise in Remaining shows that one began since the last reading.
func (b *bucket) inferReset(now Instant, t Ticket, remaining int) span {
	rose := t.Sent >= b.ReadAt && remaining > b.believed()+len(b.Blind)+b.Limit/4
	if b.heard() && !rose && !b.Reset.passed(t.Sent) {
		return b.Reset
	}
	return span{Earliest: max(b.ReadAt-b.Latency, now-b.window()/30) + b.window(), Latest: now + b.window(), Inferred: true}
}
