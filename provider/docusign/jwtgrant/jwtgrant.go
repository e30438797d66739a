// Package jwtgrant logs in to Docusign with the OAuth JWT grant, by which a service acts for a
// user who has consented once. [NewClient] is all that most programs need.
//
// It is a package of its own so that only its users link golang.org/x/oauth2.
package jwtgrant

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/docusign"
)

// Config names an app and the user whom it acts for. The first three fields are required.
type Config struct {
	IntegrationKey string // the app's id
	UserID         string // a GUID, not a mail address
	PrivateKey     []byte // the app's RSA key as PEM, in PKCS #1 or PKCS #8, with no passphrase

	// AccountID chooses one of the user's accounts. If it is empty, the user's default is used.
	AccountID string
	// AuthURL is [docusign.DemoAuthURL], which is the default, [docusign.ProductionAuthURL],
	// or the address of a mock.
	AuthURL string
	// RedirectURI is where the browser goes after the user has consented. The app's settings
	// must list it, but nothing needs to answer there. The default is http://localhost.
	RedirectURI string
	// HTTPClient, unless nil, makes the requests to the OAuth server, and is the default for
	// those of the client that [NewClient] returns.
	HTTPClient *http.Client
}

// NewClient logs in, looks up the account's base URL, and returns a client that renews its own
// tokens. provider comes from [docusign.New]. Keep the client, since Docusign limits lookups by
// the hour. If opts include [signpace.WithBaseURL], there is no lookup.
//
// ctx bounds only this call. If the user has not consented yet, the error wraps a [*ConsentError].
func NewClient(ctx context.Context, provider signpace.Provider, cfg Config, opts ...signpace.Option) (*signpace.Client, error) {
	source, err := newSource(cfg)
	if err != nil {
		return nil, err
	}
	withHTTP := signpace.WithHTTPClient(source.httpClient)
	clientFor := func(account docusign.Account) (*signpace.Client, error) {
		return signpace.New(provider, "", slices.Concat([]signpace.Option{
			withHTTP, signpace.WithTokenSource(source.token), signpace.WithBaseURL(account.BaseURL), signpace.WithAccount(account.ID),
			signpace.WithFallbackTokenSource(source.token), // a grant spends nothing, so it is safe without the lock
		}, opts)...)
	}

	// A trial client checks opts before any request, and shows whether they replace the base URL.
	placeholder := docusign.Account{ID: "unknown", BaseURL: "https://unknown.invalid"}
	trial, err := clientFor(placeholder)
	if err != nil {
		return nil, err
	}
	if _, err := source.token(ctx, ""); err != nil {
		return nil, err
	}
	var account docusign.Account
	if baseURL := trial.Profile().BaseURL; baseURL != placeholder.BaseURL {
		account, err = accountAt(baseURL, strings.TrimSpace(cfg.AccountID))
	} else {
		account, err = docusign.LookUpAccount(ctx, source.authURL, source.token, cfg.AccountID, withHTTP)
	}
	if err != nil {
		return nil, err
	}
	return clientFor(account)
}

// accountAt reads the account's id from a base URL, so that the client shares its budget with
// those that looked the account up.
func accountAt(baseURL, wantID string) (docusign.Account, error) {
	_, id, _ := strings.Cut(baseURL, "/accounts/")
	if id != "" && wantID != "" && !strings.EqualFold(id, wantID) {
		return docusign.Account{}, configError(fmt.Errorf("the base URL is for account %q, but the account id names another", id))
	}
	return docusign.Account{ID: cmp.Or(id, wantID, baseURL), BaseURL: baseURL}, nil
}

// NewTokenSource checks cfg and returns a source of the user's tokens, for example for
// [signpace.Tenants.Client]. It makes no request. The source is safe for concurrent use. It
// keeps each token until shortly before it expires, or until it is told that it was rejected.
// It needs no lock, so with a store pass it to [signpace.WithFallbackTokenSource] too.
func NewTokenSource(cfg Config) (signpace.TokenSource, error) {
	source, err := newSource(cfg)
	if err != nil {
		return nil, err
	}
	return source.token, nil
}

func configError(cause error) error {
	return &signpace.Error{Kind: signpace.ErrInvalidRequest, Err: cause}
}
