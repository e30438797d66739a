package dropboxsign

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// reportedField is an entry of response_data, which has what signers entered, or of custom_fields,
// which has the merge fields.
type reportedField struct {
	ID          string        `json:"api_id"`
	SignatureID string        `json:"signature_id"`
	Name        string        `json:"name"`
	Type        string        `json:"type"`
	Value       reportedValue `json:"value"`
}

// reportedValue is a string as it is, and a boolean as "true" or "false".
type reportedValue string

func (v *reportedValue) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(v))
	}
	*v = reportedValue(data)
	return nil
}

func (v reportedValue) ticked() bool { return v == "true" || v == "1" }

// filledRequest is an envelope with its fields, which other operations need not decode.
type filledRequest struct {
	signatureRequest
	Entered []reportedField `json:"response_data"`
	Merged  []reportedField `json:"custom_fields"`
}

func decodeFilled(raw json.RawMessage) *filledRequest {
	var kept wire.Kept[filledRequest]
	_ = kept.UnmarshalJSON(raw) // it is valid JSON or empty, and a field of another type is no error
	return &kept.Value
}

// GetValues implements [signpace.ValuesGetter]. A signer's field that signpace did not place shows only
// once they have signed. Each of its boxes and buttons is then a value of its own, "true" or empty.
func (*provider) GetValues(ctx context.Context, call *signpace.Call, id string) ([]signpace.FieldValue, error) {
	reply, err := get(ctx, call, id)
	if err != nil {
		return nil, err
	}
	sr := decodeFilled(reply.Request.Raw)
	form, err := readForm(sr.Metadata)
	if err != nil {
		return nil, wire.About(id, err)
	}
	var values []signpace.FieldValue
	ids, mergeNames := map[string]bool{}, map[string]bool{} // of the fields that have a value already
	for _, f := range form.Fields {
		values = append(values, sr.valueOf(f))
		for _, id := range f.IDs {
			ids[id] = true
		}
		for _, name := range f.MergeNames {
			mergeNames[name] = true
		}
	}
	for _, f := range sr.Entered {
		isMerge := strings.HasSuffix(f.Type, "-merge")
		if value, ok := sr.plainValue(f); ok && !ids[f.ID] && (!isMerge || !mergeNames[f.Name]) {
			values = append(values, value)
			mergeNames[f.Name] = mergeNames[f.Name] || isMerge
		}
	}
	for _, f := range sr.Merged {
		if value, ok := sr.plainValue(f); ok && !mergeNames[f.Name] {
			values = append(values, value)
		}
	}
	return values, nil
}

// valueOf joins what the vendor reports for the parts of one of the form's fields.
func (sr *filledRequest) valueOf(f question) signpace.FieldValue {
	owner := sr.ownerOf(f)
	value := signpace.FieldValue{Label: f.Label, Type: f.Type, RecipientID: owner.ID, Email: owner.Email}
	signed := owner.Status == "signed"
	prefilled := f.Value
	if f.hasBoxes() { // in the order of the options, as the value will be
		prefilled = strings.Join(slices.DeleteFunc(slices.Clone(f.Options), func(option string) bool { return !isChosen(f.Value, option) }), "\n")
	}
	if !signed && !f.ReadOnly {
		value.Value = prefilled
		return value
	}
	var lines []string
	for i := range f.IDs {
		switch part := sr.partOf(f, i); {
		case !f.hasBoxes():
			lines = append(lines, string(part))
		case part.ticked():
			lines = append(lines, f.Options[i])
		}
	}
	value.Value = strings.Join(lines, "\n")
	value.Changed = !f.ReadOnly && prefilled != "" && value.Value != prefilled
	return value
}

// partOf returns what the vendor reports for the given one of f's IDs.
func (sr *filledRequest) partOf(f question, part int) reportedValue {
	for _, entered := range sr.Entered {
		if entered.ID == f.IDs[part] {
			return entered.Value
		}
	}
	for _, merged := range sr.Merged {
		if f.MergeNames != nil && merged.Name == f.MergeNames[part] {
			return merged.Value
		}
	}
	return ""
}

// ownerOf does not go by address or id, because a correction changes both.
func (sr *filledRequest) ownerOf(f question) signature {
	for _, entered := range sr.Entered {
		if owner := sr.signatureByID(entered.SignatureID); owner.ID != "" && !f.ReadOnly && slices.Contains(f.IDs, entered.ID) {
			return owner
		}
	}
	for i, s := range sr.Signatures {
		if f.Role != "" && s.Role == f.Role || f.Role == "" && i == f.Signer {
			return s
		}
	}
	return signature{}
}

func (sr *filledRequest) signatureByID(id string) signature {
	for _, s := range sr.Signatures {
		if s.ID == id {
			return s
		}
	}
	return signature{}
}

// plainValue is for a field that the form lacks. It reports false for one that nobody types or chooses.
func (sr *filledRequest) plainValue(f reportedField) (signpace.FieldValue, bool) {
	owner := sr.signatureByID(f.SignatureID)
	value := signpace.FieldValue{
		Label: f.Name, Type: signpace.FieldType(strings.TrimSuffix(f.Type, "-merge")), Value: string(f.Value), RecipientID: owner.ID, Email: owner.Email,
	}
	if value.Type == signpace.FieldCheckbox || value.Type == signpace.FieldRadio {
		value.Value = ""
		if f.Value.ticked() {
			value.Value = "true"
		}
	}
	return value, value.Type.TakesValue()
}
