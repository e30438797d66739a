package scope

import "math"

// This file decides whether a limit that no header shows holds the whole account or one route.

// byChance is the probability below which stalls that all began on one route are not a coincidence.
const byChance = 0.125

// suspect is the route on which the latest stalls of the account's hidden limit have all begun.
// A store holds it as it is.
type suspect struct {
	Route  string `json:"route,omitempty"`
	Stalls int    `json:"stalls,omitempty"`
	// The requests since the first of those stalls: on that route, and on all that share the limit.
	Own int `json:"own,omitempty"`
	All int `json:"all,omitempty"`
}

func (s *suspect) count(r *route) {
	if s.Stalls == 0 || r.ownHidden {
		return
	}
	s.All++
	if r.name == s.Route {
		s.Own++
	}
}

// HiddenOwner returns the route's name if it has a hidden limit of its own, and nothing if it
// shares the account's.
func (t *Table) HiddenOwner(name string) string {
	if r := t.findRoute(name); r != nil && r.ownHidden {
		return name
	}
	return ""
}

// InFlightUnder counts the requests in flight that have the given [Table.HiddenOwner].
func (t *Table) InFlightUnder(owner string) (n int) {
	for _, f := range t.flights {
		if t.HiddenOwner(f.Route) == owner {
			n += f.count
		}
	}
	return n
}

// NoteStall records that a refusal on a route has stalled the account's hidden limit. A limit on
// the account would stall each route as often as it is used. If one route is stalled far more often,
// the limit becomes that route's own, and NoteStall reports so.
func (t *Table) NoteStall(name string) (own bool) {
	s := &t.suspect
	if s.Route != name {
		*s = suspect{Route: name}
	}
	s.Stalls++
	share := float64(s.Own+1) / float64(s.All+1)
	if math.Pow(share, float64(s.Stalls-1)) >= byChance {
		return false
	}
	t.route(name).ownHidden, *s = true, suspect{}
	return true
}

// ShareHidden puts a route under the account's hidden limit again.
func (t *Table) ShareHidden(name string) {
	if r := t.findRoute(name); r != nil {
		r.ownHidden = false
	}
}
