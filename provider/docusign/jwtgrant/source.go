package jwtgrant

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/jwt"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/token"
	"github.com/signpace/signpace/provider/docusign"
)

const (
	scope     = "signature impersonation"
	tokenPath = "/oauth/token" //nolint:gosec // a path, not a credential

	// usualLifetime applies if the server does not say when a token expires.
	usualLifetime = time.Hour
	// renewAhead is how long before its expiry a token is renewed.
	renewAhead = 5 * time.Minute
	// leastLife is what a token must have left to stand in for a failed renewal. A client goes on
	// using a token for a minute after it has asked for it.
	leastLife = 90 * time.Second
	// defaultTimeout applies when the user's http.Client sets none.
	defaultTimeout = 30 * time.Second
)

// source gets and keeps one user's tokens.
type source struct {
	grant       jwt.Config
	authURL     string
	redirectURI string
	httpClient  *http.Client

	turn    chan struct{} // a lock on the rest, for which a caller can stop waiting
	current string
	expiry  time.Time
	worked  bool // the server has given a token, so authURL is right
}

func newSource(cfg Config) (*source, error) {
	integrationKey, userID := strings.TrimSpace(cfg.IntegrationKey), strings.TrimSpace(cfg.UserID)
	if integrationKey == "" || userID == "" {
		return nil, configError(errors.New("the JWT grant needs an integration key and a user id"))
	}
	key, err := readPrivateKey(cfg.PrivateKey)
	if err != nil {
		return nil, configError(err)
	}
	authURL := strings.TrimRight(cmp.Or(cfg.AuthURL, docusign.DemoAuthURL), "/")
	server, err := url.Parse(authURL)
	if err != nil || authURL != "https://"+server.Host && authURL != "http://"+server.Host {
		return nil, configError(errors.New("the auth URL must look like https://host, with no path"))
	}
	return &source{
		grant: jwt.Config{
			Email: integrationKey, Subject: userID, PrivateKey: key, Scopes: strings.Fields(scope),
			TokenURL: authURL + tokenPath, Audience: server.Host,
		},
		authURL:     authURL,
		redirectURI: cmp.Or(cfg.RedirectURI, "http://localhost"),
		httpClient:  cmp.Or(cfg.HTTPClient, &http.Client{}),
		turn:        make(chan struct{}, 1),
	}, nil
}

// token is the [signpace.TokenSource].
func (s *source) token(ctx context.Context, rejected string) (string, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if rejected == s.current {
		s.current, s.expiry = "", time.Time{}
	}
	if time.Until(s.expiry) > renewAhead {
		return s.current, nil
	}
	err := s.renew(ctx)
	if err != nil && time.Until(s.expiry) < leastLife {
		return "", err
	}
	return s.current, nil
}

// renew makes one token request.
func (s *source) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.httpClient.Timeout, defaultTimeout))
	defer cancel()
	transport := &grantTransport{ctx: ctx, next: cmp.Or(s.httpClient.Transport, http.DefaultTransport)}
	hc := &http.Client{
		Transport: transport,
		// The signed grant is as good as a token, so it must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	granted, err := s.grant.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, hc)).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return s.refusalError(refusal.Response.StatusCode, refusal.Body)
	} else if err != nil {
		return requestError(signpace.Error{Err: cmp.Or(transport.err, ctx.Err(), err)})
	}
	accessToken, err := token.Clean(granted.AccessToken)
	if err != nil {
		return requestError(signpace.Error{Message: "the reply holds no usable access token"})
	}
	s.current, s.expiry = accessToken, cmp.Or(granted.Expiry, time.Now().Add(usualLifetime))
	s.worked = true
	return nil
}

// grantTransport makes up for two gaps in package jwt, which sends its request without the
// context, and keeps only the text of a network error.
type grantTransport struct {
	ctx  context.Context
	next http.RoundTripper
	err  error
}

func (t *grantTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req.WithContext(t.ctx))
	t.err = err
	return resp, err
}
