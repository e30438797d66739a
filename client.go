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
	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/store"
)

// Client calls one vendor for one account. It is safe for concurrent use, and
// goroutines should share it, since it can pace only the calls that it sees. Make one
// with [New], and one for each further account with [Client.ForTenant].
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

// family is what a client shares with those for its tenants.
type family struct {
	provider Provider
	pipeline *pipeline
	store    *store.Link // nil without a Store
	claims   *claim.Book
	sends    gate
	polls    polls

	first    *account.Entry // the account given to New
	firstID  account.ID
	accounts *account.Table // the tenants'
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
	profile.Offers = profile.Offers.withCallsOf(provider)
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	if profile.WorkingLimit && !cfg.maxWaitChosen {
		cfg.policy.MaxWait += profile.Window
	}
	pacing := pacerConfig(cfg, profile)
	f := &family{provider: provider, store: pacing.Store}
	c, err := f.newClient(profile, apiKey, cfg)
	if err != nil {
		return nil, err
	}
	f.pipeline, err = newPipeline(cfg, profile, providerServer(provider, cfg.httpClient))
	if err != nil {
		return nil, err
	}
	f.claims = claim.NewBook(pacing.Store)
	f.first, f.firstID = account.NewEntry(account.Names{ID: c.id}, c.base, pacing), c.id
	if profile.LimitByAddress { // the first account's ledger holds that limit for all
		pacing.Key, pacing.Ceiling = estimate.Spec{}, 0
	}
	f.accounts = account.NewTable(pacing)
	return c, nil
}

// ForTenant returns a client for another account at the same vendor. It is cheap, and shares c's
// connections, options and store. Clients for one account share its budget, so you can make one for
// each job. Where the vendor limits by network address, all tenants share that limit and take turns.
//
// opts may be [WithTokenSource], [WithAccount] and [WithBaseURL]. Keep a client that has a token
// source, since a new one asks for a token again.
func (c *Client) ForTenant(apiKey string, opts ...Option) (*Client, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	if !cfg.tenantsOwn() {
		return nil, errors.New("signpace: ForTenant takes only WithTokenSource, WithAccount and WithBaseURL; pass other options to New")
	}
	return c.newClient(c.profile, apiKey, cfg)
}

func (f *family) newClient(profile Profile, apiKey string, cfg config) (*Client, error) {
	key, err := newCredential(profile, apiKey, cfg.tokens)
	if err != nil {
		return nil, fmt.Errorf("signpace: %w", err)
	}
	name := cmp.Or(cfg.account, key.token)
	if name == "" && f.store != nil {
		return nil, errors.New("signpace: with a store, WithTokenSource needs WithAccount, so that other processes find the same budget")
	}
	base, err := parseBaseURL(cmp.Or(cfg.baseURL, profile.BaseURL), profile.Name)
	if err != nil {
		return nil, err
	}
	profile.BaseURL = base.String()
	c := &Client{family: f, profile: profile, base: base, accountName: cfg.account, credential: func() credential { return key }}
	c.id = account.Identify(base, cmp.Or(name, rand.Text())) // with no name, nothing else shares the budget
	key = key.withTokens(cfg, token.Lock{Store: f.store, Account: c.id.String()})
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

// Do calls any endpoint, with the same pacing, retries, idempotency keys and
// errors as the typed calls. It appends path, which starts with a slash and may
// carry a query, to the base URL; escape the ids in it with [url.PathEscape].
//
// If in is not nil it is sent as JSON, and if out is not nil a JSON reply of up
// to 16 MiB is decoded into it.
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) error {
	return c.run(ctx, "Client.Do", opts, func(ctx context.Context, call *Call) error {
		call.untyped = true
		return call.Do(ctx, Request{Method: method, Path: path, JSON: in}, out)
	})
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
	entry := c.enterAccount()
	defer c.leaveAccount(entry)
	call.budgets = c.budgets(entry)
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

// enterAccount returns the client's account, which is not forgotten before leaveAccount.
func (c *Client) enterAccount() *account.Entry {
	if c.id == c.firstID {
		return c.first
	}
	return c.accounts.Enter(account.Names{ID: c.id}, c.base)
}

func (c *Client) leaveAccount(entry *account.Entry) {
	if entry != c.first {
		c.accounts.Leave(entry)
	}
}

// budgets says whose ledgers the calls of a client with this account wait on.
func (c *Client) budgets(entry *account.Entry) budgets {
	b := budgets{account: entry.Account}
	if entry != c.first && c.profile.LimitByAddress && entry.Origin == c.first.Origin {
		b.address = c.first.Account
	}
	return b
}

// RateLimits returns where each of the account's limits stands, as last seen by
// this client. Before the first reply it gives the provider's starting values.
func (c *Client) RateLimits() []RateLimit {
	entry := c.enterAccount()
	defer c.leaveAccount(entry)
	limits := snapshot(entry.Pacer, "")
	if address := c.budgets(entry).address; address != nil {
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
