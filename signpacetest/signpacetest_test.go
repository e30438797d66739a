package signpacetest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/signpacetest"
)

// These tests use no signpace client, so that they hold the mock to the vendors' pages.

// ask returns the status, the named headers and the body, on one line.
func ask(t *testing.T, vendor *signpacetest.Server, request, key, body string, headers ...string) string {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, vendor.BaseURL()+path, strings.NewReader(body))
	require.NoError(t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + signpacetest.APIKey}, "Idempotency-Key": {key}}
	resp, err := vendor.Transport().RoundTrip(req)
	if err != nil {
		return "lost"
	}
	defer func() { _ = resp.Body.Close() }()
	text := fmt.Sprint(resp.StatusCode)
	for _, name := range headers {
		text += " [" + resp.Header.Get(name) + "]"
	}
	answer, _ := io.ReadAll(resp.Body)
	return text + " " + string(answer)
}

func TestEachVendorsLimiter(t *testing.T) {
	plain := []string{"X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Retry-After"}
	for name, c := range map[signpacetest.Vendor]struct {
		headers []string
		want    [4]string // at 00:00:20, 00:00:30, 00:00:40 and 00:01:20, with a limit of 2
	}{
		signpacetest.LetsSign: {
			[]string{"RateLimit-Remaining", "RateLimit-Reset", "RateLimit-Policy", "Retry-After"},
			[4]string{"404 [] [] [] []", "404 [] [] [] []", `429 [0] [40] [2;w=60] [40] {"code":"rate_limited"`, "404"},
		},
		signpacetest.SignKoi: {plain, [4]string{"404 [2] [1] [] []", "404 [2] [0]", `429 [2] [0] [] [40] {"error":{"code":"rate_limited"`, "404 [2] [1]"}},
		signpacetest.DailyQuota: {
			append(plain[:4:4], "X-RateLimit-Remaining-Daily"),
			[4]string{"404 [2] [1] [60] [] [49999]", "404 [2] [0] [50]", `429 [2] [0] [40] [40] [] {"error"`, "404 [2] [0] [10] [] [49997]"},
		},
		signpacetest.Documenso:       {plain, [4]string{"404 [2] [1] [946684860] []", "404 [2] [0]", `429 [2] [0] [946684860] [20] {"error"`, "404 [2] [1] [946684920]"}},
		signpacetest.DocumensoLegacy: {plain, [4]string{"404 [2] [1] [2000-01-01T00:01:00.000Z]", "404 [2] [0]", "429 [2] [0]", "404 [2] [1]"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Limit: 2})
			for i, pause := range []time.Duration{20, 10, 10, 40} {
				time.Sleep(pause * time.Second)
				got := ask(t, vendor, "GET /nowhere", "", "", c.headers...)
				assert.Equal(t, c.want[i], got[:min(len(got), len(c.want[i]))], name)
			}
		})
	}
}

func TestIdempotencyKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi})
		const create, body = "POST /v1/envelopes", `{"signers":[{"email":"a@example.com"}]}`
		vendor.Inject(signpacetest.Fault{LoseReply: true, CommitAfter: time.Second})
		assert.Equal(t, "lost", ask(t, vendor, create, "k", body))
		assert.Regexp(t, `^409 \[60\] .*idempotency_in_progress`, ask(t, vendor, create, "k", body, "Retry-After"))
		assert.Empty(t, vendor.Outbox())
		time.Sleep(2 * time.Second)
		assert.Regexp(t, `^201 \[true\]`, ask(t, vendor, create, "k", body, "Idempotent-Replayed"))
		assert.Regexp(t, `^422 .*idempotency_key_reuse`, ask(t, vendor, create, "k", "{}"))
		assert.Len(t, vendor.Outbox(), 1)
	})
}

func TestSkewAndANeighbour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.SignKoi, Limit: 3, Skew: time.Hour, NeighbourEvery: 10 * time.Second})
		time.Sleep(25 * time.Second)
		assert.Regexp(t, `^200 \[0\] \[Sat, 01 Jan 2000 01:00:25 GMT\]`, ask(t, vendor, "GET /v1/envelopes", "", "", "X-RateLimit-Remaining", "Date"))
		time.Sleep(20 * time.Second)
		assert.Equal(t, signpacetest.Stats{Requests: 1, NeighbourRefused: 2}, vendor.Stats())
	})
}

func TestBadSettings(t *testing.T) {
	_, err := signpacetest.NewServer(signpacetest.Config{Vendor: "nobody"})
	require.ErrorContains(t, err, "only of letssign")
	_, err = signpacetest.NewServer(signpacetest.Config{Window: -1})
	assert.ErrorContains(t, err, "negative")
}

func TestWebhooksWithNoSecretAreRefused(t *testing.T) {
	_, err := signpacetest.NewServer(signpacetest.Config{Webhook: http.NotFoundHandler()})
	assert.ErrorContains(t, err, "need a secret")
}
