package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/scope"
)

// State is a bucket as users see it.
type State struct {
	Name              string
	Limit, Remaining  int
	Window, ResetIn   time.Duration
	InFlight, Waiting int      // the pacer fills in Waiting
	Routes            []string // those that draw on it, if it is learnt and not general
}

// States describes every bucket that has a limit or is stopped, and then the hidden limits.
func (l *Ledger) States(now Instant) []State {
	var states []State
	for _, b := range l.scope.Buckets() {
		f := l.forecast(now, b)
		stopped := max(f.PausedUntil, f.QuotaUntil)
		if b.Name() == scope.KeyBucket {
			stopped = max(stopped, l.hidden[""].Forecast(now).PausedUntil)
		}
		if f.Size == 0 && now >= stopped {
			continue
		}
		s := State{Name: b.Name(), Window: f.Window, InFlight: b.InFlight(), Routes: l.scope.RoutesOf(b)}
		s.Limit, s.Remaining, s.ResetIn = l.limits.of(b).Show(now)
		if now < stopped {
			s.Remaining, s.ResetIn = 0, stopped-now
		}
		states = append(states, s)
	}
	for _, route := range slices.Sorted(maps.Keys(l.hidden)) {
		gap := l.hidden[route].Forecast(now).Gap
		if gap == 0 {
			continue
		}
		window := max(time.Minute, gap)
		s := State{Name: HiddenBucket, Limit: int(window / gap), Remaining: limitheader.Absent, Window: window}
		if route != "" {
			s.Routes = []string{route}
		}
		states = append(states, s)
	}
	return states
}

// Holds reports whether s is a limit on requests to t.
func (l *Ledger) Holds(s State, t scope.Target) bool {
	if s.Name != HiddenBucket {
		return l.Draws(t, s.Name)
	}
	return slices.Contains(s.Routes, t.Route) || s.Routes == nil && l.scope.HiddenOwner(t.Route) == ""
}

// Idle reports whether a new ledger would decide as this one does.
func (l *Ledger) Idle(now Instant) bool {
	for _, h := range l.hidden {
		if h.Forecast(now).Matters(now) {
			return false
		}
	}
	return l.InFlight() == 0 && !slices.ContainsFunc(l.scope.Buckets(), func(b *scope.Bucket) bool {
		f := l.forecast(now, b)
		return now <= max(f.LastEnd+2*min(f.Window, limitheader.LongWindow), f.PausedUntil, f.QuotaUntil) ||
			f.Window > limitheader.LongWindow && f.Free <= 0 && now <= f.Latest
	})
}

// LastReset returns when the last of the windows that the ledger knows of will have ended.
func (l *Ledger) LastReset(now Instant) (last Instant) {
	for _, b := range l.scope.Buckets() {
		f := l.forecast(now, b)
		last = max(last, f.LastSent+f.Window, f.QuotaUntil)
		if f.Latest < estimate.Never {
			last = max(last, f.Latest)
		}
	}
	return last
}
