package ledger

import "slices"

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

// Route is what the replies on one route have shown.
type Route struct {
	Name     string
	Uses     []string // the buckets that its replies describe, at most one of each family
	ByID     bool     // each id in the path has a budget of its own
	Probed   bool     // a request on it has ended
	Silent   bool     // a success on it has shown no plain limit
	LastSent Instant
}

// Flight counts the requests in flight to one target.
type Flight struct {
	Target
	Count int
}

// Narrow returns t without its id, unless the id decides which budget it draws on.
func (l *Ledger) Narrow(t Target) Target {
	if r := l.findRoute(t.Route); r == nil || !r.ByID {
		t.ID = ""
	}
	return t
}

func (l *Ledger) findRoute(name string) *Route {
	for _, r := range l.Routes {
		if r.Name == name {
			return r
		}
	}
	return nil
}

// route finds or adds a route. A full table drops the route that was used longest ago, and
// prefers one that has no budget of its own.
func (l *Ledger) route(name string) *Route {
	if r := l.findRoute(name); r != nil {
		return r
	}
	if len(l.Routes) >= mostRoutes {
		worth := func(r *Route) Instant {
			if slices.ContainsFunc(r.Uses, func(name string) bool { return !l.Find(name).General }) {
				return r.LastSent + LongWindow
			}
			return r.LastSent
		}
		least := slices.MinFunc(l.Routes, func(a, b *Route) int { return int(worth(a) - worth(b)) })
		l.Routes = slices.DeleteFunc(l.Routes, func(r *Route) bool { return r == least })
		l.Recount()
	}
	r := &Route{Name: name}
	l.Routes = append(l.Routes, r)
	return r
}

// users returns the routes whose replies describe b.
func (l *Ledger) users(b *Bucket) []*Route {
	var users []*Route
	for _, r := range l.Routes {
		if slices.Contains(r.Uses, b.Name) {
			users = append(users, r)
		}
	}
	return users
}

// draws appends the buckets that a request to t draws on. Of each family that is the one
// which the route's replies describe, or else the general one.
func (l *Ledger) draws(t Target, drawn []*Bucket) []*Bucket {
	r := l.findRoute(t.Route)
	if r == nil {
		r = &Route{}
	}
	for _, name := range r.Uses {
		b := l.Find(name)
		if own := l.findPerID(b, t.ID); own != nil {
			b = own
		}
		drawn = append(drawn, b)
	}
	for _, b := range l.Buckets {
		if b.Declared && slices.Contains(t.Declared, b.Name) || b.General && ofFamily(drawn, b.Family) == nil {
			drawn = append(drawn, b)
		}
	}
	// Plain headers that were seen on one route probably hold for all, until a route shows none.
	if key := l.Buckets[0]; ofFamily(drawn, "") == nil && (!r.Silent || key.Limit == 0) {
		drawn = append(drawn, key)
	}
	return drawn
}

func ofFamily(buckets []*Bucket, family string) *Bucket {
	for _, b := range buckets {
		if b.Family == family && !b.Declared {
			return b
		}
	}
	return nil
}

// Draws reports whether a request to t draws on the bucket with the given name.
func (l *Ledger) Draws(t Target, bucket string) bool {
	return slices.ContainsFunc(l.draws(t, make([]*Bucket, 0, 8)), func(b *Bucket) bool { return b.Name == bucket })
}

// AddFlights records that n more requests to t are in flight. n may be negative.
func (l *Ledger) AddFlights(t Target, n int) {
	for _, b := range l.draws(t, make([]*Bucket, 0, 8)) {
		b.InFlight += n
	}
	i := slices.IndexFunc(l.Flights, func(f Flight) bool { return f.Equal(t) })
	if i < 0 {
		i = len(l.Flights)
		l.Flights = append(l.Flights, Flight{Target: t})
	}
	l.Flights[i].Count += n
	if l.Flights[i].Count == 0 {
		l.Flights = slices.Delete(l.Flights, i, i+1)
	}
}

// Recount works out each bucket's requests in flight. It must follow every change in what draws on what.
func (l *Ledger) Recount() {
	for _, b := range l.Buckets {
		b.InFlight = 0
	}
	for _, f := range l.Flights {
		for _, b := range l.draws(f.Target, make([]*Bucket, 0, 8)) {
			b.InFlight += f.Count
		}
	}
}

// routeProbe holds a request while the first one on its route is in flight. That reply may
// show a lower limit than the other routes have.
func (l *Ledger) routeProbe(now Instant, t Target) Hold {
	r := l.findRoute(t.Route)
	if r == nil || r.Probed || !slices.ContainsFunc(l.Buckets, (*Bucket).heard) {
		return Hold{}
	}
	wait := r.LastSent + l.Buckets[0].patience() - now
	if wait <= 0 || !slices.ContainsFunc(l.Flights, func(f Flight) bool { return f.Route == t.Route }) {
		return Hold{}
	}
	return Hold{Bucket: KeyBucket, Reason: Probing, Route: t.Route, Wait: wait}
}
