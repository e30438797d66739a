package docusign

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

// userWithoutConsent is the one user who must visit /oauth/auth before a grant succeeds.
const userWithoutConsent = "no-consent"

// authServer is Docusign's OAuth server. It knows no public key, so it checks no signature.
type authServer struct {
	*mockserver.Server
	consented map[string]bool // by integration key, for userWithoutConsent
}

func authRoutes(s *mockserver.Server) mockserver.Routes {
	d := &authServer{s, map[string]bool{}}
	return mockserver.Routes{"POST /token": d.token, "GET /auth": d.consent, "GET /userinfo": d.userInfo}
}

type jwtClaims struct {
	Issuer   string `json:"iss"`
	Subject  string `json:"sub"`
	Audience string `json:"aud"`
	Scope    string `json:"scope"`
	IssuedAt int64  `json:"iat"`
	Expires  int64  `json:"exp"`
}

func (d *authServer) token(r *mockserver.Request) *mockserver.Reply {
	form, err := url.ParseQuery(string(r.Body))
	if err != nil || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return mockserver.OAuthRefusal("unsupported_grant_type", "")
	}
	if form.Get("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer" {
		return d.jwtGrant(r, form)
	}
	app, secret, _ := (&http.Request{Header: r.Header}).BasicAuth()
	return d.Grant(form, app, secret)
}

// jwtGrant answers with the first account's current key.
func (d *authServer) jwtGrant(r *mockserver.Request, form url.Values) *mockserver.Reply {
	claims, wellFormed := readAssertion(form.Get("assertion"))
	switch {
	case !wellFormed:
		return mockserver.OAuthRefusal("invalid_grant", "no_valid_keys_or_signatures")
	case claims.Issuer == "", claims.Audience != r.Host:
		return mockserver.OAuthRefusal("invalid_grant", "issuer_not_found")
	case claims.Subject == "", strings.Contains(claims.Subject, "@"):
		return mockserver.OAuthRefusal("invalid_grant", "user_not_found")
	case claims.IssuedAt == 0, claims.Expires <= r.Now.Unix():
		return mockserver.OAuthRefusal("invalid_grant", "")
	case !hasScopes(claims.Scope), claims.Subject == userWithoutConsent && !d.consented[claims.Issuer]:
		return mockserver.OAuthRefusal("consent_required", "")
	}
	return mockserver.OK(mockserver.Object{"access_token": d.FirstAccount().APIKey, "token_type": "Bearer", "expires_in": 3600})
}

func readAssertion(assertion string) (claims jwtClaims, wellFormed bool) {
	var header struct {
		Algorithm string `json:"alg"`
	}
	decode := func(segment string, into any) bool {
		data, err := base64.RawURLEncoding.DecodeString(segment)
		return err == nil && json.Unmarshal(data, into) == nil
	}
	segments := strings.Split(assertion, ".")
	if len(segments) != 3 || !decode(segments[0], &header) || !decode(segments[1], &claims) {
		return jwtClaims{}, false
	}
	return claims, header.Algorithm == "RS256" && segments[2] != ""
}

func hasScopes(scope string) bool {
	scopes := strings.Fields(scope)
	return slices.Contains(scopes, "signature") && slices.Contains(scopes, "impersonation")
}

// consent stands in for the page on which a user signs in and gives consent. For the JWT grant, which
// asks for impersonation, any visit counts as consent.
func (d *authServer) consent(r *mockserver.Request) *mockserver.Reply {
	if scopes := strings.Fields(r.Query.Get("scope")); slices.Contains(scopes, "signature") && !slices.Contains(scopes, "impersonation") {
		return d.Consent(r)
	}
	app := r.Query.Get("client_id")
	if app == "" || r.Query.Get("response_type") != "code" || r.Query.Get("redirect_uri") == "" || !hasScopes(r.Query.Get("scope")) {
		return mockserver.OAuthRefusal("invalid_request", "")
	}
	d.consented[app] = true
	return &mockserver.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/plain"}}, Body: []byte("The mock has recorded your consent.\n")}
}

func (d *authServer) userInfo(r *mockserver.Request) *mockserver.Reply {
	var accounts []mockserver.Object
	for i, account := range d.AccountsOf(r) {
		accounts = append(accounts, mockserver.Object{"account_id": account.ID(), "is_default": i == 0, "base_uri": "http://" + r.Host})
	}
	if accounts == nil {
		return mockserver.JSONReply(http.StatusUnauthorized, mockserver.Object{"error": "invalid_token"})
	}
	return mockserver.OK(mockserver.Object{
		"sub": "00000000-0000-4000-8000-000000000002", "name": "Mock Sender", "email": "sender@example.com", "accounts": accounts,
	})
}
