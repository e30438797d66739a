package mockserver

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

func (d *documenso) announce(kind string, e *envelope, r *recipient) {
	switch kind {
	case viewed: // also if the sender passed the link on
		r.mailed = cmp.Or(r.mailed, d.now())
		d.markSentIn(r, 0)
	case invited: // the turn has passed to r, whom the server marks before it mails
		d.markSentIn(r, 0)
		d.markSentIn(r, d.mailTime(invited))
	case completed:
		for _, p := range e.recipients {
			d.notify(p, MailCompletion, "")
		}
	}
	if d.cfg.Webhook == nil {
		return
	}
	events := map[string][]string{
		created: {"DOCUMENT_CREATED"}, distributed: {"DOCUMENT_SENT"}, reminded: {"DOCUMENT_REMINDER_SENT"}, viewed: {"DOCUMENT_OPENED"},
		signed: {"DOCUMENT_RECIPIENT_COMPLETED", "DOCUMENT_SIGNED"}, declined: {"DOCUMENT_REJECTED"}, lapsed: {"RECIPIENT_EXPIRED"},
		completed: {"DOCUMENT_COMPLETED"}, cancelled: {"DOCUMENT_CANCELLED"},
	}
	for _, name := range events[kind] {
		d.queueWebhook(object{"event": name, "payload": d.webhookPayload(e), "createdAt": stamp(d.now())}, func([]byte) http.Header {
			return http.Header{"X-Documenso-Secret": {d.cfg.WebhookSecret}}
		})
	}
}

// webhookPayload describes the whole envelope, and does not say which recipient the event is about.
func (d *documenso) webhookPayload(e *envelope) object {
	payload := d.listForm(e)
	payload["id"], payload["envelopeId"] = e.number, e.id
	payload["documentMeta"], payload["Recipient"] = settingsForm(e), payload["recipients"]
	for _, key := range []string{"secondaryId", "type", "folderId"} {
		delete(payload, key)
	}
	return payload
}

// auditLog lists a few of the real server's 40 or so types of entry.
func (d *documenso) auditLog(r *request) *reply {
	e := d.byID[r.pathValue("first")]
	switch {
	case e == nil:
		return d.failure(r, http.StatusNotFound, "", "Envelope not found")
	case e.template:
		return d.badRequest(r, "INVALID_REQUEST", "Templates have no audit log")
	}
	types := map[string]string{
		created: "DOCUMENT_CREATED", distributed: "DOCUMENT_SENT", invited: "EMAIL_SENT", reminded: "EMAIL_SENT",
		viewed: "DOCUMENT_OPENED", signed: "DOCUMENT_RECIPIENT_COMPLETED", completed: "DOCUMENT_COMPLETED",
		added: "RECIPIENT_CREATED", removed: "RECIPIENT_DELETED",
	}
	var entries []object
	history := slices.Clone(e.history)
	slices.SortStableFunc(history, func(a, b event) int { return d.loggedAt(a).Compare(d.loggedAt(b)) })
	for i, entry := range history {
		if types[entry.kind] != "" && d.hasPassed(d.loggedAt(entry)) {
			entries = append(entries, object{
				"id": fmt.Sprintf("log%d-%d", e.number, i), "envelopeId": e.id, "createdAt": stamp(d.loggedAt(entry)),
				"type": types[entry.kind], "data": auditData(e, entry),
			})
		}
	}
	return pageOf(d, r, "50", entries, func(object) bool { return true }, func(entry object) object { return entry })
}

func auditData(e *envelope, entry event) object {
	who := entry.who
	data := object{"recipientEmail": who.email, "recipientName": who.name, "recipientId": who.number, "recipientRole": who.role}
	switch entry.kind {
	case created:
		return object{"title": e.title, "source": object{"type": documensoSource(e)}}
	case distributed, completed:
		return object{}
	case invited, reminded:
		data["emailType"] = cmp.Or(map[string]string{"APPROVER": "APPROVE_REQUEST"}[who.role], "SIGNING_REQUEST")
		data["isResending"] = entry.kind == reminded
	}
	return data
}
