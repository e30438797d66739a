package signpace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/signpace/signpace/internal/account"
	"github.com/signpace/signpace/internal/keylock"
	"github.com/signpace/signpace/internal/replybody"
	"github.com/signpace/signpace/internal/roundtrip"
)

// Client calls one vendor with one API key. It is safe for concurrent use, and
// goroutines should share it, since it can pace only the calls that it sees. Make one
// with [New].
type Client struct {
	Envelopes *EnvelopeService
	Templates *TemplateService

	provider Provider
	profile  Profile
	pipeline *pipeline
	account  *account.Account
	keys     keylock.Locks
	// credential is a function so that printing a Client can't show the key.
	credential func() credential
}

// New returns a client for provider's API. It makes no request, and fails if the
// key or an option is not valid.
func New(provider Provider, apiKey string, opts ...Option) (*Client, error) {
	if provider == nil {
		return nil, errors.New("signpace: the provider is nil; pass one from a package under provider/")
	}
	profile, err := provider.Profile()
	if err != nil {
		return nil, fmt.Errorf("signpace: provider: %w", err)
	}
	apiKey = strings.TrimSpace(apiKey)
	if apiKey == "" || strings.ContainsFunc(apiKey, unicode.IsControl) {
		return nil, errors.New("signpace: the API key is empty or holds a control character")
	}
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	base, err := parseBaseURL(cmp.Or(cfg.baseURL, profile.BaseURL), profile.Name)
	if err != nil {
		return nil, err
	}
	profile.BaseURL = base.String()
	path, err := newPipeline(cfg, profile, providerServer(provider, cfg.httpClient))
	if err != nil {
		return nil, err
	}
	key := newCredential(profile, apiKey)
	c := &Client{
		provider: provider, profile: profile, pipeline: path,
		account:    account.New(account.Identify(base, apiKey), pacerConfig(cfg, profile)),
		credential: func() credential { return key },
	}
	c.Envelopes = &EnvelopeService{client: c}
	c.Templates = &TemplateService{client: c}
	return c, nil
}

// defaultAttemptTimeout applies when the user's http.Client sets none.
const defaultAttemptTimeout = time.Minute

// providerServer takes the transport, timeout, cookie jar and redirect check from hc, which may be nil.
func providerServer(provider Provider, hc *http.Client) server {
	hc = cmp.Or(hc, &http.Client{})
	s := server{
		transport:     roundtrip.WithJar(orDefaultTransport(hc.Transport), hc.Jar),
		timeout:       cmp.Or(hc.Timeout, defaultAttemptTimeout),
		readError:     replybody.Error,
		classify:      provider.Classify,
		checkRedirect: hc.CheckRedirect,
	}
	if s.checkRedirect == nil {
		s.checkRedirect = func(*http.Request, []*http.Request) error { return nil }
	}
	return s
}

func newCredential(profile Profile, key string) credential {
	if profile.AuthHeader == "" {
		return credential{header: "Authorization", value: "Bearer " + key, secret: key}
	}
	return credential{header: http.CanonicalHeaderKey(profile.AuthHeader), value: key, secret: key}
}

func parseBaseURL(raw, provider string) (*url.URL, error) {
	if raw == "" {
		return nil, fmt.Errorf("signpace: %s has no default base URL; pass WithBaseURL", provider)
	}
	u, err := url.Parse(strings.TrimRight(raw, "/"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(raw, "?#") {
		return nil, errors.New("signpace: the base URL must look like https://host/path, with no user, query or fragment")
	}
	return u, nil
}

// Do calls any endpoint, with the same pacing, retries, idempotency keys and
// errors as the typed calls. It appends path, which starts with a slash and may
// carry a query, to the base URL; escape the ids in it with [url.PathEscape].
//
// If in is not nil it is sent as JSON, and if out is not nil a JSON reply of up
// to 16 MiB is decoded into it.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	return c.run(opts, func(call *Call) error {
		return call.Do(ctx, Request{Method: method, Path: path, JSON: in}, out)
	})
}

// run is the start and the end of every call. operation makes its requests with [Call.Do],
// which sends each down the layers in pipeline.go.
func (c *Client) run(opts []CallOption, operation func(*Call) error) error {
	call := &Call{client: c, retries: c.pipeline.newRetrier(c.account)}
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(&call.callConfig); err != nil {
			return err
		}
	}
	return call.finish(operation(call))
}

// RateLimits returns where each of the key's limits stands, as last seen by
// this client. Before the first reply it gives the provider's starting values.
func (c *Client) RateLimits() []RateLimit { return snapshot(c.account.Pacer, "") }

// Profile returns what the client's provider says of its vendor, with the base URL in
// use.
func (c *Client) Profile() Profile {
	p := c.profile
	p.LimitHeaders, p.Routes = slices.Clone(p.LimitHeaders), slices.Clone(p.Routes)
	return p
}
