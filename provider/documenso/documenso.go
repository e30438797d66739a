// Package documenso is the provider for Documenso's API v2, hosted or self-hosted.
// A base URL ends in /api/v2.
//
// Documenso ignores idempotency keys, so a send is made safe in steps: it makes a
// draft whose externalId holds the key, and distributes only what it knows to be a
// draft. docs/exactly-once.md gives the steps and their limits.
package documenso

import (
	"errors"
	"time"

	"github.com/signpace/signpace"
)

// The organisation's limits show only when they refuse, and each stops one class of calls.
const (
	callsBucket     = "organisation"
	documentsBucket = "documents"
	emailsBucket    = "emails"
)

// Provider describes Documenso. Its methods are for package signpace to call.
type Provider struct {
	settle      time.Duration
	maxFileSize int64
}

var _ interface {
	signpace.Provider
	signpace.EnvelopeSender
	signpace.EnvelopeGetter
	signpace.EnvelopeBatchGetter
	signpace.EnvelopeLister
	signpace.EnvelopeReminder
	signpace.EnvelopeCanceller
	signpace.EnvelopeDeleter
	signpace.EnvelopeDownloader
	signpace.TemplateSender
	signpace.TemplateReader
	signpace.WebhookVerifier
} = (*Provider)(nil)

// An Option configures the provider.
type Option func(*Provider)

// WithSettleTime sets how long the server may take to finish a request whose reply
// was lost: 10 seconds by default. A send waits that long before it looks at what
// became of a distribute. A server that takes longer can mail a signer twice.
func WithSettleTime(d time.Duration) Option { return func(p *Provider) { p.settle = d } }

// WithMaxFileSize gives the upload limit, in bytes, of a server that does not have
// the default of 50,000,000.
func WithMaxFileSize(bytes int64) Option { return func(p *Provider) { p.maxFileSize = bytes } }

// New returns the provider, to pass to [signpace.New].
func New(opts ...Option) *Provider {
	p := &Provider{settle: 10 * time.Second, maxFileSize: 50_000_000}
	for _, opt := range opts {
		opt(p)
	}
	return p
}

// Profile implements [signpace.Provider].
func (p *Provider) Profile() (signpace.Profile, error) {
	if p.settle <= 0 || p.maxFileSize <= 0 {
		return signpace.Profile{}, errors.New("documenso: the settle time and the file size must be above zero; see documenso.New")
	}
	return signpace.Profile{
		Name:       "documenso",
		BaseURL:    "https://app.documenso.com/api/v2",
		Limit:      100, // older servers; newer ones say 1000 in their first reply
		Window:     time.Minute,
		Refill:     signpace.RefillFixed,
		ExactReset: true,
		Routes: []signpace.Route{
			{Pattern: "/{path...}", Bucket: callsBucket},
			{Pattern: "POST /envelope/create", Bucket: documentsBucket},
			{Pattern: "POST /envelope/use", Bucket: documentsBucket},
			{Pattern: "POST /envelope/duplicate", Bucket: documentsBucket},
			{Pattern: "POST /envelope/redistribute", Bucket: emailsBucket},
			{Pattern: "POST /envelope/get-many", ReadOnly: true},
		},
		MaxFileSize: p.maxFileSize,
	}, nil
}
