package account_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/internal/pace/account"
)

// The ID names a stored value, so a release must not change it.
func TestAPlainCredentialIsHashedWholeWithNoAllocation(t *testing.T) {
	for _, value := range []string{
		"Bearer abc", "Bearer a=1;b=2", "Basic dXNlcjpwYXNzd29yZA==", "abc", "key=abc", "Token abc==", "Token key:secret",
		`Token token="abc"`, "Login secret=abc", `Token token="abc", email="a@example.com"`, "",
	} {
		req := &http.Request{
			URL:    &url.URL{Scheme: "https", Host: "api.example.com", RawQuery: "page=2&token=cursor"},
			Header: http.Header{"Authorization": {value}, "X-Api-Key": {"k"}},
		}
		assert.Equal(t, account.Identify(req.URL, value, "k"), account.IdentifyRequest(req).ID, value)
		assert.Zero(t, testing.AllocsPerRun(10, func() { account.IdentifyRequest(req) }), value)
	}
}
