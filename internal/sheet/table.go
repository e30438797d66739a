package sheet

import (
	"fmt"
	"strings"
)

// separator joins a record's cells, which takes far less memory than a string for each. No cell contains it.
const separator = "\x00"

// record is a line below the header.
type record struct {
	line    int
	packed  string
	details []detail
	problem string
}

// detail is what a workbook knows about a cell besides its text.
type detail struct {
	column      int
	date, fault string
}

func (r record) split() []string { return strings.Split(r.packed, separator) }

func (r record) detail(column int) detail {
	for _, d := range r.details {
		if d.column == column {
			return d
		}
	}
	return detail{}
}

// table is the header and the records of a CSV file or a worksheet.
type table struct {
	*layout
	records []record
	notes   []string
	size    int
}

func (t *table) add(rec record) error {
	if len(t.records) == MaxRows {
		return fmt.Errorf("the file has more than %d rows; split it", MaxRows)
	}
	t.records = append(t.records, rec)
	return t.grow(rec)
}

// grow counts a record's text, since a small workbook can repeat one long text in every cell.
func (t *table) grow(rec record) error {
	if len(rec.packed) > MaxLine {
		return errLongLine(rec.line)
	}
	t.size += len(rec.packed)
	if t.size > MaxBytes {
		return fmt.Errorf("the text of the cells is over the limit of %d MiB; split the file", MaxBytes>>20)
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
