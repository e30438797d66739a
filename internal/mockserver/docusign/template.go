package docusign

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/signpace/signpace/internal/mockserver"
)

func (d *mock) getTemplate(r *mockserver.Request) *mockserver.Reply {
	t := d.EnvelopeByID[r.PathValue("id")]
	if t == nil || !t.IsTemplate {
		return d.missing("TEMPLATE_ID_INVALID")
	}
	return mockserver.OK(d.templateForm(t, true, listHas(r.Query.Get("include"), "tabs")))
}

func (d *mock) listTemplates(r *mockserver.Request) *mockserver.Reply {
	found := slices.DeleteFunc(slices.Clone(d.Envelopes), func(e *mockserver.Envelope) bool {
		return !e.IsTemplate || !d.contains(e.Title, r.Query.Get("search_text"))
	})
	withRoles := listHas(r.Query.Get("include"), "recipients")
	return mockserver.OK(d.page(r, "envelopeTemplates", found, func(t *mockserver.Envelope) mockserver.Object { return d.templateForm(t, withRoles, false) }))
}

func (d *mock) templateForm(t *mockserver.Envelope, withRoles, withTabs bool) mockserver.Object {
	form := mockserver.Object{"templateId": t.ID, "name": t.Title, "documents": []mockserver.Object{{"documentId": "1", "name": t.Files[0].Name}}}
	if !withRoles {
		return form
	}
	signers := []mockserver.Object{}
	for _, slot := range t.Recipients {
		role := mockserver.Object{"recipientId": d.person(slot).id, "roleName": slot.Name, "routingOrder": "1"}
		if withTabs {
			role["tabs"] = tabsForm(t, slot)
		}
		signers = append(signers, role)
	}
	form["recipients"] = mockserver.Object{"signers": signers}
	return form
}

func tabList(f mockserver.Field) string {
	lists := map[string]string{
		"SIGNATURE": "signHereTabs", "NUMBER": "numberTabs", "DATE": "dateTabs", "DROPDOWN": "listTabs", "CHECKBOX": "checkboxTabs", "RADIO": "radioGroupTabs",
	}
	return cmp.Or(lists[f.Kind], "textTabs")
}

func tabsForm(t *mockserver.Envelope, slot *mockserver.Recipient) map[string][]mockserver.Object {
	tabs := map[string][]mockserver.Object{}
	for _, f := range t.Fields {
		if f.RecipientNumber == slot.Number {
			list := tabList(f)
			tabs[list] = append(tabs[list], tabForms(f)...)
		}
	}
	return tabs
}

// tabForms returns one tab, or for a checkbox with options a group that has a tab for each.
func tabForms(f mockserver.Field) []mockserver.Object {
	locked := strconv.FormatBool(f.ReadOnly)
	var options []mockserver.Object
	for _, option := range f.Options {
		options = append(options, map[string]mockserver.Object{
			"CHECKBOX": {"tabLabel": option, "tabGroupLabels": []string{f.Label}, "locked": locked},
			"RADIO":    {"value": option, "locked": locked},
			"DROPDOWN": {"value": option, "text": option},
		}[f.Kind])
	}
	switch {
	case f.Kind == "SIGNATURE":
		return []mockserver.Object{{"documentId": "1", "pageNumber": "1"}}
	case f.Kind == "CHECKBOX" && len(options) > 0:
		return options
	case f.Kind == "RADIO":
		return []mockserver.Object{{"groupName": f.Label, "radios": options}}
	case f.Kind == "DROPDOWN":
		return []mockserver.Object{{"tabLabel": f.Label, "locked": locked, "listItems": options}}
	}
	return []mockserver.Object{{"tabLabel": f.Label, "locked": locked}}
}
