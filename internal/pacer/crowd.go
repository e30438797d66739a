package pacer

import (
	"math"
	"time"
)

const (
	// mostPeers caps the estimate, so that a client with a tiny share still moves.
	mostPeers = 10
	// smallMargin is what a few peers need, however little is free.
	smallMargin = 8
)

// crowd is what the replies show of other consumers on the key.
type crowd struct {
	Foreign int `json:"foreign,omitempty"` // tokens in use at the last reading that we did not spend

	// What was in use when we arrived may be the leavings of someone who has gone.
	Since     Instant `json:"since,omitempty"`
	Inherited int     `json:"inherited,omitempty"`

	// The most that others held in this period and in the one before. A period is a
	// little over a window, so that it sees the end of one.
	Period  Instant `json:"period,omitempty"`
	Peak    int     `json:"peak,omitempty"`
	Earlier int     `json:"earlier,omitempty"`
	SeenAt  Instant `json:"seenAt,omitempty"`
}

// turn moves the estimate on to a reading at now.
func (c *crowd) turn(now, lastRead Instant, window time.Duration) {
	switch {
	case c.Since == 0 || now > lastRead+3*window:
		*c = crowd{Since: now, Inherited: unbounded, Period: now}
	case now >= c.Period+window+window/4:
		c.Period, c.Earlier, c.Peak = now, c.Peak, 0
	}
}

func (c *crowd) note(now Instant, others int) {
	if others > 0 {
		c.Peak, c.SeenAt = max(c.Peak, others), now
	}
}

// others is what other consumers use in a window.
func (c *crowd) others() int { return max(c.Peak, c.Earlier) }

// peers is how many consumers of our own size would use what all of us do.
func (b *bucket) peers(now Instant) float64 {
	others := b.Crowd.others()
	if others == 0 {
		return 1
	}
	w := b.window()
	own := float64(b.Spent.since(now-2*w)) / min(max(float64(now-b.Crowd.Since)/float64(w), 1), 2)
	return min(1+float64(others)/max(own, 1), mostPeers)
}

// margin is the tokens to leave for requests that others have on their way. Where no
// window's end lets everyone start afresh, each peer also needs room to probe.
func (b *bucket) margin(now Instant) int {
	others := b.Crowd.others()
	if others == 0 {
		return 0
	}
	margin := 2 * float64(others) * float64(b.Latency) / float64(b.window())
	if b.refill() != Fixed {
		margin += 2 * b.peers(now)
	}
	// Beside a heavy neighbour, the margin must not be all that is free.
	return min(int(math.Round(margin)), b.Limit/2, max((b.Limit-others)/2, smallMargin))
}

// countOthers compares what the server says is used with what we have spent.
func (b *bucket) countOthers(now Instant) {
	w, c := b.window(), &b.Crowd
	// A token that was still out when the reading was taken may be back by now.
	own := b.Spent.since(now - w - b.Latency)
	if b.refill() == Fixed && b.Reset.known() {
		own = b.Spent.since(b.Reset.Earliest - w)
	}
	used := b.Limit - b.believed() - b.InFlight - len(b.Blind)
	c.Foreign = max(used-own, 0)

	if b.mayTrickle() && b.Reset.known() {
		// Under a weighted counter, our last window still weighs in.
		current := b.Spent.since(b.Reset.Earliest - w)
		previous := b.Spent.since(b.Reset.Earliest-2*w) - current
		own = max(own, current+int(float64(previous)*float64(b.Reset.Latest+b.Latency-now)/float64(w)+0.5))
	}
	others := max(used-own, 0)
	if c.Inherited = min(c.Inherited, others); now >= c.Since+w {
		c.Inherited = 0
	}
	c.note(now, others-c.Inherited)
}
