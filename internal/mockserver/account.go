package mockserver

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// Account is one customer of a fake vendor. It embeds the server for what all accounts
// share: the lock, the clock, the ids and the webhooks.
type Account struct {
	*Server
	vendor vendor
	api    router

	// Server.mu guards the rest.
	key     string   // the current API key
	spare   []string // further API keys that work
	limiter Limiter
	keys    map[string]*keyRecord // by Idempotency-Key
	store
}

// AddAccount adds an account with a new API key and no data.
func (s *Server) AddAccount() *Account {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &Account{Server: s, limiter: s.limiterForNewAccount(), keys: map[string]*keyRecord{}, store: newStore()}
	a.vendor = s.model.newVendor(a)
	a.api = newRouter(s.model.basePath, a.vendor.routes())
	a.issueKey()
	s.accounts = append(s.accounts, a)
	return a
}

func (s *Server) limiterForNewAccount() Limiter {
	if s.model.limitByAddress && s.first != nil {
		return s.first.limiter
	}
	return s.model.newLimiter(cmp.Or(s.cfg.Limit, s.model.limit), s.cfg.Window)
}

// FirstAccount returns the account that the server started with.
func (s *Server) FirstAccount() *Account { return s.first }

// accountFor returns the account that key was issued to. For an unknown key it returns
// the first account, which decides whether to accept it.
func (s *Server) accountFor(key string) *Account {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.byKey[key], s.first)
}

// ownerOf returns the account that holds the envelope, or the first account if none does.
func (s *Server) ownerOf(envelopeID string) *Account {
	for _, a := range s.accounts {
		if a.byID[envelopeID] != nil {
			return a
		}
	}
	return s.first
}

// Key returns the account's current API key.
func (a *Account) Key() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.key
}

// ExpireKey replaces the account's API keys with a new one, and returns it.
func (a *Account) ExpireKey() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.issueKey()
	a.spare = nil
	return a.key
}

// AddKey gives the account a new API key, and returns it. The earlier keys go on working.
func (a *Account) AddKey() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spare = append(a.spare, a.key)
	a.issueKey()
	return a.key
}

// issueKey gives the account a new API key. The server's first key is Config.Key, and
// later ones add a number to it.
func (a *Account) issueKey() {
	a.key = cmp.Or(a.cfg.Key, "key")
	if len(a.byKey) > 0 {
		a.key = fmt.Sprintf("%s-%d", a.key, len(a.byKey)+1)
	}
	a.byKey[a.key] = a
}

// authenticate returns the reply that refuses the request's API key, or nil.
func (a *Account) authenticate(r *request) *reply {
	key := r.apiKey()
	switch {
	case key == a.key, slices.Contains(a.spare, key):
		return nil
	case a.byKey[key] == a:
		return a.vendor.expiredKey(r)
	case key != "" && a.cfg.Key == "":
		return nil
	}
	return a.invalidKey(r)
}

func (a *Account) invalidKey(r *request) *reply {
	return a.vendor.failure(r, http.StatusUnauthorized, "", "Invalid token")
}
