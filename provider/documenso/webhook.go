package documenso

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// VerifyWebhook implements [signpace.WebhookVerifier]. Documenso sends the secret
// itself and signs nothing, so the endpoint must use HTTPS.
func (*provider) VerifyWebhook(header http.Header, body []byte, secrets []string) (*signpace.WebhookEvent, error) {
	got := sha256.Sum256([]byte(header.Get("X-Documenso-Secret"))) // hashed, so that no length shows in the timing
	known := slices.ContainsFunc(secrets, func(secret string) bool {
		want := sha256.Sum256([]byte(secret))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1
	})
	if !known {
		return nil, wire.Forged("X-Documenso-Secret is missing or matches no secret")
	}
	var delivery wire.Kept[struct {
		Event   string `json:"event"`
		Payload struct {
			EnvelopeID string      `json:"envelopeId"`
			ExternalID string      `json:"externalId"`
			Recipients []recipient `json:"recipients"`
		} `json:"payload"`
	}]
	if err := json.Unmarshal(body, &delivery); err != nil {
		return nil, wire.BadWebhook(err)
	}
	d := delivery.Value
	event := &signpace.WebhookEvent{Type: webhookType(d.Event), RawType: d.Event, EnvelopeID: d.Payload.EnvelopeID, Raw: delivery.Raw}
	event.IdempotencyKey, _ = parseExternalID(d.Payload.ExternalID)
	ids := concerned(event.Type, d.Payload.Recipients)
	if len(ids) == 1 {
		event.RecipientID = ids[0]
	}
	who := strings.Join(ids, ",")
	if event.Type == signpace.WebhookExpired { // a link that was renewed can lapse again
		who += "@" + lastLapse(d.Payload.Recipients)
	}
	event.ID = wire.EventID(event, who)
	return event, nil
}

func webhookType(event string) signpace.WebhookType {
	switch event {
	case "DOCUMENT_SENT":
		return signpace.WebhookSent
	case "DOCUMENT_OPENED":
		return signpace.WebhookViewed
	case "DOCUMENT_SIGNED", "DOCUMENT_RECIPIENT_COMPLETED": // both come for each signature
		return signpace.WebhookSigned
	case "DOCUMENT_COMPLETED":
		return signpace.WebhookCompleted
	case "DOCUMENT_REJECTED":
		return signpace.WebhookDeclined
	case "RECIPIENT_EXPIRED":
		return signpace.WebhookExpired
	case "DOCUMENT_CANCELLED":
		return signpace.WebhookCancelled
	}
	return signpace.WebhookUnknown
}

// concerned returns the recipients whom an event may be about. The body names none:
// it is the envelope as it stood.
func concerned(kind signpace.WebhookType, recipients []recipient) []string {
	var lastSigned string
	for _, r := range recipients {
		lastSigned = max(lastSigned, r.SignedAt)
	}
	lapsed := lastLapse(recipients)
	var ids []string
	for _, r := range recipients {
		if kind == signpace.WebhookSigned && r.SignedAt != "" && r.SignedAt == lastSigned ||
			kind == signpace.WebhookDeclined && r.SigningStatus == "REJECTED" ||
			kind == signpace.WebhookViewed && r.ReadStatus == "OPENED" ||
			kind == signpace.WebhookExpired && r.SigningStatus == "NOT_SIGNED" && r.LapseNotedAt == lapsed {
			ids = append(ids, strconv.Itoa(r.ID))
		}
	}
	slices.Sort(ids)
	return ids
}

// lastLapse returns when the server last noted that a link had lapsed. It does so
// recipient by recipient, with an event for each.
func lastLapse(recipients []recipient) (last string) {
	for _, r := range recipients {
		last = max(last, r.LapseNotedAt)
	}
	return last
}
