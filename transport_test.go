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
	"github.com/signpace/signpace/signpacetest"
)

// through makes a request with an ordinary http.Client, and returns the status.
func through(t *testing.T, rt http.RoundTripper, method, url string, body io.Reader, header ...string) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := (&http.Client{Transport: rt}).Do(req)
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, resp.Body)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	return resp.StatusCode
}

func (s *stub) transport(t *testing.T) *signpace.Transport {
	t.Helper()
	transport, err := signpace.NewTransport(s)
	require.NoError(t, err)
	return transport
}

func TestTransportPacesAnAPIThatItKnowsNothingOf(t *testing.T) {
	virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DailyQuota, Limit: 50, Window: 20 * sec, Latency: 50 * time.Millisecond})
		transport, err := signpace.NewTransport(vendor.Transport())
		require.NoError(t, err)
		took := drive(16, 525, func(int) {
			assert.Equal(t, 200, through(t, transport, http.MethodGet, vendor.BaseURL()+"/v1/envelopes", nil, "Authorization", "Bearer "+signpacetest.APIKey))
		})
		assert.Zero(t, vendor.Stats().Refused)
		assert.Less(t, took, 220*sec)
	})
}

func TestTransportKeepsALedgerPerOriginAndCredential(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(0, 30))
		transport := s.transport(t)
		for _, c := range [][3]string{
			{stubURL, "Authorization", "CANARY-a"}, {stubURL, "Authorization", "CANARY-b"}, {stubURL, "X-Api-Key", "CANARY-c"},
			{stubURL + ":81", "Authorization", "CANARY-a"}, {stubURL, "Authorization", "CANARY-a"},
		} {
			through(t, transport, http.MethodGet, c[0], nil, c[1], c[2])
		}
		assert.Equal(t, []time.Duration{0, 0, 0, 0, 30 * sec}, s.times())
		assert.Len(t, transport.RateLimits(), 4)
		assert.NotContains(t, fmt.Sprintf("%#v", transport.RateLimits()), "CANARY")

		time.Sleep(time.Hour)
		through(t, transport, http.MethodGet, stubURL, nil)
		assert.Len(t, transport.RateLimits(), 1, "the idle ones are forgotten")
	})
}

func TestTransportRemembersASpentQuota(t *testing.T) {
	virtually(t, func(t *testing.T) {
		transport := script(reply(429, "", "Retry-After-daily: 86400", "X-RateLimit-Remaining-daily: 0", "X-RateLimit-Reset-daily: 86400")).transport(t)
		assert.Equal(t, 429, through(t, transport, http.MethodGet, stubURL, nil))
		time.Sleep(5 * time.Hour)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, stubURL, nil)
		require.NoError(t, err)
		_, err = transport.RoundTrip(req) //nolint:bodyclose // there is no reply
		assert.ErrorIs(t, err, signpace.ErrQuotaExceeded)
	})
}

func TestABriefRefusalUnderAnHourlyLimitIsNoQuota(t *testing.T) {
	virtually(t, func(t *testing.T) {
		hourly := []string{"X-RateLimit-Limit: 5000", "X-RateLimit-Remaining: 4000", "X-RateLimit-Reset: 3000"}
		s := script(reply(429, "", append(hourly, "Retry-After: 20")...), success(hourly...))
		assert.Equal(t, 200, through(t, s.transport(t), http.MethodGet, stubURL, nil))
		assert.GreaterOrEqual(t, s.times()[1], 20*sec)
	})
}

func TestTransportRepeatsAWriteOnlyWhenThatIsSafe(t *testing.T) {
	text := strings.Repeat("x", 300)
	for name, c := range map[string]struct {
		first    answer
		body     io.Reader
		header   []string
		attempts int
	}{
		"429":              {reply(429, ""), strings.NewReader(text), nil, 2},
		"one-shot body":    {reply(429, ""), io.MultiReader(strings.NewReader(text)), nil, 2},
		"500 with a key":   {reply(500, ""), strings.NewReader(text), []string{"Idempotency-Key", "k"}, 2},
		"key in progress":  {reply(409, "", "Retry-After: 1"), strings.NewReader(text), []string{"Idempotency-Key", "k"}, 2},
		"500 without":      {reply(500, ""), strings.NewReader(text), nil, 1},
		"too long to keep": {reply(429, ""), io.MultiReader(strings.NewReader(text), strings.NewReader(strings.Repeat("y", 2<<20))), nil, 1},
	} {
		virtually(t, func(t *testing.T) {
			s := script(c.first, reply(201, ""))
			status := through(t, s.transport(t), http.MethodPost, stubURL, c.body, c.header...)
			require.Len(t, s.seen(), c.attempts, name)
			assert.Equal(t, []int{c.first.status, 201}[c.attempts-1], status, name)
			for _, a := range s.seen() {
				assert.Equal(t, text, strings.TrimRight(a.body, "y"), name)
				assert.Len(t, a.header["Idempotency-Key"], len(c.header)/2, name)
			}
		})
	}
}

func TestTransportLeavesRedirectsToItsClient(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(reply(307, "", "Location: /b"), success())
		assert.Equal(t, 200, through(t, s.transport(t), http.MethodPost, stubURL+"/a", strings.NewReader("body")))
		assert.Equal(t, []string{"POST /b", "body"}, []string{s.seen()[1].target, s.seen()[1].body})
	})
}

func TestTransportDoesNotSlowAnAPIWithoutLimits(t *testing.T) {
	virtually(t, func(t *testing.T) {
		transport := script(success().after(sec)).transport(t)
		assert.Equal(t, 4*sec, drive(500, 500, func(int) { through(t, transport, http.MethodGet, stubURL, nil) }))
	})
}

func TestTransportJoinsABusyRollingWindow(t *testing.T) {
	for _, neighbourPerMinute := range []time.Duration{150, 280} {
		virtually(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{
				Vendor: signpacetest.DailyQuota, Latency: 100 * time.Millisecond, NeighbourEvery: time.Minute / neighbourPerMinute,
			})
			time.Sleep(2 * time.Minute) // from now on, Reset is never more than a second away
			transport, err := signpace.NewTransport(vendor.Transport())
			require.NoError(t, err)
			took := drive(16, 10*(300-int(neighbourPerMinute)), func(int) {
				through(t, transport, http.MethodGet, vendor.BaseURL()+"/v1/envelopes", nil, "Authorization", "Bearer "+signpacetest.APIKey)
			})
			assert.Zero(t, vendor.Stats().Refused+vendor.Stats().NeighbourRefused)
			assert.Less(t, took, 16*time.Minute)
		})
	}
}

func TestOneStrayResetIsForgotten(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(window(59, 42000), window(0, 20), window(59, 60))
		transport := s.transport(t)
		drive(1, 3, func(int) { through(t, transport, http.MethodGet, stubURL, nil) })
		assert.Equal(t, []time.Duration{0, 0, 20 * sec}, s.times())
	})
}

func TestATransportRemembersItsCeiling(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(success())
		transport, err := signpace.NewTransport(s, signpace.WithCeiling(1, time.Hour))
		require.NoError(t, err)
		through(t, transport, http.MethodGet, stubURL, nil)
		time.Sleep(10 * time.Minute)
		through(t, transport, http.MethodGet, stubURL, nil)
		assert.GreaterOrEqual(t, s.times()[1], time.Hour)
	})
}

func TestABlankKeyProtectsNoWrite(t *testing.T) {
	for _, key := range []string{"", " "} {
		virtually(t, func(t *testing.T) {
			s := script(reply(502, ""))
			req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, stubURL, strings.NewReader("body"))
			req.Header.Set("Idempotency-Key", key)
			resp, err := s.transport(t).RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			assert.Len(t, s.seen(), 1)
		})
	}
}
