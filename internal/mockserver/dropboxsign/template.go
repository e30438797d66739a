package mockserver

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func (d *dropbox) template(id string) *envelope {
	if e := d.byID[id]; e != nil && e.template {
		return e
	}
	return nil
}

func (d *dropbox) getTemplate(r *request) *reply {
	t := d.template(r.pathValue("id"))
	if t == nil {
		return d.notFound(r)
	}
	return ok(object{"template": dropboxTemplateForm(t)})
}

func (d *dropbox) listTemplates(r *request) *reply {
	terms, valid := dropboxTerms(r.query.Get("query"))
	if !valid {
		return d.badRequest(r, "Invalid query")
	}
	matches := slices.DeleteFunc(slices.Clone(d.envelopes), func(e *envelope) bool {
		return !e.template || slices.ContainsFunc(terms, func(t dropboxTerm) bool { return !strings.Contains(strings.ToLower(e.title), t.text) })
	})
	return dropboxPage(d, r, "templates", matches, dropboxTemplateForm)
}

// dropboxTemplateForm shows each labelled field as a merge field. Those are text or a checkbox.
func dropboxTemplateForm(t *envelope) object {
	roles, fields := []object{}, []object{}
	for _, slot := range t.recipients {
		roles = append(roles, object{"name": slot.name, "order": nil})
	}
	for _, f := range t.fields {
		if f.label == "" {
			continue
		}
		kind := "text"
		if f.kind == "CHECKBOX" {
			kind = "checkbox"
		}
		fields = append(fields, object{"api_id": strconv.Itoa(f.number), "name": f.label, "type": kind, "required": f.required})
	}
	return object{
		"template_id": t.id, "title": t.title, "is_locked": false, "signer_roles": roles, "cc_roles": []object{},
		"documents": []object{{"index": 0, "name": t.files[0].name, "custom_fields": fields, "form_fields": []object{}}},
	}
}

// fillFromTemplate ignores a value whose name matches no field, as the vendor does.
func (d *dropbox) fillFromTemplate(r *request, sr *dropboxRequest, p *dropboxSend) *reply {
	if len(p.TemplateIDs) != 1 {
		return d.badRequest(r, "The mock takes exactly one template id")
	}
	t := d.template(p.TemplateIDs[0])
	if t == nil {
		return d.notFound(r)
	}
	unfilled := func(slot *recipient) bool {
		return !slices.ContainsFunc(p.Signers, func(s dropboxPerson) bool { return s.Role == slot.name })
	}
	if len(p.Signers) != len(t.recipients) || slices.ContainsFunc(t.recipients, unfilled) {
		return d.badRequest(r, "The signers must fill the template's roles")
	}
	sr.source, sr.files, sr.fields, sr.title = t, t.files, slices.Clone(t.fields), cmp.Or(sr.title, t.title)
	for i, f := range sr.fields {
		for _, given := range p.Values {
			if f.label != "" && given.Name == f.label {
				sr.fields[i].values, sr.fields[i].filled = []string{given.Value}, true
			}
		}
	}
	return nil
}

// withWarnings adds a warning to a send's reply for each merge field that got no value.
func (sr *dropboxRequest) withWarnings(body object) object {
	var warnings []object
	for _, f := range sr.fields {
		if f.label != "" && !f.filled {
			warnings = append(warnings, object{"warning_name": "parameter_missing", "warning_msg": "No value for the custom field " + f.label})
		}
	}
	if warnings != nil {
		body["warnings"] = warnings
	}
	return body
}
