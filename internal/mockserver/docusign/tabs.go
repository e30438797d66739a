package docusign

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

// tab is a tab, a group of tabs, a radio button or an item of a list, in a request or a reply.
type tab struct {
	DocumentID               string   `json:"documentId,omitempty"`
	PageNumber               string   `json:"pageNumber,omitempty"`
	XPosition                string   `json:"xPosition,omitempty"`
	YPosition                string   `json:"yPosition,omitempty"`
	AnchorString             string   `json:"anchorString,omitempty"`
	AnchorIgnoreIfNotPresent string   `json:"anchorIgnoreIfNotPresent,omitempty"`
	TabLabel                 string   `json:"tabLabel,omitempty"`
	Locked                   string   `json:"locked,omitempty"`
	Required                 string   `json:"required,omitempty"`
	Value                    string   `json:"value,omitempty"`
	OriginalValue            string   `json:"originalValue,omitempty"`
	NumericalValue           string   `json:"numericalValue,omitempty"`
	Selected                 string   `json:"selected,omitempty"`
	SelectedOriginal         string   `json:"selectedOriginal,omitempty"`
	TabGroupLabels           []string `json:"tabGroupLabels,omitempty"`
	GroupName                string   `json:"groupName,omitempty"`
	Radios                   []tab    `json:"radios,omitempty"`
	ListItems                []tab    `json:"listItems,omitempty"`
	Text                     string   `json:"text,omitempty"`
	GroupLabel               string   `json:"groupLabel,omitempty"`
	GroupRule                string   `json:"groupRule,omitempty"`
	MinimumRequired          string   `json:"minimumRequired,omitempty"`
}

type tabLists map[string][]tab

const (
	groupsList    = "tabGroups"
	numericalList = "numericalTabs"
	// ticked is the value of a checkbox that is in no group.
	ticked = "true"
)

// layout is how Docusign holds a field: one tab, or a tab for each checkbox of a group.
type layout struct {
	list string
	tabs []tab
}

// layoutSetting is the key of a field's layout in its Settings.
const layoutSetting = "layout"

// nameSuffix is what signpace adds to a label that an envelope has twice. SignWith takes labels without it.
var nameSuffix = regexp.MustCompile(` ?\{signpace \d+\}$`)

func labelOf(name string) string { return nameSuffix.ReplaceAllString(name, "") }

func kindOf(list string) string {
	switch list {
	case "textTabs", "emailTabs", "ssnTabs", "zipTabs", "companyTabs", "titleTabs", "dateTabs":
		return "TEXT"
	case "numberTabs", numericalList:
		return "NUMBER"
	}
	kinds := map[string]string{
		"listTabs": "DROPDOWN", "checkboxTabs": "CHECKBOX", "radioGroupTabs": "RADIO",
		"signHereTabs": "SIGNATURE", "initialHereTabs": "INITIALS", "fullNameTabs": "NAME", "dateSignedTabs": "DATE",
	}
	return cmp.Or(kinds[list], "OTHER")
}

// group returns the label of a checkbox's group, if it has one.
func (t tab) group() string {
	if len(t.TabGroupLabels) == 0 {
		return ""
	}
	return t.TabGroupLabels[0]
}

// option returns what a checkbox stands for.
func (t tab) option() string {
	if t.group() == "" {
		return ticked
	}
	return labelOf(t.TabLabel)
}

// layouts puts the checkboxes of each group together.
func (lists tabLists) layouts() []layout {
	var all []layout
	for _, list := range slices.Sorted(maps.Keys(lists)) {
		for _, t := range lists[list] {
			at := slices.IndexFunc(all, func(l layout) bool { return l.list == "checkboxTabs" && l.tabs[0].group() == t.group() })
			switch {
			case list == groupsList:
			case list == "checkboxTabs" && t.group() != "" && at >= 0:
				all[at].tabs = append(all[at].tabs, t)
			default:
				all = append(all, layout{list, []tab{t}})
			}
		}
	}
	return all
}

// addFields stores r's tabs as fields.
func (d *mock) addFields(r *mockserver.Recipient, lists tabLists) {
	for _, l := range lists.layouts() {
		t := l.tabs[0]
		f := mockserver.Field{
			Number: d.NextNumber(), RecipientNumber: r.Number, FileID: t.DocumentID, Kind: kindOf(l.list), Box: mockserver.DefaultBox(),
			Label: labelOf(cmp.Or(t.GroupName, t.TabLabel)), Settings: mockserver.Object{layoutSetting: l},
			ReadOnly: t.Locked == "true", Required: t.Required == "true",
		}
		f.Page = numberOr(t.PageNumber, 1)
		for _, option := range slices.Concat(t.Radios, t.ListItems) {
			f.Options = append(f.Options, option.Value)
			f.ReadOnly, f.Required = f.ReadOnly || option.Locked == "true", f.Required || option.Required == "true"
		}
		if f.Kind == "CHECKBOX" { // only a group's rule can require one
			f.Label = labelOf(cmp.Or(t.group(), t.TabLabel))
			f.Required = slices.ContainsFunc(lists[groupsList], func(g tab) bool {
				return g.GroupLabel == t.group() && g.GroupRule != "SelectAtMost" && numberOr(g.MinimumRequired, 0) > 0
			})
			for _, box := range l.tabs {
				f.Options = append(f.Options, box.option())
			}
		}
		f.Values = l.values(nil, l.tabs)
		r.Envelope.Fields = append(r.Envelope.Fields, f)
	}
}

// values returns what a field holds after the given tabs are laid over held. As at Docusign, a tab with
// an unknown label is dropped silently.
func (l layout) values(held []string, given []tab) []string {
	own := l.tabs[0]
	if l.list == "checkboxTabs" {
		return l.tickedOptions(held, given)
	}
	for _, t := range given {
		if t.TabLabel != own.TabLabel || t.GroupName != own.GroupName {
			continue
		}
		value := t.Value
		if l.list == numericalList {
			value = t.NumericalValue
		}
		for _, option := range slices.Concat(t.Radios, t.ListItems) {
			if option.Selected == "true" {
				value = option.Value
			}
		}
		if value != "" {
			held = []string{value}
		}
	}
	return held
}

func (l layout) tickedOptions(held []string, given []tab) (options []string) {
	for _, box := range l.tabs {
		selected := slices.Contains(held, box.option())
		for _, t := range given {
			if t.TabLabel == box.TabLabel && t.Selected != "" {
				selected = t.Selected == "true"
			}
		}
		if selected {
			options = append(options, box.option())
		}
	}
	return options
}

// layoutOf makes up tabs for a field that a test has put into a template without a request.
func layoutOf(f mockserver.Field) layout {
	if l, ok := f.Settings[layoutSetting].(layout); ok {
		return l
	}
	lists := map[string]string{
		"SIGNATURE": "signHereTabs", "NUMBER": "numberTabs", "DATE": "dateTabs", "DROPDOWN": "listTabs", "CHECKBOX": "checkboxTabs", "RADIO": "radioGroupTabs",
	}
	locked, required := strconv.FormatBool(f.ReadOnly), strconv.FormatBool(f.Required)
	t := tab{TabLabel: f.Label, Locked: locked, Required: required}
	var boxes []tab
	for _, option := range f.Options {
		switch f.Kind {
		case "CHECKBOX":
			boxes = append(boxes, tab{TabLabel: option, TabGroupLabels: []string{f.Label}, Locked: locked})
		case "RADIO":
			t = tab{GroupName: f.Label, Radios: append(t.Radios, tab{Value: option, Locked: locked, Required: required})}
		case "DROPDOWN":
			t.ListItems = append(t.ListItems, tab{Value: option, Text: option})
		}
	}
	switch {
	case len(boxes) > 0:
		return layout{lists[f.Kind], boxes}
	case f.Kind == "SIGNATURE":
		t = tab{DocumentID: "1", PageNumber: "1"}
	}
	return layout{cmp.Or(lists[f.Kind], "textTabs"), []tab{t}}
}

// tabsForm returns r's tabs, with what they hold now and what the sender put in them.
func tabsForm(e *mockserver.Envelope, r *mockserver.Recipient) tabLists {
	lists := tabLists{}
	for _, f := range e.Fields {
		if f.RecipientNumber != r.Number {
			continue
		}
		l := layoutOf(f)
		for _, t := range l.tabs {
			lists[l.list] = append(lists[l.list], t.holding(f, l.list))
		}
		if group := l.tabs[0].group(); group != "" && f.Kind == "CHECKBOX" {
			rule := tab{GroupLabel: group, GroupRule: "SelectAtLeast", MinimumRequired: "0"}
			if f.Required {
				rule.MinimumRequired = "1"
			}
			lists[groupsList] = append(lists[groupsList], rule)
		}
	}
	return lists
}

// holding returns t with f's values in it.
func (t tab) holding(f mockserver.Field, list string) tab {
	if f.Kind == "CHECKBOX" {
		t.Selected = strconv.FormatBool(slices.Contains(f.Current(), t.option()))
		t.SelectedOriginal = strconv.FormatBool(slices.Contains(f.Values, t.option()))
		return t
	}
	value := strings.Join(f.Current(), "")
	t.Value, t.OriginalValue = value, strings.Join(f.Values, "")
	t.Radios, t.ListItems = withChoice(t.Radios, value), withChoice(t.ListItems, value)
	switch list {
	case numericalList:
		t.NumericalValue = value
	case "radioGroupTabs":
		t.Value = ""
	}
	return t
}

func withChoice(options []tab, value string) []tab {
	options = slices.Clone(options)
	for i := range options {
		options[i].Selected = strconv.FormatBool(options[i].Value == value)
	}
	return options
}

// checkTabs returns the reply that refuses a tab that can't be placed, or nil.
func (d *mock) checkTabs(e *mockserver.Envelope, def envelopeDefinition) *mockserver.Reply {
	for _, p := range def.Recipients.Signers {
		for _, l := range p.Tabs.layouts() {
			placed := l.tabs
			if l.list == "radioGroupTabs" { // each button has a place of its own
				placed = l.tabs[0].Radios
			}
			for _, t := range placed {
				t.DocumentID = cmp.Or(t.DocumentID, l.tabs[0].DocumentID)
				if refusal := d.checkTab(e, t); refusal != nil {
					return refusal
				}
			}
		}
	}
	return nil
}

func (d *mock) checkTab(e *mockserver.Envelope, t tab) *mockserver.Reply {
	f := e.FileOf(mockserver.Field{FileID: t.DocumentID})
	switch {
	case slices.ContainsFunc(t.ListItems, func(item tab) bool { return tooLong(item.Text, item.Value) }):
		return d.invalid("listItems")
	case t.AnchorString != "":
		if t.AnchorIgnoreIfNotPresent == "false" && !slices.ContainsFunc(e.Files, func(f mockserver.File) bool { return f.MayContain(t.AnchorString) }) {
			return d.invalid("anchorString")
		}
	case f.ID == "":
		return d.reject("TAB_REFERS_TO_MISSING_DOCUMENT", "A tab names a document that the envelope lacks.")
	case f.LacksPage(numberOr(t.PageNumber, 1)):
		return d.reject("TAB_PAGENUMBER_IS_NOT_IN_DOCUMENT", "A tab is on a page that its document lacks.")
	case min(numberOr(t.XPosition, -1), numberOr(t.YPosition, -1)) < 0:
		return d.reject("TAB_OUT_OF_BOUNDS", "A tab's position must be in whole points, on the page.")
	}
	return nil
}
