package decide

import (
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
)

// Hidden returns ask's turn under a limit that only refusals show.
func Hidden(now Instant, f estimate.HiddenForecast, ask Ask, inFlight int) Turn {
	switch {
	case now < f.PausedUntil:
		return Turn{max(f.PausedUntil, f.Next), Paused, true}
	case f.Stalled && now < f.Next:
		return Turn{f.Next, Paused, inFlight == 0}
	case f.Stalled && inFlight > 0:
		return AfterProbe(f.LastSent)
	case ask.Within > 0 && f.Next > now+ask.Within && f.Next <= now+2*f.Gap && f.Gap < time.Minute:
		return Turn{} // the rate is only a guess, so a call that would otherwise fail may borrow a turn
	}
	return Turn{f.Next, Spacing, true}
}

// Ramp is a slow start. Any server may have a limit that no header shows, and all the requests in
// flight are refused when it is first met. So their number grows with the successes so far, and
// faster if the server shows some limit, or if slow replies make each step costly.
func Ramp(served, inFlight int, limitShown bool, trip time.Duration, lastSent Instant) Turn {
	most := 4 + int(float64(served)*min(max(trip.Seconds()/6, 0.125), 0.3))
	switch {
	case served == 0:
		most = 1
	case limitShown:
		most = 20 + int(float64(served)*min(max(10*trip.Seconds(), 0.25), 1))
	}
	if inFlight < most {
		return Turn{}
	}
	return AfterProbe(lastSent)
}

// AfterProbe holds a request until the reply to one that has left, unless that takes too long.
func AfterProbe(sent Instant) Turn { return Turn{At: sent + longestPatience, Reason: Probing} }
