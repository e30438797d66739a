package estimate

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// These bound the state, which a store moves with each update.
const mostMarks, mostReadings, mostBlind = 48, 8, 100

// counter counts our requests, and keeps the Remaining to go by.
type counter struct {
	spent int    // requests that the server has counted, or may have
	marks []mark // when the latest of them ended, oldest first

	// readings has each Remaining that no later request's reply has superseded, lowest first.
	readings []reading
	samples  int // how many replies have had a Remaining, up to a few
	// blind has the ticks at which requests ended with no Remaining, while others were in flight.
	blind []uint64
	muted bool // the last success had no Remaining

	readAt, lastSent, lastEnd Instant
	fastest, slowest          time.Duration // recent round trips
}

// A mark says that count tokens had been spent by a time.
type mark struct {
	at    Instant
	count int
}

type reading struct {
	tick      uint64
	at        Instant
	remaining int
	resetBy   Instant // the latest that its Reset can mean, or Never
}

func (c *counter) heard() bool { return len(c.readings) > 0 }

// left is the Remaining to go by. Replies arrive out of order, so it is the lowest that still stands.
func (c *counter) left() int { return c.readings[0].remaining }

// addReading drops the readings that had arrived before r's request left, since r is newer. It also
// drops those that are no lower than r, since they can never be the lowest.
func (c *counter) addReading(r Reply) {
	endedBefore, _ := slices.BinarySearch(c.blind, r.SentTick)
	remaining := r.Remaining - (len(c.blind) - endedBefore) // the server may have counted those after r
	resetFrom, resetBy := r.resetSpan()
	c.readings = slices.DeleteFunc(c.readings, func(old reading) bool {
		// A leased request is numbered before it is sent, so compare the times too. Reset never moves
		// back, so a later one shows the newer of two replies that crossed.
		return old.tick < r.SentTick || old.at < r.Sent || old.resetBy < resetFrom || old.remaining >= remaining
	})
	if last := len(c.readings) - 1; last+1 >= mostReadings {
		c.readings, remaining = c.readings[:last], c.readings[last].remaining
	}
	c.readings = append(c.readings, reading{r.Tick, r.Ended, remaining, cmp.Or(resetBy, Never)})
	c.readAt, c.muted, c.samples = max(c.readAt, r.Ended), false, min(c.samples+1, mostReadings)
	if r.InFlight == 0 {
		c.blind = c.blind[:0]
	}
}

// missReading records a reply with no Remaining. The server may have counted its request all the same.
func (c *counter) missReading(r Reply) {
	for i := range c.readings {
		c.readings[i].remaining--
	}
	c.muted = c.muted || r.Succeeded
	if r.InFlight == 0 {
		c.blind = c.blind[:0]
	} else if c.heard() && len(c.blind) < mostBlind {
		c.blind = append(c.blind, r.Tick)
	}
}

// spend adds a token, and keeps the marks of the last size tokens.
func (c *counter) spend(at Instant, size int) {
	c.spent++
	if last := len(c.marks) - 1; last >= 0 && c.marks[last].at >= at {
		c.marks[last].count = c.spent
		return
	}
	c.marks = slices.Delete(c.marks, 0, c.markOf(c.spent-size))
	c.marks = append(c.marks, mark{at, c.spent})
	if len(c.marks) <= mostMarks {
		return
	}
	// Without its mark, a token counts as spent at the next one. Drop the mark that this delays least.
	best, least := 0, 0.0
	for i := 1; i < len(c.marks)-1; i++ {
		delay := float64(c.marks[i].count-c.marks[i-1].count) * float64(c.marks[i+1].at-c.marks[i].at)
		if best == 0 || delay < least {
			best, least = i, delay
		}
	}
	c.marks = slices.Delete(c.marks, best, best+1)
}

func (c *counter) markOf(token int) int {
	return sort.Search(len(c.marks), func(i int) bool { return c.marks[i].count >= token })
}

// spentAt returns a time by which the server had counted token, or Never if it has yet to.
func (c *counter) spentAt(token int) Instant {
	if i := c.markOf(token); i < len(c.marks) {
		return c.marks[i].at
	}
	return Never
}

// spentBy returns the last token that is known to have been spent by t. The marks reach only so far
// back, so for an earlier t it returns the token before them.
func (c *counter) spentBy(t Instant, size int) int {
	if i := sort.Search(len(c.marks), func(i int) bool { return c.marks[i].at > t }); i > 0 {
		return c.marks[i-1].count
	}
	return max(c.spent-size, 0)
}

func (c *counter) spentSince(t Instant) int { return c.spent - c.spentBy(t, c.spent) }

// turn is the mean time between our last n requests.
func (c *counter) turn(n int) time.Duration {
	return (c.readAt - c.spentAt(c.spent-n+1)) / time.Duration(max(n, 1))
}

// timeTrip lets both bounds drift towards recent round trips.
func (c *counter) timeTrip(trip time.Duration) {
	c.fastest = min(trip, cmp.Or(c.fastest+(trip-c.fastest)/256, trip))
	if c.samples == 0 {
		c.fastest = trip
	}
	c.slowest = max(trip, c.slowest-c.slowest/16)
}

// lead is how much sooner than a reply's arrival a request could have left, and still have reached
// the server after that reply's request did.
func (c *counter) lead() time.Duration { return c.fastest * 9 / 10 }

// jitter is by how much the time between two requests can differ at the server.
func (c *counter) jitter() time.Duration { return max(c.slowest-c.fastest, 0) / 2 }
