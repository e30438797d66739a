package docusign

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

const expiredReason = "Envelope has expired."

// update sends, voids or resends an envelope.
func (d *mock) update(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	var body struct{ Status, VoidedReason string }
	if json.Unmarshal(r.Body, &body) != nil {
		return d.invalid("body")
	}
	switch status := strings.ToLower(body.Status); {
	case status == "voided" && body.VoidedReason == "":
		return d.invalid("voidedReason")
	case status == "voided" && e.State != mockserver.Pending:
		return d.reject("ENVELOPE_CANNOT_VOID_INVALID_STATE", "Only an envelope in progress can be voided.")
	case status == "voided":
		d.void(e, body.VoidedReason)
	case !e.IsOpen() || !e.Deleted.IsZero():
		return d.wrongStatus()
	case status == "sent" && e.State == mockserver.Draft:
		if refusal := d.checkDraft(e); refusal != nil {
			return refusal
		}
		d.send(e)
	case status == "sent" && d.SecondSendMails:
		d.mailAwaited(e, false)
	case status == "sent" && d.SecondSendFails:
		return d.wrongStatus()
	case e.State == mockserver.Pending && r.Query.Get("resend_envelope") == "true":
		d.mailAwaited(e, true)
	}
	return mockserver.OK(mockserver.Object{"envelopeId": e.ID})
}

func (d *mock) wrongStatus() *mockserver.Reply {
	return d.reject("ENVELOPE_INVALID_STATUS", "The envelope's status does not allow this.")
}

// checkDraft runs the checks that were postponed when the draft was created.
func (d *mock) checkDraft(e *mockserver.Envelope) *mockserver.Reply {
	if !d.CheckOnSend {
		return nil
	}
	if flaw := d.detailsOf(e).flaw; flaw != nil {
		return &mockserver.Reply{Status: flaw.Status, Header: http.Header{"Content-Type": {"application/json"}}, Body: flaw.Body}
	}
	return d.chargeAllowance()
}

func (d *mock) inApp(r *mockserver.Recipient) bool { return d.person(r).clientUserID != "" }

func (d *mock) send(e *mockserver.Envelope) {
	e.State, d.detailsOf(e).sent = mockserver.Pending, d.Now()
	for _, r := range e.Recipients {
		r.Renew(d.Now())
		if d.inApp(r) {
			r.Mailed = d.Now() // keeps InviteAwaited from mailing them
		}
	}
	d.PublishEvent(mockserver.EventDistributed, e, nil)
	d.InviteAwaited(e)
}

func (d *mock) mailAwaited(e *mockserver.Envelope, reminder bool) {
	for _, r := range e.Recipients {
		if r.Awaited() && !d.inApp(r) {
			d.MailToSign(r, reminder)
		}
	}
}

func (d *mock) void(e *mockserver.Envelope, reason string) {
	e.State, e.Finished, d.detailsOf(e).voidedReason = mockserver.Cancelled, d.Now(), reason
	for _, r := range e.Recipients {
		if !r.Mailed.IsZero() && !d.inApp(r) {
			d.Notify(r, mockserver.MailCancellation, reason)
		}
	}
	d.PublishEvent(mockserver.Cancelled, e, nil)
}

func (d *mock) expireIfDue(e *mockserver.Envelope) {
	if e.State == mockserver.Pending && slices.ContainsFunc(e.Recipients, func(r *mockserver.Recipient) bool { return r.Expired(d.Now()) }) {
		d.void(e, expiredReason)
	}
}

func (d *mock) recycle(r *mockserver.Request) *mockserver.Reply {
	var body struct{ EnvelopeIDs []string }
	if json.Unmarshal(r.Body, &body) != nil || len(body.EnvelopeIDs) == 0 {
		return d.invalid("envelopeIds")
	}
	for _, id := range body.EnvelopeIDs {
		e := cmp.Or(d.find(id), d.findTemplate(id))
		if e == nil {
			return d.missing("ENVELOPE_DOES_NOT_EXIST")
		}
		if e.State == mockserver.Pending {
			d.void(e, "Deleted by the sender.")
		}
		e.Deleted = cmp.Or(e.Deleted, d.Now())
	}
	return mockserver.OK(mockserver.Object{})
}

// updateRecipients answers 200 even if it could change nobody.
func (d *mock) updateRecipients(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	var body recipientLists
	if json.Unmarshal(r.Body, &body) != nil {
		return d.invalid("body")
	}
	if !e.IsOpen() {
		return d.wrongStatus()
	}
	results := []mockserver.Object{}
	for _, change := range slices.Concat(body.Signers, body.CertifiedDeliveries, body.CarbonCopies) {
		outcome := d.updateRecipient(e, change, r.Query.Get("resend_envelope") == "true")
		results = append(results, mockserver.Object{"recipientId": change.RecipientID, "errorDetails": outcome})
	}
	return mockserver.OK(mockserver.Object{"recipientUpdateResults": results})
}

// updateRecipient applies one change. It mails the recipient whenever the change includes an address,
// even an unchanged one.
func (d *mock) updateRecipient(e *mockserver.Envelope, change personInput, resend bool) mockserver.Object {
	r := d.recipientOf(e, change.RecipientID)
	switch {
	case r == nil:
		return errorBody("INVALID_RECIPIENT_ID", "The envelope has no such recipient.")
	case !r.CC && r.State != mockserver.Pending:
		return errorBody("RECIPIENT_UPDATE_FAILED", "The recipient has finished.")
	case change.Email != "" && !mockserver.EmailPattern.MatchString(change.Email):
		return errorBody("INVALID_EMAIL_ADDRESS_FOR_RECIPIENT", "The address is not valid.")
	case change.invalidField() != "":
		return errorBody("RECIPIENT_UPDATE_FAILED", "The parameter "+change.invalidField()+" is not valid.")
	}
	change.applyTo(r)
	r.Order = numberOr(change.RoutingOrder, r.Order)
	moved := change.Email != "" && !strings.EqualFold(change.Email, r.Email)
	d.ChangePerson(r, cmp.Or(change.Email, r.Email), cmp.Or(change.Name, r.Name))
	if moved {
		d.person(r).bounced, r.Opened = false, time.Time{}
		d.ReplaceLink(r)
	}
	asked := change.Email != "" || resend
	if asked && e.State == mockserver.Pending && r.Awaited() && !d.inApp(r) {
		d.MailToSign(r, !moved)
	}
	return errorBody("SUCCESS", "")
}

func (d *mock) recipientView(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	var body struct{ ReturnURL, AuthenticationMethod, ClientUserID, Email, UserName string }
	if json.Unmarshal(r.Body, &body) != nil || body.ReturnURL == "" || body.AuthenticationMethod == "" {
		return d.invalid("returnUrl or authenticationMethod")
	}
	at := slices.IndexFunc(e.Recipients, func(p *mockserver.Recipient) bool {
		return d.inApp(p) && d.person(p).clientUserID == body.ClientUserID && p.Email == body.Email && p.Name == body.UserName
	})
	switch {
	case e.State != mockserver.Pending:
		return d.wrongStatus()
	case at < 0:
		return d.reject("UNKNOWN_ENVELOPE_RECIPIENT", "No recipient has that clientUserId, address and name.")
	case !e.Recipients[at].Awaited():
		return d.reject("RECIPIENT_NOT_IN_SEQUENCE", "It is not this recipient's turn.")
	}
	link := mockserver.BriefLink{Expires: r.Now.Add(5 * time.Minute), SingleUse: true, ReturnURL: body.ReturnURL}
	return mockserver.JSONReply(http.StatusCreated, mockserver.Object{"url": d.IssueBriefLink(e.Recipients[at], link)})
}
