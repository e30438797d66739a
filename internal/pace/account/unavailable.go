package account

import (
	"sync"
	"time"
)

const (
	// A run is a series of 503s with no call served in between. It counts as an outage once it has lasted
	// longer than both leastPatience and twice the run before it.
	leastPatience = 3 * time.Second
	// A run counts as a limiter's only if the run before it lasted at most longestRefill.
	longestRefill = 16 * time.Second
	// That earlier run must also have ended within runMemory.
	runMemory = 10 * time.Minute

	// A pacer that has slowed down meets a limiter seldom. If trialRuns runs still come with fewer than
	// leastServed calls to each, the server is failing at random, and 503s slow nothing for faultMemory.
	trialRuns   = 10
	leastServed = 30
	faultMemory = 2 * time.Minute
	// Runs that are closer than leastApart count as one, since the pacer meets several while it finds the rate.
	leastApart = 250 * time.Millisecond
)

// Unavailability tells the 503s of a limiter from those of an outage. A limiter's come in short runs,
// with calls served in between. One run alone, or a run that goes on, is an outage.
// The zero value has seen none.
type Unavailability struct {
	mu     sync.Mutex
	began  time.Time // the present run, or the end of the wait that its first reply named; zero between runs
	slowed bool      // the pacer has been told to slow down for the present run

	refusals   int // in the present run, or else the last
	lastEnded  time.Time
	lastLength time.Duration

	runs, served int       // in the present trial
	counted      time.Time // when the last of those runs began
	faultyUntil  time.Time
}

// A Reading is what a reply means for the pacer.
type Reading struct {
	Limiter bool // other calls are being served
	Slow    bool // the pacer should slow down
	Outage  bool // the pacer has slowed down for what was an outage, and should forget that
}

// Refuse records a 503 to a request that left at sent. stated says that the reply itself asks the
// caller to slow down, and wait is its Retry-After.
func (u *Unavailability) Refuse(sent, now time.Time, stated bool, wait time.Duration) Reading {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.began.IsZero() {
		u.began = now.Add(wait)
		// Chance seldom makes a long run, so only those after a short one count.
		afterShortRun := u.refusals <= 2
		u.refusals = 0
		if afterShortRun && !stated && !sent.Before(u.lastEnded) && u.failsTrial() {
			u.faultyUntil = now.Add(faultMemory)
			return Reading{Limiter: true, Outage: true}
		}
	}
	u.refusals++
	limiter := now.Sub(u.lastEnded) < runMemory && u.lastLength <= longestRefill && !u.goesOn(now)
	reading := Reading{Limiter: limiter, Slow: stated || limiter && now.After(u.faultyUntil)}
	if reading.Slow {
		u.slowed = true
	} else if u.slowed && u.goesOn(now) {
		reading.Outage, u.slowed = true, false
	}
	return reading
}

// Serve records a reply that shows a working server.
func (u *Unavailability) Serve(now time.Time) Reading {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.served++
	if u.began.IsZero() {
		return Reading{}
	}
	reading := Reading{Outage: u.slowed && u.goesOn(now)}
	u.lastEnded, u.lastLength = now, now.Sub(u.began)
	u.began, u.slowed = time.Time{}, false
	return reading
}

// failsTrial counts a run, and reports whether slowing down has turned out not to help.
func (u *Unavailability) failsTrial() bool {
	if u.began.Before(u.faultyUntil) {
		u.runs, u.served = 0, 0
		return false
	}
	if u.began.Sub(u.counted) < leastApart {
		return false
	}
	u.runs, u.counted = u.runs+1, u.began
	if u.runs < trialRuns {
		return false
	}
	failed := u.served < trialRuns*leastServed
	u.runs, u.served = 0, 0
	return failed
}

func (u *Unavailability) goesOn(now time.Time) bool {
	return now.Sub(u.began) > max(leastPatience, 2*min(u.lastLength, longestRefill))
}
