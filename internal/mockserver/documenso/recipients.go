package documenso

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

// withRecipients gives handle an open envelope and the recipients in the request.
func (d *mock) withRecipients(handle func(*mockserver.Request, *mockserver.Envelope, []recipientInput) *mockserver.Reply) mockserver.Handler {
	return func(r *mockserver.Request) *mockserver.Reply {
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
		if json.Unmarshal(r.Body, &in) != nil || slices.ContainsFunc(in.Data, malformed) {
			return d.invalidInput(r)
		}
		if slices.ContainsFunc(in.Data, recipientInput.hasActionAuth) {
			return d.refuseActionAuth(r)
		}
		e := d.EnvelopeByID[in.EnvelopeID]
		refusal := d.checkOpen(r, e)
		if refusal != nil {
			return refusal
		}
		d.search = searchIndex{}
		return handle(r, e, in.Data)
	}
}

func (d *mock) checkOpen(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	switch {
	case e == nil:
		return d.Failure(r, http.StatusNotFound, "", "Envelope not found")
	case !e.IsOpen():
		return d.badRequest(r, "INVALID_REQUEST", "Envelope already complete")
	}
	return nil
}

// checkUntouched refuses a change to someone who has signed or has a filled field, even a prefilled one.
func (d *mock) checkUntouched(r *mockserver.Request, p *mockserver.Recipient) *mockserver.Reply {
	filled := slices.ContainsFunc(p.Envelope.Fields, func(f mockserver.Field) bool { return f.RecipientNumber == p.Number && f.Filled })
	if !p.CC && (p.State != mockserver.Pending || filled) {
		return d.badRequest(r, "INVALID_REQUEST", "Cannot modify a recipient who has already interacted with the document")
	}
	return nil
}

func (d *mock) addRecipients(_ *mockserver.Request, e *mockserver.Envelope, people []recipientInput) *mockserver.Reply {
	forms := []mockserver.Object{}
	for _, in := range people {
		p := d.addPerson(e, in)
		d.LogEvent(eventAdded, e, p)
		forms = append(forms, d.recipientForm(p))
	}
	return mockserver.OK(mockserver.Object{"data": forms})
}

// updateRecipients changes recipients but keeps their tokens, so a link that went to the old address
// still works. It also keeps the record of whether that link was opened.
func (d *mock) updateRecipients(r *mockserver.Request, e *mockserver.Envelope, people []recipientInput) *mockserver.Reply {
	for _, in := range people {
		p := e.RecipientByNumber(in.ID)
		if p == nil {
			return d.Failure(r, http.StatusNotFound, "", fmt.Sprintf("Recipient with id %d not found", in.ID))
		}
		refusal := d.checkUntouched(r, p)
		if refusal != nil {
			return refusal
		}
	}
	updated := []mockserver.Object{}
	for _, in := range people {
		p := e.RecipientByNumber(in.ID)
		d.ChangePerson(p, cmp.Or(strings.ToLower(in.Email), p.Email), cmp.Or(in.Name, p.Name))
		p.Role, p.Order = cmp.Or(in.Role, p.Role), cmp.Or(in.SigningOrder, p.Order)
		p.CC, p.State = p.Role == "CC", either(p.Role == "CC", mockserver.Signed, mockserver.Pending)
		d.setAccessAuth(p, in.AccessAuth)
		d.markNotSent(p)
		updated = append(updated, d.recipientForm(p))
	}
	return mockserver.OK(mockserver.Object{"data": updated})
}

// findRecipient returns the recipient with the given number in any envelope, or nil.
func (d *mock) findRecipient(number int) *mockserver.Recipient {
	for _, e := range slices.Backward(d.Envelopes) {
		if p := e.RecipientByNumber(number); p != nil && d.EnvelopeByID[e.ID] != nil {
			return p
		}
	}
	return nil
}

func (d *mock) removeRecipient(r *mockserver.Request, _ *mockserver.Envelope, in targetInput) *mockserver.Reply {
	p := d.findRecipient(in.RecipientID)
	if p == nil {
		return d.Failure(r, http.StatusNotFound, "", "Recipient not found")
	}
	e := p.Envelope
	refusal := cmp.Or(d.checkOpen(r, e), d.checkUntouched(r, p))
	if refusal != nil {
		return refusal
	}
	if !p.CC && d.markedSent(p) {
		d.Notify(p, mockserver.MailRemoval, "")
	}
	d.LogEvent(eventRemoved, e, p)
	e.Recipients = slices.DeleteFunc(e.Recipients, func(other *mockserver.Recipient) bool { return other == p })
	e.Fields = slices.DeleteFunc(e.Fields, func(f mockserver.Field) bool { return f.RecipientNumber == p.Number })
	delete(d.RecipientByID, p.ID)
	d.RevokeLink(p)
	return mockserver.OK(mockserver.Object{"success": true})
}

func (d *mock) getRecipient(r *mockserver.Request) *mockserver.Reply {
	number, err := strconv.Atoi(r.PathValue("second"))
	if err != nil {
		return d.invalidInput(r)
	}
	p := d.findRecipient(number)
	if p == nil {
		return d.Failure(r, http.StatusNotFound, "", "Recipient not found")
	}
	fields := []mockserver.Object{}
	for _, f := range p.Envelope.Fields {
		if f.RecipientNumber == number {
			fields = append(fields, fieldForm(p.Envelope, f))
		}
	}
	form := d.recipientForm(p)
	form["fields"] = fields
	return mockserver.OK(form)
}
