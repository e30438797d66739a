package otelsignpace_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/oauth2"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/otelsignpace"
	"github.com/signpace/signpace/signpacetest"
)

const address = "ada.lovelace@example.com"

// telemetry collects what its option records.
type telemetry struct {
	t      *testing.T
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
	traces *sdktrace.TracerProvider
	meters *sdkmetric.MeterProvider
	option signpace.Option
}

func newTelemetry(t *testing.T) *telemetry {
	tel := &telemetry{t: t, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	tel.traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(tel.spans))
	tel.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader))
	tel.option = otelsignpace.Instrument(otelsignpace.WithTracerProvider(tel.traces), otelsignpace.WithMeterProvider(tel.meters))
	return tel
}

func (tel *telemetry) collect() (data metricdata.ResourceMetrics) {
	require.NoError(tel.t, tel.reader.Collect(tel.t.Context(), &data))
	return data
}

// total adds up the points of a metric that have the given "key=value" labels. It counts a
// histogram's records, and also returns their sum.
func (tel *telemetry) total(name string, labels ...string) (n int, seconds float64) {
	matches := func(set attribute.Set) bool {
		has := pairs(set.ToSlice())
		return !slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(has, label) })
	}
	for _, m := range tel.collect().ScopeMetrics[0].Metrics {
		if m.Name != name {
			continue
		}
		var points []metricdata.DataPoint[int64]
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			points = data.DataPoints
		case metricdata.Gauge[int64]:
			points = data.DataPoints
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				if matches(p.Attributes) {
					n, seconds = n+int(p.Count), seconds+p.Sum
				}
			}
		}
		for _, p := range points {
			if matches(p.Attributes) {
				n += int(p.Value)
			}
		}
	}
	return n, seconds
}

func (tel *telemetry) count(name string, labels ...string) int {
	n, _ := tel.total(name, labels...)
	return n
}

func (tel *telemetry) names() (names []string) {
	for _, span := range tel.spans.Ended() {
		names = append(names, span.Name())
	}
	return names
}

// assertHides searches all that was recorded for the secrets.
func (tel *telemetry) assertHides(secrets ...string) {
	tel.t.Helper()
	assert.Len(tel.t, tel.spans.Ended(), len(tel.spans.Started()))
	all, err := json.Marshal([]any{tracetest.SpanStubsFromReadOnlySpans(tel.spans.Ended()), tel.collect()})
	require.NoError(tel.t, err)
	require.Contains(tel.t, string(all), `"Value":"POST"`, "the dump must show attribute values")
	for _, secret := range secrets {
		require.NotEmpty(tel.t, secret)
		assert.Zero(tel.t, strings.Count(string(all), secret), "%q was recorded", secret)
	}
}

func pairs(attrs []attribute.KeyValue) (out []string) {
	for _, a := range attrs {
		out = append(out, fmt.Sprint(a.Key, "=", a.Value.AsInterface()))
	}
	return out
}

func send(ctx context.Context, client *signpace.Client, opts ...signpace.CallOption) (*signpace.Envelope, error) {
	return client.Envelopes.Send(ctx, signpace.SendParams{
		Files:   []signpace.File{signpacetest.PDF("Offer")},
		Signers: []signpace.Signer{{Email: address}},
	}, opts...)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func respond(status int, header http.Header) roundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: header, Body: http.NoBody, Request: req}, nil
	}
}

// roundTrip sends one request through an instrumented Transport.
func (tel *telemetry) roundTrip(base roundTripFunc, method, target string, opts ...signpace.Option) error {
	transport, err := signpace.NewTransport(base, append(opts, tel.option)...)
	require.NoError(tel.t, err)
	req, err := http.NewRequestWithContext(tel.t.Context(), method, target, nil)
	require.NoError(tel.t, err)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestACallHasAChildSpanForEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		client, vendor := signpacetest.New(t, signpacetest.Config{Latency: 80 * time.Millisecond}, tel.option)
		vendor.Expect(t, signpacetest.Fault{StatusCode: http.StatusServiceUnavailable})
		ctx, parent := tel.traces.Tracer("app").Start(t.Context(), "handler")
		_, err := send(ctx, client)
		require.NoError(t, err)

		require.Equal(t, []string{"POST /v1/signing-requests", "POST /v1/signing-requests", "signpace Envelopes.Send"}, tel.names())
		spans := tel.spans.Ended()
		failed, retried, call := spans[0], spans[1], spans[2]
		assert.Equal(t, parent.SpanContext(), call.Parent())
		assert.Equal(t, codes.Unset, call.Status().Code)
		for _, attempt := range spans[:2] {
			assert.Equal(t, call.SpanContext(), attempt.Parent())
			assert.Equal(t, trace.SpanKindClient, attempt.SpanKind())
		}
		assert.Subset(t, pairs(failed.Attributes()), []string{"http.response.status_code=503", "error.type=503", "url.template=/v1/signing-requests"})
		assert.Equal(t, sdktrace.Status{Code: codes.Error}, failed.Status())
		assert.Contains(t, pairs(retried.Attributes()), "http.request.resend_count=1")
		assert.Equal(t, codes.Unset, retried.Status().Code)

		require.Len(t, call.Events(), 1)
		backoff := retried.StartTime().Sub(failed.EndTime())
		assert.ElementsMatch(t, []string{"signpace.wait.reason=backoff", fmt.Sprint("signpace.wait.duration=", backoff.Seconds())}, pairs(call.Events()[0].Attributes))
		assert.Equal(t, 1, tel.count("signpace.retries", "error.type=503", "signpace.operation=Envelopes.Send"))
		requests, onTheWire := tel.total("http.client.request.duration", "http.request.method=POST")
		_, whole := tel.total("signpace.call.duration")
		assert.Equal(t, 2, requests)
		assert.InDelta(t, whole-backoff.Seconds(), onTheWire, 1e-6)
		assert.Zero(t, tel.count("signpace.calls.in_doubt"))
	})
}

func TestWaitsAndTheBudgetAreRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		client, _ := signpacetest.New(t, signpacetest.Config{Limit: 10}, tel.option)
		_, err := send(t.Context(), client)
		require.NoError(t, err)
		assert.Equal(t, 9, tel.count("signpace.budget.remaining", "signpace.bucket=key"))

		var wg sync.WaitGroup
		replies := make([]signpace.Reply, 20)
		for i := range replies {
			wg.Go(func() {
				_, err := send(t.Context(), client, signpace.WithReply(&replies[i]))
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		var want time.Duration
		for _, reply := range replies {
			want += reply.Waited
		}
		waits, waited := tel.total("signpace.wait.duration", "signpace.bucket=key")
		assert.Positive(t, waited)
		assert.InDelta(t, want.Seconds(), waited, 1e-6)
		for _, span := range tel.spans.Ended() {
			waits -= len(span.Events())
		}
		assert.Zero(t, waits, "each wait is a span event too")
	})
}

func TestRefusalsMatchTheServersCount(t *testing.T) {
	for _, name := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso} {
		synctest.Test(t, func(t *testing.T) {
			tel := newTelemetry(t)
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Limit: 10}, tel.option)
			tenant, err := client.ForTenant(vendor.AddAccount().Key())
			require.NoError(t, err)
			for _, c := range []*signpace.Client{client, tenant} {
				vendor.Spend(10)
				_, err = send(t.Context(), c)
				require.NoError(t, err)
			}
			assert.Positive(t, vendor.Stats().Refused)
			assert.Equal(t, vendor.Stats().Refused, tel.count("signpace.refusals", "error.type=rate_limited"), name)
		})
	}
}

func TestASpentQuotaCountsOnlyWhenTheServerRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DailyQuota, Calls: signpacetest.Allowance{Limit: 1}}, tel.option)
		get := func(c *signpace.Client) error { return c.Do(t.Context(), http.MethodGet, "/ping", nil, nil) }
		require.NotErrorIs(t, get(client), signpace.ErrQuotaExceeded)
		require.ErrorIs(t, get(client), signpace.ErrQuotaExceeded)
		assert.Zero(t, tel.count("signpace.refusals"))

		unaware, err := vendor.NewClient(tel.option)
		require.NoError(t, err)
		require.ErrorIs(t, get(unaware), signpace.ErrQuotaExceeded)
		assert.Equal(t, 1, tel.count("signpace.refusals", "error.type=quota_exceeded"))
		assert.Equal(t, 2, tel.count("signpace.call.duration", "error.type=quota_exceeded"))
	})
}

func TestASendInDoubtIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso}, tel.option)
		vendor.Expect(t, signpacetest.Fault{Match: "/distribute", LoseReply: true})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		_, err := send(ctx, client)
		require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)

		assert.Equal(t, 1, tel.count("signpace.calls.in_doubt", "signpace.operation=Envelopes.Send"))
		spans := tel.spans.Ended()
		call := spans[len(spans)-1]
		assert.Subset(t, pairs(call.Attributes()), []string{"signpace.in_doubt=true", "error.type=timeout"})
		assert.Equal(t, sdktrace.Status{Code: codes.Error}, call.Status())
	})
}

func TestSendsRecordNothingPrivate(t *testing.T) {
	for _, name := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso} {
		t.Run(string(name), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tel := newTelemetry(t)
				client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Limit: 100}, tel.option)
				secrets := []string{"lovelace", signpacetest.APIKey, "offer-key", "private_code", "/sign/", "?"}
				vendor.Expect(t, signpacetest.Fault{Match: "POST ", StatusCode: http.StatusBadGateway, Code: "private_code"})
				for i := range 100 { // many, because the ids are random
					env, err := send(t.Context(), client, signpace.WithIdempotencyKey(fmt.Sprint("offer-key-", i)))
					require.NoError(t, err)
					_, err = client.Envelopes.Get(t.Context(), env.ID)
					require.NoError(t, err)
					secrets = append(secrets, env.ID)
				}
				_, err := client.Envelopes.Get(t.Context(), address)
				failure, ok := errors.AsType[*signpace.Error](err)
				require.True(t, ok)
				tel.assertHides(append(secrets, failure.Message)...)
			})
		})
	}
}

func TestATransportRecordsNothingPrivate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		const target = "https://user:hunter@api.example.com/v2/users/" + address + "/sign/xKqPzRmW/v9secret/a;session=opaque?token=querytoken#fragment"
		limits := http.Header{"Ratelimit": {`"` + address + `";r=7;t=30`}, "Ratelimit-Policy": {`"` + address + `";q=10;w=60`}}
		require.NoError(t, tel.roundTrip(respond(http.StatusOK, limits), http.MethodPost, target))
		assert.ElementsMatch(t, []string{
			"http.request.method=POST", "url.template=/v2/users/{id}/sign/{id}/{id}/{id}", "url.scheme=https",
			"server.address=api.example.com", "server.port=443", "http.response.status_code=200",
		}, pairs(tel.spans.Ended()[0].Attributes()))
		assert.Equal(t, 7, tel.count("signpace.budget.remaining", "signpace.bucket=other"))

		broken := func(req *http.Request) (*http.Response, error) {
			return nil, &net.OpError{Op: "read", Err: errors.New("no mailbox at " + req.URL.String())}
		}
		require.Error(t, tel.roundTrip(broken, http.MethodPost, target))
		assert.Equal(t, 1, tel.count("http.client.request.duration", "error.type=network"))

		// A route limit of one makes each retry wait on a bucket that is named after the path.
		limit := signpace.WithRouteLimit("GET /users/"+address, 1, time.Minute)
		require.NoError(t, tel.roundTrip(respond(http.StatusBadGateway, http.Header{}), http.MethodGet, "https://api.example.com/users/"+address, limit))
		assert.Positive(t, tel.count("signpace.wait.duration", "signpace.bucket=route (1 per 1m0s)"))
		tel.assertHides("lovelace", "hunter", "xKqPzRmW", "v9secret", "opaque", "querytoken", "fragment", "mailbox")
	})
}

func TestAnUnknownMethodAndAResponseThatIsHandedOver(t *testing.T) {
	tel := newTelemetry(t)
	require.NoError(t, tel.roundTrip(respond(http.StatusSeeOther, http.Header{}), "PURGE", "http://[2001:db8::1]:8080/cache"))
	require.Equal(t, []string{"HTTP /cache", "signpace Transport.RoundTrip"}, tel.names())
	assert.Subset(t, pairs(tel.spans.Ended()[0].Attributes()), []string{"http.request.method=_OTHER", "server.address=2001:db8::1", "server.port=8080"})
	for _, span := range tel.spans.Ended() {
		assert.Equal(t, codes.Unset, span.Status().Code)
	}
	assert.Zero(t, tel.count("signpace.calls.in_doubt"))
}

func TestARedirectCountsAsAResend(t *testing.T) {
	tel := newTelemetry(t)
	server := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Host == "files.example.com" {
			return respond(http.StatusOK, http.Header{})(req)
		}
		return respond(http.StatusFound, http.Header{"Location": {"https://files.example.com/signed"}})(req)
	})
	client, _ := signpacetest.New(t, signpacetest.Config{}, tel.option, signpace.WithHTTPClient(&http.Client{Transport: server}))
	require.NoError(t, client.Do(t.Context(), http.MethodGet, "/files/12", nil, nil))
	require.Equal(t, []string{"GET /files/{id}", "GET", "signpace Client.Do"}, tel.names())
	assert.Equal(t, codes.Unset, tel.spans.Ended()[0].Status().Code)
	assert.Subset(t, pairs(tel.spans.Ended()[1].Attributes()), []string{"http.request.resend_count=1", "server.address=files.example.com"})
}

type downStore struct{}

func (downStore) Update(context.Context, string, func([]byte, time.Time) []byte) error {
	return errors.New("down")
}

func TestAStoreOutageIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		client, _ := signpacetest.New(t, signpacetest.Config{}, tel.option, signpace.WithStore(downStore{}))
		_, err := send(t.Context(), client)
		require.NoError(t, err)
		assert.Equal(t, 1, tel.count("signpace.store.outages"))
	})
}

func TestTheGlobalProvidersAreTheDefault(t *testing.T) {
	tel := newTelemetry(t)
	otel.SetTracerProvider(tel.traces)
	otel.SetMeterProvider(tel.meters)
	client, _ := signpacetest.New(t, signpacetest.Config{}, otelsignpace.Instrument(nil, otelsignpace.WithMeterProvider(nil)))
	_, err := send(t.Context(), client)
	require.NoError(t, err)
	assert.Len(t, tel.spans.Ended(), 2)
	assert.Equal(t, 1, tel.count("http.client.request.duration"))
}

func TestThePackageDoesNotLinkTheSDK(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.NotContains(t, string(deps), "go.opentelemetry.io/otel/sdk")
}

// The root module can't import oauth2 or this package, so the lines of the recipes that need them
// are run here.
func TestTheRecipesThatNeedOtherModules(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{})
	provider := vendor.Provider()
	source := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: vendor.Key()})
	client, err := signpace.New(provider, "", signpace.WithTokenSource(signpace.FromOAuth2(source)), otelsignpace.Instrument(),
		signpace.WithBaseURL(vendor.BaseURL()), signpace.WithHTTPClient(&http.Client{Transport: vendor.Transport()}))
	require.NoError(t, err)
	_, err = send(t.Context(), client)
	require.NoError(t, err)

	recipes, err := os.ReadFile("../docs/recipes.md")
	require.NoError(t, err)
	assert.Contains(t, string(recipes), "`signpace.WithTokenSource(signpace.FromOAuth2(source))`")
	assert.Contains(t, string(recipes), "`otelsignpace.Instrument()`")
}
