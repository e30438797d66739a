package signpace

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// TemplateField is a field that [TemplateSendParams.Values] can prefill. The value's form goes by the type:
//
//   - date: YYYY-MM-DD, such as 2027-02-01
//   - number: digits, with commas, points and a minus sign as the signer should see them
//   - radio and dropdown: one of Options
//   - checkbox: any of Options, one on each line
//
// An empty value leaves the field unfilled.
type TemplateField struct {
	Label   string
	Type    FieldType
	Slot    string // the recipient who owns it; empty if it is the sender's
	Options []string
	// ReadOnly says that the signer can't change the value. Otherwise they can, even a prefilled salary.
	ReadOnly bool
	// Required says that the envelope can't be completed while the field is empty.
	Required bool
	// Value is what the template itself has in the field. It stays unless a send gives another.
	Value string
}

// CheckValues returns an error for a label that the template lacks, or a value that does not suit its
// field. It makes no request. [TemplateService.Send] does this check before it creates anything.
func (t *Template) CheckValues(values map[string]string) error {
	known := map[string]bool{}
	for _, f := range t.Fields {
		known[f.Label] = true
		if f.Required && f.ReadOnly && strings.TrimSpace(cmp.Or(values[f.Label], f.Value)) == "" {
			return invalid(fmt.Sprintf("Values[%q]", f.Label), "the field is required and read-only, so without a value nobody could sign")
		}
		if problem := f.problem(values[f.Label]); problem != "" {
			return invalid(fmt.Sprintf("Values[%q]", f.Label), "%s", problem)
		}
	}
	for _, label := range slices.Sorted(maps.Keys(values)) {
		if !known[label] {
			return invalid("Values", "the template has no field labelled %q, only %q", label, t.Labels)
		}
	}
	return nil
}

var number = regexp.MustCompile(`^-?[0-9,.]*[0-9][0-9,.]*$`)

func (f TemplateField) problem(value string) string {
	if value == "" {
		return ""
	}
	var chosen []string
	switch f.Type {
	case FieldDate:
		if _, err := time.Parse(time.DateOnly, value); err != nil {
			return fmt.Sprintf("%q is not a date in the form YYYY-MM-DD; other forms can be read as the wrong day", value)
		}
	case FieldNumber:
		if !number.MatchString(value) {
			return fmt.Sprintf("%q is not a number", value)
		}
	case FieldRadio, FieldDropdown:
		chosen = []string{value}
	case FieldCheckbox:
		chosen = strings.Split(value, "\n")
	}
	for _, choice := range chosen {
		if !slices.Contains(f.Options, choice) {
			return fmt.Sprintf("%q is not one of the options %q", choice, f.Options)
		}
	}
	return ""
}
