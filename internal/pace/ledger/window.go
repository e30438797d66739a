package ledger

import (
	"cmp"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

const (
	// assumedWindow is used until something tells how long a window is.
	assumedWindow = time.Minute
	// LongWindow is the longest window whose budget is spread. A longer one is a quota.
	LongWindow = 20 * time.Minute
)

// window is the best estimate of the window's length, which few servers state.
func (r *Refill) window() time.Duration {
	w := max(r.Stated, r.Longest)
	if w == 0 || r.Joined {
		w = max(w, assumedWindow)
	}
	return min(w, cmp.Or(r.Within, w))
}

// long reports whether the bucket is a quota.
func (r *Refill) long() bool { return r.window() > LongWindow && !r.Working }

// guardsReserve reports whether the reserve is kept whatever the job. In a working limit's long
// window, others would otherwise find nothing left for most of an hour.
func (r *Refill) guardsReserve() bool { return r.window() > LongWindow && r.Working }

// learnWindow takes the longest Reset for the window's length.
func (b *Bucket) learnWindow(now Instant, t Ticket, o limitheader.Observation, reset Span) {
	if !reset.known() {
		b.boundWindow(now, t, o.Remaining)
		return
	}
	// Reset never moves back, so one of the two is wrong. The earlier reply is taken to be if it
	// was the first, or absurdly far out.
	if b.inSequence(t) && reset.Latest < b.Reset.Earliest && (b.Steady == 0 || reset.Latest < b.Reset.Earliest-LongWindow) {
		b.Longest = 0
	}
	b.Steady = min(b.Steady+1, unbounded)
	if longest := o.Reset.In + o.Reset.Late; longest > b.Longest {
		if longest > b.Longest+b.Longest/10 {
			b.Steady = 0
		}
		b.Longest, b.Rounding = longest, o.Reset.Late
	}

	// On a rolling window that others keep busy, Reset is always moments away. So it shows the
	// window's length only once the bucket is nearly full, or all that is in use is ours.
	switch {
	case b.Stated > 0 || b.Declared || b.nearlyFull(o.Remaining) || b.Seen != Unknown:
		b.Joined = false
	case b.ReadAt == 0:
		b.Joined = true
	case b.Spent.since(now-b.Longest) >= b.Limit-o.Remaining:
		b.Joined = false
	}
}

// boundWindow shortens a window that has no Reset. Two complete refills can't lie within one window.
func (b *Bucket) boundWindow(now Instant, t Ticket, remaining int) {
	refilled := b.inSequence(t) && b.nearlyFull(remaining) && b.believed() <= b.Limit/2
	if !refilled || b.Longest != 0 {
		return
	}
	if b.FullAt != 0 {
		b.Within = min(b.window(), now-b.FullAt+b.Latency)
	}
	b.FullAt = b.ReadAt
}
