// Package dropboxsign is the provider for Dropbox Sign's API v3, formerly HelloSign. It follows
// the vendor's API description and documentation, and has not been run against the live service.
//
// One request creates an envelope and mails its signers, and the vendor has no idempotency keys.
// So a send that may have arrived is never repeated. The provider searches for its envelope, and
// without a match the outcome stays unknown. A key of your own needs [signpace.WithStore] or
// package bulk, because only their record can prevent a second mail.
//
// The vendor merges an envelope's files into one PDF, whose last pages are the audit trail. A
// template's slots are its signer roles and then its CC roles. Signers may decline, unless Extra
// sets allow_decline to false.
//
// A webhook's secret is the account's primary API key. Its hash does not cover the body, so use
// [signpace.Client.NewWebhookHandler], which confirms each event by reading its envelope.
package dropboxsign

import (
	"errors"
	"math"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/memo"
)

type provider struct {
	settle   time.Duration
	clientID string
	testMode bool

	templates    memo.Templates[template]
	accountNames memo.Table[string]
	accountReads memo.Reads
}

var _ interface {
	signpace.EnvelopeSender
	signpace.EnvelopeGetter
	signpace.SigningLinkGetter
	signpace.RecipientCorrector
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
	signpace.WebhookAccountReader
} = (*provider)(nil)

// An Option configures the provider.
type Option func(*provider)

// WithTestMode makes every send a test: free, watermarked and not binding. Signers are still
// mailed, and the vendor allows only 10 such sends a minute.
func WithTestMode() Option { return func(p *provider) { p.testMode = true } }

// WithClientID names the API app that every send belongs to, which then gets the envelope's
// webhooks. [signpace.SendParams.InApp] needs it.
func WithClientID(id string) Option { return func(p *provider) { p.clientID = id } }

// WithSettleTime sets how long the vendor may take to finish work in the background: a minute by
// default. A send whose reply was lost searches that long for its envelope, a correction waits
// that long before it is repeated, and a download or a new template waits that long to be prepared.
func WithSettleTime(d time.Duration) Option { return func(p *provider) { p.settle = d } }

// New returns the provider, to pass to [signpace.New].
func New(opts ...Option) signpace.Provider {
	p := &provider{settle: time.Minute}
	p.templates.MaxAge = 5 * time.Second // over two turns of the sends' tier, so a busy job seldom reads twice for a send
	for _, opt := range opts {
		if opt != nil {
			opt(p)
		}
	}
	return p
}

func (p *provider) Profile() (signpace.Profile, error) {
	if p.settle <= 0 {
		return signpace.Profile{}, errors.New("dropboxsign: the settle time must be above zero; see dropboxsign.WithSettleTime")
	}
	name := "dropboxsign"
	if p.testMode {
		name += " in test mode" // so that a rehearsal's bulk journal can't pass for the real job's
	}
	return signpace.Profile{
		Name:                   name,
		BaseURL:                "https://api.hellosign.com/v3",
		BasicAuth:              true,
		Limit:                  100,
		Window:                 time.Minute,
		Routes:                 p.routes(),
		WebhookBodyUnsigned:    true,
		WebhookReply:           "Hello API Event Received",
		Offers:                 signpace.Offers{InApp: true, ReturnURL: true, Reference: true, Word: true, Forms: true, NamedCC: true, AccessCode: true, CodeBySMS: true},
		IdempotencyKeyLifetime: math.MaxInt64, // as long as the envelope
		RepeatOnlySearches:     true,
	}, nil
}
