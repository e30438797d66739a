package signpace_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

func TestTransportPacesAnAPIThatItKnowsNothingOf(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DailyQuota, Limit: 50, Window: 20 * time.Second, Latency: 50 * time.Millisecond})
		transport, err := signpace.NewTransport(vendor.Transport())
		require.NoError(t, err)
		took := testkit.Drive(16, 525, func(int) {
			assert.Equal(t, 200, testkit.Through(t, transport, http.MethodGet, vendor.BaseURL()+"/v1/envelopes", nil, "Authorization", "Bearer "+signpacetest.APIKey))
		})
		assert.Zero(t, vendor.Stats().Refused)
		assert.Less(t, took, 220*time.Second)
	})
}

func TestTransportKeepsALedgerPerOriginAndCredential(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 30))
		transport := s.Transport(t)
		for _, c := range [][3]string{
			{testkit.StubURL, "Authorization", "CANARY-a"}, {testkit.StubURL, "Authorization", "CANARY-b"}, {testkit.StubURL, "X-Api-Key", "CANARY-c"},
			{testkit.StubURL + ":81", "Authorization", "CANARY-a"}, {testkit.StubURL, "Authorization", "CANARY-a"},
		} {
			testkit.Through(t, transport, http.MethodGet, c[0], nil, c[1], c[2])
		}
		assert.Equal(t, []time.Duration{0, 0, 0, 0, 31 * time.Second}, s.Times(), "Reset may have been rounded down")
		assert.Len(t, transport.RateLimits(), 4)
		assert.NotContains(t, fmt.Sprintf("%#v", transport.RateLimits()), "CANARY")

		time.Sleep(time.Hour)
		testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil)
		assert.Len(t, transport.RateLimits(), 1, "the idle ones are forgotten")
	})
}

func TestTransportRemembersASpentQuota(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		transport := testkit.Script(testkit.Reply(429, "", "Retry-After-daily: 86400", "X-RateLimit-Remaining-daily: 0", "X-RateLimit-Reset-daily: 86400")).Transport(t)
		assert.Equal(t, 429, testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil))
		time.Sleep(5 * time.Hour)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, testkit.StubURL, nil)
		require.NoError(t, err)
		_, err = transport.RoundTrip(req) //nolint:bodyclose // there is no reply
		assert.ErrorIs(t, err, signpace.ErrQuotaExceeded)
	})
}

func TestABriefRefusalUnderAnHourlyLimitIsNoQuota(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		hourly := []string{"X-RateLimit-Limit: 5000", "X-RateLimit-Remaining: 4000", "X-RateLimit-Reset: 3000"}
		s := testkit.Script(testkit.Reply(429, "", append(hourly, "Retry-After: 20")...), testkit.Success(hourly...))
		assert.Equal(t, 200, testkit.Through(t, s.Transport(t), http.MethodGet, testkit.StubURL, nil))
		assert.GreaterOrEqual(t, s.Times()[1], 20*time.Second)
	})
}

func TestTransportRepeatsAWriteOnlyWhenThatIsSafe(t *testing.T) {
	text := strings.Repeat("x", 300)
	for name, c := range map[string]struct {
		first    testkit.Answer
		body     io.Reader
		header   []string
		attempts int
	}{
		"429":              {testkit.Reply(429, ""), strings.NewReader(text), nil, 2},
		"one-shot body":    {testkit.Reply(429, ""), io.MultiReader(strings.NewReader(text)), nil, 2},
		"500 with a key":   {testkit.Reply(500, ""), strings.NewReader(text), []string{"Idempotency-Key", "k"}, 2},
		"key in progress":  {testkit.Reply(409, "", "Retry-After: 1"), strings.NewReader(text), []string{"Idempotency-Key", "k"}, 2},
		"500 without":      {testkit.Reply(500, ""), strings.NewReader(text), nil, 1},
		"too long to keep": {testkit.Reply(429, ""), io.MultiReader(strings.NewReader(text), strings.NewReader(strings.Repeat("y", 2<<20))), nil, 1},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(c.first, testkit.Reply(201, ""))
			status := testkit.Through(t, s.Transport(t), http.MethodPost, testkit.StubURL, c.body, c.header...)
			require.Len(t, s.Seen(), c.attempts, name)
			assert.Equal(t, []int{c.first.Status, 201}[c.attempts-1], status, name)
			for _, a := range s.Seen() {
				assert.Equal(t, text, strings.TrimRight(a.Body, "y"), name)
				assert.Len(t, a.Header["Idempotency-Key"], len(c.header)/2, name)
			}
		})
	}
}

func TestTransportLeavesRedirectsToItsClient(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(307, "", "Location: /b"), testkit.Success())
		assert.Equal(t, 200, testkit.Through(t, s.Transport(t), http.MethodPost, testkit.StubURL+"/a", strings.NewReader("body")))
		assert.Equal(t, []string{"POST /b", "body"}, []string{s.Seen()[1].Target, s.Seen()[1].Body})
	})
}

// Any API may have a limit that no header shows, so the number of requests in flight grows in steps.
func TestTransportSpeedsUpOnAnAPIWithoutLimits(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		transport := testkit.Script(testkit.Success().After(time.Second)).Transport(t)
		get := func(int) { testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil) }
		assert.Equal(t, 22*time.Second, testkit.Drive(500, 500, get))
		testkit.Drive(500, 2500, get)
		assert.Equal(t, time.Second, testkit.Drive(500, 500, get))
	})
}

func TestARefusalThatTheTransportGivesUpOnSaysWhenToComeBack(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(429, "", "X-RateLimit-Limit: 9", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 600"))
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, testkit.StubURL, nil)
		require.NoError(t, err)
		resp, err := s.Transport(t).RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, "601", resp.Header.Get("Retry-After"), "Reset may have been rounded down")
	})
}

func TestTransportJoinsABusyRollingWindow(t *testing.T) {
	for _, neighbourPerMinute := range []time.Duration{150, 280} {
		testkit.Virtually(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{
				Vendor: signpacetest.DailyQuota, Latency: 100 * time.Millisecond, NeighbourEvery: time.Minute / neighbourPerMinute,
			})
			time.Sleep(2 * time.Minute) // from now on, Reset is never more than a second away
			transport, err := signpace.NewTransport(vendor.Transport())
			require.NoError(t, err)
			took := testkit.Drive(16, 10*(300-int(neighbourPerMinute)), func(int) {
				testkit.Through(t, transport, http.MethodGet, vendor.BaseURL()+"/v1/envelopes", nil, "Authorization", "Bearer "+signpacetest.APIKey)
			})
			assert.Zero(t, vendor.Stats().Refused+vendor.Stats().NeighbourRefused, "beside %d a minute, %d of them ours", int(neighbourPerMinute), vendor.Stats().Refused)
			assert.Less(t, took, 16*time.Minute)
		})
	}
}

func TestOneStrayResetIsForgotten(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(59, 42000), testkit.Window(0, 20), testkit.Window(59, 60))
		transport := s.Transport(t)
		testkit.Drive(1, 3, func(int) { testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil) })
		assert.Equal(t, []time.Duration{0, 0, 21 * time.Second}, s.Times())
	})
}

func TestATransportRemembersItsCeiling(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Success())
		transport, err := signpace.NewTransport(s, signpace.WithCeiling(1, time.Hour))
		require.NoError(t, err)
		testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil)
		time.Sleep(10 * time.Minute)
		testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil)
		assert.GreaterOrEqual(t, s.Times()[1], time.Hour)
	})
}

func TestABlankKeyProtectsNoWrite(t *testing.T) {
	for _, key := range []string{"", " "} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(502, ""))
			req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, testkit.StubURL, strings.NewReader("body"))
			req.Header.Set("Idempotency-Key", key)
			resp, err := s.Transport(t).RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			assert.Len(t, s.Seen(), 1)
		})
	}
}
