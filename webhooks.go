package signpace

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
)

const maxWebhookBody = 1 << 20

// WebhookType says what a webhook reports, in the same words for every vendor.
type WebhookType string

// The webhook types. Later releases may add some.
const (
	WebhookSent      WebhookType = "sent"
	WebhookViewed    WebhookType = "viewed"
	WebhookSigned    WebhookType = "signed"    // by one recipient
	WebhookCompleted WebhookType = "completed" // by all: the signed PDF is ready
	WebhookDeclined  WebhookType = "declined"
	WebhookExpired   WebhookType = "expired"
	WebhookCancelled WebhookType = "cancelled"
	WebhookUnknown   WebhookType = "unknown" // see RawType
)

// WebhookEvent is a verified webhook. Vendors deliver events out of order, and
// some more than once.
type WebhookEvent struct {
	// ID is the same for every delivery of one event. Store it to drop repeats.
	ID          string
	Type        WebhookType
	RawType     string
	EnvelopeID  string
	RecipientID string // if the event is about one recipient and shows which
	// IdempotencyKey is the key that the envelope was sent with, where the vendor stores it.
	IdempotencyKey string
	Raw            json.RawMessage // the body, which may hold signing links
}

// LogValue keeps signing links out of logs.
func (e WebhookEvent) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", e.ID), slog.String("type", string(e.Type)))
}

// VerifyWebhook checks a delivery against each of secrets, so that an old and a
// new one can overlap, and returns its event. body must be the bytes as received,
// 1 MiB at most. A delivery that fails the check gives [ErrUnauthorized].
func VerifyWebhook(provider Provider, header http.Header, body []byte, secrets ...string) (*WebhookEvent, error) {
	verifier, err := webhookVerifier(provider, secrets)
	if err != nil {
		return nil, err
	}
	if len(body) > maxWebhookBody {
		return nil, invalid("body", "a webhook may have %d bytes at most", maxWebhookBody)
	}
	event, err := verifier.VerifyWebhook(header, body, secrets)
	if err != nil {
		return nil, asError(err)
	}
	return event, nil
}

func webhookVerifier(provider Provider, secrets []string) (WebhookVerifier, error) {
	verifier, ok := provider.(WebhookVerifier)
	if !ok {
		return nil, &Error{Kind: errors.ErrUnsupported, Message: "this vendor's webhooks are not known"}
	}
	if len(secrets) == 0 || slices.Contains(secrets, "") {
		return nil, invalid("secrets", "a missing or empty secret would let anyone in")
	}
	return verifier, nil
}

// NewWebhookHandler returns a handler that verifies deliveries as [VerifyWebhook]
// does and passes their events to handle. It answers 401 to a failed check, and 500
// if handle returns an error, so that the vendor delivers the event again.
func NewWebhookHandler(provider Provider, handle func(context.Context, *WebhookEvent) error, secrets ...string) (http.Handler, error) {
	verifier, err := webhookVerifier(provider, secrets)
	if err != nil {
		return nil, err
	}
	if handle == nil {
		return nil, invalid("handle", "the function is nil")
	}
	return &webhookHandler{verifier: verifier, handle: handle, secrets: slices.Clone(secrets)}, nil
}

type webhookHandler struct {
	verifier WebhookVerifier
	handle   func(context.Context, *WebhookEvent) error
	secrets  []string
}

func (h *webhookHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status := h.serve(w, r); status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
	}
}

func (h *webhookHandler) serve(w http.ResponseWriter, r *http.Request) int {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhookBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge
	} else if err != nil {
		return http.StatusBadRequest
	}
	event, err := h.verifier.VerifyWebhook(r.Header, body, h.secrets)
	switch {
	case errors.Is(err, ErrUnauthorized):
		return http.StatusUnauthorized
	case err != nil:
		return http.StatusBadRequest
	case h.handle(r.Context(), event) != nil:
		return http.StatusInternalServerError
	}
	return http.StatusOK
}
