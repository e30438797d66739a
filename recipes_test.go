package signpace_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
)

// These tests run the recipes of docs/recipes.md for a Transport.

func TestRecipeRepeatsPutAndDeleteAfterA5xx(t *testing.T) {
	repeatIdempotent := func(resp *http.Response, _ []byte) signpace.ReplyClass {
		method := resp.Request.Method
		if resp.StatusCode >= 500 && (method == http.MethodPut || method == http.MethodDelete) {
			return signpace.ReplyRetry
		}
		return signpace.ReplyDefault
	}
	for method, want := range map[string]int{http.MethodGet: 200, http.MethodPut: 200, http.MethodDelete: 200, http.MethodPost: 502} {
		testkit.Virtually(t, func(t *testing.T) {
			transport := paced(t, testkit.Script(testkit.Reply(502, ""), testkit.Success()), signpace.WithClassifier(repeatIdempotent))
			assert.Equal(t, want, testkit.Through(t, transport, method, testkit.StubURL, strings.NewReader("{}")), method)
		})
	}
}

func TestRecipeKeepsALimitForEachModel(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Window(0, 30), testkit.Window(50, 30))
		transport := s.Transport(t)
		for _, model := range []string{"large", "small", "small", "large"} {
			req, err := http.NewRequestWithContext(signpace.ForAccount(t.Context(), "acme/"+model), http.MethodPost, testkit.StubURL, nil)
			require.NoError(t, err)
			resp, err := transport.RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
		}
		assert.Zero(t, s.Times()[2], "the spent model does not hold the other")
		assert.GreaterOrEqual(t, s.Times()[3], 30*time.Second)
	})
}

func TestRecipeRepeatsALargeStreamedBody(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		content := strings.Repeat("0123456789abcdef", 2<<20/16)
		file, size := strings.NewReader(content), int64(len(content))
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, testkit.StubURL, io.NewSectionReader(file, 0, size))
		require.NoError(t, err)
		req.ContentLength = size
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, size)), nil }

		s := testkit.Script(testkit.Reply(429, ""), testkit.Success())
		resp, err := s.Transport(t).RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		require.Len(t, s.Seen(), 2)
		assert.Zero(t, strings.Compare(content, s.Seen()[1].Body))
	})
}
