package mockserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// withRecipients gives handle an open envelope and the recipients in the request.
func (d *documenso) withRecipients(handle func(*request, *envelope, []recipientInput) *reply) handler {
	return func(r *request) *reply {
		var in struct {
			EnvelopeID string
			Data       []recipientInput
		}
		malformed := func(p recipientInput) bool {
			if p.ID != 0 { // an update may leave the role out
				p.Role = cmp.Or(p.Role, "SIGNER")
			}
			return p.malformed()
		}
		if json.Unmarshal(r.body, &in) != nil || slices.ContainsFunc(in.Data, malformed) {
			return d.invalidInput(r)
		}
		e := d.byID[in.EnvelopeID]
		refusal := d.checkOpen(r, e)
		if refusal != nil {
			return refusal
		}
		d.search = searchIndex{}
		return handle(r, e, in.Data)
	}
}

func (d *documenso) checkOpen(r *request, e *envelope) *reply {
	switch {
	case e == nil:
		return d.failure(r, http.StatusNotFound, "", "Envelope not found")
	case !e.isOpen():
		return d.badRequest(r, "INVALID_REQUEST", "Envelope already complete")
	}
	return nil
}

// checkUntouched refuses a change to someone who has signed or has a filled field, even a prefilled one.
func (d *documenso) checkUntouched(r *request, p *recipient) *reply {
	filled := slices.ContainsFunc(p.envelope.fields, func(f field) bool { return f.recipient == p.number && f.filled })
	if !p.cc && (p.state != pending || filled) {
		return d.badRequest(r, "INVALID_REQUEST", "Cannot modify a recipient who has already interacted with the document")
	}
	return nil
}

func (d *documenso) addRecipients(_ *request, e *envelope, people []recipientInput) *reply {
	forms := []object{}
	for _, in := range people {
		p := d.addPerson(e, in)
		d.log(added, e, p)
		forms = append(forms, d.recipientForm(p))
	}
	return ok(object{"data": forms})
}

// updateRecipients keeps each token, so a link that went to the old address still signs.
// It also keeps whether that link was opened.
func (d *documenso) updateRecipients(r *request, e *envelope, people []recipientInput) *reply {
	for _, in := range people {
		p := e.recipient(in.ID)
		if p == nil {
			return d.failure(r, http.StatusNotFound, "", fmt.Sprintf("Recipient with id %d not found", in.ID))
		}
		refusal := d.checkUntouched(r, p)
		if refusal != nil {
			return refusal
		}
	}
	updated := []object{}
	for _, in := range people {
		p := e.recipient(in.ID)
		d.changePerson(p, cmp.Or(strings.ToLower(in.Email), p.email), cmp.Or(in.Name, p.name))
		p.role, p.order = cmp.Or(in.Role, p.role), cmp.Or(in.SigningOrder, p.order)
		p.cc, p.state = p.role == "CC", either(p.role == "CC", signed, pending)
		d.markNotSent(p)
		updated = append(updated, d.recipientForm(p))
	}
	return ok(object{"data": updated})
}

// findRecipient returns the recipient with the given number in any envelope, or nil.
func (d *documenso) findRecipient(number int) *recipient {
	for _, e := range slices.Backward(d.envelopes) {
		if p := e.recipient(number); p != nil && d.byID[e.id] != nil {
			return p
		}
	}
	return nil
}

func (d *documenso) removeRecipient(r *request, _ *envelope, in targetInput) *reply {
	p := d.findRecipient(in.RecipientID)
	if p == nil {
		return d.failure(r, http.StatusNotFound, "", "Recipient not found")
	}
	e := p.envelope
	refusal := cmp.Or(d.checkOpen(r, e), d.checkUntouched(r, p))
	if refusal != nil {
		return refusal
	}
	if !p.cc && d.markedSent(p) {
		d.notify(p, MailRemoval, "")
	}
	d.log(removed, e, p)
	e.recipients = slices.DeleteFunc(e.recipients, func(other *recipient) bool { return other == p })
	e.fields = slices.DeleteFunc(e.fields, func(f field) bool { return f.recipient == p.number })
	delete(d.recipients, p.id)
	delete(d.byToken, p.token())
	return ok(object{"success": true})
}

func (d *documenso) getRecipient(r *request) *reply {
	number, err := strconv.Atoi(r.pathValue("second"))
	if err != nil {
		return d.invalidInput(r)
	}
	p := d.findRecipient(number)
	if p == nil {
		return d.failure(r, http.StatusNotFound, "", "Recipient not found")
	}
	fields := []object{}
	for _, f := range p.envelope.fields {
		if f.recipient == number {
			fields = append(fields, fieldForm(p.envelope, f))
		}
	}
	form := d.recipientForm(p)
	form["fields"] = fields
	return ok(form)
}
