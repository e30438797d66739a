package mockserver

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// codeLifetime is the longest that RFC 6749 recommends.
const codeLifetime = 10 * time.Minute

// LoginRules says how a vendor's OAuth tokens behave.
type LoginRules struct {
	AccessLifetime time.Duration
	// RefreshLifetime, unless zero, ends a login that long after the consent. With the scope
	// ExtendingScope, each renewal starts that time again.
	RefreshLifetime time.Duration
	ExtendingScope  string
	// Rotates gives a new refresh token with each renewal. With SingleUse, an old one revokes the login.
	Rotates, SingleUse bool
}

// login is one consent: what a customer has allowed one app.
type login struct {
	app         string
	accounts    []*Account // the first is the customer's default
	scopes      []string
	redirectURI string
	state       string
	since       time.Time // of the consent, or of the renewal that last extended it
	refresh     string    // the newest refresh token
	revoked     bool
}

// accessToken is what the server knows of one access token.
type accessToken struct {
	*login
	expires time.Time
}

// logins is the state of a server's OAuth flow.
type logins struct {
	byCode    map[string]*login // until the code is used
	byRefresh map[string]*login // every refresh token that was issued
	byAccess  map[string]*accessToken
	renewals  int
}

func newLogins() logins {
	return logins{byCode: map[string]*login{}, byRefresh: map[string]*login{}, byAccess: map[string]*accessToken{}}
}

// OAuthRefusal returns an OAuth server's error reply. description may be empty.
func OAuthRefusal(code, description string) *Reply {
	body := Object{"error": code}
	if description != "" {
		body["error_description"] = description
	}
	return JSONReply(http.StatusBadRequest, body)
}

// Grant answers a token request that has a code or a refresh token. The vendor finds the app's id and
// secret in the request. Any id is accepted, and the secret is Config.Key, unless that is empty.
func (s *Server) Grant(form url.Values, app, secret string) *Reply {
	if app == "" || secret == "" || s.Config.Key != "" && secret != s.Config.Key {
		return OAuthRefusal("invalid_client", "")
	}
	var l *login
	switch form.Get("grant_type") {
	case "authorization_code":
		l = s.redeemCode(form, app)
	case "refresh_token":
		l = s.redeemRefreshToken(form.Get("refresh_token"), app)
	default:
		return OAuthRefusal("unsupported_grant_type", "")
	}
	if l == nil {
		return OAuthRefusal("invalid_grant", "")
	}
	rules := s.model.Logins
	if l.refresh == "" || rules.Rotates {
		l.refresh = "refresh-" + rand.Text()
		s.logins.byRefresh[l.refresh] = l
	}
	access := "access-" + rand.Text()
	s.logins.byAccess[access] = &accessToken{l, s.Now().Add(rules.AccessLifetime)}
	return OK(Object{"access_token": access, "token_type": "Bearer", "refresh_token": l.refresh, "expires_in": int(rules.AccessLifetime.Seconds())})
}

// redeemCode returns nil if it refuses the code. A redirect URI or a state in form must be the consent's.
func (s *Server) redeemCode(form url.Values, app string) *login {
	l := s.logins.byCode[form.Get("code")]
	delete(s.logins.byCode, form.Get("code"))
	switch {
	case l == nil, l.app != app, s.Now().Sub(l.since) > codeLifetime:
		return nil
	case form.Has("redirect_uri") && form.Get("redirect_uri") != l.redirectURI, form.Has("state") && form.Get("state") != l.state:
		return nil
	}
	return l
}

// redeemRefreshToken returns nil if it refuses the token.
func (s *Server) redeemRefreshToken(token, app string) *login {
	l, rules := s.logins.byRefresh[token], s.model.Logins
	switch {
	case l == nil, l.revoked, l.app != app:
		return nil
	case rules.RefreshLifetime > 0 && s.Now().Sub(l.since) >= rules.RefreshLifetime:
		return nil
	case rules.SingleUse && token != l.refresh:
		l.revoked = true
		return nil
	}
	if slices.Contains(l.scopes, rules.ExtendingScope) {
		l.since = s.Now()
	}
	s.logins.renewals++
	return l
}

// AccountsOf returns the accounts that the request's access token or API key may use, the default
// first. It returns none if the server refuses it.
func (s *Server) AccountsOf(r *Request) []*Account {
	if token := s.logins.byAccess[r.APIKey()]; token != nil {
		if token.revoked || !s.Now().Before(token.expires) {
			return nil
		}
		return token.accounts
	}
	account := s.AccountFor(r.APIKey())
	if account.Authenticate(r) != nil {
		return nil
	}
	return []*Account{account}
}

// Renewals returns how many refresh tokens the server has accepted.
func (s *Server) Renewals() (n int) {
	s.locked(func() { n = s.logins.renewals })
	return n
}

// ExpireAccessTokens ends the access tokens that were issued for the account. Refresh tokens go on working.
func (a *Account) ExpireAccessTokens() {
	a.eachAccessToken(func(token *accessToken) { token.expires = a.Now() })
}

// RevokeLogins withdraws every consent to use the account, and so ends its tokens of both kinds.
func (a *Account) RevokeLogins() {
	a.eachAccessToken(func(token *accessToken) { token.revoked = true })
}

func (a *Account) eachAccessToken(do func(*accessToken)) {
	a.locked(func() {
		for _, token := range a.logins.byAccess {
			if slices.Contains(token.accounts, a) {
				do(token)
			}
		}
	})
}
