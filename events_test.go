package signpace_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
)

// forClientAndTransport runs test with each. connect returns a function that reads /v1/documents/12345.
func forClientAndTransport(t *testing.T, test func(t *testing.T, operation string, connect func(*testkit.Stub, ...signpace.Option) func(context.Context))) {
	t.Helper()
	const path = "/v1/documents/12345?secret=1"
	testkit.Virtually(t, func(t *testing.T) {
		test(t, "Client.Do", func(server *testkit.Stub, opts ...signpace.Option) func(context.Context) {
			client := server.Client(t, letssign.New(), opts...)
			return func(ctx context.Context) { _ = client.Do(ctx, http.MethodGet, path, nil, nil) }
		})
		test(t, "Transport.RoundTrip", func(server *testkit.Stub, opts ...signpace.Option) func(context.Context) {
			transport := must(signpace.NewTransport(server, opts...))
			return func(ctx context.Context) {
				resp, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, testkit.StubURL+path, nil)))
				require.NoError(t, err)
				require.NoError(t, resp.Body.Close())
			}
		})
	})
}

func TestHooksAddUpAndGetOnlyTheirOwnKindsAndFields(t *testing.T) {
	forClientAndTransport(t, func(t *testing.T, _ string, connect func(*testkit.Stub, ...signpace.Option) func(context.Context)) {
		var first, second, all testkit.EventLog
		call := connect(testkit.Script(testkit.Reply(503, ""), testkit.Window(0, 30), testkit.Success()), first.Hook(), signpace.WithHook(nil), all.ContextHook(), signpace.WithContextHook(nil), second.Hook())
		call(t.Context())
		call(t.Context())
		require.Len(t, first.Events, 2)
		assert.Equal(t, first.Events, second.Events)
		assert.Equal(t, signpace.EventRetried, first.Events[0].Kind)

		waited := all.Of(signpace.EventWaited)[0]
		assert.Equal(t, "budget_spent", waited.Reason)
		assert.Equal(t, signpace.Event{Kind: signpace.EventWaited, Request: "GET /v1/documents/12345", Attempt: 1, Bucket: "key", Wait: waited.Wait}, first.Events[1])
	})
}

func TestAContextHookCanCarryASpan(t *testing.T) {
	type spanKey struct{}
	forClientAndTransport(t, func(t *testing.T, _ string, connect func(*testkit.Stub, ...signpace.Option) func(context.Context)) {
		var heard []string
		server := testkit.NewStub(func(n int, req *http.Request) testkit.Answer {
			heard = append(heard, fmt.Sprint("request in ", req.Context().Value(spanKey{})))
			return testkit.Reply([]int{503, 200}[n], "{}")
		})
		tracer := signpace.WithContextHook(func(ctx context.Context, e signpace.Event) context.Context {
			heard = append(heard, fmt.Sprint(e.Kind, " in ", ctx.Value(spanKey{})))
			if e.Kind == signpace.EventCallStarted || e.Kind == signpace.EventAttemptStarted {
				return context.WithValue(ctx, spanKey{}, fmt.Sprint(ctx.Value(spanKey{}), "/", e.Attempt))
			}
			return ctx
		})
		careless := signpace.WithContextHook(func(context.Context, signpace.Event) context.Context { return nil })
		connect(server, tracer, careless)(context.WithValue(t.Context(), spanKey{}, "app"))
		assert.Equal(t, []string{
			"call_started in app",
			"attempt_started in app/0", "request in app/0/1", "attempt_finished in app/0/1",
			"retried in app/0",
			"attempt_started in app/0", "request in app/0/2", "attempt_finished in app/0/2",
			"call_finished in app/0",
		}, heard)
	})
}

func TestAContextHookHearsHowAttemptsAndCallsEnded(t *testing.T) {
	forClientAndTransport(t, func(t *testing.T, operation string, connect func(*testkit.Stub, ...signpace.Option) func(context.Context)) {
		var log testkit.EventLog
		call := connect(testkit.Script(testkit.Reply(503, "").After(time.Second), testkit.Success().After(2*time.Second), testkit.Reply(404, "")), log.ContextHook())
		call(t.Context())
		call(t.Context())

		attempts, calls := log.Of(signpace.EventAttemptFinished), log.Of(signpace.EventCallFinished)
		require.Len(t, attempts, 3)
		for i, status := range []int{503, 200, 404} {
			assert.Equal(t, "GET /v1/documents/{id}", attempts[i].Route)
			assert.Equal(t, testkit.StubURL, attempts[i].Origin)
			assert.Equal(t, status, attempts[i].Reply.StatusCode)
			assert.Equal(t, status != 200, attempts[i].Err != nil)
		}
		assert.Equal(t, 2*time.Second, attempts[1].Took)

		require.Len(t, calls, 2)
		assert.Equal(t, operation, calls[0].Operation)
		assert.Equal(t, 2, calls[0].Reply.Requests)
		assert.Greater(t, calls[0].Took, 3*time.Second)
		require.NoError(t, calls[0].Err)
		require.ErrorIs(t, calls[1].Err, signpace.ErrNotFound)
	})
}

func TestAnIDThatLooksLikeAWordStaysOutOfTheRoute(t *testing.T) {
	var routes []string
	client := testkit.Script(testkit.Reply(200, testkit.Created)).Client(t, letssign.New(), signpace.WithContextHook(func(ctx context.Context, e signpace.Event) context.Context {
		if e.Kind == signpace.EventAttemptStarted {
			routes = append(routes, e.Route)
		}
		return ctx
	}))
	testkit.Get(t, client, "alice")
	_, err := client.Envelopes.GetMany(t.Context(), []string{"v9secret"})
	require.NoError(t, err)
	assert.Equal(t, []string{"GET /v1/documents/{id}", "GET /v1/documents/{id}"}, routes)
}
