package pacer_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/internal/pace/decide"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/ledger"
	"github.com/signpace/signpace/internal/pace/limitheader"
	"github.com/signpace/signpace/internal/pace/pacer"
)

const window = time.Minute

// A stranded waiter would leave the bubble deadlocked, which fails the test.
func TestEveryWaiterIsServedOrCancelled(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			p := pacer.New(pacer.Config{
				Key: estimate.Spec{Size: 10, Window: window}, Declared: []ledger.Spec{{Name: "a", Spec: estimate.Spec{Size: 2, Window: window}}, {Name: "b"}},
				Reserve: decide.DefaultReserve, MaxWait: time.Hour, WaitForQuota: true,
			})
			var callers sync.WaitGroup
			var served, patient atomic.Int32
			for n := range uint64(80) {
				callers.Go(func() {
					r := rand.New(rand.NewPCG(seed, n))
					time.Sleep(time.Duration(r.Int64N(int64(3 * window))))
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					ask := ledger.Ask{Ask: decide.Ask{Urgent: r.IntN(4) == 0}, InDoubt: r.IntN(8) == 0}
					ask.Route, ask.ID = []string{"GET /x/{id}", "POST /x/{id}"}[r.IntN(2)], []string{"1", "2", "3"}[r.IntN(3)]
					ask.Declared = [][]string{nil, nil, {"a"}, {"b"}, {"a", "b"}}[r.IntN(5)]
					if r.IntN(3) == 0 {
						defer time.AfterFunc(time.Duration(r.Int64N(int64(window))), cancel).Stop()
					} else if !ask.InDoubt {
						patient.Add(1)
					}
					permit, err := p.Acquire(ctx, pacer.Request{Ask: ask, Plan: &pacer.Plan{}, Tenant: []string{"a", "b"}[r.IntN(2)], Began: time.Now()})
					if denied, ok := errors.AsType[*pacer.Denied](err); ok {
						assert.True(t, denied.Reason == decide.QuotaSpent && ask.InDoubt, "only a write in doubt gives up, and only on a quota")
						return
					} else if err != nil {
						assert.ErrorIs(t, err, context.Canceled)
						return
					}
					served.Add(1)
					time.Sleep(time.Duration(r.Int64N(int64(20 * time.Second))))
					p.Release(permit, anyOutcome(r))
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
func anyOutcome(r *rand.Rand) ledger.Outcome {
	out := ledger.Outcome{Succeeded: r.IntN(2) == 0, Unsent: r.IntN(10) == 0}
	for _, name := range []string{"", "other"}[:r.IntN(3)] {
		out.Limits = append(out.Limits, limitheader.Observation{
			Name: name, Limit: r.IntN(20) - 1, Remaining: r.IntN(20) - 1,
			Reset: limitheader.Reset{Given: r.IntN(2) == 0, In: time.Duration(r.IntN(90)) * time.Second},
		})
	}
	if r.IntN(5) == 0 {
		out.Refusal = ledger.Refusal{Refused: true, Quota: r.IntN(5) == 0, Bucket: []string{"", "b", "none"}[r.IntN(3)], Wait: time.Duration(r.IntN(200)) * time.Second}
	}
	return out
}
