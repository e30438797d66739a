package signpace

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/signpace/signpace/internal/httpx/token"
)

// ErrLoginRevoked is a customer's login that can't be renewed, so they must connect their account
// again. It comes with [ErrUnauthorized]. A [TokenSource] of your own may wrap it too.
var ErrLoginRevoked = token.ErrRevoked

// A TokenSource returns the current access token. A client asks it about once a minute, and waits
// for one answer at a time. With [WithStore], one process at a time asks for an account's token. So a
// source whose refresh token works only once should read its saved tokens each time that it is asked.
//
// After a 401 the client asks once more, however many calls met it, and passes the token that
// was rejected. The source should then return another. Otherwise rejected is empty.
//
// While the source fails or is slow, calls go on with the last token until the vendor rejects it,
// unless the error matches [ErrLoginRevoked]. [NextStep] retries a call whose source failed with a
// network error. To have it retry after another fault, return an [*Error] that has no Kind.
//
// The source runs on its own goroutine, and a panic in it counts as a failure. ctx has the values
// of the call that asked, and ends after a minute. The client then stops waiting, and may ask again.
type TokenSource func(ctx context.Context, rejected string) (string, error)

// WithTokenSource makes a [Client] use tokens that expire. Pass an empty API key with it. If the
// client has no good token and source fails, the call fails with [ErrUnauthorized], and its
// request is not sent.
func WithTokenSource(source TokenSource) Option {
	return func(c *config) error {
		if source == nil {
			return errors.New("WithTokenSource: the source is nil")
		}
		c.tokens = source
		return nil
	}
}

// WithFallbackTokenSource gives a [Client] a source to ask when it can't get the lock for the one in
// [WithTokenSource], as when the store is down. Several processes may ask it at once, so it must not
// spend a refresh token. If it has no token it returns an empty one, and the client waits for the lock.
//
// If your source has no refresh token that works only once, pass the same source to both options.
func WithFallbackTokenSource(source TokenSource) Option {
	return func(c *config) error {
		if source == nil {
			return errors.New("WithFallbackTokenSource: the source is nil")
		}
		c.fallbackTokens = source
		return nil
	}
}

// FromOAuth2 adapts an oauth2.TokenSource, without this package linking golang.org/x/oauth2.
// Such a source renews a token when it expires, but can't be told that one was rejected.
func FromOAuth2[Token interface{ SetAuthHeader(*http.Request) }](source interface{ Token() (Token, error) }) TokenSource {
	var worked atomic.Bool
	return func(context.Context, string) (string, error) {
		t, err := source.Token()
		if refusal, ok := token.RefusalIn(err); ok && refusal.Passing(worked.Load()) {
			return "", &Error{Err: err}
		} else if err != nil {
			return "", err
		}
		worked.Store(true)
		req := &http.Request{Header: http.Header{}, URL: &url.URL{}}
		t.SetAuthHeader(req)
		_, accessToken, _ := strings.Cut(req.Header.Get("Authorization"), " ")
		return accessToken, nil
	}
}

// WithAccount names the account whose budget a [Client] uses. By default the API key names it.
// A name lets the budget outlast a token, and lets several keys share one. For a [Transport],
// see [ForAccount].
func WithAccount(name string) Option {
	return func(c *config) error {
		if name == "" {
			return errors.New("WithAccount: the name is empty")
		}
		c.account = name
		return nil
	}
}

// AccountDigest returns a value that you can store, to find out later whether a client is for the
// same account. That matters because a vendor knows an idempotency key only within one account.
//
// It is a salted hash of the base URL's path and of the name given to [WithAccount], or else of the
// API key, which it does not reveal. So a rotated key has another digest unless the account is
// named, as does each new client that has a token source and no name. It is the same in every release.
func (c *Client) AccountDigest(salt string) string {
	mac := hmac.New(sha256.New, []byte(salt))
	mac.Write([]byte(c.base.Path + "\x00" + cmp.Or(c.accountName, c.credential().token, c.id.String())))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// credential is what a Client adds to each attempt. The zero value is none.
type credential struct {
	header, prefix string
	token          string       // the API key, or the attempt's token
	tokens         *token.Cache // nil for an API key
	basic          bool         // token goes as the user name of HTTP Basic authentication
}

// onWire is the token as the header has it.
func (c credential) onWire() string {
	if c.basic {
		return base64.StdEncoding.EncodeToString([]byte(c.token + ":"))
	}
	return c.token
}

// secrets is what an error must not show.
func (c credential) secrets() []string { return []string{c.onWire(), c.token} }

// newCredential checks the key. For a token source, call withTokens next, once the account is known.
func newCredential(profile Profile, apiKey string, source TokenSource) (credential, error) {
	c := credential{header: "Authorization", prefix: "Bearer "}
	if profile.AuthHeader != "" {
		c = credential{header: http.CanonicalHeaderKey(profile.AuthHeader)}
	}
	if source != nil {
		if apiKey != "" {
			return c, errors.New("pass an API key or WithTokenSource, not both")
		}
		return c, nil
	}
	if profile.BasicAuth {
		c = credential{header: "Authorization", prefix: "Basic ", basic: true}
	}
	var err error
	c.token, err = token.Clean(apiKey)
	return c, err
}

// withTokens adds the cache for source, unless that is nil.
func (c credential) withTokens(source, fallback TokenSource, lock token.Lock) credential {
	if source != nil {
		c.tokens = token.NewCache(source, fallback, lock)
	}
	return c
}

// authorize is the layer that gets the attempt's token. It lies below pacing, so that a token
// can't expire while the call waits for its turn.
func authorize(next layer) layer {
	return func(ctx context.Context, req request) result {
		tokens := req.credential.tokens
		if tokens == nil || req.credential.header == "" {
			return next(ctx, req)
		}
		current, err := tokens.Get(ctx)
		if err != nil && ctx.Err() != nil {
			return result{err: &Error{Err: ctx.Err()}}
		} else if err != nil {
			return result{err: &Error{Kind: ErrUnauthorized, Message: "the token source failed", Err: err}}
		}
		req.credential.token = current
		res := next(ctx, req)
		if res.err == nil {
			tokens.Accept(current)
		} else if errors.Is(res.err.Kind, ErrUnauthorized) && res.answer.status != http.StatusForbidden {
			res.newToken = tokens.Reject(current)
		}
		return res
	}
}
