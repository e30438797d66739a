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
)

const (
	maxFormatCode = 255 // characters, as in Excel
	maxFormats    = 1000
	maxRemembered = 50_000
	lastDay       = 2_958_465 // the serial number of 9999-12-31
	isoDay        = "yyyy-mm-dd"
)

type styleSheet struct {
	Codes []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Styles []struct {
		Format int `xml:"numFmtId,attr"`
	} `xml:"cellXfs>xf"`
}

// format is a number format: a code, or else the id of a built-in one. The zero value is General.
type format struct {
	builtIn int
	code    string
	date    bool
}

// literals are the parts of a format code in which y and d don't stand for a year and a day.
var literals = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].`)

func newFormat(id int, code string) format {
	switch {
	case strings.EqualFold(code, "General"), code == "@":
		return format{}
	case code != "":
		bare := strings.ToLower(literals.ReplaceAllString(code, ""))
		return format{code: code, date: strings.ContainsAny(bare, "yd")}
	// The next ones look different in each region, and the file does not say which is the user's.
	case id == 14, id >= 27 && id <= 31, id >= 34 && id <= 36, id >= 50 && id <= 58:
		return format{code: isoDay, date: true}
	case id == 22:
		return format{code: isoDay + " hh:mm", date: true}
	case id == 49: // text
		return format{}
	}
	return format{builtIn: id, date: id >= 15 && id <= 17}
}

// formats turns numbers into text. Excelize formats only cells, so each number
// is put into a cell of a scratch workbook and read back.
type formats struct {
	byStyle  []format
	date1904 bool

	scratch *excelize.File
	styles  map[format]int  // in scratch
	shown   map[styled]Cell // dates and amounts repeat, and excelize parses the code for each
}

type styled struct {
	number float64
	style  int
}

func newFormats(sheet styleSheet, date1904 bool) *formats {
	f := &formats{date1904: date1904, styles: map[format]int{}, shown: map[styled]Cell{}}
	byID := map[int]format{}
	for _, c := range sheet.Codes {
		byID[c.ID] = newFormat(c.ID, c.Code)
	}
	for _, s := range sheet.Styles {
		custom, ok := byID[s.Format]
		if !ok {
			custom = newFormat(s.Format, "")
		}
		f.byStyle = append(f.byStyle, custom)
	}
	return f
}

func (f *formats) of(style int) format {
	if style < 0 || style >= len(f.byStyle) {
		return format{}
	}
	return f.byStyle[style]
}

func (f *formats) show(value string, style int) Cell {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return Cell{Text: value}
	}
	form := f.of(style)
	if form == (format{}) {
		return Cell{Text: general(value, number)}
	}
	cell, ok := f.shown[styled{number, style}]
	if !ok {
		cell = f.apply(form, general(value, number), number)
		if len(f.shown) < maxRemembered {
			f.shown[styled{number, style}] = cell
		}
	}
	return cell
}

// general writes a number to the 15 digits that spreadsheets keep, which hides the noise of
// binary fractions. It uses no exponent, since a long number is usually an id.
func general(value string, number float64) string {
	if strings.Trim(value, "0123456789") == "" {
		return value
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'e', 14, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (f *formats) apply(form format, value string, number float64) Cell {
	if form.date && (number < 0 || number >= lastDay+1) {
		return Cell{Text: value, Fault: "is formatted as a date, but holds " + value}
	}
	text, err := f.render(form, value)
	if err != nil {
		return Cell{Text: value, Fault: "has a number format that can't be applied; choose a simpler one"}
	}
	cell := Cell{Text: strings.TrimSpace(text)}
	if form.date {
		day, _ := excelize.ExcelDateToTime(number, f.date1904) // fails only below zero
		cell.Date = day.Format(time.DateOnly)
	}
	return cell
}

var errFormat = errors.New("unusable number format")

func (f *formats) render(form format, value string) (text string, err error) {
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
		if style, err = f.scratch.NewStyle(wanted); err != nil {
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

// showTime formats a date that is stored in ISO 8601 form, as strict workbooks do.
func (f *formats) showTime(value string, style int) Cell {
	for _, layout := range []string{"2006-01-02T15:04:05", time.DateOnly} {
		moment, err := time.Parse(layout, strings.TrimSuffix(value, "Z"))
		if err != nil {
			continue
		}
		if day := moment.Format(time.DateOnly); !f.of(style).date {
			return Cell{Text: day, Date: day}
		}
		epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
		if f.date1904 {
			epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
		}
		days := float64(moment.Unix()-epoch.Unix()) / (24 * time.Hour).Seconds()
		return f.show(strconv.FormatFloat(days, 'f', -1, 64), style)
	}
	return Cell{Text: value}
}
