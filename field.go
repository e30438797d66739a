package signpace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/once/fingerprint"
)

// Field is a place for a signer to fill in, given by an anchor or by position.
type Field struct {
	Type FieldType // a signature by default
	File int       // an index into SendParams.Files

	// Anchor is text in the PDF that the field replaces. Some vendors find any text,
	// and others only markers of their own form.
	Anchor string

	Page int // from 1
	// X and Y place the field's top left corner from that of the page as it is shown, so after any
	// rotation. All four are percentages of the page.
	X, Y, Width, Height float64
	// PageWidth and PageHeight are the page's size in points, which signpace reads from the PDF. Give
	// them only for a file that it can't read: 595 by 842 is A4, and 612 by 792 is US Letter.
	PageWidth, PageHeight float64

	// The rest is for text, number, checkbox, radio and dropdown fields.

	// Label names the field in [EnvelopeService.Values]. Each of a signer's labels must differ.
	Label string
	// Value prefills the field, in the form that [TemplateField] gives for its type.
	Value string
	// ReadOnly keeps the signer from changing Value.
	ReadOnly bool
	// Optional lets the signer leave the field empty. Otherwise they must fill it, or tick one of its
	// boxes, on every vendor. A read-only field is never required.
	Optional bool
	// Options are the choices of a checkbox, radio or dropdown field. Boxes and buttons are stacked from
	// the top of the field. A checkbox with none is a single box, whose option is its Label.
	Options []string
}

// Required reports whether the signer must fill the field.
func (f Field) Required() bool { return !f.Optional && !f.ReadOnly }

// FieldType is what goes into a [Field]. A [TemplateField] of a type that signpace does not know has
// the vendor's word.
type FieldType string

// The field types.
const (
	FieldSignature FieldType = "signature"
	FieldInitials  FieldType = "initials"
	FieldName      FieldType = "name"
	FieldDate      FieldType = "date" // in a [Field], the day of signing
	FieldText      FieldType = "text"
	FieldNumber    FieldType = "number"
	FieldCheckbox  FieldType = "checkbox"
	FieldRadio     FieldType = "radio"
	FieldDropdown  FieldType = "dropdown"
)

// TakesValue reports whether a signer types or chooses the value of a [Field] of this type.
func (t FieldType) TakesValue() bool { return t == FieldText || t == FieldNumber || t.hasOptions() }

func (t FieldType) hasOptions() bool {
	return t == FieldCheckbox || t == FieldRadio || t == FieldDropdown
}

// prepareFields returns a checked copy of one person's fields, with the defaults filled in. owner is
// the name of that person's parameter.
func prepareFields(fields []Field, files int, profile Profile, owner string) ([]Field, error) {
	fields = slices.Clone(fields)
	labels := map[string]bool{}
	for i := range fields {
		f, name := &fields[i], fmt.Sprintf("%s.Fields[%d]", owner, i)
		f.Type, f.Label = cmp.Or(f.Type, FieldSignature), strings.TrimSpace(f.Label)
		if f.Type == FieldCheckbox && len(f.Options) == 0 && f.Label != "" {
			f.Options = []string{f.Label}
		}
		if err := checkText(name, f.Label+f.Value+strings.Join(f.Options, "\n")); err != nil {
			return nil, err
		}
		if problem := cmp.Or(f.contentProblem(), f.placeProblem(files)); problem != "" {
			return nil, invalid(name, "%s", problem)
		}
		if f.isFormField() && !profile.Offers.Forms {
			return nil, notOffered(profile, name)
		}
		if f.Label != "" && labels[f.Label] {
			return nil, invalid(name, "this person has another field labelled %q", f.Label)
		}
		labels[f.Label] = true
	}
	return fields, nil
}

// fitToPages checks that the page of each field exists, and fills in its size unless the caller gave
// one. It leaves alone the fields of a file whose pages are not known.
func fitToPages(fields []Field, files []File, owner string) error {
	for i := range fields {
		f := &fields[i]
		file := files[f.File]
		pages := file.checked.Pages
		switch {
		case f.Page == 0 || len(pages) == 0:
		case f.Page > len(pages):
			return invalid(fmt.Sprintf("%s.Fields[%d].Page", owner, i), "is %d, and %q ends at page %d", f.Page, file.Name, len(pages))
		case f.PageWidth == 0:
			f.PageWidth, f.PageHeight = pages[f.Page-1].Width, pages[f.Page-1].Height
		}
	}
	return nil
}

// isFormField reports whether f needs more of a vendor than a plain place to write.
func (f Field) isFormField() bool {
	return f.Label != "" || f.Value != "" || f.ReadOnly || f.Optional || len(f.Options) > 0 || f.Type == FieldNumber
}

func (f Field) contentProblem() string {
	unusable := func(option string) bool {
		return option == "" || option != strings.TrimSpace(option) || strings.ContainsAny(option, "\r\n")
	}
	switch {
	case !f.Type.TakesValue() && !slices.Contains([]FieldType{FieldSignature, FieldInitials, FieldName, FieldDate}, f.Type):
		return fmt.Sprintf("%q is not a field type", f.Type)
	case !f.Type.TakesValue() && f.isFormField():
		return fmt.Sprintf("a %s field has no Label, Value, ReadOnly, Optional or Options; set Type", f.Type)
	case !f.Type.hasOptions() && len(f.Options) > 0:
		return fmt.Sprintf("a %s field has no Options", f.Type)
	case f.Type == FieldCheckbox && len(f.Options) == 0:
		return "a checkbox needs a Label or Options"
	case f.Type == FieldDropdown && len(f.Options) == 0, f.Type == FieldRadio && len(f.Options) < 2:
		return fmt.Sprintf("a %s field needs Options to choose from", f.Type)
	case slices.ContainsFunc(f.Options, unusable), len(slices.Compact(slices.Sorted(slices.Values(f.Options)))) < len(f.Options):
		return "each option must differ from the others, and be one line with no space at either end"
	}
	return TemplateField{Type: f.Type, Options: f.Options}.problem(f.Value)
}

func (f Field) placeProblem(files int) string {
	onPage := f.X >= 0 && f.Y >= 0 && f.Width >= 0 && f.Height >= 0 && f.X+f.Width <= 100 && f.Y+f.Height <= 100
	switch {
	case f.File < 0 || f.File >= files:
		return fmt.Sprintf("File is %d, and there are %d files", f.File, files)
	case !onPage:
		return "X, Y, Width and Height are percentages, and must keep the field on the page"
	case (f.PageWidth != 0 || f.PageHeight != 0) && !(isPageSide(f.PageWidth) && isPageSide(f.PageHeight)):
		return "PageWidth and PageHeight are in points, and must both be from 72 to 14,400; A4 is 595 by 842"
	case f.Anchor != "" && (f.Page != 0 || f.X != 0 || f.Y != 0):
		return "give an Anchor or a position, not both"
	case f.Anchor == "" && (f.Page < 1 || f.Width == 0 || f.Height == 0):
		return "give an Anchor, or a Page (from 1) with a Width and a Height"
	}
	return ""
}

// isPageSide reports whether points is between one inch and the largest page that a PDF allows.
// The lower bound catches a size that was given in inches.
func isPageSide(points float64) bool { return points >= 72 && points <= 14_400 }

// describe adds the field with the given index to the entries of its owner.
func (f Field) describe(owner string, index int, what fingerprint.Content) {
	n := strconv.Itoa(index)
	what.Add(owner+".field"+n, fmt.Sprintf("%s %d %q %d %g %g %g %g", f.Type, f.File, f.Anchor, f.Page, f.X, f.Y, f.Width, f.Height))
	if f.PageWidth != 0 {
		what.Add(owner+".page"+n, fmt.Sprintf("%g %g", f.PageWidth, f.PageHeight))
	}
	if f.isFormField() {
		what.Add(owner+".form"+n, fmt.Sprintf("%q %q %t %t %q", f.Label, f.Value, f.ReadOnly, f.Optional, f.Options))
	}
}
