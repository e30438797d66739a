package dropboxsign

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

// layoutInput holds the fields of a send or of a template.
type layoutInput struct {
	Fields []fieldInput `json:"form_fields_per_document"`
	Groups []groupInput `json:"form_field_groups"`
}

type fieldInput struct {
	ID                         string `json:"api_id"`
	Document                   int    `json:"document_index"`
	Type, Name, Group, Content string
	Signer                     owner
	Required                   bool
	Checked                    bool   `json:"is_checked"`
	Validation                 string `json:"validation_type"`
	Options                    []string
	Page, X, Y, Width, Height  int
}

type groupInput struct {
	ID          string `json:"group_id"`
	Label       string `json:"group_label"`
	Requirement string
}

// valueInput fills the merge fields of its name.
type valueInput struct {
	Name, Value, Editor string
	Required            bool
}

// owner is a signer's index, as a number or a string, or else sender.
type owner string

const sender owner = "sender"

func (o *owner) UnmarshalJSON(data []byte) error {
	*o = owner(strings.Trim(string(data), `"`))
	return nil
}

// index returns -1 unless o is a number.
func (o owner) index() int {
	index, err := strconv.Atoi(string(o))
	if err != nil {
		return -1
	}
	return index
}

func (f fieldInput) isMerge() bool { return strings.HasSuffix(f.Type, "-merge") }

func (f fieldInput) isBox() bool { return f.Type == "radio" || strings.HasPrefix(f.Type, "checkbox") }

func (l layoutInput) group(id string) groupInput {
	for _, g := range l.Groups {
		if g.ID == id {
			return g
		}
	}
	return groupInput{}
}

func (l layoutInput) problem(files, signers int) string {
	types := []string{"signature", "initials", "date_signed", "text", "checkbox", "radio", "dropdown", "hyperlink", "text-merge", "checkbox-merge"}
	seen, buttons, chosen := map[string]bool{"": true}, map[string]int{}, map[string]int{}
	for _, f := range l.Fields {
		owned := f.Signer.index() >= 0 && f.Signer.index() < signers || f.Signer == sender && (f.isMerge() || f.Type == "hyperlink")
		switch {
		case seen[f.ID], !slices.Contains(types, f.Type), f.Document < 0, f.Document >= files, !owned:
			return "Invalid form field: " + f.ID
		case f.Type == "dropdown" && (len(f.Options) == 0 || f.Content != "" && !slices.Contains(f.Options, f.Content)):
			return "A dropdown needs options, and its content must be one of them: " + f.ID
		case (f.Group != "" || f.Type == "radio") && l.group(f.Group).ID == "":
			return "The field's group is not in form_field_groups: " + f.ID
		case f.Type == "radio":
			buttons[f.Group]++
			if f.Checked {
				chosen[f.Group]++
			}
		}
		seen[f.ID] = true
	}
	for _, g := range l.Groups {
		switch {
		case g.Label == "", !strings.HasPrefix(g.Requirement, "require_"):
			return "A group needs a group_label and a requirement: " + g.ID
		case buttons[g.ID] == 1, chosen[g.ID] > 1:
			return "A radio group needs two or more buttons, of which at most one is checked: " + g.ID
		}
	}
	return ""
}

// valueTag captures the type, the need, the owner, the name and the id of a tag for a text.
var valueTag = regexp.MustCompile(`\[(text|text-merge)\|(\w+)\|(sender|signer\d+)(?:\|([^\]|]*))?(?:\|([^\]|]*))?[^\]]*\]`)

// taggedFields finds only the tags in a file's uncompressed text.
func taggedFields(files []mockserver.File, signers int) (fields []fieldInput) {
	for document, file := range files {
		for _, tag := range valueTag.FindAllStringSubmatch(string(file.Data), -1) {
			f := fieldInput{Document: document, Type: tag[1], Required: tag[2] == "req", Signer: sender, Name: strings.TrimSpace(tag[4])}
			f.ID = cmp.Or(strings.TrimSpace(tag[5]), "tag"+strconv.Itoa(len(fields)))
			if number := owner(strings.TrimPrefix(tag[3], "signer")).index(); number >= 1 && number <= signers {
				f.Signer = owner(strconv.Itoa(number - 1))
			}
			fields = append(fields, f)
		}
	}
	return fields
}

// part is one of the vendor's fields. The boxes or buttons of one question are parts of one engine field.
type part struct {
	fieldInput
	field  int    // an index into the envelope's Fields
	option string // of a box or a button
	editor string // of a merge field
}

// layOut gives sr its fields. As at the vendor, a value whose name matches no merge field is ignored.
func (d *mock) layOut(sr *signatureRequest, p sendParams) {
	questions := map[[3]string]int{} // the index in sr.Fields, by owner, group and label
	for _, in := range p.Fields {
		if !slices.Contains([]string{"text", "dropdown", "text-merge"}, in.Type) && !in.isBox() {
			continue
		}
		f, part := p.toField(in, sr.Recipients)
		question := [3]string{string(in.Signer), in.Group, f.Label}
		index, found := questions[question]
		if found && in.isBox() && !slices.Contains(sr.Fields[index].Options, part.option) {
			whole := &sr.Fields[index]
			whole.Options, whole.Values = append(whole.Options, f.Options...), append(whole.Values, f.Values...)
			whole.Filled = whole.Filled || f.Filled
		} else {
			index, f.Number = len(sr.Fields), d.NextNumber()
			sr.Fields = append(sr.Fields, f)
		}
		if in.isBox() {
			questions[question] = index
		}
		part.field = index
		sr.parts = append(sr.parts, part)
	}
}

func (p sendParams) toField(in fieldInput, signers []*mockserver.Recipient) (mockserver.Field, part) {
	f := mockserver.Field{
		Kind: strings.ToUpper(strings.TrimSuffix(in.Type, "-merge")), Label: in.Name, Box: mockserver.DefaultBox(), Options: in.Options, Required: in.Required,
	}
	part, signer, value := part{fieldInput: in}, in.Signer.index(), ""
	switch {
	case in.isMerge():
		var given valueInput
		if i := slices.IndexFunc(p.Values, func(v valueInput) bool { return v.Name == in.Name }); i >= 0 {
			given = p.Values[i]
		}
		signer, value, part.editor = p.editorOf(given), given.Value, given.Editor
		f.ReadOnly, f.Required = signer < 0, given.Required
	case in.Type == "dropdown":
		value = in.Content
	case in.Checked:
		value = "true"
	case in.Validation == "numbers_only":
		f.Kind = "NUMBER"
	}
	if in.isBox() {
		f.Label, part.option = p.question(in)
		f.Options = []string{part.option}
		if value == "true" {
			value = part.option
		} else {
			value = ""
		}
	}
	if in.Group != "" {
		f.Required = !strings.HasPrefix(p.group(in.Group).Requirement, "require_0")
	}
	if signer >= 0 {
		f.RecipientNumber = signers[signer].Number
	}
	if value != "" {
		f.Values, f.Filled = []string{value}, true
	}
	return f, part
}

// question returns the label and the option by which SignWith ticks a box or a button. A box that has
// no group can name both, as "Label › option".
func (l layoutInput) question(box fieldInput) (label, option string) {
	name := cmp.Or(box.Name, box.ID)
	if box.Group != "" {
		return l.group(box.Group).Label, name
	}
	if label, option, found := strings.Cut(name, " › "); found {
		return label, option
	}
	if box.isMerge() {
		return name, "true"
	}
	return name, name
}

// editorOf returns the index of the signer who may change a merge field, or -1. As at the vendor, an
// editor is ignored unless they sign alone or first in order.
func (p sendParams) editorOf(value valueInput) int {
	for i, s := range p.Signers {
		isFirst := s.Order != nil && !slices.ContainsFunc(p.Signers, func(other personInput) bool { return other.Order != nil && *other.Order < *s.Order })
		if value.Editor == cmp.Or(s.Role, "signer"+strconv.Itoa(i+1)) && (len(p.Signers) == 1 || isFirst) {
			return i
		}
	}
	return -1
}

// valueForm is an entry of custom_fields or of response_data.
type valueForm struct {
	ID          string `json:"api_id"`
	Name        string `json:"name"`
	Type        string `json:"type"`
	Required    bool   `json:"required"`
	Value       any    `json:"value"`
	SignatureID string `json:"signature_id,omitempty"`
	Editor      string `json:"editor,omitempty"`
}

// values returns the merge fields, and the fields of those who have signed.
func (sr *signatureRequest) values() (merged, entered []valueForm) {
	merged = []valueForm{}
	for _, part := range sr.parts {
		f := sr.Fields[part.field]
		form := valueForm{ID: part.ID, Name: part.Name, Type: part.Type, Required: part.Required, Value: strings.Join(f.Current(), "\n")}
		if part.isBox() {
			form.Value = slices.Contains(f.Current(), part.option)
		}
		if part.isMerge() {
			custom := form
			custom.Type, custom.Editor = strings.TrimSuffix(part.Type, "-merge"), part.editor
			merged = append(merged, custom)
		}
		if signer := sr.RecipientByNumber(f.RecipientNumber); signer != nil && signer.State == mockserver.Signed {
			form.SignatureID = signatureID(signer)
			entered = append(entered, form)
		}
	}
	return merged, entered
}
