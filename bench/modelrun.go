package main

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpace/signpace"
)

// play runs m's job on whichever clock the caller has, with one process for each of
// stores. A nil store is a process that has none.
func play(t *testing.T, m model, c modelClient, seed uint64, stores []signpace.Store) result {
	t.Helper()
	s := newModelServer(m, seed)
	var senders []sender
	for _, store := range stores {
		send, err := c.make(s, store)
		if err != nil {
			t.Fatal(err)
		}
		senders = append(senders, send)
	}
	requests := m.job.requests(seed)
	queue := make(chan request, len(requests))
	for _, req := range requests {
		queue <- req
	}
	close(queue)

	var running sync.WaitGroup
	var failed atomic.Int64
	started := time.Now()
	for i := range m.job.workers {
		send := senders[i%len(senders)]
		running.Go(func() {
			for req := range queue {
				err := send(t.Context(), req)
				if err != nil {
					failed.Add(1)
				}
			}
		})
	}
	running.Wait()
	return result{calls: len(requests), refused: s.refused, failed: int(failed.Load()), took: time.Since(started)}
}

// runModel plays m in virtual time. The seed sets the calls, the latencies, and where
// in a minute the job starts.
func runModel(t *testing.T, m model, c modelClient, seed uint64) (r result) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // seeded
		time.Sleep(time.Duration(random.Int64N(int64(latestStart))))
		store := newRemoteStore(m.job.storeTrip)
		stores := make([]signpace.Store, max(m.job.processes, 1))
		if m.job.storeTrip > 0 {
			for i := range stores {
				stores[i] = store
			}
		}
		r = play(t, m, c, seed, stores)
		// Count what a client still writes to the store after its last call.
		time.Sleep(time.Minute)
		r.traffic = store.traffic.Load()
	})
	return r
}

func measureModel(t *testing.T, m model, c modelClient, seeds int) (s score) {
	t.Helper()
	for seed := range uint64(seeds) { //nolint:gosec // a small count
		s.add(runModel(t, m, c, seed), runModel(t, m, oracleClient, seed))
	}
	return s
}
