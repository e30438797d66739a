package docusign

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

func (d *mock) Announce(kind string, e *mockserver.Envelope, r *mockserver.Recipient) {
	switch kind {
	case mockserver.EventExpired: // at Docusign the whole envelope expires
		d.expireIfDue(e)
	case mockserver.EventBounced:
		d.person(r).bounced = true
	case mockserver.EventCompleted:
		for _, p := range e.Recipients {
			if !d.inApp(p) {
				d.Notify(p, mockserver.MailCompletion, "")
			}
		}
	}
	if d.Config.Webhook == nil {
		return
	}
	events := map[string][]string{
		mockserver.EventDistributed: {"envelope-sent"},
		mockserver.EventInvited:     {"recipient-sent"},
		mockserver.EventViewed:      {"recipient-delivered"},
		mockserver.Signed:           {"recipient-completed"},
		mockserver.Declined:         {"recipient-declined", "envelope-declined"}, mockserver.EventBounced: {"recipient-autoresponded"},
		mockserver.EventCompleted: {"envelope-completed"}, mockserver.Cancelled: {"envelope-voided"},
	}
	for _, name := range events[kind] {
		d.QueueJSONWebhook(d.webhookBody(name, e, r), d.webhookHeaders)
	}
}

// webhookBody builds the body for a webhook that is configured to include recipients and custom
// fields.
func (d *mock) webhookBody(name string, e *mockserver.Envelope, r *mockserver.Recipient) mockserver.Object {
	data := mockserver.Object{"accountId": d.ID(), "envelopeId": e.ID, "envelopeSummary": d.envelopeForm(e, "recipients,custom_fields")}
	switch {
	case !strings.HasPrefix(name, "recipient-"):
	case d.WebhookGUIDs:
		data["recipientId"] = r.ID
	default:
		data["recipientId"] = d.person(r).id
	}
	return mockserver.Object{
		"event": name, "apiVersion": "v2.1", "uri": d.OwnBasePath() + "/envelopes/" + e.ID, "retryCount": 0, "configurationId": 1,
		"generatedDateTime": formatTime(d.Now()), "data": data,
	}
}

func (d *mock) webhookHeaders(body []byte) http.Header {
	mac := hmac.New(sha256.New, []byte(d.Config.WebhookSecret))
	mac.Write(body)
	header := http.Header{}
	header.Set("X-DocuSign-Signature-1", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	header.Set("X-Authorization-Digest", "HMACSHA256")
	return header
}
