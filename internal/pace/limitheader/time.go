package limitheader

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Forever is where waits saturate. It leaves room to add jitter, or a date.
const Forever = 100 * 365 * 24 * time.Hour

// LongestWindow is a month and a day. A longer Reset or window is not believed, since
// it could stop a client for good.
const LongestWindow = 32 * 24 * time.Hour

// LongWindow is the longest window whose budget is spread. A longer one is a quota.
const LongWindow = 20 * time.Minute

// No window lasts 1e8 seconds (three years) and no clock reads less; 1e11 parts
// epoch seconds from epoch milliseconds in the same way.
const (
	smallestEpochSeconds = 1e8
	smallestEpochMillis  = 1e11
)

// justTurned is how far in the past a Reset may lie and still mean that the window
// has just turned. An older one is not believed.
const justTurned = time.Minute

// Reset is the time from a reply to its limit's reset. Servers round it, so it
// comes with its error: the truth lies between In-Early and In+Late.
type Reset struct {
	Given       bool
	Absolute    bool // the header has a moment, not a wait
	In          time.Duration
	Early, Late time.Duration
}

// Exact returns r for a server that is known not to round absolute times.
func (r Reset) Exact() Reset {
	if !r.Absolute {
		return r
	}
	r.Early -= r.Late
	r.Late = 0
	return r
}

// clock measures absolute times against the reply's Date, so that skew cancels.
type clock struct {
	header http.Header
	local  time.Time
}

// until also returns by how much the wait may be overstated: Date is rounded down.
func (c clock) until(t time.Time) (wait, over time.Duration) {
	now := c.local
	if date := c.header["Date"]; len(date) > 0 {
		if sent, err := http.ParseTime(date[0]); err == nil {
			now, over = sent, time.Second
		}
	}
	return min(t.Sub(now), Forever), over
}

// reset reads a wait or an absolute time. unit is zero unless the header's name has one.
func (c clock) reset(value string, unit time.Duration) Reset {
	var at time.Time
	n, isNumber := number(value)
	wait, isWait := duration(value, unit)
	switch {
	case isWait && (n < smallestEpochSeconds || unit == time.Millisecond && n < smallestEpochMillis):
		return delta(wait)
	case !isNumber:
		var ok bool
		at, ok = date(value)
		if !ok {
			return Reset{}
		}
	case n < smallestEpochMillis:
		at = time.UnixMilli(int64(n * 1000))
	default:
		at = time.UnixMilli(int64(min(n, 1e15)))
	}
	r := Reset{Given: true, Absolute: true}
	r.In, r.Early = c.until(at)
	if r.In < -justTurned || r.In > LongestWindow {
		return Reset{}
	}
	if r.In < 0 {
		return Reset{Given: true, Late: time.Second}
	}
	if at.Nanosecond() == 0 { // whole seconds may have been rounded either way
		r.Early += time.Second
		r.Late = time.Second
	}
	return r
}

func delta(d time.Duration) Reset {
	if d > LongestWindow {
		return Reset{}
	}
	if d%time.Second != 0 {
		return Reset{Given: true, In: d}
	}
	return Reset{Given: true, In: d, Early: min(d, time.Second), Late: time.Second} // whole seconds may have been rounded either way
}

// retryAfter is not above zero for a hint that is zero, negative, past or malformed.
func (c clock) retryAfter(value string, unit time.Duration) time.Duration {
	if wait, ok := duration(value, unit); ok {
		return wait
	}
	if at, ok := date(value); ok {
		wait, _ := c.until(at)
		return wait
	}
	return 0
}

// interval reads a length of time, or a period such as "minute". It is zero if malformed.
func interval(value string, unit time.Duration) time.Duration {
	if role, length := meaning(value); role == periodRole {
		return length
	}
	length, _ := duration(value, unit)
	return length
}

// duration reads a number of units, which are seconds by default, or a value with
// units of its own, such as "2m59.56s".
func duration(value string, unit time.Duration) (time.Duration, bool) {
	if n, ok := number(value); ok {
		nanoseconds := n * float64(cmp.Or(unit, time.Second))
		return time.Duration(math.Round(min(nanoseconds, float64(Forever)))), true
	}
	if value == "" || !isDigits(value[:1]) || !strings.ContainsAny(value[len(value)-1:], "smh") {
		return 0, false
	}
	d, err := time.ParseDuration(value)
	return min(d, Forever), err == nil
}

// number accepts plain decimals only, not ParseFloat's signs, exponents and NaN.
func number(s string) (float64, bool) {
	for i := range len(s) {
		if (s[i] < '0' || s[i] > '9') && s[i] != '.' {
			return 0, false
		}
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil || n > 0 // an overflow is +Inf, and saturates
}

func seconds(n float64) time.Duration {
	return time.Duration(min(n, Forever.Seconds()) * float64(time.Second))
}

func date(s string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339Nano, s)
	if err != nil {
		t, err = http.ParseTime(s)
	}
	return t, err == nil
}
