package documenso

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/signpace/signpace/internal/mockserver"
)

type fieldInput struct {
	Type, Placeholder, EnvelopeItemID string
	Identifier                        any // a file's name or index
	RecipientID                       int
	mockserver.Box
	FieldMeta fieldMetaInput
}

type fieldMetaInput struct {
	Label, Text, Value, DefaultValue string
	ReadOnly, Required               bool
	Values                           []struct {
		ID      *int
		Value   string
		Checked *bool
	}
	Type                         string
	FontSize, MinValue, MaxValue *float64
	CharacterLimit               int
	all                          mockserver.Object
}

func (in *fieldMetaInput) UnmarshalJSON(data []byte) error {
	type known fieldMetaInput
	return cmp.Or(json.Unmarshal(data, (*known)(in)), json.Unmarshal(data, &in.all))
}

// malformed reports whether the server's schema refuses the field. It accepts a box that runs past the
// page's edge, and a page that the file lacks.
func (in fieldInput) malformed() bool {
	kinds := []string{"SIGNATURE", "FREE_SIGNATURE", "INITIALS", "NAME", "EMAIL", "DATE", "TEXT", "NUMBER", "RADIO", "CHECKBOX", "DROPDOWN"}
	percentages := []float64{in.PositionX, in.PositionY, in.Width, in.Height}
	return !slices.Contains(kinds, in.Type) || in.Placeholder == "" && in.Page < 1 ||
		slices.Min(percentages) < 0 || slices.Max(percentages) > 100 || in.FieldMeta.malformed(in.Type)
}

func (in fieldMetaInput) malformed(kind string) bool {
	for _, option := range in.Values {
		if (kind == "RADIO" || kind == "CHECKBOX") && (option.ID == nil || option.Checked == nil) {
			return true
		}
	}
	return in.all != nil && in.Type != strings.ToLower(kind) || in.FontSize != nil && (*in.FontSize < 8 || *in.FontSize > 96)
}

// checkLimits says which of the field's limits a signer's value breaks, or returns "".
func (in fieldMetaInput) checkLimits(value string) string {
	number, _ := strconv.ParseFloat(strings.ReplaceAll(value, ",", ""), 64)
	switch {
	case in.CharacterLimit > 0 && utf8.RuneCountInString(value) > in.CharacterLimit:
		return fmt.Sprintf("takes %d characters at most", in.CharacterLimit)
	case in.MinValue != nil && number < *in.MinValue:
		return fmt.Sprintf("takes no number under %g", *in.MinValue)
	case in.MaxValue != nil && number > *in.MaxValue:
		return fmt.Sprintf("takes no number over %g", *in.MaxValue)
	}
	return ""
}

// checkFields refuses the fields that the server accepts in a draft, and can't send.
func (d *mock) checkFields(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	for _, f := range e.Fields {
		rule, _ := f.Settings["validationRule"].(string)
		switch {
		case f.Kind == "FREE_SIGNATURE":
			return d.badRequest(r, "INVALID_REQUEST", "A FREE_SIGNATURE field can't be sent")
		case f.Kind == "CHECKBOX" && !slices.Contains([]string{"", "Select at least", "Select exactly", "Select at most"}, rule):
			return d.badRequest(r, "INVALID_REQUEST", "Invalid checkbox validation rule")
		}
	}
	return nil
}

func (d *mock) addField(e *mockserver.Envelope, owner int, in fieldInput) mockserver.Field {
	meta := in.FieldMeta
	f := mockserver.Field{
		Number: d.NextNumber(), RecipientNumber: owner, FileID: in.EnvelopeItemID, Kind: in.Type, Box: in.Box,
		Label: meta.Label, ReadOnly: meta.ReadOnly, Required: meta.Required, Settings: meta.all, CheckLimits: meta.checkLimits,
	}
	if in.Placeholder != "" {
		f.Box = mockserver.DefaultBox()
		f.Width, f.Height = cmp.Or(in.Width, f.Width), cmp.Or(in.Height, f.Height)
	}
	for i, item := range e.Files {
		if f.FileID == "" && (in.Identifier == item.Name || in.Identifier == float64(i)) {
			f.FileID = item.ID
		}
	}
	if value := cmp.Or(meta.Text, meta.Value, meta.DefaultValue); value != "" {
		f.Values = []string{value}
	}
	for _, option := range meta.Values {
		f.Options = append(f.Options, option.Value)
		if option.Checked != nil && *option.Checked {
			f.Values = append(f.Values, option.Value)
		}
	}
	e.Fields = append(e.Fields, f)
	return f
}

func (d *mock) addFields(r *mockserver.Request, e *mockserver.Envelope, in targetInput) *mockserver.Reply {
	refusal := d.checkOpen(r, e)
	if refusal != nil {
		return refusal
	}
	for _, f := range in.Data {
		item, owner := e.FileOf(mockserver.Field{FileID: f.EnvelopeItemID}), e.RecipientByNumber(f.RecipientID)
		switch {
		case item.ID == "" || owner == nil:
			return d.badRequest(r, "INVALID_REQUEST", "The field's item or recipient is not on the envelope")
		case f.malformed():
			return d.invalidInput(r)
		case owner.CC || owner.Role == "VIEWER" || owner.State != mockserver.Pending:
			return d.badRequest(r, "INVALID_REQUEST", "Recipient type cannot have fields, or they have already interacted with the document.")
		case !item.MayContain(f.Placeholder):
			return d.badRequest(r, "INVALID_BODY", fmt.Sprintf("Placeholder %q not found in PDF", f.Placeholder))
		}
	}
	added := []mockserver.Object{}
	for _, f := range in.Data {
		added = append(added, fieldForm(e, d.addField(e, f.RecipientID, f)))
	}
	return mockserver.OK(mockserver.Object{"data": added})
}

func (d *mock) removeField(r *mockserver.Request, _ *mockserver.Envelope, in targetInput) *mockserver.Reply {
	for _, e := range slices.Backward(d.Envelopes) {
		if i := slices.IndexFunc(e.Fields, func(f mockserver.Field) bool { return f.Number == in.FieldID }); i >= 0 {
			e.Fields = slices.Delete(e.Fields, i, i+1)
			return mockserver.OK(mockserver.Object{"success": true})
		}
	}
	return d.Failure(r, http.StatusNotFound, "", "Field not found")
}

// fieldForm gives the position and size as strings, although requests give them as numbers.
func fieldForm(e *mockserver.Envelope, f mockserver.Field) mockserver.Object {
	decimal := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	return mockserver.Object{
		"id": f.Number, "envelopeId": e.ID, "envelopeItemId": e.FileOf(f).ID, "recipientId": f.RecipientNumber, "type": f.Kind,
		"page": f.Page, "positionX": decimal(f.PositionX), "positionY": decimal(f.PositionY), "width": decimal(f.Width), "height": decimal(f.Height),
		"customText": customText(f), "inserted": inserted(f), "fieldMeta": fieldMetaForm(f),
	}
}

// inserted reports whether f has a value. An optional field that the signer left empty has none.
func inserted(f mockserver.Field) bool { return f.Filled && (!f.TakesValue() || len(f.Current()) > 0) }

// customText is a filled field's value. A radio group or a checkbox shows the indexes of the chosen
// options, in the order in which they were chosen.
func customText(f mockserver.Field) string {
	values := f.Current()
	if !f.Filled || len(values) == 0 {
		return ""
	}
	var chosen []string
	for _, value := range values {
		chosen = append(chosen, strconv.Itoa(slices.Index(f.Options, value)))
	}
	switch f.Kind {
	case "RADIO":
		return strings.Join(chosen, ",")
	case "CHECKBOX":
		return "[" + strings.Join(chosen, ",") + "]"
	case "DATE":
		return cmp.Or(f.DisplayValue, values[0])
	}
	return values[0]
}

func fieldMetaForm(f mockserver.Field) mockserver.Object {
	meta := mockserver.Object{}
	maps.Copy(meta, f.Settings)
	meta["type"] = strings.ToLower(f.Kind)
	delete(meta, "label")
	if f.Label != "" {
		meta["label"] = f.Label
	}
	if f.ReadOnly {
		meta["readOnly"] = true
	}
	if f.Required {
		meta["required"] = true
	}
	valueKey := map[string]string{"TEXT": "text", "NUMBER": "value", "DROPDOWN": "defaultValue"}[f.Kind]
	if valueKey != "" && len(f.Values) > 0 {
		meta[valueKey] = f.Values[0]
	}
	var options []mockserver.Object
	for i, option := range f.Options {
		form := mockserver.Object{"value": option}
		if f.Kind != "DROPDOWN" {
			form["id"], form["checked"] = i+1, slices.Contains(f.Values, option)
		}
		options = append(options, form)
	}
	if options != nil {
		meta["values"] = options
	}
	return meta
}
