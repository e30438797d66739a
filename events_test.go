package signpace_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/letssign"
)

func (l *eventLog) contextHook() signpace.Option {
	return signpace.WithContextHook(func(ctx context.Context, e signpace.Event) context.Context {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.events = append(l.events, e)
		return ctx
	})
}

// forClientAndTransport runs test with each. connect returns a function that reads /v1/documents/12345.
func forClientAndTransport(t *testing.T, test func(t *testing.T, operation string, connect func(*stub, ...signpace.Option) func(context.Context))) {
	t.Helper()
	const path = "/v1/documents/12345?secret=1"
	virtually(t, func(t *testing.T) {
		test(t, "Client.Do", func(server *stub, opts ...signpace.Option) func(context.Context) {
			client := server.client(t, letssign.New(), opts...)
			return func(ctx context.Context) { _ = client.Do(ctx, http.MethodGet, path, nil, nil) }
		})
		test(t, "Transport.RoundTrip", func(server *stub, opts ...signpace.Option) func(context.Context) {
			transport := must(signpace.NewTransport(server, opts...))
			return func(ctx context.Context) {
				resp, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, stubURL+path, nil)))
				require.NoError(t, err)
				require.NoError(t, resp.Body.Close())
			}
		})
	})
}

func TestHooksAddUpAndGetOnlyTheirOwnKindsAndFields(t *testing.T) {
	forClientAndTransport(t, func(t *testing.T, _ string, connect func(*stub, ...signpace.Option) func(context.Context)) {
		var first, second, all eventLog
		call := connect(script(reply(503, ""), window(0, 30), success()), first.hook(), signpace.WithHook(nil), all.contextHook(), signpace.WithContextHook(nil), second.hook())
		call(t.Context())
		call(t.Context())
		require.Len(t, first.events, 2)
		assert.Equal(t, first.events, second.events)
		assert.Equal(t, signpace.EventRetried, first.events[0].Kind)

		waited := all.of(signpace.EventWaited)[0]
		assert.Equal(t, "budget_spent", waited.Reason)
		assert.Equal(t, signpace.Event{Kind: signpace.EventWaited, Request: "GET /v1/documents/12345", Attempt: 1, Bucket: "key", Wait: waited.Wait}, first.events[1])
	})
}

func TestAContextHookCanCarryASpan(t *testing.T) {
	type spanKey struct{}
	forClientAndTransport(t, func(t *testing.T, _ string, connect func(*stub, ...signpace.Option) func(context.Context)) {
		var heard []string
		server := newStub(func(n int, req *http.Request) answer {
			heard = append(heard, fmt.Sprint("request in ", req.Context().Value(spanKey{})))
			return reply([]int{503, 200}[n], "{}")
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
	forClientAndTransport(t, func(t *testing.T, operation string, connect func(*stub, ...signpace.Option) func(context.Context)) {
		var log eventLog
		call := connect(script(reply(503, "").after(sec), success().after(2*sec), reply(404, "")), log.contextHook())
		call(t.Context())
		call(t.Context())

		attempts, calls := log.of(signpace.EventAttemptFinished), log.of(signpace.EventCallFinished)
		require.Len(t, attempts, 3)
		for i, status := range []int{503, 200, 404} {
			assert.Equal(t, "GET /v1/documents/{id}", attempts[i].Route)
			assert.Equal(t, stubURL, attempts[i].Origin)
			assert.Equal(t, status, attempts[i].Reply.StatusCode)
			assert.Equal(t, status != 200, attempts[i].Err != nil)
		}
		assert.Equal(t, 2*sec, attempts[1].Took)

		require.Len(t, calls, 2)
		assert.Equal(t, operation, calls[0].Operation)
		assert.Equal(t, 2, calls[0].Reply.Requests)
		assert.Greater(t, calls[0].Took, 3*sec)
		require.NoError(t, calls[0].Err)
		require.ErrorIs(t, calls[1].Err, signpace.ErrNotFound)
	})
}

func TestAnIDThatLooksLikeAWordStaysOutOfTheRoute(t *testing.T) {
	var routes []string
	client := script(reply(200, created)).client(t, letssign.New(), signpace.WithContextHook(func(ctx context.Context, e signpace.Event) context.Context {
		if e.Kind == signpace.EventAttemptStarted {
			routes = append(routes, e.Route)
		}
		return ctx
	}))
	get(t, client, "alice")
	_, err := client.Envelopes.GetMany(t.Context(), []string{"v9secret"})
	require.NoError(t, err)
	assert.Equal(t, []string{"GET /v1/documents/{id}", "GET /v1/documents/{id}"}, routes)
}
