package decide

import (
	"math"
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
)

const (
	// headroom pads every estimate of what others will need.
	headroom = 1.25
	// We assume at least fewestPeers clients when others are there. mostPeers lets a client with a
	// tiny share still move.
	fewestPeers, mostPeers = 4, 10
)

// Peers estimates how many clients share the limit, this one included, if all were our size.
func Peers(f *estimate.Forecast) float64 { return min(1+f.Others/max(f.Own, 1), mostPeers) }

// share is spend for a limit that others use too.
func share(now Instant, f *estimate.Forecast, ask Ask, spare int) Turn {
	turn := Turn{Reason: Sharing, Sure: f.InFlight == 0}
	if f.Gradual {
		turn.At = yield(f, spare)
	} else {
		turn.At = leaveRoom(f, ask, spare)
	}
	if turn.At > now {
		return turn
	}
	// The others see the same Remaining, and have requests in flight that no reply has shown us.
	return afterReplies(f, int(float64(spare+f.InFlight)/max(Peers(f)+1, 5)), Sharing)
}

// yield paces a limit whose tokens come back all the time. The fewer are left, the longer the gap,
// so the clients settle at the rate of the refill. The curve is steep, so that a wrong guess at the
// window or at the number of clients hardly moves the level at which they settle.
func yield(f *estimate.Forecast, spare int) Instant {
	size := float64(f.Size)
	peers := min(max(1*Peers(f), 4), fewestPeers)
	level := 0.45*math.Sqrt(size*peers) + 1 + f.Urgent
	even := float64(f.Window) * peers / size
	gap := even * math.Pow(level/float64(max(spare, 0)+1), 4)
	return f.LastSent + time.Duration(min(gap, max(float64(f.Patience), even)))
}

// afterRefill is when to look for a refill that is due. A small one may not have a token for each client.
func afterRefill(f *estimate.Forecast, spare int) Instant {
	if f.Gradual || !f.Told && f.LastSent >= f.Latest {
		return yield(f, spare)
	}
	return 0
}

// leaveRoom paces a limit whose tokens come back together. It leaves the others what they will take
// before the refill, at their present rate, and spreads our part of the rest.
func leaveRoom(f *estimate.Forecast, ask Ask, spare int) Instant {
	window, size, peers := float64(f.Window), float64(f.Size), Peers(f)
	left := float64(f.Earliest - f.Trip - f.LastSent)
	if !f.Told && f.LastSent >= f.Latest {
		return yield(f, spare)
	}
	// If each client stops while there is still a token for each of the others, none is refused.
	free := float64(spare+ask.Further) - math.Round(min(max(1.5*(peers-1), 2), size/2))
	others := min(f.Others+f.Urgent, size)
	if f.Working {
		others = min(others, size/2)
	}
	theirs := headroom * others * max(left, 0) / window
	if ask.Reserve == 0 {
		theirs = 0
	}
	turns := max(free-theirs, free/max(peers, 2)) / float64(1+ask.Further)
	switch {
	case free-max(theirs, ask.Reserve*size) >= 1:
		return 0
	case f.Working && free-theirs >= float64(1+ask.Further):
		turns = (free - theirs) / float64(1+ask.Further)
	case f.Working && free > ask.Reserve*size+float64(ask.Further): // look again, since others may take less
		return min(f.Latest, f.LastSent+f.Window/12)
	case f.Working: // a job can wait for the next hour, and the others can't
		return f.Latest
	case free < float64(1+ask.Further):
		return f.Latest
	}
	// The gap stays near an even pace, or all the clients would rush just before a refill.
	gap := max(left/max(turns, 1.5), window*peers/size/2)
	if gone := others * gap / window; gone+2*math.Sqrt(gone) > float64(spare-1) {
		return f.Latest // the others may well have taken the rest by then
	}
	return min(f.LastSent+time.Duration(gap), f.Latest)
}
