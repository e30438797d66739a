package dropboxsign

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// This file is the format in which signpace keeps a form in the metadata of an envelope or a template.
// They carry it for ever, so later releases must keep reading it.
//
// The form is JSON, compressed with zlib and written in base64. That text follows the version and a
// colon, and is cut into the entries signpace_form1, signpace_form2 and so on.
const (
	formName    = "signpace_form"
	formVersion = "1"

	// The vendor's limits on metadata.
	maxEntries     = 10
	maxEntryLength = 1000

	// maxFormBytes bounds the JSON, because other accounts choose the metadata of what they send to ours.
	maxFormBytes = 1 << 20
)

// form is what the vendor does not report: the fields before anyone has signed, which boxes belong
// together, what was prefilled, whose a merge field is, and the names of the CCs.
type form struct {
	Fields  []question        `json:"fields,omitempty"`
	CCNames map[string]string `json:"cc,omitempty"` // by address, in lower case
}

type question struct {
	Signer   int                `json:"signer"` // an index into the signers
	Role     string             `json:"role,omitempty"`
	Label    string             `json:"label,omitempty"`
	Type     signpace.FieldType `json:"type"`
	Options  []string           `json:"options,omitempty"`
	Value    string             `json:"value,omitempty"` // as prefilled
	ReadOnly bool               `json:"readonly,omitempty"`
	Required bool               `json:"required,omitempty"`
	// IDs are the vendor's api_ids: one, or one for each box or button. MergeNames are the names of the
	// same fields, if they are merge fields.
	IDs        []string `json:"ids"`
	MergeNames []string `json:"merge,omitempty"`
}

// hasBoxes reports whether each option is a field of its own for the vendor.
func (f question) hasBoxes() bool {
	return f.Type == signpace.FieldCheckbox || f.Type == signpace.FieldRadio
}

func isChosen(value, option string) bool { return slices.Contains(strings.Split(value, "\n"), option) }

// isSound reports whether the field's lists fit each other.
func (f question) isSound() bool {
	parts := 1
	if f.hasBoxes() {
		parts = len(f.Options)
	}
	return f.Signer >= 0 && len(f.IDs) == parts && (f.MergeNames == nil || len(f.MergeNames) == parts)
}

// isPlain reports whether the vendor's reply says all there is to say about the field.
func (f question) isPlain() bool {
	return f.Type == signpace.FieldText && f.Label == "" && f.MergeNames == nil
}

func (f *form) nameCC(email, name string) {
	if name == "" {
		return
	}
	if f.CCNames == nil {
		f.CCNames = map[string]string{}
	}
	f.CCNames[strings.ToLower(email)] = name
}

// mergeValues returns the custom_fields that fill the form's merge fields. editor names the first signer.
func (f form) mergeValues(editor string) (values []wire.Object) {
	for _, field := range f.Fields {
		for i, name := range field.MergeNames {
			value := wire.Object{"name": name}
			if !field.hasBoxes() {
				wire.Set(value, "value", field.Value)
			} else if isChosen(field.Value, field.Options[i]) {
				value["value"] = "true"
			}
			if !field.ReadOnly {
				value["editor"], value["required"] = editor, field.Required
			}
			if len(value) > 1 {
				values = append(values, value)
			}
		}
	}
	return values
}

// withoutFixedValues leaves out the read-only values, which an envelope reports by itself.
func (f form) withoutFixedValues() form {
	f.Fields = slices.Clone(f.Fields)
	for i := range f.Fields {
		if f.Fields[i].ReadOnly {
			f.Fields[i].Value = ""
		}
	}
	return f
}

// addTo puts the form into the entries that metadata has left. A form that says nothing new takes none.
func (f form) addTo(metadata wire.Object) error {
	if f.CCNames == nil && !slices.ContainsFunc(f.Fields, func(field question) bool { return !field.isPlain() }) {
		return nil
	}
	plain, _ := json.Marshal(f) // it has only text, numbers and booleans
	var packed bytes.Buffer     // writes to it can't fail
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(plain)
	_ = w.Close()
	text := formVersion + ":" + base64.RawURLEncoding.EncodeToString(packed.Bytes())
	parts := slices.Collect(slices.Chunk([]byte(text), maxEntryLength))
	if free := maxEntries - len(metadata); len(parts) > free || len(plain) > maxFormBytes {
		return wire.Invalid("Fields", "the labels, options, prefilled values and CCs' names are kept in Dropbox Sign's metadata, "+
			"where they need %d entries and %d are free; use fewer or shorter ones, or less metadata in Extra", len(parts), free)
	}
	for i, part := range parts {
		metadata[formName+strconv.Itoa(i+1)] = string(part)
	}
	return nil
}

// readForm returns the zero form if metadata has none.
func readForm(metadata map[string]wire.Text) (form, error) {
	if metadata[formName+"1"] == "" {
		return form{}, nil
	}
	var text strings.Builder
	for i := range maxEntries {
		text.WriteString(string(metadata[formName+strconv.Itoa(i+1)]))
	}
	version, packed, _ := strings.Cut(text.String(), ":")
	if version != formVersion {
		return form{}, &signpace.Error{Message: "the metadata has a form that this release can't read; upgrade signpace"}
	}
	var f form
	r, err := zlib.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(packed)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(r, maxFormBytes)).Decode(&f)
	}
	if err != nil || slices.ContainsFunc(f.Fields, func(field question) bool { return !field.isSound() }) {
		return form{}, &signpace.Error{Message: "the form in the metadata is damaged", Err: err}
	}
	return f, nil
}
