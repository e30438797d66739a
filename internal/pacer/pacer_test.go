package pacer_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/limitheader"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/pacer"
)

const window = time.Minute

// flight is a request between the ledger and the server.
type flight struct {
	ticket  pacer.Ticket
	due     pacer.Instant // of its next step: reaching the server, or coming back
	outcome *pacer.Outcome
}

// world plays one seed: a limiter, a network with any delays, and a caller who always wants more.
type world struct {
	random  *rand.Rand
	ledger  pacer.Ledger
	server  mockserver.Limiter
	limit   int
	reset   bool
	ask     pacer.Ask
	slowest time.Duration
	now     pacer.Instant
	flights []flight
	served  int
}

func newWorld(seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		random: r, limit: 1 + r.IntN(80), reset: r.IntN(4) > 0, now: 1e6*time.Hour + time.Duration(r.Int64N(int64(window))),
		ask: pacer.Ask{Reserve: []float64{0, pacer.DefaultReserve, 1}[r.IntN(3)], Adaptive: r.IntN(2) == 0}, slowest: time.Millisecond << r.IntN(13),
	}
	kind := r.IntN(3)
	w.server = []mockserver.Limiter{mockserver.NewFixed(w.limit, window), mockserver.NewClock(w.limit, window), mockserver.NewRolling(w.limit, window)}[kind]
	spec := pacer.Spec{Limit: w.limit, Window: window}
	if r.IntN(2) == 0 {
		spec.Refill = []pacer.Refill{pacer.Fixed, pacer.Fixed, pacer.Rolling}[kind]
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
	f.due, f.outcome = w.now+w.leg(), &pacer.Outcome{}
	if w.random.IntN(10) == 0 {
		return // an error without headers
	}
	o := limitheader.Observation{Limit: d.Limit, Remaining: d.Remaining}
	if w.reset {
		o.Reset = limitheader.Reset{Given: true, In: (d.Reset.Sub(at) + time.Second - 1).Truncate(time.Second), Early: time.Second}
	}
	f.outcome = &pacer.Outcome{Limits: []limitheader.Observation{o}, Succeeded: true}
}

func TestTheLedgerNeverOverspendsWhateverOrderRepliesComeIn(t *testing.T) {
	for seed := range uint64(1500) {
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

func TestTheLedgerDecidesAlikeAfterBeingStored(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(seed)
		for range 300 {
			w.step(t)
			encoded, err := json.Marshal(w.ledger)
			require.NoError(t, err)
			var stored pacer.Ledger
			require.NoError(t, json.Unmarshal(encoded, &stored))
			require.Equal(t, w.ledger.Hold(w.now, w.ask), stored.Hold(w.now, w.ask))
		}
	}
}

// A stranded waiter would leave the bubble deadlocked, which fails the test.
func TestEveryWaiterIsServedOrCancelled(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			p := pacer.New(pacer.Config{
				Key: pacer.Spec{Limit: 10, Window: window}, Routes: []pacer.Spec{{Name: "a", Limit: 2, Window: window}, {Name: "b"}},
				Reserve: pacer.DefaultReserve, MaxWait: time.Hour, WaitForQuota: true,
			})
			var callers sync.WaitGroup
			var served, patient atomic.Int32
			for n := range uint64(80) {
				callers.Go(func() {
					r := rand.New(rand.NewPCG(seed, n))
					time.Sleep(time.Duration(r.Int64N(int64(3 * window))))
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					ask := pacer.Ask{Routes: [][]string{nil, nil, {"a"}, {"b"}, {"a", "b"}}[r.IntN(5)], Urgent: r.IntN(4) == 0, InDoubt: r.IntN(8) == 0}
					if r.IntN(3) == 0 {
						defer time.AfterFunc(time.Duration(r.Int64N(int64(window))), cancel).Stop()
					} else if !ask.InDoubt {
						patient.Add(1)
					}
					permit, err := p.Acquire(ctx, ask)
					if denied, ok := errors.AsType[*pacer.Denied](err); ok {
						assert.True(t, denied.Quota && ask.InDoubt, "only a write in doubt gives up, and only on a quota")
						return
					} else if err != nil {
						assert.ErrorIs(t, err, context.Canceled)
						return
					}
					served.Add(1)
					time.Sleep(time.Duration(r.Int64N(int64(20 * time.Second))))
					p.Release(ctx, permit, anyOutcome(r))
				})
			}
			callers.Wait()
			assert.GreaterOrEqual(t, served.Load(), patient.Load())
			for _, state := range p.States() {
				assert.Zero(t, state.InFlight+state.Waiting, "seed %d", seed)
			}
		})
	}
}

// anyOutcome need not make sense: a server may say anything.
func anyOutcome(r *rand.Rand) pacer.Outcome {
	out := pacer.Outcome{Succeeded: r.IntN(2) == 0, Unsent: r.IntN(10) == 0}
	for _, name := range []string{"", "other"}[:r.IntN(3)] {
		out.Limits = append(out.Limits, limitheader.Observation{
			Name: name, Limit: r.IntN(20) - 1, Remaining: r.IntN(20) - 1,
			Reset: limitheader.Reset{Given: r.IntN(2) == 0, In: time.Duration(r.IntN(90)) * time.Second},
		})
	}
	if r.IntN(5) == 0 {
		out.Refusal = pacer.Refusal{Refused: true, Quota: r.IntN(5) == 0, Bucket: []string{"", "b", "none"}[r.IntN(3)], Wait: time.Duration(r.IntN(200)) * time.Second}
	}
	return out
}
