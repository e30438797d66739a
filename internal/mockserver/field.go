package mockserver

import "slices"

// Field is a place in a file where a recipient signs or enters a value.
type Field struct {
	Number, RecipientNumber int
	FileID                  string // empty for the first file
	Kind, Label             string // Kind is in upper case
	TemplateLabel           string // the label in the template, which a prefill may replace
	Box
	Options            []string
	Values             []string // given by the sender; only a checkbox has several
	DisplayValue       string   // the value as the vendor formats it, if that differs
	ReadOnly, Required bool
	// CheckLimits, unless nil, says which of the vendor's own limits a typed value breaks, or returns "".
	CheckLimits func(value string) string
	// Entered is what the field held when its owner signed, in the form of Values. Submitted says that they have.
	Entered   []string
	Submitted bool
	Filled    bool   // it holds the sender's or the signer's value
	Settings  Object // settings that the mock only stores and returns
}

// Box is a field's place, in percent of the page.
type Box struct {
	Page                                int
	PositionX, PositionY, Width, Height float64
}

// Current returns what the field holds: the signer's values once they have signed, and else the sender's.
func (f Field) Current() []string {
	if f.Submitted {
		return f.Entered
	}
	return f.Values
}

// TakesValue reports whether a signer types or chooses the field's value.
func (f Field) TakesValue() bool {
	return slices.Contains([]string{"TEXT", "NUMBER", "RADIO", "CHECKBOX", "DROPDOWN"}, f.Kind)
}

// DefaultBox is the place of a field whose real place the mock does not know.
func DefaultBox() Box { return Box{Page: 1, PositionX: 10, PositionY: 10, Width: 20, Height: 2} }

// FileOf returns the file that f is on, or the zero file.
func (e *Envelope) FileOf(f Field) File {
	for _, item := range e.Files {
		if f.FileID == "" || f.FileID == item.ID {
			return item
		}
	}
	return File{}
}

// sealable reports whether the signed files can be made. They can't if a field is on a
// page that its file lacks, or if a CC, who never signs, has a field that needs a value.
func (e *Envelope) sealable() bool {
	return !slices.ContainsFunc(e.Fields, func(f Field) bool {
		owner := e.RecipientByNumber(f.RecipientNumber)
		optional := !f.Required && f.TakesValue()
		return e.FileOf(f).LacksPage(f.Page) || owner != nil && owner.CC && !f.Filled && !optional
	})
}
