package docusign

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/redact"
)

// The addresses of Docusign's OAuth servers.
const (
	DemoAuthURL       = "https://account-d.docusign.com" // for developer accounts
	ProductionAuthURL = "https://account.docusign.com"
)

// Account says where to call a Docusign account.
type Account struct {
	ID      string // for [signpace.WithAccount]
	BaseURL string // for [signpace.WithBaseURL]
}

// LookUpAccount asks the OAuth server at authURL for one account of the user whom tokens belong
// to: the one with accountID, or the user's default if that is empty. Docusign limits these
// requests by the hour, so keep the result.
//
// opts apply to this request alone. [signpace.WithHTTPClient] is the usual one.
func LookUpAccount(ctx context.Context, authURL string, tokens signpace.TokenSource, accountID string, opts ...signpace.Option) (Account, error) {
	all, err := memberships(ctx, authURL, tokens, opts)
	if err != nil {
		return Account{}, err
	}
	chosen, err := chooseMembership(all, strings.TrimSpace(accountID))
	if err != nil {
		return Account{}, err
	}
	return chosen.account(isPlainHTTP(authURL))
}

func memberships(ctx context.Context, authURL string, tokens signpace.TokenSource, opts []signpace.Option) ([]membership, error) {
	client, err := signpace.New(New(), "", append(slices.Clip(opts), signpace.WithBaseURL(authURL), signpace.WithTokenSource(tokens))...)
	if err != nil {
		return nil, fmt.Errorf("docusign: looking up the account: %w", err)
	}
	var user struct {
		Accounts []membership `json:"accounts"`
	}
	err = client.Do(ctx, http.MethodGet, "/oauth/userinfo", nil, &user)
	return user.Accounts, err
}

func isPlainHTTP(address string) bool { return strings.HasPrefix(strings.ToLower(address), "http:") }

// membership is one of a user's accounts, as /oauth/userinfo lists it.
type membership struct {
	ID        string `json:"account_id"`
	IsDefault bool   `json:"is_default"`
	BaseURI   string `json:"base_uri"`
}

func chooseMembership(all []membership, id string) (membership, error) {
	var ids []string
	for _, m := range all {
		isDefault := m.IsDefault || len(all) == 1
		if m.ID != "" && (strings.EqualFold(m.ID, id) || id == "" && isDefault) {
			return m, nil
		}
		ids = append(ids, m.ID)
	}
	problem := "the user has no account with the given id; choose one of "
	switch {
	case len(all) == 0:
		problem = "the user has no account"
	case id == "":
		problem = "the user has no default account; choose one of "
	}
	return membership{}, &signpace.Error{Kind: signpace.ErrNotFound, Message: problem + redact.Clip(strings.Join(ids, ", "))}
}

// account checks the base URI, since every token will be sent there. A mock needs allowHTTP.
func (m membership) account(allowHTTP bool) (Account, error) {
	base, err := url.Parse(m.BaseURI)
	wellFormed := err == nil && base.Host != "" && base.User == nil && !strings.ContainsAny(m.BaseURI, "?#")
	if !wellFormed || base.Scheme != "https" && (base.Scheme != "http" || !allowHTTP) {
		return Account{}, &signpace.Error{
			Kind:    signpace.ErrInvalidRequest,
			Message: "the account's base_uri must look like https://host, but is " + cmp.Or(redact.Location(m.BaseURI), "empty"),
		}
	}
	return Account{ID: m.ID, BaseURL: strings.TrimRight(m.BaseURI, "/") + "/restapi/v2.1/accounts/" + url.PathEscape(m.ID)}, nil
}
