package scope

import (
	"cmp"
	"slices"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// mostRoutes bounds the table of routes. A route that is dropped is learnt again by its next reply.
const mostRoutes = 64

// Target says where a request goes.
type Target struct {
	Route    string   // the method and the path, with ids folded
	ID       string   // the first id in the path
	Declared []string // the buckets that a profile or the user gave this request
}

// Equal reports whether two targets are the same.
func (t Target) Equal(other Target) bool {
	return t.Route == other.Route && t.ID == other.ID && slices.Equal(t.Declared, other.Declared)
}

// route is what the replies on one route have shown.
type route struct {
	name      string
	uses      []string // the buckets that its replies describe, at most one of each family
	byID      bool     // each id in the path has a budget of its own
	probed    bool     // a request on it has ended
	silent    bool     // a success on it has shown no plain limit
	ownHidden bool     // it has a hidden limit of its own
	lastSent  Instant
}

// flight counts the requests in flight to one target.
type flight struct {
	Target
	count int
}

// Narrow returns target without its id, unless the id decides which budget it draws on.
func (t *Table) Narrow(target Target) Target {
	if r := t.findRoute(target.Route); r == nil || !r.byID {
		target.ID = ""
	}
	return target
}

func (t *Table) findRoute(name string) *route {
	for _, r := range t.routes {
		if r.name == name {
			return r
		}
	}
	return nil
}

// route finds or adds a route. A full table drops the route that was used longest ago, and
// prefers one that has no budget of its own.
func (t *Table) route(name string) *route {
	if r := t.findRoute(name); r != nil {
		return r
	}
	if len(t.routes) >= mostRoutes {
		worth := func(r *route) Instant {
			if r.ownHidden || slices.ContainsFunc(r.uses, func(name string) bool { return !t.Find(name).general }) {
				return r.lastSent + limitheader.LongWindow
			}
			return r.lastSent
		}
		least := slices.MinFunc(t.routes, func(a, b *route) int { return cmp.Compare(worth(a), worth(b)) })
		t.routes = slices.DeleteFunc(t.routes, func(r *route) bool { return r == least })
		t.recount()
	}
	r := &route{name: name}
	t.routes = append(t.routes, r)
	return r
}

// users returns the routes whose replies describe b.
func (t *Table) users(b *Bucket) []*route {
	var users []*route
	for _, r := range t.routes {
		if slices.Contains(r.uses, b.name) {
			users = append(users, r)
		}
	}
	return users
}

// RoutesOf names the routes that draw on b. It returns nil if b is declared, or if all routes do.
func (t *Table) RoutesOf(b *Bucket) []string {
	if b.declared || b.general {
		return nil
	}
	if b.id != "" {
		b = cmp.Or(t.Find(b.partedFrom), b)
	}
	var names []string
	for _, r := range t.users(b) {
		names = append(names, r.name)
	}
	slices.Sort(names)
	return names
}

// Draws appends the buckets that a request to target draws on. Of each family that is the one
// which the route's replies describe, or else the general one.
func (t *Table) Draws(target Target, drawn []*Bucket) []*Bucket {
	r := t.findRoute(target.Route)
	if r == nil {
		r = &route{}
	}
	for _, name := range r.uses {
		b := t.Find(name)
		drawn = append(drawn, cmp.Or(t.findPerID(b, target.ID), b))
	}
	for _, b := range t.buckets {
		if b.declared && slices.Contains(target.Declared, b.name) || b.general && ofFamily(drawn, b.family) == nil {
			drawn = append(drawn, b)
		}
	}
	// Plain headers that were seen on one route probably hold for all, until a route shows none.
	if ofFamily(drawn, "") == nil && !r.silent {
		drawn = append(drawn, t.buckets[0])
	}
	return drawn
}

// Plain returns the one of drawn that the plain headers describe, or else the key's bucket.
func (t *Table) Plain(drawn []*Bucket) *Bucket { return cmp.Or(ofFamily(drawn, ""), t.buckets[0]) }

func ofFamily(buckets []*Bucket, family string) *Bucket {
	for _, b := range buckets {
		if b.family == family && !b.declared {
			return b
		}
	}
	return nil
}

// Depart records that a request to target leaves.
func (t *Table) Depart(now Instant, target Target) {
	r := t.route(target.Route)
	r.lastSent = now
	t.suspect.count(r)
	t.AddFlights(target, 1)
}

// AddFlights records that n more requests to target are in flight. n may be negative.
func (t *Table) AddFlights(target Target, n int) {
	for _, b := range t.Draws(target, make([]*Bucket, 0, 8)) {
		b.inFlight += n
	}
	i := slices.IndexFunc(t.flights, func(f flight) bool { return f.Equal(target) })
	if i < 0 {
		i = len(t.flights)
		t.flights = append(t.flights, flight{Target: target})
	}
	t.flights[i].count += n
	if t.flights[i].count == 0 {
		t.flights = slices.Delete(t.flights, i, i+1)
	}
}

// InFlight counts all the requests that have not ended.
func (t *Table) InFlight() (n int) {
	for _, f := range t.flights {
		n += f.count
	}
	return n
}

// recount works out each bucket's requests in flight. It must follow every change in what draws on what.
func (t *Table) recount() {
	for _, b := range t.buckets {
		b.inFlight = 0
	}
	for _, f := range t.flights {
		for _, b := range t.Draws(f.Target, make([]*Bucket, 0, 8)) {
			b.inFlight += f.count
		}
	}
}

// Probing reports whether the first request on a route is in flight, and when it left. Its reply
// may show a lower limit than the other routes have.
func (t *Table) Probing(name string) (sent Instant, probing bool) {
	r := t.findRoute(name)
	if r == nil || r.probed {
		return 0, false
	}
	return r.lastSent, slices.ContainsFunc(t.flights, func(f flight) bool { return f.Route == name })
}
