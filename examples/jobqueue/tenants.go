package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/oauth"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/sqlstore"
)

// consentCookie ties a consent to the browser that started it. A real service keeps the state in its session.
const consentCookie = "consent"

// customers connects each tenant's account at the vendor, and makes their clients.
type customers struct {
	db            *sql.DB
	app           *oauth.App
	tenants       *signpace.Tenants
	webhookSecret string
}

func newCustomers(ctx context.Context, cfg config, db *sql.DB) (*customers, error) {
	store := sqlstore.NewSQLite(db)
	err := store.CreateTable(ctx)
	if err != nil {
		return nil, err
	}
	// With the app's client id, every tenant's webhooks come to the app's one callback URL.
	provider := dropboxsign.New(dropboxsign.WithClientID(cfg.clientID), dropboxsign.WithSettleTime(cfg.settleTime))
	tenants, err := signpace.NewTenants(provider, signpace.WithStore(store))
	if err != nil {
		return nil, err
	}
	app, err := oauth.New(oauth.Config{
		Server:   dropboxsign.OAuthServer(cfg.authURL),
		ClientID: cfg.clientID, ClientSecret: cfg.clientSecret, RedirectURL: cfg.publicURL + "/connected",
	})
	if err != nil {
		return nil, err
	}
	return &customers{db: db, app: app, tenants: tenants, webhookSecret: cfg.webhookSecret}, nil
}

// connect sends the tenant's browser to the vendor's consent page.
func (c *customers) connect(w http.ResponseWriter, r *http.Request) {
	address, state := c.app.ConsentURL()
	value := url.Values{"tenant": {r.PathValue("tenant")}, "state": {state}}
	//nolint:gosec // not Secure, because the example serves plain HTTP
	http.SetCookie(w, &http.Cookie{Name: consentCookie, Value: value.Encode(), Path: "/", MaxAge: 600, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, address, http.StatusFound)
}

// connected is where the vendor sends the browser back.
func (c *customers) connected(w http.ResponseWriter, r *http.Request) {
	var started url.Values
	if cookie, err := r.Cookie(consentCookie); err == nil {
		started, _ = url.ParseQuery(cookie.Value) // without a state, Exchange refuses
	}
	login, err := c.app.Exchange(r.Context(), r.URL.Query(), started.Get("state"))
	if err == nil {
		err = saveLogin(r.Context(), c.db, started.Get("tenant"), login)
	}
	switch {
	case errors.Is(err, oauth.ErrWrongState), errors.Is(err, oauth.ErrDenied):
		http.Error(w, err.Error(), http.StatusForbidden)
	case err != nil:
		internalError(w, err)
	default:
		_, _ = fmt.Fprintln(w, "Connected.")
	}
}

// client returns the tenant's client, which renews the tenant's login as needed.
func (c *customers) client(ctx context.Context, tenant string) (*signpace.Client, error) {
	return c.app.Client(ctx, c.tenants, oauth.Storage{
		Load: func(ctx context.Context) (oauth.Login, error) { return loadLogin(ctx, c.db, tenant) },
		Save: func(ctx context.Context, login oauth.Login) error { return saveLogin(ctx, c.db, tenant, login) },
	})
}

// findForWebhook returns the tenant who has connected the account that a delivery names.
func (c *customers) findForWebhook(r *http.Request, accountID string) (signpace.WebhookTenant, error) {
	tenant := signpace.WebhookTenant{Secrets: []string{c.webhookSecret}}
	name, err := tenantWithAccount(r.Context(), c.db, accountID)
	if errors.Is(err, sql.ErrNoRows) {
		return tenant, nil // such as the vendor's test event, which must be acknowledged too
	} else if err != nil {
		return tenant, err
	}
	tenant.Name = name
	tenant.Client, err = c.client(r.Context(), name)
	return tenant, err
}
