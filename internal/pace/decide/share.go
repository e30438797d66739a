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

// share is spend for a limit that others use too. It leaves them what they will take before the
// refill, at their present rate, and spreads our part of the rest.
func share(now Instant, f *estimate.Forecast, ask Ask, spare int) Turn {
	window, peers := float64(f.Window), Peers(f)
	others := min(f.Others+f.Urgent, float64(f.Size))
	even := window * peers / float64(f.Size) // between our requests, if all go evenly

	// Others have requests in flight that no reply has shown us.
	margin := 2 * others * float64(f.Trip) / window
	left := float64(f.Earliest - f.Trip - f.LastSent)
	if f.Gradual {
		margin += 2 * peers // and each keeps looking for the next token
		left = min(window/20, 2*even)
	}
	margin = math.Round(min(margin, float64(f.Size)/2))
	free := float64(spare+ask.Further) - margin
	theirs := headroom * others * max(left, 0) / window
	if ask.Reserve == 0 {
		theirs = 0
	}
	if room := free - max(theirs, ask.Reserve*float64(f.Size)); room >= 1 {
		return afterReplies(f, int(room/max(peers, 2)), Sharing)
	}

	turns := max(free-theirs, free/max(peers, fewestPeers)) / float64(1+ask.Further)
	if f.Working { // a job can wait for the next hour, and the others can't
		turns = (free - theirs) / float64(1+ask.Further)
	}
	switch {
	case f.Gradual:
		return Turn{f.LastSent + time.Duration(min(left/max(turns, 1e-9), 2*even*float64(1+ask.Further))), Sharing, f.InFlight == 0}
	case turns < headroom && f.Working:
		return Turn{min(f.Latest, max(f.ReadAt, f.LastSent)+f.Window/12), Sharing, f.InFlight == 0}
	case turns < headroom:
		return Turn{f.Latest, Sharing, f.InFlight == 0}
	}
	// The gap stays near an even pace, or all the clients would rush just before a refill.
	return Turn{min(f.LastSent+time.Duration(max(left/turns, even/2)), f.Latest), Sharing, f.InFlight == 0}
}
