package ledger

import (
	"math"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// Sound reports whether a ledger with these requests in flight could have reached this
// state by now. A damaged value from a store might otherwise hold up every process for good.
func (l *Ledger) Sound(now Instant, inFlight []Ticket) bool {
	if len(l.Buckets) == 0 || l.Buckets[0].Name != KeyBucket || l.Buckets[0].Route {
		return false
	}
	latest := now + time.Minute // a store's clock may be set back a little
	for _, b := range l.Buckets {
		covered := 0
		for _, t := range inFlight {
			if !within(0, latest, t.Sent) {
				return false
			}
			if b.Covers(t.Routes) {
				covered++
			}
		}
		if b.InFlight != covered || !b.sound(latest) {
			return false
		}
	}
	return true
}

func (b *Bucket) sound(latest Instant) bool {
	const longest = limitheader.LongestWindow + time.Minute
	return within(0, latest, b.LastSent, b.LastEnd, b.ReadAt, b.FullAt, b.Since, b.Period, b.SeenAt) &&
		within(0, latest+longest, b.Reset.Earliest, b.Reset.Latest, b.QuotaUntil, b.PausedUntil) &&
		within(0, longest, b.Stated, b.Longest, b.Within, b.Latency) &&
		within(0, math.MaxInt32, b.Limit, b.Unheard, b.Foreign, b.Inherited, b.Peak, b.Earlier) &&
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

func within[T int | time.Duration](least, most T, values ...T) bool {
	return least <= slices.Min(values) && slices.Max(values) <= most
}
