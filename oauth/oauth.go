// Package oauth connects your customers' accounts to your app by OAuth's authorization code, and keeps
// their logins alive.
//
//  1. Send the customer to [App.ConsentURL], and keep the state in their session.
//  2. When they come back, [App.Exchange] checks the state and returns a [Login]. Save it.
//  3. [App.Client] makes a client from the saved login. The client renews it, and saves each renewal.
//
// Give [signpace.WithStore] to the tenants of a service that has several processes. A refresh token may
// work only once, and the store lets one process at a time use it. No token goes into the store.
//
// It is a package of its own so that only its users link golang.org/x/oauth2.
package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/once/claim"
)

// The errors of [App.Exchange] that a customer can cause, for [errors.Is].
var (
	// ErrWrongState is a return that does not belong to the browser's session. It may be forged.
	ErrWrongState = errors.New("the state is missing, or is not the one that this session was given")
	// ErrDenied means that the customer did not consent.
	ErrDenied = errors.New("the customer did not consent")
)

// Config describes your app, as it is registered with one vendor. Only HTTPClient is optional.
type Config struct {
	Server       signpace.OAuthServer // from the provider's package
	ClientID     string
	ClientSecret string
	// RedirectURL is your page that calls [App.Exchange]. The app's settings at the vendor must list it.
	RedirectURL string
	// HTTPClient makes the requests for tokens, and the one that looks up a new login's accounts.
	HTTPClient *http.Client
}

// App connects customers at one vendor. It is safe for concurrent use. A process should have one for
// each vendor, because it keeps its clients from renewing one login at the same time.
type App struct {
	server signpace.OAuthServer
	// config is a function so that printing an App can't show the secret.
	config     func() oauth2.Config
	httpClient *http.Client

	renewing claim.Locks // by account
	unsaved  unsavedLogins
}

// New checks cfg and returns the app. It makes no request.
func New(cfg Config) (*App, error) {
	config := oauth2.Config{
		ClientID: strings.TrimSpace(cfg.ClientID), ClientSecret: strings.TrimSpace(cfg.ClientSecret),
		RedirectURL: cfg.RedirectURL, Scopes: slices.Clone(cfg.Server.Scopes),
		// Without a stated style, x/oauth2 sends a failed request again in the other style. That would
		// send a refresh token twice.
		Endpoint: oauth2.Endpoint{AuthURL: cfg.Server.ConsentURL, TokenURL: cfg.Server.TokenURL, AuthStyle: oauth2.AuthStyleInHeader},
	}
	if cfg.Server.SecretInBody {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	switch {
	case cfg.Server.Accounts == nil:
		return nil, errors.New("oauth: Config.Server is not set; take it from the provider's package")
	case !isWebURL(cfg.Server.ConsentURL) || !isWebURL(cfg.Server.TokenURL) || !isWebURL(cfg.Server.RefreshURL):
		return nil, errors.New("oauth: the OAuth server's address must look like https://host")
	case config.ClientID == "" || config.ClientSecret == "":
		return nil, errors.New("oauth: Config needs the app's ClientID and ClientSecret")
	case !isWebURL(cfg.RedirectURL):
		return nil, errors.New("oauth: Config.RedirectURL must look like https://host/path")
	}
	return &App{server: cfg.Server, config: func() oauth2.Config { return config }, httpClient: cmp.Or(cfg.HTTPClient, &http.Client{})}, nil
}

func isWebURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

// ConsentURL returns the vendor's page to send a customer to, and a new random state. Keep the state
// where only that customer's browser can present it, such as in their session, for [App.Exchange].
func (a *App) ConsentURL() (address, state string) {
	config := a.config()
	state = rand.Text()
	return config.AuthCodeURL(state), state
}

// Exchange finishes a consent. query is that of the request to your redirect URL, and state is what
// [App.ConsentURL] gave for that browser. Save the login that it returns.
//
// A code works once, so Exchange does not retry. After any error, let the customer start again.
func (a *App) Exchange(ctx context.Context, query url.Values, state string) (Login, error) {
	err := checkReturn(query, state)
	if err != nil {
		return Login{}, fmt.Errorf("oauth: %w", err)
	}
	granted, err := a.exchangeCode(ctx, query.Get("code"), state)
	if err != nil {
		return Login{}, err
	}
	login := Login{}.with(granted)
	accessToken := func(context.Context, string) (string, error) { return granted.Access, nil }
	login.accounts, err = a.server.Accounts(ctx, accessToken, signpace.WithHTTPClient(a.httpClient))
	if err != nil {
		return Login{}, err
	}
	for _, account := range login.accounts {
		if account.Default || len(login.accounts) == 1 {
			login.accountID = account.ID
		}
	}
	return login, nil
}

// checkReturn checks the state first, since nothing else in a forged query can be believed.
func checkReturn(query url.Values, state string) error {
	switch refusal := query.Get("error"); {
	case state == "" || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(state)) != 1:
		return ErrWrongState
	case refusal == "access_denied":
		return ErrDenied
	case refusal != "":
		return fmt.Errorf("the vendor's consent page failed with %q", redact.Text(refusal))
	case query.Get("code") == "":
		return errors.New("the vendor sent the customer back with no code")
	}
	return nil
}

// Storage is where your app keeps one customer's login. Calls wait for both functions, whose
// context ends after a minute at most.
type Storage struct {
	// Load returns the login that any of your processes saved last, so it must not read from a cache or
	// a replica. If there is none, it returns sql.ErrNoRows or [signpace.ErrLoginRevoked].
	Load func(ctx context.Context) (Login, error)
	// Save replaces the login, and returns once that is durable. If it fails, it is called again.
	Save func(ctx context.Context, login Login) error
}

// Client loads a customer's login, and returns a client for its account that renews the login as
// needed. It makes no request to the vendor, so you can make a client for each job.
//
// If the login is revoked, this or a later call fails with [signpace.ErrLoginRevoked].
func (a *App) Client(ctx context.Context, tenants *signpace.Tenants, storage Storage) (*signpace.Client, error) {
	if tenants == nil || storage.Load == nil || storage.Save == nil {
		return nil, &signpace.Error{Kind: signpace.ErrInvalidRequest, Message: "oauth: a client needs tenants, and both Load and Save"}
	}
	login, err := storage.load(ctx)
	if err != nil {
		return nil, err
	}
	account := login.Account()
	if account.ID == "" {
		return nil, &signpace.Error{Kind: signpace.ErrInvalidRequest, Message: "oauth: the customer has several accounts and no default; save the result of Login.Choose"}
	}
	s := &source{app: a, storage: storage, account: account}
	return tenants.Client("",
		signpace.WithAccount(account.ID), signpace.WithBaseURL(account.BaseURL),
		signpace.WithTokenSource(s.renewed), signpace.WithFallbackTokenSource(s.saved),
	)
}
