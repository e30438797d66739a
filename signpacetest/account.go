package signpacetest

import "github.com/signpace/signpace/internal/mockserver"

// Account is one customer of a fake vendor. It has its own envelopes, templates, idempotency
// keys, allowances and outbox. It also has its own rate limit, unless the vendor
// limits the caller's address. It is safe for concurrent use.
type Account struct {
	mock *mockserver.Account
}

// AddAccount adds an account with a new key, no data, and the limits in the server's [Config].
func (s *Server) AddAccount() *Account { return &Account{mock: s.mock.AddAccount()} }

// Key returns the first account's current key, which starts as [APIKey].
func (s *Server) Key() string { return s.mock.FirstAccount().Key() }

// ExpireKey is [Account.ExpireKey] for the first account.
func (s *Server) ExpireKey() (newKey string) { return s.mock.FirstAccount().ExpireKey() }

// AddKey is [Account.AddKey] for the first account.
func (s *Server) AddKey() (newKey string) { return s.mock.FirstAccount().AddKey() }

// AddKey gives the account a further key, which becomes its current one. The earlier keys go on
// working until [Account.ExpireKey], as they do while a key is being rotated.
func (a *Account) AddKey() (newKey string) { return a.mock.AddKey() }

// Key returns the account's current key.
func (a *Account) Key() string { return a.mock.Key() }

// ExpireKey replaces the account's key. The server then refuses the old key as its vendor
// refuses an expired or revoked one. The new key has the same budget and data.
func (a *Account) ExpireKey() (newKey string) { return a.mock.ExpireKey() }

// Outbox returns the invitations and reminders that went out from this account, oldest first.
func (a *Account) Outbox() []Mail { return publicMails(a.mock.Outbox()) }
