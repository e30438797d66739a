package signpace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	maxWebhookBody = 1 << 20
	// maxWebhookStream has room for the largest envelope's documents, as base64.
	maxWebhookStream = 512 << 20
)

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
	WebhookBounced   WebhookType = "bounced" // an invitation did not reach its address
	WebhookUnknown   WebhookType = "unknown" // see RawType
	// WebhookUnconfirmed is a hint that an envelope may have changed. It comes from a vendor whose
	// signature does not cover the body, so anyone who has seen one delivery could have written it.
	// Use [Client.NewWebhookHandler] or [Client.ConfirmWebhook] to get the real type.
	WebhookUnconfirmed WebhookType = "unconfirmed"
)

// WebhookEvent is a verified webhook. Vendors deliver events out of order, and
// some more than once.
type WebhookEvent struct {
	// ID is the same for every delivery of one event. Store it to drop repeats.
	ID      string
	Type    WebhookType
	RawType string
	// ClaimedType is what a [WebhookUnconfirmed] event says that it is. Don't act on it.
	ClaimedType WebhookType
	EnvelopeID  string
	RecipientID string // if the event is about one recipient and shows which
	// RecipientIDs has everyone whom the delivery shows to have viewed, signed, declined or lapsed,
	// as Type says. Act on these: some vendors report what happens together in one event.
	RecipientIDs []string
	At           time.Time // when it happened, or else when the vendor sent the event
	// IdempotencyKey and Reference are those that the envelope was sent with, where the vendor stores them.
	IdempotencyKey, Reference string
	// Raw is the body, which may hold signing links. If that is over 1 MiB, its documents and other long strings are empty.
	Raw json.RawMessage
}

// LogValue keeps signing links out of logs.
func (e WebhookEvent) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", e.ID), slog.String("type", string(e.Type)))
}

// VerifyWebhook checks a delivery against each of secrets, so that an old and a
// new one can overlap, and returns its event. body must be the bytes as received,
// 1 MiB at most, or 512 MiB from a vendor that can include documents. A delivery that
// fails the check gives [ErrUnauthorized].
//
// Pass the event to [Client.ConfirmWebhook], since it may be [WebhookUnconfirmed]. Answer the
// delivery with [Profile.WebhookReply].
func VerifyWebhook(provider Provider, header http.Header, body []byte, secrets ...string) (*WebhookEvent, error) {
	verifier, err := newWebhookVerifier(provider, secrets)
	if err != nil {
		return nil, err
	}
	if int64(len(body)) > verifier.maxBody() {
		return nil, invalid("body", "a webhook may have %d bytes at most", verifier.maxBody())
	}
	return verifier.verify(header, bytes.NewReader(body))
}

type webhookVerifier struct {
	provider WebhookVerifier
	profile  Profile
	secrets  []string
}

func newWebhookVerifier(provider Provider, secrets []string) (*webhookVerifier, error) {
	verifier, ok := provider.(WebhookVerifier)
	if !ok {
		return nil, &Error{Kind: errors.ErrUnsupported, Message: "this vendor's webhooks are not known"}
	}
	if len(secrets) == 0 || slices.ContainsFunc(secrets, func(s string) bool { return trimSecret(s) == "" }) {
		return nil, invalid("secrets", "a missing or empty secret would let anyone in")
	}
	profile, err := provider.Profile()
	if err != nil {
		return nil, &Error{Kind: ErrInvalidRequest, Field: "provider", Err: err}
	}
	v := &webhookVerifier{provider: verifier, profile: profile}
	for _, secret := range secrets {
		v.secrets = append(v.secrets, slices.Compact([]string{secret, trimSecret(secret)})...)
	}
	return v, nil
}

// trimSecret drops what a secret gains by being kept in a file: a byte order mark and a line break.
func trimSecret(secret string) string { return strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")) }

func (v *webhookVerifier) maxBody() int64 {
	if _, streams := v.provider.(WebhookStreamVerifier); streams {
		return maxWebhookStream
	}
	return maxWebhookBody
}

// askProvider hands body to the provider, as a stream if it takes one.
func (v *webhookVerifier) askProvider(header http.Header, body io.Reader) (*WebhookEvent, error) {
	if provider, streams := v.provider.(WebhookStreamVerifier); streams {
		return provider.VerifyWebhookStream(header, body, v.secrets)
	}
	whole, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	return v.provider.VerifyWebhook(header, whole, v.secrets)
}

func (v *webhookVerifier) verify(header http.Header, body io.Reader) (*WebhookEvent, error) {
	event, err := v.askProvider(header, body)
	if err != nil {
		return nil, asError(err)
	}
	if v.profile.WebhookBodyUnsigned {
		return event.asHint(), nil
	}
	if event.RecipientIDs == nil && event.RecipientID != "" {
		event.RecipientIDs = []string{event.RecipientID}
	}
	return event, nil
}

// NewWebhookHandler returns a handler that verifies deliveries as [VerifyWebhook]
// does and passes their events to handle. It answers 401 to a failed check, and 500
// if handle returns an error, so that the vendor delivers the event again.
//
// It makes no request, so some vendors' events stay [WebhookUnconfirmed]. Prefer
// [Client.NewWebhookHandler], which gives the same events on every vendor.
func NewWebhookHandler(provider Provider, handle func(context.Context, *WebhookEvent) error, secrets ...string) (http.Handler, error) {
	verifier, err := newWebhookVerifier(provider, secrets)
	if err != nil {
		return nil, err
	}
	if handle == nil {
		return nil, invalid("handle", "the function is nil")
	}
	return &webhookHandler{verifier: verifier, handle: handle}, nil
}

type webhookHandler struct {
	verifier *webhookVerifier
	handle   func(context.Context, *WebhookEvent) error
}

func (h *webhookHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status := h.serve(w, r); status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
	} else if reply := h.verifier.profile.WebhookReply; reply != "" {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, reply) // the vendor delivers the event again if this is lost
	}
}

func (h *webhookHandler) serve(w http.ResponseWriter, r *http.Request) int {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed
	}
	event, err := h.verifier.verify(r.Header, http.MaxBytesReader(w, r.Body, h.verifier.maxBody()))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrUnauthorized):
		return http.StatusUnauthorized
	case err != nil:
		return http.StatusBadRequest
	case h.handle(r.Context(), event) != nil:
		return http.StatusInternalServerError
	}
	return http.StatusOK
}
