package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// KeyBucket names the bucket that the plain headers first describe.
const KeyBucket = "key"

const (
	// forgetWindows is how many windows a learnt limit lasts once replies stop mentioning it.
	forgetWindows = 10
	mostBuckets   = 256
)

// Scope answers: which requests draw on this bucket?
type Scope struct {
	Name string // unique in the ledger

	// Declared is a bucket from a profile or the user. Only the requests that name it draw on it.
	Declared bool
	Preset   bool // its limit was configured, so it is never forgotten
	ByUser   bool // the user's own limit, which the server may know nothing of

	// Family is the limit's name in the headers, and empty for the plain ones. A server may
	// report several counters under one name, and Label is what it calls this one, if anything.
	Family, Label string
	// General is the bucket of its family that a route draws on until its replies say otherwise.
	General bool
	// PartedFrom names the bucket whose readings this one's did not fit. ID is set if this one
	// is for a single id.
	PartedFrom, ID string
	Witness        Witness
}

// Spec gives a bucket its starting values. Any of them may be zero.
type Spec struct {
	Name    string
	Limit   int
	Window  time.Duration
	Kind    Kind
	ByUser  bool
	Working bool // see Refill.Working
}

// Configure adds the key's bucket and the declared buckets, unless l has them already.
func (l *Ledger) Configure(key Spec, declared []Spec) {
	had := len(l.Buckets)
	if had == 0 {
		l.Buckets = append(l.Buckets, &Bucket{
			Scope:  Scope{Name: KeyBucket, Preset: true, General: key.Limit > 0},
			Credit: Credit{Limit: key.Limit},
			Refill: Refill{Kind: key.Kind, Stated: key.Window, Working: key.Working},
		})
	}
	if b := l.Buckets[0]; b.Kind == Unknown && b.Stated == 0 { // a Transport, which has no profile, may have made it
		b.Kind, b.Stated, b.Working = key.Kind, key.Window, key.Working
	}
	for _, spec := range declared {
		if l.Find(spec.Name) == nil {
			l.Buckets = append(l.Buckets, newDeclaredBucket(spec))
		}
	}
	if len(l.Buckets) > had {
		l.Recount()
	}
}

func newDeclaredBucket(s Spec) *Bucket {
	b := &Bucket{
		Scope:  Scope{Name: s.Name, Declared: true, Preset: s.Limit > 0, ByUser: s.ByUser},
		Credit: Credit{Limit: s.Limit},
		Refill: Refill{Stated: s.Window},
	}
	if b.Preset {
		b.Kind = Rolling // the strictest reading of "so many calls in a window"
	}
	return b
}

// Find returns the bucket with the given name, or nil.
func (l *Ledger) Find(name string) *Bucket {
	for _, b := range l.Buckets {
		if b.Name == name {
			return b
		}
	}
	return nil
}

// describedBy returns the bucket that o is about, or nil if o is not to be believed.
func (l *Ledger) describedBy(now Instant, r *Route, t Ticket, out Outcome, o limitheader.Observation) *Bucket {
	switch {
	case o.Limit == 0 && out.Succeeded:
		return nil // the success contradicts it
	case o.Joined && out.Refusal.Bucket != "":
		// A second limiter adds its values only when it refuses, and the provider knows which one it is.
		return l.Find(out.Refusal.Bucket)
	}
	if b := l.declaredBucket(t, o); b != nil {
		return b
	}
	b := l.learntBucket(r, out, o)
	if b == nil {
		return nil
	}
	l.assign(r, b)
	if !r.ByID && b.misfits(now, t, o) {
		if b.Witness.countMisfit(now, b.window()) {
			b = l.part(r, b, b.Witness.Route == r.Name)
		} else if out.Succeeded {
			return nil // until it is clear whose it is, it must not raise the others' credit
		}
	}
	if !r.ByID || b.PartedFrom == "" || t.PathID == "" {
		return b
	}
	if own := l.findPerID(b, t.PathID); own != nil {
		return own
	}
	b.observe(now, l.Tick, t, o) // what it shows of a new id is the best guess for the next one
	return cmp.Or(l.addBucket(Scope{Family: b.Family, Label: b.Label, PartedFrom: b.Name, ID: t.PathID}), b)
}

// declaredBucket returns the declared bucket that o names, or whose Limit the plain headers
// show in place of the key's. A user's own limit may equal the key's by chance, so it counts
// only once the key's is known.
func (l *Ledger) declaredBucket(t Ticket, o limitheader.Observation) *Bucket {
	if b := l.Find(o.Name); b != nil && b.Declared {
		return b
	}
	key := l.Buckets[0]
	for _, name := range t.Declared {
		b := l.Find(name)
		if o.Name == "" && b != nil && b.Preset && !b.long() && b.Limit == o.Limit && o.Limit != key.Limit && (key.heard() || !b.ByUser) {
			return b
		}
	}
	return nil
}

// learntBucket finds or adds the bucket of o's family that has its Limit and its label.
func (l *Ledger) learntBucket(r *Route, out Outcome, o limitheader.Observation) *Bucket {
	var used *Bucket // the one that the route's replies have described so far
	for _, name := range r.Uses {
		if b := l.Find(name); b.Family == o.Name {
			used = b
		}
	}
	if used != nil && used.matches(o) {
		return used
	}
	if used != nil && out.Refusal.Refused && o.Reset.In <= LongWindow {
		return nil // a limit that only refusals show is a hidden one
	}
	for _, b := range l.Buckets {
		if !b.Declared && b.Family == o.Name && b.PartedFrom == "" && b.matches(o) {
			return b
		}
	}
	key := l.Buckets[0]
	switch {
	case used != nil && used.Label == o.Label:
		// The plan has changed. The other routes' next replies will show whether theirs has too.
		l.unassign(used)
		return used
	case o.Name == "" && len(l.users(key)) == 0:
		key.Label = o.Label
		return key
	case o.Name != "" && !key.heard() && out.Limits[0].Name != "" && max(o.Window, o.Reset.In) <= LongWindow:
		key.Limit = 0 // the server names all its limits, so this one replaces the profile's starting value
	}
	general := o.Name != "" && !o.PerRoute && ofFamily(l.Buckets, o.Name) == nil
	return l.addBucket(Scope{Family: o.Name, Label: o.Label, General: general})
}

// matches reports whether o has the bucket's Limit and label, as far as it shows them.
func (b *Bucket) matches(o limitheader.Observation) bool {
	sameLimit := o.Limit == limitheader.Absent || max(o.Limit, 1) == cmp.Or(b.Size, b.Limit)
	return sameLimit && (o.Label == "" || o.Label == b.Label)
}

// addBucket returns nil if the ledger is full.
func (l *Ledger) addBucket(scope Scope) *Bucket {
	if len(l.Buckets) >= mostBuckets {
		return nil
	}
	base := cmp.Or(scope.Family, KeyBucket)
	scope.Name = base
	for n := 2; l.Find(scope.Name) != nil; n++ {
		scope.Name = base + " " + strconv.Itoa(n)
	}
	b := &Bucket{Scope: scope}
	l.Buckets = append(l.Buckets, b)
	l.Recount()
	return b
}

// assign records that r's replies describe b. A bucket that a second route joins becomes the
// general one of its family.
func (l *Ledger) assign(r *Route, b *Bucket) {
	if slices.Contains(r.Uses, b.Name) {
		return
	}
	r.Uses = slices.DeleteFunc(r.Uses, func(name string) bool { return l.Find(name).Family == b.Family })
	r.Uses = append(r.Uses, b.Name)
	if !b.General && len(l.users(b)) > 1 {
		for _, sibling := range l.Buckets {
			if sibling.Family == b.Family && !sibling.Declared {
				sibling.General = sibling == b
			}
		}
	}
	l.Recount()
}

// refusedBy picks the bucket that a refusal came from. It returns nil if no bucket explains
// the refusal, which then reveals a hidden limit.
func (l *Ledger) refusedBy(now Instant, out Outcome, described, drawn []*Bucket) *Bucket {
	if b := l.Find(out.Refusal.Bucket); b != nil {
		return b
	}
	var spent *Bucket
	for i, b := range described {
		empty := b != nil && out.Limits[i].Remaining != limitheader.Absent && out.Limits[i].Remaining < b.cost()
		if empty && (spent == nil || b.Reset.Latest > spent.Reset.Latest) {
			spent = b
		}
	}
	if spent != nil {
		return spent
	}
	plain := cmp.Or(ofFamily(drawn, ""), l.Buckets[0])
	if plain.knownRemaining(now) <= 0 || out.Refusal.Quota || out.Refusal.Wait > LongWindow {
		return plain
	}
	for _, b := range drawn {
		if b.Declared && b.Preset && !b.long() {
			return b
		}
	}
	// Some limiters leave their headers off a refusal. It is then a bucket's that may have run out.
	for _, b := range drawn {
		mayBeSpent := !b.fresh(now) || b.credit() <= b.Limit/4
		if b.Limit > 0 && !b.long() && len(out.Limits) == 0 && mayBeSpent {
			return b
		}
	}
	return nil
}

// forgetUnmentioned drops the learnt limits that the server no longer reports.
func (l *Ledger) forgetUnmentioned(now Instant) {
	for _, b := range l.Buckets {
		windows := time.Duration(forgetWindows)
		if b.ID != "" {
			windows = 2 // ids come and go
		}
		if b.Preset || !b.heard() || now <= max(b.ReadAt, b.PausedUntil, b.QuotaUntil)+windows*b.window() {
			continue
		}
		if b.Declared {
			*b = Bucket{Scope: b.Scope, Credit: Credit{InFlight: b.InFlight}}
			continue
		}
		if !slices.ContainsFunc(l.Buckets, func(other *Bucket) bool { return other.PartedFrom == b.Name }) {
			l.remove(b)
			return // the rest can wait for the next reply
		}
	}
}

func (l *Ledger) remove(b *Bucket) {
	l.unassign(b)
	l.Buckets = slices.DeleteFunc(l.Buckets, func(other *Bucket) bool { return other == b })
	l.Recount()
}

// unassign makes the routes that use b draw on the general bucket again.
func (l *Ledger) unassign(b *Bucket) {
	for _, r := range l.users(b) {
		r.Uses = slices.DeleteFunc(r.Uses, func(name string) bool { return name == b.Name })
		r.ByID = r.ByID && b.PartedFrom == ""
	}
	l.Recount()
}
