package docusign

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/signpace/signpace"
)

const (
	groupsList    = "tabGroups"
	numericalList = "numericalTabs"
	// checked is the only option of a checkbox that is in no group.
	checked = "true"
)

type tab struct {
	Label    string `json:"tabLabel"`
	Locked   string `json:"locked"`
	Required string `json:"required"`
	Value    string `json:"value"`
	Original string `json:"originalValue"` // the value when the envelope was sent
	Number   string `json:"numericalValue"`

	// Of a checkbox, a radio button or an item of a list.
	Selected    string   `json:"selected"`
	WasSelected string   `json:"selectedOriginal"`
	Groups      []string `json:"tabGroupLabels"`

	// Of a list.
	Items      []tab  `json:"listItems"`
	ChosenItem string `json:"listSelectedValue"`

	// Of a group of radio buttons.
	GroupName string `json:"groupName"`
	Radios    []tab  `json:"radios"`

	// Of a group of checkboxes.
	GroupLabel string `json:"groupLabel"`
	GroupRule  string `json:"groupRule"`
	Minimum    string `json:"minimumRequired"`
}

func isTrue(text string) bool { return strings.EqualFold(text, "true") }

// fieldType returns the type of the tabs in a list, or nothing if nobody types or chooses their value.
func fieldType(list string) signpace.FieldType {
	switch list {
	case "textTabs", "emailTabs", "ssnTabs", "zipTabs", "companyTabs", "titleTabs":
		return signpace.FieldText
	case "numberTabs", numericalList:
		return signpace.FieldNumber
	case "dateTabs":
		return signpace.FieldDate
	case "listTabs":
		return signpace.FieldDropdown
	case "checkboxTabs":
		return signpace.FieldCheckbox
	case "radioGroupTabs":
		return signpace.FieldRadio
	}
	return ""
}

// formField is what a caller sees as one field: a tab, or the checkboxes of a group.
type formField struct {
	signpace.TemplateField
	list, name string   // Docusign's list, and its name for the tab or the group
	boxes      []string // the name of each option's checkbox
	original   string   // what was prefilled, in the form of Value
}

// fields returns those of r's tabs that take a value. An anchor that matches several times makes
// several tabs with one name, which are one field.
func (r recipient) fields() []formField {
	var fields []formField
	for _, list := range slices.Sorted(maps.Keys(r.Tabs)) {
		if fieldType(list) == "" {
			continue
		}
		for _, t := range r.Tabs[list] {
			f := r.field(list, t)
			at := slices.IndexFunc(fields, func(other formField) bool { return other.list == list && other.name == f.name && f.name != "" })
			if at < 0 {
				at, fields = len(fields), append(fields, f)
			}
			if f.Type == signpace.FieldCheckbox {
				fields[at].addBox(t)
			}
		}
	}
	return fields
}

// field describes a tab. For a checkbox it describes the group, which addBox then fills.
func (r recipient) field(list string, t tab) formField {
	f := formField{list: list, name: cmp.Or(t.GroupName, t.Label)}
	f.Type, f.Slot, f.ReadOnly = fieldType(list), r.slot(), isTrue(t.Locked)
	switch {
	case f.Type != signpace.FieldCheckbox:
		f.Required, f.Value, f.original = isTrue(t.Required), cmp.Or(t.Number, t.ChosenItem, t.Value), t.Original
		if t.Original != "" && t.Original == t.Value { // unchanged, though Value may be shown in another form
			f.original = f.Value
		}
	case len(t.Groups) > 0:
		f.name = t.Groups[0]
		f.Required = slices.ContainsFunc(r.Tabs[groupsList], func(group tab) bool {
			return group.GroupLabel == f.name && group.GroupRule != "SelectAtMost" && number(group.Minimum) > 0
		})
	}
	if f.Type == signpace.FieldRadio {
		f.Value, f.original = "", t.Original // only the buttons tell the choice
	}
	for _, option := range slices.Concat(t.Radios, t.Items) {
		if !slices.Contains(f.Options, option.Value) {
			f.Options = append(f.Options, option.Value)
		}
		f.ReadOnly, f.Required = f.ReadOnly || isTrue(option.Locked), f.Required || isTrue(option.Required)
		if isTrue(option.Selected) {
			f.Value = cmp.Or(f.Value, option.Value)
		}
	}
	f.Label = labelOf(f.name)
	return f
}

func (f *formField) addBox(t tab) {
	if slices.Contains(f.boxes, t.Label) {
		return
	}
	option := checked
	if len(t.Groups) > 0 {
		option = labelOf(t.Label)
	}
	f.boxes, f.Options = append(f.boxes, t.Label), append(f.Options, option)
	if isTrue(t.Selected) {
		f.Value = strings.TrimPrefix(f.Value+"\n"+option, "\n")
	}
	if isTrue(t.WasSelected) {
		f.original = strings.TrimPrefix(f.original+"\n"+option, "\n")
	}
}

func tabsPath(id string) string { return envelopePath(id) + "/recipients?include_tabs=true" }

// GetValues implements [signpace.ValuesGetter]. It reads the recipients' tabs, because an account can
// keep senders from the form data, and that does not tell a field's kind.
func (*provider) GetValues(ctx context.Context, call *signpace.Call, id string) ([]signpace.FieldValue, error) {
	var people recipients
	if err := call.Do(ctx, signpace.Request{Path: tabsPath(id)}, &people); err != nil {
		return nil, err
	}
	var values []signpace.FieldValue
	for _, r := range people {
		owner := new(envelope).toRecipient(r)
		for _, f := range r.fields() {
			if owner.Status != signpace.StatusCompleted { // they may have saved entries to finish later
				f.Value = cmp.Or(f.original, f.Value)
			}
			values = append(values, signpace.FieldValue{
				Label: f.Label, Type: f.Type, Value: f.Value, RecipientID: owner.ID, Email: owner.Email,
				Changed: f.original != "" && f.original != f.Value,
			})
		}
	}
	return values, nil
}
