// Package limiters judges a pacer on rate limiters that are drawn at random.
//
// A [Draw] is a server and a job, fixed by a seed and a number. A [World] makes draws, and may
// add a difficulty to them, such as a neighbour. [Run] plays a draw in virtual time, and compares
// the client with an oracle that knows the server's state. The servers share no logic with the pacer.
package limiters

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Dialect is the form of a server's limit headers.
type Dialect string

// The dialects. The drafts are those of the IETF, and the next four use X-RateLimit headers.
const (
	Draft6     Dialect = "draft6"
	Draft7     Dialect = "draft7"
	Draft8     Dialect = "draft8"
	DeltaReset Dialect = "delta"
	EpochReset Dialect = "epoch"
	ISOReset   Dialect = "iso"
	NoReset    Dialect = "noreset"
	NoHeaders  Dialect = "none"
)

func (d Dialect) isDraft() bool { return d == Draft6 || d == Draft7 || d == Draft8 }

// Rounding is how a server rounds Reset.
type Rounding string

// The first three round to whole seconds, and Exact to milliseconds.
const (
	Up      Rounding = "up"
	Down    Rounding = "down"
	Nearest Rounding = "nearest"
	Exact   Rounding = "exact"
)

// shown says which of two limits the headers describe.
type shown string

const (
	showsBoth    shown = "both"
	showsClosest shown = "closest" // the one with fewer tokens left
	showsLong    shown = "long"
)

// Draw is a server and a job for it.
type Draw struct {
	Seed uint64
	ID   int

	Limits     []Limit // a second one has a longer window and a lower rate
	Dialect    Dialect
	Rounding   Rounding
	RetryAfter bool          // a refusal has that header
	HalfSpent  bool          // half of each limit is spent when the job begins
	Cost       int           // what the headers charge for a call, if more than one; Limits count calls
	RoundTrip  time.Duration // the mean
	Workers    int
	Calls      int
	Begin      time.Duration // the server's time of day when the job begins

	shows         shown
	countsRefused bool // a refused call spends a token
	difficulty
}

// The streams of random numbers of one draw. They are separate so that a change to one leaves the others alone.
const (
	drawStream = iota
	networkStream
	worldStream
	headerStream
	neighbourStream
)

func (d *Draw) random(stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(d.Seed, uint64(d.ID)+stream<<32)) //nolint:gosec // draws must be repeatable
}

// Hidden reports whether the server has a limit that no header shows.
func (d *Draw) Hidden() bool { return d.Dialect == NoHeaders || d.shows == showsLong }

// HasReset reports whether the headers show every limit, with a Reset.
func (d *Draw) HasReset() bool { return !d.Hidden() && d.Dialect != NoReset }

// slowest returns the limit that decides how long the job takes.
func (d *Draw) slowest() *Limit { return &d.Limits[len(d.Limits)-1] }

func (d *Draw) String() string {
	var limits []string
	for _, l := range d.Limits {
		text := fmt.Sprintf("%s %d/%v", l.Algorithm, l.Calls, l.Window)
		if l.Algorithm == TokenBucket {
			text += fmt.Sprintf(" burst %d", l.Size)
		}
		if l.ShowsRate {
			text += " (Limit=rate)"
		}
		if l.Algorithm == BatchRefill {
			text += fmt.Sprintf(" in %d", l.Batches)
		}
		if d.Dialect != NoHeaders && d.Dialect != NoReset {
			text += fmt.Sprintf(" reset=%s/%s", l.ResetMeans, d.Rounding)
		}
		limits = append(limits, text)
	}
	headers := strings.TrimSpace(fmt.Sprintf("%s %s", d.Dialect, d.shows))
	text := fmt.Sprintf("%s; %s; %dw %v %d calls", strings.Join(limits, " + "), headers, d.Workers, d.RoundTrip.Round(time.Millisecond), d.Calls)
	if d.RetryAfter {
		text += " retry-after"
	}
	if d.countsRefused {
		text += " counts-refused"
	}
	if d.HalfSpent {
		text += " half-spent"
	}
	if d.note != "" {
		text += "; " + d.note
	}
	return text
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func uniform(r *rand.Rand, low, high float64) float64 { return low + (high-low)*r.Float64() }

func logUniform(r *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, r.Float64())
}

// newDraw draws until the workers could outrun the limit, since any client passes otherwise.
// Published figures name their seeds, so the order in which it takes random numbers must not change.
func newDraw(seed uint64, id int) Draw {
	r := (&Draw{Seed: seed, ID: id}).random(drawStream)
	for {
		d := Draw{
			Seed:       seed,
			ID:         id,
			RetryAfter: r.IntN(2) == 0,
			HalfSpent:  r.IntN(3) == 0,
			Dialect:    pick(r, Draft6, Draft7, Draft8, DeltaReset, EpochReset, ISOReset, NoReset, NoHeaders),
			Rounding:   pick(r, Up, Up, Down, Nearest, Exact),
			RoundTrip:  time.Duration(logUniform(r, 5e6, 2e9)),
			Workers:    int(math.Round(logUniform(r, 1, 256))),
			Begin:      14*time.Hour + time.Duration(r.Int64N(int64(time.Hour))),
		}
		if d.Rounding == Exact && d.Dialect.isDraft() {
			d.Rounding = Up // the drafts allow only whole seconds
		}
		d.drawLimits(r)
		d.countsRefused = r.IntN(3) == 0 && slices.ContainsFunc(d.Limits, func(l Limit) bool { return l.remembersRefusals() })
		d.Calls = d.jobSize()
		if float64(d.Workers)/d.RoundTrip.Seconds() >= 1.2*d.slowest().perSecond() {
			return d
		}
	}
}

func (d *Draw) drawLimits(r *rand.Rand) {
	calls := int(math.Round(logUniform(r, 5, 5000)))
	window := time.Second * pick[time.Duration](r, 1, 2, 5, 10, 15, 30, 60, 60, 120, 300, 600, 900)
	d.Limits = []Limit{drawLimit(r, calls, window)}

	times := pick(r, 5, 10, 15, 30, 60)
	longCalls := int(float64(calls*times) * (0.4 + 0.4*r.Float64()))
	longWindow := window * time.Duration(times)
	if r.IntN(2) != 0 || longCalls > 5000 || longWindow > 15*time.Minute {
		return
	}
	d.Limits = append(d.Limits, drawLimit(r, longCalls, longWindow))
	switch d.Dialect {
	case NoHeaders:
	case Draft8:
		d.shows = showsBoth
	case Draft6, Draft7:
		d.shows = showsClosest
	default:
		d.shows = pick(r, showsBoth, showsBoth, showsClosest, showsLong)
	}
}

func drawLimit(r *rand.Rand, calls int, window time.Duration) Limit {
	l := Limit{
		Algorithm:  pick(r, FixedWindow, ClockWindow, RollingLog, WeightedCounter, TokenBucket, BatchRefill),
		ResetMeans: pick(r, NextToken, Full),
		Calls:      calls,
		Size:       calls,
		Window:     window,
	}
	switch l.Algorithm {
	case FixedWindow, ClockWindow:
		l.ResetMeans = WindowEnd
	case WeightedCounter:
		l.ResetMeans = pick(r, WindowEnd, WindowEnd, NextToken)
	case TokenBucket:
		l.Size = max(int(float64(calls)*pick(r, 0.1, 0.25, 0.5, 2, 3)), 2)
		l.ShowsRate = l.Size < calls && r.IntN(3) == 0
	case BatchRefill:
		l.Batches = pick(r, 2, 4, 5)
		l.Calls = max(calls/l.Batches, 3) * l.Batches
		l.Size = l.Calls
	}
	return l
}

// jobSize makes the job end halfway through a window's budget.
// If it ended at the edge, one lost token would cost a whole window.
func (d *Draw) jobSize() int {
	l := d.slowest()
	freeAtFirst := l.Size
	if d.HalfSpent {
		freeAtFirst = (l.Size + 1) / 2
	}
	least := max(500, min(int(30*l.perSecond()), 20000))
	calls := freeAtFirst + l.Calls*11/2
	for calls < least {
		calls += l.Calls
	}
	return calls
}
