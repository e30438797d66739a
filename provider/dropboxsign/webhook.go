package dropboxsign

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

type delivery struct {
	Event struct {
		Time     json.Number `json:"event_time"` // in a string
		Type     string      `json:"event_type"`
		Hash     string      `json:"event_hash"`
		Metadata struct {
			SignatureID string `json:"related_signature_id"`
		} `json:"event_metadata"`
	} `json:"event"`
	Request signatureRequest `json:"signature_request"`
}

// VerifyWebhook implements [signpace.WebhookVerifier]. The hash covers only the event's time and
// type. An old event is accepted, because the vendor retries for more than a day.
func (*provider) VerifyWebhook(header http.Header, body []byte, secrets []string) (*signpace.WebhookEvent, error) {
	var kept wire.Kept[delivery]
	if json.Unmarshal(formField(header, body, "json"), &kept) != nil {
		return nil, wire.Forged(`the body is not a multipart form with an event in its field "json"`)
	}
	d := kept.Value
	if !slices.ContainsFunc(secrets, d.hashedWith) {
		return nil, wire.Forged("event_hash matches no secret; the secret is the account's primary API key")
	}
	m := readMark(d.Request.Metadata)
	seconds, _ := d.Event.Time.Int64() // zero if it is no whole number
	event := &signpace.WebhookEvent{
		Type: d.webhookType(), RawType: d.Event.Type, EnvelopeID: d.Request.ID, RecipientID: d.Event.Metadata.SignatureID,
		At: unix(seconds), IdempotencyKey: m.key, Reference: m.reference, Raw: kept.Raw,
	}
	// A retry may have a new time, so the time is in the id only where nothing else tells events apart.
	who := event.RecipientID
	if event.Type == signpace.WebhookUnknown {
		who += "@" + d.Event.Time.String()
	}
	event.ID = wire.EventID(event, who)
	return event, nil
}

// WebhookAccountID implements [signpace.WebhookAccountReader].
func (*provider) WebhookAccountID(header http.Header, start []byte) string {
	return wire.StringAt(bytes.NewReader(formField(header, start, "json")), "event", "event_metadata", "reported_for_account_id")
}

// formField returns nil if body is no multipart form, or lacks the field.
func formField(header http.Header, body []byte, name string) []byte {
	_, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	form := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	for {
		part, err := form.NextPart()
		if err != nil {
			return nil
		}
		if part.FormName() == name {
			value, _ := io.ReadAll(part) // a value that is cut short is not valid JSON
			return value
		}
	}
}

func (d delivery) hashedWith(secret string) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(d.Event.Time.String() + d.Event.Type))
	return hmac.Equal([]byte(d.Event.Hash), hex.AppendEncode(nil, mac.Sum(nil)))
}

func (d delivery) webhookType() signpace.WebhookType {
	switch d.Event.Type {
	case "signature_request_sent":
		return signpace.WebhookSent
	case "signature_request_viewed":
		return signpace.WebhookViewed
	case "signature_request_signed":
		return signpace.WebhookSigned
	case "signature_request_downloadable": // all_signed comes before the PDF is ready
		if d.Request.IsComplete {
			return signpace.WebhookCompleted
		}
	case "signature_request_declined":
		return signpace.WebhookDeclined
	case "signature_request_expired":
		return signpace.WebhookExpired
	case "signature_request_canceled":
		return signpace.WebhookCancelled
	case "signature_request_email_bounce":
		return signpace.WebhookBounced
	}
	return signpace.WebhookUnknown
}
