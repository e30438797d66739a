package dropboxsign

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

func (d *mock) template(id string) *mockserver.Envelope {
	if e := d.EnvelopeByID[id]; e != nil && e.IsTemplate {
		return e
	}
	return nil
}

func (d *mock) getTemplate(r *mockserver.Request) *mockserver.Reply {
	t := d.template(r.PathValue("id"))
	if t == nil {
		return d.NotFound(r)
	}
	return mockserver.OK(mockserver.Object{"template": templateForm(t)})
}

func (d *mock) listTemplates(r *mockserver.Request) *mockserver.Reply {
	terms, valid := parseQuery(r.Query.Get("query"))
	if !valid {
		return d.badRequest(r, "Invalid query")
	}
	matches := slices.DeleteFunc(slices.Clone(d.Envelopes), func(e *mockserver.Envelope) bool {
		return !e.IsTemplate || slices.ContainsFunc(terms, func(t searchTerm) bool { return !strings.Contains(strings.ToLower(e.Title), t.text) })
	})
	return pageOf(d, r, "templates", matches, templateForm)
}

// templateForm shows each labelled field as a merge field. Those are text or a checkbox.
func templateForm(t *mockserver.Envelope) mockserver.Object {
	roles, fields := []mockserver.Object{}, []mockserver.Object{}
	for _, slot := range t.Recipients {
		roles = append(roles, mockserver.Object{"name": slot.Name, "order": nil})
	}
	for _, f := range t.Fields {
		if f.Label == "" {
			continue
		}
		kind := "text"
		if f.Kind == "CHECKBOX" {
			kind = "checkbox"
		}
		fields = append(fields, mockserver.Object{"api_id": strconv.Itoa(f.Number), "name": f.Label, "type": kind, "required": f.Required})
	}
	return mockserver.Object{
		"template_id": t.ID, "title": t.Title, "is_locked": false, "signer_roles": roles, "cc_roles": []mockserver.Object{},
		"documents": []mockserver.Object{{"index": 0, "name": t.Files[0].Name, "custom_fields": fields, "form_fields": []mockserver.Object{}}},
	}
}

// fillFromTemplate ignores a value whose name matches no field, as the vendor does.
func (d *mock) fillFromTemplate(r *mockserver.Request, sr *signatureRequest, p *sendParams) *mockserver.Reply {
	if len(p.TemplateIDs) != 1 {
		return d.badRequest(r, "The mock takes exactly one template id")
	}
	t := d.template(p.TemplateIDs[0])
	if t == nil {
		return d.NotFound(r)
	}
	unfilled := func(slot *mockserver.Recipient) bool {
		return !slices.ContainsFunc(p.Signers, func(s personInput) bool { return s.Role == slot.Name })
	}
	if len(p.Signers) != len(t.Recipients) || slices.ContainsFunc(t.Recipients, unfilled) {
		return d.badRequest(r, "The signers must fill the template's roles")
	}
	sr.Source, sr.Files, sr.Fields, sr.Title = t, t.Files, slices.Clone(t.Fields), cmp.Or(sr.Title, t.Title)
	for i, f := range sr.Fields {
		for _, given := range p.Values {
			if f.Label != "" && given.Name == f.Label {
				sr.Fields[i].Values, sr.Fields[i].Filled = []string{given.Value}, true
			}
		}
	}
	return nil
}

// withWarnings adds a warning to a send's reply for each merge field that got no value.
func (sr *signatureRequest) withWarnings(body mockserver.Object) mockserver.Object {
	var warnings []mockserver.Object
	for _, f := range sr.Fields {
		if f.Label != "" && !f.Filled {
			warnings = append(warnings, mockserver.Object{"warning_name": "parameter_missing", "warning_msg": "No value for the custom field " + f.Label})
		}
	}
	if warnings != nil {
		body["warnings"] = warnings
	}
	return body
}
