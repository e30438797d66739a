package mockserver

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
)

func (d *docusign) announce(kind string, e *envelope, r *recipient) {
	switch kind {
	case lapsed: // at Docusign the whole envelope expires
		d.expireIfDue(e)
	case bounced:
		d.person(r).bounced = true
	case completed:
		for _, p := range e.recipients {
			if !d.inApp(p) {
				d.notify(p, MailCompletion, "")
			}
		}
	}
	if d.cfg.Webhook == nil {
		return
	}
	events := map[string][]string{
		distributed: {"envelope-sent"}, invited: {"recipient-sent"}, viewed: {"recipient-delivered"}, signed: {"recipient-completed"},
		declined: {"recipient-declined", "envelope-declined"}, bounced: {"recipient-autoresponded"},
		completed: {"envelope-completed"}, cancelled: {"envelope-voided"},
	}
	for _, name := range events[kind] {
		d.queueWebhook(d.webhookBody(name, e, r), d.webhookHeaders)
	}
}

// webhookBody is that of a webhook that was set up to include the recipients and the custom fields.
func (d *docusign) webhookBody(name string, e *envelope, r *recipient) object {
	data := object{"accountId": docusignAccountID, "envelopeId": e.id, "envelopeSummary": d.envelopeForm(e, "recipients,custom_fields")}
	switch {
	case !strings.HasPrefix(name, "recipient-"):
	case d.WebhookGUIDs:
		data["recipientId"] = r.id
	default:
		data["recipientId"] = d.person(r).id
	}
	return object{
		"event": name, "apiVersion": "v2.1", "uri": d.BasePath() + "/envelopes/" + e.id, "retryCount": 0, "configurationId": 1,
		"generatedDateTime": docusignTime(d.now()), "data": data,
	}
}

func (d *docusign) webhookHeaders(body []byte) http.Header {
	mac := hmac.New(sha256.New, []byte(d.cfg.WebhookSecret))
	mac.Write(body)
	header := http.Header{}
	header.Set("X-DocuSign-Signature-1", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	header.Set("X-Authorization-Digest", "HMACSHA256")
	return header
}
