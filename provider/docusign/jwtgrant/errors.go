package jwtgrant

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/httpx/token"
)

// ConsentError means that the user has not yet allowed the app to act for them. Find it with
// [errors.As] in an error from [NewClient], from a token source or from a client's call.
type ConsentError struct {
	// URL is the page on which the user consents. It holds no secret.
	URL string

	redirectURI string
}

// Error says which address to visit.
func (e *ConsentError) Error() string {
	text := "the user has not consented to this app: open " + e.URL + " in a browser, sign in as that user and accept"
	if e.redirectURI != "" {
		text += "; the app's settings must list the redirect URI " + e.redirectURI
	}
	return text
}

func (s *source) consentError() *ConsentError {
	query := url.Values{"response_type": {"code"}, "scope": {scope}, "client_id": {s.grant.Email}, "redirect_uri": {s.redirectURI}}
	return &ConsentError{URL: s.authURL + "/oauth/auth?" + strings.ReplaceAll(query.Encode(), "+", "%20"), redirectURI: s.redirectURI}
}

// requestError completes the error for a failed token request.
func requestError(e signpace.Error) error {
	e.Request, e.Attempts = "POST "+tokenPath, 1
	return &e
}

// anyJWT matches the signed grant, which a server or a proxy may quote in its reply.
var anyJWT = regexp.MustCompile(`eyJ[\w.-]+`)

// refusalError explains an error reply to a token request. Its Kind tells [signpace.NextStep]
// whether another try can help.
func (s *source) refusalError(status int, body []byte) error {
	refusal := token.ReadRefusal(status, anyJWT.ReplaceAll(body, []byte("[grant]")))
	code, description := redact.Text(refusal.Code), redact.Text(refusal.Description)
	switch {
	case status == http.StatusTooManyRequests:
		return requestError(signpace.Error{Kind: signpace.ErrRateLimited, StatusCode: status, Code: code, Message: description})
	case refusal.Passing(false):
		return requestError(signpace.Error{StatusCode: status, Code: code, Message: description})
	case refusal.Passing(s.worked):
		return requestError(signpace.Error{Message: fmt.Sprintf("%s answered with status %d and no OAuth error", s.authURL, status)})
	case code == "consent_required":
		return requestError(signpace.Error{Kind: signpace.ErrUnauthorized, Code: code, Err: redact.Public{Err: s.consentError()}})
	case code == "":
		return requestError(signpace.Error{Kind: signpace.ErrUnauthorized, Message: fmt.Sprintf("%s answered with status %d and no OAuth error; check the auth URL", s.authURL, status)})
	}
	message := s.likelyCause(description)
	if description != "" {
		message = description + ": " + message
	}
	return requestError(signpace.Error{Kind: signpace.ErrUnauthorized, Code: code, Message: message})
}

func (s *source) likelyCause(description string) string {
	host := s.grant.Audience
	switch description {
	case "user_not_found":
		return host + " does not know the user id; it is a GUID, not a mail address, and differs between demo and production"
	case "issuer_not_found":
		return host + " does not know the integration key; check it, and whether the app is on demo or in production"
	case "no_valid_keys_or_signatures":
		return "the private key is not one of this integration key's at " + host + "; demo and production have separate keys"
	}
	return host + " refused the grant; check the integration key, the user id, the private key and this machine's clock"
}
