// Package scope works out which limits a request draws on. Each limit is a [Bucket], and each
// route draws on the buckets that its replies have described.
package scope

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// Instant is a point in time, as the time since the Unix epoch.
type Instant = time.Duration

// KeyBucket names the bucket that the plain headers first describe.
const KeyBucket = "key"

const mostBuckets = 256

// Table holds an account's buckets and routes.
type Table struct {
	buckets []*Bucket // the first is the KeyBucket
	routes  []*route
	flights []flight
	suspect suspect
}

// Bucket stands for one limit.
type Bucket struct {
	name string // unique in the table

	// A declared bucket comes from a profile or the user. Only the requests that name it draw on it.
	declared bool
	preset   bool // its limit was configured, so it is never forgotten
	byUser   bool // the user's own limit, which the server may know nothing of

	// family is the limit's name in the headers, and empty for the plain ones. A server may
	// report several counters under one name, and label is what it calls this one, if anything.
	family, label string
	// general marks the bucket of its family that a route draws on until its replies say otherwise.
	general bool
	// partedFrom names the bucket whose readings this one's did not fit. id is set if this one
	// is for a single id.
	partedFrom, id string
	witness        witness

	inFlight int
}

// Name is unique in the bucket's table.
func (b *Bucket) Name() string { return b.name }

// InFlight counts the requests that draw on b and have not ended.
func (b *Bucket) InFlight() int { return b.inFlight }

// Declared reports whether a profile or the user gave b to certain routes.
func (b *Bucket) Declared() bool { return b.declared }

// Preset reports whether b's limit was configured.
func (b *Bucket) Preset() bool { return b.preset }

// PerID reports whether b is for a single id.
func (b *Bucket) PerID() bool { return b.id != "" }

// Estimates is what a table may ask about the limit that a bucket stands for.
type Estimates interface {
	Facts(*Bucket) Facts
	// Shows reports whether the bucket has had this Limit header.
	Shows(b *Bucket, limit int) bool
	// MayBeBack is the most by which the bucket's Remaining can have risen between two times.
	MayBeBack(b *Bucket, from, to Instant) int
}

// Facts are the parts of an estimate that bear on scope.
type Facts struct {
	Heard  bool // a reply has shown it
	Window time.Duration
}

// Reply is how a request ended.
type Reply struct {
	Target
	Sent, Ended                Instant
	Succeeded, Refused, Unsent bool
	RefusedBy                  string // the bucket that the provider blames, if any
	Limits                     []limitheader.Observation
}

// Placement says which bucket one of a reply's observations is about.
type Placement struct {
	Bucket *Bucket // nil if the observation is not to be believed
	// Pattern, unless nil, paces the ids that have no bucket yet. What the reply shows of a new id
	// is the best guess for the next one.
	Pattern *Bucket
}

// AddKey adds the key's bucket to an empty table. general says that it holds for every route,
// as it does if a profile gives its limit.
func (t *Table) AddKey(general bool) {
	if len(t.buckets) == 0 {
		t.buckets = append(t.buckets, &Bucket{name: KeyBucket, preset: true, general: general})
	}
}

// Declare adds a bucket for the requests that name it, unless the table has it.
func (t *Table) Declare(name string, preset, byUser bool) {
	if t.Find(name) == nil {
		t.buckets = append(t.buckets, &Bucket{name: name, declared: true, preset: preset, byUser: byUser})
		t.recount()
	}
}

// Buckets returns all the buckets, the key's first. The caller must not modify the slice.
func (t *Table) Buckets() []*Bucket { return t.buckets }

// Find returns the bucket with the given name, or nil.
func (t *Table) Find(name string) *Bucket {
	for _, b := range t.buckets {
		if b.name == name {
			return b
		}
	}
	return nil
}

// Place learns from a reply which buckets its route draws on. It appends the placement of each of
// the reply's limits to placed.
func (t *Table) Place(reply Reply, e Estimates, placed []Placement) []Placement {
	r := t.route(reply.Route)
	r.probed = r.probed || !reply.Unsent
	for _, o := range reply.Limits {
		placed = append(placed, t.place(r, reply, o, e))
	}
	if reply.Succeeded && !r.silent && (len(reply.Limits) == 0 || reply.Limits[0].Name != "") {
		r.silent = true
		t.recount()
	}
	return placed
}

func (t *Table) place(r *route, reply Reply, o limitheader.Observation, e Estimates) Placement {
	switch {
	case o.Limit == 0 && reply.Succeeded:
		return Placement{} // the success contradicts it
	case o.Joined && reply.RefusedBy != "":
		// A second limiter adds its values only when it refuses, and the provider knows which one it is.
		return Placement{Bucket: t.Find(reply.RefusedBy)}
	}
	if b := t.declaredBucket(reply, o, e); b != nil {
		return Placement{Bucket: b}
	}
	b := t.learntBucket(r, reply, o, e)
	if b == nil {
		return Placement{}
	}
	t.assign(r, b)
	if !r.byID && b.misfits(reply, o, e) {
		if b.witness.countMisfit(reply.Ended, e.Facts(b).Window) {
			b = t.part(r, b, b.witness.Route == r.name)
		} else if reply.Succeeded {
			return Placement{} // until it is clear whose it is, it must not raise the others' credit
		}
	}
	if !r.byID || b.partedFrom == "" || reply.ID == "" {
		return Placement{Bucket: b}
	}
	if own := t.findPerID(b, reply.ID); own != nil {
		return Placement{Bucket: own}
	}
	if own := t.addBucket(Bucket{family: b.family, label: b.label, partedFrom: b.name, id: reply.ID}); own != nil {
		return Placement{Bucket: own, Pattern: b}
	}
	return Placement{Bucket: b}
}

// declaredBucket returns the declared bucket that o names, or whose Limit the plain headers
// show in place of the key's. A user's own limit may equal the key's by chance, so it counts
// only once the key's is known.
func (t *Table) declaredBucket(reply Reply, o limitheader.Observation, e Estimates) *Bucket {
	if b := t.Find(o.Name); b != nil && b.declared {
		return b
	}
	key := t.buckets[0]
	for _, name := range reply.Declared {
		b := t.Find(name)
		if o.Name != "" || b == nil || !b.preset || !e.Shows(b, o.Limit) || e.Shows(key, o.Limit) {
			continue
		}
		if e.Facts(b).Window <= limitheader.LongWindow && (e.Facts(key).Heard || !b.byUser) {
			return b
		}
	}
	return nil
}

// learntBucket finds or adds the bucket of o's family that has its Limit and its label.
func (t *Table) learntBucket(r *route, reply Reply, o limitheader.Observation, e Estimates) *Bucket {
	matches := func(b *Bucket) bool {
		return (o.Limit == limitheader.Absent || e.Shows(b, o.Limit)) && (o.Label == "" || o.Label == b.label)
	}
	var used *Bucket // the one that the route's replies have described so far
	for _, name := range r.uses {
		if b := t.Find(name); b.family == o.Name {
			used = b
		}
	}
	if used != nil && matches(used) {
		return used
	}
	if used != nil && reply.Refused && o.Reset.In <= limitheader.LongWindow {
		return nil // a limit that only refusals show is a hidden one
	}
	for _, b := range t.buckets {
		if !b.declared && b.family == o.Name && b.partedFrom == "" && matches(b) {
			return b
		}
	}
	key := t.buckets[0]
	switch {
	case used != nil && used.label == o.Label:
		// The plan has changed. The other routes' next replies will show whether theirs has too.
		t.unassign(used)
		return used
	case o.Name == "" && len(t.users(key)) == 0:
		key.label = o.Label
		return key
	}
	general := o.Name != "" && !o.PerRoute && ofFamily(t.buckets, o.Name) == nil
	return t.addBucket(Bucket{family: o.Name, label: o.Label, general: general})
}

// addBucket names b and adds it. It returns nil if the table is full.
func (t *Table) addBucket(b Bucket) *Bucket {
	if len(t.buckets) >= mostBuckets {
		return nil
	}
	base := cmp.Or(b.family, KeyBucket)
	b.name = base
	for n := 2; t.Find(b.name) != nil; n++ {
		b.name = base + " " + strconv.Itoa(n)
	}
	t.buckets = append(t.buckets, &b)
	t.recount()
	return &b
}

// assign records that r's replies describe b. A bucket that a second route joins becomes the
// general one of its family.
func (t *Table) assign(r *route, b *Bucket) {
	if slices.Contains(r.uses, b.name) {
		return
	}
	r.uses = slices.DeleteFunc(r.uses, func(name string) bool { return t.Find(name).family == b.family })
	r.uses = append(r.uses, b.name)
	if !b.general && len(t.users(b)) > 1 {
		for _, sibling := range t.buckets {
			if sibling.family == b.family && !sibling.declared {
				sibling.general = sibling == b
			}
		}
	}
	t.recount()
}

// unassign makes the routes that use b draw on the general bucket again.
func (t *Table) unassign(b *Bucket) {
	for _, r := range t.users(b) {
		r.uses = slices.DeleteFunc(r.uses, func(name string) bool { return name == b.name })
		r.byID = r.byID && b.partedFrom == ""
	}
	t.recount()
}

// Remove drops a learnt bucket, unless others were parted from it. It reports whether it did.
func (t *Table) Remove(b *Bucket) bool {
	if b.declared || slices.ContainsFunc(t.buckets, func(other *Bucket) bool { return other.partedFrom == b.name }) {
		return false
	}
	t.unassign(b)
	t.buckets = slices.DeleteFunc(t.buckets, func(other *Bucket) bool { return other == b })
	t.recount()
	return true
}
