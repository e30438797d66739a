package pacer

import (
	"cmp"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// This file works out how long a window is, which few servers state.

func (b *bucket) window() time.Duration {
	w := max(b.Stated, b.Longest)
	if w == 0 || b.Joined {
		w = max(w, assumedWindow)
	}
	return min(w, cmp.Or(b.Within, w))
}

func (b *bucket) nearlyFull(remaining int) bool { return b.Limit-remaining <= 1+b.Limit/10 }

// learnWindow takes the longest Reset for the window, and without one bounds it by
// how often the bucket refills.
func (b *bucket) learnWindow(now Instant, t Ticket, o limitheader.Observation, reset span) {
	inSequence := b.heard() && t.Sent >= b.ReadAt
	if !reset.known() {
		// Two complete refills can't lie within one window.
		if inSequence && b.Longest == 0 && b.nearlyFull(o.Remaining) && b.believed() <= b.Limit/2 {
			if b.FullAt != 0 {
				b.Within = min(b.window(), now-b.FullAt+b.Latency)
			}
			b.FullAt = b.ReadAt
		}
		return
	}
	if inSequence && reset.Latest < b.Reset.Earliest-LongWindow {
		b.Longest = 0 // the last Reset was a stray value
	}
	b.Longest = max(b.Longest, o.Reset.In+o.Reset.Late)

	// On a busy rolling window, Reset is always moments away.
	switch {
	case b.Stated > 0 || b.Route || b.nearlyFull(o.Remaining) || b.Seen != Unknown:
		b.Joined = false
	case b.ReadAt == 0:
		b.Joined = true
	case b.Spent.since(now-b.Longest) >= b.Limit-o.Remaining:
		b.Joined = false
	}
}
