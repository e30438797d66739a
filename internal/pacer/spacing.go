package pacer

import "time"

// This file decides when a call may leave while the server has confirmed credit.

// DefaultReserve is the share of a limit that is spread out instead of sent at once.
const DefaultReserve = 0.15

// A job that has had a key to itself for quietWindows keeps at most
// quietReserve calls back: enough to notice a newcomer and serve a web app.
const (
	quietWindows = 3
	quietReserve = 30
)

const (
	// headroom pads every estimate of what others will need.
	headroom = 1.25
	// fewestPeers is how many ways room is split where others are there but not yet measured.
	fewestPeers = 4
)

// spacedAt is now above the low-water mark. Below it, what is left is spread over
// the time to the next refill.
func (b *bucket) spacedAt(now Instant, ask Ask, keep int) Instant {
	if ask.Urgent {
		return now
	}
	w := b.window()
	others, peers := b.Crowd.others(), b.peers(now)
	if b.casual(now, ask) {
		others, peers = 0, 1
	}
	others += b.Urgent.since(now - w)

	low := int(ask.Reserve * float64(b.Limit))
	quiet := others == 0 && now > max(b.Crowd.Since, b.Crowd.SeenAt)+quietWindows*w
	switch {
	case quiet && ask.Adaptive && ask.Last > 0 && ask.Last <= b.credit()-keep:
		return now
	case quiet && ask.Adaptive:
		low = min(low, quietReserve)
	case others > 0 && ask.Reserve > 0:
		low = max(low, int(headroom*float64(others))) + keep
	}
	if room := b.credit() - low; room > 0 {
		if b.Crowd.Inherited > 0 {
			peers = max(peers, fewestPeers)
		}
		if b.ReadAt == b.Crowd.Since { // one reply can't show others who started with us
			peers *= 2
		}
		// Others see the same room, so only our part of it may be in flight.
		if peers > 1 && float64(b.InFlight) >= float64(room)/peers {
			return b.LastSent + b.patience()
		}
		return now
	}

	spare, left := float64(b.credit()-keep), float64(b.nextRefill()-b.Latency-b.LastSent)
	if others == 0 {
		return b.LastSent + time.Duration(left/spare)
	}
	// Our share is what others won't need before the refill, or else an equal part.
	watched := min(max(now-b.Crowd.Since, w/3), w)
	share := max(spare-headroom*float64(others)*left/float64(watched), spare/max(peers, fewestPeers))
	if share < headroom && b.Reset.known() && b.refill() == Fixed {
		return b.Reset.Latest
	}
	// The gap stays near an even pace, or everyone would rush just before a refill.
	even := float64(w) * peers / float64(b.Limit)
	return b.LastSent + time.Duration(max(min(left/share, left+even), even/2))
}

// nextRefill is the earliest that more tokens are expected.
func (b *bucket) nextRefill() Instant {
	w := b.window()
	at := b.ReadAt + w
	if b.Reset.known() {
		if at = b.Reset.Earliest; b.refill() == Fixed {
			return at
		}
	}
	// The tokens that are still out are the ones that we spent last.
	back := b.own(b.ReadAt) + b.InFlight - (b.Limit - b.believed())
	if spent, ok := b.Spent.nthAfter(b.ReadAt-w, max(back, 0)+1); ok {
		at = min(at, spent+w)
	}
	return at
}
