package ledger

import (
	"time"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/scope"
)

// appointments spaces out the calls that were turned away, so that they don't return as a herd.
// Nothing is set aside for them, so one that does not come back costs nobody a token. A store holds
// it as it is.
type appointments struct {
	First Instant `json:"first"` // the first that was given
	Next  Instant `json:"next"`  // the next to give
}

// QueueHold returns the shortest time that ask must wait if ahead requests go before it.
func (l *Ledger) QueueHold(now Instant, ask Ask, ahead int) Hold {
	gap := l.hiddenOf(ask.Route).Forecast(now).Gap / 2 // the rate may rise meanwhile
	hold := Hold{Bucket: HiddenBucket, Reason: decide.Queued, Sure: true, Wait: decide.Times(ahead, gap)}
	for _, b := range l.scope.Draws(ask.Target, make([]*scope.Bucket, 0, 8)) {
		f := l.forecast(now, b)
		if !f.Heard && !b.Declared() {
			continue // a profile's starting value may be far too low
		}
		if wait := decide.Soonest(now, &f, ahead+ask.Further) - now; wait > hold.Wait {
			hold.Bucket, hold.Wait = b.Name(), wait
		}
	}
	return hold
}

// Appoint gives a call that hold has turned away its time to come back, as a wait. That is after
// the hold, and after the calls turned away before it, at the rate of the bucket that holds it.
func (l *Ledger) Appoint(now Instant, ask Ask, hold Hold) time.Duration {
	name, gap := scope.KeyBucket, l.hiddenOf(ask.Route).Forecast(now).Gap
	if b := l.scope.Find(hold.Bucket); b != nil {
		f := l.forecast(now, b)
		name, gap = b.Name(), max(gap, decide.TurnGap(&f))
	}
	a := l.appointments[name]
	at := max(now+hold.Wait, a.Next)
	if a.Next <= now {
		a.First = at
	}
	a.Next = min(at+decide.Times(1+ask.Further, gap), now+limitheader.LongestWindow)
	l.appointments[name] = a
	return at - now
}

// dropMissedAppointments clears the appointments once a window of them has left half the limit unused.
func (l *Ledger) dropMissedAppointments(now Instant, b *scope.Bucket) {
	a, found := l.appointments[b.Name()]
	if !found {
		return
	}
	f := l.forecast(now, b)
	if a.Next <= now || now > a.First+f.Window && f.Own+f.Others < float64(f.Size)/2 {
		delete(l.appointments, b.Name())
	}
}
