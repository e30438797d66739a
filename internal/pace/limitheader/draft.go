package limitheader

import (
	"cmp"
	"strings"
	"time"
)

// draft gathers the headers of one limit. They come in any order, so what follows
// from several of them is worked out at the end.
type draft struct {
	Observation
	used       int // or Absent
	bare       int // the number of a header with no quantity word, or Absent
	unknown    int // the same, where it may not be a limit at all
	fill       int // calls that come back in each interval, or Absent
	interval   time.Duration
	resetAfter Reset
}

func newDraft(name string) draft {
	return draft{
		Observation: Observation{Name: name, Limit: Absent, Remaining: Absent},
		used:        Absent,
		bare:        Absent,
		unknown:     Absent,
		fill:        Absent,
	}
}

// read takes one value of hd.
func (d *draft) read(hd header, value string, c clock) {
	switch hd.field {
	case resetField:
		d.Reset = cmp.Or(c.reset(value, hd.unit), d.Reset)
	case resetAfterField:
		d.resetAfter = cmp.Or(c.reset(value, hd.unit), d.resetAfter)
	case intervalField:
		d.interval = cmp.Or(interval(value, hd.unit), d.interval)
	case fillField:
		setCount(&d.fill, count(value))
	case labelField:
		d.Label = label(value)
	case unknownField:
		setCount(&d.unknown, count(value))
	default:
		d.readCount(hd.field, value)
	}
}

// readCount reads "32", "32/40" (32 of 40) or "32:10" (32 in 10 seconds).
func (d *draft) readCount(f field, value string) {
	if part, whole, ok := strings.Cut(value, "/"); ok {
		if count(part) == Absent || count(part) > count(whole) {
			return
		}
		d.Limit, value = count(whole), part
		if f != remainingField {
			f = usedField
		}
	} else if calls, window, ok := strings.Cut(value, ":"); ok {
		if !isDigits(window) {
			return
		}
		d.interval, value = interval(window, time.Second), calls
	}
	switch f {
	case limitField:
		setCount(&d.Limit, count(value))
	case remainingField:
		setCount(&d.Remaining, count(value))
	case usedField:
		setCount(&d.used, count(value))
	default:
		setCount(&d.bare, count(value))
	}
}

// setCount keeps a malformed value from replacing one that another header gave.
func setCount(to *int, n int) {
	if n != Absent {
		*to = n
	}
}

// deriveCounts works out a Limit or a Remaining that no header gave by that word.
func (d *draft) deriveCounts() {
	if d.Limit == Absent {
		d.Limit = d.bare
	}
	// X-RateLimit-Search is a Limit if X-RateLimit-Search-Remaining is there too.
	// X-RateLimit-Cost is the price of this call even then.
	if d.Limit == Absent && (d.Remaining != Absent || d.used != Absent) && d.Name != "cost" {
		d.Limit = d.unknown
	}
	switch {
	case d.used == Absent:
	case d.Remaining == Absent && d.Limit != Absent:
		d.Remaining = max(d.Limit-d.used, 0)
	case d.Limit == Absent && d.Remaining > 0: // at zero, refused calls may have swollen used
		d.Limit = clampCount(int64(d.used) + int64(d.Remaining))
	}
}

func (d *draft) hasCount() bool { return d.Limit != Absent || d.Remaining != Absent }

// borrow takes what d lacks from the headers that name no limit, unless d names its own period.
func (d *draft) borrow(unnamed *draft) {
	if windowOf(d.Name) != 0 {
		return
	}
	d.Reset = cmp.Or(d.Reset, unnamed.resetAfter, unnamed.Reset)
	d.interval = cmp.Or(d.interval, unnamed.interval)
	d.Label = cmp.Or(d.Label, unnamed.Label)
}

func (d *draft) observation() Observation {
	o := d.Observation
	o.Reset = cmp.Or(d.resetAfter, o.Reset) // a wait is free of clock error
	o.Weighted = isWeighted(o.Name)
	window := d.interval
	if d.fill != Absent { // the interval is that of a top-up, and the window is the time to fill up
		window = 0
		if d.fill > 0 && o.Limit > 0 {
			window = seconds(d.interval.Seconds() * float64(o.Limit) / float64(d.fill))
		}
	}
	o.Window = cmp.Or(o.Window, min(window, LongestWindow))
	return o
}
