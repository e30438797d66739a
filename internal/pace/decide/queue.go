package decide

import (
	"time"

	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/limitheader"
)

// Soonest returns the earliest that a request can leave if ahead others go before it. It assumes
// the quickest refill: the whole limit at once, at the start of each window.
func Soonest(now Instant, f *estimate.Forecast, ahead int) Instant {
	if f.Even > 0 {
		return now + Times(ahead, f.Even)
	}
	if f.Size == 0 || f.Long { // a quota is not waited for in turn
		return now
	}
	available, refill := f.Size, now+f.Window
	if f.Heard && !f.Stale && now < f.Latest {
		// The requests in flight are not taken off, since a reply that overtook them has counted them.
		available, refill = max(f.Left, 0), max(f.Earliest, now)
		if f.Stated && !f.Gradual {
			refill = f.Latest
		} else if !f.Risen || f.Gradual {
			refill = now // tokens may be coming back all the time
			available = max(available, 1)
		}
	}
	if ahead < available {
		return now
	}
	return refill + Times((ahead-available)/f.Size, f.Window)
}

// TurnGap is the time between our requests when they use our whole share of the limit.
func TurnGap(f *estimate.Forecast) time.Duration {
	if f.Size == 0 {
		return 0
	}
	return max(f.Even, time.Duration(float64(f.Window)*Peers(f))/time.Duration(f.Size))
}

// Times multiplies without overflow.
func Times(n int, d time.Duration) time.Duration {
	return time.Duration(min(float64(n)*float64(d), float64(limitheader.LongestWindow)))
}
