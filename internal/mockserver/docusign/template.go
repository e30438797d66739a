package docusign

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

func (d *mock) roleOf(slot *mockserver.Recipient) string {
	return cmp.Or(d.person(slot).roleName, slot.Name)
}

// findTemplate returns nil for a template that is in the recycle bin.
func (d *mock) findTemplate(id string) *mockserver.Envelope {
	t := d.EnvelopeByID[id]
	if t == nil || !t.IsTemplate || !t.Deleted.IsZero() {
		return nil
	}
	return t
}

func (d *mock) createTemplate(r *mockserver.Request) *mockserver.Reply {
	def, refusal := d.readDefinition(r)
	if refusal != nil {
		return refusal
	}
	if tooLong(def.EmailSubject) {
		return d.invalid("emailSubject")
	}
	t := newDraft(d.NewUUID(), def)
	t.IsTemplate, t.Title = true, def.Name
	if refusal := d.addContent(r, t, def); refusal != nil {
		return refusal
	}
	if refusal := d.checkTabs(t, def); refusal != nil {
		return refusal
	}
	d.Store(t)
	return mockserver.JSONReply(http.StatusCreated, mockserver.Object{"templateId": t.ID, "name": t.Title, "uri": "/templates/" + t.ID})
}

func (d *mock) getTemplate(r *mockserver.Request) *mockserver.Reply {
	t := d.findTemplate(r.PathValue("id"))
	if t == nil {
		return d.missing("TEMPLATE_ID_INVALID")
	}
	return mockserver.OK(d.templateForm(t, true, listHas(r.Query.Get("include"), "tabs")))
}

func (d *mock) listTemplates(r *mockserver.Request) *mockserver.Reply {
	found := slices.DeleteFunc(slices.Clone(d.Envelopes), func(e *mockserver.Envelope) bool {
		return d.findTemplate(e.ID) == nil || !d.contains(e.Title, r.Query.Get("search_text"))
	})
	withRoles := listHas(r.Query.Get("include"), "recipients")
	return mockserver.OK(d.page(r, "envelopeTemplates", found, func(t *mockserver.Envelope) mockserver.Object { return d.templateForm(t, withRoles, false) }))
}

func (d *mock) templateForm(t *mockserver.Envelope, withRoles, withTabs bool) mockserver.Object {
	var documents []mockserver.Object
	for i, f := range t.Files {
		documents = append(documents, mockserver.Object{"documentId": strconv.Itoa(i + 1), "name": f.Name})
	}
	form := omitEmpty(mockserver.Object{"templateId": t.ID, "name": t.Title, "emailSubject": t.Subject, "documents": documents})
	if !withRoles {
		return form
	}
	lists := map[string][]mockserver.Object{"signers": {}}
	for _, slot := range t.Recipients {
		role := mockserver.Object{"recipientId": d.person(slot).id, "roleName": d.roleOf(slot), "routingOrder": strconv.Itoa(max(slot.Order, 1))}
		if slot.Preset {
			role["email"], role["name"] = slot.Email, slot.Name
		}
		if withTabs && listOf(slot) == "signers" {
			role["tabs"] = tabsForm(t, slot)
		}
		lists[listOf(slot)] = append(lists[listOf(slot)], role)
	}
	form["recipients"] = lists
	return form
}

// useTemplate fills the template's roles. As at Docusign, someone becomes an extra signer if the
// template lacks their role, or has another person in it.
func (d *mock) useTemplate(e *mockserver.Envelope, def envelopeDefinition) *mockserver.Reply {
	t := d.findTemplate(def.TemplateID)
	if t == nil {
		return d.missing("TEMPLATE_ID_INVALID")
	}
	e.Source, e.Subject, e.Message = t, cmp.Or(e.Subject, t.Subject, t.Title), cmp.Or(e.Message, t.Message)
	for i, f := range t.Files {
		d.AddFile(e, strconv.Itoa(i+1), f.Name, f.Data)
	}
	unplaced := slices.Clone(def.TemplateRoles)
	for _, slot := range t.Recipients {
		at := slices.IndexFunc(unplaced, func(p personInput) bool {
			return p.RoleName == d.roleOf(slot) && (!slot.Preset || strings.EqualFold(p.Email, slot.Email) && p.Name == slot.Name)
		})
		p := personInput{RoleName: d.roleOf(slot), Email: slot.Email, Name: slot.Name}
		switch {
		case at >= 0:
			p = unplaced[at]
			unplaced = slices.Delete(unplaced, at, at+1)
		case !slot.Preset:
			return d.reject("ENVELOPE_IS_INCOMPLETE", "A role of the template is not filled.")
		}
		if refusal := d.fillRole(e, slot, p); refusal != nil {
			return refusal
		}
	}
	for i, p := range unplaced {
		p.RecipientID, p.Tabs = strconv.Itoa(1001+i), nil
		if refusal := d.addPerson(e, p, "signers"); refusal != nil {
			return refusal
		}
	}
	return nil
}

// fillRole adds p to e, with the place and the fields of a template's slot.
func (d *mock) fillRole(e *mockserver.Envelope, slot *mockserver.Recipient, p personInput) *mockserver.Reply {
	given := p.Tabs
	p.Tabs, p.RecipientID, p.RoutingOrder = nil, d.person(slot).id, strconv.Itoa(max(slot.Order, 1))
	if d.RenumberRoles {
		p.RecipientID = strconv.Itoa(101 + len(e.Recipients))
	}
	if refusal := d.addPerson(e, p, listOf(slot)); refusal != nil {
		return refusal
	}
	r := e.Recipients[len(e.Recipients)-1]
	r.AccessCode, r.SecondFactor = cmp.Or(r.AccessCode, slot.AccessCode), slot.SecondFactor
	t := slot.Envelope
	for _, f := range t.Fields {
		if f.RecipientNumber == slot.Number {
			l := layoutOf(f)
			f.RecipientNumber, f.Values = r.Number, l.values(f.Values, given[l.list])
			f.FileID = strconv.Itoa(1 + slices.IndexFunc(t.Files, func(file mockserver.File) bool { return file.ID == t.FileOf(f).ID }))
			e.Fields = append(e.Fields, f)
		}
	}
	return nil
}
