package mockserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// AccessCodeLabel is the key in SignWith's values for a recipient's access code.
const AccessCodeLabel = "_access_code"

// errEntry marks a refusal that the signer can mend by entering something else.
var errEntry = errors.New("the signing page refuses")

// Sign signs for a recipient who enters nothing.
func (s *Server) Sign(envelopeID, email string) error { return s.SignWith(envelopeID, email, nil) }

// SignWith fills a recipient's fields by label, and signs. It changes nothing if the vendor's signing page would refuse.
func (s *Server) SignWith(envelopeID, email string, values map[string]string) error {
	var refusal error
	err := s.actAs(envelopeID, email, s.canSign, func(a *Account, r *Recipient) { refusal = a.sign(r, values) })
	return cmp.Or(err, refusal)
}

func (a *Account) sign(r *Recipient, values map[string]string) error {
	if err := r.fill(values); err != nil {
		return fmt.Errorf("%w: %w", errEntry, err)
	}
	a.record(r, Signed)
	return nil
}

// fill stores what r has entered. The mock makes up a value for an empty required field that a test
// can't name, since it has no label. Where values is nil, it does so for the fields of a template
// from AddTemplate too, which stands for one that somebody else has designed.
func (r *Recipient) fill(values map[string]string) error {
	if r.AccessCode != values[AccessCodeLabel] {
		return fmt.Errorf("the access code of %q is missing or wrong", r.Email)
	}
	e := r.Envelope
	makeUpAll := values == nil && e.Source != nil && e.Source.addedByTest
	unused := maps.Clone(values)
	delete(unused, AccessCodeLabel)
	fields := slices.Clone(e.Fields)
	for i, f := range fields {
		if f.RecipientNumber != r.Number || !f.TakesValue() {
			continue
		}
		label, entered := f.name(), f.Values
		if value, given := values[label]; given {
			entered = f.split(value)
			if problem := f.refusal(entered); problem != "" {
				return fmt.Errorf("the field %q %s", label, problem)
			}
		}
		delete(unused, label)
		if f.Required && len(entered) == 0 {
			if f.ReadOnly {
				return fmt.Errorf("the field %q is required, read-only and empty, so nobody can sign", label)
			}
			if label != "" && !makeUpAll {
				return fmt.Errorf("the field %q is required; give it a value with SignWith", label)
			}
			entered = f.madeUp()
		}
		fields[i].Entered, fields[i].Submitted = entered, true
	}
	if len(unused) > 0 {
		return fmt.Errorf("%q has no field labelled %q", r.Email, slices.Sorted(maps.Keys(unused))[0])
	}
	copy(e.Fields, fields)
	return nil
}

// name is the label that a signer's value goes by.
func (f Field) name() string { return cmp.Or(f.TemplateLabel, f.Label) }

// madeUp returns a value that suits the field.
func (f Field) madeUp() []string {
	switch {
	case len(f.Options) > 0:
		return f.Options[:1:1]
	case f.Kind == "CHECKBOX":
		return []string{f.name()}
	case f.Kind == "NUMBER":
		return []string{"1"}
	}
	return []string{"sample"}
}

// split turns a value into the form of [Field.Values].
func (f Field) split(value string) []string {
	switch {
	case value == "":
		return nil
	case f.Kind == "CHECKBOX":
		ticked := strings.Split(value, "\n")
		slices.SortStableFunc(ticked, func(a, b string) int { return slices.Index(f.Options, a) - slices.Index(f.Options, b) })
		return slices.Compact(ticked)
	}
	return []string{value}
}

// refusal says why the signing page would not accept entered. It is empty if the page would.
func (f Field) refusal(entered []string) string {
	unknown := func(choice string) bool { return !slices.Contains(f.Options, choice) }
	switch {
	case f.ReadOnly && !slices.Equal(entered, f.split(strings.Join(f.Values, "\n"))):
		return "is read-only"
	case len(f.Options) > 0 && slices.ContainsFunc(entered, unknown):
		return fmt.Sprintf("has only the options %q", f.Options)
	case f.Kind == "NUMBER" && len(entered) > 0 && strings.Trim(entered[0], "0123456789.,-") != "":
		return "takes a number"
	case f.CheckLimits != nil && len(entered) > 0:
		return f.CheckLimits(entered[0])
	}
	return ""
}

// FieldState is documented at signpacetest.Field.
type FieldState struct {
	Email    string   `json:"email"`
	Label    string   `json:"label"`
	Type     string   `json:"type"`
	Value    string   `json:"value"`
	Options  []string `json:"options"`
	ReadOnly bool     `json:"readOnly"`
	Required bool     `json:"required"`
}

// Fields is documented at signpacetest.Server.Fields.
func (s *Server) Fields(envelopeID string) (fields []FieldState) {
	s.locked(func() {
		e := s.ownerOf(envelopeID).EnvelopeByID[envelopeID]
		if e == nil {
			return
		}
		for _, f := range e.Fields {
			state := FieldState{
				Label: f.name(), Type: strings.ToLower(f.Kind), Value: strings.Join(f.Current(), "\n"),
				Options: slices.Clone(f.Options), ReadOnly: f.ReadOnly, Required: f.Required,
			}
			if owner := e.RecipientByNumber(f.RecipientNumber); owner != nil {
				state.Email = owner.Email
			}
			fields = append(fields, state)
		}
	})
	return fields
}

// NeedsSecondFactor reports whether the recipient with the given address must enter a code that the vendor sends.
func (s *Server) NeedsSecondFactor(envelopeID, email string) (needs bool) {
	s.locked(func() {
		e := s.ownerOf(envelopeID).EnvelopeByID[envelopeID]
		needs = e != nil && slices.ContainsFunc(e.Recipients, func(r *Recipient) bool { return r.SecondFactor && strings.EqualFold(r.Email, email) })
	})
	return needs
}
