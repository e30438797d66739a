package documenso

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/signpace/signpace/internal/mockserver"
)

// targetInput is the JSON body of the calls that act on one envelope.
type targetInput struct {
	EnvelopeID           string
	FieldID, RecipientID int
	Reason               string
	Meta                 settingsInput
	Recipients           []int
	Data                 []fieldInput
}

// withTarget decodes the body and calls handle with the envelope that it names, or with nil if there
// is none.
func (d *mock) withTarget(handle func(*mockserver.Request, *mockserver.Envelope, targetInput) *mockserver.Reply) mockserver.Handler {
	return func(r *mockserver.Request) *mockserver.Reply {
		var in targetInput
		if json.Unmarshal(r.Body, &in) != nil {
			return d.badRequest(r, "PARSE_ERROR", "Failed to parse request body")
		}
		return handle(r, d.EnvelopeByID[in.EnvelopeID], in)
	}
}

func (d *mock) checkSendable(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	switch {
	case e == nil || e.IsTemplate:
		return d.mistake(r, "Document not found")
	case len(e.Recipients) == 0:
		return d.mistake(r, "Document has no recipients")
	case e.State != mockserver.Draft && e.State != mockserver.Pending:
		return d.mistake(r, "Can not send completed document")
	}
	return nil
}

// distribute sends an envelope. It answers 200 even if the email limit makes it drop the mail.
func (d *mock) distribute(r *mockserver.Request, e *mockserver.Envelope, in targetInput) *mockserver.Reply {
	if in.Meta.malformed() {
		return d.invalidInput(r)
	}
	if refusal := d.checkSendable(r, e); refusal != nil {
		return refusal
	}
	for _, p := range e.Recipients {
		if p.Role == "SIGNER" && !slices.ContainsFunc(e.Fields, func(f mockserver.Field) bool { return f.RecipientNumber == p.Number && f.Kind == "SIGNATURE" }) {
			return d.badRequest(r, "MISSING_SIGNATURE_FIELD", "Signers must have at least one signature field.")
		}
	}
	if refusal := d.checkFields(r, e); refusal != nil {
		return refusal
	}
	in.Meta.apply(e)
	if e.State == mockserver.Draft {
		d.LogEvent(mockserver.EventDistributed, e, nil)
	}
	e.State, e.OneAtATime = mockserver.Pending, true
	for i, f := range e.Fields {
		if owner := e.RecipientByNumber(f.RecipientNumber); f.Kind == "EMAIL" && owner != nil {
			e.Fields[i].Values = []string{owner.Email}
		}
		e.Fields[i].Filled = f.Filled || len(e.Fields[i].Values) > 0
	}
	for _, p := range e.Recipients {
		if p.State == mockserver.Pending {
			p.Renew(r.Now)
		}
		if !e.Silent && p.Awaited() && !d.markedSent(p) && d.mails.Take(r.Now).Allowed {
			d.MailToSign(p, false)
			d.markSentIn(p, d.mailTime(mockserver.EventInvited))
		}
	}
	d.Announce(mockserver.EventDistributed, e, nil)
	if !slices.ContainsFunc(e.Recipients, func(p *mockserver.Recipient) bool { return !p.CC }) {
		e.State, e.Finished = mockserver.Signed, r.Now
		d.PublishEvent(mockserver.EventCompleted, e, nil)
	}
	return mockserver.OK(mockserver.Object{"success": true, "id": e.ID, "recipients": links(r, e)})
}

// redistribute mails the recipients that the request names, even if it is not their turn. It answers
// only after the mail has left.
func (d *mock) redistribute(r *mockserver.Request, e *mockserver.Envelope, in targetInput) *mockserver.Reply {
	if len(in.Recipients) == 0 {
		return d.invalidInput(r)
	}
	if refusal := d.checkSendable(r, e); refusal != nil {
		return refusal
	}
	if e.State == mockserver.Draft {
		return d.mistake(r, "Can not send draft document")
	}
	chosen := slices.DeleteFunc(slices.Clone(e.Recipients), func(p *mockserver.Recipient) bool {
		return p.State != mockserver.Pending || !slices.Contains(in.Recipients, p.Number)
	})
	for _, p := range chosen {
		p.Renew(r.Now)
		if e.Silent {
			continue
		}
		if refusal := d.charge(r, d.mails); refusal != nil {
			return refusal
		}
	}
	rep := mockserver.OK(mockserver.Object{"success": true, "id": e.ID, "recipients": links(r, e)})
	if !e.Silent {
		for _, p := range chosen {
			d.MailToSign(p, true)
			d.markSentIn(p, d.mailTime(mockserver.EventReminded))
			rep.WorkTime = d.mailTime(mockserver.EventReminded)
		}
		d.Announce(mockserver.EventReminded, e, nil)
	}
	return rep
}

func (d *mock) cancel(r *mockserver.Request, e *mockserver.Envelope, in targetInput) *mockserver.Reply {
	switch {
	case e == nil:
		return d.Failure(r, http.StatusNotFound, "", "Envelope not found")
	case e.State != mockserver.Pending:
		return d.badRequest(r, "INVALID_REQUEST", "Only pending documents can be cancelled")
	}
	e.State, e.Finished = mockserver.Cancelled, r.Now
	for _, p := range e.Recipients {
		if p.State != mockserver.Declined && !p.Mailed.IsZero() {
			d.Notify(p, mockserver.MailCancellation, in.Reason)
		}
	}
	d.Announce(mockserver.Cancelled, e, nil)
	return mockserver.OK(mockserver.Object{"success": true})
}

// remove erases an open envelope, and only hides a finished one.
func (d *mock) remove(r *mockserver.Request, e *mockserver.Envelope, _ targetInput) *mockserver.Reply {
	if e == nil {
		return d.Failure(r, http.StatusNotFound, "", "Envelope not found")
	}
	if e.Deleted = r.Now; e.IsOpen() {
		delete(d.EnvelopeByID, e.ID)
	}
	if !e.IsTemplate {
		d.Announce(mockserver.Cancelled, e, nil)
	}
	return mockserver.OK(mockserver.Object{"success": true})
}
