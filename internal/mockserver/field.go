package mockserver

import "slices"

type field struct {
	number, recipient int
	fileID            string // empty for the first file
	kind, label       string // kind is in upper case
	templateLabel     string // the label in the template, which a prefill may replace
	box
	options            []string
	values             []string // given by the sender; only a checkbox has several
	shown              string   // a date in the vendor's format
	readOnly, required bool
	filled             bool   // it holds the sender's or the signer's value
	extra              object // settings that the mock only stores and returns
}

// box is a field's place, in percent of the page.
type box struct {
	Page                                int
	PositionX, PositionY, Width, Height float64
}

// defaultBox is the place of a field whose real place the mock does not know.
func defaultBox() box { return box{Page: 1, PositionX: 10, PositionY: 10, Width: 20, Height: 2} }

// fileOf returns the file that f is on, or the zero file.
func (e *envelope) fileOf(f field) file {
	for _, item := range e.files {
		if f.fileID == "" || f.fileID == item.id {
			return item
		}
	}
	return file{}
}

// sealable reports whether the signed files can be made. They can't if a field is on a
// page that its file lacks, or if a CC, who never signs, has a field that needs a value.
func (e *envelope) sealable() bool {
	return !slices.ContainsFunc(e.fields, func(f field) bool {
		owner := e.recipient(f.recipient)
		optional := !f.required && slices.Contains([]string{"TEXT", "NUMBER", "RADIO", "CHECKBOX", "DROPDOWN"}, f.kind)
		return e.fileOf(f).lacksPage(f.Page) || owner != nil && owner.cc && !f.filled && !optional
	})
}
