package estimate

import (
	"cmp"
	"math"
	"time"
)

const (
	// hiddenMemory is how long a rate is kept while no request leaves.
	hiddenMemory = 10 * time.Minute
	// widestGap bounds what one bad measure can cost.
	widestGap = 4 * time.Minute
	// refusalPrice is how many successes it takes to pay for one refusal, and so to try a higher rate.
	refusalPrice = 20
	// settledStalls is how many stalls it takes for the measured rate to be trusted in full.
	settledStalls = 5
)

// Hidden is a limit that only refusals show. The zero value knows of none.
//
// A stall lasts from a refusal until a later request succeeds. The successes from the end of one
// stall to the end of the next, over the time that they took, are the rate that the server delivers.
// A limit on calls at once shows as the rate that it allows.
type Hidden struct {
	stalled                      bool
	stalledAt, refusedAt, paused Instant // refusedAt is when that request left; paused is the end of Retry-After
	resumedAt                    Instant
	stalls                       int
	lasted                       time.Duration // the length of the last stall

	// Since the last stall ended.
	served, refused int
	took            time.Duration
	// The same over all stalls, with each earlier one counting about a third as much.
	calls, time float64

	gap  time.Duration // between requests at the measured rate; zero if none is measured
	best time.Duration // the shortest gap, slowly forgotten

	next, lastSent Instant
	trip           time.Duration // the shortest round trip of a request that was served
}

// HiddenForecast is what a [Hidden] expects.
type HiddenForecast struct {
	PausedUntil Instant
	Stalled     bool
	LastSent    Instant
	// Next is when the next request can leave, and Gap the time between requests after that.
	Next Instant
	Gap  time.Duration
	Trip time.Duration // the shortest round trip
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
	return HiddenForecast{PausedUntil: h.paused, Stalled: h.stalled, LastSent: h.lastSent, Next: h.due(), Gap: h.spacing(), Trip: h.trip}
}

// Forgotten reports whether the limit has been idle for so long that nothing is known of it.
func (h *Hidden) Forgotten(now Instant) bool {
	return now > max(h.lastSent, h.paused, h.due())+hiddenMemory
}

func (h *Hidden) due() Instant {
	switch {
	case !h.stalled:
		return h.next
	case h.paused > h.refusedAt: // Retry-After is believed, but less so as the stall goes on
		return max(h.paused, h.refusedAt+(h.refusedAt-h.stalledAt)/3)
	}
	// The first probe waits for one turn. With no rate yet, it waits longer the larger the burst
	// was that must come back. Each later probe doubles the stall, so a long one costs few refusals.
	first := cmp.Or(h.gap*9/8, time.Duration(min(h.served+1, 75))*20*time.Millisecond)
	return h.refusedAt + max(h.refusedAt-h.stalledAt, first, h.lasted/6)
}

// spacing starts a little slower than the measured rate. It speeds up as successes pay for the
// last stall: slowly at first, and then ever faster, so that a rate that is far too low does not last.
// The price covers the stall's refusals and the turns that it may have wasted. It is low while the
// rate rests on few calls or few stalls.
func (h *Hidden) spacing() time.Duration {
	wasted := min(h.lasted, time.Second)
	trust := float64(min(max(h.stalls, 1), settledStalls)) / settledStalls
	if h.paused > h.stalledAt { // Retry-After may be a penalty
		wasted, trust = h.lasted, 1
	}
	price := min(float64(refusalPrice*(h.refused+3))+4*float64(wasted)/float64(h.gap+1), max(h.calls, 1)*(3+h.calls/50))
	price *= trust
	paid := float64(h.served) / price
	return scale(h.gap, 1.06/(1+0.03*paid+0.055*paid*paid))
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
	h.lastSent = max(h.lastSent, sent) // it may have left before this limit was split from a route's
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
	h.refusedAt, h.refused = max(h.refusedAt, sent), h.refused+1
	return began
}

// Serve records a request that the server did not refuse.
func (h *Hidden) Serve(sent, ended Instant) {
	h.trip = min(cmp.Or(h.trip, Never), ended-sent)
	if h.stalled && sent >= h.stalledAt {
		h.measure(sent)
		h.stalled, h.resumedAt, h.served, h.took, h.next = false, sent, 0, 0, sent+h.gap
	}
	h.served++
}

func (h *Hidden) measure(resumed Instant) {
	reached := h.spacing()
	h.stalls, h.lasted = h.stalls+1, resumed-h.stalledAt
	if h.stalls == 1 && h.refused == 1 { // a single refusal may be chance
		return
	}
	if h.stalls <= 2 { // the first measure includes the opening burst, so the second replaces it
		h.calls, h.time = 0, 0
	}
	// The server was ready at some time since the last refusal, or in the last second of Retry-After.
	late := max(resumed-max(h.refusedAt, h.paused-time.Second), 0) / 2
	h.calls, h.time = h.calls*0.3+float64(h.served), h.time*0.3+float64(max(h.took-late, 1))
	h.gap = min(time.Duration(h.time/max(h.calls, 1)), widestGap)
	fade := 1.05
	if reached > 0 && h.lasted < max(4*h.gap, 1500*time.Millisecond)+2*h.trip {
		// After a short stall the limit may be near the rate that met it, or the refusal a stray one.
		h.gap -= max(h.gap-reached, 0) / 3
		fade = 1.01
	}
	if h.stalls <= 2 {
		h.refused = min(h.refused, 1+int(h.trip/(h.gap+1))) // what a stall will cost once requests are spaced
		return
	}
	// Stray refusals must not drive the rate down and down. Stalls only a few calls apart are not stray.
	h.best = min(h.gap, cmp.Or(scale(h.best, fade+math.Pow(5/max(h.calls, 1), 3)), Never))
	h.gap = min(h.gap, h.best*3/2)
}
