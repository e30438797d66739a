// Package token keeps the current token of one account, and renews it once when a server rejects it.
package token

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	// keepFor is how long a token is used before the source is asked for the current one again.
	keepFor = time.Minute
	// restFor is how long the source is left alone after it has failed, or has given a token that is
	// rejected too. Otherwise every call would ask it in turn.
	restFor = 5 * time.Second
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

// Cache is safe for concurrent use. Only one call asks the source at a time.
type Cache struct {
	source Source
	asking chan struct{} // holds a value while a call asks the source

	mu       sync.Mutex
	token    string
	err      error
	askedAt  time.Time
	rejected bool // the server has refused token
	onTrial  bool // token replaced a rejected one, and has not been accepted yet
}

// NewCache returns a cache that has not asked source yet.
func NewCache(source Source) *Cache { return &Cache{source: source, asking: make(chan struct{}, 1)} }

// Get returns the token to send.
func (c *Cache) Get(ctx context.Context) (string, error) {
	if token, current, err := c.cached(); current {
		return token, err
	}
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	rejected, current, err := c.cached()
	if current { // another call has asked meanwhile
		return rejected, err
	}
	token, err := c.source(ctx, rejected)
	if err == nil {
		token, err = Clean(token)
	} else if ctx.Err() != nil {
		return "", ctx.Err() // the next call may have more time
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.err, c.askedAt = err, time.Now()
	if err == nil {
		c.token, c.rejected, c.onTrial = token, false, rejected != ""
	}
	return token, err
}

// cached returns the source's last answer if that still holds. Otherwise it returns the
// rejected token, if there is one.
func (c *Cache) cached() (token string, current bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.askedAt)
	switch {
	case c.err != nil && age < restFor:
		return "", true, c.err
	case c.rejected:
		return c.token, false, nil
	case c.err == nil && age < keepFor:
		return c.token, true, nil
	}
	return "", false, nil
}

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
