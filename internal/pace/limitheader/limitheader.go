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
	mostLabel  = 64      // bytes; a longer Label is cut
)

// Observation is what one reply said about one limit.
type Observation struct {
	Name      string // empty for the plain headers
	Joined    bool   // a later value of a comma-joined header, named by its position
	Limit     int    // or Absent
	Remaining int    // after this request, or Absent
	Reset     Reset
	Window    time.Duration // zero unless a policy, an interval or the name states it

	// Label is what the reply calls this counter, apart from the header's name: the IETF
	// partition key in base64, or the value of a -Resource, -Bucket or -Name header.
	// It has at most 64 bytes.
	Label string
	// PerRoute is set for a limit that may be one route's own: one that an IETF list
	// item names, unless the name is a period such as "daily".
	PerRoute bool
	// Tier is set for plain headers that the caller has named after the request's tier.
	Tier bool
	// Weighted is set if the name says that the limit counts tokens, points or the like, not calls.
	Weighted bool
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
	headers := limitHeaders(h, custom, make([]header, 0, 16))
	p.readRetryAfter(h, headers)
	if age := h["Age"]; len(age) > 0 && count(age[0]) > 0 {
		return p.Report // a cached reply describes the past
	}
	twoPlain := hasTwoPlainLimits(h)
	for _, hd := range slices.Backward(headers) { // so the standard names win
		if hd.field == retryField {
			continue
		}
		if twoPlain && hd.name == "" && strings.HasPrefix(hd.key, "X-Rate") {
			hd.name = "x-ratelimit"
		}
		p.readValues(hd, bounded(hd.key, h[hd.key]))
	}
	p.readCombined(bounded("", h["Ratelimit"]))
	p.finishDrafts()
	p.readPolicies(bounded("", h["Ratelimit-Policy"]))
	p.readPolicies(bounded("", h["X-Ratelimit-Policy"]))
	p.readPolicies(p.inlinePolicies)
	for i := range p.Limits {
		// A name is only a label, so a Reset outranks it, except that a day's last
		// minutes would look like a short window.
		if o := &p.Limits[i]; o.Window == 0 && !o.Joined && (!o.Reset.Given || windowOf(o.Name) >= time.Hour) {
			o.Window = windowOf(o.Name)
		}
	}
	slices.SortFunc(p.Limits, func(a, b Observation) int { return cmp.Compare(a.Name, b.Name) })
	return p.Report
}

// hasTwoPlainLimits reports whether two limiters each wrote plain headers, one with
// an X- and one without.
func hasTwoPlainLimits(h http.Header) bool {
	own := h["Ratelimit-Limit"]
	if own == nil {
		return false
	}
	for _, key := range [...]string{"X-Ratelimit-Limit", "X-Rate-Limit-Limit", "X-Rate-Limit"} {
		if legacy := h[key]; len(legacy) > 0 {
			// A rate such as 6.67 is rounded up in one header and cut off by count in the other.
			roundedUp := strings.Contains(legacy[0], ".") && firstCount(own) == firstCount(legacy)+1
			return firstCount(own) != firstCount(legacy) && !roundedUp
		}
	}
	return false
}

type parser struct {
	Report
	clock          clock
	inlinePolicies []string
	drafts         [MostLimits]draft // an array, to stay off the heap
	draftCount     int
}

// readValues spreads a repeated or comma-joined header over as many limits.
func (p *parser) readValues(hd header, lines []string) {
	position := 0
	for value := range values(lines) {
		bare, params, hasParams := strings.Cut(value, ";")
		if hasParams && hd.field == limitField && strings.Contains(params, "w=") {
			p.inlinePolicies = append(p.inlinePolicies, value)
			if position > 0 {
				continue
			}
		}
		position++
		d := p.draftAt(hd.name, position)
		if position == 1 && hd.window != 0 {
			d.Window = hd.window
		}
		d.read(hd, bare, p.clock)
	}
}

// readRetryAfter takes the longest wait. Where one limit's wait comes both in seconds
// and in a finer unit, the seconds are a rounded copy and are passed over.
func (p *parser) readRetryAfter(h http.Header, headers []header) {
	var coarse, fine Report
	for _, hd := range slices.Backward(headers) {
		if hd.field != retryField {
			continue
		}
		longest := &coarse
		if hd.unit == time.Millisecond {
			longest = &fine
		}
		for value := range values(bounded(hd.key, h[hd.key])) {
			if wait := p.clock.retryAfter(value, hd.unit); wait > longest.RetryAfter {
				longest.RetryAfter, longest.RetryName = wait, hd.name
			}
		}
	}
	if fine.RetryAfter > coarse.RetryAfter || fine.RetryAfter > 0 && fine.RetryName == coarse.RetryName {
		p.RetryAfter, p.RetryName = fine.RetryAfter, fine.RetryName
	} else {
		p.RetryAfter, p.RetryName = coarse.RetryAfter, coarse.RetryName
	}
}

// finishDrafts turns the drafts that have a count into the report's Limits.
func (p *parser) finishDrafts() {
	drafts := p.drafts[:p.draftCount]
	var spare *draft // headers that name no limit and have no count of their own
	for i := range drafts {
		d := &drafts[i]
		d.deriveCounts()
		if d.Name == "" && !d.hasCount() {
			spare = d
		}
	}
	for i := range drafts {
		d := &drafts[i]
		if !d.hasCount() {
			continue
		}
		if spare != nil && !d.Joined {
			d.borrow(spare)
		}
		p.Limits = append(p.Limits, d.observation())
	}
}

func (p *parser) draftAt(name string, position int) *draft {
	if position == 1 {
		return p.draft(name)
	}
	d := p.draft(name + "#" + strconv.Itoa(position))
	d.Joined = true
	return d
}

func (p *parser) draft(name string) *draft {
	for i := range p.draftCount {
		if p.drafts[i].Name == name {
			return &p.drafts[i]
		}
	}
	if p.draftCount == MostLimits {
		return &draft{} // which nobody reads
	}
	d := &p.drafts[p.draftCount]
	*d = newDraft(name)
	p.draftCount++
	return d
}
