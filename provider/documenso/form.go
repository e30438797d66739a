package documenso

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// fieldMeta holds a field's settings. It keeps the prefilled value after the signer has changed it.
type fieldMeta struct {
	Label       string `json:"label"`
	Placeholder string `json:"placeholder"`
	ReadOnly    bool   `json:"readOnly"`
	Required    bool   `json:"required"`

	Text         string `json:"text"`         // of a text field
	Number       string `json:"value"`        // of a number field
	DefaultValue string `json:"defaultValue"` // of a dropdown
	Values       []struct {
		Value   string `json:"value"`
		Checked bool   `json:"checked"`
	} `json:"values"`
}

// formMeta returns the fieldMeta of a field that takes a value.
func formMeta(f signpace.Field) wire.Object {
	meta := wire.Object{"type": string(f.Type)}
	wire.Set(meta, "label", f.Label)
	wire.Set(meta, "required", f.Required())
	wire.Set(meta, "readOnly", f.ReadOnly)
	var options []wire.Object
	switch f.Type {
	case signpace.FieldText:
		wire.Set(meta, "text", f.Value)
	case signpace.FieldNumber:
		wire.Set(meta, "value", f.Value)
	case signpace.FieldDropdown:
		wire.Set(meta, "defaultValue", f.Value)
		for _, option := range f.Options {
			options = append(options, wire.Object{"value": option})
		}
	case signpace.FieldCheckbox, signpace.FieldRadio:
		chosen := strings.Split(f.Value, "\n")
		for i, option := range f.Options {
			options = append(options, wire.Object{"id": i + 1, "value": option, "checked": slices.Contains(chosen, option)})
		}
	}
	if options != nil {
		meta["values"] = options
	}
	return meta
}

func (f field) label() string { return f.Meta.Value.Label }

func (f field) kind() signpace.FieldType { return signpace.FieldType(strings.ToLower(f.Type)) }

// required ignores the setting on other types, as the server does.
func (f field) required() bool { return f.Meta.Value.Required && f.kind().TakesValue() }

// locked reports whether the field needs a value that only the sender can give.
func (f field) locked() bool { return f.required() && f.Meta.Value.ReadOnly }

func (f field) options() []string {
	var options []string
	for _, option := range f.Meta.Value.Values {
		options = append(options, option.Value)
	}
	return options
}

// prefilled returns the value that the sender gave the field.
func (f field) prefilled() string {
	meta := f.Meta.Value
	var checked []string
	for _, option := range meta.Values {
		if option.Checked {
			checked = append(checked, option.Value)
		}
	}
	return cmp.Or(meta.Text, meta.Number, meta.DefaultValue, strings.Join(checked, "\n"))
}

// indexedVersion is the internalVersion of the envelopes that are known to store a choice as its index.
const indexedVersion = 2

// entered returns the value that the signer left in the field. The server stores a radio field's
// choice as an index from 0, and a checkbox's as a JSON list of indexes in the order of ticking.
func (e *envelope) entered(f field) (string, error) {
	if !f.Inserted || f.CustomText == "" {
		return "", nil
	}
	list := f.CustomText
	switch f.kind() {
	case signpace.FieldRadio:
		list = "[" + list + "]"
	case signpace.FieldCheckbox:
	default:
		return f.CustomText, nil
	}
	options := f.options()
	var indexes []int
	err := json.Unmarshal([]byte(list), &indexes)
	outOfRange := func(i int) bool { return i < 0 || i >= len(options) }
	if err != nil || e.InternalVersion != indexedVersion || slices.ContainsFunc(indexes, outOfRange) {
		return "", wire.Unsupported("id", fmt.Sprintf("the envelope stores the choice in the field %q in an unknown form; Get has the server's reply in Raw", f.label()))
	}
	var chosen []string
	for i, option := range options {
		if slices.Contains(indexes, i) {
			chosen = append(chosen, option)
		}
	}
	return strings.Join(chosen, "\n"), nil
}

// GetValues implements [signpace.ValuesGetter]. The server also shows what someone has typed and
// not yet signed. That is left out, since they can still change it.
func (*provider) GetValues(ctx context.Context, call *signpace.Call, id string) ([]signpace.FieldValue, error) {
	reply, err := get(ctx, call, id)
	if err != nil {
		return nil, err
	}
	e := &reply.Value
	e.sort()
	var values []signpace.FieldValue
	for _, owner := range e.Recipients {
		for _, f := range e.fieldsOf(owner.ID) {
			if !f.kind().TakesValue() {
				continue
			}
			prefilled := f.prefilled()
			value := prefilled
			if owner.SigningStatus == "SIGNED" && owner.Role != "CC" {
				value, err = e.entered(f)
			}
			if err != nil {
				return nil, err
			}
			values = append(values, signpace.FieldValue{
				Label: f.label(), Type: f.kind(), Value: value, Changed: prefilled != "" && value != prefilled,
				RecipientID: strconv.Itoa(owner.ID), Email: owner.Email,
			})
		}
	}
	return values, nil
}
