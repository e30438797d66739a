package ledger

import (
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/scope"
)

// Stored is a ledger as a store holds it, without its requests in flight.
type Stored struct {
	scope.Stored
	Tick         uint64                     `json:"tick"`
	Limits       map[string]estimate.Stored `json:"limits"`
	Hidden       map[string]estimate.Stored `json:"hiddenLimits"`
	Appointments map[string]appointments    `json:"appointments,omitempty"`
	Served       int                        `json:"served,omitempty"`
	LastSent     Instant                    `json:"lastSent,omitempty"`
}

// Store returns l as a store holds it.
func (l *Ledger) Store() Stored {
	s := Stored{
		Stored: l.scope.Store(), Tick: l.tick, Appointments: l.appointments, Served: l.served, LastSent: l.lastSent,
		Limits: map[string]estimate.Stored{}, Hidden: map[string]estimate.Stored{},
	}
	for _, b := range l.scope.Buckets() {
		s.Limits[b.Name()] = l.limits.of(b).Store()
	}
	for route, h := range l.hidden {
		s.Hidden[route] = h.Store()
	}
	return s
}

// Ledger is the reverse of [Ledger.Store]. It reports false if no ledger could have reached this state
// by now. A damaged value might otherwise hold up every process for good.
func (s Stored) Ledger(now Instant) (l Ledger, sound bool) {
	latest := now + time.Minute // requests are booked ahead, and a store's clock may be set back a little
	l = Ledger{
		tick: s.Tick, served: s.Served, lastSent: s.LastSent,
		limits: limits{}, hidden: map[string]*estimate.Hidden{}, appointments: map[string]appointments{},
	}
	l.scope, sound = s.Table(latest)
	sound = sound && s.Hidden[""] != nil && s.Served >= 0 && s.LastSent <= latest
	for _, b := range l.scope.Buckets() {
		limit, whole := s.Limits[b.Name()].Limit(latest)
		l.limits[b.Name()], sound = limit, sound && whole
	}
	for route, stored := range s.Hidden {
		h, whole := stored.Hidden(latest)
		l.hidden[route], sound = h, sound && whole
	}
	for name, a := range s.Appointments {
		l.appointments[name], sound = a, sound && a.Next <= latest+limitheader.LongestWindow
	}
	return l, sound
}

// KeepAppointments adds those that an earlier format kept for a bucket.
func (s *Stored) KeepAppointments(bucket string, first, next Instant) {
	if s.Appointments == nil {
		s.Appointments = map[string]appointments{}
	}
	s.Appointments[bucket] = appointments{first, next}
}
