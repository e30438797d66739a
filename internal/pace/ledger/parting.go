package ledger

import (
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// This file tells apart counters that have the same name and the same Limit.

const (
	// misfitsToPart is how many misfits part a bucket. One could be a wrong header.
	misfitsToPart = 2
	mostRejoins   = 16
	// expirySlack allows for a rounded window when working out which tokens may be back.
	expirySlack = 1500 * time.Millisecond
)

// Witness is the reply that later ones are compared with: the one with the lowest Remaining
// in the present window.
type Witness struct {
	Route, ID  string
	Remaining  int
	At         Instant
	ValidUntil Instant // the earliest that its window can end
	Misfits    int     // recent replies that can't have come from the witness's counter
	MisfitAt   Instant
	Rejoined   int // how often a parting from this bucket has proved wrong
}

// misfits reports whether the reply to t can't have come from the same counter as the witness:
// in the same window, its Reset is earlier or its Remaining has risen too far. A reply that fits
// may become the witness.
func (b *Bucket) misfits(now Instant, t Ticket, o limitheader.Observation) bool {
	w, reset := &b.Witness, b.reportedReset(t, o)
	if o.Remaining == limitheader.Absent || !reset.known() || b.tooFar(o) {
		return false // without a Reset to trust, any rise may be a refill
	}
	remaining := o.Remaining / b.cost()
	sameTarget := t.Route == w.Route && t.PathID == w.ID
	later := t.Sent >= w.At
	if later && !sameTarget && now < w.ValidUntil && (reset.Latest < w.ValidUntil || remaining >= w.Remaining+b.mayBeBack(now)) {
		return true
	}
	if later && sameTarget || remaining < w.Remaining || now >= w.ValidUntil {
		w.Route, w.ID, w.Remaining, w.At, w.ValidUntil = t.Route, t.PathID, remaining, now, reset.Earliest
	}
	return false
}

// countMisfit reports whether there have now been enough misfits to part the bucket.
func (w *Witness) countMisfit(now Instant, window time.Duration) bool {
	if now > w.MisfitAt+3*window {
		w.Misfits = 0
	}
	w.Misfits, w.MisfitAt = w.Misfits+1, now
	if w.Misfits < misfitsToPart<<w.Rejoined {
		return false
	}
	w.Misfits = 0
	return true
}

// mayBeBack is the most tokens that one counter could have regained since the witness was
// read: by a steady refill, or because we spent them a window ago.
func (b *Bucket) mayBeBack(now Instant) int {
	w, since := b.window(), b.Witness.At-b.Latency
	steady := int(float64(b.Limit)*float64(now-since)/float64(w)) + 1
	return max(steady, b.Spent.since(since-w-expirySlack)-b.Spent.since(now-w+expirySlack))
}

// findPerID returns the bucket that b keeps for one id, or nil.
func (l *Ledger) findPerID(b *Bucket, id string) *Bucket {
	if id == "" || b.PartedFrom == "" {
		return nil
	}
	for _, own := range l.Buckets {
		if own.PartedFrom == b.Name && own.ID == id {
			return own
		}
	}
	return nil
}

// part gives r a bucket of its own in place of b. With byID, that bucket paces only the ids
// that have not been seen lately, and each of the others gets its own.
func (l *Ledger) part(r *Route, b *Bucket, byID bool) *Bucket {
	if b.PartedFrom == "" {
		own := l.addBucket(Scope{Family: b.Family, Label: b.Label, PartedFrom: b.Name})
		if own == nil {
			return b
		}
		l.assign(r, own)
		b = own
	}
	r.ByID = r.ByID || byID
	return b
}

// rejoin undoes a parting if b falls faster than its own requests explain, since it then
// shares its counter after all. The next parting needs twice the evidence.
func (l *Ledger) rejoin(now Instant, r *Route, b *Bucket) {
	if b.PartedFrom == "" || r.ByID && b.ID == "" || b.long() {
		return
	}
	explained := max(2, b.Limit/20)
	if now < b.Since+3*b.window() { // what was in use at the parting still shows
		explained += b.UsedAtFirst
	}
	if b.others()+b.Inherited <= explained {
		return
	}
	for b != nil && b.PartedFrom != "" {
		b = l.Find(b.PartedFrom)
	}
	if b != nil && !slices.Contains(r.Uses, b.Name) {
		b.Witness.Rejoined = min(b.Witness.Rejoined+1, mostRejoins)
		r.ByID = false
		l.assign(r, b)
	}
}
