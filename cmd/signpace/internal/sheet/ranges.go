package sheet

import (
	"cmp"
	"slices"

	"github.com/signpace/signpace/cmd/signpace/internal/xlsx"
)

// This file applies what a worksheet says about ranges of cells, which comes after all of its rows.

// within returns the records on the lines from first to last.
func (t *table) within(first, last int) []record {
	byLine := func(rec record, line int) int { return rec.line - line }
	from, _ := slices.BinarySearchFunc(t.records, first, byLine)
	to, _ := slices.BinarySearchFunc(t.records, last+1, byLine)
	return t.records[from:max(from, to)]
}

// fillDown gives a merged cell's value to each row that it spans. The file has it only in the first.
func (t *table) fillDown(merged xlsx.Range, columns int) error {
	spanned, column := t.within(merged.Top, merged.Bottom), merged.Left-1
	if len(spanned) < 2 || spanned[0].line != merged.Top || column >= columns {
		return nil
	}
	text, about := cellAt(spanned[0].split(), column), spanned[0].detail(column)
	for i := range spanned {
		spanned[i].set(column, text, about)
		if err := cmp.Or(t.grow(spanned[i], len(text)), t.revisit(spanned[i])); err != nil {
			return err
		}
	}
	return nil
}

// clearCovered empties the cells that a merged cell hides, in which some spreadsheets keep old values.
// It adds the lines that had such a value to covered.
func (t *table) clearCovered(merged xlsx.Range, covered map[int]bool) error {
	spanned := t.within(merged.Top, merged.Bottom)
	var shown string
	for i := range spanned {
		rec := &spanned[i]
		if err := t.revisit(*rec); err != nil {
			return err
		}
		cells := rec.split()
		for column := merged.Left - 1; column < min(merged.Right, len(cells)); column++ {
			switch text := cells[column]; {
			case rec.line == merged.Top && column == merged.Left-1:
				shown = text
			case blank(text) && rec.detail(column).fault == "":
			default:
				if !blank(text) && text != shown {
					covered[rec.line] = true
				}
				cells[column] = ""
				rec.setDetail(column, detail{})
			}
		}
		rec.pack(cells)
	}
	return nil
}

// hideCovered marks the titles that a merged cell hides.
func (h *header) hideCovered(merged xlsx.Range) {
	if h.line < merged.Top || h.line > merged.Bottom {
		return
	}
	first := merged.Left - 1
	if h.line == merged.Top {
		first++
	}
	for i := first; i < min(merged.Right, len(h.columns)); i++ {
		h.columns[i].hidden = true
	}
}
