package ledger

import "time"

// Reason is why a request is held.
type Reason int

// The reasons.
const (
	QuotaSpent  Reason = iota + 1 // a long window has nothing left
	Paused                        // the server refused a request
	BudgetSpent                   // a short window has nothing left to use
	Probing                       // a reply must first show what is left
	Spreading                     // the reserve is spread over the time to the next refill
	Spacing                       // requests are spaced evenly to keep to a rate
	Sharing                       // what is left is shared with others
	Queued                        // other calls are ahead of it
	Ceiling                       // the user's own ceiling, which the pacer keeps
)

// String completes "the call is held because".
func (r Reason) String() string {
	return [...]string{
		"",
		"the quota is spent",
		"the server refused a request and asked for a pause",
		"the window's budget is spent",
		"a reply must first show how much is left",
		"the last of the budget is being spread over the window",
		"requests are spaced evenly to keep to its rate",
		"what is left is shared with other users of the key",
		"other calls are waiting ahead of it",
		"WithCeiling spaces the requests",
	}[r]
}

// Code is a short name for the reason, which does not change between releases.
func (r Reason) Code() string {
	return [...]string{"", "quota_spent", "paused", "budget_spent", "probing", "spreading", "spacing", "sharing", "queued", "ceiling"}[r]
}

// Hold says why a request can't leave yet. The zero Hold lets it go.
type Hold struct {
	Bucket string
	Reason Reason
	All    bool          // every request is held, whatever it draws on
	Route  string        // if set, only the requests on this route are held
	Wait   time.Duration // until it is worth asking again, if no reply comes first
	Sure   bool          // no reply that is on its way is likely to shorten Wait
}

// Hold returns the longest hold on ask. A sure hold goes before one that a reply may lift.
func (l *Ledger) Hold(now Instant, ask Ask) Hold {
	longest := l.Hidden.hold(now)
	consider := func(h Hold) {
		if h.Wait > 0 && (h.Sure && !longest.Sure || h.Sure == longest.Sure && h.Wait > longest.Wait) {
			longest = h
		}
	}
	for _, b := range l.draws(ask.Target, make([]*Bucket, 0, 8)) {
		at, reason, sure := b.nextTurn(now, ask)
		consider(Hold{Bucket: b.Name, Reason: reason, Wait: at - now, Sure: sure})
	}
	if longest.Wait > 0 {
		return longest
	}
	return l.routeProbe(now, ask.Target)
}

// Applies reports whether h, a hold on some other request, would hold a request to t too.
func (l *Ledger) Applies(h Hold, t Target) bool {
	if h.Route != "" {
		return h.Route == t.Route
	}
	return h.All || l.Draws(t, h.Bucket)
}

// nextTurn returns when the bucket lets ask go. It tries the strictest rules first.
func (b *Bucket) nextTurn(now Instant, ask Ask) (at Instant, _ Reason, sure bool) {
	switch {
	case now < b.QuotaUntil:
		return b.QuotaUntil, QuotaSpent, true
	case now < b.PausedUntil:
		return b.PausedUntil, Paused, true
	case b.spacedEvenly():
		return b.evenTurn(now), Spacing, true
	case b.long() && !b.onlyConfigured():
		if b.Reset.known() && b.fresh(now) && b.credit() <= 0 {
			return b.Reset.Latest, QuotaSpent, b.believed() <= 0
		}
		return now, 0, false
	}

	at, reason, sure := b.shortWindowTurn(now, ask)
	// Neither spreading nor the probe's token is worth failing a call for.
	if ask.Within > 0 && !b.guardsReserve() && at > now+ask.Within && reason != Sharing && b.fresh(now) && b.credit() > b.margin(now)+b.setAside(ask) {
		return now, 0, false
	}
	return at, reason, sure
}

func (b *Bucket) shortWindowTurn(now Instant, ask Ask) (at Instant, _ Reason, sure bool) {
	keep := b.keep(now, ask)
	if b.fresh(now) && b.credit() > keep {
		at, reason := b.spacedAt(now, ask, keep)
		return at, reason, b.InFlight == 0
	}
	if at := b.refilledAt(now, keep); at > now {
		return at, BudgetSpent, b.InFlight+ask.Promised == 0 || b.knownRemaining(now) <= min(ask.Further, b.setAside(ask))
	}
	// A refill is only a guess, so one request goes first and the others wait for its reply.
	if b.InFlight > b.Unheard {
		return b.LastSent + b.patience(), Probing, false
	}
	return now, 0, false
}

// patience is how long a slow request may hold up the ones behind it.
func (b *Bucket) patience() time.Duration { return min(b.window(), assumedWindow) / 6 }

// keep is the number of tokens to leave unused. Where tokens may trickle back, one is kept
// for the probe, so that a wrong guess is not refused. The rest is a margin for neighbours.
func (b *Bucket) keep(now Instant, ask Ask) int {
	keep := b.setAside(ask)
	if b.mayTrickle() {
		keep++
	}
	if !b.occasional(now, ask) {
		keep += b.margin(now)
	}
	return keep
}

// setAside is the tokens that a new operation must leave: for its own later requests, and for
// those of the operations before it.
func (b *Bucket) setAside(ask Ask) int {
	if ask.Admitted || ask.Urgent {
		return 0
	}
	return min(ask.Further+ask.Promised, max(b.Limit-2, 0))
}

// occasional reports whether the call is urgent or found the client idle. Such a call is not
// part of a batch: it is one of those that batches leave room for.
func (b *Bucket) occasional(now Instant, ask Ask) bool {
	return ask.Urgent || b.InFlight == 0 && now-ask.Waited > b.LastEnd+b.window()/30
}
