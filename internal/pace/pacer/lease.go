package pacer

import (
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/ledger"
)

const (
	// leaseTime is how long after its last turn a lease is taken to be a dead process's.
	leaseTime = 30 * time.Second
	// mostBookedAhead is how far ahead a spaced turn may be leased. Booking it saves every
	// process from asking for that same turn when it comes.
	mostBookedAhead = 20 * time.Second
)

// sharedState is the value in a store, as the code works with it.
type sharedState struct {
	ledger.Ledger
	leases []lease
}

// lease is a block of turns that one process took at once. They count as requests in flight.
type lease struct {
	ledger.Ticket // its Tick names the lease, and Sent is the time of its last turn
	count         int
}

// demand is what a process asks of an update.
type demand struct {
	ask     ledger.Ask
	waiting int // calls
	spare   int // turns for calls that are expected
}

// lease takes as many turns as the ledger allows. If that is none, it returns the hold. skew is
// how far the store's clock is ahead of the local one.
func (state *sharedState) lease(now ledger.Instant, skew time.Duration, want demand) (turns []turn, hold ledger.Hold) {
	var block lease
	at, latest := now, now+min(mostBookedAhead, want.ask.Within)
	for n := range want.waiting + want.spare {
		hold = state.Hold(at, want.ask)
		if hold.Wait > 0 {
			// The reserve is never leased for a call that may not come.
			bookable := hold.Reason == decide.Spacing || hold.Reason == decide.Spreading && n < want.waiting
			if !bookable || at+hold.Wait > latest || state.Hold(at+hold.Wait, want.ask).Wait > 0 {
				break
			}
			at += hold.Wait
		}
		ticket := state.Begin(at, want.ask)
		want.ask.Promised += want.ask.Further
		if n == 0 {
			block.Ticket, latest = ticket, at+turnLife
			want.ask.Within = 0 // that was the first call's deadline
		}
		block.Sent, block.count = at, n+1
		turns = append(turns, turn{lease: block.Tick, from: at - skew, hold: hold})
	}
	if block.count > 0 {
		state.leases = append(state.leases, block)
	}
	return turns, hold
}

// end gives one turn of a lease back, with the outcome of its request.
func (state *sharedState) end(now ledger.Instant, skew time.Duration, r report) {
	var t ledger.Ticket
	if i := slices.IndexFunc(state.leases, func(l lease) bool { return l.Tick == r.lease }); i >= 0 {
		t = state.leases[i].Ticket
		state.leases[i].count--
		if state.leases[i].count == 0 {
			state.leases = slices.Delete(state.leases, i, i+1)
		}
	} else if r.outcome.Unsent {
		return
	} else {
		// The lease expired or was lost. With no tick, its reply supersedes no other.
		t = ledger.Ticket{Target: r.ticket.Target, Urgent: r.ticket.Urgent}
		state.AddFlights(t.Target, 1)
	}
	t.PathID, t.Sent, t.Ended = r.ticket.PathID, min(r.ticket.Sent+skew, now), min(r.ticket.Ended+skew, now)
	if r.outcome.Unsent {
		t.Sent, t.Ended = now, now
	}
	state.End(now, t, r.outcome)
}

// expireLeases counts the turns of processes that died as spent. It reports whether there were any.
func (state *sharedState) expireLeases(now ledger.Instant) bool {
	held := len(state.leases)
	state.leases = slices.DeleteFunc(state.leases, func(l lease) bool {
		if now < l.Sent+leaseTime {
			return false
		}
		l.Ended = l.Sent + leaseTime // not now, or its turns would count against a window that began later
		for range l.count {
			state.End(now, l.Ticket, ledger.Outcome{})
		}
		return true
	})
	return len(state.leases) < held
}
