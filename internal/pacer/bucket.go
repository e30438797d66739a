package pacer

import (
	"cmp"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

const (
	// assumedWindow serves where nothing tells how long a window is.
	assumedWindow = time.Minute
	// LongWindow is the longest window that is paced. A longer one is a quota: reported and enforced, never spread.
	LongWindow = 10 * time.Minute
	// blindGrowth is how many more may be in flight for each success that shows no limit.
	blindGrowth = 8
	// unbounded is more requests than can be in flight.
	unbounded = 1 << 30
)

// Refill is how a bucket's tokens come back.
type Refill int

// The values are stored, so their order is fixed.
const (
	Unknown Refill = iota
	Fixed          // all at once, at Reset
	Rolling        // each one a window after it was spent
)

// bucket is what is known about one limit.
type bucket struct {
	Name   string        `json:"name"`
	Route  bool          `json:"route,omitempty"`  // applies only to the calls that name it
	Preset bool          `json:"preset,omitempty"` // Limit was configured, so it is never forgotten
	ByUser bool          `json:"byUser,omitempty"`
	Limit  int           `json:"limit,omitempty"`  // zero while none is known
	Refill Refill        `json:"refill,omitempty"` // by profile
	Stated time.Duration `json:"stated,omitempty"` // the window, by profile or policy header

	// Our own requests.
	InFlight int      `json:"inFlight,omitempty"`
	LastSent Instant  `json:"lastSent,omitempty"`
	LastEnd  Instant  `json:"lastEnd,omitempty"`
	Spent    spendLog `json:"spent,omitzero"`
	Urgent   spendLog `json:"urgent,omitzero"`   // those of Spent that were urgent
	Blind    []uint64 `json:"blind,omitempty"`   // ticks at which requests ended without headers
	Unheard  int      `json:"unheard,omitempty"` // how many may be in flight beside a probe

	// What the server said.
	Readings []reading     `json:"readings,omitempty"` // not yet superseded, lowest first
	ReadAt   Instant       `json:"readAt,omitempty"`
	Reset    span          `json:"reset,omitzero"`
	Longest  time.Duration `json:"longest,omitempty"` // the longest Reset seen
	Seen     Refill        `json:"seen,omitempty"`    // the kind of window that the replies suggest
	Joined   bool          `json:"joined,omitempty"`  // the key was busy at first, and no Reset has shown a whole window yet
	FullAt   Instant       `json:"fullAt,omitempty"`  // of the reading before the last complete refill
	Within   time.Duration `json:"within,omitempty"`  // with no Reset, the most that a window can last
	Latency  time.Duration `json:"latency,omitempty"`
	Crowd    crowd         `json:"crowd,omitzero"`

	PausedUntil Instant `json:"pausedUntil,omitempty"` // after a refusal
	QuotaUntil  Instant `json:"quotaUntil,omitempty"`  // after a quota's refusal
}

// reading is one reply's Remaining, less the requests that ended without
// headers and that it may not include.
type reading struct {
	Tick      uint64 `json:"tick"`
	Remaining int    `json:"remaining"`
}

// span brackets a moment that the server reported with rounding.
type span struct {
	Earliest Instant `json:"earliest"`
	Latest   Instant `json:"latest"`
	Inferred bool    `json:"inferred,omitempty"` // from a rise in Remaining, and so perhaps wrong
}

func (s span) known() bool { return s.Latest != 0 }

func (s span) passed(now Instant) bool { return s.known() && now >= s.Latest }

func (b *bucket) refill() Refill { return cmp.Or(b.Refill, b.Seen) }

func (b *bucket) long() bool { return b.window() > LongWindow }

func (b *bucket) heard() bool { return len(b.Readings) > 0 }

// onlyConfigured reports whether our own count is all there is to go by.
func (b *bucket) onlyConfigured() bool { return b.Preset && b.Limit > 0 && !b.heard() }

// believed is the lowest Remaining among the replies not yet superseded.
func (b *bucket) believed() int {
	if !b.heard() {
		return 0
	}
	return b.Readings[0].Remaining
}

// fresh reports whether the believed Remaining still describes the present window.
func (b *bucket) fresh(now Instant) bool {
	return b.heard() && !b.Reset.passed(now) && now < b.ReadAt+b.window()
}

// own counts our requests that ended within the last window.
func (b *bucket) own(now Instant) int { return b.Spent.since(now - b.window()) }

// spend records that a request which the server counted has ended.
func (b *bucket) spend(now Instant, t Ticket) {
	if b.long() && !b.onlyConfigured() {
		return
	}
	b.Spent.add(now, b.window())
	if t.Urgent {
		b.Urgent.add(now, b.window())
	}
}

// miss records a request that ended with no word about this bucket.
func (b *bucket) miss(tick uint64, succeeded bool) {
	switch {
	case succeeded && b.Limit > 0:
		b.Unheard = unbounded // our own count protects it, and probing tells nothing
	case succeeded:
		b.Unheard = min(b.Unheard+blindGrowth, unbounded)
	default:
		b.Unheard = min(b.Unheard+1, unbounded)
	}
	for i := range b.Readings {
		b.Readings[i].Remaining = max(b.Readings[i].Remaining-1, -1)
	}
	if b.InFlight > 0 && len(b.Blind) < b.Limit {
		b.Blind = append(b.Blind, tick)
	}
}

// observe takes in the headers of the reply to t, which arrived at tick.
func (b *bucket) observe(now Instant, tick uint64, t Ticket, o limitheader.Observation) {
	b.learnLimit(o)
	var reset span
	if o.Reset.Given && (o.Reset.In <= LongWindow || b.Stated == 0 || b.long()) {
		reset = span{Earliest: t.Sent + o.Reset.In - o.Reset.Early, Latest: now + o.Reset.In + o.Reset.Late}
	}
	if reset.known() && reset.Latest < b.Reset.Earliest && t.Sent < b.ReadAt {
		return // a straggler from an earlier window
	}
	b.learnWindow(now, t, o, reset)
	b.learnRefill(now, t, o.Remaining)
	if b.refill() == Fixed && !reset.known() {
		reset = b.inferReset(now, t, o.Remaining)
	}
	if b.Reset.known() && reset.Earliest > b.Reset.Latest {
		b.Readings = b.Readings[:0]
	}
	b.Crowd.turn(now, b.ReadAt, b.window())
	b.narrowReset(now, t, reset)
	b.believe(tick, t, o.Remaining)
	b.ReadAt, b.Unheard = now, 0
	b.Latency = max(now-t.Sent, b.Latency-b.Latency/8)
	if !b.long() {
		b.countOthers(now)
	}
}

func (b *bucket) learnLimit(o limitheader.Observation) {
	if o.Limit == limitheader.Absent {
		b.Limit = max(b.Limit, o.Remaining+1)
	} else if limit := max(o.Limit, 1); limit != b.Limit {
		b.Limit, b.Crowd, b.Seen, b.Readings = limit, crowd{}, Unknown, b.Readings[:0]
		if o.Reset.Given {
			b.Longest = 0 // another limit may have another window
		}
	}
	if o.Window > 0 {
		b.Stated = o.Window
	}
}

// narrowReset keeps the tightest bracket that the replies of one window allow.
func (b *bucket) narrowReset(now Instant, t Ticket, reset span) {
	sameWindow := now < b.Reset.Earliest || b.Refill == Fixed && reset.Latest < b.Reset.Latest+b.window()/2
	switch {
	case !b.Reset.known() || !reset.known():
	case t.Sent < b.ReadAt && b.Refill != Fixed: // either reply may be the newer
		reset.Earliest, reset.Latest = max(reset.Earliest, b.Reset.Earliest), max(reset.Latest, b.Reset.Latest)
	case sameWindow && reset.Earliest <= b.Reset.Latest && reset.Latest >= b.Reset.Earliest:
		reset.Earliest, reset.Latest = max(reset.Earliest, b.Reset.Earliest), min(reset.Latest, b.Reset.Latest)
	}
	b.Reset = reset
}

// believe adds a reading. It supersedes those that had arrived before its
// request left, and makes any that is no lower irrelevant.
func (b *bucket) believe(tick uint64, t Ticket, remaining int) {
	before, _ := slices.BinarySearch(b.Blind, t.Tick)
	remaining = max(remaining-(len(b.Blind)-before), -1)
	b.Readings = slices.DeleteFunc(b.Readings, func(r reading) bool {
		return r.Tick < t.Tick || r.Remaining >= remaining
	})
	b.Readings = append(b.Readings, reading{Tick: tick, Remaining: remaining})
}

// pause stops the bucket after a refusal, which also shows that nothing is left.
func (b *bucket) pause(now Instant, tick uint64, wait time.Duration) {
	b.PausedUntil = max(b.PausedUntil, now+wait)
	b.Unheard, b.Within = 0, 0
	if b.Limit == 0 || b.long() {
		return
	}
	b.Crowd.note(now, max(b.believed(), 1)) // someone else took what we counted on
	b.Readings = append(b.Readings[:0], reading{Tick: tick})
	b.ReadAt = now
	b.Reset = span{Earliest: b.PausedUntil, Latest: b.PausedUntil}
}
