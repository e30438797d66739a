package signpace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// The interfaces in this file are what a Provider may add, one for each operation.

// EnvelopeSender provides [EnvelopeService.Send]. The files and addresses in
// params have been checked.
type EnvelopeSender interface {
	SendEnvelope(ctx context.Context, call *Call, params SendParams) (*Envelope, error)
}

// EnvelopeGetter provides [EnvelopeService.Get] and [EnvelopeService.Wait].
type EnvelopeGetter interface {
	GetEnvelope(ctx context.Context, call *Call, id string) (*Envelope, error)
}

// EnvelopeHistoryGetter provides [EnvelopeService.GetWithHistory], for a vendor that keeps some
// times apart from the envelope.
type EnvelopeHistoryGetter interface {
	GetEnvelopeWithHistory(ctx context.Context, call *Call, id string) (*Envelope, error)
}

// SigningLinkGetter provides [EnvelopeService.SigningLink].
type SigningLinkGetter interface {
	GetSigningLink(ctx context.Context, call *Call, id, recipientID string) (*SigningLink, error)
}

// RecipientCorrector provides [EnvelopeService.Correct]. It must read before it writes, since
// callers may repeat a correction that has already been made.
type RecipientCorrector interface {
	CorrectRecipient(ctx context.Context, call *Call, id string, params CorrectParams) (*Correction, error)
}

// EnvelopeBatchGetter saves [EnvelopeService.GetMany] a request per envelope. It gets at most
// [Profile.BatchSize] ids at a time.
type EnvelopeBatchGetter interface {
	GetEnvelopes(ctx context.Context, call *Call, ids []string) ([]*Envelope, error)
}

// EnvelopeLister provides [EnvelopeService.List]. Pages count from 1.
type EnvelopeLister interface {
	ListEnvelopes(ctx context.Context, call *Call, params ListParams, page int) (Page[Envelope], error)
}

// EnvelopeReminder provides [EnvelopeService.Remind].
type EnvelopeReminder interface {
	RemindEnvelope(ctx context.Context, call *Call, id string) error
}

// EnvelopeResender provides [EnvelopeService.Resend].
type EnvelopeResender interface {
	ResendEnvelope(ctx context.Context, call *Call, id, recipientID string) error
}

// EnvelopeCanceller provides [EnvelopeService.Cancel].
type EnvelopeCanceller interface {
	CancelEnvelope(ctx context.Context, call *Call, id string) error
}

// EnvelopeReasonCanceller provides [EnvelopeService.CancelWithReason]. The reason is not blank.
type EnvelopeReasonCanceller interface {
	CancelEnvelopeWithReason(ctx context.Context, call *Call, id, reason string) error
}

// EnvelopeDeleter provides [EnvelopeService.Delete].
type EnvelopeDeleter interface {
	DeleteEnvelope(ctx context.Context, call *Call, id string) error
}

// EnvelopeDownloader provides [EnvelopeService.Download], which gives an empty fileID,
// and the calls that build on it.
type EnvelopeDownloader interface {
	DownloadEnvelope(ctx context.Context, call *Call, id, fileID string, w io.Writer) error
}

// AuditTrailDownloader provides [EnvelopeService.DownloadAuditTrail].
type AuditTrailDownloader interface {
	DownloadAuditTrail(ctx context.Context, call *Call, id string, w io.Writer) error
}

// QuotaGetter provides [EnvelopeService.Quota].
type QuotaGetter interface {
	GetQuota(ctx context.Context, call *Call) (Quota, error)
}

// ValuesGetter provides [EnvelopeService.Values].
type ValuesGetter interface {
	GetValues(ctx context.Context, call *Call, id string) ([]FieldValue, error)
}

// TemplateCreator provides [TemplateService.Create]. The files and fields in params have been checked.
type TemplateCreator interface {
	CreateTemplate(ctx context.Context, call *Call, params TemplateCreateParams) (*Template, error)
}

// TemplateDeleter provides [TemplateService.Delete].
type TemplateDeleter interface {
	DeleteTemplate(ctx context.Context, call *Call, id string) error
}

// TemplateSender provides [TemplateService.Send].
type TemplateSender interface {
	SendTemplate(ctx context.Context, call *Call, params TemplateSendParams) (*Envelope, error)
}

// TemplateGetter provides [TemplateService.Get].
type TemplateGetter interface {
	GetTemplate(ctx context.Context, call *Call, id string) (*Template, error)
}

// TemplateLister provides [TemplateService.List]. Pages count from 1.
type TemplateLister interface {
	ListTemplates(ctx context.Context, call *Call, params TemplateListParams, page int) (Page[Template], error)
}

// WebhookVerifier provides [VerifyWebhook]. There is at least one secret, and
// none is empty. An error that matches [ErrUnauthorized] means a failed check.
type WebhookVerifier interface {
	VerifyWebhook(header http.Header, body []byte, secrets []string) (*WebhookEvent, error)
}

// WebhookStreamVerifier is a [WebhookVerifier] for a vendor whose deliveries can include documents.
// It checks the whole of body while holding only a bounded part in memory. If that part does not fit,
// its error wraps an [*http.MaxBytesError]. It wraps any error from reading body too.
type WebhookStreamVerifier interface {
	WebhookVerifier
	VerifyWebhookStream(header http.Header, body io.Reader, secrets []string) (*WebhookEvent, error)
}

// WebhookAccountReader is for a vendor whose deliveries name the account that they are for, so that
// [Tenants.NewWebhookHandler] can find the tenant. start is a body that has not been verified, or for a
// [WebhookStreamVerifier] its first 64 KiB. The result is empty if start names no account.
type WebhookAccountReader interface {
	WebhookAccountID(header http.Header, start []byte) string
}

// Page is one page of a provider's list.
type Page[T any] struct {
	Items []*T
	Total int // over all pages; zero if the vendor does not say
	More  bool
}

// operate runs one of the provider's optional operations, on the given ids.
func operate[Operation any](ctx context.Context, c *Client, name string, ids []string, opts []CallOption, run func(context.Context, Operation, *Call) error) error {
	return c.run(ctx, name, opts, func(ctx context.Context, call *Call) error {
		op, ok := c.provider.(Operation)
		if !ok {
			return &Error{Kind: errors.ErrUnsupported, Message: fmt.Sprintf("%s is not known to offer %s", c.profile.Name, name)}
		}
		for _, id := range ids {
			if err := checkID(id); err != nil {
				return err
			}
		}
		call.ids = ids
		return run(ctx, op, call)
	})
}

func checkID(id string) error {
	if id == "" || id == "." || id == ".." { // escaping leaves these, and each changes a path
		return invalid("id", "%q is not an id", id)
	}
	return nil
}
