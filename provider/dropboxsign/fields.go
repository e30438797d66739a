package dropboxsign

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// sizePerPoint converts a width or a height. The vendor takes those in 1/80 inch, and x and y in points.
const sizePerPoint = 80.0 / 72

// onlyFirstEdits is why most signers can't get a prefilled text.
const onlyFirstEdits = "Dropbox Sign lets a signer edit a prefilled text only if they sign alone or first in order; set ReadOnly, or leave out the value"

// layout turns the fields of a send or of a new template into the vendor's.
//
// Only a merge field can hold a text from the sender, and only a merge field is read-only. The
// sender owns a read-only one, so the form records whose field it is.
type layout struct {
	template  bool // values come with a later send
	firstOnly bool // the first signer signs alone, or before all others

	form           form
	placed, groups []wire.Object
	tagged         bool
	mergeNames     map[string]bool
	tagIDs         map[string]bool
}

func newLayout(signers int, sequential bool) *layout {
	return &layout{firstOnly: signers == 1 || sequential, mergeNames: map[string]bool{}, tagIDs: map[string]bool{}}
}

// add takes the fields of the signer with the given index. owner is the name of that person's parameter.
func (l *layout) add(signer int, owner string, fields []signpace.Field) error {
	for i, f := range fields {
		name := fmt.Sprintf("%s.Fields[%d]", owner, i)
		entry := question{Signer: signer, Label: f.Label, Type: f.Type, Options: f.Options, Value: f.Value, ReadOnly: f.ReadOnly, Required: f.Required()}
		merged, err := l.isMerged(f, signer, name)
		if err != nil {
			return err
		}
		if f.Anchor != "" {
			err = l.addTag(f, &entry, merged, name)
		} else {
			err = l.place(f, &entry, merged, fmt.Sprintf("signer%d_field%d", signer+1, i+1), name)
		}
		if err != nil {
			return err
		}
		if l.tagged && l.placed != nil {
			return wire.Unsupported(name, "Dropbox Sign is not known to take anchors and positions in one envelope")
		}
		if f.Type.TakesValue() && entry.IDs != nil {
			l.form.Fields = append(l.form.Fields, entry)
		}
	}
	return nil
}

// isMerged reports whether f must be a merge field. It refuses what the vendor would ignore.
func (l *layout) isMerged(f signpace.Field, signer int, name string) (bool, error) {
	mayEdit := signer == 0 && l.firstOnly
	switch {
	case f.Type == signpace.FieldName:
		return false, wire.Unsupported(name, "Dropbox Sign has no name field; use a text field")
	case f.ReadOnly:
		return true, nil
	case f.Type == signpace.FieldNumber && f.Value != "":
		return false, wire.Unsupported(name, "Dropbox Sign can't keep a prefilled field to numbers; set ReadOnly, or use a text field")
	case f.Type == signpace.FieldText && f.Value != "" && !mayEdit:
		return false, wire.Unsupported(name, onlyFirstEdits)
	}
	return f.Type == signpace.FieldText && mayEdit && (f.Value != "" || l.template && f.Label != ""), nil
}

// place adds a field that is given by position, and notes in entry what the vendor calls it.
func (l *layout) place(f signpace.Field, entry *question, merged bool, id, name string) error {
	box, err := wire.InPoints(f, name)
	if err != nil {
		return err
	}
	put := func(id string, box wire.Box, settings wire.Object) {
		field := wire.Object{
			"api_id": id, "signer": strconv.Itoa(entry.Signer), "required": f.Required(),
			"document_index": f.File, "page": f.Page, "x": round(box.X), "y": round(box.Y),
			"width": max(round(box.Width*sizePerPoint), 1), "height": max(round(box.Height*sizePerPoint), 1),
		}
		maps.Copy(field, settings)
		if merged {
			wanted, _ := field["name"].(string)
			mergeName := l.takeMergeName(wanted, id)
			field["name"], entry.MergeNames = mergeName, append(entry.MergeNames, mergeName)
		}
		if f.ReadOnly {
			field["signer"] = "sender"
		}
		l.placed, entry.IDs = append(l.placed, field), append(entry.IDs, id)
	}
	if !entry.hasBoxes() {
		put(id, box, singleField(f, merged))
		return nil
	}
	// The vendor's rules for groups have none for "any number of boxes", so optional boxes have no group.
	group := ""
	if !merged && len(f.Options) > 1 && (f.Type == signpace.FieldRadio || f.Required()) {
		group = id
		l.groups = append(l.groups, wire.Object{"group_id": group, "group_label": cmp.Or(f.Label, group), "requirement": groupRule(f)})
	}
	for i, option := range f.Options {
		row := box.Row(i, len(f.Options))
		row.Width = min(row.Width, row.Height)
		row.Height = row.Width
		put(fmt.Sprintf("%s_option%d", id, i+1), row, optionField(f, option, group, merged))
	}
	return nil
}

// singleField returns the settings of a field that is one field for the vendor too.
func singleField(f signpace.Field, merged bool) wire.Object {
	field := wire.Object{"type": string(f.Type)}
	wire.Set(field, "name", f.Label)
	switch {
	case merged:
		field["type"] = "text-merge"
	case f.Type == signpace.FieldDate:
		field["type"] = "date_signed"
	case f.Type == signpace.FieldNumber:
		field["type"], field["validation_type"] = "text", "numbers_only"
	case f.Type == signpace.FieldDropdown:
		field["options"] = f.Options
		wire.Set(field, "content", f.Value)
	}
	return field
}

// optionField returns the settings of one box or button. Without a group to carry the label, its name does.
func optionField(f signpace.Field, option, group string, merged bool) wire.Object {
	name := option
	if group == "" && f.Label != "" && (len(f.Options) > 1 || option != f.Label) {
		name = f.Label + " › " + option
	}
	if merged {
		return wire.Object{"type": "checkbox-merge", "name": name}
	}
	field := wire.Object{"type": string(f.Type), "name": name, "is_checked": isChosen(f.Value, option)}
	if group != "" {
		field["group"], field["required"] = group, false // the group's rule decides
	}
	return field
}

func groupRule(f signpace.Field) string {
	switch {
	case f.Type == signpace.FieldCheckbox:
		return "require_1-ormore"
	case f.Required():
		return "require_1"
	}
	return "require_0-1"
}

// takeMergeName returns a name that no other merge field has, because the vendor fills them by name.
func (l *layout) takeMergeName(wanted, id string) string {
	name := cmp.Or(wanted, id)
	for l.mergeNames[name] {
		name += " (" + id + ")"
	}
	l.mergeNames[name] = true
	return name
}

// addPlaced adds the fields that have a position to a request's body.
func (l *layout) addPlaced(body wire.Object) {
	body["form_fields_per_document"] = l.placed
	if l.groups != nil {
		body["form_field_groups"] = l.groups
	}
}

// addFields returns the send's form. It turns text tags on unless a field has a position. If the
// files have no tags either, the vendor appends a page to sign on.
func addFields(body wire.Object, params signpace.SendParams) (form, error) {
	signers := slices.DeleteFunc(slices.Clone(params.Signers), func(s signpace.Signer) bool { return s.Role == signpace.RoleCC })
	l := newLayout(len(signers), params.Sequential)
	signer := 0
	for i, s := range params.Signers {
		if s.Role == signpace.RoleCC {
			l.form.nameCC(s.Email, s.Name)
			continue
		}
		if err := l.add(signer, fmt.Sprintf("Signers[%d]", i), s.Fields); err != nil {
			return form{}, err
		}
		signer++
	}
	if l.placed != nil {
		l.addPlaced(body)
	} else {
		body["use_text_tags"] = true
		wire.Set(body, "hide_text_tags", l.tagged)
	}
	// A send of files has no roles, so the editor is named as in a text tag.
	if values := l.form.mergeValues("signer1"); values != nil {
		body["custom_fields"] = values
	}
	return l.form, nil
}

func round(value float64) int { return int(math.Round(value)) }
