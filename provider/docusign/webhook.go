package docusign

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

type delivery struct {
	Event       string `json:"event"`
	GeneratedAt string `json:"generatedDateTime"`
	Data        struct {
		EnvelopeID  string   `json:"envelopeId"`
		RecipientID string   `json:"recipientId"`
		Summary     envelope `json:"envelopeSummary"` // only if the webhook was set up to include it
	} `json:"data"`
}

// VerifyWebhook implements [signpace.WebhookVerifier]. If a delivery has no summary of the envelope,
// its event has no key or reference, and an expiry looks like a cancellation.
func (p *provider) VerifyWebhook(header http.Header, body []byte, secrets []string) (*signpace.WebhookEvent, error) {
	return p.VerifyWebhookStream(header, bytes.NewReader(body), secrets)
}

// VerifyWebhookStream implements [signpace.WebhookStreamVerifier], since Connect can be set up to include the PDFs.
func (*provider) VerifyWebhookStream(header http.Header, stream io.Reader, secrets []string) (*signpace.WebhookEvent, error) {
	body, err := readSigned(header, stream, secrets)
	if err != nil {
		return nil, err
	}
	var kept wire.Kept[delivery]
	if err := json.Unmarshal(body, &kept); err != nil {
		return nil, wire.BadWebhook(fmt.Errorf("set the webhook's format to JSON (restv2.1): %w", err))
	}
	d := &kept.Value
	m := d.Data.Summary.CustomFields.marks()
	event := &signpace.WebhookEvent{
		Type: d.kind(), RawType: d.Event, EnvelopeID: d.Data.EnvelopeID, RecipientID: d.Data.RecipientID,
		At: wire.Time(d.GeneratedAt), IdempotencyKey: m.key, Reference: m.reference, Raw: kept.Raw,
	}
	if event.EnvelopeID == "" && event.Type != signpace.WebhookUnknown {
		return nil, wire.BadWebhook(errors.New("the data has no envelopeId"))
	}
	r := d.recipient()
	if r != nil {
		event.RecipientID = r.ID
	}
	// The time is left out where possible, since it may change when Docusign delivers again.
	who := event.RecipientID
	switch {
	case event.Type == signpace.WebhookDeclined: // reported for both the recipient and the envelope
		who = ""
	case event.Type == signpace.WebhookBounced && r != nil: // a corrected address can bounce too
		who += "@" + guid(r.Email)
	case event.Type == signpace.WebhookBounced, event.Type == signpace.WebhookUnknown:
		who += "@" + d.GeneratedAt
	}
	event.ID = wire.EventID(event, who)
	return event, nil
}

// WebhookAccountID implements [signpace.WebhookAccountReader]. start may end in the middle of a document.
func (*provider) WebhookAccountID(_ http.Header, start []byte) string {
	return wire.StringAt(bytes.NewReader(start), "data", "accountId")
}

// readSigned returns the body, abridged, if a signature in header matches all of its bytes.
func readSigned(header http.Header, stream io.Reader, secrets []string) ([]byte, error) {
	signatures := signaturesIn(header)
	if len(signatures) == 0 {
		return nil, wire.Forged("X-DocuSign-Signature-1 is missing")
	}
	var macs []hash.Hash
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, []byte(secret))
		macs = append(macs, mac)
		stream = io.TeeReader(stream, mac)
	}
	body, err := readAbridged(stream)
	if err != nil {
		return nil, wire.BadWebhook(err)
	}
	for _, mac := range macs {
		want := base64.StdEncoding.AppendEncode(nil, mac.Sum(nil))
		if slices.ContainsFunc(signatures, func(got string) bool { return hmac.Equal([]byte(got), want) }) {
			return body, nil
		}
	}
	return nil, wire.Forged("X-DocuSign-Signature-1 matches no secret")
}

// signaturesIn returns every signature, since there is a header for each secret of the account.
func signaturesIn(header http.Header) []string {
	var signatures []string
	for name, values := range header {
		if strings.HasPrefix(strings.ToLower(name), "x-docusign-signature-") && len(values) > 0 {
			signatures = append(signatures, values[0])
		}
	}
	return signatures
}

// recipient returns the one whom the event is about, or nil if the delivery does not show them.
func (d *delivery) recipient() *recipient {
	all := d.Data.Summary.Recipients
	for i, r := range all {
		if d.Event == "envelope-declined" && strings.EqualFold(r.Status, "declined") {
			return &all[i]
		}
	}
	return all.find(d.Data.RecipientID)
}

func (d *delivery) kind() signpace.WebhookType {
	switch d.Event {
	case "envelope-sent":
		return signpace.WebhookSent
	case "recipient-delivered":
		return signpace.WebhookViewed
	case "recipient-completed":
		if r := d.recipient(); r == nil || r.signs() {
			return signpace.WebhookSigned
		}
	case "envelope-completed":
		return signpace.WebhookCompleted
	case "envelope-declined", "recipient-declined":
		return signpace.WebhookDeclined
	case "recipient-autoresponded":
		return signpace.WebhookBounced
	case "envelope-voided":
		if d.Data.Summary.VoidedReason == expiredReason {
			return signpace.WebhookExpired
		}
		return signpace.WebhookCancelled
	}
	return signpace.WebhookUnknown
}
