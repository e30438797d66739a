package ledger

import (
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// State is a bucket as users see it.
type State struct {
	Name              string
	Limit, Remaining  int
	Window, ResetIn   time.Duration
	InFlight, Waiting int // the pacer fills in Waiting
}

// States describes every bucket that has a limit or is stopped.
func (l *Ledger) States(now Instant) []State {
	var states []State
	for _, b := range l.Buckets {
		stopped := max(b.PausedUntil, b.QuotaUntil)
		if b.Limit == 0 && now >= stopped {
			continue
		}
		s := State{Name: b.Name, Limit: b.Limit, Window: b.window(), InFlight: b.InFlight}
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
		states = append(states, s)
	}
	return states
}

// MattersUntil returns the time from which a new ledger would decide as this one does.
func (l *Ledger) MattersUntil() Instant {
	var until Instant
	for _, b := range l.Buckets {
		if b.InFlight > 0 {
			return limitheader.Forever * 2
		}
		until = max(until, b.LastEnd+2*min(b.window(), LongWindow), b.PausedUntil, b.QuotaUntil)
		if b.long() && b.believed() <= 0 {
			until = max(until, b.Reset.Latest)
		}
	}
	return until
}
