package signpace_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/provider/letssign"
)

// These tests are about an API of which the client is told nothing.

// counters is a server with a fixed window for each name that pick gives a request.
type counters struct {
	*stub
	refused int
}

func newCounters(window time.Duration, pick func(*http.Request) (name string, limit int)) *counters {
	c, limiters := &counters{}, map[string]mockserver.Limiter{}
	c.stub = newStub(func(n int, req *http.Request) answer {
		name, limit := pick(req)
		if limiters[name] == nil {
			limiters[name] = mockserver.NewFixed(limit, window)
		}
		d := limiters[name].Take(time.Now())
		a := success(fmt.Sprint("X-RateLimit-Limit: ", limit), fmt.Sprint("X-RateLimit-Remaining: ", d.Remaining),
			fmt.Sprint("X-RateLimit-Reset: ", int((time.Until(d.Reset)+sec-1)/sec)))
		if !d.Allowed {
			a.status = http.StatusTooManyRequests
			c.refused++
		}
		return a.after(time.Duration(40+n*37%60) * time.Millisecond)
	})
	return c
}

func do(t *testing.T, client *signpace.Client, request string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	assert.NoError(t, client.Do(t.Context(), method, path, nil, nil))
}

func TestRoutesWithDifferentLimitsGetABucketEach(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newCounters(time.Minute, func(req *http.Request) (string, int) {
			return req.Method, map[string]int{"GET": 150, "POST": 20}[req.Method]
		})
		client := s.client(t, ownProvider{})
		do(t, client, "GET /things/1")
		took := drive(64, 140, func(n int) { do(t, client, []string{"GET /things/7", "POST /things"}[n%2]) })
		assert.Zero(t, s.refused)
		assert.Less(t, took, 3*time.Minute+10*sec)
		limits := client.RateLimits()
		require.Len(t, limits, 2)
		assert.Equal(t, []any{150, "GET /things/{id}", 20, "POST /things"}, []any{limits[0].Limit, limits[0].Routes, limits[1].Limit, limits[1].Routes})
	})
}

func TestCountersThatLookAlikeAreToldApart(t *testing.T) {
	for name, paths := range map[string][2]string{"by route": {"/orders", "/users"}, "by id": {"/channels/11/messages", "/channels/22/messages"}} {
		virtually(t, func(t *testing.T) {
			s := newCounters(time.Minute, func(req *http.Request) (string, int) { return req.URL.Path, 60 })
			client := s.client(t, ownProvider{})
			took := drive(1, 95, func(n int) { do(t, client, "GET "+paths[min(n/45, 1)]) })
			assert.Less(t, took, 10*sec, name)
			drive(8, 200, func(n int) { do(t, client, "GET "+paths[n%4/3]) })
			assert.Zero(t, s.refused, name)
		})
	}
}

func TestRoutesThatWerePartedByMistakeShareABucketAgain(t *testing.T) {
	virtually(t, func(t *testing.T) {
		shared := false
		s := newCounters(time.Minute, func(req *http.Request) (string, int) {
			if shared {
				return "both", 60
			}
			return req.URL.Path, 60
		})
		client := s.client(t, ownProvider{})
		drive(1, 20, func(n int) { do(t, client, []string{"GET /a", "GET /b"}[n/15]) })
		require.Equal(t, "GET /b", client.RateLimits()[1].Routes)
		shared = true
		drive(1, 200, func(n int) { do(t, client, []string{"GET /a", "GET /b"}[n%2]) })
		assert.False(t, slices.ContainsFunc(client.RateLimits(), func(l signpace.RateLimit) bool { return l.Routes == "GET /b" }))
		assert.LessOrEqual(t, s.refused, 1, "the one that shows the mistake")
	})
}

func TestALimitSeenOnOneRouteHoldsUpNoOther(t *testing.T) {
	for name, c := range map[string]struct{ first, others answer }{
		"named":      {success(`RateLimit: "exports";r=0;t=60`), success()},
		"plain":      {window(9, 60), success()},
		"partitions": {success(`RateLimit: "d";r=0;t=50;pk=:QQ==:`), success(`RateLimit: "d";r=999;t=50;pk=:Qg:`)},
	} {
		virtually(t, func(t *testing.T) {
			client := script(c.first, c.others).client(t, ownProvider{})
			do(t, client, "POST /exports")
			assert.Less(t, reads(t, client, 1, 300), 10*sec, name)
		})
	}
}

func TestABudgetThatTwoRoutesShareHoldsNewRoutesToo(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(success(`RateLimit: "all";r=1;t=60`), success(`RateLimit: "all";r=0;t=60`))
		client := s.client(t, ownProvider{})
		for _, request := range []string{"GET /a", "GET /b", "GET /c"} {
			do(t, client, request)
		}
		assert.GreaterOrEqual(t, s.times()[2], 59*sec)
	})
}

func TestAllocatedMemoryStaysFlatOverTenThousandPaths(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client := clientOn(t, roundTripFunc(roomy))
		word := strings.NewReplacer("0", "a", "1", "b", "2", "c", "3", "d", "4", "e", "5", "f", "6", "g", "7", "h", "8", "i", "9", "j")
		var early int64
		for n := range 11_000 {
			do(t, client, "GET /"+word.Replace(fmt.Sprint(n)))
			if n == 1000 {
				early = liveHeap()
			}
		}
		grown := liveHeap() - early
		t.Log(grown, "bytes more after 10,000 more paths")
		assert.Less(t, grown, int64(64<<10))
		assert.Len(t, client.RateLimits(), 1)
	})
}

func TestAWindowThatHasJustTurnedIsNotWaitedFor(t *testing.T) {
	for _, reset := range []string{"0", "1799999997"} {
		for _, status := range []int{200, 429} {
			virtually(t, func(t *testing.T) {
				s := script(reply(status, "", dateAtT0, "RateLimit-Limit: 60", "RateLimit-Remaining: 0", "RateLimit-Reset: "+reset), window(59, 60))
				reads(t, s.client(t, ownProvider{}), 1, 2)
				assert.InDelta(t, 600*time.Millisecond, s.times()[1], float64(150*time.Millisecond), "%d with Reset %s", status, reset)
			})
		}
	}
}

func TestALimitOfZeroThatSuccessesContradictIsIgnored(t *testing.T) {
	virtually(t, func(t *testing.T) {
		assert.Zero(t, reads(t, script(success("RateLimit-Limit: 0", "RateLimit-Remaining: 0")).client(t, ownProvider{}), 4, 50))
	})
}

func TestAThrottleMayBeA403(t *testing.T) {
	for _, headers := range [][]string{{"Retry-After: 25"}, {"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 25"}, {"X-Acme-Retry-After-Ms: 25000"}} {
		virtually(t, func(t *testing.T) {
			s := script(reply(403, "", headers...), success())
			do(t, s.client(t, ownProvider{}), "POST /things")
			assert.InDelta(t, 26500*time.Millisecond, s.times()[1], float64(1500*time.Millisecond), headers)
		})
	}
	plain := script(reply(403, "", "X-RateLimit-Remaining: 9", "X-RateLimit-Reset: 25"))
	assert.ErrorIs(t, read(t.Context(), plain.client(t, ownProvider{})), signpace.ErrUnauthorized)
}

func TestA408IsRetriedOnAReadAndADoubtOnAWrite(t *testing.T) {
	virtually(t, func(t *testing.T) {
		do(t, script(reply(408, ""), success()).client(t, ownProvider{}), "GET /things")
		err := script(reply(408, ""), success()).client(t, ownProvider{}).Do(t.Context(), http.MethodPost, "/things", nil, nil)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
		assert.NotErrorIs(t, err, signpace.ErrInvalidRequest)
	})
}

func TestATokenThatIsThereIsNotRefusedForTheSakeOfSpacing(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newCounters(5*time.Minute, func(*http.Request) (string, int) { return "", 5 })
		assert.Less(t, reads(t, s.client(t, ownProvider{}), 1, 5), sec)
	})
}

func TestOneWrongResetDoesNotHoldCallsForItsLength(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(59, 60), window(58, 60), window(0, 300), window(59, 60))
		reads(t, s.client(t, ownProvider{}), 1, 4)
		require.Len(t, s.times(), 4)
		assert.Less(t, s.times()[3], 65*sec)
	})
}

func TestAWrongResetIsOutvoted(t *testing.T) {
	for name, answers := range map[string][]answer{
		"the first":   {window(59, 300), window(58, 60), window(57, 60)},
		"a later one": {window(59, 60), window(58, 60), window(57, 300), window(56, 60)},
	} {
		virtually(t, func(t *testing.T) {
			client := script(answers...).client(t, ownProvider{})
			reads(t, client, 1, 5)
			assert.Equal(t, time.Minute, client.RateLimits()[0].Window, name)
		})
	}
}

// hiddenLimit serves limit calls a second, and shows plenty left whatever it answers.
func hiddenLimit(limit int) *counters {
	c, limiter := &counters{}, mockserver.NewFixed(limit, sec)
	c.stub = newStub(func(n int, _ *http.Request) answer {
		a := success("X-RateLimit-Limit: 100000", fmt.Sprint("X-RateLimit-Remaining: ", 99999-n), "X-RateLimit-Reset: 100")
		if !limiter.Take(time.Now()).Allowed {
			a.status = http.StatusTooManyRequests
			c.refused++
		}
		return a.after(50 * time.Millisecond)
	})
	return c
}

func TestALimitThatOnlyRefusalsShowIsLearnt(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := hiddenLimit(10)
		client := s.client(t, ownProvider{})
		assert.Less(t, reads(t, client, 32, 1000), 130*sec)
		assert.Less(t, s.refused, 60)
		hidden := client.RateLimits()[1]
		assert.Equal(t, "hidden", hidden.Bucket)
		assert.InDelta(t, 600, hidden.Limit, 150)

		time.Sleep(11 * time.Minute)
		assert.Less(t, reads(t, client, 8, 8), 200*time.Millisecond, "it is forgotten after a quiet time")
	})
}

func TestALearntRateRisesWhenTheLimitIsGone(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := hiddenLimit(10)
		client := s.client(t, ownProvider{})
		reads(t, client, 32, 200)
		s.answer = func(int, *http.Request) answer { return success() }
		assert.Less(t, reads(t, client, 32, 3000), time.Minute)
	})
}

func TestASingleRefusalOnlyPauses(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(success(), success(), reply(429, "", "Retry-After: 20"), success())
		assert.Less(t, reads(t, s.client(t, ownProvider{}), 1, 50), 23*sec)
	})
}

func TestARefusalThatShowsAnotherLimitLeavesTheVisibleOneAlone(t *testing.T) {
	virtually(t, func(t *testing.T) {
		inner := reply(429, "", "RateLimit-Limit: 5", "RateLimit-Remaining: 0", "RateLimit-Reset: 4")
		client := script(window(59, 60), inner).client(t, ownProvider{}, retries(signpace.NoRetries))
		reads(t, client, 1, 1)
		require.ErrorIs(t, read(t.Context(), client), signpace.ErrRateLimited)
		assert.Equal(t, 60, client.RateLimits()[0].Limit)
	})
}

func TestRefusalsDoNotUseUpRetriesWhileOtherCallsAreServed(t *testing.T) {
	for policy, succeeds := range map[signpace.RetryPolicy]bool{{}: true, {MaxRetries: 5}: true, {MaxRetries: 1}: false} {
		virtually(t, func(t *testing.T) {
			refusals := 0
			client := newStub(func(_ int, req *http.Request) answer {
				if req.URL.Path == "/unlucky" && refusals < 12 {
					refusals++
					return reply(429, "", "Retry-After: 1")
				}
				return success().after(10 * time.Millisecond)
			}).client(t, ownProvider{}, signpace.WithRetryPolicy(policy))
			others, stop := context.WithCancel(t.Context())
			took := drive(2, 2, func(n int) {
				for n == 0 && others.Err() == nil {
					_ = read(others, client)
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
	virtually(t, func(t *testing.T) {
		s := script(window(0, 30))
		transport := s.transport(t)
		for n, account := range []string{"a", "b", "a"} {
			req, err := http.NewRequestWithContext(signpace.ForAccount(t.Context(), account), http.MethodGet, stubURL, nil)
			require.NoError(t, err)
			req.Header.Set("Authorization", fmt.Sprint("Bearer renewed-", n))
			resp, err := transport.RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
		}
		assert.Equal(t, []time.Duration{0, 0, 30 * sec}, s.times())
	})
}

type keyNamedRoute struct{ signpace.Provider }

func (p keyNamedRoute) Profile() (signpace.Profile, error) {
	profile, err := p.Provider.Profile()
	profile.Routes = []signpace.Route{{Pattern: "/{path...}", Bucket: "key", Limit: 2, Window: time.Minute}}
	return profile, err
}

func TestARouteWhoseBucketIsCalledKeyKeepsItsLimit(t *testing.T) {
	virtually(t, func(t *testing.T) {
		assert.Equal(t, time.Minute, reads(t, script(window(59, 60)).client(t, keyNamedRoute{letssign.New()}), 1, 3))
	})
}

func TestAHeaderlessRefusalNearTheLimitIsNotAHiddenLimit(t *testing.T) {
	virtually(t, func(t *testing.T) {
		refusal := reply(429, "", "Retry-After: 30")
		client := script(window(5, 60), refusal, window(5, 60), window(4, 60), refusal, window(5, 60), window(4, 60), refusal, window(59, 60)).client(t, ownProvider{})
		reads(t, client, 1, 6)
		assert.Len(t, client.RateLimits(), 1)
	})
}
