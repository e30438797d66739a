package xlsx

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace/cmd/signpace/internal/xlsx/numfmt"
)

const (
	textFormat = 49       // the id of "@"
	maxText    = 32 << 10 // bytes of a text that a format may add to
)

type styleSheet struct {
	Codes []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Styles []struct {
		Format int `xml:"numFmtId,attr"`
	} `xml:"cellXfs>xf"`
	// Overrides are the styles that conditional formatting applies.
	Overrides []struct {
		Format *struct{} `xml:"numFmt"`
	} `xml:"dxfs>dxf"`
}

// builtIn has the codes that a workbook may leave out. It lacks those with the
// region's currency symbol, since the file does not record the region.
var builtIn = map[int]string{
	0: "General", 1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??",
	15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss",
	37: "#,##0_);(#,##0)", 38: "#,##0_);[Red](#,##0)", 39: "#,##0.00_);(#,##0.00)", 40: "#,##0.00_);[Red](#,##0.00)",
	41: `_(* #,##0_);_(* (#,##0);_(* "-"_);_(@_)`, 43: `_(* #,##0.00_);_(* (#,##0.00);_(* "-"??_);_(@_)`,
	45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "##0.0E+0", textFormat: "@",
}

// regionalDate returns an ISO code for a built-in date format that looks different in each region.
func regionalDate(id int) string {
	switch {
	case id == 14, id >= 27 && id <= 31, id >= 34 && id <= 36, id >= 50 && id <= 58:
		return "yyyy-mm-dd"
	case id == 22:
		return "yyyy-mm-dd hh:mm"
	}
	return ""
}

// format is one of a workbook's number formats.
type format struct {
	numfmt.Format
	general bool
	fault   string // for a value that it can't show
	former  formerFormat
}

func newFormat(id int, ownCode string) *format {
	code := cmp.Or(ownCode, regionalDate(id), builtIn[id])
	f := &format{general: strings.EqualFold(code, "General") || code == "@", former: newFormerFormat(id, ownCode)}
	const advice = "; give it a simpler format, or type it as text"
	if code == "" {
		f.fault = "has a format that depends on the reader's region, such as its currency" + advice
		return f
	}
	f.Format = numfmt.Parse(code)
	f.fault = fmt.Sprintf("can't be shown for certain in its format %#.80q%s", code, advice)
	return f
}

// formats turns stored values into the text that a spreadsheet shows.
type formats struct {
	styles   styleSheet
	codes    map[int]string
	byID     map[int]*format // parsed when a cell first needs it
	days     map[string]string
	date1904 bool
}

func newFormats(styles styleSheet, date1904 bool) *formats {
	f := &formats{styles: styles, codes: map[int]string{}, byID: map[int]*format{}, days: map[string]string{}, date1904: date1904}
	for _, c := range styles.Codes {
		f.codes[c.ID] = c.Code
	}
	return f
}

// of returns a style's format. An unknown style has General.
func (f *formats) of(style int) *format {
	id := 0
	if style >= 0 && style < len(f.styles.Styles) {
		id = f.styles.Styles[style].Format
	}
	if f.byID[id] == nil {
		f.byID[id] = newFormat(id, f.codes[id])
	}
	return f.byID[id]
}

// overridesFormat reports whether a style of conditional formatting has a number format.
func (f *formats) overridesFormat(override int) bool {
	return override >= 0 && override < len(f.styles.Overrides) && f.styles.Overrides[override].Format != nil
}

func (f *format) showText(text string) Cell {
	if text == "" || f.general || len(text) > maxText { // the caller refuses a text that long
		return Cell{Text: text}
	}
	shown, ok := f.Text(text)
	if !ok {
		return Cell{Text: text, Fault: f.fault}
	}
	return Cell{Text: shown}
}

func (f *formats) showNumber(value string, form *format) Cell {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return Cell{Text: value}
	}
	if form.general {
		return Cell{Text: general(value, number)}
	}
	shown, ok := form.Number(number, f.date1904)
	cell := Cell{Text: strings.TrimSpace(shown)}
	if !ok {
		cell = Cell{Text: value, Fault: form.fault}
	}
	if form.IsDate(number) {
		day, isDay := numfmt.Day(number, f.date1904)
		if !isDay {
			return Cell{Text: value, Fault: "is formatted as a date, but holds " + value + "; correct the value or the format"}
		}
		cell.Date = f.share(day)
	}
	return cell
}

// share returns one copy of a day's text for all of its cells, since the caller keeps each.
func (f *formats) share(day string) string {
	if f.days[day] == "" && len(f.days) < maxRemembered {
		f.days[day] = day
	}
	return cmp.Or(f.days[day], day)
}

// general keeps all digits of a whole number, which is usually an id.
func general(value string, number float64) string {
	if strings.Trim(value, "0123456789") == "" {
		return value
	}
	return numfmt.General(number)
}

// showMoment shows a date or a time that is stored in ISO 8601 form, as in strict workbooks.
func (f *formats) showMoment(value string, form *format) Cell {
	epoch := numfmt.Epoch(f.date1904)
	moment, hasDay := parseMoment(value)
	if !hasDay {
		var ok bool
		moment, ok = parseMoment(epoch.Format(time.DateOnly) + "T" + strings.TrimPrefix(value, "T"))
		if !ok {
			return Cell{Text: value, Fault: "holds a date or a time in an unknown form; type it as text"}
		}
	}
	days := float64(moment.UnixMilli()-epoch.UnixMilli()) / float64((24 * time.Hour).Milliseconds())
	switch {
	case form.IsTime(days):
		return f.showNumber(strconv.FormatFloat(days, 'f', -1, 64), form)
	case hasDay:
		day := moment.Format(time.DateOnly)
		return Cell{Text: day, Date: day}
	}
	return Cell{Text: value}
}

func parseMoment(value string) (moment time.Time, ok bool) {
	for _, layout := range []string{"2006-01-02T15:04:05", time.DateOnly} {
		moment, err := time.Parse(layout, strings.TrimSuffix(value, "Z"))
		if err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}
