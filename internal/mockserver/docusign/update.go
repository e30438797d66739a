package mockserver

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

const docusignExpired = "Envelope has expired."

// update sends, voids or resends an envelope.
func (d *docusign) update(r *request, e *envelope) *reply {
	var body struct{ Status, VoidedReason string }
	if json.Unmarshal(r.body, &body) != nil {
		return d.invalid("body")
	}
	switch status := strings.ToLower(body.Status); {
	case status == "voided" && body.VoidedReason == "":
		return d.invalid("voidedReason")
	case status == "voided" && e.state != pending:
		return d.reject("ENVELOPE_CANNOT_VOID_INVALID_STATE", "Only an envelope in progress can be voided.")
	case status == "voided":
		d.void(e, body.VoidedReason)
	case !e.isOpen() || !e.deleted.IsZero():
		return d.wrongStatus()
	case status == "sent" && e.state == draft:
		if refusal := d.checkDraft(e); refusal != nil {
			return refusal
		}
		d.send(e)
	case status == "sent" && d.SecondSendMails:
		d.mailAwaited(e, false)
	case status == "sent" && d.SecondSendFails:
		return d.wrongStatus()
	case e.state == pending && r.query.Get("resend_envelope") == "true":
		d.mailAwaited(e, true)
	}
	return ok(object{"envelopeId": e.id})
}

func (d *docusign) wrongStatus() *reply {
	return d.reject("ENVELOPE_INVALID_STATUS", "The envelope's status does not allow this.")
}

// checkDraft runs the checks that creating the draft put off.
func (d *docusign) checkDraft(e *envelope) *reply {
	if !d.CheckOnSend {
		return nil
	}
	if flaw := d.detailsOf(e).flaw; flaw != nil {
		return &reply{status: flaw.status, header: http.Header{"Content-Type": {"application/json"}}, body: flaw.body}
	}
	return d.chargeAllowance()
}

func (d *docusign) inApp(r *recipient) bool { return d.person(r).clientUserID != "" }

func (d *docusign) send(e *envelope) {
	e.state, d.detailsOf(e).sent = pending, d.now()
	for _, r := range e.recipients {
		r.renew(d.now())
		if d.inApp(r) {
			r.mailed = d.now() // keeps inviteAwaited from mailing them
		}
	}
	d.publish(distributed, e, nil)
	d.inviteAwaited(e)
}

func (d *docusign) mailAwaited(e *envelope, reminder bool) {
	for _, r := range e.recipients {
		if r.awaited() && !d.inApp(r) {
			d.mail(r, reminder)
		}
	}
}

func (d *docusign) void(e *envelope, reason string) {
	e.state, e.finished, d.detailsOf(e).voidedReason = cancelled, d.now(), reason
	for _, r := range e.recipients {
		if !r.mailed.IsZero() && !d.inApp(r) {
			d.notify(r, MailCancellation, reason)
		}
	}
	d.publish(cancelled, e, nil)
}

func (d *docusign) expireIfDue(e *envelope) {
	if e.state == pending && slices.ContainsFunc(e.recipients, func(r *recipient) bool { return r.expired(d.now()) }) {
		d.void(e, docusignExpired)
	}
}

func (d *docusign) recycle(r *request) *reply {
	var body struct{ EnvelopeIDs []string }
	if json.Unmarshal(r.body, &body) != nil || len(body.EnvelopeIDs) == 0 {
		return d.invalid("envelopeIds")
	}
	for _, id := range body.EnvelopeIDs {
		e := d.find(id)
		if e == nil {
			return d.missing("ENVELOPE_DOES_NOT_EXIST")
		}
		if e.state == pending {
			d.void(e, "Deleted by the sender.")
		}
		e.deleted = cmp.Or(e.deleted, d.now())
	}
	return ok(object{})
}

// updateRecipients answers 200 even if it could change nobody.
func (d *docusign) updateRecipients(r *request, e *envelope) *reply {
	var body docusignLists
	if json.Unmarshal(r.body, &body) != nil {
		return d.invalid("body")
	}
	if !e.isOpen() {
		return d.wrongStatus()
	}
	results := []object{}
	for _, change := range slices.Concat(body.Signers, body.CarbonCopies) {
		outcome := d.updateRecipient(e, change, r.query.Get("resend_envelope") == "true")
		results = append(results, object{"recipientId": change.RecipientID, "errorDetails": outcome})
	}
	return ok(object{"recipientUpdateResults": results})
}

// updateRecipient mails for any change that has an address, even the same one.
func (d *docusign) updateRecipient(e *envelope, change docusignPerson, resend bool) object {
	r := d.recipientOf(e, change.RecipientID)
	switch {
	case r == nil:
		return docusignError("INVALID_RECIPIENT_ID", "The envelope has no such recipient.")
	case !r.cc && r.state != pending:
		return docusignError("RECIPIENT_UPDATE_FAILED", "The recipient has finished.")
	case change.Email != "" && !emailPattern.MatchString(change.Email):
		return docusignError("INVALID_EMAIL_ADDRESS_FOR_RECIPIENT", "The address is not valid.")
	}
	moved := change.Email != "" && !strings.EqualFold(change.Email, r.email)
	d.changePerson(r, cmp.Or(change.Email, r.email), cmp.Or(change.Name, r.name))
	if moved {
		d.person(r).bounced, r.opened = false, time.Time{}
		d.endLink(r)
	}
	asked := change.Email != "" || resend && !d.ResendNeedsEmail
	if asked && e.state == pending && r.awaited() && !d.inApp(r) {
		d.mail(r, !moved)
	}
	return docusignError("SUCCESS", "")
}

func (d *docusign) recipientView(r *request, e *envelope) *reply {
	var body struct{ ReturnURL, AuthenticationMethod, ClientUserID, Email, UserName string }
	if json.Unmarshal(r.body, &body) != nil || body.ReturnURL == "" || body.AuthenticationMethod == "" {
		return d.invalid("returnUrl or authenticationMethod")
	}
	at := slices.IndexFunc(e.recipients, func(p *recipient) bool {
		return d.inApp(p) && d.person(p).clientUserID == body.ClientUserID && p.email == body.Email && p.name == body.UserName
	})
	switch {
	case e.state != pending:
		return d.wrongStatus()
	case at < 0:
		return d.reject("UNKNOWN_ENVELOPE_RECIPIENT", "No recipient has that clientUserId, address and name.")
	case !e.recipients[at].awaited():
		return d.reject("RECIPIENT_NOT_IN_SEQUENCE", "It is not this recipient's turn.")
	}
	link := briefLink{expires: r.now.Add(5 * time.Minute), singleUse: true, returnURL: body.ReturnURL}
	return jsonReply(http.StatusCreated, object{"url": d.issueLink(e.recipients[at], link)})
}
