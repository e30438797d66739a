package ledger_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/limitheader"
)

const window = time.Minute

// flight is a request between the ledger and the server.
type flight struct {
	ticket  ledger.Ticket
	due     ledger.Instant // of its next step: reaching the server, or coming back
	outcome *ledger.Outcome
}

// world plays one seed: a limiter, a network with any delays, and a caller who always wants more.
type world struct {
	random  *rand.Rand
	ledger  ledger.Ledger
	server  mockserver.Limiter
	limit   int
	reset   bool
	ask     ledger.Ask
	slowest time.Duration
	now     ledger.Instant
	flights []flight
	served  int
}

func newWorld(seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		random: r, limit: 1 + r.IntN(80), reset: r.IntN(4) > 0, now: 1e6*time.Hour + time.Duration(r.Int64N(int64(window))),
		ask:     ledger.Ask{Ask: decide.Ask{Reserve: []float64{0, decide.DefaultReserve, 1}[r.IntN(3)], Adaptive: r.IntN(2) == 0}},
		slowest: time.Millisecond << r.IntN(13),
	}
	kind := r.IntN(3)
	w.server = []mockserver.Limiter{mockserver.NewFixed(w.limit, window), mockserver.NewClock(w.limit, window), mockserver.NewRolling(w.limit, window)}[kind]
	spec := estimate.Spec{Size: w.limit, Window: window}
	if r.IntN(2) == 0 {
		spec.Refill = []estimate.Refill{estimate.Fixed, estimate.Fixed, estimate.Rolling}[kind]
	}
	w.ledger.Configure(spec, nil)
	return w
}

func (w *world) leg() time.Duration { return time.Duration(w.random.Int64N(int64(w.slowest))) }

// step lets a request go, or moves time on to the next thing that happens.
func (w *world) step(t *testing.T) {
	t.Helper()
	w.ask.Urgent = w.random.IntN(20) == 0
	hold := w.ledger.Hold(w.now, w.ask)
	if hold.Wait == 0 {
		w.flights = append(w.flights, flight{ticket: w.ledger.Begin(w.now, w.ask), due: w.now + w.leg()})
		return
	}
	require.LessOrEqual(t, hold.Wait, 2*window, "no waiter is stranded")
	slices.SortFunc(w.flights, func(a, b flight) int { return int(a.due - b.due) })
	if len(w.flights) == 0 || w.flights[0].due > w.now+hold.Wait {
		w.now += hold.Wait
		return
	}
	f := &w.flights[0]
	if w.now = max(w.now, f.due); f.outcome != nil {
		w.ledger.End(w.now, f.ticket, *f.outcome)
		w.flights = w.flights[1:]
		return
	}
	at := time.Unix(0, int64(w.now))
	d := w.server.Take(at)
	require.True(t, d.Allowed, "more were admitted than there was credit for")
	w.served++
	f.due, f.outcome = w.now+w.leg(), &ledger.Outcome{}
	if w.random.IntN(10) == 0 {
		return // an error without headers
	}
	o := limitheader.Observation{Limit: d.Limit, Remaining: d.Remaining}
	if w.reset {
		o.Reset = limitheader.Reset{Given: true, In: (d.Reset.Sub(at) + time.Second - 1).Truncate(time.Second), Early: time.Second}
	}
	f.outcome = &ledger.Outcome{Limits: []limitheader.Observation{o}, Succeeded: true}
}

func TestTheLedgerNeverOverspendsWhateverOrderRepliesComeIn(t *testing.T) {
	seeds := uint64(300)
	if os.Getenv("SIGNPACE_FULL_SIZE") != "" {
		seeds = 1500
	}
	for seed := range seeds {
		ok := t.Run("", func(t *testing.T) {
			w := newWorld(seed)
			for end := w.now + 8*window; w.now < end; {
				w.step(t)
			}
			assert.GreaterOrEqual(t, w.served, 3*w.limit, "it makes progress")
		})
		require.True(t, ok, "seed %d", seed)
	}
}
