package signpace

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpace/signpace/internal/pace/decide"
)

// An Option configures a [Client] or a [Transport]. A later one replaces an earlier one of its
// kind unless it says otherwise, and nil does nothing.
type Option func(*config) error

type config struct {
	baseURL       string
	account       string
	tokens        TokenSource
	httpClient    *http.Client
	policy        RetryPolicy
	maxWaitChosen bool
	observer      observer
	classifier    func(*http.Response, []byte) ReplyClass

	fallbackTokens TokenSource

	reserve       float64
	reserveChosen bool
	ceiling       rate.Limit
	routes        []Route
	store         Store
}

func newConfig(opts []Option) (config, error) {
	cfg := config{reserve: decide.DefaultReserve, policy: RetryPolicy{}.withDefaults()}
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(&cfg); err != nil {
			return config{}, fmt.Errorf("signpace: %w", err)
		}
	}
	return cfg, nil
}

// tenantsOwn reports whether c has only the settings that a tenant can have of its own.
func (c config) tenantsOwn() bool {
	defaults, _ := newConfig(nil)
	c.baseURL, c.account, c.tokens, c.fallbackTokens = "", "", nil, nil
	return reflect.DeepEqual(c, defaults)
}

// WithBaseURL points a [Client] at another server, such as a self-hosted one.
func WithBaseURL(url string) Option {
	return func(c *config) error {
		if url == "" {
			return errors.New("WithBaseURL: the URL is empty")
		}
		c.baseURL = url
		return nil
	}
}

// WithHTTPClient makes a [Client] send through hc, which it does not modify.
// hc.Timeout bounds each attempt, one minute if it is zero. It starts when the
// attempt leaves, so the time spent waiting for the budget does not count.
func WithHTTPClient(hc *http.Client) Option {
	return func(c *config) error {
		if hc == nil || hc.Timeout < 0 {
			return errors.New("WithHTTPClient: the client is nil or its Timeout is negative")
		}
		c.httpClient = hc
		return nil
	}
}

// WithRetryPolicy replaces the default [RetryPolicy].
func WithRetryPolicy(p RetryPolicy) Option {
	return func(c *config) error {
		c.policy, c.maxWaitChosen = p.withDefaults(), p.MaxWait != 0
		return c.policy.validate()
	}
}

// A CallOption configures one call. Nil does nothing.
type CallOption func(*callConfig) error

type callConfig struct {
	key       string
	keyGiven  bool
	replyTo   *Reply
	header    http.Header
	checkOnly bool // stop at the first request
	journal   *Journal
	checks    []writeCheck
}

const maxKeyLength = 200 // leaves room for what providers add within the vendors' 255

// WithIdempotencyKey names the call, so that repeating it, even from another
// process or after a crash, does not repeat its effect. Without this option a
// call makes a key of its own, which covers only its own retries.
//
// A key is 1 to 200 printable ASCII characters, with no space at either end. A
// write that the vendor can't de-duplicate fails with [errors.ErrUnsupported].
func WithIdempotencyKey(key string) CallOption {
	return func(c *callConfig) error {
		unprintable := strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
		if key == "" || len(key) > maxKeyLength || unprintable || key != strings.TrimSpace(key) {
			return invalid("IdempotencyKey", "must be 1 to %d printable ASCII characters, with no space at either end", maxKeyLength)
		}
		c.key, c.keyGiven = key, true
		return nil
	}
}

// Reply describes how a call went. See [WithReply].
type Reply struct {
	// From the call's last reply.
	StatusCode int
	Header     http.Header
	RequestID  string
	RateLimits []RateLimit

	Requests       int           // all that the call made, retries included
	Waited         time.Duration // for the pacer, not counting backoff
	IdempotencyKey string
}

// WithReply fills *reply when the call returns, whether or not it succeeded. A
// list or a wait fills it anew for each page or poll.
func WithReply(reply *Reply) CallOption {
	return func(c *callConfig) error {
		c.replyTo = reply
		return nil
	}
}

func checkOnly(c *callConfig) error {
	c.checkOnly = true
	return nil
}
