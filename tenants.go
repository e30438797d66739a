package signpace

import (
	"context"
	"errors"
	"fmt"

	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/internal/pace/account"
	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/pacer"
)

// Tenants makes the clients of a service that calls one vendor for its customers' accounts. The
// clients share its connections, options and store. It is safe for concurrent use.
type Tenants struct{ family *family }

// NewTenants needs no key, since it has no account of its own. It takes the options of [New], apart
// from [WithTokenSource] and [WithAccount], which belong to one tenant. It makes no request.
func NewTenants(provider Provider, opts ...Option) (*Tenants, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	if cfg.tokens != nil || cfg.fallbackTokens != nil || cfg.account != "" {
		return nil, errors.New("signpace: token sources and WithAccount belong to one tenant; pass them to Tenants.Client")
	}
	f, err := newFamily(provider, cfg)
	if err != nil {
		return nil, err
	}
	return &Tenants{family: f}, nil
}

// Client returns a client for one tenant's account. It is cheap, and clients for one account share its
// budget, so you can make one for each job. Where the vendor limits by network address, all the
// tenants on one server share that limit and take turns.
//
// opts may be [WithTokenSource], [WithFallbackTokenSource], [WithAccount] and [WithBaseURL]. Keep a
// client that has a token source, since a new one asks for a token again.
func (t *Tenants) Client(apiKey string, opts ...Option) (*Client, error) {
	return t.family.newTenant(t.family.defaults, apiKey, opts)
}

// Shutdown is [Client.Shutdown] for all the tenants' clients.
func (t *Tenants) Shutdown(ctx context.Context) error { return t.family.shutdown(ctx) }

// ForTenant is [Tenants.Client] for a service that has an account of its own. The new client shares
// c's connections, options and store, and has c's base URL unless opts give another.
func (c *Client) ForTenant(apiKey string, opts ...Option) (*Client, error) {
	return c.newTenant(c.profile, apiKey, opts)
}

// family is what the clients from one [New] or [NewTenants] share.
type family struct {
	provider Provider
	defaults Profile // with the base URL for a client that has none of its own
	pipeline *pipeline
	pacing   pacer.Config
	claims   *claim.Book
	sends    gate
	renewals gate
	polls    polls
	hints    hintReads

	first     *account.Entry // the account given to New; nil after NewTenants
	firstID   account.ID
	accounts  *account.Table // the tenants'
	addresses *account.Table // each server's limit on our network address
}

func newFamily(provider Provider, cfg config) (*family, error) {
	if provider == nil {
		return nil, errors.New("signpace: the provider is nil; pass one from a package under provider/")
	}
	profile, err := provider.Profile()
	if err != nil {
		return nil, fmt.Errorf("signpace: provider: %w", err)
	}
	profile.Offers = profile.Offers.withCallsOf(provider)
	if profile.WorkingLimit && !cfg.maxWaitChosen {
		cfg.policy.MaxWait += profile.Window
	}
	if cfg.baseURL != "" {
		profile.BaseURL = cfg.baseURL
		if _, err := parseBaseURL(cfg.baseURL, profile.Name); err != nil {
			return nil, err
		}
	}
	pipeline, err := newPipeline(cfg, profile, providerServer(provider, cfg.httpClient))
	if err != nil {
		return nil, err
	}
	pacing := pacerConfig(cfg, profile)
	tenantPacing := pacing
	if profile.LimitByAddress { // the address's ledger holds that limit for all
		tenantPacing.Key, tenantPacing.Ceiling = estimate.Spec{}, 0
	}
	return &family{
		provider: provider, defaults: profile, pipeline: pipeline, pacing: pacing,
		claims: claim.NewBook(pacing.Store), accounts: account.NewTable(tenantPacing), addresses: account.NewTable(pacing),
	}, nil
}

func (f *family) newTenant(profile Profile, apiKey string, opts []Option) (*Client, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	if !cfg.tenantsOwn() {
		return nil, errors.New("signpace: a tenant's client takes only WithTokenSource, WithFallbackTokenSource, WithAccount and WithBaseURL; pass other options to New or NewTenants")
	}
	return f.newClient(profile, apiKey, cfg)
}

// enter returns the ledgers that the client's calls wait on. They are not forgotten before leave.
// address is nil unless the client shares a limit by address that its own ledger does not hold.
func (c *Client) enter() (own, address *account.Entry) {
	if c.first != nil && c.id == c.firstID {
		return c.first, nil
	}
	own = c.accounts.Enter(account.Names{ID: c.id}, c.base)
	switch {
	case !c.profile.LimitByAddress:
		return own, nil
	case c.first != nil && c.first.Origin == own.Origin: // its ledger has that limit already
		return own, c.first
	}
	return own, c.addresses.Enter(account.Names{ID: account.Identify(c.base)}, c.base)
}

func (c *Client) leave(own, address *account.Entry) {
	if own != c.first {
		c.accounts.Leave(own)
	}
	if address != nil && address != c.first {
		c.addresses.Leave(address)
	}
}
