package ledger

import (
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// Appointments spaces out the calls that were turned away, so that they don't return as a herd.
// Nothing is set aside for them, so one that does not come back costs nobody a token.
type Appointments struct {
	First, Next Instant // the first that was given, and the next to give
}

// QueueHold returns the shortest time that ask must wait if ahead requests go before it.
func (l *Ledger) QueueHold(now Instant, ask Ask, ahead int) Hold {
	hold := Hold{Bucket: HiddenBucket, Reason: Queued, Sure: true, Wait: times(ahead, l.Hidden.Gap/2)} // the rate may rise meanwhile
	for _, b := range l.draws(ask.Target, make([]*Bucket, 0, 8)) {
		if wait := b.earliestTurn(now, ahead+ask.Further) - now; wait > hold.Wait {
			hold.Bucket, hold.Wait = b.Name, wait
		}
	}
	return hold
}

// earliestTurn assumes the quickest refill: the whole limit at once, at each window's start.
func (b *Bucket) earliestTurn(now Instant, ahead int) Instant {
	switch {
	case b.spacedEvenly():
		return now + times(ahead, b.evenGap())
	case b.Limit == 0, !b.heard() && !b.Declared, b.long() && !b.onlyConfigured():
		return now // a starting value may be far too low, and a quota is not waited for in turn
	}
	available, refill := b.Limit, now+b.window()
	if b.fresh(now) {
		// The requests in flight are not taken off, since a reply that overtook them has counted them.
		available, refill = max(b.believed(), 0), max(b.nextRefill(), now)
		if b.kind() == Fixed {
			refill = max(refill, b.Reset.Latest)
		}
	}
	if ahead < available {
		return now
	}
	return refill + times((ahead-available)/b.Limit, b.window())
}

// Appoint gives a call that hold has turned away its time to come back, as a wait. That is after
// the hold, and after the calls turned away before it, at the rate of the bucket that holds it.
func (l *Ledger) Appoint(now Instant, ask Ask, hold Hold) time.Duration {
	b, gap := l.Find(hold.Bucket), l.Hidden.Gap
	switch {
	case b == nil:
		b = l.Buckets[0]
	case b.spacedEvenly():
		gap = max(gap, b.evenGap())
	case b.Limit > 0:
		gap = max(gap, time.Duration(float64(b.window())*b.peers(now))/time.Duration(b.Limit))
	}
	a := &b.Appointments
	at := max(now+hold.Wait, a.Next)
	if a.Next <= now {
		a.First = at
	}
	a.Next = min(at+times(1+ask.Further, gap), now+limitheader.LongestWindow)
	return at - now
}

// dropMissedAppointments clears the appointments once a window of them has left half the limit unused.
func (b *Bucket) dropMissedAppointments(now Instant) {
	if a := b.Appointments; a.Next > now && now > a.First+b.window() && b.own(now)+b.others() < b.Limit/2 {
		b.Appointments = Appointments{}
	}
}

// times multiplies without overflow.
func times(n int, d time.Duration) time.Duration {
	return time.Duration(min(float64(n)*float64(d), float64(limitheader.LongestWindow)))
}
