package dropboxsign

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"mime/multipart"
	"net/http"
	"strconv"

	"github.com/signpace/signpace/internal/mockserver"
)

func (d *mock) Announce(kind string, e *mockserver.Envelope, r *mockserver.Recipient) {
	sr := d.requests[e.ID]
	if sr == nil { // from AddEnvelope, which this vendor's API does not show
		return
	}
	switch kind {
	case mockserver.EventDistributed:
		d.queueEvent("signature_request_sent", sr, nil)
	case mockserver.EventViewed, mockserver.Signed, mockserver.Declined:
		d.queueEvent("signature_request_"+kind, sr, r)
	case mockserver.EventBounced:
		sr.bounced[r] = true
		d.queueEvent("signature_request_email_bounce", sr, r)
	case mockserver.Cancelled:
		d.queueEvent("signature_request_canceled", sr, nil)
	case mockserver.EventExpired:
		d.lapse(sr)
	case mockserver.EventCompleted:
		d.complete(sr)
	}
}

// lapse ends every signer's link, because the vendor has one expiry for the whole request.
func (d *mock) lapse(sr *signatureRequest) {
	if sr.lapsed {
		return
	}
	sr.lapsed = true
	for _, p := range sr.Recipients {
		p.Expires, p.ExpiryReported = d.Now(), d.Now()
	}
	d.queueEvent("signature_request_expired", sr, nil)
}

func (d *mock) complete(sr *signatureRequest) {
	for _, p := range sr.Recipients {
		d.Notify(p, mockserver.MailCompletion, "")
	}
	d.queueEvent("signature_request_all_signed", sr, nil)
	prepared := func() { d.queueEvent("signature_request_downloadable", sr, nil) }
	if d.prepareTime == 0 {
		prepared()
	} else if d.Config.Webhook != nil {
		d.After(sr.Finished.Add(d.prepareTime).Sub(d.Now()), prepared)
	}
}

// queueEvent queues a webhook as a multipart form. Its hash covers only the event's time and type.
// about is the signer concerned, or nil.
func (d *mock) queueEvent(name string, sr *signatureRequest, about *mockserver.Recipient) {
	if d.Config.Webhook == nil {
		return
	}
	at := strconv.FormatInt(d.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(d.Config.WebhookSecret))
	mac.Write([]byte(at + name))
	metadata := mockserver.Object{"related_signature_id": nil, "reported_for_account_id": d.ID()}
	if about != nil {
		metadata["related_signature_id"] = signatureID(about)
	}
	event, _ := json.Marshal(mockserver.Object{ // only plain values get here
		"event":             mockserver.Object{"event_time": at, "event_type": name, "event_hash": hex.EncodeToString(mac.Sum(nil)), "event_metadata": metadata},
		"signature_request": d.describe(sr),
	})
	var body bytes.Buffer // writes to it can't fail
	form := multipart.NewWriter(&body)
	_ = form.WriteField("json", string(event))
	_ = form.Close()
	header := http.Header{"Content-Type": {form.FormDataContentType()}}
	d.QueueWebhook(header, body.Bytes())
	if d.repeatsWebhooks {
		d.QueueWebhook(header, body.Bytes())
	}
}
