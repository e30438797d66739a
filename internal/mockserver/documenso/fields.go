package mockserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type fieldInput struct {
	Type, Placeholder, EnvelopeItemID string
	Identifier                        any // a file's name or index
	RecipientID                       int
	box
	FieldMeta fieldMetaInput
}

type fieldMetaInput struct {
	Label, Text, Value, DefaultValue string
	ReadOnly, Required               bool
	Values                           []struct {
		Value   string
		Checked bool
	}
	all object
}

func (in *fieldMetaInput) UnmarshalJSON(data []byte) error {
	type known fieldMetaInput
	return cmp.Or(json.Unmarshal(data, (*known)(in)), json.Unmarshal(data, &in.all))
}

func (d *documenso) addField(e *envelope, owner int, in fieldInput) field {
	meta := in.FieldMeta
	f := field{
		number: d.next(), recipient: owner, fileID: in.EnvelopeItemID, kind: in.Type, box: in.box,
		label: meta.Label, readOnly: meta.ReadOnly, required: meta.Required, extra: meta.all,
	}
	if in.Placeholder != "" {
		f.box = defaultBox()
		f.Width, f.Height = cmp.Or(in.Width, f.Width), cmp.Or(in.Height, f.Height)
	}
	for i, item := range e.files {
		if f.fileID == "" && (in.Identifier == item.name || in.Identifier == float64(i)) {
			f.fileID = item.id
		}
	}
	if value := cmp.Or(meta.Text, meta.Value, meta.DefaultValue); value != "" {
		f.values = []string{value}
	}
	for _, option := range meta.Values {
		f.options = append(f.options, option.Value)
		if option.Checked {
			f.values = append(f.values, option.Value)
		}
	}
	e.fields = append(e.fields, f)
	return f
}

func (d *documenso) addFields(r *request, e *envelope, in targetInput) *reply {
	refusal := d.checkOpen(r, e)
	if refusal != nil {
		return refusal
	}
	for _, f := range in.Data {
		item, owner := e.fileOf(field{fileID: f.EnvelopeItemID}), e.recipient(f.RecipientID)
		switch {
		case item.id == "" || owner == nil:
			return d.badRequest(r, "INVALID_REQUEST", "The field's item or recipient is not on the envelope")
		case f.Placeholder == "" && f.Page < 1:
			return d.invalidInput(r)
		case !item.shows(f.Placeholder):
			return d.badRequest(r, "INVALID_BODY", fmt.Sprintf("Placeholder %q not found in PDF", f.Placeholder))
		}
	}
	added := []object{}
	for _, f := range in.Data {
		added = append(added, fieldForm(e, d.addField(e, f.RecipientID, f)))
	}
	return ok(object{"data": added})
}

func (d *documenso) removeField(r *request, _ *envelope, in targetInput) *reply {
	for _, e := range slices.Backward(d.envelopes) {
		if i := slices.IndexFunc(e.fields, func(f field) bool { return f.number == in.FieldID }); i >= 0 {
			e.fields = slices.Delete(e.fields, i, i+1)
			return ok(object{"success": true})
		}
	}
	return d.failure(r, http.StatusNotFound, "", "Field not found")
}

// fieldForm gives the position and size as strings, although requests give them as numbers.
func fieldForm(e *envelope, f field) object {
	decimal := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	return object{
		"id": f.number, "envelopeId": e.id, "envelopeItemId": e.fileOf(f).id, "recipientId": f.recipient, "type": f.kind,
		"page": f.Page, "positionX": decimal(f.PositionX), "positionY": decimal(f.PositionY), "width": decimal(f.Width), "height": decimal(f.Height),
		"customText": customText(f), "inserted": f.filled, "fieldMeta": fieldMetaForm(f),
	}
}

// customText is a filled field's value. A radio group or a checkbox shows the indexes of the chosen options.
func customText(f field) string {
	if !f.filled || len(f.values) == 0 {
		return ""
	}
	var chosen []string
	for i, option := range f.options {
		if slices.Contains(f.values, option) {
			chosen = append(chosen, strconv.Itoa(i))
		}
	}
	switch f.kind {
	case "RADIO":
		return strings.Join(chosen, ",")
	case "CHECKBOX":
		return "[" + strings.Join(chosen, ",") + "]"
	case "DATE":
		return cmp.Or(f.shown, f.values[0])
	}
	return f.values[0]
}

func fieldMetaForm(f field) object {
	meta := object{}
	maps.Copy(meta, f.extra)
	meta["type"] = strings.ToLower(f.kind)
	delete(meta, "label")
	if f.label != "" {
		meta["label"] = f.label
	}
	if f.readOnly {
		meta["readOnly"] = true
	}
	if f.required {
		meta["required"] = true
	}
	valueKey := map[string]string{"TEXT": "text", "NUMBER": "value", "DROPDOWN": "defaultValue"}[f.kind]
	if valueKey != "" && len(f.values) > 0 {
		meta[valueKey] = f.values[0]
	}
	var options []object
	for i, option := range f.options {
		form := object{"value": option}
		if f.kind != "DROPDOWN" {
			form["id"], form["checked"] = i+1, slices.Contains(f.values, option)
		}
		options = append(options, form)
	}
	if options != nil {
		meta["values"] = options
	}
	return meta
}
