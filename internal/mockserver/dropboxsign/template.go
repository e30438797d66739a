package dropboxsign

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

// template returns nil for one that is deleted, or still being built.
func (d *mock) template(id string) *mockserver.Envelope {
	e := d.EnvelopeByID[id]
	if e == nil || !e.IsTemplate || !e.Deleted.IsZero() {
		return nil
	}
	if d.templates[id] != nil && d.Now().Sub(e.Created) < d.prepareTime {
		return nil
	}
	return e
}

// createdTemplate holds the parameters of a template.
type createdTemplate struct {
	Title, Subject, Message string
	Metadata                mockserver.Object
	Roles                   []personInput `json:"signer_roles"`
	CCRoles                 []string      `json:"cc_roles"`
	layoutInput
}

// contentOf shows each labelled field of a template from AddTemplate as a merge field. Those are
// text or a checkbox. The sender fills them, so one that was left for the signer to fill is not required.
func (d *mock) contentOf(e *mockserver.Envelope) *createdTemplate {
	if created := d.templates[e.ID]; created != nil {
		return created
	}
	t := &createdTemplate{Metadata: mockserver.Object{}}
	for _, slot := range e.Recipients {
		t.Roles = append(t.Roles, personInput{Name: slot.Name})
	}
	for _, f := range e.Fields {
		kind := "text-merge"
		if f.Kind == "CHECKBOX" {
			kind = "checkbox-merge"
		}
		if f.Label != "" {
			t.Fields = append(t.Fields, fieldInput{ID: strconv.Itoa(f.Number), Name: f.Label, Type: kind, Signer: sender, Required: f.Required && f.ReadOnly})
		}
	}
	return t
}

func (d *mock) createTemplate(r *mockserver.Request) *mockserver.Reply {
	t := &createdTemplate{Metadata: mockserver.Object{}}
	if err := decodeParams(r, t); err != nil {
		return d.badRequest(r, "Invalid parameter: "+err.Error())
	}
	if len(t.Roles) == 0 || len(t.Fields) == 0 || slices.ContainsFunc(t.Roles, func(role personInput) bool { return role.Name == "" }) {
		return d.badRequest(r, "A template needs named signer_roles and form_fields_per_document")
	}
	e := &mockserver.Envelope{IsTemplate: true, State: mockserver.Draft, Title: t.Title, Subject: t.Subject, Message: t.Message}
	if problem := cmp.Or(d.addFiles(r, e), metadataProblem(t.Metadata), t.problem(len(e.Files), len(t.Roles))); problem != "" {
		return d.badRequest(r, problem)
	}
	e.ID = d.newID()
	d.Store(e)
	d.templates[e.ID] = t
	return mockserver.OK(mockserver.Object{"template": mockserver.Object{"template_id": e.ID}})
}

func (d *mock) deleteTemplate(r *mockserver.Request) *mockserver.Reply {
	t := d.template(r.PathValue("id"))
	if t == nil {
		return d.NotFound(r)
	}
	t.Deleted = r.Now
	return emptyReply()
}

func (d *mock) getTemplate(r *mockserver.Request) *mockserver.Reply {
	t := d.template(r.PathValue("id"))
	if t == nil {
		return d.NotFound(r)
	}
	return mockserver.OK(mockserver.Object{"template": d.templateForm(t)})
}

func (d *mock) listTemplates(r *mockserver.Request) *mockserver.Reply {
	terms, valid := parseQuery(r.Query.Get("query"))
	if !valid {
		return d.badRequest(r, "Invalid query")
	}
	matches := slices.DeleteFunc(slices.Clone(d.Envelopes), func(e *mockserver.Envelope) bool {
		return d.template(e.ID) == nil || slices.ContainsFunc(terms, func(t searchTerm) bool { return !strings.Contains(strings.ToLower(e.Title), t.text) })
	})
	return pageOf(d, r, "templates", matches, d.templateForm)
}

func (d *mock) templateForm(e *mockserver.Envelope) mockserver.Object {
	t := d.contentOf(e)
	roles, ccRoles, documents := []mockserver.Object{}, []mockserver.Object{}, []mockserver.Object{}
	for _, role := range t.Roles {
		roles = append(roles, mockserver.Object{"name": role.Name, "order": role.Order})
	}
	for _, name := range t.CCRoles {
		ccRoles = append(ccRoles, mockserver.Object{"name": name})
	}
	for i, file := range e.Files {
		merged, others := []mockserver.Object{}, []mockserver.Object{}
		for _, f := range t.Fields {
			field := mockserver.Object{"api_id": f.ID, "name": f.Name, "type": strings.TrimSuffix(f.Type, "-merge"), "required": f.Required}
			switch {
			case f.Document != i:
			case f.isMerge():
				merged = append(merged, field)
			default:
				others = append(others, field)
			}
		}
		documents = append(documents, mockserver.Object{"index": i, "name": file.Name, "custom_fields": merged, "form_fields": others})
	}
	return mockserver.Object{
		"template_id": e.ID, "title": e.Title, "is_locked": false, "metadata": t.Metadata, "signer_roles": roles, "cc_roles": ccRoles, "documents": documents,
	}
}

// fillFromTemplate gives p the template's fields, and puts its signers in the order of the template's roles.
func (d *mock) fillFromTemplate(r *mockserver.Request, sr *signatureRequest, p *sendParams) *mockserver.Reply {
	if len(p.TemplateIDs) != 1 {
		return d.badRequest(r, "The mock takes exactly one template id")
	}
	e := d.template(p.TemplateIDs[0])
	if e == nil {
		return d.NotFound(r)
	}
	t := d.contentOf(e)
	var signers []personInput
	for _, role := range t.Roles {
		if i := slices.IndexFunc(p.Signers, func(s personInput) bool { return s.Role == role.Name }); i >= 0 {
			p.Signers[i].Order = role.Order
			signers = append(signers, p.Signers[i])
		}
	}
	unfilled := func(role string) bool {
		return !slices.ContainsFunc(p.CCs, func(cc personInput) bool { return cc.Role == role })
	}
	if len(p.Signers) != len(t.Roles) || len(signers) != len(t.Roles) || slices.ContainsFunc(t.CCRoles, unfilled) {
		return d.badRequest(r, "The signers and ccs must fill the template's roles")
	}
	p.Signers, p.layoutInput = signers, t.layoutInput
	sr.Source, sr.Files, sr.Title = e, e.Files, cmp.Or(sr.Title, e.Title)
	sr.Subject, sr.Message = cmp.Or(sr.Subject, e.Subject), cmp.Or(sr.Message, e.Message)
	return nil
}

// withWarnings adds a warning to a send's reply for each merge field that got no value.
func (sr *signatureRequest) withWarnings(body mockserver.Object) mockserver.Object {
	var warnings []mockserver.Object
	for _, part := range sr.parts {
		if part.isMerge() && !sr.Fields[part.field].Filled {
			warnings = append(warnings, mockserver.Object{"warning_name": "parameter_missing", "warning_msg": "No value for the custom field " + part.Name})
		}
	}
	if warnings != nil {
		body["warnings"] = warnings
	}
	return body
}
