package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/xlsx"
)

func readWorkbook(data []byte, o Options, m *mapping) (*table, error) {
	book, err := xlsx.Open(data)
	if err != nil {
		return nil, err
	}
	sheet, h, err := chooseSheet(book, o.Sheet, m)
	if err != nil {
		return nil, err
	}
	l, err := newLayout(h, m)
	if err != nil {
		return nil, err
	}
	t := &table{layout: l}
	if len(book.Sheets) > 1 {
		t.notes = append(t.notes, fmt.Sprintf("Reading the sheet %q.", sheet.Name))
	}
	return t, t.addSheet(sheet, o.HiddenRows)
}

// chooseSheet takes the sheet that is named, or else the only visible one that has the columns.
func chooseSheet(book *xlsx.Workbook, wanted string, m *mapping) (chosen *xlsx.Sheet, h *header, err error) {
	var names, fitting, reasons []string
	for _, sheet := range book.Sheets {
		names = append(names, sheet.Name)
		if wanted == "" && sheet.Hidden || wanted != "" && !strings.EqualFold(strings.TrimSpace(sheet.Name), strings.TrimSpace(wanted)) {
			continue
		}
		lines, err := topRows(sheet, m)
		if err != nil {
			return nil, nil, fmt.Errorf("sheet %q: %w", sheet.Name, err)
		}
		found, err := findHeader(lines, m)
		if err != nil {
			reasons = append(reasons, fmt.Sprintf("sheet %q: %s", sheet.Name, err))
			continue
		}
		// A note such as "Send this by email" does not make a sheet a candidate.
		if !found.fits(m) && len(found.titles()) == 1 && !slices.ContainsFunc(found.columns, isOwnEmail) {
			reasons = append(reasons, fmt.Sprintf("sheet %q: if %s is the title of the addresses, pass it with --column", sheet.Name, list(found.titles())))
			continue
		}
		chosen, h, fitting = sheet, found, append(fitting, sheet.Name)
	}
	switch {
	case len(fitting) == 1:
		return chosen, h, nil
	case len(fitting) > 1:
		return nil, nil, fmt.Errorf("the sheets %s all have the columns; choose one with --sheet", list(fitting))
	case len(reasons) > 0:
		return nil, nil, errors.New(strings.Join(reasons[:min(len(reasons), 10)], ". And "))
	case wanted != "":
		return nil, nil, fmt.Errorf("there is no sheet %q, only %s", wanted, list(names))
	}
	return nil, nil, fmt.Errorf("the workbook has no visible sheet; choose one of %s with --sheet", list(names))
}

// topRows returns the rows that may be the header. It stops at one that fits.
func topRows(sheet *xlsx.Sheet, m *mapping) ([]*header, error) {
	var lines []*header
	size := 0
	for row, err := range sheet.Rows() {
		if err != nil {
			return nil, err
		}
		titles, length := texts(row)
		if length > MaxLine {
			return nil, errLongLine(row.Number)
		}
		h := newHeader(row.Number, titles)
		lines, size = append(lines, h), size+length
		if h.fits(m) || len(lines) == headerWithin || size > MaxLine {
			break
		}
	}
	return lines, nil
}

func texts(row xlsx.Row) (cells []string, length int) {
	cells = make([]string, len(row.Cells))
	for i, cell := range row.Cells {
		length += len(cell.Text)
		if length > MaxLine {
			break
		}
		cells[i] = strings.ReplaceAll(cell.Text, separator, "")
	}
	return cells, length
}

func (t *table) addSheet(sheet *xlsx.Sheet, hiddenRows string) error {
	hidden := map[int]bool{}
	firstHidden := 0
	for row, err := range sheet.Rows() {
		if err != nil {
			return err
		}
		if row.Number <= t.header.line {
			continue
		}
		cells, length := texts(row)
		if length > MaxLine {
			return errLongLine(row.Number)
		}
		rec := record{line: row.Number, packed: strings.Join(cells, separator)}
		for i, cell := range row.Cells {
			if cell.Date != "" || cell.Fault != "" {
				rec.details = append(rec.details, detail{i, cell.Date, cell.Fault})
			}
		}
		if row.Hidden {
			hidden[row.Number], firstHidden = true, cmp.Or(firstHidden, row.Number)
		}
		if err := t.add(rec); err != nil {
			return err
		}
	}
	for _, merged := range sheet.Merged {
		if err := t.fillDown(merged); err != nil {
			return err
		}
	}
	switch {
	case len(hidden) == 0:
	case hiddenRows == "skip":
		t.records = slices.DeleteFunc(t.records, func(rec record) bool { return hidden[rec.line] })
		t.notes = append(t.notes, fmt.Sprintf("Hidden rows left out: %d.", len(hidden)))
	case hiddenRows == "send":
		t.notes = append(t.notes, fmt.Sprintf("Hidden rows included: %d.", len(hidden)))
	default:
		return fmt.Errorf("the sheet has hidden or filtered-out rows (%d, from row %d on); pass --hidden-rows skip to leave them out, or --hidden-rows send to mail them too", len(hidden), firstHidden)
	}
	return nil
}

// fillDown gives a merged cell's value to each row that it spans. The file has it only in the first.
func (t *table) fillDown(merged xlsx.Range) error {
	first, found := slices.BinarySearchFunc(t.records, merged.Top, func(rec record, line int) int { return rec.line - line })
	column := merged.Left - 1
	if !found || merged.Bottom == merged.Top || column >= len(t.header.columns) {
		return nil
	}
	top := t.records[first]
	text, about := cellAt(top.split(), column), top.detail(column)
	if err := t.grow(top); err != nil { // counting all that is copied bounds the time that overlapping ranges take
		return err
	}
	for i := first + 1; i < len(t.records) && t.records[i].line <= merged.Bottom; i++ {
		rec := &t.records[i]
		cells := rec.split()
		cells = append(cells, make([]string, max(column+1-len(cells), 0))...)
		cells[column] = text
		rec.packed = strings.Join(cells, separator)
		rec.details = slices.DeleteFunc(rec.details, func(d detail) bool { return d.column == column })
		if about != (detail{}) {
			rec.details = append(rec.details, about)
		}
		t.size++
		if err := t.grow(*rec); err != nil {
			return err
		}
	}
	return nil
}
