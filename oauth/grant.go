package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/httpx/token"
)

// requestTimeout leaves a token source a quarter of its minute to save what it gets.
const requestTimeout = 45 * time.Second

func (a *App) exchangeCode(ctx context.Context, code, state string) (tokens, error) {
	config := a.config()
	var extra []oauth2.AuthCodeOption
	if a.server.ExchangeTakesState {
		config.RedirectURL = ""
		extra = append(extra, oauth2.SetAuthURLParam("state", state))
	}
	return a.request(ctx, code, false, func(ctx context.Context) (*oauth2.Token, error) {
		return config.Exchange(ctx, code, extra...)
	})
}

func (a *App) refresh(ctx context.Context, refreshToken string) (tokens, error) {
	if refreshToken == "" {
		return tokens{}, &signpace.Error{Kind: signpace.ErrUnauthorized, Message: "the vendor gave no refresh token", Err: signpace.ErrLoginRevoked}
	}
	config := a.config()
	config.Endpoint.TokenURL = a.server.RefreshURL
	return a.request(ctx, refreshToken, true, func(ctx context.Context) (*oauth2.Token, error) {
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	})
}

// request makes one request for tokens. grant is the code or the refresh token that send presents.
func (a *App) request(ctx context.Context, grant string, renewal bool, send func(context.Context) (*oauth2.Token, error)) (tokens, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	hc := *a.httpClient
	// The grant and the secret must not go wherever a redirect points.
	hc.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	granted, err := send(context.WithValue(ctx, oauth2.HTTPClient, &hc))

	secrets := []string{grant, a.config().ClientSecret}
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // it holds the whole reply, so it is not passed on
		refusal := token.Refusal{
			Status: reply.Response.StatusCode, Code: redact.Text(reply.ErrorCode, secrets...), Description: redact.Text(reply.ErrorDescription, secrets...),
		}
		return tokens{}, refusalError(refusal, renewal)
	}
	if err != nil {
		return tokens{}, &signpace.Error{Message: "the request for a token failed", Err: redact.Error(err, secrets...)}
	}
	return tokens{Access: granted.AccessToken, Refresh: granted.RefreshToken, Expiry: granted.Expiry.UTC()}, nil
}

// refusalError explains an error reply. Its Kind tells [signpace.NextStep] whether another try can help.
func refusalError(r token.Refusal, renewal bool) error {
	e := &signpace.Error{Kind: signpace.ErrUnauthorized, Code: r.Code}
	switch {
	case r.Passing(renewal):
		e.Kind, e.Message = nil, fmt.Sprintf("the OAuth server answered with status %d", r.Status)
	case r.Code == "invalid_grant" && renewal:
		e.Message, e.Err = "the OAuth server refused the refresh token", signpace.ErrLoginRevoked
	case r.Code == "invalid_grant":
		e.Message = "the OAuth server refused the code, which works once and for a short time"
	case r.Code == "":
		e.Message = fmt.Sprintf("the OAuth server answered with status %d and no OAuth error; check its address", r.Status)
	default:
		e.Message = "the OAuth server refused the app; check its client id and secret"
	}
	if r.Description != "" {
		e.Message += fmt.Sprintf(" (%q)", r.Description)
	}
	return e
}
