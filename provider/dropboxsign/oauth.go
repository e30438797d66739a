package dropboxsign

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/signpace/signpace"
)

// AuthURL is the address of Dropbox Sign's OAuth server.
const AuthURL = "https://app.hellosign.com"

// OAuthServer describes Dropbox Sign's consent flow, for package oauth. authURL is [AuthURL], or the
// address of a mock, which then serves the API too.
//
// The scopes are set in the app's settings at the vendor. They must let the app read the account.
func OAuthServer(authURL string) signpace.OAuthServer {
	authURL = strings.TrimRight(authURL, "/")
	var server []signpace.Option
	if authURL != AuthURL {
		server = append(server, signpace.WithBaseURL(authURL+"/v3"))
	}
	return signpace.OAuthServer{
		ConsentURL:         authURL + "/oauth/authorize",
		TokenURL:           authURL + "/oauth/token",
		RefreshURL:         authURL + "/oauth/token?refresh",
		SecretInBody:       true,
		ExchangeTakesState: true,
		Accounts: func(ctx context.Context, tokens signpace.TokenSource, opts ...signpace.Option) ([]signpace.OAuthAccount, error) {
			return oauthAccounts(ctx, slices.Concat(opts, server, []signpace.Option{signpace.WithTokenSource(tokens)}))
		},
	}
}

// oauthAccounts returns the one account that a token is for.
func oauthAccounts(ctx context.Context, opts []signpace.Option) ([]signpace.OAuthAccount, error) {
	client, err := signpace.New(New(), "", opts...)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Account struct {
			ID string `json:"account_id"`
		} `json:"account"`
	}
	if err := client.Do(ctx, http.MethodGet, "/account", nil, &reply); err != nil {
		return nil, err
	}
	if reply.Account.ID == "" {
		return nil, &signpace.Error{Message: "the reply has no account id; check the auth URL"}
	}
	return []signpace.OAuthAccount{{ID: reply.Account.ID, BaseURL: client.Profile().BaseURL, Default: true}}, nil
}
