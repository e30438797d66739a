package signpace_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// Each test here holds one rule of docs/pacing.md, and fails if that rule is taken out.

func reads(t *testing.T, client *signpace.Client, workers, calls int) time.Duration {
	t.Helper()
	return drive(workers, calls, func(int) { assert.NoError(t, read(t.Context(), client)) })
}

func TestANewWindowDropsTheReadingsOfTheOldOne(t *testing.T) {
	virtually(t, func(t *testing.T) {
		// Two requests straddle the window's end, and the first of them finds it spent.
		s := script(window(59, 10), window(58, 10).after(time.Millisecond), window(0, 1).after(sec), window(59, 60).after(3*sec), window(58, 60))
		client := s.client(t, letssign.New())
		reads(t, client, 1, 2)
		time.Sleep(9 * sec)
		reads(t, client, 2, 2)
		assert.Equal(t, 59, client.RateLimits()[0].Remaining)
	})
}

func TestAUsersLimitThatEqualsTheKeysDoesNotHideIt(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(success("RateLimit-Limit: 300", "RateLimit-Remaining: 299"))
		client := s.client(t, letssign.New(), signpace.WithRouteLimit("/{path...}", 300, time.Minute))
		assert.Zero(t, reads(t, client, 1, 100), "the profile's 60 no longer applies")
	})
}

func TestANamedLimitReplacesTheProfilesStartingValue(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newStub(func(n int, _ *http.Request) answer {
			return success("X-RateLimit-Limit-Minute: 600", fmt.Sprint("X-RateLimit-Remaining-Minute: ", 599-n))
		})
		assert.Zero(t, reads(t, s.client(t, letssign.New()), 1, 100))
	})
}

func TestARefusalStopsOnlyTheBucketThatItNames(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(reply(429, `{"data":{"code":"TOO_MANY_REQUESTS"}}`, "Retry-After: 7200"), success())
		client := s.client(t, documenso.New())
		require.ErrorIs(t, client.Do(t.Context(), http.MethodPost, "/envelope/create", nil, nil), signpace.ErrQuotaExceeded)
		assert.NoError(t, read(t.Context(), client))
	})
}

func TestALimitThatRepliesStopMentioningIsForgotten(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(success("X-RateLimit-Limit-Minute: 5", "X-RateLimit-Remaining-Minute: 4"), success())
		client := s.client(t, ownProvider{})
		reads(t, client, 1, 1)
		time.Sleep(11 * time.Minute)
		assert.Zero(t, reads(t, client, 1, 50))
	})
}

func TestAReadingAllowsForHeaderlessRepliesThatOvertookIt(t *testing.T) {
	virtually(t, func(t *testing.T) {
		// The server counts the slow request first, so its Remaining leaves out the two 404s.
		s := script(window(59, 60), window(58, 60).after(time.Millisecond), window(57, 60).after(sec), reply(404, ""))
		client := s.client(t, letssign.New())
		reads(t, client, 1, 2)
		drive(3, 3, func(n int) {
			time.Sleep(time.Duration(n) * time.Millisecond)
			_ = read(t.Context(), client)
		})
		assert.Equal(t, 55, client.RateLimits()[0].Remaining)
	})
}

func TestAnOccasionalCallIsSentAtOnceOnASharedKey(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client := script(window(59, 60), window(30, 57), window(29, 54)).client(t, letssign.New())
		for range 5 {
			assert.Zero(t, reads(t, client, 1, 1))
			time.Sleep(3 * sec)
		}
	})
}

func TestAnErrorNamesTheReasonForAHold(t *testing.T) {
	for reason, first := range map[string]answer{
		"the window's budget is spent":            window(0, 500),
		"refused a request and asked for a pause": reply(429, "", "Retry-After: 500"),
		"the quota is spent":                      window(0, 5000),
	} {
		virtually(t, func(t *testing.T) {
			client := script(first).client(t, ownProvider{})
			_ = read(t.Context(), client)
			assert.ErrorContains(t, read(t.Context(), client), reason)
		})
	}
}

func TestABatchLeavesRoomForAsManyUrgentCallsAsTheLastWindowHad(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newStub(func(n int, _ *http.Request) answer { return window(59-n, 60) })
		client := s.client(t, letssign.New())
		drive(1, 20, func(int) { require.NoError(t, read(signpace.Urgent(t.Context()), client)) })
		reads(t, client, 1, 16)
		assert.Zero(t, s.times()[34])
		assert.Positive(t, s.times()[35], "20 urgent calls and a quarter more are kept")
	})
}

func TestAKeyThatIsAlreadyInUseGetsASmallFirstBurst(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newStub(func(n int, _ *http.Request) answer { return window(49-n, 60).after(sec) })
		reads(t, s.client(t, letssign.New()), 30, 30)
		assert.Greater(t, s.times()[20], 2*sec, "a quarter of the room at a time")
	})
}

func TestOurOwnCallsInAnEarlierWindowDoNotHideANeighbour(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newStub(func(n int, _ *http.Request) answer {
			if n < 30 {
				return window(59-n, 5)
			}
			return window(59-n, 60) // in the next window, someone else has used 30
		})
		client := s.client(t, letssign.New())
		reads(t, client, 1, 30)
		time.Sleep(6 * sec)
		assert.Positive(t, reads(t, client, 1, 10))
	})
}

func TestAJobThatHasTheKeyToItselfKeepsASmallReserve(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		list := func(int) { require.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope", nil, nil)) }
		for range 4 {
			list(0)
			time.Sleep(time.Minute)
		}
		assert.Zero(t, drive(1, 970, list))
	})
}
