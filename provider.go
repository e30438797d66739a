package signpace

import (
	"context"
	"io"
	"net/http"
	"time"
)

// A Provider describes one vendor's API. These two methods are enough for
// [Client.Do]. A provider offers typed calls by also implementing [EnvelopeSender]
// and the other interfaces beside it; a call that it lacks fails with
// [errors.ErrUnsupported] before any request.
type Provider interface {
	// Profile fails if the provider was given a bad option.
	Profile() (Profile, error)
	// Classify reads a reply with a status of 400 or more. It gets the first
	// 64 KiB of the body; resp.Body is closed and resp.Request is set.
	Classify(resp *http.Response, body []byte) Verdict
}

// Profile holds a vendor's starting values, and what its headers can't say.
type Profile struct {
	Name    string
	BaseURL string // empty if users must give one
	// AuthHeader is the header that carries the bare key. If it is empty, the key
	// goes as "Authorization: Bearer".
	AuthHeader string

	// Limit calls are allowed per Window, until headers say otherwise.
	Limit  int
	Window time.Duration
	Refill Refill
	// ExactReset says that a Reset given as a date or an epoch is not rounded.
	ExactReset bool
	// Headers name the limits that are reported under names of the vendor's own.
	Headers []LimitHeaders
	Routes  []Route

	MaxFileSize int64 // in bytes; zero for no limit
	// KeyLifetime is how long a repeated key can be trusted to be recognised.
	// Zero means for ever.
	KeyLifetime time.Duration
}

// Refill is how a vendor's budget comes back.
type Refill int

// The kinds of window.
const (
	RefillUnknown Refill = iota
	RefillFixed          // all at once, when the window ends
	RefillRolling        // each call's token one window after the call
)

// LimitHeaders are the names of the headers that report one limit.
type LimitHeaders struct {
	Bucket                  string
	Limit, Remaining, Reset string
	Window                  time.Duration
}

// Route says what is special about some requests. Every route that matches applies.
type Route struct {
	// Pattern is an optional method and a path below the base URL, such as
	// "POST /v1/envelopes/{id}/remind". {name} matches one segment, and a final
	// {name...} all the rest.
	Pattern string

	// Bucket names a limit that these requests share, on top of the key's. Limit
	// and Window may be zero for one that shows only when it refuses.
	Bucket string
	Limit  int
	Window time.Duration

	Exempt   bool // the requests spend no token
	Keyed    bool // the vendor honours Idempotency-Key on these writes
	ReadOnly bool // the requests change nothing, whatever their method
}

// Verdict is a provider's reading of an error reply.
type Verdict struct {
	// Kind is one of the package's Err values, or nil to go by the status. A kind
	// says that a 5xx was a refusal, so that nothing ran.
	Kind          error
	Code, Message string
	// Bucket names the route bucket behind a rate limit or a quota, if it is known.
	Bucket string
}

// EnvelopeSender provides [EnvelopeService.Send]. The files and addresses in
// params have been checked.
type EnvelopeSender interface {
	SendEnvelope(ctx context.Context, call *Call, params SendParams) (*Envelope, error)
}

// EnvelopeGetter provides [EnvelopeService.Get] and [EnvelopeService.Wait].
type EnvelopeGetter interface {
	GetEnvelope(ctx context.Context, call *Call, id string) (*Envelope, error)
}

// EnvelopeBatchGetter saves [EnvelopeService.GetMany] a request per envelope.
type EnvelopeBatchGetter interface {
	GetEnvelopes(ctx context.Context, call *Call, ids []string) ([]*Envelope, error)
}

// EnvelopeLister provides [EnvelopeService.List]. Pages count from 1.
type EnvelopeLister interface {
	ListEnvelopes(ctx context.Context, call *Call, params ListParams, page int) (Page[Envelope], error)
}

// EnvelopeReminder provides [EnvelopeService.Remind] and [EnvelopeService.Resend].
type EnvelopeReminder interface {
	RemindEnvelope(ctx context.Context, call *Call, id string) error
	ResendEnvelope(ctx context.Context, call *Call, id, recipientID string) error
}

// EnvelopeCanceller provides [EnvelopeService.Cancel].
type EnvelopeCanceller interface {
	CancelEnvelope(ctx context.Context, call *Call, id string) error
}

// EnvelopeDeleter provides [EnvelopeService.Delete].
type EnvelopeDeleter interface {
	DeleteEnvelope(ctx context.Context, call *Call, id string) error
}

// EnvelopeDownloader provides the downloads. An empty fileID asks for the only file.
type EnvelopeDownloader interface {
	DownloadSigned(ctx context.Context, call *Call, id, fileID string, w io.Writer) error
	DownloadAuditTrail(ctx context.Context, call *Call, id string, w io.Writer) error
}

// TemplateSender provides [TemplateService.Send].
type TemplateSender interface {
	SendTemplate(ctx context.Context, call *Call, params TemplateParams) (*Envelope, error)
}

// TemplateReader provides [TemplateService.Get] and [TemplateService.List].
type TemplateReader interface {
	GetTemplate(ctx context.Context, call *Call, id string) (*Template, error)
	ListTemplates(ctx context.Context, call *Call, params TemplateListParams, page int) (Page[Template], error)
}

// WebhookVerifier provides [VerifyWebhook]. There is at least one secret, and
// none is empty. An error that wraps [ErrUnauthorized] means a failed check.
type WebhookVerifier interface {
	VerifyWebhook(header http.Header, body []byte, secrets []string) (*WebhookEvent, error)
}

// Page is one page of a provider's list.
type Page[T any] struct {
	Items []*T
	Total int // over all pages; zero if the vendor does not say
	More  bool
}
