package docusign

import (
	"context"
	"strings"

	"github.com/signpace/signpace"
)

// OAuthServer describes Docusign's consent flow, for package oauth. authURL is [ProductionAuthURL],
// [DemoAuthURL] or the address of a mock. The app's client id is its integration key.
//
// It asks for the scope "extended", with which each renewal gives the login another 30 days.
func OAuthServer(authURL string) signpace.OAuthServer {
	authURL = strings.TrimRight(authURL, "/")
	return signpace.OAuthServer{
		ConsentURL: authURL + "/oauth/auth",
		TokenURL:   authURL + "/oauth/token",
		RefreshURL: authURL + "/oauth/token",
		Scopes:     []string{"signature", "extended"},
		Accounts: func(ctx context.Context, tokens signpace.TokenSource, opts ...signpace.Option) ([]signpace.OAuthAccount, error) {
			return oauthAccounts(ctx, authURL, tokens, opts)
		},
	}
}

func oauthAccounts(ctx context.Context, authURL string, tokens signpace.TokenSource, opts []signpace.Option) ([]signpace.OAuthAccount, error) {
	all, err := memberships(ctx, authURL, tokens, opts)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, &signpace.Error{Kind: signpace.ErrNotFound, Message: "the user has no account"}
	}
	var accounts []signpace.OAuthAccount
	for _, m := range all {
		account, err := m.account(isPlainHTTP(authURL))
		if err != nil {
			return nil, err
		}
		accounts = append(accounts, signpace.OAuthAccount{ID: account.ID, BaseURL: account.BaseURL, Default: m.IsDefault})
	}
	return accounts, nil
}
