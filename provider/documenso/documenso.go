// Package documenso is the provider for Documenso's API v2, hosted or self-hosted.
// A base URL ends in /api/v2.
//
// Documenso ignores idempotency keys, so a send is made safe in steps: it makes a
// draft whose externalId holds the key, and distributes it only if a search shows no
// other. docs/exactly-once.md gives the steps and their limits.
//
// A template's slots are the names of its placeholder recipients. Lists cover the root
// folder, unless Extra has a folderId. Webhooks carry the secret itself and no
// signature, so their endpoint must use HTTPS.
package documenso

import (
	"errors"
	"math"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/memo"
	"github.com/signpace/signpace/provider/internal/once"
)

// The organisation's limits show only when they refuse, and each stops one class of calls.
const (
	callsBucket     = "organisation"
	documentsBucket = "documents"
	emailsBucket    = "emails"
)

func classRoutes() []signpace.Route {
	return []signpace.Route{
		{Pattern: "POST /envelope/create", Bucket: documentsBucket},
		{Pattern: "POST /envelope/use", Bucket: documentsBucket},
		{Pattern: "POST /envelope/duplicate", Bucket: documentsBucket},
		{Pattern: "POST /envelope/redistribute", Bucket: emailsBucket},
	}
}

type provider struct {
	settle      time.Duration
	maxFileSize int64

	leases    once.Leases
	templates memo.Templates[envelope]
	// untagged has the digests of files in which the server has found no tags.
	untagged memo.Table[bool]
}

var _ interface {
	signpace.EnvelopeSender
	signpace.EnvelopeGetter
	signpace.EnvelopeBatchGetter
	signpace.EnvelopeHistoryGetter
	signpace.SigningLinkGetter
	signpace.RecipientCorrector
	signpace.EnvelopeReasonCanceller
	signpace.EnvelopeLister
	signpace.EnvelopeReminder
	signpace.EnvelopeResender
	signpace.EnvelopeCanceller
	signpace.EnvelopeDeleter
	signpace.EnvelopeDownloader
	signpace.AuditTrailDownloader
	signpace.ValuesGetter
	signpace.TemplateCreator
	signpace.TemplateDeleter
	signpace.TemplateSender
	signpace.TemplateGetter
	signpace.TemplateLister
	signpace.WebhookVerifier
} = (*provider)(nil)

// An Option configures the provider.
type Option func(*provider)

// WithSettleTime sets how long the server may take to finish a request whose reply
// was lost: 10 seconds by default. A send waits that long before it looks at what
// became of a distribute. A server that takes longer can mail a signer twice.
// Processes that share keys must use the same time.
func WithSettleTime(d time.Duration) Option { return func(p *provider) { p.settle = d } }

// WithMaxFileSize gives the upload limit, in bytes, of a server that does not have
// the default of 50,000,000.
func WithMaxFileSize(bytes int64) Option { return func(p *provider) { p.maxFileSize = bytes } }

// New returns the provider, to pass to [signpace.New].
func New(opts ...Option) signpace.Provider {
	p := &provider{settle: 10 * time.Second, maxFileSize: 50_000_000}
	p.templates.MaxAge = 30 * time.Second
	for _, opt := range opts {
		if opt != nil {
			opt(p)
		}
	}
	return p
}

func (p *provider) Profile() (signpace.Profile, error) {
	if p.settle <= 0 || p.maxFileSize <= 0 {
		return signpace.Profile{}, errors.New("documenso: the settle time and the file size must be above zero; see documenso.New")
	}
	return signpace.Profile{
		Name:           "documenso",
		BaseURL:        "https://app.documenso.com/api/v2",
		Limit:          100, // older servers; newer ones say 1000 in their first reply
		Window:         time.Minute,
		Refill:         signpace.RefillFixed,
		ExactReset:     true,
		LimitByAddress: true,
		BatchSize:      idsPerRequest,
		Offers: signpace.Offers{
			InApp: true, ReturnURL: true, Reference: true, RevokeLink: true, Reminders: true,
			Forms: true, Approvers: true, Viewers: true, NamedCC: true, CodeByMail: true, TemplateOrder: true,
		},
		Routes: append([]signpace.Route{
			{Pattern: "/{path...}", Bucket: callsBucket},
			{Pattern: "POST /envelope/get-many", ReadOnly: true},
		}, classRoutes()...),
		MaxFileSize:            p.maxFileSize,
		IdempotencyKeyLifetime: math.MaxInt64, // as long as the envelope
	}, nil
}
