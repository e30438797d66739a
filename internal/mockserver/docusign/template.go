package mockserver

import (
	"cmp"
	"slices"
	"strconv"
)

func (d *docusign) getTemplate(r *request) *reply {
	t := d.byID[r.pathValue("id")]
	if t == nil || !t.template {
		return d.missing("TEMPLATE_ID_INVALID")
	}
	return ok(d.templateForm(t, true, docusignHas(r.query.Get("include"), "tabs")))
}

func (d *docusign) listTemplates(r *request) *reply {
	found := slices.DeleteFunc(slices.Clone(d.envelopes), func(e *envelope) bool {
		return !e.template || !d.contains(e.title, r.query.Get("search_text"))
	})
	withRoles := docusignHas(r.query.Get("include"), "recipients")
	return ok(d.page(r, "envelopeTemplates", found, func(t *envelope) object { return d.templateForm(t, withRoles, false) }))
}

func (d *docusign) templateForm(t *envelope, withRoles, withTabs bool) object {
	form := object{"templateId": t.id, "name": t.title, "documents": []object{{"documentId": "1", "name": t.files[0].name}}}
	if !withRoles {
		return form
	}
	signers := []object{}
	for _, slot := range t.recipients {
		role := object{"recipientId": d.person(slot).id, "roleName": slot.name, "routingOrder": "1"}
		if withTabs {
			role["tabs"] = docusignTabsForm(t, slot)
		}
		signers = append(signers, role)
	}
	form["recipients"] = object{"signers": signers}
	return form
}

func docusignTabList(f field) string {
	lists := map[string]string{
		"SIGNATURE": "signHereTabs", "NUMBER": "numberTabs", "DATE": "dateTabs", "DROPDOWN": "listTabs", "CHECKBOX": "checkboxTabs", "RADIO": "radioGroupTabs",
	}
	return cmp.Or(lists[f.kind], "textTabs")
}

func docusignTabsForm(t *envelope, slot *recipient) map[string][]object {
	tabs := map[string][]object{}
	for _, f := range t.fields {
		if f.recipient == slot.number {
			list := docusignTabList(f)
			tabs[list] = append(tabs[list], docusignTabForms(f)...)
		}
	}
	return tabs
}

// docusignTabForms returns one tab, or for a checkbox with options a group that has a tab for each.
func docusignTabForms(f field) []object {
	locked := strconv.FormatBool(f.readOnly)
	var options []object
	for _, option := range f.options {
		options = append(options, map[string]object{
			"CHECKBOX": {"tabLabel": option, "tabGroupLabels": []string{f.label}, "locked": locked},
			"RADIO":    {"value": option, "locked": locked},
			"DROPDOWN": {"value": option, "text": option},
		}[f.kind])
	}
	switch {
	case f.kind == "SIGNATURE":
		return []object{{"documentId": "1", "pageNumber": "1"}}
	case f.kind == "CHECKBOX" && len(options) > 0:
		return options
	case f.kind == "RADIO":
		return []object{{"groupName": f.label, "radios": options}}
	case f.kind == "DROPDOWN":
		return []object{{"tabLabel": f.label, "locked": locked, "listItems": options}}
	}
	return []object{{"tabLabel": f.label, "locked": locked}}
}
