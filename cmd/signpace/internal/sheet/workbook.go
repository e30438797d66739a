package sheet

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/signpace/signpace/cmd/signpace/internal/xlsx"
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
	t := &table{}
	if len(book.Sheets) > 1 {
		t.notes = append(t.notes, fmt.Sprintf("Reading the sheet %q.", sheet.Name))
	}
	o.Resumed = o.Resumed && o.Fields == nil // no release with the former readings had fields tables
	if o.Resumed {
		book.AddFormerReadings()
	}
	changed, hidden, err := t.addRows(sheet, h)
	if err != nil {
		return nil, err
	}
	if o.Resumed {
		t.former = t.formerTable(changed, sheet, h, o)
	}
	if err := t.applyRanges(sheet, h); err != nil {
		return nil, err
	}
	t.layout, err = newLayout(h, m)
	if err != nil {
		return nil, err
	}
	return t, t.applyHiddenRows(hidden, o.HiddenRows)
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
	case len(fitting) > 1 && m.ofFields:
		return nil, nil, fmt.Errorf("the sheets %s all have the columns; hide or remove all but one", list(fitting))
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

func newRecord(row xlsx.Row) (record, error) {
	cells, length := texts(row)
	if length > MaxLine {
		return record{}, errLongLine(row.Number)
	}
	rec := record{line: row.Number}
	rec.pack(cells)
	var details []detail
	for i, cell := range row.Cells {
		if cell.Date != "" || cell.Fault != "" {
			details = append(details, detail{i, cell.Date, cell.Fault})
		}
	}
	rec.setDetails(details)
	return rec, nil
}

// addRows takes the rows below the header. It returns the former reading of each
// record that has one, and the lines that are hidden.
func (t *table) addRows(sheet *xlsx.Sheet, h *header) (changed []record, hidden map[int]bool, err error) {
	hidden = map[int]bool{}
	for row, err := range sheet.Rows() {
		if err == nil && row.Number == h.line {
			err = checkTitles(row, sheet)
		}
		if err != nil {
			return nil, nil, err
		}
		if row.Number <= h.line {
			continue
		}
		rec, err := newRecord(row)
		if err != nil {
			return nil, nil, err
		}
		if err := t.add(rec); err != nil {
			return nil, nil, err
		}
		if former, differs := formerRecord(row); differs {
			t.size += max(len(former.packed)-len(rec.packed), 0)
			changed = append(changed, former)
		}
		if row.Hidden {
			hidden[row.Number] = true
		}
	}
	return changed, hidden, nil
}

// checkTitles refuses a title that is unknown, since its column may be a signer's.
func checkTitles(row xlsx.Row, sheet *xlsx.Sheet) error {
	for i, cell := range row.Cells {
		if cell.Fault == xlsx.NoResult && !sheet.Columns[i].Hidden {
			return fmt.Errorf("line %d: the title of column %d %s", row.Number, i+1, cell.Fault)
		}
	}
	return nil
}

// applyRanges leaves in the header and the records only what the sheet shows.
func (t *table) applyRanges(sheet *xlsx.Sheet, h *header) error {
	for i := range h.columns {
		h.columns[i].hidden = i < len(sheet.Columns) && sheet.Columns[i].Hidden
	}
	h.styles = sheet.Columns
	covered := map[int]bool{}
	for _, merged := range sheet.Merged {
		h.hideCovered(merged)
		if err := t.clearCovered(merged, covered); err != nil {
			return err
		}
	}
	// A row that shows nothing of its own is no row, even if a merged cell spans it.
	t.records = slices.DeleteFunc(t.records, record.isEmpty)
	for _, merged := range sheet.Merged {
		if err := t.fillDown(merged, len(h.columns)); err != nil {
			return err
		}
	}
	if len(covered) > 0 {
		var lines lineList
		for _, line := range slices.Sorted(maps.Keys(covered)) {
			lines.add(line)
		}
		t.notes = append(t.notes, fmt.Sprintf("Values that are hidden under merged cells are not used, on %s. To use them, unmerge the cells.", &lines))
	}
	return nil
}

// applyHiddenRows follows the user's choice for the hidden lines.
func (t *table) applyHiddenRows(hidden map[int]bool, choice string) error {
	isHidden := func(rec record) bool { return hidden[rec.line] }
	first := slices.IndexFunc(t.records, isHidden)
	switch {
	case first < 0:
	case t.ofFields:
		return fmt.Errorf("line %d is hidden or filtered out; unhide or remove it", t.records[first].line)
	case choice == "skip":
		t.records = slices.DeleteFunc(t.records, isHidden)
		t.notes = append(t.notes, fmt.Sprintf("Hidden rows left out: %d.", len(hidden)))
	case choice == "send":
		t.notes = append(t.notes, fmt.Sprintf("Hidden rows included: %d.", len(hidden)))
	default:
		return fmt.Errorf("the sheet has hidden or filtered-out rows (%d, from row %d on); pass --hidden-rows skip to leave them out, or --hidden-rows send to mail them too", len(hidden), t.records[first].line)
	}
	return nil
}
