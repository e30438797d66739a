package documenso

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

type prefillInput struct {
	ID          int
	Type, Label string
	Value       json.RawMessage // an array of strings for a checkbox, and otherwise a string
}

func (in prefillInput) values() (values []string, valid bool) {
	var err error
	if in.Type == "checkbox" {
		err = json.Unmarshal(in.Value, &values)
	} else {
		values = []string{""}
		err = json.Unmarshal(in.Value, &values[0])
	}
	return values, err == nil && slices.Contains([]string{"text", "number", "radio", "checkbox", "dropdown", "date"}, in.Type)
}

// prefill returns a copy of a template's fields with the given values, or a refusal.
func (d *mock) prefill(r *mockserver.Request, template []mockserver.Field, given []prefillInput) ([]mockserver.Field, *mockserver.Reply) {
	fields := slices.Clone(template)
	for _, in := range given {
		values, valid := in.values()
		if !valid {
			return nil, d.invalidInput(r)
		}
		i := slices.IndexFunc(fields, func(f mockserver.Field) bool { return f.Number == in.ID })
		if i < 0 {
			return nil, d.badRequest(r, "INVALID_BODY", fmt.Sprintf("Field %d does not exist in the template", in.ID))
		}
		problem := setPrefill(&fields[i], in, values)
		if problem != "" {
			return nil, d.badRequest(r, "INVALID_BODY", problem)
		}
	}
	return fields, nil
}

// setPrefill stores values in f, or returns the server's message about what is wrong with them.
func setPrefill(f *mockserver.Field, in prefillInput, values []string) (problem string) {
	if !strings.EqualFold(f.Kind, in.Type) {
		return fmt.Sprintf("Field type mismatch for field %d", f.Number)
	}
	switch f.Kind {
	case "RADIO", "CHECKBOX", "DROPDOWN":
		for _, value := range values {
			if !slices.Contains(f.Options, value) {
				return fmt.Sprintf("Value %q not found in options for %s field %d", value, f.Kind, f.Number)
			}
		}
	case "DATE":
		date, valid := parseJavaScriptDate(values[0])
		if !valid {
			return fmt.Sprintf("Invalid date value for field %d: %s", f.Number, values[0])
		}
		f.Values, f.DisplayValue, f.Filled = []string{date.Format(time.DateOnly)}, date.Format("2006-01-02 03:04 PM"), true
		return ""
	}
	f.Values = slices.DeleteFunc(values, func(value string) bool { return value == "" })
	f.TemplateLabel, f.Label = f.Label, in.Label // a prefill with no label erases the field's
	return ""
}

// parseJavaScriptDate reads the common forms that `new Date` accepts, and returns the time in
// the local zone. An ISO date with no time is UTC midnight. Other forms with no zone are local.
func parseJavaScriptDate(text string) (time.Time, bool) {
	for _, layout := range []string{time.DateOnly, "2006-01", "2006", time.RFC3339, "2006-01-02T15:04Z07:00"} {
		date, err := time.Parse(layout, text)
		if err == nil {
			return date.Local(), true
		}
	}
	for _, layout := range []string{
		"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", "2006-1-2", "2006/1/2", "1/2/2006", "1-2-2006", "1.2.2006",
		"January 2, 2006", "Jan 2, 2006", "2 January 2006", "2 Jan 2006",
	} {
		date, err := time.ParseInLocation(layout, text, time.Local)
		if err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}
