package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// State is a bucket as users see it.
type State struct {
	Name              string
	Limit, Remaining  int
	Window, ResetIn   time.Duration
	InFlight, Waiting int      // the pacer fills in Waiting
	Routes            []string // those that draw on it, if it is learnt and not general
}

// States describes every bucket that has a limit or is stopped.
func (l *Ledger) States(now Instant) []State {
	var states []State
	for _, b := range l.Buckets {
		stopped := max(b.PausedUntil, b.QuotaUntil)
		if b.Name == KeyBucket {
			stopped = max(stopped, l.Hidden.PausedUntil)
		}
		if b.Limit == 0 && now >= stopped {
			continue
		}
		s := State{Name: b.Name, Limit: cmp.Or(b.Size, b.Limit), Window: b.window(), InFlight: b.InFlight, Routes: l.routesOf(b)}
		switch {
		case now < stopped:
			s.ResetIn = stopped - now
		case b.fresh(now):
			s.Remaining, s.ResetIn = max(b.believed(), 0), max(b.Reset.Latest-now, 0)
		case b.kind() == Fixed && b.Reset.known():
			s.Remaining = max(b.Limit-b.sinceReset(now), 0)
		default:
			s.Remaining = max(b.Limit-b.own(now), 0)
		}
		s.Remaining *= b.cost()
		states = append(states, s)
	}
	if h := l.Hidden; h.Gap > 0 {
		window := max(time.Minute, h.Gap)
		states = append(states, State{Name: HiddenBucket, Limit: int(window / h.Gap), Remaining: limitheader.Absent, Window: window})
	}
	return states
}

func (l *Ledger) routesOf(b *Bucket) []string {
	if b.Declared || b.General {
		return nil
	}
	owner := b
	if b.ID != "" {
		owner = cmp.Or(l.Find(b.PartedFrom), b)
	}
	var routes []string
	for _, r := range l.users(owner) {
		routes = append(routes, r.Name)
	}
	slices.Sort(routes)
	return routes
}

// MattersUntil returns the time from which a new ledger would decide as this one does.
func (l *Ledger) MattersUntil() Instant {
	if len(l.Flights) > 0 {
		return limitheader.Forever * 2
	}
	until := l.Hidden.PausedUntil
	if l.Hidden.Gap > 0 {
		until = max(until, l.Hidden.LastActive+hiddenMemory)
	}
	for _, b := range l.Buckets {
		until = max(until, b.LastEnd+2*min(b.window(), LongWindow), b.PausedUntil, b.QuotaUntil)
		if b.window() > LongWindow && b.believed() <= 0 {
			until = max(until, b.Reset.Latest)
		}
	}
	return until
}

// LastReset returns when the last of the windows that the ledger knows of will have ended.
func (l *Ledger) LastReset() Instant {
	var last Instant
	for _, b := range l.Buckets {
		last = max(last, b.LastSent+b.window(), b.Reset.Latest, b.QuotaUntil)
	}
	return last
}
