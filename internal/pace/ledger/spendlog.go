package ledger

import (
	"slices"
	"sort"
	"time"
)

// Instant is a point in time, as the time since the Unix epoch. Zero is "never".
type Instant = time.Duration

// A log merges the spends within one two-hundredth of a window, which bounds
// its size whatever the limit is.
const slotsPerWindow = 200

// shortestSlot keeps the log of a very short window shorter still, since a store moves it often.
const shortestSlot = 50 * time.Millisecond

// SpendLog records when our own requests ended, oldest first.
type SpendLog struct {
	Dropped int // spends older than the first entry
	Entries []Spend
}

// Spend is one slot of a SpendLog.
type Spend struct {
	At    Instant // of the slot's last spend, so that no token is counted back early
	Total int     // this slot's spends and all before it
}

func (l *SpendLog) add(now Instant, window time.Duration) {
	entry := Spend{At: now, Total: l.totalBefore(len(l.Entries)) + 1}
	slot := max(window/slotsPerWindow, shortestSlot)
	if n := len(l.Entries); n > 0 && l.Entries[n-1].At/slot >= now/slot {
		entry.At = max(now, l.Entries[n-1].At)
		l.Entries[n-1] = entry
		return
	}
	if old := l.firstAfter(now - 2*window); old > len(l.Entries)/4 {
		l.Dropped = l.totalBefore(old)
		l.Entries = slices.Delete(l.Entries, 0, old)
	}
	l.Entries = append(l.Entries, entry)
}

// since counts the spends after t.
func (l *SpendLog) since(t Instant) int {
	return l.totalBefore(len(l.Entries)) - l.totalBefore(l.firstAfter(t))
}

// nthAfter returns when the n-th spend after t ended, counting from 1.
func (l *SpendLog) nthAfter(t Instant, n int) (Instant, bool) {
	want := l.totalBefore(l.firstAfter(t)) + n
	i := sort.Search(len(l.Entries), func(i int) bool { return l.Entries[i].Total >= want })
	if i == len(l.Entries) {
		return 0, false
	}
	return l.Entries[i].At, true
}

func (l *SpendLog) firstAfter(t Instant) int {
	return sort.Search(len(l.Entries), func(i int) bool { return l.Entries[i].At > t })
}

func (l *SpendLog) totalBefore(i int) int {
	if i == 0 {
		return l.Dropped
	}
	return l.Entries[i-1].Total
}
