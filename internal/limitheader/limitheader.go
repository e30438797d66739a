// Package limitheader turns a reply's headers into what they say about rate
// limits. It is pure, and it skips whatever is malformed: a bad header never
// fails a call.
package limitheader

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Absent stands for a count that the headers did not give.
const Absent = -1

// Observation is what one reply said about one limit.
type Observation struct {
	Name      string // empty for the plain headers
	Joined    bool   // a later value of a comma-joined header, named by its position
	Limit     int    // or Absent
	Remaining int    // after this request, or Absent
	Reset     Reset
	Window    time.Duration // zero unless a policy or the name states it
}

// Report is all that one reply said.
type Report struct {
	Limits     []Observation
	RetryAfter time.Duration // the largest usable hint, or zero
	RetryName  string        // the limit that the hint's header name points at, if any
}

// Names are a vendor's own header names for one limit.
type Names struct {
	Name                    string
	Limit, Remaining, Reset string
	Window                  time.Duration
}

type field int

const (
	noField field = iota
	limitField
	resetField
	remainingField
)

// Parse reads h, which arrived at now. The report's Limits are appended to
// buf[:0], so that a caller can keep them off the heap.
func Parse(h http.Header, now time.Time, custom []Names, buf []Observation) Report {
	p := parser{clock: clock{header: h, local: now}, Report: Report{Limits: buf[:0]}}
	for key, lines := range h {
		p.read(key, lines, custom)
	}
	if age := h["Age"]; len(age) > 0 && count(age[0]) > 0 {
		p.Limits = p.Limits[:0] // a cached reply describes the past
		return p.Report
	}
	p.readCombined(h["Ratelimit"])
	p.Limits = slices.DeleteFunc(p.Limits, func(o Observation) bool {
		return o.Limit == Absent && o.Remaining == Absent
	})
	p.readPolicies(h["Ratelimit-Policy"])
	p.readPolicies(h["X-Ratelimit-Policy"])
	p.readPolicies(p.inlinePolicies)
	for i := range p.Limits {
		// A name is only a label, so a Reset outranks it, except that a day's last
		// minutes would look like a short window.
		if o := &p.Limits[i]; o.Window == 0 && (!o.Reset.Given || windowOf(o.Name) >= time.Hour) {
			o.Window = windowOf(o.Name)
		}
	}
	slices.SortFunc(p.Limits, func(a, b Observation) int { return cmp.Compare(a.Name, b.Name) })
	return p.Report
}

type parser struct {
	Report
	clock          clock
	inlinePolicies []string
}

func (p *parser) read(key string, lines []string, custom []Names) {
	for _, names := range custom {
		if f := names.field(key); f != noField {
			p.observation(names.Name).Window = names.Window
			p.readValues(names.Name, f, lines)
			return
		}
	}
	if key == "" || key[0] != 'R' && key[0] != 'X' { // net/http capitalises names
		return
	}
	if suffix, ok := cutPrefixFold(key, "retry-after"); ok {
		p.readRetryAfter(strings.ToLower(strings.TrimPrefix(suffix, "-")), lines)
	} else if name, f := splitName(key); f != noField {
		p.readValues(name, f, lines)
	}
}

func (n Names) field(key string) field {
	switch {
	case strings.EqualFold(key, n.Limit):
		return limitField
	case strings.EqualFold(key, n.Remaining):
		return remainingField
	case strings.EqualFold(key, n.Reset):
		return resetField
	}
	return noField
}

// splitName takes a name such as X-RateLimit-Remaining-Minute apart.
func splitName(key string) (name string, f field) {
	switch strings.TrimPrefix(key, "X-") { // the usual ones, quickly
	case "Ratelimit-Limit":
		return "", limitField
	case "Ratelimit-Remaining":
		return "", remainingField
	case "Ratelimit-Reset":
		return "", resetField
	case "Ratelimit-Policy":
		return "", noField
	}
	key, _ = cutPrefixFold(key, "x-")
	rest, ok := cutPrefixFold(key, "ratelimit-")
	if !ok {
		rest, ok = cutPrefixFold(key, "rate-limit-")
	}
	if !ok {
		if rest, ok = cutPrefixFold(key, "burstlimit-"); !ok {
			return "", noField
		}
		name = "burst"
	}
	for word := range strings.SplitSeq(rest, "-") {
		// The strongest word wins: "Limit-Remaining" is a Remaining.
		switch {
		case strings.EqualFold(word, "limit"):
			f = max(f, limitField)
		case strings.EqualFold(word, "remaining"):
			f = max(f, remainingField)
		case strings.EqualFold(word, "reset"):
			f = max(f, resetField)
		case name == "":
			name = strings.ToLower(word)
		default:
			name += "-" + strings.ToLower(word)
		}
	}
	return name, f
}

// readValues spreads a repeated or comma-joined header over as many limits.
func (p *parser) readValues(name string, f field, lines []string) {
	position := 0
	for value := range values(lines) {
		bare, params, hasParams := strings.Cut(value, ";")
		if hasParams && f == limitField && strings.Contains(params, "w=") {
			if p.inlinePolicies = append(p.inlinePolicies, value); position > 0 {
				continue
			}
		}
		position++
		switch o := p.observationAt(name, position); f {
		case limitField:
			o.Limit = count(bare)
		case remainingField:
			o.Remaining = count(bare)
		default:
			o.Reset = p.clock.reset(bare)
		}
	}
}

func (p *parser) readRetryAfter(name string, lines []string) {
	perSecond := time.Duration(1)
	if name == "ms" { // a unit, not a limit's name
		name, perSecond = "", 1000
	}
	for value := range values(lines) {
		if wait := p.clock.retryAfter(value) / perSecond; wait > p.RetryAfter {
			p.RetryAfter, p.RetryName = wait, name
		}
	}
}

func (p *parser) observationAt(name string, position int) *Observation {
	if position == 1 {
		return p.observation(name)
	}
	o := p.observation(name + "#" + strconv.Itoa(position))
	o.Joined = true
	return o
}

func (p *parser) observation(name string) *Observation {
	for i := range p.Limits {
		if p.Limits[i].Name == name {
			return &p.Limits[i]
		}
	}
	p.Limits = append(p.Limits, Observation{Name: name, Limit: Absent, Remaining: Absent})
	return &p.Limits[len(p.Limits)-1]
}

// windowOf returns the window that a limit's name implies, or zero.
func windowOf(name string) time.Duration {
	switch name {
	case "second":
		return time.Second
	case "minute":
		return time.Minute
	case "hour", "hourly":
		return time.Hour
	case "day", "daily":
		return 24 * time.Hour
	}
	return 0
}

// values yields each value of a header that may be repeated, comma-joined or both.
func values(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for line != "" {
				var value string
				if value, line = nextValue(line); !yield(value) {
					return
				}
			}
		}
	}
}

// nextValue cuts at the first comma, unless it follows an HTTP date's weekday.
func nextValue(line string) (value, rest string) {
	value, rest, _ = strings.Cut(line, ",")
	if word := strings.TrimSpace(value); rest != "" && isWeekday(word) {
		date, after, _ := strings.Cut(rest, ",")
		return word + "," + strings.TrimRight(date, " \t"), after
	}
	return strings.TrimSpace(value), rest
}

func isWeekday(word string) bool {
	_, shortErr := time.Parse("Mon", word)
	_, longErr := time.Parse("Monday", word)
	return shortErr == nil || longErr == nil
}

func count(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil {
		return Absent
	}
	return clampCount(int64(n))
}

// clampCount keeps sums of counts within an int on every platform.
func clampCount(n int64) int {
	if n < 0 {
		return Absent
	}
	return int(min(n, 1<<30))
}

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) < len(prefix) || !strings.EqualFold(s[:len(prefix)], prefix) {
		return s, false
	}
	return s[len(prefix):], true
}
