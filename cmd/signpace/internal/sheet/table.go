package sheet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// separator joins a record's cells, which takes far less memory than a string for each. No cell contains it.
const separator = "\x00"

// record is a line below the header.
type record struct {
	line   int
	packed string
	extra  *extra // nil for most, which halves the size of a record
}

// extra is what is known about a record besides its text. Copies of a record share it, so it never changes.
type extra struct {
	details []detail
	problem string // why the line is not valid CSV
}

func (r record) extras() extra {
	if r.extra == nil {
		return extra{}
	}
	return *r.extra
}

// detail is what a workbook knows about a cell besides its text.
type detail struct {
	column      int
	date, fault string
}

func (r record) split() []string { return strings.Split(r.packed, separator) }

func (r record) detail(column int) detail {
	for _, d := range r.extras().details {
		if d.column == column {
			return d
		}
	}
	return detail{}
}

func (r *record) pack(cells []string) { r.packed = strings.Join(cells, separator) }

// set replaces one cell.
func (r *record) set(column int, text string, about detail) {
	cells := r.split()
	cells = append(cells, make([]string, max(column+1-len(cells), 0))...)
	cells[column] = text
	r.pack(cells)
	r.setDetail(column, about)
}

// setDetail makes a new list, since a former table may share the old one.
func (r *record) setDetail(column int, about detail) {
	details := slices.DeleteFunc(slices.Clone(r.extras().details), func(d detail) bool { return d.column == column })
	if about != (detail{}) {
		details = append(details, about)
	}
	r.setDetails(details)
}

func (r *record) setDetails(details []detail) {
	r.extra = nil
	if len(details) > 0 {
		r.extra = &extra{details: details}
	}
}

// isEmpty reports whether the record shows nothing and has no fault.
func (r record) isEmpty() bool {
	return len(r.extras().details) == 0 && strings.TrimFunc(r.packed, func(c rune) bool { return c == 0 || unicode.IsSpace(c) }) == ""
}

// table is the header and the records of a CSV file or a worksheet.
type table struct {
	*layout
	records []record
	notes   []string
	size    int
	visited int    // bytes of the records that ranges span
	former  *table // a workbook as an earlier release read it, or nil
}

func (t *table) add(rec record) error {
	if len(t.records) == MaxRows {
		return fmt.Errorf("the file has more than %d rows; split it", MaxRows)
	}
	t.records = append(t.records, rec)
	return t.grow(rec, len(rec.packed))
}

// grow counts the text that a record has gained, since a small workbook can repeat one long text in every cell.
func (t *table) grow(rec record, added int) error {
	if len(rec.packed) > MaxLine {
		return errLongLine(rec.line)
	}
	t.size += added
	if t.size > MaxBytes {
		return fmt.Errorf("the text of the cells is over the limit of %d MiB; split the file", MaxBytes>>20)
	}
	return nil
}

// revisit counts a record that a range spans, which bounds the time that overlapping ranges take.
func (t *table) revisit(rec record) error {
	const overhead = 32 // so that short records count too
	t.visited += len(rec.packed) + overhead
	if t.visited > 4*MaxBytes {
		return errors.New("too many merged cells span the rows; unmerge them, or split the file")
	}
	return nil
}

func errLongLine(line int) error {
	return fmt.Errorf("line %d is over the limit of %d MiB", line, MaxLine>>20)
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

// trimEnd drops the empty cells at the end of a line.
func trimEnd(cells []string) []string {
	for len(cells) > 0 && blank(cells[len(cells)-1]) {
		cells = cells[:len(cells)-1]
	}
	return cells
}
