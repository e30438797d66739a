package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// view is what a browser shows after it has followed the redirects.
type view struct {
	status    int
	url, text string
}

func visit(t *testing.T, method, url, form string) view {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(form))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return view{resp.StatusCode, resp.Request.URL.String(), string(text)}
}

func start(t *testing.T) *demo {
	t.Helper()
	d, err := startDemo()
	require.NoError(t, err)
	t.Cleanup(d.close)
	return d
}

func TestSigningInTheBrowser(t *testing.T) {
	d := start(t)
	created := visit(t, http.MethodPost, d.site.URL+"/contracts", "email=signer@example.com")
	require.Contains(t, created.text, "Waiting")

	signing := visit(t, http.MethodPost, created.url+"/sign", "")
	require.Contains(t, signing.text, "as signer@example.com")
	assert.Contains(t, visit(t, http.MethodGet, created.url, "").text, "Waiting", "a visit to the return page is not a signature")

	returned := visit(t, http.MethodPost, signing.url, "")
	assert.Equal(t, created.url, returned.url)
	assert.Contains(t, returned.text, "Signed")
	assert.Empty(t, d.vendor.Outbox())
	assert.Equal(t, http.StatusBadRequest, visit(t, http.MethodPost, created.url+"/sign", "").status)
}

func TestBadInputSendsNothing(t *testing.T) {
	d := start(t)
	assert.Equal(t, http.StatusBadRequest, visit(t, http.MethodPost, d.site.URL+"/contracts", "email=nobody").status)
	assert.Equal(t, http.StatusNotFound, visit(t, http.MethodPost, d.site.URL+"/contracts/none/sign", "").status)
	assert.Zero(t, d.vendor.Stats().Requests)
}
