// Package token keeps the current token of one account, and renews it once when a server rejects it.
package token

import (
	"context"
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
	// timeout is how long the source has for one token.
	timeout = time.Minute
)

// ErrMalformed is a token that can't go into a header.
var ErrMalformed = errors.New("the API key or token is empty or holds a control character")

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

// Cache is safe for concurrent use. It makes one request to the source at a time.
type Cache struct {
	source Source

	mu       sync.Mutex
	pending  *request // nil unless the source is being asked
	token    string
	err      error
	askedAt  time.Time
	rejected bool // the server has refused token
	onTrial  bool // token replaced a rejected one, and has not been accepted yet
}

// request is one call of the source.
type request struct {
	answered chan struct{}
	deadline time.Time
}

// NewCache returns a cache that has not asked source yet.
func NewCache(source Source) *Cache { return &Cache{source: source} }

// Get returns the token to send. It returns when ctx ends, even if the source does not.
func (c *Cache) Get(ctx context.Context) (string, error) {
	for {
		token, pending, err := c.lookUp(ctx)
		if pending == nil {
			return token, err
		}
		select {
		case <-pending.answered:
		case <-time.After(time.Until(pending.deadline)):
			return "", errNoAnswer
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

var errNoAnswer = fmt.Errorf("no token within %s: %w", timeout, context.DeadlineExceeded)

// lookUp returns the source's last answer if that still holds, or else the request to wait for.
func (c *Cache) lookUp(ctx context.Context) (string, *request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.askedAt)
	switch {
	case c.err != nil && age < restFor:
		return "", nil, c.err
	case c.err == nil && !c.rejected && age < keepFor:
		return c.token, nil, nil
	case c.pending == nil:
		rejected := ""
		if c.rejected {
			rejected = c.token
		}
		c.pending = &request{answered: make(chan struct{}), deadline: time.Now().Add(timeout)}
		go c.ask(ctx, c.pending, rejected)
	}
	return "", c.pending, nil
}

// ask outlasts the call that started it. Otherwise calls with short deadlines would never get a
// token from a slow source, and a cancelled refresh could lose a refresh token that works only once.
func (c *Cache) ask(ctx context.Context, r *request, rejected string) {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), r.deadline)
	defer cancel()
	token, err := "", errors.New("it did not return")
	defer func() {
		if cause := recover(); cause != nil { // no caller could recover it on this goroutine
			err = fmt.Errorf("it panicked: %v", cause)
		}
		c.record(token, rejected, err)
		close(r.answered)
	}()
	token, err = c.source(ctx, rejected)
	if err == nil {
		token, err = Clean(token)
	}
}

func (c *Cache) record(token, rejected string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending, c.err, c.askedAt = nil, nil, time.Now()
	if err != nil {
		c.err = sourceError{redact.Error(err, c.token).Error(), err}
		return
	}
	// If the token was rejected during this request, the source has yet to be told.
	untold := c.rejected && rejected == "" && token == c.token
	c.token, c.rejected, c.onTrial = token, untold, rejected != ""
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
	c.rejected = !c.onTrial || time.Since(c.askedAt) >= restFor
	return c.rejected
}
