package xlsx

import (
	"encoding/xml"
	"errors"
	"strconv"
	"strings"
)

// Cell is what a cell shows.
type Cell struct {
	Text string
	Date string // the day as YYYY-MM-DD, if the cell is a date
	// Fault says why Text can't be used, as in "holds the error #N/A". Date is right all the same.
	Fault string
	// Former is how an earlier release read the cell, if that differs. See [Workbook.AddFormerReadings].
	Former *Cell

	number bool
}

// NoResult is the fault of a formula whose result the file does not have.
const NoResult = "has a formula with no saved result; open the workbook in a spreadsheet, recalculate it and save it"

// stored is a cell as the file has it.
type stored struct {
	kind, value       string
	hasValue, formula bool
}

func (w *Workbook) readCell(r *partReader, start xml.StartElement) (Cell, error) {
	c := stored{kind: attribute(start, "t")}
	err := r.children(func(child xml.StartElement) (err error) {
		switch child.Name.Local {
		case "v":
			c.hasValue = true
			c.value, err = r.text()
			return err
		case "is":
			c.hasValue = true
			c.value, err = r.richText()
			return err
		case "f":
			c.formula = true
		}
		return r.skip()
	})
	switch {
	case err != nil:
		return Cell{}, err
	case c.formula && !w.hasResult(c):
		return Cell{Fault: NoResult}, nil
	case c.value == "":
		return Cell{}, nil
	case c.kind == "e":
		return Cell{Text: c.value, Fault: "holds the error " + c.value}, nil
	}
	style := 0
	if number := attribute(start, "s"); number != "" {
		style, _ = strconv.Atoi(number) // a bad one counts as the first
	}
	return w.show(c, w.formats.of(style))
}

// hasResult reports whether a formula's stored value is its result. Programs that can't calculate
// store nothing, or they store a stand-in such as 0 and ask the spreadsheet to recalculate.
func (w *Workbook) hasResult(c stored) bool {
	mayBeEmpty := c.kind == "str" || c.kind == "inlineStr"
	return !w.stale && c.hasValue && (c.value != "" || mayBeEmpty)
}

func (w *Workbook) show(c stored, form *format) (Cell, error) {
	switch c.kind {
	case "str", "inlineStr":
		return w.showText(c.value, form), nil
	case "b":
		if c.value == "0" || c.value == "false" {
			return w.showText("FALSE", form), nil
		}
		return w.showText("TRUE", form), nil
	case "s":
		index, err := strconv.Atoi(strings.TrimSpace(c.value))
		if err != nil || index < 0 || index >= len(w.strings) {
			return Cell{}, damaged(errors.New("a cell's text is missing"))
		}
		return w.showText(w.strings[index], form), nil
	}
	value := strings.TrimSpace(c.value)
	var cell Cell
	if c.kind == "d" {
		cell = w.formats.showMoment(value, form)
	} else {
		cell = w.formats.showNumber(value, form)
	}
	if w.former != nil {
		cell = cell.withFormer(w.former.show(value, c.kind, form))
	}
	cell.number = true
	return cell, nil
}

func (w *Workbook) showText(text string, form *format) Cell {
	cell := form.showText(text)
	if w.former != nil {
		return cell.withFormer(Cell{Text: text})
	}
	return cell
}

func (c Cell) withFormer(former Cell) Cell {
	if former != c {
		c.Former = new(former)
	}
	return c
}

// IsEmpty reports whether the cell shows nothing, and has no fault.
func (c Cell) IsEmpty() bool { return c.Fault == "" && strings.TrimSpace(c.Text) == "" }
