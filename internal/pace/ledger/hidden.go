package ledger

import (
	"cmp"
	"math"
	"time"
)

// HiddenBucket names a limit that only refusals have shown.
const HiddenBucket = "hidden"

const (
	// narrowing is the most of its rate that a client keeps after a refusal.
	narrowing = 0.9
	// widestStep limits how much one refusal lengthens the gap, since few successes prove little.
	widestStep = 4
	// The rate regains a tenth in Patience successes. Going too fast costs a pause, and refusals
	// for a round trip. So Patience lasts at least this many requests, pauses and round trips.
	leastPatience, pausesPerPatience, tripsPerPatience = 100, 12, 50
	// sureAfter is how many successes make a measured rate worth full patience.
	sureAfter = 20

	longestGuessedPause = 30 * time.Second
	hiddenMemory        = 10 * time.Minute
)

// Hidden is a limit that no header shows. It is learnt as a rate: a limit on calls at once
// shows as the rate that it allows.
//
// A round lasts from one success after a pause to the next. Its successes, over the time that
// they and the pause took, are the rate that the server allows.
type Hidden struct {
	Gap time.Duration // between requests; zero if they are not spaced
	Due Instant       // of the next request

	// The present round.
	Since       Instant
	Served      int
	Lost        time.Duration // to pauses; above zero until the round ends
	RefusedAt   Instant
	PausedUntil Instant

	// The gap shrinks from Base as Served grows.
	Base     time.Duration
	Patience int

	Refusals, Rounds int // since the limit was last forgotten
	LastActive       Instant
}

func (h *Hidden) hold(now Instant) Hold {
	switch {
	case now < h.PausedUntil:
		return Hold{Bucket: KeyBucket, Reason: Paused, All: true, Wait: h.PausedUntil - now, Sure: true}
	case now >= h.Due:
		return Hold{}
	case h.Lost > 0:
		return Hold{Bucket: HiddenBucket, Reason: Probing, All: true, Wait: h.Due - now}
	}
	return Hold{Bucket: HiddenBucket, Reason: Spacing, All: true, Wait: h.Due - now, Sure: true}
}

// begin records that a request leaves. idle says that no other is in flight.
func (h *Hidden) begin(now Instant, idle bool, patience time.Duration) {
	if now > max(h.LastActive, h.PausedUntil)+hiddenMemory || h.Gap == 0 && now > h.RefusedAt+hiddenMemory && h.Refusals > 0 {
		*h = Hidden{Since: now}
	}
	// Until the first refusal, the round is the last minute or two of the present burst.
	switch {
	case h.Refusals > 0:
	case idle && now > h.LastActive+time.Second:
		h.Since, h.Served = now, 0
	case now > h.Since+2*time.Minute:
		h.Since, h.Served = now-time.Minute, h.Served/2
	}
	h.LastActive = max(h.LastActive, now)
	switch {
	case h.Lost > 0:
		h.Due = now + patience // a probe
	case h.Gap > 0:
		h.Due = max(h.Due, now-timerSlack) + h.Gap
	}
}

// end records a request that was not refused.
func (h *Hidden) end(now Instant, t Ticket, succeeded bool) {
	h.LastActive = max(h.LastActive, now)
	if probe := h.Lost > 0 && t.Sent >= h.RefusedAt; probe {
		if succeeded {
			h.endRound(t)
		}
		h.Due = t.Sent + h.Gap
	}
	if !succeeded {
		return
	}
	h.Served++
	if h.Gap == 0 || h.Lost > 0 {
		return
	}
	// The rate rises slowly at first and then ever faster, so a rate that is far too low does not last.
	progress := float64(h.Served) / float64(h.Patience)
	h.Gap = time.Duration(float64(h.Base) * math.Exp(-progress*progress/10))
	if h.Gap <= h.Base/1000 {
		*h = Hidden{Since: now, LastActive: now}
	}
}

// refuse pauses every caller. If the server names no wait, each pause is as long as all the
// round's earlier ones together.
func (h *Hidden) refuse(now Instant, t Ticket, r Refusal) {
	h.Refusals++
	if t.Sent < h.RefusedAt { // it left before the pause, so it tells nothing new
		h.PausedUntil = max(h.PausedUntil, now+r.Wait)
		return
	}
	pause := cmp.Or(r.Wait, min(max(h.Lost, cmp.Or(2*h.Gap, r.Backoff), 1), longestGuessedPause))
	h.PausedUntil, h.RefusedAt, h.Due = max(h.PausedUntil, now+pause), now, now
	// A request that is refused again and again while others succeed has a problem of its own.
	if h.Lost > 0 || !r.Repeated {
		h.Lost = min(h.Lost+pause, LongWindow)
	}
}

// endRound sets the rate from the round that probe ends. A single refusal may be chance, so it
// takes two.
func (h *Hidden) endRound(probe Ticket) {
	if h.Refusals > 1 && h.Served > 0 {
		if h.Gap == 0 {
			h.Base = (probe.Sent - h.Since) / time.Duration(h.Served)
		} else {
			h.Base = min(max(h.Gap+h.Lost/time.Duration(h.Served), time.Duration(float64(h.Gap)/narrowing)), widestStep*h.Gap)
		}
		h.Base = min(max(h.Base, time.Microsecond), LongWindow)
		patience := max(leastPatience, float64(max(pausesPerPatience*h.Lost, tripsPerPatience*(probe.Ended-probe.Sent)))/float64(h.Base))
		sureness := min(float64(h.Served+4*h.Rounds)/sureAfter, 1)
		h.Gap, h.Patience, h.Rounds = h.Base, int(min(patience*sureness, unbounded))+1, h.Rounds+1
	}
	h.Since, h.Served, h.Lost = probe.Sent, 0, 0
}
