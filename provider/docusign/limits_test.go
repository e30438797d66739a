package docusign_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

func (a *account) probe(ctx context.Context) error {
	return a.Do(ctx, http.MethodGet, "/templates", nil, nil)
}

func (a *account) withoutRetries() {
	a.restart(signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: signpace.NoRetries}))
}

func TestTheCodeDecidesWhateverTheStatus(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		for _, c := range []struct {
			status int
			body   string
			want   error
		}{
			{400, `{"errorCode":"partner_authentication_failed"}`, signpace.ErrUnauthorized},
			{500, `{"errorCode":"Envelope_Does_Not_Exist"}`, signpace.ErrNotFound},
			{404, `{"errorCode":"INVALID_REQUEST_PARAMETER"}`, signpace.ErrInvalidRequest},
			{429, `{"errorCode":"ENVELOPE_ALLOWANCE_EXCEEDED"}`, signpace.ErrQuotaExceeded},
			{400, `{"errorCode":"API_REQUEST_IS_THROTTLED"}`, signpace.ErrRateLimited},
			{400, `{"errorCode":"UNSPECIFIED_ERROR"}`, signpace.ErrOutcomeUnknown},
			{400, `{"errorCode":"A_NEW_CODE"}`, signpace.ErrInvalidRequest},
			{444, `<html>`, signpace.ErrOutcomeUnknown},
		} {
			a.withoutRetries()
			a.answerOnce("PUT ", c.status, c.body)
			assert.ErrorIs(t, a.Do(t.Context(), http.MethodPut, "/envelopes/123", struct{}{}, nil), c.want, c.body)
		}
	})
}

func TestAnHourlyRefusalWaitsForTheHour(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		start := time.Now()
		time.Sleep(10 * time.Minute)
		a.mock.Spend(3000)
		require.NoError(t, a.probe(t.Context()))
		assert.InDelta(t, 3600, time.Since(start).Seconds(), 10)
		assert.Equal(t, 1, a.mock.Stats().Refused)
	})
}

func TestABurstRefusalAsTheFirstReplyHoldsEveryCall(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		a.withoutRetries()
		start := time.Now()
		a.answerOnce("GET ", http.StatusBadRequest, `{"errorCode":"BURST_APIINVOCATION_LIMIT_EXCEEDED"}`)
		require.ErrorIs(t, a.probe(t.Context()), signpace.ErrRateLimited)
		a.send(offer(ann))
		assert.InDelta(t, 32, time.Since(start).Seconds(), 2)
		for range 100 {
			require.NoError(t, a.probe(t.Context()))
		}
		assert.Less(t, time.Since(start), time.Minute, "the refusal does not slow later calls")
	})
}

func TestABurstThatAnotherAppSpentIsRefusedOnce(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		for a.mock.Stats().Refused == 0 {
			a.mock.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, a.mock.BasePath()+"/templates", nil))
		}
		start := time.Now()
		a.send(offer(ann))
		assert.InDelta(t, 32, time.Since(start).Seconds(), 2)
		assert.Equal(t, 2, a.mock.Stats().Refused, "one of the other app's calls, and one of ours")
	})
}

func TestTheBurstLimitIsKept(t *testing.T) {
	onEachMock(t, mockserver.Config{Latency: 10 * time.Millisecond}, func(t *testing.T, a *account) {
		for range 600 {
			require.NoError(t, a.probe(t.Context()))
		}
		assert.Zero(t, a.mock.Stats().Refused)
	})
}

func TestALimitOnOneEnvelopeHoldsUpNoOther(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		a.withoutRetries()
		busy, other := a.send(offer(ann)).ID, a.send(offer(bob)).ID
		start := time.Now()
		for range 30 {
			a.get(busy)
		}
		_, err := a.Envelopes.Get(t.Context(), busy)
		require.ErrorIs(t, err, signpace.ErrRateLimited)
		if _, err = a.Envelopes.GetMany(t.Context(), []string{busy}); err != nil { // where lists count
			require.ErrorIs(t, err, signpace.ErrRateLimited)
			assert.NotZero(t, details(t, err).RetryAt)
		}
		a.get(other)
		a.send(offer(carol), signpace.WithIdempotencyKey("row"))
		assert.Less(t, time.Since(start), 5*time.Second)
	})
}

func TestASpentAllowanceStopsOnlySends(t *testing.T) {
	onEachMock(t, mockserver.Config{Envelopes: mockserver.Allowance{Limit: 1}}, func(t *testing.T, a *account) {
		id := a.send(offer(ann)).ID
		_, err := a.Envelopes.Send(t.Context(), offer(bob))
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		start := time.Now()
		require.NoError(t, a.Envelopes.Remind(t.Context(), id))
		assert.Less(t, time.Since(start), 5*time.Second)
	})
}

func TestALimitOnOneEnvelopeHoldsUpNoOtherIfThePathDoesNotNameIt(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		a.withoutRetries()
		id, start := a.send(offer(ann)).ID, time.Now()
		a.answerOnce("PUT /folders", http.StatusBadRequest, `{"errorCode":"Hourly_APIInvocation_Envelope_Limit_Exceeded"}`)
		require.ErrorIs(t, a.Envelopes.Delete(t.Context(), id), signpace.ErrRateLimited)
		a.send(offer(bob))
		assert.Less(t, time.Since(start), 5*time.Second)
	})
}

func TestAnHourlyRefusalJustAfterTheHourDoesNotCostAnotherHour(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		time.Sleep(time.Hour + 2*time.Second)
		start := time.Now()
		a.answerOnce("GET ", http.StatusBadRequest, `{"errorCode":"HOURLY_APIINVOCATION_LIMIT_EXCEEDED"}`)
		require.NoError(t, a.probe(t.Context()))
		assert.Less(t, time.Since(start), 2*time.Minute)
	})
}
