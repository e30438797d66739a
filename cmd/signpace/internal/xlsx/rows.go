package xlsx

import (
	"encoding/xml"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/xuri/excelize/v2"
)

// Row is a row with something in it.
type Row struct {
	Number int  // from 1
	Hidden bool // by hand or by a filter
	Cells  []Cell
}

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
	s.Merged, s.Columns = nil, make([]Column, MaxColumns)
	last := 0
	return r.each(func(start xml.StartElement) error {
		switch start.Name.Local {
		case "sheetData":
			return r.children(func(start xml.StartElement) error {
				r.refill()
				row, err := s.readRow(r, start, last)
				last = row.Number
				if err == nil && len(row.Cells) > 0 && !yield(row, nil) {
					return errStopped
				}
				return err
			})
		case "mergeCell":
			r.refill()
			return s.addMerged(attribute(start, "ref"))
		case "col":
			r.refill()
			s.addColumns(start)
		case "conditionalFormatting":
			r.refill()
			return s.addConditionalFormatting(r, start)
		case "hyperlink", "dataValidation", "ignoredError": // there may be one for each row
			r.refill()
			return r.skip()
		}
		return nil
	})
}

func (s *Sheet) readRow(r *partReader, start xml.StartElement, previous int) (Row, error) {
	row := Row{Number: previous + 1}
	if number := attribute(start, "r"); number != "" {
		row.Number, _ = strconv.Atoi(number) // zero is refused below
	}
	if row.Number <= previous || row.Number > excelize.TotalRows {
		return row, damaged(fmt.Errorf("the row after row %d has an impossible number", previous))
	}
	row.Hidden = isHidden(start, "ht")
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
		cell, err := s.book.readCell(r, start)
		switch {
		case err != nil, cell.IsEmpty() && cell.Former == nil:
			return err
		case column > MaxColumns:
			return fmt.Errorf("row %d has a value in column %d, past the limit of %d columns", row.Number, column, MaxColumns)
		case column > len(row.Cells):
			row.Cells = append(row.Cells, make([]Cell, column-len(row.Cells))...)
		}
		row.Cells[column-1] = cell
		if cell.number {
			s.Columns[column-1].hasNumbers = true
		}
		return nil
	})
	return row, err
}
