package sheet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
)

// This file turns the values of a fields table into what each row's fields are prefilled with.

// prefill reads the value on a line of a fields table.
func (l *line) prefill(f *fieldLine) {
	column, ok := l.titled["value"]
	if !ok {
		return
	}
	read := l.cell
	if f.Type == signpace.FieldDate {
		read = l.day
	}
	text := read(column)
	if text == "" {
		return
	}
	value, err := parsePattern(text)
	if err != nil {
		l.complain("the value %.80q: %s", text, err)
	}
	if f.Type == signpace.FieldCheckbox && len(f.Options) == 0 && meansNo(f.Label) {
		l.complain("a value is ambiguous for a box with the label %q, which yes would tick; give the field options, as in Yes|No", f.Label)
	}
	f.ReadOnly = true
	if f.Type == signpace.FieldDate { // a vendor's date field always shows the day of signing
		f.Type, f.date = signpace.FieldText, true
	}
	if len(value.titles()) == 0 {
		f.Value = l.inForm(f, value.expand(nil))
		return
	}
	// The key is part of what a journal knows a row by, so it must be the same in every release.
	f.value, f.ValueFrom = value, fmt.Sprintf("%d %s %t %q %s", f.Signer, f.Type, f.date, f.Label, text)
}

// inForm returns a value in the form that its field takes.
func (l *line) inForm(f *fieldLine, value string) string {
	if f.date {
		if _, err := time.Parse(time.DateOnly, value); err != nil {
			l.complain("%.80q is not a date in the form YYYY-MM-DD; other forms can be read as the wrong day", value)
		}
	}
	if f.Type != signpace.FieldCheckbox || slices.Contains(f.Options, value) {
		return value
	}
	if len(f.Options) > 0 {
		return strings.Join(splitChoices(value), "\n")
	}
	if meansYes(value) || strings.EqualFold(value, f.Label) {
		return f.Label
	}
	if value != "" && !meansNo(value) {
		l.complain("%.80q neither ticks the box %q nor leaves it empty; write yes or no", value, f.Label)
	}
	return ""
}

func meansYes(text string) bool {
	return slices.Contains([]string{"yes", "true", "x", "1"}, strings.ToLower(text))
}

func meansNo(text string) bool {
	return slices.Contains([]string{"no", "false", "0"}, strings.ToLower(text))
}

// bindFields points the table's placeholders at the sheet's columns.
func (l *layout) bindFields() error {
	for _, f := range l.fields {
		if missing := l.header.missing(f.value.titles()); len(missing) > 0 {
			return fmt.Errorf("line %d of the fields table: no column has the title %s; the titles on line %d are %s",
				f.Line, list(missing), l.header.line, list(l.header.titles()))
		}
		if err := l.header.bind(f.value); err != nil {
			return fmt.Errorf("line %d of the fields table: %w", f.Line, err)
		}
		l.use(f.value)
	}
	return nil
}

// checkFieldSigners makes sure that the table's signer n is the one in the sheet's n-th email column.
func (l *layout) checkFieldSigners() error {
	for _, f := range l.fields {
		if f.Signer > len(l.signers) || l.signers[f.Signer-1] != f.Signer {
			lacking := 1
			for slices.Contains(l.signers, lacking) {
				lacking++
			}
			return fmt.Errorf("line %d of the fields table is for signer %d, and the sheet has no column \"email%d\"", f.Line, f.Signer, lacking)
		}
		l.lastWithFields = max(l.lastWithFields, f.Signer)
	}
	return nil
}

// fieldValues adds the row's values for the table's fields. It refuses a row whose letter would have a
// gap, and one whose signers would move up into the fields of a signer who is missing.
func (l *line) fieldValues(values map[string]string) map[string]string {
	for n := 1; n <= l.lastWithFields; n++ {
		if l.about(role{email, n}) == "" {
			l.complain("signer %d is empty, and the fields table needs %d; fill it in, or send the row in a job of its own", n, l.lastWithFields)
		}
	}
	for i := range l.fields {
		f := &l.fields[i]
		if f.value == nil {
			continue
		}
		if values == nil {
			values = map[string]string{}
		}
		read := l.cell
		if f.date {
			read = l.day
		}
		values[f.ValueFrom] = l.inForm(f, f.value.expand(func(column int) string {
			cell := read(column)
			if cell == "" && f.Type != signpace.FieldCheckbox {
				l.complain("the cell under %q is empty, and line %d of the fields table puts it in the document; fill it in", l.header.columns[column].title, f.Line)
			}
			return cell
		}))
	}
	return values
}
