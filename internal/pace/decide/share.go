package decide

import (
	"math"
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
)

const (
	// headroom pads every estimate of what others will need.
	headroom = 1.25
	// Where others are there, we pace as one of fewestPeers clients. mostPeers lets a client with a
	// tiny share still get appointments.
	fewestPeers, mostPeers = 4, 10
)

// Peers estimates how many clients share the limit, this one included, if all were our size.
func Peers(f *estimate.Forecast) float64 { return min(1+f.Others/max(f.Own, 1), mostPeers) }

// share is spend for a limit that others use too.
func share(now Instant, f *estimate.Forecast, ask Ask, spare int) Turn {
	turn := Turn{Reason: Sharing, Sure: f.InFlight == 0}
	if trickles(f) {
		turn.At = yield(f, ask, spare)
	} else {
		turn.At = leaveRoom(f, ask, spare)
	}
	if turn.At > now {
		return turn
	}
	// The others see the same Remaining, and have requests in flight that no reply has shown us.
	return afterReplies(f, (spare+f.InFlight)/(fewestPeers+1), Sharing)
}

// yield paces a limit whose tokens come back all the time. The fewer are left, the longer the gap,
// so the clients settle at the rate of the refill. The curve is steep, so that a wrong guess at the
// window or at the number of clients hardly moves the level at which they settle.
func yield(f *estimate.Forecast, ask Ask, spare int) Instant {
	size := float64(f.Size)
	level := 0.9*math.Sqrt(float64(f.Depth)) + 1 + f.Urgent
	even := float64(f.Window) * fewestPeers / size
	// After a burst, nothing comes back for a while, and the others go on calling.
	spare -= int(min(f.Others*float64(f.Patience)/float64(f.Window), float64(f.Depth)/20))
	gap := even * math.Pow(level/float64(max(spare, 0)+1), 4)
	if gap < even/100 {
		return 0
	}
	gap = min(gap, max(float64(f.Patience), even))
	if ask.Within > 0 && (f.Told || !f.Shut) { // a call does not fail to leave others a token
		gap = min(gap, float64(max(ask.Within, f.Window)))
	}
	return f.LastSent + time.Duration(gap)
}

// afterRefill is when to look for a refill that is due. A small one may not have a token for each client.
func afterRefill(f *estimate.Forecast, ask Ask, spare int) Instant {
	if trickles(f) {
		return yield(f, ask, spare)
	}
	return 0
}

// leaveRoom paces a limit whose tokens come back together. It leaves the others what they will take
// before the refill, at their present rate, and spreads our part of the rest.
func leaveRoom(f *estimate.Forecast, ask Ask, spare int) Instant {
	window, size, peers := float64(f.Window), float64(f.Size), min(Peers(f), fewestPeers)
	left := float64(f.Earliest - f.Trip - f.LastSent)
	// If each client stops while there is still a token for each of the others, none is refused.
	free := float64(spare+ask.Further) - math.Round(min(max(1.5*(Peers(f)-1), 3), size/2))
	others := min(f.Others+f.Urgent, size/2) // or a client that fell behind would yield for ever
	theirs := headroom * others * max(left, 0) / window
	if ask.Reserve == 0 {
		theirs = 0
	}
	turns := max(free-theirs, free/max(peers, 2)) / float64(1+ask.Further)
	light := others < size/5 // likely an app, whose calls can't wait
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
	case light && free-theirs < float64(1+ask.Further):
		return min(f.Latest, f.LastSent+time.Duration(max(window/12, left*(1-free/max(theirs, 1)))))
	}
	// The others may well have taken the rest after this long: their mean, and two standard deviations.
	safe := window * (math.Sqrt(float64(spare)) - 1.2) * (math.Sqrt(float64(spare)) - 1.2) / others
	// The gap stays near an even pace, or all the clients would rush just before a refill.
	even := window * peers / size
	if safe < even/2 {
		return f.Latest
	}
	return min(f.LastSent+time.Duration(min(max(left/max(turns, 1.5), even/2), safe)), f.Latest)
}

// trickles reports whether tokens come back all the time, or did not come when they were expected.
func trickles(f *estimate.Forecast) bool {
	return f.Gradual || !f.Told && f.LastSent >= f.Latest
}
