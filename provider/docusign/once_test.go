package docusign_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

func listing(body string) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

const emptyPage = `{"resultSetSize":"0"}`

func TestAnEnvelopeThatNoSearchShowsIsNotSentAgain(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		key := signpace.WithIdempotencyKey("row")
		id := a.send(offer(ann), key).ID
		a.restart()
		a.intercept = func(req *http.Request, _ string) *http.Response {
			if req.Method == http.MethodGet {
				return listing(emptyPage)
			}
			return nil
		}
		_, err := a.Envelopes.Send(t.Context(), offer(ann), key)
		assert.Equal(t, []string{ann}, a.mailed())
		step, _ := signpace.NextStep(err)
		assert.Equal(t, signpace.StepRetry, step, "%v", err)

		a.intercept = nil
		assert.Equal(t, id, a.send(offer(ann), key).ID)
	})
}

// While its sender edits it, an envelope has the status "correct", which no filter is known to take.
func TestAnEnvelopeThatTheStatusFilterHidesIsNotSentAgain(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		key := signpace.WithIdempotencyKey("row")
		id := a.send(offer(ann), key).ID
		a.restart()
		a.intercept = func(req *http.Request, _ string) *http.Response {
			if status := req.URL.Query().Get("status"); status != "" && !strings.Contains(status, "any") {
				return listing(emptyPage)
			}
			return nil
		}
		assert.Equal(t, id, a.send(offer(ann), key).ID)
		assert.Equal(t, []string{ann}, a.mailed())
		envs, err := a.Envelopes.GetMany(t.Context(), []string{id})
		require.NoError(t, err)
		assert.Len(t, envs, 1)
	})
}

func TestAFailureInsideASuccessQuotesNoLinkAndIsShort(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.send(offer(ann)).ID
		a.answerOnce("PUT ", http.StatusOK, `{"errorDetails":{"errorCode":"X","message":"https://sign.invalid/s?slt=hidden `+strings.Repeat("x", 9000)+`"}}`)
		err := a.Envelopes.Remind(t.Context(), id)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		assert.NotContains(t, err.Error(), "hidden")
		assert.Less(t, len(err.Error()), 1000)
	})
}
