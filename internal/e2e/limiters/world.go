package limiters

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// difficulty is what a world adds to a draw. The zero value adds nothing.
type difficulty struct {
	note             string   // describes it
	arrivals         []moment // when each call arises; if nil, all are there at the start
	headerless       float64  // the share of replies that have no limit headers
	neighbourShare   float64  // of the slowest limit's rate
	neighbourInsists bool     // it waits for the next token where it would be refused
	clients          int      // if more than one, they split the workers and share no state
	resize           float64  // multiplies each limit when half of the calls are served
}

// World is a family of draws.
type World struct {
	Name string
	// Visible bounds the draws whose limits all show in headers. The others have the bounds of [World.Bounds].
	Visible Bounds
	change  func(*Draw, *rand.Rand)
}

// Bounds are the worst that a client may do on a draw. No call may fail, either.
type Bounds struct{ Refused, Time, Delay float64 }

// Plain returns the world in which one client has the server to itself, and all its calls are ready at the start.
func Plain() World {
	return World{"plain", Bounds{Refused: 0.01, Time: 1.1, Delay: 0.1}, func(*Draw, *rand.Rand) {}}
}

// Worlds returns every world. For one seed and number, they all start from the same plain draw.
func Worlds() []World {
	alone := Plain().Visible
	// These bounds are looser because the client cannot foresee what the oracle knows.
	disturbed := Bounds{Refused: 0.02, Time: 1.2}
	return []World{
		Plain(),
		{"odd windows", alone, stretchWindows},
		{"sparse demand", alone, spreadCalls},
		{"bursty demand", alone, bunchCalls},
		{"missing headers", alone, dropHeaders},
		{"costly calls", alone, raiseCost},
		{"a neighbour", disturbed, addNeighbour(false)},
		{"an insistent neighbour", disturbed, addNeighbour(true)},
		{"four unshared clients", disturbed, splitInFour},
		{"a limit that halves", disturbed, resizeHalfway(0.5)},
		{"a limit that doubles", disturbed, resizeHalfway(2)},
	}
}

// Draw returns the world's draw for a seed and a number.
func (w World) Draw(seed uint64, id int) *Draw {
	d := newDraw(seed, id)
	w.change(&d, d.random(worldStream))
	return &d
}

// Bounds returns the bounds of a draw. They are looser for a hidden limit, which only refusals can show.
func (w World) Bounds(d *Draw) Bounds {
	if d.Hidden() {
		return Bounds{Refused: 0.05, Time: 1.3, Delay: 0.3}
	}
	return w.Visible
}

// stretchWindows gives windows such as 1.27 s and 71 s. The round trip grows
// with them, so that the workers outrun the limit by as much as before.
func stretchWindows(d *Draw, r *rand.Rand) {
	unit := 10 * time.Millisecond
	if d.Dialect.isDraft() {
		unit = time.Second // or the policy header would misstate the window
	}
	old := d.Limits[0].Window
	stretched := time.Duration(float64(old)*uniform(r, 1.02, 1.45)).Truncate(unit) + unit
	for i := range d.Limits {
		d.Limits[i].Window = d.Limits[i].Window / old * stretched
	}
	d.RoundTrip = time.Duration(float64(d.RoundTrip) * float64(stretched) / float64(old))
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// spreadCalls makes calls arise at random times, at 2 to 60% of the limit's rate.
func spreadCalls(d *Draw, r *rand.Rand) {
	load := logUniform(r, 0.02, 0.6)
	d.note = fmt.Sprintf("load %.0f%%", 100*load)
	at := d.Begin
	for range d.Calls {
		d.arrivals = append(d.arrivals, at)
		at += seconds(r.ExpFloat64() / (load * d.slowest().perSecond()))
	}
}

// bunchCalls makes calls arise in bursts of 0.2 to 2 windows' budget, at 10 to 60% of the limit's rate overall.
func bunchCalls(d *Draw, r *rand.Rand) {
	load := uniform(r, 0.1, 0.6)
	d.note = fmt.Sprintf("bursts, load %.0f%%", 100*load)
	at := d.Begin
	for len(d.arrivals) < d.Calls {
		burst := 1 + int(float64(d.slowest().Calls)*logUniform(r, 0.2, 2))
		for range min(burst, d.Calls-len(d.arrivals)) {
			d.arrivals = append(d.arrivals, at)
		}
		at += seconds(uniform(r, 0.5, 1.5) * float64(burst) / (load * d.slowest().perSecond()))
	}
}

func dropHeaders(d *Draw, r *rand.Rand) {
	d.headerless = uniform(r, 0.05, 0.5)
	d.note = fmt.Sprintf("%.0f%% without headers", 100*d.headerless)
}

func raiseCost(d *Draw, r *rand.Rand) {
	d.Cost = pick(r, 2, 3, 5, 10, 25, 50)
	d.note = fmt.Sprintf("cost %d", d.Cost)
}

// addNeighbour adds a consumer that calls at random times, at 20 to 50% of the limit's rate.
func addNeighbour(insists bool) func(*Draw, *rand.Rand) {
	return func(d *Draw, r *rand.Rand) {
		d.neighbourShare = uniform(r, 0.2, 0.5)
		d.neighbourInsists = insists
		d.note = fmt.Sprintf("neighbour %.0f%%", 100*d.neighbourShare)
	}
}

func splitInFour(d *Draw, _ *rand.Rand) {
	d.clients = 4
	d.Workers = max(d.Workers/4, 1) * 4
}

func resizeHalfway(factor float64) func(*Draw, *rand.Rand) {
	return func(d *Draw, _ *rand.Rand) { d.resize = factor }
}

// arrival returns when call n arises.
func (d *Draw) arrival(n int) moment {
	if d.arrivals == nil {
		return d.Begin
	}
	return d.arrivals[min(n, len(d.arrivals)-1)]
}
