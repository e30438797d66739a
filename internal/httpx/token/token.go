// Package token keeps the current token of one account, and renews it once when a server rejects it.
// With a store, one process at a time asks for the account's token.
package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/signpace/signpace/internal/httpx/redact"
)

const (
	// keepFor is how long a token is used before the source is asked for the current one again.
	keepFor = time.Minute
	// restFor is how long the source is left alone after it has failed, or has given a token that is
	// rejected too. Otherwise every call would ask it in turn.
	restFor = 5 * time.Second
	// timeout is how long the source has for one token, and how long a request waits for the lock.
	timeout = time.Minute
	// patience is how long calls wait for a newer token before they go on with the last one.
	patience = 2 * time.Second
	// fallBackAfter is how long a request waits for the lock before it asks the fallback source.
	fallBackAfter = time.Second
	// keepSavingFor is how long a source that has an unsaved token is asked again without any call.
	keepSavingFor = 24 * time.Hour
)

var (
	// ErrMalformed is a token that can't go into a header.
	ErrMalformed = errors.New("the API key or token is empty or holds a control character")
	// ErrRevoked from a source means that the last token must not be used either.
	ErrRevoked = errors.New("the login is revoked or has expired, and the customer must connect again")
	// ErrReplaced from a source means that too, but the customer has connected another account.
	ErrReplaced = errors.New("the saved login is now for another account; make a new client")
	// ErrUnsaved from a source means that only its memory has the current refresh token. Another
	// process would send the spent one, so the cache keeps the lock and asks the source again.
	ErrUnsaved = errors.New("the renewed login is not saved yet")

	errNoAnswer = fmt.Errorf("no token within %s: %w", timeout, context.DeadlineExceeded)
)

// Clean trims a token, as one that was read from a file needs, and checks it.
func Clean(token string) (string, error) {
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return "", ErrMalformed
	}
	return token, nil
}

// Source returns the current token. rejected is empty, or a token that the server has just refused.
type Source = func(ctx context.Context, rejected string) (string, error)

// Cache is safe for concurrent use. It waits for one request to the source at a time.
type Cache struct {
	source   Source
	fallback Source // asked without the lock; may be nil
	lock     Lock

	mu       sync.Mutex
	pending  *request // nil unless the source is being asked
	token    string
	err      error
	askedAt  time.Time
	rejected bool     // the server has refused token, or the source has withdrawn it
	onTrial  bool     // token replaced a rejected one, and has not been accepted yet
	unsaved  *request // the first that ended with ErrUnsaved, until the source has saved its token
}

// request is one attempt to get a token.
type request struct {
	rejected string
	holder   string // its name in the lock
	started  time.Time
	answered chan struct{}
}

// NewCache returns a cache that has not asked source yet. If the cache can't get the lock, it asks
// fallback, which may be nil, and which returns an empty token if it has none.
func NewCache(source, fallback Source, lock Lock) *Cache {
	return &Cache{source: source, fallback: fallback, lock: lock}
}

// Get returns the token to send. It returns when ctx ends, even if the source does not.
func (c *Cache) Get(ctx context.Context) (string, error) {
	for {
		token, pending, err := c.lookUp(ctx)
		if pending == nil {
			return token, err
		}
		var impatient <-chan time.Time
		if token != "" {
			impatient = time.After(patience - time.Since(pending.started))
		}
		select {
		case <-pending.answered:
		case <-impatient:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// lookUp returns the token or the error to go on with. If the caller should first wait for a
// request, it returns that too, with the last token if that is still good.
func (c *Cache) lookUp(ctx context.Context) (string, *request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	good := c.token
	if c.rejected {
		good = ""
	}
	age := time.Since(c.askedAt)
	switch {
	case c.err != nil && age < restFor && good == "":
		return "", nil, c.err
	case c.err != nil && age < restFor, c.err == nil && good != "" && age < keepFor:
		return good, nil, nil
	case c.pending == nil:
		c.pending = c.newRequest()
		go c.ask(context.WithoutCancel(ctx), c.pending)
	}
	if good != "" && time.Since(c.pending.started) >= patience {
		return good, nil, nil
	}
	return good, c.pending, nil
}

func (c *Cache) newRequest() *request {
	r := &request{holder: rand.Text(), started: time.Now(), answered: make(chan struct{})}
	if c.rejected {
		r.rejected = c.token
	}
	if c.unsaved != nil {
		r.holder = c.unsaved.holder // which still has the lock
	}
	return r
}

// ask outlasts the call that started it. Otherwise calls with short deadlines would never get a
// token from a slow source, and a cancelled refresh could lose a refresh token that works only once.
func (c *Cache) ask(ctx context.Context, r *request) {
	token, err := "", errors.New("it did not return")
	defer func() {
		if cause := recover(); cause != nil { // no caller could recover it on this goroutine
			err = fmt.Errorf("it panicked: %v", cause)
		}
		if err == nil {
			token, err = Clean(token)
		}
		stillUnsaved := c.noteUnsaved(r, err)
		if !stillUnsaved {
			c.lock.release(ctx, r.holder, lease)
		}
		c.answer(r, token, err)
		if stillUnsaved {
			time.AfterFunc(restFor, func() { _, _, _ = c.lookUp(ctx) })
		}
	}()
	token, err = c.fetch(ctx, r)
}

// fetch gets a token from the source under the lock, or else from the fallback.
func (c *Cache) fetch(ctx context.Context, r *request) (string, error) {
	err := c.lock.acquire(ctx, r.holder, fallBackAfter)
	if err != nil && c.fallback != nil {
		token, err := c.call(ctx, c.fallback, r)
		if token != "" || err != nil {
			return token, err
		}
	}
	if err != nil {
		err = c.lock.acquire(ctx, r.holder, timeout)
	}
	if err != nil {
		return "", err
	}
	return c.call(ctx, c.source, r)
}

// call runs a source. If that ignores its deadline, r fails on time, so that the next call can
// ask again. The lock stays held until the source returns or the lease ends.
func (c *Cache) call(ctx context.Context, source Source, r *request) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	giveUp := time.AfterFunc(timeout, func() { c.answer(r, "", errNoAnswer) })
	defer giveUp.Stop()
	return source(ctx, r.rejected)
}

// noteUnsaved reports whether the source still has a token to save after r ended with err.
func (c *Cache) noteUnsaved(r *request, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, ErrUnsaved):
		c.unsaved = cmp.Or(c.unsaved, r)
	case !errors.Is(err, ErrNoLock): // without the lock the source was not asked, so nothing has changed
		c.unsaved = nil
	}
	if c.unsaved != nil && time.Since(c.unsaved.started) >= keepSavingFor {
		c.unsaved = nil
	}
	return c.unsaved != nil
}

// answer records how r ended, unless r has been given up.
func (c *Cache) answer(r *request, token string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending != r {
		return
	}
	close(r.answered)
	c.pending, c.err, c.askedAt = nil, nil, time.Now()
	if err != nil {
		c.err = sourceError{redact.Error(err, c.token).Error(), err}
		c.rejected = c.rejected || errors.Is(err, ErrRevoked) || errors.Is(err, ErrReplaced)
		return
	}
	// If the token was rejected during this request, the source has yet to be told.
	untold := c.rejected && r.rejected == "" && token == c.token
	c.token, c.rejected, c.onTrial = token, untold, r.rejected != ""
}

// sourceError is a source's error, with the last token and any query string taken out of its text.
type sourceError struct {
	text  string
	cause error
}

func (e sourceError) Error() string { return e.text }
func (e sourceError) Unwrap() error { return e.cause }

// Accept records that the server took token.
func (c *Cache) Accept(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onTrial = c.onTrial && token != c.token
}

// Reject records that the server refused token. It reports whether Get may now return another.
func (c *Cache) Reject(token string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if token != c.token {
		return true // it has been replaced already
	}
	c.rejected = !c.onTrial || c.err != nil || time.Since(c.askedAt) >= restFor
	return c.rejected
}
