package main

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
)

// searchGitHub makes three minutes' worth of searches with go-github, on the model of GitHub.
// It returns the errors, and how many requests the model refused.
func searchGitHub(t *testing.T, opts ...github.ClientOptionsFunc) (errs []error, refused int) {
	t.Helper()
	server := newModelServer(gitHubSearch(), 0)
	transport, err := signpace.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set(costHeader, "1")
		return server.RoundTrip(req)
	}))
	require.NoError(t, err)
	client, err := github.NewClient(append(opts, github.WithTransport(transport), github.WithAuthToken("token"))...)
	require.NoError(t, err)
	for range 90 {
		_, _, err := client.Search.Issues(t.Context(), "is:open", nil)
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs, server.refused
}

// This is the recipe "Wrap an existing SDK" of docs/recipes.md.
func TestGoGitHubIsPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		errs, refused := searchGitHub(t, github.WithDisableRateLimitCheck())
		assert.Empty(t, errs)
		assert.Zero(t, refused)
		assert.Less(t, time.Since(started), 200*time.Second)
	})
}

func TestGoGitHubsOwnCheckFailsCallsBeforeTheyCanWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errs, refused := searchGitHub(t)
		require.NotEmpty(t, errs)
		require.ErrorAs(t, errs[0], new(*github.RateLimitError))
		assert.Zero(t, refused)
	})
}
