package signpace_test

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
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
	"github.com/signpace/signpace/signpacetest"
)

// anyRead returns a path that the vendor answers with a success and its limits.
func anyRead(t *testing.T, client *signpace.Client, name signpacetest.Vendor) string {
	t.Helper()
	switch name {
	case signpacetest.LetsSign:
		return "/v1/documents/" + send(t, client, offer(signer)).ID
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
		c.limit = min(c.limit, sized(300, c.limit))
		t.Run(fmt.Sprint(c.vendor, "-", c.limit), func(t *testing.T) {
			virtually(t, func(t *testing.T) {
				client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: c.vendor, Limit: c.limit, Latency: 150 * time.Millisecond, Skew: skew})
				path := anyRead(t, client, c.vendor)
				time.Sleep(5 * time.Minute)

				// The last window's budget can be spent the moment that it opens.
				shortest := (windows - 1) * time.Minute
				if now := time.Now().Add(skew); c.onClock {
					shortest -= now.Sub(now.Truncate(time.Minute))
				}
				took := drive(32, windows*c.limit, func(n int) {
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
	virtually(t, func(t *testing.T) {
		s := newStub(func(n int, _ *http.Request) answer { return window(59-n, 60).after(100 * time.Millisecond) })
		client := s.client(t, letssign.New())
		took := drive(40, 40, func(int) { assert.NoError(t, read(t.Context(), client)) })
		assert.Equal(t, 300*time.Millisecond, took, "three round trips: one request, half the room, and the rest")
	})
}

// window is a success from a limiter of 60.
func window(remaining, reset int) answer {
	return success("RateLimit-Limit: 60", fmt.Sprint("RateLimit-Remaining: ", remaining), fmt.Sprint("RateLimit-Reset: ", reset))
}

func TestTheReserveIsSpreadOverTheWindow(t *testing.T) {
	for share, atOnce := range map[float64]int{0: 60, 0.15: 51, 1: 1} {
		virtually(t, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{}, signpace.WithReserve(share))
			start, immediate := time.Now(), 0
			for range 60 {
				if send(t, client, offer(signer)); time.Since(start) == 0 {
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
	virtually(t, func(t *testing.T) {
		s := script(window(0, 23), window(59, 60))
		client := s.client(t, letssign.New())
		drive(1, 2, func(int) { require.NoError(t, read(t.Context(), client)) })
		assert.Equal(t, []time.Duration{0, 23 * sec}, s.times())
	})
}

func TestRepliesWithoutHeadersStillSpendTokens(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client := script(window(5, 50), reply(503, ""), reply(404, "")).client(t, letssign.New(), retries(signpace.NoRetries))
		require.NoError(t, read(t.Context(), client))
		assert.Equal(t, 503, failure(t, read(t.Context(), client)).StatusCode)
		require.ErrorIs(t, read(t.Context(), client), signpace.ErrNotFound)
		assert.Equal(t, 3, client.RateLimits()[0].Remaining)
	})
}

func TestAnOlderReplyDoesNotRaiseTheBudget(t *testing.T) {
	virtually(t, func(t *testing.T) {
		ofFour := func(remaining int) answer {
			return success("RateLimit-Limit: 4", fmt.Sprint("RateLimit-Remaining: ", remaining), "RateLimit-Reset: 30")
		}
		s := script(ofFour(3), ofFour(2).after(time.Millisecond), ofFour(1).after(500*time.Millisecond), ofFour(0), ofFour(3))
		client := s.client(t, letssign.New(), signpace.WithReserve(0))
		drive(1, 2, func(int) { require.NoError(t, read(t.Context(), client)) })
		drive(3, 3, func(int) { assert.NoError(t, read(t.Context(), client)) })
		assert.Equal(t, []time.Duration{0, 0, time.Millisecond, time.Millisecond, 30 * sec}, s.times())
	})
}

func TestAnOlderReplyDoesNotCloseANewerWindow(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(59, 10), window(0, 10).after(20*sec), window(59, 60))
		client := s.client(t, letssign.New())
		require.NoError(t, read(t.Context(), client))
		go func() { assert.NoError(t, read(t.Context(), client)) }()
		for range 2 {
			time.Sleep(11 * sec)
			require.NoError(t, read(t.Context(), client))
		}
		assert.Equal(t, []time.Duration{0, 0, 11 * sec, 22 * sec}, s.times())
	})
}

func TestALowLimitStillMakesProgress(t *testing.T) {
	for _, share := range []float64{0, 0.15, 1} {
		virtually(t, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{}, signpace.WithReserve(share))
			send(t, client, offer(signer))
			vendor.SetLimit(6)
			send(t, client, offer(signer))
			took := drive(8, 28, func(int) { send(t, client, offer(signer)) })
			assert.Less(t, took, 5*time.Minute+5*sec)
			assert.Zero(t, vendor.Stats().Refused)
		})
	}
}

func TestAPlanThatChangesIsFollowed(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi})
		calls := func(n int) time.Duration {
			return drive(1, n, func(int) { require.NoError(t, read(t.Context(), client)) })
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
			virtually(t, func(t *testing.T) {
				plenty := success("X-RateLimit-Limit: 300", "X-RateLimit-Remaining: 290")
				s := script(plenty, reply(429, "", append(headers, "Retry-After: 50")...), plenty)
				client := s.client(t, signkoi.New())
				require.NoError(t, read(t.Context(), client))
				var reminders sync.WaitGroup
				for _, id := range []string{"e1", "e2"} {
					reminders.Go(func() { assert.NoError(t, client.Envelopes.Remind(t.Context(), id)) })
					synctest.Wait()
				}
				assert.Zero(t, drive(1, 5, func(int) { require.NoError(t, read(t.Context(), client)) }))
				assert.Equal(t, 300, client.RateLimits()[0].Limit)
				reminders.Wait()
				require.Len(t, s.seen(), 9)
				assert.GreaterOrEqual(t, s.times()[7], 50*sec, "the other envelope's reminder waits too")
			})
		})
	}
}

func TestRouteLimitsAreKeptWithoutARefusal(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi, Latency: 100 * time.Millisecond})
		var env struct {
			ID         string
			Recipients []struct{ ID string }
		}
		require.NoError(t, client.Do(t.Context(), http.MethodPost, "/v1/envelopes", map[string][]map[string]string{"signers": {{"email": signer}}}, &env))
		took := drive(8, 18, func(int) { assert.NoError(t, client.Envelopes.Remind(t.Context(), env.ID)) })
		assert.InDelta(t, 2*time.Minute, took, float64(2*sec))
		drive(8, 20, func(int) { assert.NoError(t, client.Envelopes.Resend(t.Context(), env.ID, env.Recipients[0].ID)) })
		assert.Zero(t, vendor.Stats().Refused)
		assert.Len(t, vendor.Outbox(), 1+18+20)
	})
}

func TestARoutesOwnHeadersDoNotSlowItOrTheKey(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newStub(func(n int, _ *http.Request) answer {
			return success("X-RateLimit-Limit: 6", fmt.Sprint("X-RateLimit-Remaining: ", 5-n%6))
		})
		client := s.client(t, signkoi.New())
		drive(1, 7, func(int) { require.NoError(t, client.Envelopes.Remind(t.Context(), "e1")) })
		assert.Equal(t, []time.Duration{0, time.Minute}, s.times()[5:])
		assert.Equal(t, 60, client.RateLimits()[0].Limit)
	})
}

func TestAUsersOwnLimits(t *testing.T) {
	for name, c := range map[string]struct {
		option signpace.Option
		want   []time.Duration
	}{
		"route":       {signpace.WithRouteLimit("GET /v1/{kind}", 2, 10*sec), []time.Duration{0, 0, 10 * sec}},
		"other route": {signpace.WithRouteLimit("POST /v1/{kind}", 2, 10*sec), []time.Duration{0, 0, 0}},
		"ceiling":     {signpace.WithCeiling(2, 10*sec), []time.Duration{0, 5 * sec, 10 * sec}},
	} {
		virtually(t, func(t *testing.T) {
			s := script(window(59, 60))
			client := s.client(t, letssign.New(), c.option)
			drive(3, 3, func(int) { assert.NoError(t, read(t.Context(), client)) })
			assert.InDeltaSlice(t, c.want, s.times(), float64(time.Millisecond), name)
		})
	}
}

func TestAnExemptRouteNeverWaits(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(0, 60), success())
		client := s.client(t, letssign.New())
		require.NoError(t, read(t.Context(), client))
		require.NoError(t, client.Do(t.Context(), http.MethodGet, "/v1/me", nil, nil))
		assert.Equal(t, []time.Duration{0, 0}, s.times())
	})
}

func TestARefusalPausesEveryCaller(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(59, 60), reply(429, "", "Retry-After: 20"), window(59, 60))
		client := s.client(t, letssign.New())
		require.NoError(t, read(t.Context(), client))
		attempts := make([]signpace.Reply, 10)
		drive(10, 10, func(n int) {
			time.Sleep(time.Duration(n) * time.Millisecond)
			assert.NoError(t, client.Do(t.Context(), http.MethodGet, "/v1/x", nil, nil, signpace.WithReply(&attempts[n])))
		})
		assert.Equal(t, 20*sec, s.times()[2])
		assert.Equal(t, 2, attempts[0].Requests)
		assert.Equal(t, 1, attempts[9].Requests, "each call has its own count")
	})
}

func TestCallersLeaveAPauseThroughTheLedger(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Latency: 50 * time.Millisecond})
		vendor.Spend(60)
		time.Sleep(50 * sec)
		var herd sync.WaitGroup
		for range 100 {
			herd.Go(func() { send(t, client, offer(signer)) })
		}
		time.Sleep(10 * sec)
		assert.Equal(t, 1, vendor.Stats().Requests, "none before the window opens")
		time.Sleep(5 * sec)
		assert.Less(t, len(vendor.Outbox()), 60, "the release is spread")
		herd.Wait()
		assert.Equal(t, 1, vendor.Stats().Refused)
	})
}

func TestBatchesLeaveRoomForALiveApp(t *testing.T) {
	virtually(t, func(t *testing.T) {
		app, vendor := signpacetest.New(t, signpacetest.Config{Latency: 100 * time.Millisecond})
		running, stop := context.WithCancel(t.Context())
		var pods sync.WaitGroup
		for range 8 {
			pod, err := vendor.NewClient()
			require.NoError(t, err)
			pods.Go(func() {
				for running.Err() == nil {
					_, _ = pod.Envelopes.Send(running, offer(signer))
				}
			})
		}
		prompt := 0
		for range 60 {
			time.Sleep(10 * sec)
			start := time.Now()
			if send(t, app, offer("visitor@example.com")); time.Since(start) < 2*sec {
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
	virtually(t, func(t *testing.T) {
		s := script(window(0, 10), window(59, 60).after(time.Millisecond))
		client := s.client(t, letssign.New(), signpace.WithCeiling(1, sec))
		require.NoError(t, read(t.Context(), client))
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
		for _, a := range s.seen()[1:] {
			order = append(order, a.target[len("GET /"):])
		}
		assert.Equal(t, []string{"U1", "U2", "U3", "U4", "a", "U5", "b", "c"}, order)
	})
}

func TestHoweverTheFirstRequestEndsTheNextIsWoken(t *testing.T) {
	for name, first := range map[string]answer{"404": reply(404, ""), "broken": {err: assert.AnError}, "hung": success().after(time.Hour)} {
		virtually(t, func(t *testing.T) {
			s := script(first, window(50, 60))
			client := s.client(t, letssign.New(), retries(signpace.NoRetries))
			drive(5, 5, func(int) { _ = read(t.Context(), client) })
			require.Len(t, s.seen(), 5, name)
			assert.LessOrEqual(t, s.times()[4], 10*sec, name)
		})
	}
}

func TestAServerWithoutHeadersIsNotHeldToOneCallAtATime(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(success().after(sec))
		client := s.client(t, letssign.New())
		drive(61, 61, func(int) { assert.NoError(t, read(t.Context(), client)) })
		assert.Equal(t, sec, s.times()[59])
		assert.GreaterOrEqual(t, s.times()[60], time.Minute, "the provider's limit still holds")
	})
}

func TestAWaitThatCannotBeMetFailsAtOnce(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(0, 30), window(59, 60))
		client := s.client(t, letssign.New())
		require.NoError(t, read(t.Context(), client))
		go func() { assert.NoError(t, read(t.Context(), client)) }()
		synctest.Wait()

		short, cancel := context.WithTimeout(t.Context(), 5*sec)
		defer cancel()
		_, err := client.Envelopes.Send(short, offer(signer))
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
		require.ErrorContains(t, err, "nothing was sent")
		assert.Equal(t, 30*sec, time.Until(failure(t, err).RetryAt))
		assert.Zero(t, time.Since(s.started))

		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(sec, cancel)
		require.ErrorIs(t, read(cancelled, client), context.Canceled)
		time.Sleep(time.Minute)
		assert.Len(t, s.seen(), 2)
	})
}

func TestTheTimeoutStartsAfterTheWait(t *testing.T) {
	for _, first := range []answer{window(0, 30), reply(429, "", "Retry-After: 30")} {
		virtually(t, func(t *testing.T) {
			s := script(first, reply(201, created))
			hc := &http.Client{Transport: s, Timeout: 10 * sec}
			client := s.client(t, letssign.New(), signpace.WithHTTPClient(hc))
			drive(1, 2, func(int) { require.NoError(t, read(t.Context(), client)) })
			assert.GreaterOrEqual(t, s.times()[1], 30*sec)
			assert.Equal(t, &http.Client{Transport: s, Timeout: 10 * sec}, hc, "the user's client is not modified")
		})
	}
}

func TestAPanickingTransportLeaksNoCredit(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, err := signpace.New(letssign.New(), apiKey, signpace.WithBaseURL(stubURL),
			signpace.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(*http.Request) (*http.Response, error) { panic("boom") })}))
		require.NoError(t, err)
		assert.Panics(t, func() { _ = read(t.Context(), client) })
		assert.Zero(t, client.RateLimits()[0].InFlight)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestEachOfAUsersRouteLimitsHolds(t *testing.T) {
	virtually(t, func(t *testing.T) {
		// The hourly one has the key's own figure, and must not be mistaken for it.
		client := script(window(59, 60)).client(t, letssign.New(),
			signpace.WithRouteLimit("/{path...}", 30, time.Minute), signpace.WithRouteLimit("/{path...}", 60, time.Hour))
		assert.Equal(t, time.Minute, drive(1, 60, func(int) { require.NoError(t, read(t.Context(), client)) }))
		err := read(t.Context(), client)
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		assert.Equal(t, 59*time.Minute, time.Until(failure(t, err).RetryAt))
	})
}

func TestAShortWindowIsLearntWithoutAReset(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi, Window: 2 * sec, Latency: 10 * time.Millisecond})
		assert.Less(t, drive(8, 100*60, func(int) { assert.NoError(t, read(t.Context(), client)) }), 260*sec)
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestAQueuedCallGivesUpAsSoonAsItIsHopeless(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(0, 60).after(sec), window(59, 60))
		client := s.client(t, letssign.New())
		var patient sync.WaitGroup
		for range 2 {
			patient.Go(func() { assert.NoError(t, read(t.Context(), client)) })
			synctest.Wait()
		}
		ctx, cancel := context.WithTimeout(t.Context(), 30*sec)
		defer cancel()
		require.ErrorIs(t, read(ctx, client), signpace.ErrRateLimited)
		assert.Equal(t, sec, time.Since(s.started))
		patient.Wait()
	})
}

func TestADayIsNotSpreadEvenInItsLastMinutes(t *testing.T) {
	virtually(t, func(t *testing.T) {
		time.Sleep(16*time.Hour - 8*time.Minute)
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DailyQuota, Calls: signpacetest.Allowance{Limit: 100}})
		assert.Zero(t, drive(4, 100, func(int) { assert.NoError(t, read(t.Context(), client)) }))
	})
}
