package signpace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/httpx/roundtrip"
	"github.com/signpace/signpace/internal/httpx/token"
	"github.com/signpace/signpace/internal/pace/account"
)

// Client calls one vendor for one account. It is safe for concurrent use, and
// goroutines should share it, since it can pace only the calls that it sees. Make one
// with [New], or for a customer's account with [Tenants.Client].
type Client struct {
	Envelopes *EnvelopeService
	Templates *TemplateService

	*family
	profile Profile // with this client's base URL
	base    *url.URL
	id      account.ID
	// accountName is the name given to WithAccount, if any.
	accountName string
	// credential is a function so that printing a Client can't show the key.
	credential func() credential
}

// New returns a client for provider's API. It makes no request, and fails if the
// key or an option is not valid. A service with no account of its own uses [NewTenants].
func New(provider Provider, apiKey string, opts ...Option) (*Client, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	f, err := newFamily(provider, cfg)
	if err != nil {
		return nil, err
	}
	c, err := f.newClient(f.defaults, apiKey, cfg)
	if err != nil {
		return nil, err
	}
	f.first, f.firstID = account.NewEntry(account.Names{ID: c.id}, c.base, f.pacing), c.id
	return c, nil
}

func (f *family) newClient(profile Profile, apiKey string, cfg config) (*Client, error) {
	key, err := newCredential(profile, apiKey, cfg.tokens)
	if err != nil {
		return nil, fmt.Errorf("signpace: %w", err)
	}
	name := cmp.Or(cfg.account, key.token)
	if name == "" && f.pacing.Store != nil {
		return nil, errors.New("signpace: with a store, WithTokenSource needs WithAccount, so that other processes find the same budget")
	}
	base, err := parseBaseURL(cmp.Or(cfg.baseURL, profile.BaseURL), profile.Name)
	if err != nil {
		return nil, err
	}
	profile.BaseURL = base.String()
	id := account.Identify(base, cmp.Or(name, rand.Text())) // with no name, nothing else shares the budget
	key = key.withTokens(f.awaited(cfg.tokens), f.awaited(cfg.fallbackTokens), token.Lock{Store: f.pacing.Store, Account: id.String()})
	c := &Client{family: f, profile: profile, base: base, id: id, accountName: cfg.account, credential: func() credential { return key }}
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
		readsBodies:   true,
		classify:      provider.Classify,
		checkRedirect: hc.CheckRedirect,
	}
	if s.checkRedirect == nil {
		s.checkRedirect = func(*http.Request, []*http.Request) error { return nil }
	}
	return s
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

// run is the start and the end of every call. operation makes its requests with [Call.Do],
// which sends each down the layers in pipeline.go.
func (c *Client) run(ctx context.Context, name string, opts []CallOption, operation func(context.Context, *Call) error) error {
	call := &Call{client: c}
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(&call.callConfig); err != nil {
			return err
		}
	}
	entry, address := c.enter()
	defer c.leave(entry, address)
	call.budgets.account = entry.Account
	if address != nil {
		call.budgets.address = address.Account
	}
	call.retries = c.pipeline.newRetrier(entry.Account)
	defer call.plan.Release()

	observer := c.pipeline.observer
	if len(observer.hooks) == 0 || call.checkOnly {
		return call.finish(operation(ctx, call))
	}
	start := time.Now()
	ctx = observer.emit(ctx, Event{Kind: EventCallStarted, Operation: name, Origin: entry.Origin})
	err := call.finish(operation(ctx, call))
	observer.emit(ctx, Event{Kind: EventCallFinished, Operation: name, Origin: entry.Origin, Took: time.Since(start), Reply: new(call.reply()), Err: err})
	return err
}

// RateLimits returns where each of the account's limits stands, as last seen by
// this client. Before the first reply it gives the provider's starting values.
func (c *Client) RateLimits() []RateLimit {
	entry, address := c.enter()
	defer c.leave(entry, address)
	limits := snapshot(entry.Pacer, "")
	if address != nil {
		limits = slices.Insert(limits, 0, snapshot(address.Pacer, "")[0])
	}
	return limits
}

// Profile returns what the client's provider says of its vendor, with the base URL in
// use.
func (c *Client) Profile() Profile {
	p := c.profile
	p.LimitHeaders, p.Routes = slices.Clone(p.LimitHeaders), slices.Clone(p.Routes)
	return p
}
