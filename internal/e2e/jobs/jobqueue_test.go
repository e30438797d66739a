package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

const latency = 80 * time.Millisecond

// processes returns n clients that share only a store, or one client with none.
func processes(t *testing.T, vendor *signpacetest.Server, n int) []*signpace.Client {
	t.Helper()
	var store signpace.Option
	if n > 1 {
		store = signpace.WithStore(&testkit.MapStore{})
	}
	clients := make([]*signpace.Client, n)
	for i := range clients {
		var err error
		clients[i], err = vendor.NewClient(store)
		require.NoError(t, err)
	}
	return clients
}

// runJobs works as a job queue does. It returns the time taken and the tries of each job.
func runJobs(t *testing.T, clients []*signpace.Client, jobs, workers int, timeout time.Duration) (time.Duration, []int) {
	t.Helper()
	start, tries, ready := time.Now(), make([]int, jobs), make(chan int, jobs)
	var open sync.WaitGroup
	open.Add(jobs)
	for n := range jobs {
		ready <- n
	}
	for worker := range workers {
		go func() {
			for n := range ready {
				tries[n]++
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				_, err := clients[worker%len(clients)].Envelopes.Send(ctx, testkit.Offer(testkit.PersonNumber(n)), signpace.WithIdempotencyKey(fmt.Sprint("offer-", n)))
				cancel()
				if step, at := signpace.NextStep(err); step == signpace.StepRetry && tries[n] < 50 {
					time.AfterFunc(time.Until(at), func() { ready <- n })
					continue
				}
				assert.NoError(t, err)
				open.Done()
			}
		}()
	}
	open.Wait()
	close(ready)
	return time.Since(start), tries
}

func TestAJobQueueWithShortDeadlinesUsesTheWholeBudget(t *testing.T) {
	const jobs = 400
	for _, c := range []struct {
		vendor          signpacetest.Vendor
		limit, requests int // a minute, and for a job: on Documenso look, create, read and distribute
	}{{signpacetest.LetsSign, 60, 1}, {signpacetest.Documenso, 100, 4}, {signpacetest.Documenso, 1000, 4}} {
		for _, n := range []int{1, 4} {
			t.Run(fmt.Sprintf("%s at %d a minute in %d processes", c.vendor, c.limit, n), func(t *testing.T) {
				testkit.Virtually(t, func(t *testing.T) {
					_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: c.vendor, Limit: c.limit, Latency: latency})
					took, tries := runJobs(t, processes(t, vendor, n), jobs, 12, 6*time.Second)
					needed := time.Duration(jobs*c.requests) * time.Minute / time.Duration(c.limit)
					t.Logf("%.3f times the time needed, at most %d tries, %+v", took.Seconds()/needed.Seconds(), slices.Max(tries), vendor.Stats())
					assert.LessOrEqual(t, took, needed*115/100)
					assert.LessOrEqual(t, slices.Max(tries), 3)
					assert.Zero(t, vendor.Stats().Refused)
					testkit.AssertMailedOnce(t, vendor, jobs)
				})
			})
		}
	}
}

func TestUrgentSendsWithShortDeadlinesSucceedBesideABatch(t *testing.T) {
	for _, c := range []struct {
		vendor       signpacetest.Vendor
		limit, sends int
	}{{signpacetest.LetsSign, 60, 1200}, {signpacetest.Documenso, 100, 666}} {
		run := func(t *testing.T, every time.Duration) (took time.Duration, urgent []error) {
			t.Helper()
			testkit.Virtually(t, func(t *testing.T) {
				client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: c.vendor, Limit: c.limit, Latency: latency})
				done := make(chan time.Duration)
				batch := func(n int) { testkit.Send(t, client, testkit.Offer(testkit.PersonNumber(n))) }
				go func() { done <- testkit.Drive(12, c.sends, batch) }()
				for took == 0 {
					select {
					case took = <-done:
					case <-time.After(every):
						ctx, cancel := context.WithTimeout(signpace.Urgent(t.Context()), 5*time.Second)
						_, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey(fmt.Sprint("urgent-", len(urgent))))
						cancel()
						urgent = append(urgent, err)
					}
				}
				assert.Zero(t, vendor.Stats().Refused)
			})
			return took, urgent
		}
		t.Run(string(c.vendor), func(t *testing.T) {
			alone, _ := run(t, time.Hour)
			for _, every := range []time.Duration{37 * time.Second, 53 * time.Second} {
				took, urgent := run(t, every)
				t.Logf("%d urgent sends: the batch takes %.3f times as long; the first: %v", len(urgent), took.Seconds()/alone.Seconds(), urgent[0])
				assert.LessOrEqual(t, took, alone*11/10)
				assert.Equal(t, make([]error, len(urgent)-1), urgent[1:])
			}
		})
	}
}

func TestACallBehindALongQueueFailsAtOnceWithAnAppointment(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Latency: latency})
		var batch sync.WaitGroup
		batch.Go(func() {
			testkit.Drive(600, 600, func(n int) { testkit.Send(t, client, testkit.Offer(testkit.PersonNumber(n))) })
		})
		time.Sleep(5 * time.Second)

		var appointments []time.Time
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
			start := time.Now()
			_, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.Signer))
			cancel()
			require.ErrorIs(t, err, signpace.ErrRateLimited)
			assert.Zero(t, time.Since(start))
			appointments = append(appointments, testkit.Failure(t, err).RetryAt)
		}
		assert.InDelta(t, 9.5, time.Until(appointments[0]).Minutes(), 1)
		assert.Equal(t, time.Second, appointments[1].Sub(appointments[0]), "one turn later")
		batch.Wait()
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestAppointmentsThatNobodyKeepsAreDropped(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := testkit.Script(testkit.Window(0, 60)).Client(t, letssign.New())
		turnedAway := func() time.Duration {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return time.Until(testkit.Failure(t, testkit.Read(ctx, client)).RetryAt)
		}
		require.NoError(t, testkit.Read(t.Context(), client))
		for range 3600 {
			turnedAway()
		}
		require.Greater(t, turnedAway(), time.Hour)
		time.Sleep(5 * time.Minute)
		require.NoError(t, testkit.Read(t.Context(), client))
		assert.Less(t, turnedAway(), 2*time.Minute)
	})
}

func TestASendThatWasCutShortEndsOnItsNextTry(t *testing.T) {
	for _, n := range []int{1, 2} {
		testkit.Virtually(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Latency: latency})
			vendor.Expect(t, signpacetest.Fault{Match: "/distribute", LoseRequest: true})
			clients := processes(t, vendor, n)
			try := func(client *signpace.Client) error {
				ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
				defer cancel()
				_, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k"))
				return err
			}
			require.ErrorIs(t, try(clients[0]), signpace.ErrOutcomeUnknown)
			time.Sleep(20 * time.Second)
			require.NoError(t, try(clients[n-1]))
			testkit.AssertMailedOnce(t, vendor, 1)
			ids, err := testkit.Listed(t, clients[0], signpace.ListParams{})
			require.NoError(t, err)
			assert.Len(t, ids, 1, "the first try's draft has been removed")
		})
	}
}

func TestASendOfSeveralRequestsIsAdmittedWhole(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Limit: 25, Latency: latency}) // five sends of five requests
		testkit.Drive(30, 30, func(n int) {
			ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
			defer cancel()
			var reply signpace.Reply
			_, err := client.Envelopes.Send(ctx, testkit.Offer(testkit.PersonNumber(n)), signpace.WithReply(&reply), signpace.WithIdempotencyKey(fmt.Sprint(n)))
			if err != nil {
				assert.Zero(t, reply.Requests, "%v", err)
			}
		})
		assert.GreaterOrEqual(t, len(vendor.Outbox()), 5)
		assert.Len(t, vendor.Outbox(), vendor.Stats().Envelopes, "no draft is left over")
	})
}

// A request that its deadline cuts off may have run, and on Dropbox Sign that doubt can last.
func TestASendDoesNotLeaveJustBeforeItsDeadline(t *testing.T) {
	testkit.ForEachModel(t, append(testkit.DropboxSignModels(), signpacetest.LetsSign), func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Latency: 200 * time.Millisecond})
		var inDoubt atomic.Int32
		testkit.Drive(12, 1200, func(n int) {
			time.Sleep(time.Duration(n%7) * time.Second)
			_, err := testkit.SendWithin(t, client, 5*time.Second, testkit.PersonNumber(n))
			if errors.Is(err, signpace.ErrOutcomeUnknown) {
				inDoubt.Add(1)
			}
		})
		assert.Zero(t, inDoubt.Load())
		assert.Greater(t, len(vendor.Outbox()), 100)
	})
}
