package estimate

import (
	"cmp"
	"time"
)

const (
	// hiddenMemory is how long a rate is kept while no request leaves.
	hiddenMemory = 10 * time.Minute
	// widestGap keeps the spacing below the longest wait that a call sits out by default.
	widestGap = 100 * time.Second
	// refusalPrice is how many successes it takes to pay for one refusal, and so to try a higher rate.
	refusalPrice = 20
)

// Hidden is a limit that only refusals show. The zero value knows of none.
//
// A stall lasts from a refusal until a later request succeeds. The successes from the end of one
// stall to the end of the next, over the time that they took, are the rate that the server delivers.
// A limit on calls at once shows as the rate that it allows.
type Hidden struct {
	stalled                      bool
	stalledAt, refusedAt, paused Instant // paused is the end of Retry-After
	resumedAt                    Instant
	stalls                       int

	// Since the last stall ended.
	served, refused int
	took            time.Duration
	// The same over all stalls, with each earlier one counting half as much.
	calls, time float64

	gap  time.Duration // between requests at the measured rate; zero if none is measured
	best time.Duration // the shortest gap, slowly forgotten

	next, lastSent Instant
	trip           time.Duration // the shortest round trip
}

// HiddenForecast is what a [Hidden] expects.
type HiddenForecast struct {
	PausedUntil Instant
	Stalled     bool
	LastSent    Instant
	// Next is when the next request can leave, and Gap the time between requests after that.
	Next Instant
	Gap  time.Duration
}

// Matters reports whether the limit can hold a request.
func (f HiddenForecast) Matters(now Instant) bool {
	return f.Gap > 0 || f.Stalled || now < f.PausedUntil
}

// Remeasure drops the rates that were measured so far, but not the stall.
func (h *Hidden) Remeasure() { h.stalls, h.calls, h.time, h.best = 1, 0, 0, 0 }

// Forecast returns what the limit expects at now.
func (h *Hidden) Forecast(now Instant) HiddenForecast {
	if h.Forgotten(now) {
		return HiddenForecast{}
	}
	return HiddenForecast{PausedUntil: h.paused, Stalled: h.stalled, LastSent: h.lastSent, Next: h.due(), Gap: h.spacing()}
}

// Forgotten reports whether the limit has been idle for so long that nothing is known of it.
func (h *Hidden) Forgotten(now Instant) bool {
	return now > max(h.lastSent, h.paused, h.due())+hiddenMemory
}

func (h *Hidden) due() Instant {
	switch {
	case !h.stalled:
		return h.next
	case h.paused > h.refusedAt && h.lastSent <= h.stalledAt: // the first Retry-After is believed
		return h.paused
	}
	// Each probe waits for a part of the stall so far, so that a long stall costs few refusals.
	return h.refusedAt - h.trip + max((h.refusedAt-h.stalledAt)*3/5, h.gap*3/2, 300*time.Millisecond)
}

// spacing starts a little slower than the measured rate. It speeds up as successes pay for the
// last stall: slowly at first, and then ever faster, so that a rate that is far too low does not last.
func (h *Hidden) spacing() time.Duration {
	paid := float64(h.served) / float64(refusalPrice*(h.refused+1))
	return scale(h.gap, 1.08/(1+0.1*paid+0.05*paid*paid))
}

// Depart records that a request leaves.
func (h *Hidden) Depart(now Instant) {
	if h.Forgotten(now) {
		*h = Hidden{lastSent: now}
	}
	// Time in which we had nothing to send, or waited for another limit, says nothing of this one.
	h.took += max(min(now, max(h.lastSent, h.paused, h.due())+h.gap+2*h.trip)-h.lastSent, 0)
	h.next, h.lastSent = max(h.next, now-h.gap/2)+h.spacing(), max(h.lastSent, now)
}

// Refuse records a refusal that no other limit explains. It reports whether that begins a stall.
func (h *Hidden) Refuse(sent, ended Instant, wait time.Duration) (began bool) {
	h.trip = min(cmp.Or(h.trip, Never), ended-sent)
	if wait > 0 {
		h.paused = max(h.paused, ended+wait)
	}
	if sent < h.resumedAt { // it belongs to the last stall
		return false
	}
	began = !h.stalled
	if began {
		h.stalled, h.stalledAt, h.refused = true, ended, 0
	}
	h.refusedAt, h.refused = ended, h.refused+1
	return began
}

// Serve records a request that the server did not refuse.
func (h *Hidden) Serve(sent, ended Instant) {
	h.trip = min(cmp.Or(h.trip, Never), ended-sent)
	if h.stalled && sent >= h.stalledAt {
		h.measure()
		h.stalled, h.resumedAt, h.served, h.took, h.next = false, sent, 0, 0, sent+h.gap
	}
	h.served++
}

func (h *Hidden) measure() {
	h.stalls++
	if h.stalls == 1 && h.refused == 1 { // a single refusal may be chance
		return
	}
	if h.stalls <= 2 { // the first measure includes the opening burst, so the second replaces it
		h.calls, h.time = 0, 0
	}
	h.calls, h.time = h.calls/2+float64(h.served), h.time/2+float64(h.took)
	h.gap = min(time.Duration(h.time/max(h.calls, 1)), widestGap)
	if h.stalls <= 2 {
		h.refused = min(h.refused, 1+int(h.trip/(h.gap+1))) // what a stall will cost once requests are spaced
		return
	}
	// Stray refusals must not drive the rate down and down.
	h.best = min(h.gap, cmp.Or(scale(h.best, 1.05), Never))
	h.gap = min(h.gap, h.best*3/2)
}
