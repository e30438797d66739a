package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpace/signpace"
)

const (
	workers     = 32 // in all, over the clients
	appInterval = 10 * time.Second
	// Only the oracle could use a window on the clock that has seconds to go.
	latestStart = 50 * time.Second
)

// work is a job, and what happens around it.
type work struct {
	windows float64 // the job's size, in windows' budgets
	clients int     // which take its calls from one queue
	store   bool    // the clients share a store
	app     appKind
	event   func(*server) // runs beside the job
}

// appKind says who else calls, once in each appInterval.
type appKind int

const (
	noApp      appKind = iota
	outsideApp         // another program, with no retries
	urgentApp          // the first client, with its calls marked urgent
)

var (
	longJob     = work{windows: 20, clients: 1}
	burst       = work{windows: 2.0 / 3, clients: 1}
	fourClients = work{windows: 20, clients: 4}
	sharedStore = work{windows: 20, clients: 8, store: true}
	besideApp   = work{windows: 20, clients: 1, app: outsideApp}
	withUrgent  = work{windows: 20, clients: 1, app: urgentApp}
	planChange  = work{windows: 30, clients: 1, event: func(s *server) {
		time.Sleep(3*window + window/3)
		s.setLimit(5 * s.limit)
		time.Sleep(3 * window)
		s.setLimit(s.limit)
	}}
	outage = work{windows: 20, clients: 1, event: func(s *server) {
		time.Sleep(5 * window)
		s.goDown(window / 2)
	}}
)

// result is one run.
type result struct {
	calls, refused, failed int // the app's refusals and failures included
	took                   time.Duration
	appWaits               []time.Duration // sorted
	started                time.Time
	samples                []sample
	traffic                int64 // bytes to and from a remoteStore
}

// run plays w in virtual time. The seed sets the latencies, where in a window the
// job starts and, except for seed 0, how far past a whole number of windows it goes.
func run(t *testing.T, a api, w work, c contender, seed uint64) (r result) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // seeded
		time.Sleep(time.Duration(random.Int64N(int64(latestStart))))
		if r.calls = int(w.windows * float64(a.limit)); seed > 0 && w.windows > 1 {
			r.calls += random.IntN(a.limit)
		}
		s := newServer(a, seed)
		var store signpace.Store
		if w.store {
			store = &memoryStore{}
		}
		clients := make([]call, w.clients)
		for i := range clients {
			var err error
			if clients[i], err = c.make(s, store); err != nil {
				t.Fatal(err)
			}
		}

		var job, beside sync.WaitGroup
		var taken, failed atomic.Int64
		r.started = time.Now()
		for i := range workers {
			job.Go(func() {
				for taken.Add(1) <= int64(r.calls) {
					if clients[i%len(clients)](t.Context()) != nil {
						failed.Add(1)
					}
				}
			})
		}
		running, stop := context.WithCancel(t.Context())
		if w.event != nil {
			beside.Go(func() { w.event(s) })
		}
		if w.app != noApp {
			app := appCall(s, w.app, c, clients[0])
			time.Sleep(time.Duration(random.Int64N(int64(appInterval))))
			beside.Go(func() { r.appWaits = runApp(running, app, &failed) })
		}
		job.Wait()
		r.took = time.Since(r.started)
		stop()
		beside.Wait()

		r.failed, r.samples = int(failed.Load()), s.samples
		for _, sample := range s.samples {
			if sample.refused {
				r.refused++
			}
		}
	})
	return r
}

func appCall(s *server, kind appKind, c contender, client call) call {
	if kind == outsideApp && c.name != oracle.name {
		return get(s.client())
	}
	return func(ctx context.Context) error { return client(signpace.Urgent(ctx)) }
}

// runApp returns how long each of its calls took.
func runApp(running context.Context, app call, failed *atomic.Int64) []time.Duration {
	var mu sync.Mutex
	var waits []time.Duration
	var calls sync.WaitGroup
	for ; running.Err() == nil; time.Sleep(appInterval) {
		calls.Go(func() {
			start := time.Now()
			if app(context.WithoutCancel(running)) != nil {
				failed.Add(1)
			}
			mu.Lock()
			defer mu.Unlock()
			waits = append(waits, time.Since(start))
		})
	}
	calls.Wait()
	slices.Sort(waits)
	return waits
}

// score sums a contender's runs over several seeds.
type score struct {
	calls, refused, failed int
	worstTime              float64       // over the oracle's
	took, floor            time.Duration // summed; floor is the oracle's
	appWaits               []time.Duration
	traffic                int64
}

func measure(t *testing.T, a api, w work, c contender, seeds int) (s score) {
	t.Helper()
	for seed := range uint64(seeds) { //nolint:gosec // a small count
		s.add(run(t, a, w, c, seed), run(t, a, w, oracle, seed))
	}
	slices.Sort(s.appWaits)
	return s
}

// add counts a run, and the oracle's run on the same seed.
func (s *score) add(r, floor result) {
	s.calls, s.refused, s.failed = s.calls+r.calls, s.refused+r.refused, s.failed+r.failed
	s.worstTime = max(s.worstTime, float64(r.took)/float64(floor.took))
	s.took, s.floor = s.took+r.took, s.floor+floor.took
	s.appWaits = append(s.appWaits, r.appWaits...)
	s.traffic += r.traffic
}

func (s score) trafficPerCall() float64 { return float64(s.traffic) / float64(s.calls) }

func (s score) refusedShare() float64 { return float64(s.refused) / float64(s.calls) }

func (s score) meanTime() float64 { return float64(s.took) / float64(s.floor) }

func (s score) appP99() time.Duration { return s.appWaits[len(s.appWaits)*99/100] }
