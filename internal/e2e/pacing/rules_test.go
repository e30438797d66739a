package pacing_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestANewWindowDropsTheReadingsOfTheOldOne(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		// Two requests straddle the window's end, and the first of them finds it spent.
		s := testkit.Script(testkit.Window(59, 10), testkit.Window(58, 10).After(time.Millisecond), testkit.Window(0, 1).After(time.Second), testkit.Window(59, 60).After(3*time.Second), testkit.Window(58, 60))
		client := s.Client(t, letssign.New())
		testkit.Reads(t, client, 1, 2)
		time.Sleep(9 * time.Second)
		testkit.Reads(t, client, 2, 2)
		assert.Equal(t, 59, client.RateLimits()[0].Remaining)
	})
}

func TestAUsersLimitThatEqualsTheKeysDoesNotHideIt(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Success("RateLimit-Limit: 300", "RateLimit-Remaining: 299"))
		client := s.Client(t, letssign.New(), signpace.WithRouteLimit("/{path...}", 300, time.Minute))
		assert.Zero(t, testkit.Reads(t, client, 1, 100), "the profile's 60 no longer applies")
	})
}

func TestANamedLimitReplacesTheProfilesStartingValue(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
			return testkit.Success("X-RateLimit-Limit-Minute: 600", fmt.Sprint("X-RateLimit-Remaining-Minute: ", 599-n))
		})
		assert.Zero(t, testkit.Reads(t, s.Client(t, letssign.New()), 1, 100))
	})
}

func TestARefusalStopsOnlyTheBucketThatItNames(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(429, `{"data":{"code":"TOO_MANY_REQUESTS"}}`, "Retry-After: 7200"), testkit.Success())
		client := s.Client(t, documenso.New())
		require.ErrorIs(t, client.Do(t.Context(), http.MethodPost, "/envelope/create", nil, nil), signpace.ErrQuotaExceeded)
		assert.NoError(t, testkit.Read(t.Context(), client))
	})
}

func TestALimitThatRepliesStopMentioningIsForgotten(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Success("X-RateLimit-Limit-Minute: 5", "X-RateLimit-Remaining-Minute: 4"), testkit.Success())
		client := s.Client(t, testkit.OwnProvider{})
		testkit.Reads(t, client, 1, 1)
		time.Sleep(11 * time.Minute)
		assert.Zero(t, testkit.Reads(t, client, 1, 50))
	})
}

func TestAReadingAllowsForHeaderlessRepliesThatOvertookIt(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		// The server counts the slow request first, so its Remaining leaves out the two 404s.
		s := testkit.Script(testkit.Window(59, 60), testkit.Window(58, 60).After(time.Millisecond), testkit.Window(57, 60).After(time.Second), testkit.Reply(404, ""))
		client := s.Client(t, letssign.New())
		testkit.Reads(t, client, 1, 2)
		testkit.Drive(3, 3, func(n int) {
			time.Sleep(time.Duration(n) * time.Millisecond)
			_ = testkit.Read(t.Context(), client)
		})
		assert.Equal(t, 55, client.RateLimits()[0].Remaining)
	})
}

func TestAnOccasionalCallIsSentAtOnceOnASharedKey(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := testkit.Script(testkit.Window(59, 60), testkit.Window(30, 57), testkit.Window(29, 54)).Client(t, letssign.New())
		for range 5 {
			assert.Zero(t, testkit.Reads(t, client, 1, 1))
			time.Sleep(3 * time.Second)
		}
	})
}

func TestAnErrorNamesTheReasonForAHold(t *testing.T) {
	for reason, first := range map[string]testkit.Answer{
		"the window's budget is spent":            testkit.Window(0, 500),
		"refused a request and asked for a pause": testkit.Reply(429, "", "Retry-After: 500"),
		"the quota is spent":                      testkit.Window(0, 5000),
	} {
		testkit.Virtually(t, func(t *testing.T) {
			client := testkit.Script(first).Client(t, testkit.OwnProvider{})
			_ = testkit.Read(t.Context(), client)
			assert.ErrorContains(t, testkit.Read(t.Context(), client), reason)
		})
	}
}

func TestABatchLeavesRoomForAsManyUrgentCallsAsTheLastWindowHad(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer { return testkit.Window(59-n, 60) })
		client := s.Client(t, letssign.New())
		testkit.Drive(1, 20, func(int) { require.NoError(t, testkit.Read(signpace.Urgent(t.Context()), client)) })
		testkit.Reads(t, client, 1, 16)
		assert.Zero(t, s.Times()[34])
		assert.Positive(t, s.Times()[35], "20 urgent calls and a quarter more are kept")
	})
}

func TestAKeyThatIsAlreadyInUseGetsASmallFirstBurst(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer { return testkit.Window(49-n, 60).After(time.Second) })
		testkit.Reads(t, s.Client(t, letssign.New()), 30, 30)
		assert.GreaterOrEqual(t, s.Times()[11], 2*time.Second, "at most a quarter of the room follows the first reply")
	})
}

func TestAJobThatHasTheKeyToItselfKeepsASmallReserve(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		list := func(int) { require.NoError(t, client.Do(t.Context(), http.MethodGet, "/envelope", nil, nil)) }
		for range 4 {
			list(0)
			time.Sleep(time.Minute)
		}
		assert.Zero(t, testkit.Drive(1, 970, list))
	})
}
