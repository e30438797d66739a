package ledger

import (
	"math"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/pace/limitheader"
)

// Sound reports whether a ledger could have reached this state by now. A damaged value from a
// store might otherwise hold up every process for good.
func (l *Ledger) Sound(now Instant) bool {
	if len(l.Buckets) == 0 || len(l.Buckets) > 2*mostBuckets || len(l.Routes) > mostRoutes || l.Buckets[0].Name != KeyBucket {
		return false
	}
	latest := now + time.Minute // requests are booked ahead, and a store's clock may be set back a little
	key := l.Buckets[0]
	return !key.Declared && key.Family == "" && l.Hidden.sound(latest) &&
		!slices.ContainsFunc(l.Buckets, func(b *Bucket) bool { return l.Find(b.Name) != b || !l.soundParting(b) || !b.sound(latest) }) &&
		!slices.ContainsFunc(l.Routes, func(r *Route) bool { return !l.soundRoute(r, latest) })
}

// soundParting rules out a cycle: a bucket is parted at most twice, by route and then by id.
func (l *Ledger) soundParting(b *Bucket) bool {
	for range 3 {
		if b != nil {
			b = l.Find(b.PartedFrom)
		}
	}
	return b == nil
}

func (l *Ledger) soundRoute(r *Route, latest Instant) bool {
	return within(0, latest, r.LastSent) && !slices.ContainsFunc(r.Uses, func(name string) bool { return l.Find(name) == nil })
}

func (h *Hidden) sound(latest Instant) bool {
	return within(0, latest, h.Since, h.RefusedAt, h.LastActive) && within(0, latest+LongWindow, h.Due, h.PausedUntil) &&
		within(0, LongWindow, h.Gap, h.Base, h.Lost) && min(h.Served, h.Rounds) >= 0 && (h.Gap == 0 || h.Patience > 0)
}

func (b *Bucket) sound(latest Instant) bool {
	const longest = limitheader.LongestWindow + time.Minute
	return b.Name != "" && within(0, latest, b.LastSent, b.LastEnd, b.ReadAt, b.FullAt, b.Since, b.Period, b.SeenAt) &&
		within(0, latest+longest, b.Reset.Earliest, b.Reset.Latest, b.QuotaUntil, b.PausedUntil, b.Appointments.Next) &&
		within(0, latest+2*mostPeers*b.window(), b.Due) && within(0, mostPeers, b.Stretch) &&
		within(0, longest, b.Stated, b.Longest, b.Within, b.Latency, b.Fastest, b.Rounding) &&
		within(0, math.MaxInt32, b.Limit, b.Unheard, b.Foreign, b.Inherited, b.Peak, b.Earlier, b.Size, b.Each, b.Divisor, b.Samples) &&
		within(0, mostRejoins, b.Witness.Rejoined) &&
		!slices.ContainsFunc(b.Readings, func(r Reading) bool { return !within(-1, unbounded, r.Remaining) }) &&
		b.Spent.sound(latest) && b.Urgent.sound(latest)
}

func (l *SpendLog) sound(latest Instant) bool {
	before := Spend{Total: l.Dropped}
	for _, entry := range l.Entries {
		if !within(before.At, latest, entry.At) || entry.Total <= before.Total {
			return false
		}
		before = entry
	}
	return l.Dropped >= 0
}

func within[T int | float64 | time.Duration](least, most T, values ...T) bool {
	return least <= slices.Min(values) && slices.Max(values) <= most
}
