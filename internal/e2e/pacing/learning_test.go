package pacing_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/provider/letssign"
)

// These tests are about an API of which the client is told nothing.

// counters is a server with a fixed window for each name that pick gives a request.
type counters struct {
	*testkit.Stub
	refused int
}

func newCounters(window time.Duration, pick func(*http.Request) (name string, limit int)) *counters {
	c, limiters := &counters{}, map[string]mockserver.Limiter{}
	c.Stub = testkit.NewStub(func(n int, req *http.Request) testkit.Answer {
		name, limit := pick(req)
		if limiters[name] == nil {
			limiters[name] = mockserver.NewFixed(limit, window)
		}
		d := limiters[name].Take(time.Now())
		a := testkit.Success(fmt.Sprint("X-RateLimit-Limit: ", limit), fmt.Sprint("X-RateLimit-Remaining: ", d.Remaining),
			fmt.Sprint("X-RateLimit-Reset: ", int((time.Until(d.Reset)+time.Second-1)/time.Second)))
		if !d.Allowed {
			a.Status = http.StatusTooManyRequests
			c.refused++
		}
		return a.After(time.Duration(40+n*37%60) * time.Millisecond)
	})
	return c
}

func TestRoutesWithDifferentLimitsGetABucketEach(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := newCounters(time.Minute, func(req *http.Request) (string, int) {
			return req.Method, map[string]int{"GET": 150, "POST": 20}[req.Method]
		})
		client := s.Client(t, testkit.OwnProvider{})
		testkit.Do(t, client, "GET /things/1")
		took := testkit.Drive(64, 140, func(n int) { testkit.Do(t, client, []string{"GET /things/7", "POST /things"}[n%2]) })
		assert.Zero(t, s.refused)
		assert.Less(t, took, 3*time.Minute+10*time.Second)
		limits := client.RateLimits()
		require.Len(t, limits, 2)
		assert.Equal(t, []any{150, "GET /things/{id}", 20, "POST /things"}, []any{limits[0].Limit, limits[0].Routes, limits[1].Limit, limits[1].Routes})
	})
}

func TestCountersThatLookAlikeAreToldApart(t *testing.T) {
	for name, paths := range map[string][2]string{"by route": {"/orders", "/users"}, "by id": {"/channels/11/messages", "/channels/22/messages"}} {
		testkit.Virtually(t, func(t *testing.T) {
			s := newCounters(time.Minute, func(req *http.Request) (string, int) { return req.URL.Path, 60 })
			client := s.Client(t, testkit.OwnProvider{})
			took := testkit.Drive(1, 95, func(n int) { testkit.Do(t, client, "GET "+paths[min(n/45, 1)]) })
			assert.Less(t, took, 10*time.Second, name)
			testkit.Drive(8, 200, func(n int) { testkit.Do(t, client, "GET "+paths[n%4/3]) })
			assert.Zero(t, s.refused, name)
		})
	}
}

func TestRoutesThatWerePartedByMistakeShareABucketAgain(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		shared := false
		s := newCounters(time.Minute, func(req *http.Request) (string, int) {
			if shared {
				return "both", 60
			}
			return req.URL.Path, 60
		})
		client := s.Client(t, testkit.OwnProvider{})
		testkit.Drive(1, 20, func(n int) { testkit.Do(t, client, []string{"GET /a", "GET /b"}[n/15]) })
		require.Equal(t, "GET /b", client.RateLimits()[1].Routes)
		shared = true
		testkit.Drive(1, 200, func(n int) { testkit.Do(t, client, []string{"GET /a", "GET /b"}[n%2]) })
		assert.False(t, slices.ContainsFunc(client.RateLimits(), func(l signpace.RateLimit) bool { return l.Routes == "GET /b" }))
		assert.LessOrEqual(t, s.refused, 1, "the one that shows the mistake")
	})
}

func TestALimitSeenOnOneRouteHoldsUpNoOther(t *testing.T) {
	for name, c := range map[string]struct{ first, others testkit.Answer }{
		"named":      {testkit.Success(`RateLimit: "exports";r=0;t=60`), testkit.Success()},
		"plain":      {testkit.Window(9, 60), testkit.Success()},
		"partitions": {testkit.Success(`RateLimit: "d";r=0;t=50;pk=:QQ==:`), testkit.Success(`RateLimit: "d";r=999;t=50;pk=:Qg:`)},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			client := testkit.Script(c.first, c.others).Client(t, testkit.OwnProvider{})
			testkit.Do(t, client, "POST /exports")
			assert.Less(t, testkit.Reads(t, client, 1, 300), 10*time.Second, name)
		})
	}
}

func TestABudgetThatTwoRoutesShareHoldsNewRoutesToo(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Success(`RateLimit: "all";r=1;t=60`), testkit.Success(`RateLimit: "all";r=0;t=60`))
		client := s.Client(t, testkit.OwnProvider{})
		for _, request := range []string{"GET /a", "GET /b", "GET /c"} {
			testkit.Do(t, client, request)
		}
		assert.GreaterOrEqual(t, s.Times()[2], 59*time.Second)
	})
}

func TestAWindowThatHasJustTurnedIsNotWaitedFor(t *testing.T) {
	for _, reset := range []string{"0", "1799999997"} {
		for _, status := range []int{200, 429} {
			testkit.Virtually(t, func(t *testing.T) {
				s := testkit.Script(testkit.Reply(status, "", testkit.DateAtT0, "RateLimit-Limit: 60", "RateLimit-Remaining: 0", "RateLimit-Reset: "+reset), testkit.Window(59, 60))
				testkit.Reads(t, s.Client(t, testkit.OwnProvider{}), 1, 2)
				// A Reset of zero may have been rounded down from almost a second, and a retry adds jitter.
				assert.GreaterOrEqual(t, s.Times()[1], 450*time.Millisecond, "%d with Reset %s", status, reset)
				assert.LessOrEqual(t, s.Times()[1], 1150*time.Millisecond, "%d with Reset %s", status, reset)
			})
		}
	}
}

func TestALimitOfZeroThatSuccessesContradictIsIgnored(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		assert.Zero(t, testkit.Reads(t, testkit.Script(testkit.Success("RateLimit-Limit: 0", "RateLimit-Remaining: 0")).Client(t, testkit.OwnProvider{}), 4, 50))
	})
}

func TestAThrottleMayBeA403(t *testing.T) {
	// Each asks for 25 seconds, since a Reset may have been rounded down.
	for _, headers := range [][]string{{"Retry-After: 25"}, {"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 24"}, {"X-Acme-Retry-After-Ms: 25000"}} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(403, "", headers...), testkit.Success())
			testkit.Do(t, s.Client(t, testkit.OwnProvider{}), "POST /things")
			assert.InDelta(t, 26500*time.Millisecond, s.Times()[1], float64(1500*time.Millisecond), headers)
		})
	}
	plain := testkit.Script(testkit.Reply(403, "", "X-RateLimit-Remaining: 9", "X-RateLimit-Reset: 25"))
	assert.ErrorIs(t, testkit.Read(t.Context(), plain.Client(t, testkit.OwnProvider{})), signpace.ErrUnauthorized)
}

func TestA408IsRetriedOnAReadAndADoubtOnAWrite(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		testkit.Do(t, testkit.Script(testkit.Reply(408, ""), testkit.Success()).Client(t, testkit.OwnProvider{}), "GET /things")
		err := testkit.Script(testkit.Reply(408, ""), testkit.Success()).Client(t, testkit.OwnProvider{}).Do(t.Context(), http.MethodPost, "/things", nil, nil)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.NotErrorIs(t, err, signpace.ErrInvalidRequest)
	})
}

func TestATokenThatIsThereIsNotRefusedForTheSakeOfSpacing(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := newCounters(5*time.Minute, func(*http.Request) (string, int) { return "", 5 })
		assert.Less(t, testkit.Reads(t, s.Client(t, testkit.OwnProvider{}), 1, 5), time.Second)
	})
}

func TestOneWrongResetDoesNotHoldCallsForItsLength(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(59, 60), testkit.Window(58, 60), testkit.Window(0, 300), testkit.Window(59, 60))
		testkit.Reads(t, s.Client(t, testkit.OwnProvider{}), 1, 4)
		require.Len(t, s.Times(), 4)
		assert.Less(t, s.Times()[3], 65*time.Second)
	})
}

func TestAWrongResetIsOutvoted(t *testing.T) {
	for name, answers := range map[string][]testkit.Answer{
		"the first":   {testkit.Window(59, 300), testkit.Window(58, 60), testkit.Window(57, 60)},
		"a later one": {testkit.Window(59, 60), testkit.Window(58, 60), testkit.Window(57, 300), testkit.Window(56, 60)},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			client := testkit.Script(answers...).Client(t, testkit.OwnProvider{})
			testkit.Reads(t, client, 1, 5)
			assert.Equal(t, time.Minute, client.RateLimits()[0].Window, name)
		})
	}
}

// hiddenLimit serves limit calls a second, and shows plenty left whatever it answers.
func hiddenLimit(limit int) *counters {
	c, limiter := &counters{}, mockserver.NewFixed(limit, time.Second)
	c.Stub = testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
		a := testkit.Success("X-RateLimit-Limit: 100000", fmt.Sprint("X-RateLimit-Remaining: ", 99999-n), "X-RateLimit-Reset: 100")
		if !limiter.Take(time.Now()).Allowed {
			a.Status = http.StatusTooManyRequests
			c.refused++
		}
		return a.After(50 * time.Millisecond)
	})
	return c
}

func TestALimitThatOnlyRefusalsShowIsLearnt(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := hiddenLimit(10)
		client := s.Client(t, testkit.OwnProvider{})
		assert.Less(t, testkit.Reads(t, client, 32, 1000), 130*time.Second)
		assert.Less(t, s.refused, 60)
		hidden := client.RateLimits()[1]
		assert.Equal(t, "hidden", hidden.Bucket)
		assert.InDelta(t, 600, hidden.Limit, 150)

		time.Sleep(11 * time.Minute)
		assert.Less(t, testkit.Reads(t, client, 8, 8), 200*time.Millisecond, "it is forgotten after a quiet time")
	})
}

func TestALearntRateRisesWhenTheLimitIsGone(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := hiddenLimit(10)
		client := s.Client(t, testkit.OwnProvider{})
		testkit.Reads(t, client, 32, 200)
		s.Answer = func(int, *http.Request) testkit.Answer { return testkit.Success() }
		assert.Less(t, testkit.Reads(t, client, 32, 3000), time.Minute)
	})
}

func TestASingleRefusalOnlyPauses(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Success(), testkit.Success(), testkit.Reply(429, "", "Retry-After: 20"), testkit.Success())
		assert.Less(t, testkit.Reads(t, s.Client(t, testkit.OwnProvider{}), 1, 50), 23*time.Second)
	})
}

func TestARefusalThatShowsAnotherLimitLeavesTheVisibleOneAlone(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		inner := testkit.Reply(429, "", "RateLimit-Limit: 5", "RateLimit-Remaining: 0", "RateLimit-Reset: 4")
		client := testkit.Script(testkit.Window(59, 60), inner).Client(t, testkit.OwnProvider{}, testkit.Retries(signpace.NoRetries))
		testkit.Reads(t, client, 1, 1)
		require.ErrorIs(t, testkit.Read(t.Context(), client), signpace.ErrRateLimited)
		assert.Equal(t, 60, client.RateLimits()[0].Limit)
	})
}

func TestRefusalsDoNotUseUpRetriesWhileOtherCallsAreServed(t *testing.T) {
	for policy, succeeds := range map[signpace.RetryPolicy]bool{{}: true, {MaxRetries: 5}: true, {MaxRetries: 1}: false} {
		testkit.Virtually(t, func(t *testing.T) {
			refusals := 0
			client := testkit.NewStub(func(_ int, req *http.Request) testkit.Answer {
				if req.URL.Path == "/unlucky" && refusals < 12 {
					refusals++
					return testkit.Reply(429, "", "Retry-After: 1")
				}
				return testkit.Success().After(10 * time.Millisecond)
			}).Client(t, testkit.OwnProvider{}, signpace.WithRetryPolicy(policy))
			others, stop := context.WithCancel(t.Context())
			took := testkit.Drive(2, 2, func(n int) {
				for n == 0 && others.Err() == nil {
					_ = testkit.Read(others, client)
				}
				if n == 1 {
					assert.Equal(t, succeeds, client.Do(t.Context(), http.MethodGet, "/unlucky", nil, nil) == nil)
					stop()
				}
			})
			assert.Less(t, took, time.Minute)
		})
	}
}

func TestForAccountChoosesTheLedger(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 30))
		transport := s.Transport(t)
		for n, account := range []string{"a", "b", "a"} {
			req, err := http.NewRequestWithContext(signpace.ForAccount(t.Context(), account), http.MethodGet, testkit.StubURL, nil)
			require.NoError(t, err)
			req.Header.Set("Authorization", fmt.Sprint("Bearer renewed-", n))
			resp, err := transport.RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
		}
		assert.Equal(t, []time.Duration{0, 0, 31 * time.Second}, s.Times(), "Reset may have been rounded down")
	})
}

type keyNamedRoute struct{ signpace.Provider }

func (p keyNamedRoute) Profile() (signpace.Profile, error) {
	profile, err := p.Provider.Profile()
	profile.Routes = []signpace.Route{{Pattern: "/{path...}", Bucket: "key", Limit: 2, Window: time.Minute}}
	return profile, err
}

func TestARouteWhoseBucketIsCalledKeyKeepsItsLimit(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		assert.Equal(t, time.Minute, testkit.Reads(t, testkit.Script(testkit.Window(59, 60)).Client(t, keyNamedRoute{letssign.New()}), 1, 3))
	})
}

func TestAHeaderlessRefusalNearTheLimitIsNotAHiddenLimit(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		refusal := testkit.Reply(429, "", "Retry-After: 30")
		client := testkit.Script(testkit.Window(5, 60), refusal, testkit.Window(5, 60), testkit.Window(4, 60), refusal, testkit.Window(5, 60), testkit.Window(4, 60), refusal, testkit.Window(59, 60)).Client(t, testkit.OwnProvider{})
		testkit.Reads(t, client, 1, 6)
		assert.Len(t, client.RateLimits(), 1)
	})
}
