// Package docusign is the provider for Docusign's eSignature REST API v2.1. It has no default
// base URL, because each account has its own: {base_uri}/restapi/v2.1/accounts/{account id}.
//
// Docusign has no idempotency keys, so a send is made safe in steps: it creates a draft that carries
// the key, searches for the key, and sends its draft only if there is no other. The key and the
// parameters that Docusign has no field for are kept in hidden custom fields, whose names start
// with "signpace_". Don't change or remove those.
//
// Docusign allows one read of an envelope in 15 minutes, and an app that reads more often can fail
// its review. Wait keeps to that rule, but Get reads whenever it is called.
//
// A template's slots are its role names. Webhooks must be in the JSON format, with an HMAC
// signature, and should include the recipients and the custom fields.
package docusign

import (
	"errors"
	"math"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/memo"
	"github.com/signpace/signpace/provider/internal/once"
)

const (
	hourlyBucket    = "key" // the limit of the plain headers
	burstBucket     = "burst"
	envelopesBucket = "envelopes" // the plan's allowance

	burstWindow = 30 * time.Second
	maxFileSize = 32 << 20
)

type provider struct {
	settle    time.Duration
	leases    once.Leases
	templates memo.Templates[template]
	ended     memo.Table[progress] // by envelope id
}

var _ interface {
	signpace.EnvelopeSender
	signpace.EnvelopeGetter
	signpace.EnvelopeBatchGetter
	signpace.SigningLinkGetter
	signpace.RecipientCorrector
	signpace.EnvelopeLister
	signpace.EnvelopeReminder
	signpace.EnvelopeResender
	signpace.EnvelopeCanceller
	signpace.EnvelopeReasonCanceller
	signpace.EnvelopeDeleter
	signpace.EnvelopeDownloader
	signpace.AuditTrailDownloader
	signpace.ValuesGetter
	signpace.TemplateCreator
	signpace.TemplateDeleter
	signpace.TemplateSender
	signpace.TemplateGetter
	signpace.TemplateLister
	signpace.WebhookStreamVerifier
	signpace.WebhookAccountReader
} = (*provider)(nil)

// An Option configures the provider.
type Option func(*provider)

// WithSettleTime sets how long Docusign may take to finish a request whose reply was lost: 30 seconds
// by default. A send or a correction waits that long before it reads what became of the request. If
// Docusign takes longer, a signer can be mailed twice. Processes that share keys must use the same time.
func WithSettleTime(d time.Duration) Option { return func(p *provider) { p.settle = d } }

// New returns the provider, to pass to [signpace.New].
func New(opts ...Option) signpace.Provider {
	p := &provider{settle: 30 * time.Second}
	p.templates.MaxAge = 30 * time.Second
	for _, opt := range opts {
		if opt != nil {
			opt(p)
		}
	}
	return p
}

func (p *provider) Profile() (signpace.Profile, error) {
	if p.settle <= 0 {
		return signpace.Profile{}, errors.New("docusign: the settle time must be above zero; see docusign.New")
	}
	return signpace.Profile{
		Name:            "docusign",
		RequestIDHeader: "X-DocuSign-TraceToken",
		Limit:           3000,
		Window:          time.Hour,
		Refill:          signpace.RefillFixed,
		WorkingLimit:    true,
		LimitHeaders: []signpace.LimitHeaders{
			{Bucket: burstBucket, Limit: "X-BurstLimit-Limit", Remaining: "X-BurstLimit-Remaining", Window: burstWindow},
		},
		Routes: []signpace.Route{
			// Declared, so that a refusal can name the burst limit before any header has shown it.
			{Pattern: "/{path...}", Bucket: burstBucket, Window: burstWindow},
			{Pattern: "POST /envelopes", Bucket: envelopesBucket},
			{Pattern: "POST /envelopes/{id}/views/recipient", ReadOnly: true},
		},
		PollInterval:           15 * time.Minute,
		MaxFileSize:            maxFileSize,
		BatchSize:              idsPerRequest,
		IdempotencyKeyLifetime: math.MaxInt64, // as long as the envelope
		Offers: signpace.Offers{
			InApp: true, ReturnURL: true, Reference: true, Reminders: true, ChangedSince: true, Word: true,
			Forms: true, Approvers: true, Viewers: true, NamedCC: true, AccessCode: true, CodeBySMS: true, TemplateOrder: true,
		},
	}, nil
}
