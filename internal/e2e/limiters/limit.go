package limiters

import (
	"math"
	"sort"
	"time"
)

// A moment is a time on the server's clock, counted from epoch.
type moment = time.Duration

func epoch() time.Time { return time.Date(2027, 3, 9, 0, 0, 0, 0, time.UTC) }

// Algorithm is how a limit counts calls.
type Algorithm string

// The algorithms.
const (
	FixedWindow     Algorithm = "fixed"    // a window that opens with its first call
	ClockWindow     Algorithm = "clock"    // a window that opens on the clock
	RollingLog      Algorithm = "log"      // each token comes back one window after it was spent
	WeightedCounter Algorithm = "weighted" // this window's calls, and a falling share of the last one's
	TokenBucket     Algorithm = "bucket"   // tokens come back one at a time
	BatchRefill     Algorithm = "batch"    // tokens come back several times in a window
)

// ResetMeaning is the event that a limit's Reset header points to.
type ResetMeaning string

// The meanings of Reset.
const (
	WindowEnd ResetMeaning = "edge"
	NextToken ResetMeaning = "next"
	Full      ResetMeaning = "full"
)

// Limit is one limit of a server, with its state.
type Limit struct {
	Algorithm  Algorithm
	Calls      int // allowed in each Window
	Size       int // the most tokens that it holds; only a TokenBucket's differs from Calls
	Window     time.Duration
	Batches    int // a BatchRefill's refills in each Window
	ResetMeans ResetMeaning
	ShowsRate  bool // the Limit header gives Calls instead of Size

	// start is when the window opened. For a TokenBucket it is when the bucket
	// will be full, and for a BatchRefill it is the last refill.
	start             moment
	previous, current int      // calls in the last window and in this one
	log               []moment // a RollingLog's calls
}

// advance brings the state up to now.
func (l *Limit) advance(now moment) {
	switch l.Algorithm {
	case FixedWindow:
		if l.current == 0 || now >= l.start+l.Window {
			l.start, l.current = now, 0
		}
	case ClockWindow, WeightedCounter:
		start := now.Truncate(l.Window)
		if start == l.start {
			return
		}
		l.previous = 0
		if l.Algorithm == WeightedCounter && start == l.start+l.Window {
			l.previous = l.current
		}
		l.start, l.current = start, 0
	case RollingLog:
		expired := sort.Search(len(l.log), func(i int) bool { return l.log[i]+l.Window > now })
		l.log = l.log[expired:]
	case TokenBucket:
		l.start = max(l.start, now)
	case BatchRefill:
		interval := l.Window / time.Duration(l.Batches)
		refills := (now - l.start) / interval
		l.start += refills * interval
		l.current = max(l.current-int(refills)*(l.Calls/l.Batches), 0)
	}
}

func (l *Limit) perToken() time.Duration { return l.Window / time.Duration(l.Calls) }

func (l *Limit) perSecond() float64 { return float64(l.Calls) / l.Window.Seconds() }

// remembersRefusals reports whether a refusal, if counted, outlasts the window that refused it.
func (l *Limit) remembersRefusals() bool {
	return l.Algorithm == RollingLog || l.Algorithm == WeightedCounter
}

// free returns the tokens that will be free at a time, if nothing is spent before then.
func (l *Limit) free(at moment) int {
	then := *l
	then.advance(at)
	used := then.current + len(then.log)
	switch l.Algorithm {
	case WeightedCounter:
		used += int(float64(then.previous) * float64(then.start+l.Window-at) / float64(l.Window))
	case TokenBucket:
		used = int((then.start - at + l.perToken() - 1) / l.perToken())
	}
	return max(l.Size-used, 0)
}

func (l *Limit) spend(now moment) {
	l.advance(now)
	switch l.Algorithm {
	case RollingLog:
		l.log = append(l.log, now)
	case TokenBucket:
		l.start += l.perToken()
	default:
		l.current++
	}
}

// untilFree returns how long it is until so many tokens are free, to the microsecond.
// A binary search finds it, because free never falls while nothing is spent.
func (l *Limit) untilFree(now moment, tokens int) time.Duration {
	tokens = min(tokens, l.Size)
	if l.free(now) >= tokens {
		return 0
	}
	longest := int(5 * l.Window / time.Microsecond)
	return time.Microsecond * time.Duration(sort.Search(longest, func(i int) bool {
		return l.free(now+time.Duration(i)*time.Microsecond) >= tokens
	}))
}

func (l *Limit) untilReset(now moment) time.Duration {
	switch l.ResetMeans {
	case WindowEnd:
		then := *l
		then.advance(now)
		return then.start + l.Window - now
	case NextToken:
		return l.untilFree(now, l.free(now)+1)
	}
	return l.untilFree(now, l.Size)
}

// resize multiplies the limit by a factor, rounding up to whole batches.
func (l *Limit) resize(now moment, factor float64) {
	l.advance(now)
	batches := max(l.Batches, 1)
	l.Calls = int(math.Ceil(float64(l.Calls/batches)*factor)) * batches
	l.Size = int(math.Ceil(float64(l.Size/batches)*factor)) * batches
}
