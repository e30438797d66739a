package xlsx

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// Row is a row with something in it.
type Row struct {
	Number int  // from 1
	Hidden bool // by hand or by a filter
	Cells  []Cell
}

// Cell is what a cell shows.
type Cell struct {
	Text string
	Date string // the day as YYYY-MM-DD, if the cell is a date
	// Fault says why the cell has no value to use, as in "holds the error #N/A".
	Fault string
}

// Range is a block of cells. Its rows and columns count from 1, and include the last.
type Range struct{ Top, Left, Bottom, Right int }

var errStopped = errors.New("the caller wants no more rows")

// Rows yields the rows that are not empty. An error ends it.
func (s *Sheet) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		if err := s.read(yield); err != nil && !errors.Is(err, errStopped) {
			yield(Row{}, err)
		}
	}
}

func (s *Sheet) read(yield func(Row, error) bool) error {
	r, err := s.book.open(s.part, maxElement)
	if err != nil {
		return err
	}
	defer r.close()
	s.Merged = nil
	last := 0
	return r.each(func(start xml.StartElement) error {
		switch start.Name.Local {
		case "sheetData":
			return r.children(func(start xml.StartElement) error {
				r.refill()
				row, err := s.book.readRow(r, start, last)
				last = row.Number
				if err == nil && len(row.Cells) > 0 && !yield(row, nil) {
					return errStopped
				}
				return err
			})
		case "mergeCell":
			r.refill()
			return s.addMerged(attribute(start, "ref"))
		case "hyperlink", "dataValidation", "conditionalFormatting", "ignoredError": // there may be one for each row
			r.refill()
			return r.skip()
		}
		return nil
	})
}

func (s *Sheet) addMerged(ref string) error {
	first, last, _ := strings.Cut(ref, ":")
	left, top, errFirst := excelize.CellNameToCoordinates(first)
	right, bottom, errLast := excelize.CellNameToCoordinates(cmp.Or(last, first))
	if err := cmp.Or(errFirst, errLast); err != nil {
		return damaged(err)
	}
	if len(s.Merged) == excelize.TotalRows {
		return fmt.Errorf("the sheet has more than the limit of %d merged ranges", excelize.TotalRows)
	}
	s.Merged = append(s.Merged, Range{top, left, bottom, right})
	return nil
}

func (w *Workbook) readRow(r *partReader, start xml.StartElement, previous int) (Row, error) {
	row := Row{Number: previous + 1}
	if number := attribute(start, "r"); number != "" {
		row.Number, _ = strconv.Atoi(number) // zero is refused below
	}
	if row.Number <= previous || row.Number > excelize.TotalRows {
		return row, damaged(fmt.Errorf("the row after row %d has an impossible number", previous))
	}
	hidden := attribute(start, "hidden")
	row.Hidden = hidden == "1" || hidden == "true" || attribute(start, "ht") == "0"
	column := 0
	err := r.children(func(start xml.StartElement) (err error) {
		if start.Name.Local != "c" {
			return r.skip()
		}
		column++
		if name := attribute(start, "r"); name != "" {
			column, _, err = excelize.CellNameToCoordinates(name)
			if err != nil {
				return damaged(err)
			}
		}
		cell, err := w.readCell(r, start)
		switch {
		case err != nil, cell.Fault == "" && strings.TrimSpace(cell.Text) == "":
			return err
		case column > MaxColumns:
			return fmt.Errorf("row %d has a value in column %d, past the limit of %d columns", row.Number, column, MaxColumns)
		case column > len(row.Cells):
			row.Cells = append(row.Cells, make([]Cell, column-len(row.Cells))...)
		}
		row.Cells[column-1] = cell
		return nil
	})
	return row, err
}

func (w *Workbook) readCell(r *partReader, start xml.StartElement) (Cell, error) {
	var value string
	var formula bool
	err := r.children(func(child xml.StartElement) (err error) {
		switch child.Name.Local {
		case "v":
			value, err = r.text()
			return err
		case "is":
			value, err = r.richText()
			return err
		case "f":
			formula = true
		}
		return r.skip()
	})
	kind := attribute(start, "t")
	switch {
	case err != nil:
		return Cell{}, err
	case kind == "str", kind == "inlineStr":
		return Cell{Text: value}, nil
	case value == "" && formula:
		return Cell{Fault: "has a formula with no saved result; open the workbook in a spreadsheet and save it"}, nil
	case value == "":
		return Cell{}, nil
	case kind == "e":
		return Cell{Text: value, Fault: "holds the error " + value}, nil
	case kind == "b" && (value == "0" || value == "false"):
		return Cell{Text: "FALSE"}, nil
	case kind == "b":
		return Cell{Text: "TRUE"}, nil
	case kind == "s":
		index, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || index < 0 || index >= len(w.strings) {
			return Cell{}, damaged(errors.New("a cell's text is missing"))
		}
		return Cell{Text: w.strings[index]}, nil
	}
	style, _ := strconv.Atoi(attribute(start, "s")) // none is the first
	if kind == "d" {
		return w.formats.showTime(value, style), nil
	}
	return w.formats.show(strings.TrimSpace(value), style), nil
}
