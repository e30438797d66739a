package pacer

import (
	"cmp"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/limitheader"
)

// KeyBucket names the bucket that the plain headers describe.
const KeyBucket = "key"

const (
	// A learnt limit that replies stop mentioning is dropped after this many windows.
	forgetWindows = 10
	// A quota is low once no more than a tenth of it is left.
	lowQuotaDivisor = 10
)

// Spec gives a bucket its starting values. Any of them may be zero.
type Spec struct {
	Name   string
	Limit  int
	Window time.Duration
	Refill Refill
	ByUser bool // the user's own limit, which the server may know nothing of
}

// Ledger holds the buckets of one key. Its JSON form is what a Store keeps.
type Ledger struct {
	Tick    uint64    `json:"tick"` // orders events that share an instant
	Buckets []*bucket `json:"buckets"`
}

// Ticket stands for a request that was let go.
type Ticket struct {
	Tick   uint64   `json:"tick"`
	Sent   Instant  `json:"sent"`
	Routes []string `json:"routes,omitempty"`
	Urgent bool     `json:"urgent,omitempty"`
}

// Outcome is how a request ended. The zero Outcome is a request that may have
// been counted and brought no news.
type Outcome struct {
	Limits    []limitheader.Observation
	Succeeded bool
	Unsent    bool // it never reached the server
	Refusal   Refusal
}

// Refusal describes a reply that turned a request away over a limit.
type Refusal struct {
	Refused bool
	Quota   bool
	Bucket  string        // if the reply names one
	Wait    time.Duration // what the server asked for, or zero
	Backoff time.Duration // the pause in place of a zero Wait; never a quota's end
}

// State is a bucket as users see it.
type State struct {
	Name              string
	Limit, Remaining  int
	Window, ResetIn   time.Duration
	InFlight, Waiting int
}

// News is what an outcome changed that the user may want to hear of.
type News struct {
	Refused   string // the bucket that a refusal was put down to
	Quota     bool   // the refusal is a quota's
	Low, Gone string // a quota that has just run low, and one that has just run out
}

// Configure adds the key's bucket and the route buckets that l lacks.
func (l *Ledger) Configure(key Spec, routes []Spec) {
	key.Name = KeyBucket
	l.configure(key, false)
	for _, route := range routes {
		l.configure(route, true)
	}
}

func (l *Ledger) configure(s Spec, route bool) {
	if l.find(s.Name) != nil {
		return
	}
	b := &bucket{Name: s.Name, Route: route, Preset: s.Limit > 0 || !route, Limit: s.Limit, Stated: s.Window, Refill: s.Refill, ByUser: s.ByUser}
	if route {
		b.Unheard = unbounded // the key's bucket does the probing
	}
	if route && b.Preset {
		b.Refill = Rolling // so many calls in any window, whether or not headers confirm it
	}
	l.Buckets = append(l.Buckets, b)
}

func (l *Ledger) find(name string) *bucket {
	for _, b := range l.Buckets {
		if b.Name == name {
			return b
		}
	}
	return nil
}

func (b *bucket) covers(routes []string) bool { return !b.Route || slices.Contains(routes, b.Name) }

// Hold returns the longest hold among the buckets that apply to ask.
func (l *Ledger) Hold(now Instant, ask Ask) Hold {
	var longest Hold
	for _, b := range l.Buckets {
		if !b.covers(ask.Routes) {
			continue
		}
		if h := b.hold(now, ask); h.Wait > 0 && (h.Sure && !longest.Sure || h.Sure == longest.Sure && h.Wait > longest.Wait) {
			longest = h
		}
	}
	return longest
}

// Begin records that a request leaves.
func (l *Ledger) Begin(now Instant, ask Ask) Ticket {
	for _, b := range l.Buckets {
		if b.covers(ask.Routes) {
			b.InFlight++
			b.LastSent = now
		}
	}
	l.Tick++
	return Ticket{Tick: l.Tick, Sent: now, Routes: ask.Routes, Urgent: ask.Urgent}
}

// End records how the request ended.
func (l *Ledger) End(now Instant, t Ticket, out Outcome) News {
	l.Tick++
	var news News
	var buf [4]*bucket
	targets := buf[:0]
	for _, o := range out.Limits {
		targets = append(targets, l.describedBy(t, out, o))
	}
	for _, b := range l.Buckets {
		if !b.covers(t.Routes) {
			continue
		}
		b.InFlight--
		b.LastEnd = now
		counted := !out.Unsent && !out.Refusal.Refused
		if counted {
			b.spend(now, t)
		}
		if i := slices.Index(targets, b); i >= 0 && out.Limits[i].Remaining != limitheader.Absent {
			news.watchQuota(b, now, func() { b.observe(now, l.Tick, t, out.Limits[i]) })
		} else if i >= 0 {
			b.learnLimit(out.Limits[i])
			b.miss(l.Tick, out.Succeeded)
		} else if counted {
			b.miss(l.Tick, out.Succeeded)
		}
		if b.InFlight == 0 {
			b.Blind = b.Blind[:0]
		}
	}
	if out.Refusal.Refused {
		l.refuse(now, l.culprit(now, t, out, targets), out, &news)
	}
	l.forget(now)
	return news
}

func (n *News) watchQuota(b *bucket, now Instant, observe func()) {
	before := unbounded
	if b.fresh(now) {
		before = b.believed()
	}
	observe()
	if !b.long() {
		return
	}
	if low := b.Limit / lowQuotaDivisor; before > low && b.believed() <= low {
		n.Low = b.Name
	}
	if before > 0 && b.believed() <= 0 {
		n.Gone = b.Name
	}
}

// describedBy finds or makes the bucket that o is about. It may return nil.
func (l *Ledger) describedBy(t Ticket, out Outcome, o limitheader.Observation) *bucket {
	key := l.Buckets[0]
	switch {
	case o.Joined && out.Refusal.Bucket != "":
		return l.find(out.Refusal.Bucket)
	case o.Name == "":
		for _, name := range t.Routes {
			// A limit that is a route's and not the key's is about that route.
			if b := l.find(name); b != nil && b.Preset && b.Limit == o.Limit && o.Limit != key.Limit && (key.heard() || !b.ByUser) && !b.long() {
				return b
			}
		}
		return key
	}
	b := l.find(o.Name)
	if b == nil && len(l.Buckets) < limitheader.MostLimits {
		b = &bucket{Name: o.Name, InFlight: key.InFlight, LastSent: key.LastSent, Spent: key.Spent}
		b.Spent.Entries = slices.Clone(key.Spent.Entries)
		l.Buckets = append(l.Buckets, b)
		if !key.heard() && out.Limits[0].Name != "" && max(o.Window, o.Reset.In) <= LongWindow {
			key.Limit = 0 // the server names its limits, so the starting value has served
		}
	}
	return b
}

// culprit picks the bucket that a refusal came from.
func (l *Ledger) culprit(now Instant, t Ticket, out Outcome, described []*bucket) *bucket {
	if b := l.find(out.Refusal.Bucket); b != nil {
		return b
	}
	var spent *bucket
	for i, b := range described {
		if b != nil && out.Limits[i].Remaining == 0 && (spent == nil || b.Reset.Latest > spent.Reset.Latest) {
			spent = b
		}
	}
	if spent != nil {
		return spent
	}
	key := l.Buckets[0]
	if keyEmpty := key.fresh(now) && key.believed() <= 0; !keyEmpty && !out.Refusal.Quota {
		for _, name := range t.Routes {
			if b := l.find(name); b != nil && b.Preset && !b.long() {
				return b
			}
		}
	}
	return key
}

func (l *Ledger) refuse(now Instant, b *bucket, out Outcome, news *News) {
	news.Refused = b.Name
	wait := out.Refusal.Wait
	// A brief refusal while a long window has room comes from some limit that is not shown.
	longSpent := b.long() && (b.believed() <= 0 || wait > LongWindow || out.Refusal.Bucket == b.Name)
	if news.Quota = out.Refusal.Quota || longSpent; news.Quota {
		b.QuotaUntil = max(b.QuotaUntil, now+min(wait, limitheader.LongestWindow))
		return
	}
	wait = cmp.Or(wait, out.Refusal.Backoff)
	// A hint that no window could explain is replaced, or it would freeze every caller.
	plausible := LongWindow
	if b.Stated > 0 {
		plausible = b.window() + time.Second
	}
	if wait > plausible {
		wait = b.window()
		if b.Reset.known() && b.ReadAt == now {
			wait = b.Reset.Latest - now
		}
	}
	b.pause(now, l.Tick, wait)
}

// forget drops the learnt limits that the server no longer mentions.
func (l *Ledger) forget(now Instant) {
	for _, b := range l.Buckets {
		if !b.Preset && b.Limit > 0 && now > max(b.ReadAt, b.QuotaUntil)+forgetWindows*b.window() && b.heard() {
			*b = bucket{Name: b.Name, Route: b.Route, InFlight: b.InFlight, Unheard: unbounded}
		}
	}
}

// States describes every bucket that has a limit or is stopped.
func (l *Ledger) States(now Instant) []State {
	var states []State
	for _, b := range l.Buckets {
		stopped := max(b.PausedUntil, b.QuotaUntil)
		if b.Limit == 0 && now >= stopped {
			continue
		}
		s := State{Name: b.Name, Limit: b.Limit, Window: b.window(), InFlight: b.InFlight}
		switch {
		case now < stopped:
			s.ResetIn = stopped - now
		case b.fresh(now):
			s.Remaining, s.ResetIn = max(b.believed(), 0), max(b.Reset.Latest-now, 0)
		case b.refill() == Fixed && b.Reset.known():
			s.Remaining = max(b.Limit-b.sinceReset(now), 0)
		default:
			s.Remaining = max(b.Limit-b.own(now), 0)
		}
		states = append(states, s)
	}
	return states
}

// busyUntil returns when the ledger stops knowing anything that a new one would not.
func (l *Ledger) busyUntil() Instant {
	var until Instant
	for _, b := range l.Buckets {
		if b.InFlight > 0 {
			return limitheader.Forever * 2
		}
		until = max(until, b.LastEnd+2*min(b.window(), LongWindow), b.PausedUntil, b.QuotaUntil)
		if b.long() && b.believed() <= 0 {
			until = max(until, b.Reset.Latest)
		}
	}
	return until
}
