package pacing_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
	"github.com/signpace/signpace/signpacetest"
)

// anyRead returns a path that the vendor answers with a success and its limits.
func anyRead(t *testing.T, client *signpace.Client, name signpacetest.Vendor) string {
	t.Helper()
	switch name {
	case signpacetest.LetsSign:
		return "/v1/documents/" + testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID
	case signpacetest.Documenso, signpacetest.DocumensoLegacy:
		return "/envelope?perPage=1"
	default:
		return "/v1/envelopes"
	}
}

func TestALongJobUsesTheWholeBudgetAndIsNeverRefused(t *testing.T) {
	const windows, skew = 20, 7*time.Minute + 13300*time.Millisecond
	for _, c := range []struct {
		vendor   signpacetest.Vendor
		limit    int
		onClock  bool
		mostTime float64
	}{
		{signpacetest.LetsSign, 60, false, 1.02},
		{signpacetest.DocumensoLegacy, 100, true, 1.02},
		{signpacetest.Documenso, 1000, true, 1.02},
		{signpacetest.SignKoi, 60, false, 1.10},
		{signpacetest.SignKoi, 600, false, 1.10},
		{signpacetest.DailyQuota, 300, false, 1.10},
	} {
		c.limit = min(c.limit, testkit.Sized(300, c.limit))
		t.Run(fmt.Sprint(c.vendor, "-", c.limit), func(t *testing.T) {
			testkit.Virtually(t, func(t *testing.T) {
				client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: c.vendor, Limit: c.limit, Latency: 150 * time.Millisecond, Skew: skew})
				path := anyRead(t, client, c.vendor)
				time.Sleep(5 * time.Minute)

				// The last window's budget can be spent the moment that it opens.
				shortest := (windows - 1) * time.Minute
				if now := time.Now().Add(skew); c.onClock {
					shortest -= now.Sub(now.Truncate(time.Minute))
				}
				took := testkit.Drive(32, windows*c.limit, func(n int) {
					if n%10 == 9 {
						assert.ErrorIs(t, client.Do(t.Context(), http.MethodGet, "/nowhere", nil, nil), signpace.ErrNotFound)
					} else {
						assert.NoError(t, client.Do(t.Context(), http.MethodGet, path, nil, nil))
					}
				})
				assert.Zero(t, vendor.Stats().Refused)
				assert.LessOrEqual(t, took.Seconds()/shortest.Seconds(), c.mostTime)
				t.Logf("%.3f times the shortest", took.Seconds()/shortest.Seconds())
			})
		})
	}
}

func TestABurstThatFitsIsNotSpreadOut(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
			return testkit.Window(59-n, 60).After(100 * time.Millisecond)
		})
		client := s.Client(t, letssign.New())
		took := testkit.Drive(40, 40, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) })
		assert.Equal(t, 300*time.Millisecond, took, "three round trips: one request, half the room, and the rest")
	})
}

func TestTheReserveIsSpreadOverTheWindow(t *testing.T) {
	for share, atOnce := range map[float64]int{0: 60, 0.15: 51, 1: 1} {
		testkit.Virtually(t, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{}, signpace.WithReserve(share))
			start, immediate := time.Now(), 0
			for range 60 {
				if testkit.Send(t, client, testkit.Offer(testkit.Signer)); time.Since(start) == 0 {
					immediate++
				}
			}
			assert.Equal(t, atOnce, immediate)
			assert.Less(t, time.Since(start), time.Minute, "all of it is used")
			assert.Zero(t, vendor.Stats().Refused)
		})
	}
}

func TestADeltaResetIsWaitedOut(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 23), testkit.Window(59, 60))
		client := s.Client(t, letssign.New())
		testkit.Drive(1, 2, func(int) { require.NoError(t, testkit.Read(t.Context(), client)) })
		assert.Equal(t, []time.Duration{0, 23 * time.Second}, s.Times())
	})
}

func TestRepliesWithoutHeadersStillSpendTokens(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := testkit.Script(testkit.Window(5, 50), testkit.Reply(503, ""), testkit.Reply(404, "")).Client(t, letssign.New(), testkit.Retries(signpace.NoRetries))
		require.NoError(t, testkit.Read(t.Context(), client))
		assert.Equal(t, 503, testkit.Failure(t, testkit.Read(t.Context(), client)).StatusCode)
		require.ErrorIs(t, testkit.Read(t.Context(), client), signpace.ErrNotFound)
		assert.Equal(t, 3, client.RateLimits()[0].Remaining)
	})
}

func TestAnOlderReplyDoesNotRaiseTheBudget(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		ofFour := func(remaining int) testkit.Answer {
			return testkit.Success("RateLimit-Limit: 4", fmt.Sprint("RateLimit-Remaining: ", remaining), "RateLimit-Reset: 30")
		}
		s := testkit.Script(ofFour(3), ofFour(2).After(time.Millisecond), ofFour(1).After(500*time.Millisecond), ofFour(0), ofFour(3))
		client := s.Client(t, letssign.New(), signpace.WithReserve(0))
		testkit.Drive(1, 2, func(int) { require.NoError(t, testkit.Read(t.Context(), client)) })
		testkit.Drive(3, 3, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) })
		assert.Equal(t, []time.Duration{0, 0, time.Millisecond, time.Millisecond, 30 * time.Second}, s.Times())
	})
}

func TestAnOlderReplyDoesNotCloseANewerWindow(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(59, 10), testkit.Window(0, 10).After(20*time.Second), testkit.Window(59, 60))
		client := s.Client(t, letssign.New())
		require.NoError(t, testkit.Read(t.Context(), client))
		go func() { assert.NoError(t, testkit.Read(t.Context(), client)) }()
		for range 2 {
			time.Sleep(11 * time.Second)
			require.NoError(t, testkit.Read(t.Context(), client))
		}
		assert.Equal(t, []time.Duration{0, 0, 11 * time.Second, 22 * time.Second}, s.Times())
	})
}

func TestALowLimitStillMakesProgress(t *testing.T) {
	for _, share := range []float64{0, 0.15, 1} {
		testkit.Virtually(t, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{}, signpace.WithReserve(share))
			testkit.Send(t, client, testkit.Offer(testkit.Signer))
			vendor.SetLimit(6)
			testkit.Send(t, client, testkit.Offer(testkit.Signer))
			took := testkit.Drive(8, 28, func(int) { testkit.Send(t, client, testkit.Offer(testkit.Signer)) })
			assert.Less(t, took, 5*time.Minute+5*time.Second)
			assert.Zero(t, vendor.Stats().Refused)
		})
	}
}

func TestAPlanThatChangesIsFollowed(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi})
		calls := func(n int) time.Duration {
			return testkit.Drive(1, n, func(int) { require.NoError(t, testkit.Read(t.Context(), client)) })
		}
		calls(20)
		vendor.SetLimit(300)
		assert.Zero(t, calls(200), "it speeds up")
		vendor.SetLimit(60)
		assert.Greater(t, calls(100), 2*time.Minute, "it slows down")
		assert.Equal(t, 1, vendor.Stats().Refused, "the one that brings the news")
	})
}

func TestASpentRouteHoldsUpNoOther(t *testing.T) {
	for name, headers := range map[string][]string{
		"with the key's headers":   {"X-RateLimit-Limit: 300", "X-RateLimit-Remaining: 280"},
		"with the route's headers": {"X-RateLimit-Limit: 6", "X-RateLimit-Remaining: 0"},
		"with none":                nil,
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Virtually(t, func(t *testing.T) {
				plenty := testkit.Success("X-RateLimit-Limit: 300", "X-RateLimit-Remaining: 290")
				s := testkit.Script(plenty, testkit.Reply(429, "", append(headers, "Retry-After: 50")...), plenty)
				client := s.Client(t, signkoi.New())
				require.NoError(t, testkit.Read(t.Context(), client))
				var reminders sync.WaitGroup
				for _, id := range []string{"e1", "e2"} {
					reminders.Go(func() { assert.NoError(t, client.Envelopes.Remind(t.Context(), id)) })
					synctest.Wait()
				}
				assert.Zero(t, testkit.Drive(1, 5, func(int) { require.NoError(t, testkit.Read(t.Context(), client)) }))
				assert.Equal(t, 300, client.RateLimits()[0].Limit)
				reminders.Wait()
				require.Len(t, s.Seen(), 9)
				assert.GreaterOrEqual(t, s.Times()[7], 50*time.Second, "the other envelope's reminder waits too")
			})
		})
	}
}

func TestRouteLimitsAreKeptWithoutARefusal(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi, Latency: 100 * time.Millisecond})
		var env struct {
			ID         string
			Recipients []struct{ ID string }
		}
		require.NoError(t, client.Do(t.Context(), http.MethodPost, "/v1/envelopes", map[string][]map[string]string{"signers": {{"email": testkit.Signer}}}, &env))
		took := testkit.Drive(8, 18, func(int) { assert.NoError(t, client.Envelopes.Remind(t.Context(), env.ID)) })
		assert.InDelta(t, 2*time.Minute, took, float64(2*time.Second))
		testkit.Drive(8, 20, func(int) { assert.NoError(t, client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[0].ID)) })
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, vendor.Outbox(), 1+18+20)
	})
}

func TestARoutesOwnHeadersDoNotSlowItOrTheKey(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
			return testkit.Success("X-RateLimit-Limit: 6", fmt.Sprint("X-RateLimit-Remaining: ", 5-n%6))
		})
		client := s.Client(t, signkoi.New())
		testkit.Drive(1, 7, func(int) { require.NoError(t, client.Envelopes.Remind(t.Context(), "e1")) })
		assert.Equal(t, []time.Duration{0, time.Minute}, s.Times()[5:])
		assert.Equal(t, 60, client.RateLimits()[0].Limit)
	})
}

func TestAUsersOwnLimits(t *testing.T) {
	for name, c := range map[string]struct {
		option signpace.Option
		want   []time.Duration
	}{
		"route":       {signpace.WithRouteLimit("GET /v1/{kind}", 2, 10*time.Second), []time.Duration{0, 0, 10 * time.Second}},
		"other route": {signpace.WithRouteLimit("POST /v1/{kind}", 2, 10*time.Second), []time.Duration{0, 0, 0}},
		"ceiling":     {signpace.WithCeiling(2, 10*time.Second), []time.Duration{0, 5 * time.Second, 10 * time.Second}},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Window(59, 60))
			client := s.Client(t, letssign.New(), c.option)
			testkit.Drive(3, 3, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) })
			assert.InDeltaSlice(t, c.want, s.Times(), float64(time.Millisecond), name)
		})
	}
}

func TestAnExemptRouteNeverWaits(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 60), testkit.Success())
		client := s.Client(t, letssign.New())
		require.NoError(t, testkit.Read(t.Context(), client))
		require.NoError(t, client.Do(t.Context(), http.MethodGet, "/v1/me", nil, nil))
		assert.Equal(t, []time.Duration{0, 0}, s.Times())
	})
}

func TestARefusalPausesEveryCaller(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(59, 60), testkit.Reply(429, "", "Retry-After: 20"), testkit.Window(59, 60))
		client := s.Client(t, letssign.New())
		require.NoError(t, testkit.Read(t.Context(), client))
		attempts := make([]signpace.Reply, 10)
		testkit.Drive(10, 10, func(n int) {
			time.Sleep(time.Duration(n) * time.Millisecond)
			assert.NoError(t, client.Do(t.Context(), http.MethodGet, "/v1/x", nil, nil, signpace.WithReply(&attempts[n])))
		})
		assert.Equal(t, 20*time.Second, s.Times()[2])
		assert.Equal(t, 2, attempts[0].Requests)
		assert.Equal(t, 1, attempts[9].Requests, "each call has its own count")
	})
}

func TestCallersLeaveAPauseThroughTheLedger(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Latency: 50 * time.Millisecond})
		vendor.Spend(60)
		time.Sleep(50 * time.Second)
		var herd sync.WaitGroup
		for range 100 {
			herd.Go(func() { testkit.Send(t, client, testkit.Offer(testkit.Signer)) })
		}
		time.Sleep(10 * time.Second)
		assert.Equal(t, 1, vendor.Stats().Requests, "none before the window opens")
		time.Sleep(5 * time.Second)
		assert.Less(t, len(vendor.Outbox()), 60, "the release is spread")
		herd.Wait()
		assert.Equal(t, 1, vendor.Stats().Refused)
	})
}

func TestBatchesLeaveRoomForALiveApp(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		app, vendor := signpacetest.New(t, signpacetest.Config{Latency: 100 * time.Millisecond})
		running, stop := context.WithCancel(t.Context())
		var pods sync.WaitGroup
		for range 8 {
			pod, err := vendor.NewClient()
			require.NoError(t, err)
			pods.Go(func() {
				for running.Err() == nil {
					_, _ = pod.Envelopes.Send(running, testkit.Offer(testkit.Signer))
				}
			})
		}
		prompt := 0
		for range 60 {
			time.Sleep(10 * time.Second)
			start := time.Now()
			if testkit.Send(t, app, testkit.Offer("visitor@example.com")); time.Since(start) < 2*time.Second {
				prompt++
			}
		}
		stop()
		pods.Wait()
		assert.GreaterOrEqual(t, prompt, 54)
		assert.Greater(t, len(vendor.Outbox()), 500, "the batches go on too")
		t.Log(prompt, "of 60 served within 2 s;", len(vendor.Outbox()), "mails;", vendor.Stats().Refused, "refused")
	})
}

func TestWaitingIsFirstComeFirstServedWithUrgentCallsAhead(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 10), testkit.Window(59, 60).After(time.Millisecond))
		client := s.Client(t, letssign.New(), signpace.WithCeiling(1, time.Second))
		require.NoError(t, testkit.Read(t.Context(), client))
		var calls sync.WaitGroup
		for _, name := range []string{"a", "b", "U1", "U2", "U3", "U4", "U5", "c"} {
			ctx := t.Context()
			if name[0] == 'U' {
				ctx = signpace.Urgent(ctx)
			}
			calls.Go(func() { assert.NoError(t, client.Do(ctx, http.MethodGet, "/"+name, nil, nil)) })
			synctest.Wait()
		}
		assert.Equal(t, 8, client.RateLimits()[0].Waiting)
		calls.Wait()
		var order []string
		for _, a := range s.Seen()[1:] {
			order = append(order, a.Target[len("GET /"):])
		}
		assert.Equal(t, []string{"U1", "U2", "U3", "U4", "a", "U5", "b", "c"}, order)
	})
}

func TestHoweverTheFirstRequestEndsTheNextIsWoken(t *testing.T) {
	for name, first := range map[string]testkit.Answer{"404": testkit.Reply(404, ""), "broken": {Err: assert.AnError}, "hung": testkit.Success().After(time.Hour)} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(first, testkit.Window(50, 60))
			client := s.Client(t, letssign.New(), testkit.Retries(signpace.NoRetries))
			testkit.Drive(5, 5, func(int) { _ = testkit.Read(t.Context(), client) })
			require.Len(t, s.Seen(), 5, name)
			assert.LessOrEqual(t, s.Times()[4], 10*time.Second, name)
		})
	}
}

func TestAServerWithoutHeadersIsNotHeldToOneCallAtATime(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Success().After(time.Second))
		client := s.Client(t, letssign.New())
		testkit.Drive(61, 61, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) })
		assert.Equal(t, time.Second, s.Times()[59])
		assert.GreaterOrEqual(t, s.Times()[60], time.Minute, "the provider's limit still holds")
	})
}

func TestAWaitThatCannotBeMetFailsAtOnce(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 30), testkit.Window(59, 60))
		client := s.Client(t, letssign.New())
		require.NoError(t, testkit.Read(t.Context(), client))
		go func() { assert.NoError(t, testkit.Read(t.Context(), client)) }()
		synctest.Wait()

		short, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := client.Envelopes.Send(short, testkit.Offer(testkit.Signer))
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
		require.ErrorContains(t, err, "nothing was sent")
		assert.Equal(t, 30*time.Second, time.Until(testkit.Failure(t, err).RetryAt))
		assert.Zero(t, time.Since(s.Started))

		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		require.ErrorIs(t, testkit.Read(cancelled, client), context.Canceled)
		time.Sleep(time.Minute)
		assert.Len(t, s.Seen(), 2)
	})
}

func TestTheTimeoutStartsAfterTheWait(t *testing.T) {
	for _, first := range []testkit.Answer{testkit.Window(0, 30), testkit.Reply(429, "", "Retry-After: 30")} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(first, testkit.Reply(201, testkit.Created))
			hc := &http.Client{Transport: s, Timeout: 10 * time.Second}
			client := s.Client(t, letssign.New(), signpace.WithHTTPClient(hc))
			testkit.Drive(1, 2, func(int) { require.NoError(t, testkit.Read(t.Context(), client)) })
			assert.GreaterOrEqual(t, s.Times()[1], 30*time.Second)
			assert.Equal(t, &http.Client{Transport: s, Timeout: 10 * time.Second}, hc, "the user's client is not modified")
		})
	}
}

func TestAPanickingTransportLeaksNoCredit(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, err := signpace.New(letssign.New(), testkit.APIKey, signpace.WithBaseURL(testkit.StubURL),
			signpace.WithHTTPClient(&http.Client{Transport: testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) { panic("boom") })}))
		require.NoError(t, err)
		assert.Panics(t, func() { _ = testkit.Read(t.Context(), client) })
		assert.Zero(t, client.RateLimits()[0].InFlight)
	})
}

func TestEachOfAUsersRouteLimitsHolds(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		// The hourly one has the key's own figure, and must not be mistaken for it.
		client := testkit.Script(testkit.Window(59, 60)).Client(t, letssign.New(),
			signpace.WithRouteLimit("/{path...}", 30, time.Minute), signpace.WithRouteLimit("/{path...}", 60, time.Hour))
		assert.Equal(t, time.Minute, testkit.Drive(1, 60, func(int) { require.NoError(t, testkit.Read(t.Context(), client)) }))
		err := testkit.Read(t.Context(), client)
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		assert.Equal(t, 59*time.Minute, time.Until(testkit.Failure(t, err).RetryAt))
	})
}

func TestAShortWindowIsLearntWithoutAReset(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi, Window: 2 * time.Second, Latency: 10 * time.Millisecond})
		assert.Less(t, testkit.Drive(8, 100*60, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) }), 260*time.Second)
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestAQueuedCallGivesUpAsSoonAsItIsHopeless(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 60).After(time.Second), testkit.Window(59, 60))
		client := s.Client(t, letssign.New())
		var patient sync.WaitGroup
		for range 2 {
			patient.Go(func() { assert.NoError(t, testkit.Read(t.Context(), client)) })
			synctest.Wait()
		}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		require.ErrorIs(t, testkit.Read(ctx, client), signpace.ErrRateLimited)
		assert.Equal(t, time.Second, time.Since(s.Started))
		patient.Wait()
	})
}

func TestADayIsNotSpreadEvenInItsLastMinutes(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		time.Sleep(16*time.Hour - 8*time.Minute)
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DailyQuota, Calls: signpacetest.Allowance{Limit: 100}})
		assert.Zero(t, testkit.Drive(4, 100, func(int) { assert.NoError(t, testkit.Read(t.Context(), client)) }))
	})
}
