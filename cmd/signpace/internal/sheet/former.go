package sheet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/xlsx"
)

// A journal knows each row as the release that began the job read it. This file
// recreates those readings for bulk.Row.Formerly, so that no row is mailed again.

// formerRecord returns a workbook's row in its former reading, and whether that differs.
func formerRecord(row xlsx.Row) (rec record, differs bool) {
	if !slices.ContainsFunc(row.Cells, func(cell xlsx.Cell) bool { return cell.Former != nil }) {
		return record{}, false
	}
	row.Cells = slices.Clone(row.Cells)
	for i := range row.Cells {
		row.Cells[i] = *cmp.Or(row.Cells[i].Former, &row.Cells[i])
	}
	rec, err := newRecord(row)
	return rec, err == nil
}

// formerTable returns the worksheet as it was read before, with its hidden columns and the values
// under merged cells. It takes the records that differ, and must run before t's ranges are applied.
func (t *table) formerTable(changed []record, sheet *xlsx.Sheet, h *header, o Options) *table {
	hasHidden := slices.ContainsFunc(sheet.Columns, func(c xlsx.Column) bool { return c.Hidden })
	if len(changed) == 0 && len(sheet.Merged) == 0 && !hasHidden {
		return nil
	}
	m, err := newMapping(o) // a layout changes its mapping, so it needs its own
	if err != nil {
		return nil
	}
	shown := &header{line: h.line, columns: slices.Clone(h.columns)}
	l, err := newLayout(shown, m)
	if err != nil {
		return nil // so no job began with this sheet
	}
	former := &table{layout: l, records: slices.Clone(t.records)}
	for _, rec := range changed {
		former.within(rec.line, rec.line)[0] = rec
	}
	for _, merged := range sheet.Merged {
		if former.fillDown(merged, len(h.columns)) != nil {
			return nil
		}
	}
	return former
}

// formerRow returns a workbook's row in its former reading, or nil if that is the same or was refused.
func (t *table) formerRow(row bulk.Row) *bulk.Row {
	old, problem := t.former.row(t.former.within(row.Line, row.Line)[0])
	sameFiles := slices.EqualFunc(old.Files, row.Files, func(a, b signpace.File) bool { return a.Name == b.Name })
	same := old.ID == row.ID && old.Subject == row.Subject && old.Message == row.Message && sameFiles &&
		slices.Equal(old.Signers, row.Signers) && slices.Equal(old.CC, row.CC) && maps.Equal(old.Values, row.Values)
	if problem != "" || same {
		return nil
	}
	return &old
}

// formerly returns a CSV row as the first release read it, or nil if that is the same or it could not.
// That release read CSV alone, knew only the plain titles, and did not trim names and values.
func (l *line) formerly(row bulk.Row) *bulk.Row {
	if l.header.delimiter == 0 || len(row.Files) > 0 || l.fields != nil {
		return nil
	}
	plain := func(r role) string {
		if column, ok := l.plain[r]; ok && !blank(cellAt(l.cells, column)) {
			return l.cells[column]
		}
		return ""
	}
	old := bulk.Row{Line: row.Line, ID: row.ID}
	for _, n := range l.signers {
		if to := strings.TrimSpace(plain(role{email, n})); to != "" {
			old.Signers = append(old.Signers, bulk.Signer{Email: to, Name: plain(role{name, n}), Slot: strings.TrimSpace(plain(role{slot, n}))})
		}
	}
	for label, column := range l.titled {
		if cell := cellAt(l.cells, column); !blank(cell) {
			if old.Values == nil {
				old.Values = map[string]string{}
			}
			old.Values[label] = cell
		}
	}
	samePeople := slices.EqualFunc(old.Signers, row.Signers, func(a, b bulk.Signer) bool { return a.Email == b.Email })
	same := slices.Equal(old.Signers, row.Signers) && maps.Equal(old.Values, row.Values) && row.Subject+row.Message == "" && len(row.CC) == 0
	if !samePeople || same {
		return nil
	}
	return &old
}
