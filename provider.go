package signpace

import (
	"net/http"
	"time"
)

// A Provider describes one vendor's API. These two methods are enough for
// [Client.Do]. A provider offers typed calls by also implementing [EnvelopeSender]
// and the other interfaces beside it; a call that it lacks fails with
// [errors.ErrUnsupported] before any request.
//
// An operation passes on the errors of its [Call], and may set their EnvelopeID. An error
// that it makes itself must be an [*Error] or wrap one of the Err values. It must refuse
// a parameter that the vendor can't honour.
type Provider interface {
	// Profile fails if the provider was given a bad option.
	Profile() (Profile, error)
	// Classify reads a reply with a status of 400 or more. It gets the first
	// 64 KiB of the body; resp.Body is closed and resp.Request is set.
	Classify(resp *http.Response, body []byte) Verdict
}

// Profile describes a vendor: the limits to assume before the first reply, and the
// facts that its headers don't report.
type Profile struct {
	Name    string
	BaseURL string // empty if users must give one
	// AuthHeader is the header that carries the bare key. If it is empty, the key
	// goes as "Authorization: Bearer".
	AuthHeader string
	// BasicAuth sends an API key as the user name of HTTP Basic authentication, with no
	// password. A token from a [TokenSource] still goes as "Authorization: Bearer".
	BasicAuth bool
	// RequestIDHeader is needed only if the vendor uses neither X-Request-Id nor Request-Id.
	RequestIDHeader string

	// Limit calls are allowed per Window, until a reply's headers report another limit.
	Limit  int
	Window time.Duration
	Refill Refill
	// WorkingLimit says that a Window of over 20 minutes is the vendor's ordinary limit and not a
	// quota. Calls are then paced to it with a reserve, and by default they wait for its reset.
	WorkingLimit bool
	// LimitByAddress says that this limit is for the caller's network address, and so shared by all
	// the tenants' clients. The limits of Routes are always each account's own.
	LimitByAddress bool
	// ExactReset says that a Reset given as a date or an epoch is not rounded.
	ExactReset bool
	// LimitHeaders are needed only for limits that have header names of the vendor's own.
	LimitHeaders []LimitHeaders
	Routes       []Route

	// PollInterval is the least time that the vendor allows between two polls of one envelope.
	PollInterval time.Duration
	// WebhookBodyUnsigned says that a webhook's signature does not cover its body. Its events are
	// then [WebhookUnconfirmed] until a client has read the envelope.
	WebhookBodyUnsigned bool
	// WebhookReply is the text that the vendor requires in the answer to a webhook, if any.
	WebhookReply string

	MaxFileSize int64 // in bytes; zero for no limit
	BatchSize   int   // how many ids an [EnvelopeBatchGetter] takes; zero for any number
	Offers      Offers
	// IdempotencyKeyLifetime is how long the vendor recognises a repeated key, or zero
	// if that is not known.
	IdempotencyKeyLifetime time.Duration
	// RepeatOnlySearches says that the vendor has neither idempotency keys nor drafts. Repeating a
	// send whose outcome is unknown then only searches for its envelope, and never sends it.
	RepeatOnlySearches bool
	// DefaultSlot is the template slot that package bulk gives a row's first signer, if the
	// row names none and the template can't be read. Later signers get the same name with
	// a number, from 2. Empty means "signer".
	DefaultSlot string
}

// Refill is how a vendor's budget comes back.
type Refill int

// The kinds of window.
const (
	RefillUnknown Refill = iota // learnt from the replies
	RefillFixed                 // all at once, when the window ends
	RefillRolling               // each call's token one window after the call
)

// LimitHeaders are the names of the headers that report one limit.
type LimitHeaders struct {
	Bucket                  string // the limit's name in a [RateLimit]; empty for the key's own
	Limit, Remaining, Reset string
	Window                  time.Duration // zero if it is not known
}

// Route says what is special about some requests. Every route that matches applies.
type Route struct {
	// Pattern is an optional method and a path below the base URL, such as
	// "POST /v1/envelopes/{id}/remind". {name} matches one segment, and a final
	// {name...} all the rest.
	Pattern string

	// Bucket names a limit that these requests share, on top of the key's. Limit
	// and Window may be zero if the vendor reveals the limit only by refusing a request.
	Bucket string
	Limit  int
	Window time.Duration
	// Tier says that the plain limit headers of these requests describe Bucket, and not the key's limit.
	Tier bool

	Exempt   bool // the requests spend no token
	Keyed    bool // the vendor honours Idempotency-Key on these writes
	ReadOnly bool // the requests change nothing, whatever their method
}

// Verdict is a provider's reading of an error reply.
type Verdict struct {
	// Kind is one of the package's Err values, or nil to go by the status and the words. Every kind
	// but ErrOutcomeUnknown and ErrIdempotencyInProgress says that nothing ran.
	Kind          error
	Code, Message string
	// Bucket names the route bucket behind a rate limit or a quota, if it is known.
	Bucket string
	// PerID says that the rate limit is on one id, such as an envelope's. The refusal then holds up only
	// the requests that have the same method and id in their path, or only this one if its path has no id.
	PerID bool
	// RetryAfter is how long the refusal lasts, for a reply that has no Retry-After.
	RetryAfter time.Duration
}
