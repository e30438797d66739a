package signpacetest_test

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/oauth"
	"github.com/signpace/signpace/signpacetest"
)

// visit makes one request, and follows no redirect.
func visit(t *testing.T, vendor *signpacetest.Server, method, address string) (status int, location, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	require.NoError(t, err)
	resp, err := vendor.Transport().RoundTrip(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, resp.Header.Get("Location"), string(data)
}

// connectInABrowser follows the consent page's link for a new customer, and returns a function that
// makes a call for them.
func connectInABrowser(t *testing.T, vendor *signpacetest.Server) (call func() error) {
	t.Helper()
	app, err := oauth.New(oauth.Config{
		Server: vendor.OAuthServer(), ClientID: "app", ClientSecret: signpacetest.ClientSecret,
		RedirectURL: "https://app.example/connected", HTTPClient: &http.Client{Transport: vendor.Transport()},
	})
	require.NoError(t, err)
	address, state := app.ConsentURL()
	_, _, page := visit(t, vendor, http.MethodGet, address)
	link := regexp.MustCompile(`href="([^"]+)">Allow, as a new customer`).FindStringSubmatch(page)
	require.NotNil(t, link, page)
	_, location, _ := visit(t, vendor, http.MethodGet, vendor.OAuthServer().ConsentURL+html.UnescapeString(link[1]))
	back, err := url.Parse(location)
	require.NoError(t, err)
	login, err := app.Exchange(t.Context(), back.Query(), state)
	require.NoError(t, err)

	tenants, err := vendor.NewTenants()
	require.NoError(t, err)
	client, err := app.Client(t.Context(), tenants, oauth.Storage{
		Load: func(context.Context) (oauth.Login, error) { return login, nil },
		Save: func(_ context.Context, renewed oauth.Login) error {
			login = renewed
			return nil
		},
	})
	require.NoError(t, err)
	return func() error {
		_, err := client.Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		return err
	}
}

func TestTheOAuthFlowCanBePlayedOverHTTPAlone(t *testing.T) {
	testkit.ForEachModel(t, []signpacetest.Vendor{signpacetest.Docusign, signpacetest.DropboxSign}, func(t *testing.T, name signpacetest.Vendor) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		second, third := connectInABrowser(t, vendor), connectInABrowser(t, vendor)
		for route, want := range map[string]int{"expire-tokens?account=2": 200, "revoke?account=3": 200, "revoke?account=4": 409} {
			status, _, _ := visit(t, vendor, http.MethodPost, vendor.AuthURL()+"/_mock/"+route)
			assert.Equal(t, want, status, route)
		}
		require.NoError(t, second())
		require.ErrorIs(t, third(), signpace.ErrLoginRevoked)
		assert.Equal(t, 1, vendor.Renewals())
	})
}

func TestADocusignLoginEndsAfter30IdleDays(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Docusign})
		call := connectInABrowser(t, vendor)
		for range 3 {
			time.Sleep(29 * 24 * time.Hour)
			require.NoError(t, call())
		}
		time.Sleep(31 * 24 * time.Hour)
		require.ErrorIs(t, call(), signpace.ErrLoginRevoked)
	})
}
