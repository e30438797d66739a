package signpace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
	"github.com/signpace/signpace/signpacetest"
)

func TestBadSettingsFailInNew(t *testing.T) {
	for cause, opts := range map[string][]signpace.Option{
		"base URL": {
			signpace.WithBaseURL("api.example.com"), signpace.WithBaseURL("ftp://example.com"),
			signpace.WithBaseURL("https://example.com?key=1"), signpace.WithBaseURL("https://user:pw@example.com"),
		},
		"WithBaseURL":    {signpace.WithBaseURL("")},
		"WithHTTPClient": {signpace.WithHTTPClient(nil)},
		"WithRetryPolicy": {
			testkit.Retries(-2), signpace.WithRetryPolicy(signpace.RetryPolicy{MaxWait: -1}),
			signpace.WithRetryPolicy(signpace.RetryPolicy{MinBackoff: 2 * time.Second, MaxBackoff: time.Second}),
		},
		"WithReserve":    {signpace.WithReserve(1.1), signpace.WithReserve(math.NaN())},
		"WithRouteLimit": {signpace.WithRouteLimit("/x", 0, time.Second)},
		"32 days":        {signpace.WithRouteLimit("/x", 1, math.MaxInt64)},
		"want a pattern": {signpace.WithRouteLimit("post /x", 1, time.Second), signpace.WithRouteLimit("x", 1, time.Second)},
		"WithCeiling":    {signpace.WithCeiling(1, 0)},
		"WithStore":      {signpace.WithStore(nil)},
	} {
		for _, opt := range opts {
			_, err := signpace.New(letssign.New(), testkit.APIKey, opt)
			require.ErrorContains(t, err, cause)
		}
	}
	for cause, provider := range map[string]signpace.Provider{
		"provider is nil": nil, "WithBaseURL": dailyquota.New(), "settle time": documenso.New(documenso.WithSettleTime(0)),
		"WithDailyHeaders": dailyquota.New(dailyquota.WithDailyHeaders("", "", "")),
	} {
		_, err := signpace.New(provider, testkit.APIKey)
		require.ErrorContains(t, err, cause)
	}
	for _, key := range []string{"", " ", "a\r\nX-Evil: 1"} {
		_, err := signpace.New(letssign.New(), key)
		require.ErrorContains(t, err, "API key")
	}
	_, err := signpace.NewTransport(nil, signpace.WithBaseURL(testkit.StubURL))
	assert.ErrorContains(t, err, "not NewTransport")
}

func TestDo(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(200, `{"id":"e1"}`, "X-RateLimit-Limit: 300", "X-RateLimit-Remaining: 299"))
		client := s.Client(t, signkoi.New(), signpace.WithBaseURL(testkit.StubURL+"/api/"))
		var out struct{ ID string }
		var meta signpace.Reply
		require.NoError(t, client.Do(t.Context(), http.MethodPost, "/v1/things?x=1", map[string]int{"n": 1}, &out, signpace.WithReply(&meta)))
		a := s.Seen()[0]
		assert.Equal(t, []string{"POST /api/v1/things?x=1", `{"n":1}`, "Bearer " + testkit.APIKey, meta.IdempotencyKey, "e1"},
			[]string{a.Target, a.Body, a.Header.Get("Authorization"), a.Header.Get("Idempotency-Key"), out.ID})
		assert.Equal(t, []signpace.RateLimit{{Bucket: "key", Limit: 300, Remaining: 299}}, meta.RateLimits)

		for _, path := range []string{"", "@elsewhere.invalid/x", ".elsewhere.invalid", "/a#b", "/%zz"} {
			require.ErrorIs(t, client.Do(t.Context(), http.MethodGet, path, nil, nil), signpace.ErrInvalidRequest, path)
		}
		require.ErrorIs(t, client.Do(t.Context(), http.MethodPost, "/x", func() {}, nil), signpace.ErrInvalidRequest)
		for _, key := range []string{"", " a", "ä", "a\n", strings.Repeat("k", 201)} {
			require.ErrorIs(t, client.Do(t.Context(), http.MethodPost, "/x", nil, nil, signpace.WithIdempotencyKey(key)), signpace.ErrInvalidRequest)
		}
		assert.Len(t, s.Seen(), 1)
	})
}

func TestErrorTextsSayWhatToDo(t *testing.T) {
	for want, a := range map[string]testkit.Answer{
		"rate limited: Slow down. (status 429, code rate_limited, request r1); try again after 2027-01-15T08:00:07Z": testkit.Reply(429,
			`{"error":"Slow down.","code":"rate_limited"}`, "Retry-After: 7", "X-Request-Id: r1"),
		"quota exceeded (status 402); try again later, or raise the plan's allowance":                                                         testkit.Reply(402, ""),
		`unauthorized: \x1b[2Jno (status 401); check the API key`:                                                                             testkit.Reply(401, `{"error":"\u001b[2Jno"}`),
		"outcome unknown (status 502); it may have gone through: repeat the call later with the error's IdempotencyKey, never with a new one": testkit.Reply(502, ""),
	} {
		testkit.Virtually(t, func(t *testing.T) {
			_, err := testkit.Script(a).Client(t, letssign.New(), testkit.Retries(signpace.NoRetries)).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
			assert.EqualError(t, err, "signpace: POST /v1/signing-requests: "+want)
		})
	}
}

func TestEventsAndSnapshots(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		var log testkit.EventLog
		client := testkit.Script(testkit.Reply(429, "", "Retry-After: 5"), testkit.Window(0, 30), testkit.Window(59, 60)).Client(t, letssign.New(), log.Hook())
		assert.Equal(t, []signpace.RateLimit{{Bucket: "key", Limit: 60, Remaining: 60, Window: time.Minute}}, client.RateLimits())
		testkit.Drive(1, 2, func(int) { require.NoError(t, testkit.Read(t.Context(), client)) })
		assert.Equal(t, 5*time.Second, log.Of(signpace.EventRefused)[0].Wait)
		require.ErrorIs(t, log.Of(signpace.EventRetried)[0].Err, signpace.ErrRateLimited)
		assert.Equal(t, []signpace.Event{{Kind: signpace.EventWaited, Request: "GET /v1/envelopes", Attempt: 1, Bucket: "key", Wait: 30 * time.Second}}, log.Of(signpace.EventWaited))
		assert.Equal(t, []signpace.RateLimit{{Bucket: "key", Limit: 60, Remaining: 59, Window: time.Minute, Reset: time.Now().Add(time.Minute)}}, client.RateLimits())
	})
}

func TestSecretsStayOutOfLogsAndErrors(t *testing.T) {
	const path = "/f.pdf?sig=CANARY1"
	for name, a := range map[string]testkit.Answer{
		"transport": {Err: &url.Error{Op: "Get", URL: testkit.StubURL + path, Err: io.EOF}},
		"quoted":    {Err: errors.New("proxy refused " + testkit.StubURL + path)},
		"echoed":    testkit.Reply(503, `{"error":"Cannot GET `+path+` with CANARY2-key, see https://x.invalid/sign/CANARY3"}`),
		"redirect":  testkit.Reply(302, "", "Location: "+path),
		"key":       {Err: errors.New("proxy refused Bearer CANARY2-key")},
		"link":      testkit.Reply(302, "", "Location: http://u:CANARY4@api.invalid/sign/CANARY3#CANARY5"),
		"bad place": testkit.Reply(302, "", "Location: http://[::1"+path),
	} {
		testkit.Virtually(t, func(t *testing.T) {
			var out bytes.Buffer
			logger := slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))
			client, err := signpace.New(letssign.New(), "CANARY2-key",
				signpace.WithBaseURL(testkit.StubURL), signpace.WithHTTPClient(&http.Client{Transport: testkit.Script(a)}), signpace.WithLogger(logger))
			require.NoError(t, err)
			err = client.Do(t.Context(), http.MethodGet, path, nil, nil)
			require.Error(t, err, name)
			logger.Error("failed", "err", err)
			fmt.Fprintf(&out, "%v %+v %+v %#v", err, err, client, client)
			assert.NotContains(t, out.String(), "CANARY", name)
			var wrapped *url.Error
			assert.NotErrorAs(t, err, &wrapped, name)
		})
	}
}

func TestSigningLinksStayOutOfLogs(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: name})
		env := testkit.Send(t, client, testkit.Offer(testkit.Signer))
		require.Contains(t, env.Recipients[0].SigningURL, "/sign/")
		var out bytes.Buffer
		slog.New(slog.NewJSONHandler(&out, nil)).Info("sent", "env", env, "to", env.Recipients[0])
		assert.Contains(t, out.String(), env.ID)
		assert.NotContains(t, out.String(), "/sign/")
	})
}

func TestCredentialsAndPacingStayWithTheOrigin(t *testing.T) {
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("RateLimit-Remaining", "0")
		if r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.Header.Get("Referer") != "" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, `{"id":"stored"}`)
	}))
	defer storage.Close()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("RateLimit-Remaining", "40")
		switch {
		case r.Header.Get("Authorization")+r.Header.Get("X-Api-Key") == "":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/old":
			http.Redirect(w, r, "/new", http.StatusFound)
		default:
			http.Redirect(w, r, storage.URL, http.StatusFound)
		}
	}))
	defer api.Close()
	for _, provider := range []signpace.Provider{letssign.New(), testkit.OwnProvider{}} {
		client, err := signpace.New(provider, testkit.APIKey, signpace.WithBaseURL(api.URL))
		require.NoError(t, err)
		var out struct{ ID string }
		require.NoError(t, client.Do(t.Context(), http.MethodGet, "/old", nil, &out))
		assert.Equal(t, "stored", out.ID)
		assert.Equal(t, 40, client.RateLimits()[0].Remaining)
	}
}

func TestARedirectOnAWriteIsAnError(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(status, "", "Location: /envelopes/"), testkit.Reply(200, `{"data":[]}`))
			_, err := s.Client(t, letssign.New()).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
			require.ErrorContains(t, err, "redirected to /envelopes/")
			assert.Len(t, s.Seen(), 1)
		})
	}
}

func TestAProviderFromOutside(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(400, "HOURLY_LIMIT"), testkit.Reply(200, `{"ID":"t1"}`))
		client := s.Client(t, testkit.OwnProvider{})
		env, err := client.Envelopes.Get(t.Context(), "t1")
		require.NoError(t, err)
		assert.Equal(t, "t1", env.ID)
		assert.Equal(t, testkit.APIKey, s.Seen()[1].Header.Get("X-Api-Key"))

		require.ErrorIs(t, client.Envelopes.Cancel(t.Context(), "t1"), errors.ErrUnsupported)
		for _, err := range client.Templates.List(t.Context(), signpace.TemplateListParams{}) {
			require.ErrorIs(t, err, errors.ErrUnsupported)
		}
		assert.Len(t, s.Seen(), 2)
	})
}

// brief says that there is no such envelope, as briefly as a provider can.
type brief struct{ testkit.OwnProvider }

func (brief) DeleteEnvelope(_ context.Context, _ *signpace.Call, id string) error {
	return fmt.Errorf("%s: %w", id, signpace.ErrNotFound)
}

func TestEveryFailureIsAnErrorWithItsKind(t *testing.T) {
	assert.Equal(t, signpace.ErrNotFound, testkit.Failure(t, testkit.Script().Client(t, brief{}, nil).Envelopes.Delete(t.Context(), "d1", nil)).Kind)
	_, err := signpace.VerifyWebhook(documenso.New(nil), nil, nil, "secret")
	assert.Equal(t, signpace.ErrUnauthorized, testkit.Failure(t, err).Kind)
}

// wrappingProvider sends, fails to read the result back, and says what that means.
type wrappingProvider struct {
	testkit.OwnProvider
	meaning error
}

func (p wrappingProvider) SendEnvelope(ctx context.Context, call *signpace.Call, _ signpace.SendParams) (*signpace.Envelope, error) {
	return nil, fmt.Errorf("%w: %w", p.meaning, call.Do(ctx, signpace.Request{Path: "/status"}, nil))
}

func TestTheKindThatAProviderWrapsAroundAnErrorCounts(t *testing.T) {
	for _, meaning := range []error{signpace.ErrOutcomeUnknown, signpace.ErrIdempotencyConflict} {
		_, err := testkit.Script(testkit.Reply(400, "")).Client(t, wrappingProvider{meaning: meaning}).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		require.ErrorIs(t, err, meaning)
		assert.Equal(t, 400, testkit.Failure(t, err).StatusCode)
	}
}
