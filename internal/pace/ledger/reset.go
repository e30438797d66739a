package ledger

import (
	"cmp"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// turningTime is how long to wait for a window that is said to reset now.
const turningTime = 500 * time.Millisecond

// Span is the range in which a moment lies. Servers round their Reset, and the reply takes
// time to arrive, so the ledger never knows it exactly.
type Span struct {
	Earliest, Latest Instant
	Inferred         bool // from a rise in Remaining, and so perhaps wrong
}

func (s Span) known() bool { return s.Latest != 0 }

func (s Span) passed(now Instant) bool { return s.known() && now >= s.Latest }

// reportedReset returns when o says that the limit resets. A Reset of zero means that the
// window is turning at this moment, so it gets a short while to do so.
func (r *Refill) reportedReset(t Ticket, o limitheader.Observation) Span {
	if !o.Reset.Given {
		return Span{}
	}
	return Span{Earliest: t.Sent + o.Reset.In - o.Reset.Early, Latest: t.Ended + cmp.Or(o.Reset.In+o.Reset.Late, turningTime)}
}

// doubtsReset reports whether o's Reset lies far beyond a window that is well known or has not
// ended. It is believed only if the next reply's does too.
func (b *Bucket) doubtsReset(t Ticket, o limitheader.Observation) bool {
	b.Doubted = b.tooFar(o) && !b.Doubted && (b.Steady > b.Limit || t.Ended < b.Reset.Earliest)
	return b.Doubted
}

func (r *Refill) tooFar(o limitheader.Observation) bool {
	return r.Longest > 0 && o.Reset.In > r.window()*3/2+2*time.Second
}

// fromEarlierWindow reports whether the reply to t was overtaken by one from a later window.
func (b *Bucket) fromEarlierWindow(t Ticket, reset Span) bool {
	return reset.known() && reset.Latest < b.Reset.Earliest && t.Sent < b.ReadAt
}

// narrowReset keeps the narrowest span that all the replies of one window allow. Where Reset
// may move and two replies crossed, either may be the newer, so it keeps the later times.
func (b *Bucket) narrowReset(now Instant, t Ticket, reset Span) {
	sameWindow := now < b.Reset.Earliest || b.Kind == Fixed && reset.Latest < b.Reset.Latest+b.window()/2
	switch {
	case !b.Reset.known() || !reset.known():
	case t.Sent < b.ReadAt && b.Kind != Fixed:
		reset.Earliest, reset.Latest = max(reset.Earliest, b.Reset.Earliest), max(reset.Latest, b.Reset.Latest)
	case sameWindow && reset.Earliest <= b.Reset.Latest && reset.Latest >= b.Reset.Earliest:
		reset.Earliest, reset.Latest = max(reset.Earliest, b.Reset.Earliest), min(reset.Latest, b.Reset.Latest)
	}
	b.Reset = reset
}

// inferReset finds the end of a fixed window that the server does not report. A rise in
// Remaining shows that a window has begun since the last reading.
func (b *Bucket) inferReset(now Instant, t Ticket, remaining int) Span {
	rose := b.inSequence(t) && remaining > b.believed()+len(b.Blind)+b.Limit/4
	if b.heard() && !rose && !b.Reset.passed(t.Sent) {
		return b.Reset
	}
	w := b.window()
	return Span{Earliest: max(b.ReadAt-b.Latency, now-w/30) + w, Latest: now + w, Inferred: true}
}
