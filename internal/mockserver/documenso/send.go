package mockserver

import (
	"encoding/json"
	"net/http"
	"slices"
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

// withTarget gives handle the envelope, or nil if there is none.
func (d *documenso) withTarget(handle func(*request, *envelope, targetInput) *reply) handler {
	return func(r *request) *reply {
		var in targetInput
		if json.Unmarshal(r.body, &in) != nil {
			return d.badRequest(r, "PARSE_ERROR", "Failed to parse request body")
		}
		return handle(r, d.byID[in.EnvelopeID], in)
	}
}

func (d *documenso) checkSendable(r *request, e *envelope) *reply {
	switch {
	case e == nil || e.template:
		return d.mistake(r, "Document not found")
	case len(e.recipients) == 0:
		return d.mistake(r, "Document has no recipients")
	case e.state != draft && e.state != pending:
		return d.mistake(r, "Can not send completed document")
	}
	return nil
}

// distribute answers 200 also when the email limit makes it drop the mail.
func (d *documenso) distribute(r *request, e *envelope, in targetInput) *reply {
	if in.Meta.malformed() {
		return d.invalidInput(r)
	}
	if refusal := d.checkSendable(r, e); refusal != nil {
		return refusal
	}
	for _, p := range e.recipients {
		if p.role == "SIGNER" && !slices.ContainsFunc(e.fields, func(f field) bool { return f.recipient == p.number && f.kind == "SIGNATURE" }) {
			return d.badRequest(r, "MISSING_SIGNATURE_FIELD", "Signers must have at least one signature field.")
		}
	}
	in.Meta.apply(e)
	if e.state == draft {
		d.log(distributed, e, nil)
	}
	e.state, e.oneAtATime = pending, true
	for i, f := range e.fields {
		if owner := e.recipient(f.recipient); f.kind == "EMAIL" && owner != nil {
			e.fields[i].values = []string{owner.email}
		}
		e.fields[i].filled = f.filled || len(e.fields[i].values) > 0
	}
	for _, p := range e.recipients {
		if p.state == pending {
			p.renew(r.now)
		}
		if !e.silent && p.awaited() && !d.markedSent(p) && d.mails.take(r.now).Allowed {
			d.mail(p, false)
			d.markSentIn(p, d.mailTime(invited))
		}
	}
	d.announce(distributed, e, nil)
	return ok(object{"success": true, "id": e.id, "recipients": links(r, e)})
}

// redistribute mails those whom it names, whether or not it is their turn, before it answers.
func (d *documenso) redistribute(r *request, e *envelope, in targetInput) *reply {
	if len(in.Recipients) == 0 {
		return d.invalidInput(r)
	}
	if refusal := d.checkSendable(r, e); refusal != nil {
		return refusal
	}
	if e.state == draft {
		return d.mistake(r, "Can not send draft document")
	}
	chosen := slices.DeleteFunc(slices.Clone(e.recipients), func(p *recipient) bool {
		return p.state != pending || !slices.Contains(in.Recipients, p.number)
	})
	for _, p := range chosen {
		p.renew(r.now)
		if e.silent {
			continue
		}
		if refusal := d.charge(r, d.mails); refusal != nil {
			return refusal
		}
	}
	rep := ok(object{"success": true, "id": e.id, "recipients": links(r, e)})
	if !e.silent {
		for _, p := range chosen {
			d.mail(p, true)
			d.markSentIn(p, d.mailTime(reminded))
			rep.takes = d.mailTime(reminded)
		}
		d.announce(reminded, e, nil)
	}
	return rep
}

func (d *documenso) cancel(r *request, e *envelope, in targetInput) *reply {
	switch {
	case e == nil:
		return d.failure(r, http.StatusNotFound, "", "Envelope not found")
	case e.state != pending:
		return d.badRequest(r, "INVALID_REQUEST", "Only pending documents can be cancelled")
	}
	e.state, e.finished = cancelled, r.now
	for _, p := range e.recipients {
		if p.state != declined && !p.mailed.IsZero() {
			d.notify(p, MailCancellation, in.Reason)
		}
	}
	d.announce(cancelled, e, nil)
	return ok(object{"success": true})
}

// remove erases an open envelope, and only hides a finished one.
func (d *documenso) remove(r *request, e *envelope, _ targetInput) *reply {
	if e == nil {
		return d.failure(r, http.StatusNotFound, "", "Envelope not found")
	}
	if e.deleted = r.now; e.isOpen() {
		delete(d.byID, e.id)
	}
	d.announce(cancelled, e, nil)
	return ok(object{"success": true})
}
