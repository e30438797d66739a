package ledger

import (
	"math"
	"time"
)

const (
	// mostPeers caps the estimate of peers, so that a client with a tiny share still moves.
	mostPeers = 10
	// smallMargin is the margin that a few peers need, however little is free.
	smallMargin = 8
)

// Neighbours answers: how much of the limit do others use? They show as usage that our own
// requests don't explain.
type Neighbours struct {
	Foreign int     // tokens in use at the last reading that we did not spend
	Since   Instant // when we began to watch
	// Inherited was in use when we began. It may be usage by a client that has since stopped,
	// so it does not count as a neighbour's.
	Inherited   int
	UsedAtFirst int // at the first reading, by anyone

	// Peak and Earlier are the most that others used in the period that began at Period, and in
	// the one before. A period is a little longer than a window, so that it includes the end of one.
	Period        Instant
	Peak, Earlier int
	SeenAt        Instant // when others were last seen

	// Urgent logs our own urgent requests. A batch leaves room for them as it does for neighbours.
	Urgent SpendLog
}

// advance starts a new period when one is due.
func (n *Neighbours) advance(now Instant, window time.Duration) {
	switch {
	case n.Since == 0:
		*n = Neighbours{Since: now, Inherited: unbounded, Period: now, Urgent: n.Urgent}
	case now >= n.Period+window+window/4:
		n.Period, n.Earlier, n.Peak = now, n.Peak, 0
	}
}

func (n *Neighbours) note(now Instant, used int) {
	if used > 0 {
		n.Peak, n.SeenAt = max(n.Peak, used), now
	}
}

// others is how many tokens other clients use in a window.
func (n *Neighbours) others() int { return max(n.Peak, n.Earlier) }

// peers estimates how many clients share the limit, this one included, if all were our size.
func (b *Bucket) peers(now Instant) float64 {
	if b.others() == 0 {
		return 1
	}
	w := b.window()
	windowsWatched := min(max(float64(now-b.Since)/float64(w), 1), 2)
	own := float64(b.Spent.since(now-2*w)) / windowsWatched
	return min(1+float64(b.others())/max(own, 1), mostPeers)
}

// margin is the tokens to leave for the requests that others have in flight. Unless a fixed
// window lets everyone start afresh, each peer also needs room for its probes.
func (b *Bucket) margin(now Instant) int {
	others := b.others()
	if others == 0 {
		return 0
	}
	margin := 2 * float64(others) * float64(b.Latency) / float64(b.window())
	if b.kind() != Fixed {
		margin += 2 * b.peers(now)
	}
	// Beside a heavy neighbour, the margin must not take all that is free.
	return min(int(math.Round(margin)), b.Limit/2, max((b.Limit-others)/2, smallMargin))
}

// countOthers compares what the server says is in use with what we have spent.
func (b *Bucket) countOthers(now Instant) {
	w := b.window()
	own := b.Spent.since(now - w - b.Latency) // the reading is one trip old
	if b.kind() == Fixed && b.Reset.known() {
		own = b.Spent.since(b.Reset.Earliest - w)
	}
	if now == b.Since {
		b.UsedAtFirst = max(b.Limit-b.believed(), 0)
	}
	used := b.Limit - b.believed() - b.InFlight - len(b.Blind)
	b.Foreign = max(used-own, 0)

	if b.mayTrickle() && b.Reset.known() {
		own = max(own, b.ownIfWeighted(now))
	}
	others := max(used-own, 0)
	b.Inherited = min(b.Inherited, others)
	if now >= b.Since+w {
		b.Inherited = 0
	}
	b.note(now, others-b.Inherited)
}

// ownIfWeighted is our usage as a weighted counter sees it: this window's, plus the last
// one's in proportion to the time left.
func (b *Bucket) ownIfWeighted(now Instant) int {
	w := b.window()
	current := b.Spent.since(b.Reset.Earliest - w)
	previous := b.Spent.since(b.Reset.Earliest-2*w) - current
	return current + int(float64(previous)*float64(b.Reset.Latest+b.Latency-now)/float64(w)+0.5)
}
