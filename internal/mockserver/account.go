package mockserver

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Account is one customer of a fake vendor. It embeds the server for what all accounts
// share: the lock, the clock, the ids and the webhooks.
type Account struct {
	*Server

	Ordinal int // 1 for the server's first account, 2 for the next, and so on

	// The server's lock guards these fields.
	APIKey        string      // the current API key
	Limiter       Limiter     // the vendor's main rate limit
	Envelopes     []*Envelope // oldest first, templates included
	EnvelopeByID  map[string]*Envelope
	RecipientByID map[string]*Recipient
	spare         []string              // further API keys that work
	keys          map[string]*keyRecord // by Idempotency-Key
	outbox        []*Message

	vendor Vendor
	api    router
}

// AddAccount adds an account with a new API key and no data.
func (s *Server) AddAccount() *Account {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addAccount()
}

func (s *Server) addAccount() *Account {
	a := &Account{
		Server: s, Ordinal: len(s.accounts) + 1, Limiter: s.limiterForNewAccount(),
		EnvelopeByID: map[string]*Envelope{}, RecipientByID: map[string]*Recipient{}, keys: map[string]*keyRecord{},
	}
	a.vendor = s.model.NewVendor(a)
	a.api = newRouter(s.model.BasePath, a.vendor.Routes())
	a.issueKey()
	s.accounts = append(s.accounts, a)
	return a
}

func (s *Server) limiterForNewAccount() Limiter {
	if s.model.LimitByAddress && s.first != nil {
		return s.first.Limiter
	}
	return s.model.NewLimiter(cmp.Or(s.Config.Limit, s.model.Limit), s.Config.Window)
}

// FirstAccount returns the account that the server started with.
func (s *Server) FirstAccount() *Account { return s.first }

// AccountFor returns the account that key was issued to. For an unknown key it returns the first
// account, which decides whether to accept it.
func (s *Server) AccountFor(key string) *Account {
	return cmp.Or(s.byKey[key], s.first)
}

// addressee returns the account that serves a request. One access token can be for several accounts,
// and then the path chooses.
func (s *Server) addressee(raw *http.Request, r *Request) *Account {
	token := s.logins.byAccess[r.APIKey()]
	if token == nil {
		return s.AccountFor(r.APIKey())
	}
	for _, a := range token.accounts {
		if strings.HasPrefix(raw.URL.Path, a.OwnBasePath()+"/") {
			return a
		}
	}
	return token.accounts[0]
}

// ID returns the vendor's id for the account, or "" if the model has none.
func (a *Account) ID() string {
	if a.model.AccountID == nil {
		return ""
	}
	return a.model.AccountID(a.Ordinal)
}

// OwnBasePath is [Server.BasePath] with this account's id in place of the first's.
func (a *Account) OwnBasePath() string {
	return strings.Replace(a.model.BasePath, a.first.ID(), a.ID(), 1)
}

// withUsualPath moves a request from below the account's own base path to below the model's, where the routes are.
func (a *Account) withUsualPath(raw *http.Request, r *Request) *http.Request {
	own := a.OwnBasePath()
	r.toOwnAccount = strings.HasPrefix(raw.URL.Path, own)
	if !r.toOwnAccount || own == a.model.BasePath {
		return raw
	}
	r.Path = strings.TrimPrefix(raw.URL.EscapedPath(), own)
	moved := raw.Clone(raw.Context())
	moved.URL.Path = strings.Replace(raw.URL.Path, own, a.model.BasePath, 1)
	moved.URL.RawPath = strings.Replace(raw.URL.RawPath, own, a.model.BasePath, 1)
	r.PathValue = moved.PathValue
	return moved
}

// ownerOf returns the account that holds the envelope, or the first account if none does.
func (s *Server) ownerOf(envelopeID string) *Account {
	for _, a := range s.accounts {
		if a.EnvelopeByID[envelopeID] != nil {
			return a
		}
	}
	return s.first
}

// Key returns the account's current API key.
func (a *Account) Key() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.APIKey
}

// ExpireKey replaces the account's API keys with a new one, and returns it.
func (a *Account) ExpireKey() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.issueKey()
	a.spare = nil
	return a.APIKey
}

// AddKey gives the account a new API key, and returns it. The earlier keys go on working.
func (a *Account) AddKey() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spare = append(a.spare, a.APIKey)
	a.issueKey()
	return a.APIKey
}

// issueKey gives the account a new API key. The server's first key is Config.Key, and
// later ones add a number to it.
func (a *Account) issueKey() {
	a.APIKey = cmp.Or(a.Config.Key, "key")
	if len(a.byKey) > 0 {
		a.APIKey = fmt.Sprintf("%s-%d", a.APIKey, len(a.byKey)+1)
	}
	a.byKey[a.APIKey] = a
}

// Authenticate returns the reply that refuses the request's API key or access token, or nil.
func (a *Account) Authenticate(r *Request) *Reply {
	key := r.APIKey()
	switch {
	case a.logins.byAccess[key] != nil:
		if r.toOwnAccount && slices.Contains(a.AccountsOf(r), a) {
			return nil
		}
		return a.vendor.RefuseExpiredKey(r)
	case key == a.APIKey, slices.Contains(a.spare, key):
		return nil
	case a.byKey[key] == a:
		return a.vendor.RefuseExpiredKey(r)
	case key != "" && a.Config.Key == "":
		return nil
	}
	return a.RefuseInvalidKey(r)
}

// RefuseInvalidKey returns the vendor's 401 reply.
func (a *Account) RefuseInvalidKey(r *Request) *Reply {
	return a.vendor.Failure(r, http.StatusUnauthorized, "", "Invalid token")
}
