package ledger

import (
	"cmp"
	"math"
	"time"
)

const (
	// timerSlack is how late a timer may fire without the requests after it losing that time.
	timerSlack = 10 * time.Millisecond
	// roundingCost is the part of each window that a rounded Reset typically wastes.
	roundingCost = 250 * time.Millisecond
	// mostJitterMargin caps the share of a window that is left for uneven arrival times.
	mostJitterMargin = 0.15
)

// Even spaces requests evenly, just under the limit. It takes over where a round trip is much
// of a window, since waiting for a probe's reply would then waste the window.
type Even struct {
	Fastest time.Duration // the shortest recent round trip
	Steady  int           // replies since the window's length last changed
	Due     Instant       // of the next request
	// Stretch multiplies the gap, as the replies have corrected it. Zero is one.
	Stretch   float64
	StretchAt Instant
	// Lowest is the lowest Remaining in the Replies since the last correction.
	Lowest, Replies int
}

// shortestWindow is the window's length if every Reset was rounded up as far as it could be.
func (b *Bucket) shortestWindow() time.Duration {
	w := b.window()
	return max(w-2*b.Rounding, min(w, time.Second), b.Stated)
}

// spacedEvenly reports whether a probe would cost a quarter of each window. A short Reset may
// just be the end of a long window, so an unstated window must first hold for Limit replies.
func (b *Bucket) spacedEvenly() bool {
	confirmed := b.Stated > 0 || b.Steady >= b.Limit
	return b.heard() && confirmed && 4*(b.Fastest+roundingCost) >= b.shortestWindow()
}

// evenGap leaves a margin because requests don't arrive as evenly as they leave. Among many
// requests most of that averages out.
func (b *Bucket) evenGap() time.Duration {
	w, limit := float64(b.window()), float64(max(b.Limit, 1))
	margin := min(float64(b.Latency-b.Fastest)/2/w, mostJitterMargin, 1/math.Sqrt(limit))
	return time.Duration(w * (1.015 + margin) * cmp.Or(b.Stretch, 1) / limit)
}

func (b *Bucket) evenTurn(now Instant) Instant {
	if b.believed() <= 0 && now < b.Reset.Earliest {
		return max(b.Due, b.Reset.Earliest)
	}
	return b.Due
}

// beginEven runs for every request, so that spacing starts after any burst that is under way.
func (b *Bucket) beginEven(now Instant) {
	b.Due = min(max(b.Due, now-timerSlack)+b.evenGap(), now+max(b.window(), b.evenGap()))
}

// correctEven speeds up when two windows' worth of replies all had tokens to spare, as they
// do if rounding made the window look longer than it is. It slows down when they ran out.
func (b *Bucket) correctEven(remaining int) {
	if !b.spacedEvenly() {
		return
	}
	if b.Replies == 0 || remaining < b.Lowest {
		b.Lowest = remaining
	}
	b.Replies++
	if b.Replies < max(2*b.Limit, 10) {
		return
	}
	stretch := cmp.Or(b.Stretch, 1)
	switch {
	case b.Lowest > b.Limit/10:
		stretch *= max(0.75, 1.05-(float64(b.Lowest)-0.5)/float64(b.Limit))
	case b.Lowest == 0 && b.Limit > 10: // under a smaller limit, the last token is used in most windows
		stretch *= 1.02
	}
	b.setStretch(stretch)
}

// slowEven answers a refusal, unless its request left before the last one was answered.
func (b *Bucket) slowEven(now Instant, t Ticket) {
	if b.spacedEvenly() && t.Sent >= b.StretchAt {
		b.setStretch(cmp.Or(b.Stretch, 1) * 1.1)
		b.StretchAt = now
	}
}

func (b *Bucket) setStretch(stretch float64) {
	b.Stretch = min(max(stretch, float64(b.shortestWindow())/float64(b.window())), mostPeers)
	b.Replies = 0
}
