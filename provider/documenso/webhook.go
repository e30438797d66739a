package documenso

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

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
		Event     string  `json:"event"`
		CreatedAt string  `json:"createdAt"` // of this attempt to deliver
		Payload   payload `json:"payload"`
	}]
	if err := json.Unmarshal(body, &delivery); err != nil {
		return nil, wire.BadWebhook(err)
	}
	d := delivery.Value
	external := parseExternalID(d.Payload.ExternalID)
	event := &signpace.WebhookEvent{
		Type: webhookType(d.Event), RawType: d.Event, EnvelopeID: d.Payload.EnvelopeID,
		IdempotencyKey: external.key, Reference: external.reference, Raw: delivery.Raw,
	}
	// The server also reports a deleted draft as cancelled. That draft may be a spare one, and have
	// the key and the reference of an envelope that is out for signing.
	if event.Type == signpace.WebhookCancelled && d.Payload.Status == "DRAFT" {
		event.Type, event.IdempotencyKey, event.Reference = signpace.WebhookUnknown, "", ""
	}
	if event.EnvelopeID == "" && d.Payload.Number != 0 { // an older server
		event.EnvelopeID = documentPrefix + strconv.Itoa(d.Payload.Number)
	}
	if event.EnvelopeID == "" && event.Type != signpace.WebhookUnknown {
		return nil, wire.BadWebhook(errors.New("the payload has neither an envelopeId nor an id"))
	}
	s := d.Payload.subjectOf(event.Type)
	event.ID, event.RecipientIDs, event.At = wire.EventID(event, s.mark), idsOf(s.all), wire.Time(cmp.Or(s.at, d.CreatedAt))
	if len(s.latest) == 1 {
		event.RecipientID = strconv.Itoa(s.latest[0].ID)
	}
	return event, nil
}

// payload is the envelope as it stood when the event was sent. It does not say whom the event is about.
type payload struct {
	Number      int         `json:"id"`
	EnvelopeID  string      `json:"envelopeId"`
	ExternalID  string      `json:"externalId"`
	Status      string      `json:"status"`
	CompletedAt string      `json:"completedAt"`
	Recipients  []recipient `json:"recipients"`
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

// subject is what a payload shows of an event.
type subject struct {
	all    []recipient // everyone in the state that the event reports
	latest []recipient // those of them who may have caused this event
	mark   string      // tells the event from the envelope's others of its type
	at     string
}

func (p payload) subjectOf(kind signpace.WebhookType) (s subject) {
	switch kind {
	case signpace.WebhookViewed:
		s.all = filter(p.Recipients, func(r recipient) bool { return r.ReadStatus == "OPENED" })
		s.latest = s.all
		if len(s.all) > 1 { // whoever has signed opened it earlier
			s.latest = filter(s.all, func(r recipient) bool { return r.SigningStatus == "NOT_SIGNED" })
		}
		s.mark = markOf(s.all)
	case signpace.WebhookSigned:
		s.all = filter(p.Recipients, func(r recipient) bool { return r.SignedAt != "" && r.SigningStatus != "REJECTED" })
		s.at = last(s.all, func(r recipient) string { return r.SignedAt })
		s.latest = filter(s.all, func(r recipient) bool { return r.SignedAt == s.at })
		s.mark = markOf(s.latest)
	case signpace.WebhookDeclined:
		s.all = filter(p.Recipients, func(r recipient) bool { return r.SigningStatus == "REJECTED" })
		s.latest, s.mark, s.at = s.all, markOf(s.all), last(s.all, func(r recipient) string { return r.SignedAt })
	case signpace.WebhookExpired:
		// The server notes lapses one by one in a sweep, and sends the events afterwards.
		const sweep = time.Minute
		s.all = filter(p.Recipients, func(r recipient) bool { return r.SigningStatus == "NOT_SIGNED" && r.LapseNotedAt != "" })
		s.at = last(s.all, func(r recipient) string { return r.LapseNotedAt })
		s.latest = filter(s.all, func(r recipient) bool { return wire.Time(s.at).Sub(wire.Time(r.LapseNotedAt)) < sweep })
		s.mark = markOf(s.latest) + "@" + s.at // a link that was renewed can lapse again
	case signpace.WebhookCompleted, signpace.WebhookCancelled:
		s.at = p.CompletedAt
	}
	return s
}

func filter(recipients []recipient, keep func(recipient) bool) []recipient {
	return slices.DeleteFunc(slices.Clone(recipients), func(r recipient) bool { return !keep(r) })
}

// last compares times as text, which works because the server writes them all alike.
func last(recipients []recipient, at func(recipient) string) (latest string) {
	for _, r := range recipients {
		latest = max(latest, at(r))
	}
	return latest
}

func idsOf(recipients []recipient) []string {
	var ids []string
	for _, r := range recipients {
		ids = append(ids, strconv.Itoa(r.ID))
	}
	slices.Sort(ids)
	return ids
}

func markOf(recipients []recipient) string { return strings.Join(idsOf(recipients), ",") }
