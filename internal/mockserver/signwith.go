package mockserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// AccessCodeLabel is the key in SignWith's values for a recipient's access code.
const AccessCodeLabel = "_access_code"

// SignWith fills a recipient's fields by label, and signs. It changes nothing if the vendor's signing page would refuse.
func (s *Server) SignWith(envelopeID, email string, values map[string]string) error {
	var refusal error
	err := s.actAs(envelopeID, email, s.canSign, func(a *Account, r *Recipient) {
		refusal = r.fill(values)
		if refusal == nil {
			a.record(r, Signed)
		}
	})
	return cmp.Or(err, refusal)
}

func (r *Recipient) fill(values map[string]string) error {
	if r.AccessCode != values[AccessCodeLabel] {
		return fmt.Errorf("the access code of %q is missing or wrong", r.Email)
	}
	unused := maps.Clone(values)
	delete(unused, AccessCodeLabel)
	fields := slices.Clone(r.Envelope.Fields)
	for i, f := range fields {
		if f.RecipientNumber != r.Number || !f.TakesValue() {
			continue
		}
		label := cmp.Or(f.TemplateLabel, f.Label)
		entered := f.Values
		if value, given := values[label]; given {
			entered = f.split(value)
		}
		delete(unused, label)
		if problem := f.refusal(entered); problem != "" {
			return fmt.Errorf("the field %q %s", label, problem)
		}
		fields[i].Entered, fields[i].Submitted = entered, true
	}
	if len(unused) > 0 {
		return fmt.Errorf("%q has no field labelled %q", r.Email, slices.Sorted(maps.Keys(unused))[0])
	}
	r.Envelope.Fields = fields
	return nil
}

// split turns a value into the form of [Field.Values].
func (f Field) split(value string) []string {
	switch {
	case value == "":
		return nil
	case f.Kind == "CHECKBOX":
		return strings.Split(value, "\n")
	}
	return []string{value}
}

// refusal says why the signing page would not accept entered. It is empty if the page would.
func (f Field) refusal(entered []string) string {
	unknown := func(choice string) bool { return !slices.Contains(f.Options, choice) }
	switch {
	case f.ReadOnly && !slices.Equal(entered, f.Values):
		return "is read-only"
	case f.Required && len(entered) == 0:
		return "is required"
	case len(f.Options) > 0 && slices.ContainsFunc(entered, unknown):
		return fmt.Sprintf("has only the options %q", f.Options)
	case f.Kind == "NUMBER" && len(entered) > 0 && strings.Trim(entered[0], "0123456789.,-") != "":
		return "takes a number"
	}
	return ""
}
