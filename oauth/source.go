package oauth

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/redact"
	"github.com/signpace/signpace/internal/httpx/token"
	"github.com/signpace/signpace/internal/once/fingerprint"
)

// renewAhead is how long before its expiry a token is renewed. A client keeps a token for a minute, so
// this leaves it a few tries.
const renewAhead = 5 * time.Minute

// source gives one client the access tokens of one saved login. It keeps no token of its own, because
// another process may renew the login at any time.
type source struct {
	app     *App
	storage Storage
	account signpace.OAuthAccount

	savePending atomic.Bool // only this process has the latest renewal
}

// renewed is the token source. With a store, the client calls it under the account's lock.
func (s *source) renewed(ctx context.Context, rejected string) (string, error) {
	return s.withLogin(ctx, func(login Login) (string, error) {
		old := login.tokens()
		if old.Access != rejected && !old.expiresWithin(renewAhead) {
			return old.Access, nil
		}
		granted, err := s.app.refresh(ctx, old.Refresh)
		if err != nil && stillGood(old, rejected) && !errors.Is(err, signpace.ErrLoginRevoked) {
			return old.Access, nil
		} else if err != nil {
			return "", err
		}
		s.app.unsaved.put(old.Access, granted)
		s.savePending.Store(true)
		// current loads the login again before it saves, since the customer may have removed or replaced it meanwhile.
		login, err = s.current(ctx)
		return login.tokens().Access, err
	})
}

// saved is the fallback source, which runs without the lock and so never renews.
func (s *source) saved(ctx context.Context, rejected string) (string, error) {
	return s.withLogin(ctx, func(login Login) (string, error) {
		if !stillGood(login.tokens(), rejected) {
			return "", nil
		}
		return login.tokens().Access, nil
	})
}

func stillGood(t tokens, rejected string) bool { return t.Access != rejected && !t.expiresWithin(0) }

// withLogin calls use with the current login, while no other client in this process works on it.
func (s *source) withLogin(ctx context.Context, use func(Login) (string, error)) (accessToken string, err error) {
	defer func() {
		if err != nil && s.savePending.Load() {
			err = fmt.Errorf("%w: %w", token.ErrUnsaved, err)
		}
	}()
	unlock, err := s.app.renewing.Lock(ctx, s.account.ID)
	if err != nil {
		return "", err
	}
	defer unlock()
	login, err := s.current(ctx)
	if err != nil {
		return "", err
	}
	return use(login)
}

// current loads the login. If this process has renewed that login and not saved it yet, current saves it first.
func (s *source) current(ctx context.Context) (Login, error) {
	login, err := s.storage.load(ctx)
	if errors.Is(err, signpace.ErrLoginRevoked) {
		s.savePending.Store(false) // the app has removed the login, and a save would bring it back
	}
	if err != nil {
		return Login{}, err
	}
	if renewal, found := s.app.unsaved.get(login.tokens().Access); found {
		login = login.with(renewal)
		s.savePending.Store(true)
		err = s.storage.Save(ctx, login)
		if err != nil {
			return Login{}, &signpace.Error{Message: "saving the login", Err: redact.Error(err, renewal.Access, renewal.Refresh)}
		}
	}
	s.savePending.Store(false)
	s.app.unsaved.remove(login.tokens().Access)
	if login.Account().ID != s.account.ID || login.Account().BaseURL != s.account.BaseURL {
		return Login{}, token.ErrReplaced
	}
	return login, nil
}

// load tells a login that is gone from storage that has failed, which is worth a retry.
func (s Storage) load(ctx context.Context) (Login, error) {
	login, err := s.Load(ctx)
	switch {
	case errors.Is(err, sql.ErrNoRows), errors.Is(err, signpace.ErrLoginRevoked), err == nil && login.secret == nil:
		return Login{}, &signpace.Error{Kind: signpace.ErrUnauthorized, Message: "no login is saved", Err: signpace.ErrLoginRevoked}
	case err != nil:
		return Login{}, &signpace.Error{Message: "loading the login", Err: err}
	}
	return login, nil
}

// unsavedLogins holds the renewals that are not saved yet, by the access token that each replaces. So a
// renewal is only ever saved over the login that it came from, and not over a later consent.
type unsavedLogins struct {
	mu       sync.Mutex
	renewals map[string]Login // by digest, so that printing an App shows no token
}

func (u *unsavedLogins) put(replaced string, renewal tokens) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.renewals == nil {
		u.renewals = map[string]Login{}
	}
	u.renewals[fingerprint.Digest(replaced)] = Login{}.with(renewal)
}

func (u *unsavedLogins) get(replaced string) (renewal tokens, found bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	login, found := u.renewals[fingerprint.Digest(replaced)]
	return login.tokens(), found
}

func (u *unsavedLogins) remove(saved string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.renewals, func(_ string, login Login) bool { return login.tokens().Access == saved })
}
