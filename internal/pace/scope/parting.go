package scope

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
)

// witness is the reply that later ones are compared with: the one with the lowest Remaining
// in the present window. A store holds it as it is.
type witness struct {
	Route      string  `json:"route,omitempty"`
	ID         string  `json:"id,omitempty"`
	Remaining  int     `json:"remaining,omitempty"`
	At         Instant `json:"at,omitempty"`
	ValidUntil Instant `json:"until,omitempty"`   // the earliest that its window can end
	Misfits    int     `json:"misfits,omitempty"` // recent replies that can't have come from its counter
	MisfitAt   Instant `json:"misfitAt,omitempty"`
	Rejoined   int     `json:"rejoined,omitempty"` // how often a parting from this bucket has proved wrong
}

// misfits reports whether a reply can't have come from the same counter as the witness: in the same
// window, its Reset is earlier or its Remaining has risen too far. A reply that fits may become the witness.
func (b *Bucket) misfits(reply Reply, o limitheader.Observation, e Estimates) bool {
	if o.Remaining == limitheader.Absent || !o.Reset.Given {
		return false // without a Reset, any rise may be a refill
	}
	if facts := e.Facts(b); facts.Heard && o.Reset.In > facts.Window*3/2+2*time.Second {
		return false // nor can this Reset be trusted
	}
	w, now := &b.witness, reply.Ended
	sameTarget := reply.Route == w.Route && reply.ID == w.ID
	later := reply.Sent >= w.At
	if later && !sameTarget && now < w.ValidUntil {
		if now+o.Reset.In+o.Reset.Late < w.ValidUntil || o.Remaining >= w.Remaining+e.MayBeBack(b, w.At, now) {
			return true
		}
	}
	if later && sameTarget || o.Remaining < w.Remaining || now >= w.ValidUntil {
		w.Route, w.ID, w.Remaining, w.At, w.ValidUntil = reply.Route, reply.ID, o.Remaining, now, reply.Sent+o.Reset.In-o.Reset.Early
	}
	return false
}

// countMisfit reports whether there have now been enough misfits to part the bucket.
func (w *witness) countMisfit(now Instant, window time.Duration) bool {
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

// findPerID returns the bucket that b keeps for one id, or nil.
func (t *Table) findPerID(b *Bucket, id string) *Bucket {
	if id == "" || b.partedFrom == "" {
		return nil
	}
	for _, own := range t.buckets {
		if own.partedFrom == b.name && own.id == id {
			return own
		}
	}
	return nil
}

// part gives r a bucket of its own in place of b. With byID, that bucket paces only the ids
// that have not been seen lately, and each of the others gets its own.
func (t *Table) part(r *route, b *Bucket, byID bool) *Bucket {
	if b.partedFrom == "" {
		own := t.addBucket(Bucket{family: b.family, label: b.label, partedFrom: b.name})
		if own == nil {
			return b
		}
		t.assign(r, own)
		b = own
	}
	r.byID = r.byID || byID
	return b
}

// Parted reports whether b was told apart from a bucket that looks the same.
func (b *Bucket) Parted() bool { return b.partedFrom != "" }

// Rejoin undoes the parting of b from its bucket, for a route whose counter has turned out to be
// shared after all. The next parting needs twice the evidence.
func (t *Table) Rejoin(name string, b *Bucket) {
	r := t.route(name)
	if r.byID && b.id == "" { // b only paces new ids, so its readings come from many counters
		return
	}
	for b != nil && b.partedFrom != "" {
		b = t.Find(b.partedFrom)
	}
	if b != nil && !slices.Contains(r.uses, b.name) {
		b.witness.Rejoined = min(b.witness.Rejoined+1, mostRejoins)
		r.byID = false
		t.assign(r, b)
	}
}
