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

// token answers a JWT grant with the first account's current key.
func (d *authServer) token(r *mockserver.Request) *mockserver.Reply {
	form, err := url.ParseQuery(string(r.Body))
	isForm := err == nil && strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
	if !isForm || form.Get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" {
		return oauthRefusal("unsupported_grant_type", "")
	}
	claims, wellFormed := readAssertion(form.Get("assertion"))
	switch {
	case !wellFormed:
		return oauthRefusal("invalid_grant", "no_valid_keys_or_signatures")
	case claims.Issuer == "", claims.Audience != r.Host:
		return oauthRefusal("invalid_grant", "issuer_not_found")
	case claims.Subject == "", strings.Contains(claims.Subject, "@"):
		return oauthRefusal("invalid_grant", "user_not_found")
	case claims.IssuedAt == 0, claims.Expires <= r.Now.Unix():
		return oauthRefusal("invalid_grant", "")
	case !hasScopes(claims.Scope), claims.Subject == userWithoutConsent && !d.consented[claims.Issuer]:
		return oauthRefusal("consent_required", "")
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

// consent stands in for the page on which a user signs in and gives consent. Any visit counts as
// consent.
func (d *authServer) consent(r *mockserver.Request) *mockserver.Reply {
	app := r.Query.Get("client_id")
	if app == "" || r.Query.Get("response_type") != "code" || r.Query.Get("redirect_uri") == "" || !hasScopes(r.Query.Get("scope")) {
		return oauthRefusal("invalid_request", "")
	}
	d.consented[app] = true
	return &mockserver.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/plain"}}, Body: []byte("The mock has recorded your consent.\n")}
}

func (d *authServer) userInfo(r *mockserver.Request) *mockserver.Reply {
	account := d.AccountFor(r.APIKey())
	if account.Authenticate(r) != nil {
		return mockserver.JSONReply(http.StatusUnauthorized, mockserver.Object{"error": "invalid_token"})
	}
	return mockserver.OK(mockserver.Object{
		"sub": "00000000-0000-4000-8000-000000000002", "name": "Mock Sender", "email": "sender@example.com",
		"accounts": []mockserver.Object{{"account_id": accountID, "is_default": true, "base_uri": "http://" + r.Host}},
	})
}

func oauthRefusal(code, description string) *mockserver.Reply {
	body := mockserver.Object{"error": code}
	if description != "" {
		body["error_description"] = description
	}
	return mockserver.JSONReply(http.StatusBadRequest, body)
}
