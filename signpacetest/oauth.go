package signpacetest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/vendors"
)

// ClientSecret is the secret that a fake vendor's OAuth server wants. It accepts any client id.
const ClientSecret = APIKey

// OAuthServer returns the fake's consent flow, for package oauth. It is zero if the vendor has none.
// In memory, only [Server.Transport] can reach it.
func (s *Server) OAuthServer() signpace.OAuthServer {
	vendor, _, err := vendors.All().FindMock(s.mock.Name())
	if err != nil || vendor.OAuthServer == nil {
		return signpace.OAuthServer{}
	}
	return vendor.OAuthServer(s.AuthURL())
}

// Consent plays a customer who opens the consent address and allows the app. It returns the address
// that their browser is sent back to. account is their default account, and others are their further
// ones, at a vendor whose users can have several.
func (s *Server) Consent(consentURL string, account *Account, others ...*Account) (*url.URL, error) {
	choices := []string{strconv.Itoa(account.mock.Ordinal)}
	for _, other := range others {
		choices = append(choices, strconv.Itoa(other.mock.Ordinal))
	}
	return s.choose(consentURL, choices)
}

// Deny is [Server.Consent] for a customer who refuses.
func (s *Server) Deny(consentURL string) (*url.URL, error) {
	return s.choose(consentURL, []string{mockserver.ChoiceDeny})
}

func (s *Server) choose(consentURL string, choices []string) (*url.URL, error) {
	address := consentURL + "&" + url.Values{mockserver.ChoiceParameter: choices}.Encode()
	req, err := http.NewRequestWithContext(context.Background(), http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, fmt.Errorf("signpacetest: %w", err)
	}
	page := httptest.NewRecorder()
	s.mock.ServeHTTP(page, req)
	if page.Code != http.StatusFound {
		return nil, fmt.Errorf("signpacetest: the consent page answered with status %d: %s", page.Code, page.Body)
	}
	return url.Parse(page.Header().Get("Location"))
}

// Renewals returns how many refresh tokens the OAuth server has accepted.
func (s *Server) Renewals() int { return s.mock.Renewals() }

// ID returns the vendor's id for the account, which a login and a webhook name. It is empty at a
// vendor that has no OAuth.
func (a *Account) ID() string { return a.mock.ID() }

// ExpireAccessTokens ends the account's OAuth access tokens now. Otherwise they last as long as the
// vendor's do. A refresh token still gets a new one.
func (a *Account) ExpireAccessTokens() { a.mock.ExpireAccessTokens() }

// RevokeLogins withdraws every consent to use the account, as its owner can in the vendor's app.
func (a *Account) RevokeLogins() { a.mock.RevokeLogins() }
