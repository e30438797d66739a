package ledger

import (
	"slices"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// KeyBucket names the bucket that the plain headers describe.
const KeyBucket = "key"

// forgetWindows is how many windows a learnt limit lasts once replies stop mentioning it.
const forgetWindows = 10

// Scope answers: which requests draw on this bucket?
type Scope struct {
	Name   string
	Route  bool // only the requests that name the bucket; otherwise all
	Preset bool // a profile or the user configured it, so it is never forgotten
	ByUser bool // the user's own limit, which the server may know nothing of
}

// Covers reports whether a request on the given routes draws on the bucket.
func (s *Scope) Covers(routes []string) bool { return !s.Route || slices.Contains(routes, s.Name) }

// Spec gives a bucket its starting values. Any of them may be zero.
type Spec struct {
	Name   string
	Limit  int
	Window time.Duration
	Kind   Kind
	ByUser bool
}

// Configure adds the key's bucket and the route buckets, unless l has them already.
func (l *Ledger) Configure(key Spec, routes []Spec) {
	if l.Find(KeyBucket) == nil {
		l.Buckets = append(l.Buckets, &Bucket{
			Scope:  Scope{Name: KeyBucket, Preset: true},
			Credit: Credit{Limit: key.Limit},
			Refill: Refill{Kind: key.Kind, Stated: key.Window},
		})
	}
	for _, route := range routes {
		if l.Find(route.Name) == nil {
			l.Buckets = append(l.Buckets, newRouteBucket(route))
		}
	}
}

func newRouteBucket(s Spec) *Bucket {
	b := &Bucket{
		Scope:  Scope{Name: s.Name, Route: true, Preset: s.Limit > 0, ByUser: s.ByUser},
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

// describedBy returns the bucket that o is about, or nil if there is none to be had.
func (l *Ledger) describedBy(t Ticket, out Outcome, o limitheader.Observation) *Bucket {
	switch {
	case o.Joined && out.Refusal.Bucket != "":
		// A second limiter adds its values only when it refuses, and the provider knows which one it is.
		return l.Find(out.Refusal.Bucket)
	case o.Name == "":
		return l.plainBucket(t, o)
	}
	return l.namedBucket(out, o)
}

// plainBucket gives the plain headers to a route if they show its Limit and not the key's.
// A user's own limit may equal the key's by chance, so it counts only once the key's is known.
func (l *Ledger) plainBucket(t Ticket, o limitheader.Observation) *Bucket {
	key := l.Buckets[0]
	for _, name := range t.Routes {
		b := l.Find(name)
		if b != nil && b.Preset && !b.long() && b.Limit == o.Limit && o.Limit != key.Limit && (key.heard() || !b.ByUser) {
			return b
		}
	}
	return key
}

// namedBucket finds or adds the bucket for a limit that the server names.
func (l *Ledger) namedBucket(out Outcome, o limitheader.Observation) *Bucket {
	b := l.Find(o.Name)
	if b != nil || len(l.Buckets) >= limitheader.MostLimits {
		return b
	}
	key := l.Buckets[0]
	b = &Bucket{
		Scope:  Scope{Name: o.Name},
		Credit: Credit{InFlight: key.InFlight, LastSent: key.LastSent},
	}
	l.Buckets = append(l.Buckets, b)
	// The server names all its limits, so this one replaces the profile's starting value.
	if !key.heard() && out.Limits[0].Name != "" && max(o.Window, o.Reset.In) <= LongWindow {
		key.Limit = 0
	}
	return b
}

// refusedBy picks the bucket that a refusal came from: the one that the reply names, else
// the spent one that resets last, else the request's own route, else the key.
func (l *Ledger) refusedBy(now Instant, t Ticket, out Outcome, described []*Bucket) *Bucket {
	if b := l.Find(out.Refusal.Bucket); b != nil {
		return b
	}
	var spent *Bucket
	for i, b := range described {
		if b != nil && out.Limits[i].Remaining == 0 && (spent == nil || b.Reset.Latest > spent.Reset.Latest) {
			spent = b
		}
	}
	if spent != nil {
		return spent
	}
	key := l.Buckets[0]
	if key.knownRemaining(now) <= 0 || out.Refusal.Quota {
		return key
	}
	for _, name := range t.Routes {
		if b := l.Find(name); b != nil && b.Preset && !b.long() {
			return b
		}
	}
	return key
}

// forgetUnmentioned clears the learnt limits that the server no longer reports.
func (l *Ledger) forgetUnmentioned(now Instant) {
	for _, b := range l.Buckets {
		if !b.Preset && b.heard() && now > max(b.ReadAt, b.QuotaUntil)+forgetWindows*b.window() {
			*b = Bucket{Scope: b.Scope, Credit: Credit{InFlight: b.InFlight, Unheard: unbounded}}
		}
	}
}
