package signpace

import (
	"bytes"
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
	// webhookStreamStart is how far into a stream the account's id is looked for.
	webhookStreamStart = 64 << 10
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
	verifier, err := newWebhookVerifier(provider)
	if err != nil {
		return nil, err
	}
	secrets, err = usableSecrets(secrets)
	if err != nil {
		return nil, err
	}
	if int64(len(body)) > verifier.maxBody() {
		return nil, invalid("body", "a webhook may have %d bytes at most", verifier.maxBody())
	}
	return verifier.verify(header, bytes.NewReader(body), secrets)
}

type webhookVerifier struct {
	provider WebhookVerifier
	profile  Profile
}

func newWebhookVerifier(provider Provider) (*webhookVerifier, error) {
	verifier, ok := provider.(WebhookVerifier)
	if !ok {
		return nil, &Error{Kind: errors.ErrUnsupported, Message: "this vendor's webhooks are not known"}
	}
	profile, err := provider.Profile()
	if err != nil {
		return nil, &Error{Kind: ErrInvalidRequest, Field: "provider", Err: err}
	}
	return &webhookVerifier{provider: verifier, profile: profile}, nil
}

// usableSecrets returns each secret as it is given, and trimmed. It fails if there is none, or a blank one.
func usableSecrets(given []string) ([]string, error) {
	if len(given) == 0 || slices.ContainsFunc(given, func(s string) bool { return trimSecret(s) == "" }) {
		return nil, invalid("secrets", "a missing or empty secret would let anyone in")
	}
	var secrets []string
	for _, secret := range given {
		secrets = append(secrets, secret, trimSecret(secret))
	}
	return slices.Compact(secrets), nil
}

// trimSecret drops what a secret gains by being kept in a file: a byte order mark and a line break.
func trimSecret(secret string) string { return strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")) }

func (v *webhookVerifier) maxBody() int64 {
	if _, streams := v.provider.(WebhookStreamVerifier); streams {
		return maxWebhookStream
	}
	return maxWebhookBody
}

// startSize is how much of a body to read before its tenant, and so its secret, is known.
func (v *webhookVerifier) startSize() int64 {
	if _, streams := v.provider.(WebhookStreamVerifier); streams {
		return webhookStreamStart
	}
	return maxWebhookBody
}

// accountID returns the account that a delivery names in start, the first bytes of its body.
func (v *webhookVerifier) accountID(header http.Header, start []byte) string {
	if provider, names := v.provider.(WebhookAccountReader); names {
		return provider.WebhookAccountID(header, start)
	}
	return ""
}

// askProvider hands body to the provider, as a stream if it takes one.
func (v *webhookVerifier) askProvider(header http.Header, body io.Reader, secrets []string) (*WebhookEvent, error) {
	if provider, streams := v.provider.(WebhookStreamVerifier); streams {
		return provider.VerifyWebhookStream(header, body, secrets)
	}
	whole, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	return v.provider.VerifyWebhook(header, whole, secrets)
}

func (v *webhookVerifier) verify(header http.Header, body io.Reader, secrets []string) (*WebhookEvent, error) {
	event, err := v.askProvider(header, body, secrets)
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
