package documenso

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/signpace/signpace/internal/mockserver"
)

// The kinds of event that only Documenso records.
const (
	eventCreated = "created"
	eventAdded   = "added"
	eventRemoved = "removed"
)

func (d *mock) Announce(kind string, e *mockserver.Envelope, r *mockserver.Recipient) {
	switch kind {
	case mockserver.EventViewed: // also if the sender passed the link on
		r.Mailed = cmp.Or(r.Mailed, d.Now())
		d.markSentIn(r, 0)
	case mockserver.EventInvited: // it is now r's turn; here the server sets SENT before the mail leaves
		d.markSentIn(r, 0)
		d.markSentIn(r, d.mailTime(mockserver.EventInvited))
	case mockserver.EventCompleted:
		for _, p := range e.Recipients {
			d.Notify(p, mockserver.MailCompletion, "")
		}
	}
	if d.Config.Webhook == nil {
		return
	}
	events := map[string][]string{
		eventCreated:                {"DOCUMENT_CREATED"},
		mockserver.EventDistributed: {"DOCUMENT_SENT"},
		mockserver.EventReminded:    {"DOCUMENT_REMINDER_SENT"},
		mockserver.EventViewed:      {"DOCUMENT_OPENED"},
		mockserver.Signed:           {"DOCUMENT_RECIPIENT_COMPLETED", "DOCUMENT_SIGNED"},
		mockserver.Declined:         {"DOCUMENT_REJECTED"},
		mockserver.EventExpired:     {"RECIPIENT_EXPIRED"},
		mockserver.EventCompleted:   {"DOCUMENT_COMPLETED"}, mockserver.Cancelled: {"DOCUMENT_CANCELLED"},
	}
	for _, name := range events[kind] {
		d.QueueJSONWebhook(mockserver.Object{"event": name, "payload": d.webhookPayload(e), "createdAt": mockserver.Timestamp(d.Now())}, func([]byte) http.Header {
			return http.Header{"X-Documenso-Secret": {d.Config.WebhookSecret}}
		})
	}
}

// webhookPayload describes the whole envelope, and does not say which recipient the event is about.
func (d *mock) webhookPayload(e *mockserver.Envelope) mockserver.Object {
	payload := d.listForm(e)
	payload["id"], payload["envelopeId"] = e.Number, e.ID
	payload["documentMeta"], payload["Recipient"] = settingsForm(e), payload["recipients"]
	for _, key := range []string{"secondaryId", "type", "folderId"} {
		delete(payload, key)
	}
	return payload
}

// auditLog lists a few of the real server's 40 or so types of entry.
func (d *mock) auditLog(r *mockserver.Request) *mockserver.Reply {
	e := d.EnvelopeByID[r.PathValue("first")]
	switch {
	case e == nil:
		return d.Failure(r, http.StatusNotFound, "", "Envelope not found")
	case e.IsTemplate:
		return d.badRequest(r, "INVALID_REQUEST", "Templates have no audit log")
	}
	types := map[string]string{
		eventCreated:                "DOCUMENT_CREATED",
		mockserver.EventDistributed: "DOCUMENT_SENT",
		mockserver.EventInvited:     "EMAIL_SENT",
		mockserver.EventReminded:    "EMAIL_SENT",
		mockserver.EventViewed:      "DOCUMENT_OPENED", mockserver.Signed: "DOCUMENT_RECIPIENT_COMPLETED", mockserver.EventCompleted: "DOCUMENT_COMPLETED",
		eventAdded: "RECIPIENT_CREATED", eventRemoved: "RECIPIENT_DELETED",
	}
	var entries []mockserver.Object
	history := slices.Clone(e.History)
	slices.SortStableFunc(history, func(a, b mockserver.Event) int { return d.loggedAt(a).Compare(d.loggedAt(b)) })
	for i, entry := range history {
		if types[entry.Kind] != "" && d.hasPassed(d.loggedAt(entry)) {
			entries = append(entries, mockserver.Object{
				"id": fmt.Sprintf("log%d-%d", e.Number, i), "envelopeId": e.ID, "createdAt": mockserver.Timestamp(d.loggedAt(entry)),
				"type": types[entry.Kind], "data": auditData(e, entry),
			})
		}
	}
	return pageOf(d, r, "50", entries, func(mockserver.Object) bool { return true }, func(entry mockserver.Object) mockserver.Object { return entry })
}

func auditData(e *mockserver.Envelope, entry mockserver.Event) mockserver.Object {
	who := entry.Who
	data := mockserver.Object{"recipientEmail": who.Email, "recipientName": who.Name, "recipientId": who.Number, "recipientRole": who.Role}
	switch entry.Kind {
	case eventCreated:
		return mockserver.Object{"title": e.Title, "source": mockserver.Object{"type": sourceOf(e)}}
	case mockserver.EventDistributed, mockserver.EventCompleted:
		return mockserver.Object{}
	case mockserver.EventInvited, mockserver.EventReminded:
		data["emailType"] = cmp.Or(map[string]string{"APPROVER": "APPROVE_REQUEST", "VIEWER": "VIEW_REQUEST"}[who.Role], "SIGNING_REQUEST")
		data["isResending"] = entry.Kind == mockserver.EventReminded
	}
	return data
}
