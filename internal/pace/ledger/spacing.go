package ledger

import "time"

// DefaultReserve is the share of a limit that is spread out instead of sent at once.
const DefaultReserve = 0.15

const (
	// A job that has had a key to itself for quietWindows keeps at most quietReserve calls
	// back. That is enough to notice a newcomer and to serve a web app.
	quietWindows = 3
	quietReserve = 30

	// headroom pads every estimate of what others will need.
	headroom = 1.25
	// fewestPeers is the number of clients assumed when others are there but not yet measured.
	fewestPeers = 4
)

// spacedAt decides when a request may leave while the server has confirmed that there is credit.
func (b *Bucket) spacedAt(now Instant, ask Ask, keep int) (Instant, Reason) {
	if ask.Urgent || ask.Admitted {
		return now, 0
	}
	others, peers := b.others(), b.peers(now)
	if b.occasional(now, ask) {
		others, peers = 0, 1
	}
	others += b.Urgent.since(now - b.window())

	reserve := b.reserve(now, ask, others, keep-b.setAside(ask)) + b.setAside(ask)
	if room := b.credit() - reserve; room > 0 {
		return b.burstAt(now, room, peers), Sharing
	}
	if others == 0 {
		at := b.LastSent + time.Duration(b.timeToRefill()/b.spareTurns(ask, keep))
		if b.believed() > reserve {
			return at, Probing // the replies on their way may show that the reserve has not been reached
		}
		return at, Spreading
	}
	return b.sharedAt(now, float64(b.credit()-keep+ask.Further), 1+ask.Further, others, peers), Sharing
}

// spareTurns is how many more operations like ask's fit into the credit.
func (b *Bucket) spareTurns(ask Ask, keep int) float64 {
	return float64(b.credit()-keep+ask.Further) / float64(1+ask.Further)
}

// reserve is the credit below which requests are spread out.
func (b *Bucket) reserve(now Instant, ask Ask, others, keep int) int {
	reserve := int(ask.Reserve * float64(b.Limit))
	alone := ask.Adaptive && !b.guardsReserve() && others == 0 && now > max(b.Since, b.SeenAt)+quietWindows*b.window()
	switch {
	case alone && ask.Last > 0 && ask.Last <= b.credit()-keep:
		return 0 // the job's last calls fit, and nothing comes after them
	case alone:
		return min(reserve, quietReserve)
	case others > 0 && ask.Reserve > 0:
		return max(reserve, int(headroom*float64(others))) + keep
	}
	return reserve
}

// burstAt lets requests go at once above the reserve. Others see the same room, so only our
// part of it may be in flight.
func (b *Bucket) burstAt(now Instant, room int, peers float64) Instant {
	if b.Inherited > 0 {
		peers = max(peers, fewestPeers)
	}
	if b.ReadAt == b.Since { // one reply can't show others who started when we did
		peers *= 2
	}
	if peers > 1 && float64(b.InFlight) >= float64(room)/peers {
		return b.LastSent + b.patience()
	}
	return now
}

// sharedAt spreads our share of the spare tokens. That share is what others won't need
// before the refill, and at least an equal part.
func (b *Bucket) sharedAt(now Instant, spare float64, requests, others int, peers float64) Instant {
	w, left := b.window(), b.timeToRefill()
	watched := min(max(now-b.Since, w/3), w)
	share := max(spare-headroom*float64(others)*left/float64(watched), spare/max(peers, fewestPeers)) / float64(requests)
	if share < headroom && b.Reset.known() && b.kind() == Fixed {
		return b.Reset.Latest
	}
	// The gap stays near an even pace, or all the clients would rush just before a refill.
	even := float64(w) * peers / float64(b.Limit)
	return b.LastSent + time.Duration(max(min(left/share, left+even), even/2))
}

// timeToRefill is the time, in nanoseconds, from our last request until the last moment at
// which another would still arrive before more tokens do.
func (b *Bucket) timeToRefill() float64 { return float64(b.nextRefill() - b.Latency - b.LastSent) }

// nextRefill is the earliest that more tokens are expected.
func (b *Bucket) nextRefill() Instant {
	w := b.window()
	at := b.ReadAt + w
	if b.Reset.known() {
		at = b.Reset.Earliest
		if b.kind() == Fixed {
			return at
		}
	}
	// If fewer tokens are in use than we spent in a window, our oldest are back already.
	back := b.own(b.ReadAt) + b.InFlight - (b.Limit - b.believed())
	if spent, ok := b.Spent.nthAfter(b.ReadAt-w, max(back, 0)+1); ok {
		at = min(at, spent+w)
	}
	return at
}
