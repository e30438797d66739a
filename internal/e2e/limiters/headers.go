package limiters

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func (r Rounding) round(d time.Duration) time.Duration {
	switch r {
	case Up:
		return (d + time.Second - 1).Truncate(time.Second)
	case Down:
		return d.Truncate(time.Second)
	case Nearest:
		return d.Round(time.Second)
	}
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}

// reading is what a reply says of one limit.
type reading struct {
	name             string // empty for the main limit
	limit, remaining int
	reset            string
	window           int // seconds, for a policy header
}

func (s *server) read(l *Limit, now moment) reading {
	size := l.Size
	if l.ShowsRate {
		size = l.Calls
	}
	cost := max(s.Cost, 1)
	return reading{
		limit:     size * cost,
		remaining: l.free(now) * cost,
		reset:     s.resetText(l, now),
		window:    int(Up.round(l.Window * time.Duration(size) / time.Duration(l.Calls)).Seconds()),
	}
}

func (s *server) resetText(l *Limit, now moment) string {
	if s.Dialect == NoReset {
		return ""
	}
	wait := l.untilReset(now)
	at := epoch().Add(s.Rounding.round(now + wait))
	switch {
	case s.Dialect == EpochReset:
		return secondsText(at.UnixMilli())
	case s.Dialect == ISOReset && s.Rounding == Exact:
		return at.Format("2006-01-02T15:04:05.000Z")
	case s.Dialect == ISOReset:
		return at.Format(time.RFC3339)
	}
	return secondsText(s.Rounding.round(wait).Milliseconds())
}

func secondsText(milliseconds int64) string {
	return strconv.FormatFloat(float64(milliseconds)/1000, 'f', -1, 64)
}

// readings returns the limits that a reply mentions. If it shows only the closest, that one is first.
func (s *server) readings(now moment) []reading {
	long := s.read(s.slowest(), now)
	if len(s.Limits) == 1 || s.shows == showsLong {
		return []reading{long}
	}
	short := s.read(&s.Limits[0], now)
	if s.shows == showsBoth {
		short.name = "burst"
	} else if long.remaining <= short.remaining {
		return []reading{long, short}
	}
	return []reading{short, long}
}

func (s *server) describeLimits(h http.Header, now moment) {
	if s.Dialect == NoHeaders {
		return
	}
	readings := s.readings(now)
	first := readings[0]
	switch {
	case s.Dialect == Draft8:
		writeDraft8(h, readings)
	case s.Dialect == Draft7:
		h.Set("Ratelimit", fmt.Sprintf("limit=%d, remaining=%d, reset=%s", first.limit, first.remaining, first.reset))
		writePolicies(h, readings)
	case s.Dialect == Draft6:
		first.write(h, "Ratelimit-")
		writePolicies(h, readings)
	case s.shows == showsClosest:
		first.write(h, "X-Ratelimit-")
	default:
		for _, r := range readings {
			r.write(h, "X-Ratelimit-")
		}
	}
}

func (r reading) write(h http.Header, prefix string) {
	suffix := ""
	if r.name != "" {
		suffix = "-" + r.name
	}
	h.Set(prefix+"Limit"+suffix, strconv.Itoa(r.limit))
	h.Set(prefix+"Remaining"+suffix, strconv.Itoa(r.remaining))
	if r.reset != "" {
		h.Set(prefix+"Reset"+suffix, r.reset)
	}
}

func writePolicies(h http.Header, readings []reading) {
	var policies []string
	for _, r := range readings {
		policies = append(policies, fmt.Sprintf("%d;w=%d", r.limit, r.window))
	}
	h.Set("Ratelimit-Policy", strings.Join(policies, ", "))
}

func writeDraft8(h http.Header, readings []reading) {
	var states, policies []string
	for _, r := range readings {
		name := cmp.Or(r.name, "default")
		states = append(states, fmt.Sprintf("%q;r=%d;t=%s", name, r.remaining, r.reset))
		policies = append(policies, fmt.Sprintf("%q;q=%d;w=%d", name, r.limit, r.window))
	}
	h.Set("Ratelimit", strings.Join(states, ", "))
	h.Set("Ratelimit-Policy", strings.Join(policies, ", "))
}
