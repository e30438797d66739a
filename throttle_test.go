package signpace_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
)

const jsonType = "Content-Type: application/json"

type wordedReply struct {
	status       int
	body, header string
}

func (r wordedReply) answer() testkit.Answer {
	return testkit.Reply(r.status, r.body, cmp.Or(r.header, jsonType))
}

func throttles() []wordedReply {
	return []wordedReply{
		{403, `{"error":{"errors":[{"domain":"usageLimits","reason":"userRateLimitExceeded"}],"code":403,"status":"PERMISSION_DENIED"}}`, ""},
		{403, `{"error":{"status":"RESOURCE_EXHAUSTED"}}`, ""},
		{403, `{"error":{"message":"(#4) Application request limit reached","type":"OAuthException","code":4}}`, ""},
		{403, `{"message":"You have exceeded a secondary rate limit. Please wait."}`, ""},
		{403, `{"errors":[{"code":"rate_limit"}]}`, ""},
		{400, `{"__type":"com.example#ThrottlingException"}`, ""},
		{400, `{"__type":"ProvisionedThroughputExceededException"}`, ""},
		{400, ``, "X-Amzn-ErrorType: ThrottlingException:http://internal.example/"},
		{400, `<?xml version="1.0"?><ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>`, "Content-Type: text/xml"},
		{400, `<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`, "Content-Type: text/xml"},
		{403, `<html><head><title>Too Many Requests</title></head></html>`, "Content-Type: text/html"},
		{420, `Slow down!`, "Content-Type: text/plain"},
		{200, `{"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}],"extensions":{"cost":{"requestedQueryCost":50}}}`, ""},
		{200, `{"data":null,"errors":[{"type":"RATE_LIMITED"}]}`, ""},
		{200, `{"ok":false,"error":"ratelimited"}`, ""},
		{200, `{"jsonrpc":"2.0","id":7,"error":{"code":-32005,"message":"too many requests"}}`, ""},
		{200, `{"status":"OVER_QUERY_LIMIT","results":[],"error_message":"Wait."}`, ""},
	}
}

func lookalikes() []wordedReply {
	return []wordedReply{
		{200, `{"message":"rate limit exceeded"}`, ""},
		{200, `{"id":"job1","status":"failed","error":"rate limit exceeded"}`, ""},
		{200, `{"ok":true,"error":"ratelimited"}`, ""},
		{200, `{"data":{"a":{"id":1}},"errors":[{"message":"Throttled"}]}`, ""},
		{200, `{"data":null,"errors":[{"message":"Throttled","path":["second"]}]}`, ""},
		{200, `{"errors":[{"message":"Throttled"},{"message":"Internal error"}]}`, ""},
		{202, `{"error":"throttled"}`, ""},
		{400, `{"error":"rate_limit must be a positive integer"}`, ""},
		{400, `{"errors":[{"field":"rate_limit","code":"rate_limit","message":"too high"}]}`, ""},
		{400, `{"errors":{"rate_limit":["exceeded"]}}`, ""},
		{400, `{"message":"rate_limit exceeds the maximum of 100"}`, ""},
		{400, `{"message":"limit exceeded: at most 100"}`, ""},
		{400, `{"message":"Unknown field 'throttled'"}`, ""},
		{400, `{"message":"Bad title","input":{"message":"too many requests"}}`, ""},
		{403, `{"message":"You may not change the rate limit"}`, ""},
		{403, `{"error":{"errors":[{"reason":"storageQuotaExceeded"}]}}`, ""},
		{500, `{"message":"upstream: rate limit exceeded"}`, ""},
		{503, `<Error><Code>SlowDown</Code></Error>`, ""},
	}
}

func exchange(t *testing.T, transport http.RoundTripper, method string) *http.Response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, testkit.StubURL, strings.NewReader("{}"))
	require.NoError(t, err)
	resp, err := transport.RoundTrip(req)
	require.NoError(t, err)
	return resp
}

func bodyOf(t *testing.T, transport http.RoundTripper, method string) string {
	t.Helper()
	resp := exchange(t, transport, method)
	defer func() { assert.NoError(t, resp.Body.Close()) }()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return string(body)
}

func paced(t *testing.T, base http.RoundTripper, opts ...signpace.Option) *signpace.Transport {
	t.Helper()
	transport, err := signpace.NewTransport(base, opts...)
	require.NoError(t, err)
	return transport
}

func TestAThrottleIsKnownByItsWords(t *testing.T) {
	for _, reply := range throttles() {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(reply.answer(), testkit.Success())
			assert.Equal(t, "{}", bodyOf(t, s.Transport(t), http.MethodPost), reply)
			assert.Equal(t, reply.body, bodyOf(t, paced(t, testkit.Script(reply.answer()), testkit.Retries(signpace.NoRetries)), http.MethodPost))

			err := testkit.Script(reply.answer()).Client(t, testkit.OwnProvider{}).Do(t.Context(), http.MethodPost, "/x", struct{}{}, nil)
			require.ErrorIs(t, err, signpace.ErrRateLimited, reply)
			assert.NotErrorIs(t, err, signpace.ErrOutcomeUnknown, reply)
		})
	}
}

func TestAWriteIsNotRepeatedAfterAReplyThatOnlyLooksLikeAThrottle(t *testing.T) {
	for _, reply := range lookalikes() {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(reply.answer())
			assert.Equal(t, reply.body, bodyOf(t, s.Transport(t), http.MethodPost))
			err := s.Client(t, testkit.OwnProvider{}).Do(t.Context(), http.MethodPost, "/x", struct{}{}, nil)
			require.NotErrorIs(t, err, signpace.ErrRateLimited, reply)
			assert.Len(t, s.Seen(), 2, reply)
		})
	}
}

func TestACompressedThrottleIsReadAndLeftCompressed(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, `{"errors":[{"message":"Throttled"}]}`)
	require.NoError(t, w.Close())
	for _, status := range []int{200, 403} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(status, packed.String(), jsonType, "Content-Encoding: gzip"))
			assert.Equal(t, packed.String(), bodyOf(t, paced(t, s, testkit.Retries(1)), http.MethodPost))
			assert.Len(t, s.Seen(), 2)
		})
	}
}

func TestAStreamIsHandedOverWhileItIsOpen(t *testing.T) {
	for _, c := range []struct {
		status           int
		mediaType, start string
		delay            time.Duration
	}{
		{200, "text/event-stream", "", 0},
		{200, "application/x-ndjson", "", 0},
		{200, "application/json", `{"type":"ADDED"}`, 0},
		{200, "application/json", `[1,`, 0},
		{200, "application/json", ``, 20 * time.Millisecond},
		{403, "application/json", `{"error":`, 250 * time.Millisecond},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			r, w := io.Pipe()
			go func() {
				_, _ = io.WriteString(w, c.start)
				time.Sleep(time.Hour)
				_, _ = io.WriteString(w, "end")
				_ = w.Close()
			}()
			start := time.Now()
			resp := exchange(t, paced(t, testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: c.status, ContentLength: -1, Body: r, Header: http.Header{"Content-Type": {c.mediaType}}}, nil
			})), http.MethodGet)
			defer func() { assert.NoError(t, resp.Body.Close()) }()
			first := make([]byte, len(c.start))
			_, err := io.ReadFull(resp.Body, first)
			require.NoError(t, err)
			assert.Equal(t, c.delay, time.Since(start), c)
			rest, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			assert.Equal(t, c.start+"end", string(first)+string(rest))
		})
	}
}

func TestOnlyPutAndDeleteAreRepeatedAfterA503WithRetryAfter(t *testing.T) {
	for method, want := range map[string]int{http.MethodPut: 2, http.MethodDelete: 2, http.MethodPost: 1, http.MethodPatch: 1} {
		testkit.Virtually(t, func(t *testing.T) {
			s := testkit.Script(testkit.Reply(503, "", "Retry-After: 7"), testkit.Success())
			transport := s.Transport(t)
			bodyOf(t, transport, method)
			assert.Len(t, s.Seen(), want, method)
			bodyOf(t, transport, http.MethodGet)
			assert.GreaterOrEqual(t, s.Times()[1], 7*time.Second)

			s = testkit.Script(testkit.Reply(503, ""), testkit.Success())
			bodyOf(t, s.Transport(t), method)
			assert.Len(t, s.Seen(), 1, "a bare 503")
		})
	}
}

// refusing answers with a bare 503 whenever refuse says so.
func refusing(refuse func() bool) *testkit.Stub {
	return testkit.NewStub(func(int, *http.Request) testkit.Answer {
		if refuse() {
			return testkit.Reply(503, "<h1>Service Temporarily Unavailable</h1>").After(time.Millisecond)
		}
		return testkit.Success().After(2 * time.Millisecond)
	})
}

func readAll(t *testing.T, transport http.RoundTripper, workers, calls int) time.Duration {
	t.Helper()
	return testkit.Drive(workers, calls, func(int) {
		assert.Equal(t, 200, testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil))
	})
}

func TestALimiterThatRefusesWithABare503IsLearnt(t *testing.T) {
	for gap, crowds := range map[time.Duration][]int{20 * time.Millisecond: {1, 8, 32}, 100 * time.Millisecond: {1, 8, 32}, time.Second: {1, 8}, 6 * time.Second: {1, 4}} {
		for _, workers := range crowds {
			t.Run(fmt.Sprint(gap, workers), func(t *testing.T) {
				testkit.Virtually(t, func(t *testing.T) {
					const calls = 600
					var next time.Time
					s := refusing(func() bool {
						if time.Now().Before(next) {
							return true
						}
						next = time.Now().Add(gap)
						return false
					})
					ratio := readAll(t, s.Transport(t), workers, calls).Seconds() / (calls * gap).Seconds()
					refused := 1 - calls/float64(len(s.Seen()))
					t.Logf("%.2f of the best time, %.1f%% refused", ratio, 100*refused)
					assert.LessOrEqual(t, ratio, 1.5)
					assert.LessOrEqual(t, refused, 0.08)
				})
			})
		}
	}
}

func TestAnOutageEndsCallsAndLeavesThePacerFast(t *testing.T) {
	for _, blipFirst := range []bool{false, true} {
		testkit.Virtually(t, func(t *testing.T) {
			var downUntil time.Time
			transport := refusing(func() bool { return time.Now().Before(downUntil) }).Transport(t)
			if blipFirst {
				downUntil = time.Now().Add(time.Millisecond)
			}
			readAll(t, transport, 8, 20)
			downUntil = time.Now().Add(time.Minute)
			took := testkit.Drive(8, 8, func(int) {
				assert.Equal(t, 503, testkit.Through(t, transport, http.MethodGet, testkit.StubURL, nil))
			})
			assert.Less(t, took, 30*time.Second)
			time.Sleep(time.Until(downUntil))
			assert.Less(t, readAll(t, transport, 8, 400), time.Second)
		})
	}
}

func TestRandom503sDoNotBringThePacerToACrawl(t *testing.T) {
	for _, share := range []float64{0.02, 0.04, 0.06, 0.1, 0.2, 0.5} {
		t.Run(fmt.Sprint(share), func(t *testing.T) {
			testkit.Virtually(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(1, 2))
				took := readAll(t, refusing(func() bool { return random.Float64() < share }).Transport(t), 8, 1000)
				backoffs := time.Duration(1000 * share / (1 - share) * float64(600*time.Millisecond) / 8)
				t.Log(share, took, backoffs)
				assert.Less(t, took, 3*backoffs+10*time.Second, share)
			})
		})
	}
}

func TestAClassifierDecidesWhatAReplyMeans(t *testing.T) {
	for _, c := range []struct {
		reply    wordedReply
		class    signpace.ReplyClass
		requests int
		want     error
	}{
		{wordedReply{200, `{"code":4}`, ""}, signpace.ReplyThrottled, 3, signpace.ErrRateLimited},
		{wordedReply{503, `busy`, ""}, signpace.ReplyThrottled, 3, signpace.ErrRateLimited},
		{wordedReply{502, `down`, ""}, signpace.ReplyRetry, 3, signpace.ErrOutcomeUnknown},
		{wordedReply{200, `pending`, ""}, signpace.ReplyRetry, 3, signpace.ErrOutcomeUnknown},
		{wordedReply{404, `soon`, ""}, signpace.ReplyRetry, 3, signpace.ErrNotFound},
		{wordedReply{502, `down`, ""}, signpace.ReplyDefault, 1, signpace.ErrOutcomeUnknown},
		{wordedReply{429, `never`, ""}, signpace.ReplyFinal, 1, signpace.ErrRateLimited},
		{wordedReply{200, `{"error":"throttled"}`, ""}, signpace.ReplyFinal, 1, nil},
	} {
		testkit.Virtually(t, func(t *testing.T) {
			option := signpace.WithClassifier(func(resp *http.Response, body []byte) signpace.ReplyClass {
				assert.Equal(t, http.MethodPost, resp.Request.Method)
				assert.Equal(t, c.reply.body, string(body))
				return c.class
			})
			s := testkit.Script(c.reply.answer())
			assert.Equal(t, c.reply.body, bodyOf(t, paced(t, s, option, testkit.Retries(2)), http.MethodPost))
			assert.Len(t, s.Seen(), c.requests, c)
			err := s.Client(t, testkit.OwnProvider{}, option, testkit.Retries(2)).Do(t.Context(), http.MethodPost, "/x", struct{}{}, nil)
			require.ErrorIs(t, err, c.want, c)
			assert.Len(t, s.Seen(), 2*c.requests, c)
		})
	}
}

func TestAClassifierNeverSeesATypedCall(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client := testkit.Script(testkit.Reply(502, "")).Client(t, letssign.New(), signpace.WithClassifier(func(*http.Response, []byte) signpace.ReplyClass {
			t.Error("the classifier was asked")
			return signpace.ReplyThrottled
		}))
		_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		assert.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
	})
}

// FuzzThrottleReader checks that no body breaks the reader, and that the caller always gets all of it.
func FuzzThrottleReader(f *testing.F) {
	for i, reply := range append(throttles(), lookalikes()...) {
		f.Add([]byte(reply.body), uint8(i), uint8(i))
	}
	f.Add(bytes.Repeat([]byte(`{"error":`), 1000), uint8(0), uint8(255))
	f.Fuzz(func(t *testing.T, body []byte, kind, chunk uint8) {
		var parts []io.Reader
		for rest := body; len(rest) > 0; rest = rest[min(len(rest), int(chunk)+1):] {
			parts = append(parts, bytes.NewReader(rest[:min(len(rest), int(chunk)+1)]))
		}
		transport := paced(t, testkit.RoundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{
				StatusCode: []int{200, 400, 403, 503}[kind%4], ContentLength: -1, Body: io.NopCloser(io.MultiReader(parts...)),
				Header: http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {[]string{"", "", "gzip", "deflate"}[kind/4%4]}},
			}, nil
		}), testkit.Retries(signpace.NoRetries))
		assert.Equal(t, string(body), bodyOf(t, transport, http.MethodPost))
	})
}

func TestALimiterWithABurstThatRefusesWithABare503IsLearnt(t *testing.T) {
	const calls, gap, burst = 400, 50 * time.Millisecond, 20
	for run := range 100 { // the client's jitter differs from run to run
		testkit.Virtually(t, func(t *testing.T) {
			var full time.Time
			s := refusing(func() bool {
				if time.Until(full) > burst*gap {
					return true
				}
				full = time.Now().Add(max(time.Until(full), 0) + gap)
				return false
			})
			readAll(t, s.Transport(t), 16, calls)
			assert.LessOrEqual(t, float64(len(s.Seen())-calls)/calls, 0.08, "the share refused in run %d", run)
		})
	}
}
