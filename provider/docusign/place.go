package docusign

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

const (
	maxListItem = 100
	// anchoredRow is the distance in points between the boxes or buttons that are stacked under an anchor.
	anchoredRow = 18
)

// tabKind returns the list that a field goes in, and the shift in points that Docusign advises
// so that the tab appears where it was put.
func tabKind(t signpace.FieldType) (list string, right, down float64) {
	switch t {
	case signpace.FieldInitials:
		return "initialHereTabs", 2, -7
	case signpace.FieldName:
		return "fullNameTabs", -3, -2
	case signpace.FieldDate:
		return "dateSignedTabs", -3, -2
	case signpace.FieldText:
		return "textTabs", -3, -2
	case signpace.FieldNumber:
		return "numberTabs", -3, -2
	case signpace.FieldDropdown:
		return "listTabs", 0, 0
	case signpace.FieldCheckbox:
		return "checkboxTabs", 0, 0
	case signpace.FieldRadio:
		return "radioGroupTabs", 0, 0
	}
	return "signHereTabs", 1, -7
}

// defineTabs returns one person's tabs. prefix starts the name of their parameter.
func defineTabs(role signpace.Role, fields []signpace.Field, names tabNames, prefix string) (wire.Object, error) {
	tabs := wire.Object{}
	for i, f := range fields {
		box, err := checkField(f, fmt.Sprintf("%sFields[%d]", prefix, i))
		if err != nil {
			return nil, err
		}
		list, _, _ := tabKind(f.Type)
		switch f.Type {
		case signpace.FieldCheckbox:
			addCheckboxes(tabs, f, box, names)
		case signpace.FieldRadio:
			addTab(tabs, list, radioGroup(f, box, names.next(list, f.Label)))
		case signpace.FieldText, signpace.FieldNumber, signpace.FieldDropdown:
			addTab(tabs, list, valueTab(f, box, names.next(list, f.Label)))
		default:
			addTab(tabs, list, placedTab(f, box, 0))
		}
	}
	if role == signpace.RoleApprover { // Docusign has no such role, only a button for a signer
		addTab(tabs, "approveTabs", wire.Object{"documentId": "1", "pageNumber": "1", "xPosition": "20", "yPosition": "20"})
	}
	return tabs, nil
}

// checkField applies Docusign's limits, and returns the field's box unless it has an anchor.
func checkField(f signpace.Field, name string) (wire.Box, error) {
	err := wire.CheckLength(name+".Label", f.Label, maxLabel)
	longest := maxLabel
	if f.Type == signpace.FieldDropdown {
		longest = maxListItem
	}
	for _, option := range f.Options {
		err = cmp.Or(err, wire.CheckLength(name+".Options", option, longest))
	}
	if err != nil || f.Anchor != "" {
		return wire.Box{}, err
	}
	return wire.InPoints(f, name)
}

// place returns where a tab goes. row counts the boxes or buttons of f from 0.
func place(f signpace.Field, box wire.Box, row int) wire.Object {
	if f.Anchor != "" {
		t := wire.Object{"anchorString": f.Anchor, "anchorIgnoreIfNotPresent": "false", "anchorCaseSensitive": "true"}
		if row > 0 {
			t["anchorUnits"], t["anchorYOffset"] = "pixels", strconv.Itoa(row*anchoredRow)
		}
		return t
	}
	if row > 0 {
		box = box.Row(row, len(f.Options))
	}
	_, right, down := tabKind(f.Type)
	return wire.Object{"pageNumber": strconv.Itoa(f.Page), "xPosition": points(box.X + right), "yPosition": points(box.Y + down)}
}

func documentID(f signpace.Field) string { return strconv.Itoa(f.File + 1) }

func placedTab(f signpace.Field, box wire.Box, row int) wire.Object {
	t := place(f, box, row)
	t["documentId"] = documentID(f)
	return t
}

// rules states both flags, since Docusign does not document their defaults.
func rules(f signpace.Field) wire.Object {
	return wire.Object{"required": strconv.FormatBool(f.Required()), "locked": strconv.FormatBool(f.ReadOnly)}
}

func valueTab(f signpace.Field, box wire.Box, name string) wire.Object {
	t := placedTab(f, box, 0)
	maps.Copy(t, rules(f))
	t["tabLabel"] = name
	wire.Set(t, "value", f.Value)
	wire.Set(t, "tooltip", f.Label)
	if f.Anchor == "" {
		t["width"], t["height"] = points(box.Width), points(box.Height)
	}
	for _, option := range f.Options {
		addTab(t, "listItems", wire.Object{"text": option, "value": option, "selected": strconv.FormatBool(option == f.Value)})
	}
	return t
}

func radioGroup(f signpace.Field, box wire.Box, name string) wire.Object {
	group := wire.Object{"documentId": documentID(f), "groupName": name}
	for row, option := range f.Options {
		button := place(f, box, row)
		maps.Copy(button, rules(f))
		button["value"], button["selected"] = option, strconv.FormatBool(option == f.Value)
		addTab(group, "radios", button)
	}
	return group
}

// addCheckboxes puts even a single box in a group, because only a group can be required.
func addCheckboxes(tabs wire.Object, f signpace.Field, box wire.Box, names tabNames) {
	group, least := names.next(groupsList, f.Label), "0"
	if f.Required() {
		least = "1"
	}
	addTab(tabs, groupsList, wire.Object{
		"documentId": documentID(f), "pageNumber": strconv.Itoa(max(f.Page, 1)), "tabScope": "document",
		"groupLabel": group, "groupRule": "SelectAtLeast", "minimumRequired": least, "maximumAllowed": strconv.Itoa(len(f.Options)),
	})
	ticked := strings.Split(f.Value, "\n")
	for row, option := range f.Options {
		t := placedTab(f, box, row)
		t["tabLabel"], t["tabGroupLabels"] = names.next("checkboxTabs", option), []string{group}
		t["selected"], t["locked"] = strconv.FormatBool(slices.Contains(ticked, option)), strconv.FormatBool(f.ReadOnly)
		addTab(tabs, "checkboxTabs", t)
	}
}

func addTab(tabs wire.Object, list string, t wire.Object) {
	earlier, _ := tabs[list].([]wire.Object)
	tabs[list] = append(earlier, t)
}

// points rounds, since Docusign takes only whole points that are not negative.
func points(value float64) string { return strconv.Itoa(max(int(math.Round(value)), 0)) }
