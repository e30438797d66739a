// Package limitheader turns a reply's headers into what they say about rate
// limits. It is pure, and it skips whatever is malformed: a bad header never
// fails a call.
package limitheader

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Absent stands for a count that the headers did not give.
const Absent = -1

// What a reply can make the parser do is bounded: more is malformed.
const (
	MostLimits = 32
	mostFields = 3 * MostLimits
	mostBytes  = 2 << 10 // in one field, with its name
)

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

// Parse reads h, which arrived at now. The report's Limits are appended to
// buf[:0], so that a caller can keep them off the heap.
func Parse(h http.Header, now time.Time, custom []Names, buf []Observation) Report {
	p := parser{clock: clock{header: h, local: now}, Report: Report{Limits: buf[:0]}}
	// Two limiters may each write plain headers, one with an X- and one without.
	own, legacy := h["Ratelimit-Limit"], h["X-Ratelimit-Limit"]
	p.twoPlain = own != nil && legacy != nil && firstCount(own) != firstCount(legacy)
	for _, key := range slices.Backward(candidates(h, custom, make([]string, 0, 8))) { // so the standard names win
		p.read(key, bounded(key, h[key]), custom)
	}
	if age := h["Age"]; len(age) > 0 && count(age[0]) > 0 {
		p.Limits = p.Limits[:0] // a cached reply describes the past
		return p.Report
	}
	p.readCombined(bounded("", h["Ratelimit"]))
	p.Limits = slices.DeleteFunc(p.Limits, func(o Observation) bool {
		return o.Limit == Absent && o.Remaining == Absent
	})
	p.readPolicies(bounded("", h["Ratelimit-Policy"]))
	p.readPolicies(bounded("", h["X-Ratelimit-Policy"]))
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
	twoPlain       bool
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
	if suffix, ok := cutPrefixFold(key, "retry-after"); ok {
		p.readRetryAfter(strings.ToLower(strings.TrimPrefix(suffix, "-")), lines)
	} else if name, f := splitName(key); f != noField {
		if name == "" && p.twoPlain && key[0] == 'X' {
			name = "x-ratelimit"
		}
		p.readValues(name, f, lines)
	}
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
	if len(p.Limits) == MostLimits {
		return &Observation{} // which nobody reads
	}
	p.Limits = append(p.Limits, Observation{Name: name, Limit: Absent, Remaining: Absent})
	return &p.Limits[len(p.Limits)-1]
}
