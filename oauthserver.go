package signpace

import "context"

// OAuthServer describes how a vendor's customers let an app use their accounts, by OAuth's
// authorization code. A provider's package supplies it, and package oauth runs the flow.
type OAuthServer struct {
	ConsentURL string // the page on which a customer consents
	TokenURL   string // exchanges a code for tokens
	RefreshURL string // renews tokens
	Scopes     []string

	// SecretInBody sends the app's id and secret as form fields, and not as Basic authentication.
	SecretInBody bool
	// ExchangeTakesState sends the state with the code, in place of the redirect URL.
	ExchangeTakesState bool

	// Accounts asks the vendor which accounts a new login may use. opts apply to that request.
	Accounts func(ctx context.Context, tokens TokenSource, opts ...Option) ([]OAuthAccount, error)
}

// OAuthAccount is an account that a customer has let an app use.
type OAuthAccount struct {
	ID      string // the vendor's, as its webhooks name it
	BaseURL string
	Default bool // the customer's usual account
}
