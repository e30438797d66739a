package ledger

import (
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/scope"
)

// HiddenBucket names a limit that only refusals have shown.
const HiddenBucket = "hidden"

// Ask describes a request that wants to leave.
type Ask struct {
	scope.Target
	decide.Ask
	// InDoubt is a write that may have run. It never waits for a quota, since the vendor
	// may forget its idempotency key meanwhile.
	InDoubt bool
}

// Hold says why a request can't leave yet. The zero Hold lets it go.
type Hold struct {
	Bucket string
	Reason decide.Reason
	Wait   time.Duration // until it is worth asking again, if no reply comes first
	Sure   bool          // no reply that is on its way is likely to shorten Wait

	// By default it holds the requests that draw on Bucket.
	All    bool   // it holds every request
	Route  string // it holds only the requests on this route
	Hidden bool   // it holds the requests under the hidden limit of Route, or of the account if that is empty
}

// Hold returns the longest hold on ask. A sure hold goes before one that a reply may lift. It
// changes nothing.
func (l *Ledger) Hold(now Instant, ask Ask) (longest Hold) {
	consider := func(turn decide.Turn, h Hold) {
		h.Reason, h.Wait, h.Sure = turn.Reason, turn.At-now, turn.Sure
		if h.Wait > 0 && (h.Sure && !longest.Sure || h.Sure == longest.Sure && h.Wait > longest.Wait) {
			longest = h
		}
	}
	owner := l.scope.HiddenOwner(ask.Route)
	unseen := l.hiddenOf(ask.Route).Forecast(now)
	hidden := decide.Hidden(now, unseen, ask.Ask, l.scope.InFlightUnder(owner))
	name := HiddenBucket
	if hidden.Reason == decide.Paused { // one refusal does not yet show that there is such a limit
		name = scope.KeyBucket
	}
	consider(hidden, Hold{Bucket: name, Hidden: true, Route: owner})

	limitShown := false
	for _, b := range l.scope.Draws(ask.Target, make([]*scope.Bucket, 0, 8)) {
		limit := l.limits.of(b)
		f := limit.Forecast(now, b.InFlight(), decide.Need(ask.Ask, limit.Size()))
		consider(decide.Limit(now, &f, ask.Ask), Hold{Bucket: b.Name()})
		limitShown = limitShown || f.Heard
	}
	if longest.Wait == 0 && l.ramped {
		consider(decide.Ramp(l.servedLately(now), l.scope.InFlight(), limitShown, unseen.Trip, l.lastSent), Hold{Bucket: scope.KeyBucket, All: true})
	}
	if sent, probing := l.scope.Probing(ask.Route); probing && longest.Wait == 0 && l.anyHeard() {
		consider(decide.AfterProbe(sent), Hold{Bucket: scope.KeyBucket, Route: ask.Route})
	}
	return longest
}

func (l *Ledger) anyHeard() bool {
	return slices.ContainsFunc(l.scope.Buckets(), func(b *scope.Bucket) bool { return l.limits.of(b).Heard() })
}

// Applies reports whether h, a hold on some other request, would hold a request to t too.
func (l *Ledger) Applies(h Hold, t scope.Target) bool {
	switch {
	case h.Hidden:
		return h.Route == l.scope.HiddenOwner(t.Route)
	case h.Route != "":
		return h.Route == t.Route
	}
	return h.All || l.Draws(t, h.Bucket)
}

// Draws reports whether a request to t draws on the bucket with the given name.
func (l *Ledger) Draws(t scope.Target, bucket string) bool {
	return slices.ContainsFunc(l.scope.Draws(t, make([]*scope.Bucket, 0, 8)), func(b *scope.Bucket) bool { return b.Name() == bucket })
}
