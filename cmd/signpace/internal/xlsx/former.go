package xlsx

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/signpace/signpace/cmd/signpace/internal/xlsx/numfmt"
)

// Journals hold ids and fingerprints that an earlier release made from excelize's text for each
// number. That text can be wrong, so this file serves only to recognise those rows. Its results
// must never change.

const (
	maxFormatCode = 255 // characters
	maxFormats    = 1000
	maxRemembered = 50_000
	lastDay       = 2_958_465 // the serial number of 9999-12-31
)

// formerFormat is a code, or else the id of a built-in format. The zero value is General.
type formerFormat struct {
	builtIn int
	code    string
	date    bool
}

// literals are the parts of a format code in which y and d don't stand for a year and a day.
var literals = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].`)

func newFormerFormat(id int, code string) formerFormat {
	code = cmp.Or(code, regionalDate(id))
	switch {
	case strings.EqualFold(code, "General"), code == "@", code == "" && id == textFormat:
		return formerFormat{}
	case code != "":
		bare := strings.ToLower(literals.ReplaceAllString(code, ""))
		return formerFormat{code: code, date: strings.ContainsAny(bare, "yd")}
	}
	return formerFormat{builtIn: id, date: id >= 15 && id <= 17}
}

// formerFormats puts each number into a cell of a scratch workbook and reads it back,
// because excelize formats only cells.
type formerFormats struct {
	date1904 bool
	scratch  *excelize.File
	styles   map[formerFormat]int // in scratch
	shown    map[formatted]Cell   // dates and amounts repeat, and excelize parses the code for each
}

type formatted struct {
	number float64
	format *format
}

// show takes a cell's stored value and the type that the file gives it.
func (f *formerFormats) show(value, kind string, form *format) Cell {
	if kind == "d" {
		return f.showMoment(value, form)
	}
	number, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return Cell{Text: value}
	}
	if form.former == (formerFormat{}) {
		return Cell{Text: general(value, number)}
	}
	cell, ok := f.shown[formatted{number, form}]
	if !ok {
		cell = f.apply(form.former, general(value, number), number)
		if len(f.shown) < maxRemembered {
			f.shown[formatted{number, form}] = cell
		}
	}
	return cell
}

func (f *formerFormats) showMoment(value string, form *format) Cell {
	moment, ok := parseMoment(value)
	if !ok {
		return Cell{Text: value}
	}
	if day := moment.Format(time.DateOnly); !form.former.date {
		return Cell{Text: day, Date: day}
	}
	days := float64(moment.Unix()-numfmt.Epoch(f.date1904).Unix()) / (24 * time.Hour).Seconds()
	return f.show(strconv.FormatFloat(days, 'f', -1, 64), "n", form)
}

func (f *formerFormats) apply(form formerFormat, value string, number float64) Cell {
	if form.date && (number < 0 || number >= lastDay+1) {
		return Cell{Text: value, Fault: errFormat.Error()}
	}
	text, err := f.render(form, value)
	if err != nil {
		return Cell{Text: value, Fault: err.Error()}
	}
	cell := Cell{Text: strings.TrimSpace(text)}
	if form.date {
		day, _ := excelize.ExcelDateToTime(number, f.date1904) // fails only below zero
		cell.Date = day.Format(time.DateOnly)
	}
	return cell
}

var errFormat = errors.New("unusable number format")

func (f *formerFormats) render(form formerFormat, value string) (text string, err error) {
	defer func() {
		if recover() != nil { // the code comes from the file, and must not crash the command
			err = errFormat
		}
	}()
	if f.scratch == nil {
		f.scratch = excelize.NewFile()
		if err := f.scratch.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &f.date1904}); err != nil {
			return "", err
		}
	}
	style, ok := f.styles[form]
	if !ok {
		if len(f.styles) == maxFormats || len([]rune(form.code)) > maxFormatCode {
			return "", errFormat
		}
		wanted := &excelize.Style{NumFmt: form.builtIn}
		if form.code != "" {
			wanted.CustomNumFmt = &form.code
		}
		style, err = f.scratch.NewStyle(wanted)
		if err != nil {
			return "", err
		}
		f.styles[form] = style
	}
	const sheet, cell = "Sheet1", "A1"
	if err := cmp.Or(f.scratch.SetCellDefault(sheet, cell, value), f.scratch.SetCellStyle(sheet, cell, cell, style)); err != nil {
		return "", err
	}
	return f.scratch.GetCellValue(sheet, cell)
}

// AddFormerReadings makes the workbook's rows fill in [Cell.Former], which takes longer.
func (w *Workbook) AddFormerReadings() {
	w.former = &formerFormats{date1904: w.formats.date1904, styles: map[formerFormat]int{}, shown: map[formatted]Cell{}}
}
