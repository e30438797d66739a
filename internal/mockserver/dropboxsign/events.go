package mockserver

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"mime/multipart"
	"net/http"
	"strconv"
)

func (d *dropbox) announce(kind string, e *envelope, r *recipient) {
	sr := d.requests[e.id]
	if sr == nil { // from AddEnvelope, which this vendor's API does not show
		return
	}
	switch kind {
	case distributed:
		d.queueEvent("signature_request_sent", sr, nil)
	case viewed, signed, declined:
		d.queueEvent("signature_request_"+kind, sr, r)
	case bounced:
		sr.bounced[r] = true
		d.queueEvent("signature_request_email_bounce", sr, r)
	case cancelled:
		d.queueEvent("signature_request_canceled", sr, nil)
	case lapsed:
		d.lapse(sr)
	case completed:
		d.complete(sr)
	}
}

// lapse ends every signer's link, because the vendor has one expiry for the whole request.
func (d *dropbox) lapse(sr *dropboxRequest) {
	if sr.lapsed {
		return
	}
	sr.lapsed = true
	for _, p := range sr.recipients {
		p.expires, p.expiryReported = d.now(), d.now()
	}
	d.queueEvent("signature_request_expired", sr, nil)
}

func (d *dropbox) complete(sr *dropboxRequest) {
	for _, p := range sr.recipients {
		d.notify(p, MailCompletion, "")
	}
	d.queueEvent("signature_request_all_signed", sr, nil)
	prepared := func() { d.queueEvent("signature_request_downloadable", sr, nil) }
	if d.prepareTime == 0 {
		prepared()
	} else if d.cfg.Webhook != nil {
		d.later(sr.finished.Add(d.prepareTime).Sub(d.now()), prepared)
	}
}

// queueEvent queues a multipart delivery, whose hash covers only the time and the type. about may be nil.
func (d *dropbox) queueEvent(name string, sr *dropboxRequest, about *recipient) {
	if d.cfg.Webhook == nil {
		return
	}
	at := strconv.FormatInt(d.now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(d.cfg.WebhookSecret))
	mac.Write([]byte(at + name))
	metadata := object{"related_signature_id": nil}
	if about != nil {
		metadata["related_signature_id"] = dropboxSignatureID(about)
	}
	event, _ := json.Marshal(object{ // only plain values get here
		"event":             object{"event_time": at, "event_type": name, "event_hash": hex.EncodeToString(mac.Sum(nil)), "event_metadata": metadata},
		"signature_request": d.describe(sr),
	})
	var body bytes.Buffer // writes to it can't fail
	form := multipart.NewWriter(&body)
	_ = form.WriteField("json", string(event))
	_ = form.Close()
	hook := webhook{http.Header{"Content-Type": {form.FormDataContentType()}}, body.Bytes()}
	d.webhooks = append(d.webhooks, hook)
	if d.repeatsWebhooks {
		d.webhooks = append(d.webhooks, hook)
	}
}
