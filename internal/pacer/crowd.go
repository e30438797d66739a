package pacer

import "time"

// mostPeers caps the estimate, so that a client with a tiny share still moves.
const mostPeers = 10

// crowd is what the replies show of other consumers on the key.
type crowd struct {
	Foreign int `json:"foreign,omitempty"` // tokens in use at the last reading that we did not spend

	// What was in use when we arrived may be the leavings of someone who has gone.
	Since     Instant `json:"since,omitempty"`
	Inherited int     `json:"inherited,omitempty"`

	// The most that others have used in a recent window, and our own use then.
	Others int     `json:"others,omitempty"`
	Own    int     `json:"own,omitempty"`
	SeenAt Instant `json:"seenAt,omitempty"`
}

// arrive starts afresh if this is the first reading for a while.
func (c *crowd) arrive(now, lastRead Instant, window time.Duration) {
	if c.Since == 0 || now > lastRead+2*window {
		*c = crowd{Since: now, Inherited: unbounded}
	}
}

func (c *crowd) note(now Instant, others, own int, window time.Duration) {
	if known, _ := c.size(now, window); others > 0 && others >= known {
		c.Others, c.Own, c.SeenAt = others, own, now
	}
}

// size returns what others use in a window, and how many consumers of our own
// size would use what all of us do.
func (c *crowd) size(now Instant, window time.Duration) (others int, peers float64) {
	if now > c.SeenAt+window+window/2 {
		return 0, 1
	}
	return c.Others, min(1+float64(c.Others)/float64(max(c.Own, 1)), mostPeers)
}

// countOthers compares what the server says is used with what we have spent.
func (b *bucket) countOthers(now Instant) {
	w, c := b.window(), &b.Crowd
	// A token that was still out when the reading was taken may be back by now.
	own := b.Spent.since(now - w - b.Latency)
	if b.Refill == Fixed && b.Reset.known() {
		own = b.Spent.since(b.Reset.Earliest - w)
	}
	blind := len(b.Blind)
	c.Foreign = max(b.Limit-b.believed()-own-b.InFlight-blind, 0)
	c.Inherited = min(c.Inherited, c.Foreign)
	if now >= c.Since+w {
		c.Inherited = 0
	}
	c.note(now, c.Foreign-c.Inherited, own+b.InFlight, w)
}
