package mockserver

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// docusignUserWithoutConsent is the one user who must visit /oauth/auth before a grant succeeds.
const docusignUserWithoutConsent = "no-consent"

// docusignAuth is Docusign's OAuth server. It knows no public key, so it checks no signature.
type docusignAuth struct {
	*Server
	consented map[string]bool // by integration key, for docusignUserWithoutConsent
}

func docusignAuthRoutes(s *Server) routes {
	d := &docusignAuth{s, map[string]bool{}}
	return routes{"POST /token": d.token, "GET /auth": d.consent, "GET /userinfo": d.userInfo}
}

type docusignClaims struct {
	Issuer   string `json:"iss"`
	Subject  string `json:"sub"`
	Audience string `json:"aud"`
	Scope    string `json:"scope"`
	IssuedAt int64  `json:"iat"`
	Expires  int64  `json:"exp"`
}

// token answers a JWT grant with the first account's current key.
func (d *docusignAuth) token(r *request) *reply {
	form, err := url.ParseQuery(string(r.body))
	isForm := err == nil && strings.HasPrefix(r.header.Get("Content-Type"), "application/x-www-form-urlencoded")
	if !isForm || form.Get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" {
		return oauthRefusal("unsupported_grant_type", "")
	}
	claims, wellFormed := readDocusignAssertion(form.Get("assertion"))
	switch {
	case !wellFormed:
		return oauthRefusal("invalid_grant", "no_valid_keys_or_signatures")
	case claims.Issuer == "", claims.Audience != r.host:
		return oauthRefusal("invalid_grant", "issuer_not_found")
	case claims.Subject == "", strings.Contains(claims.Subject, "@"):
		return oauthRefusal("invalid_grant", "user_not_found")
	case claims.IssuedAt == 0, claims.Expires <= r.now.Unix():
		return oauthRefusal("invalid_grant", "")
	case !hasDocusignScopes(claims.Scope), claims.Subject == docusignUserWithoutConsent && !d.consented[claims.Issuer]:
		return oauthRefusal("consent_required", "")
	}
	return ok(object{"access_token": d.first.key, "token_type": "Bearer", "expires_in": 3600})
}

func readDocusignAssertion(assertion string) (claims docusignClaims, wellFormed bool) {
	var header struct {
		Algorithm string `json:"alg"`
	}
	decode := func(segment string, into any) bool {
		data, err := base64.RawURLEncoding.DecodeString(segment)
		return err == nil && json.Unmarshal(data, into) == nil
	}
	segments := strings.Split(assertion, ".")
	if len(segments) != 3 || !decode(segments[0], &header) || !decode(segments[1], &claims) {
		return docusignClaims{}, false
	}
	return claims, header.Algorithm == "RS256" && segments[2] != ""
}

func hasDocusignScopes(scope string) bool {
	scopes := strings.Fields(scope)
	return slices.Contains(scopes, "signature") && slices.Contains(scopes, "impersonation")
}

// consent stands for the page on which a user signs in and accepts. A visit is enough.
func (d *docusignAuth) consent(r *request) *reply {
	app := r.query.Get("client_id")
	if app == "" || r.query.Get("response_type") != "code" || r.query.Get("redirect_uri") == "" || !hasDocusignScopes(r.query.Get("scope")) {
		return oauthRefusal("invalid_request", "")
	}
	d.consented[app] = true
	return &reply{status: http.StatusOK, header: http.Header{"Content-Type": {"text/plain"}}, body: []byte("The mock has recorded your consent.\n")}
}

func (d *docusignAuth) userInfo(r *request) *reply {
	account := d.byKey[r.apiKey()]
	if account == nil {
		account = d.first
	}
	if account.authenticate(r) != nil {
		return jsonReply(http.StatusUnauthorized, object{"error": "invalid_token"})
	}
	return ok(object{
		"sub": "00000000-0000-4000-8000-000000000002", "name": "Mock Sender", "email": "sender@example.com",
		"accounts": []object{{"account_id": docusignAccountID, "is_default": true, "base_uri": "http://" + r.host}},
	})
}

func oauthRefusal(code, description string) *reply {
	body := object{"error": code}
	if description != "" {
		body["error_description"] = description
	}
	return jsonReply(http.StatusBadRequest, body)
}
