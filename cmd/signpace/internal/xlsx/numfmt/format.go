// Package numfmt shows a cell's value in a spreadsheet's number format.
//
// It covers only the formats whose result is certain. For any other, its methods report false,
// so that the caller can refuse the cell and need not guess.
package numfmt

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Format is a parsed format code, such as `#,##0.00;(#,##0.00)`. The zero value can show no number.
type Format struct {
	numbers []section // at most three
	text    *section  // nil if text shows as it is
}

// Parse reads a format code. A code that it does not understand gives a Format that reports false.
func Parse(code string) Format {
	sections := parseSections(code)
	var f Format
	last := len(sections) - 1
	if last >= 3 || sections[last].has(textValue) {
		f.text = &sections[last]
		sections = sections[:last]
	}
	f.numbers = sections
	return f
}

// Number shows a finite number. date1904 says that the workbook counts days from 1904.
func (f Format) Number(number float64, date1904 bool) (shown string, ok bool) {
	s, minus := f.choose(number)
	switch {
	case s == nil, s.unsure, s.has(textValue):
		return "", false
	case s.has(timePart):
		return s.showTime(number, date1904)
	}
	shown, isZero := s.showNumber(math.Abs(number))
	if minus && !isZero {
		shown = "-" + shown
	}
	// Spreadsheets disagree on whether a minus sign goes before a section that has only words.
	return shown, !minus || s.has(digit) || s.has(generalValue)
}

// IsDate reports whether the number is shown with a year, a month or a day.
func (f Format) IsDate(number float64) bool {
	s, _ := f.choose(number)
	return s != nil && s.date
}

// IsTime reports whether the number is shown as a date, a time of day or a duration.
func (f Format) IsTime(number float64) bool {
	s, _ := f.choose(number)
	return s != nil && s.has(timePart)
}

// Text shows a text. The result may have padding at its ends.
func (f Format) Text(text string) (shown string, ok bool) {
	if f.text == nil {
		return text, true
	}
	var before, after string
	seen := false
	for _, t := range f.text.tokens {
		switch {
		case (t.kind == textValue || t.kind == generalValue) && !seen:
			seen = true
		case t.kind != literal:
			return "", false
		case seen:
			after += t.text
		default:
			before += t.text
		}
	}
	if !seen {
		text = ""
	}
	return strings.TrimLeft(before, " ") + text + strings.TrimRight(after, " "), !f.text.unsure && f.text.condition == nil
}

// choose returns the section for a number, or nil if that is not certain. minus says that
// the section has no sign of its own, so that the number needs one.
func (f Format) choose(number float64) (s *section, minus bool) {
	all := f.numbers
	switch {
	case len(all) == 0, len(all) == 3 && all[2].condition != nil:
		return nil, false
	case len(all) == 3 && all[0].condition != nil && all[1].condition == nil:
		return nil, false // spreadsheets disagree on which numbers the middle section is for
	case all[0].condition != nil:
		return f.chooseByCondition(number)
	case len(all) > 1 && all[1].condition != nil:
		return nil, false
	case number < 0 && len(all) > 1:
		return &all[1], false
	case number == 0 && len(all) > 2:
		return &all[2], false
	}
	return &all[0], number < 0
}

// chooseByCondition takes the first section whose condition holds, or else a last one that has none.
func (f Format) chooseByCondition(number float64) (s *section, minus bool) {
	all := f.numbers
	for i := range all {
		s, c := &all[i], all[i].condition
		switch {
		case c != nil && !c.holds(number):
		case number >= 0, c != nil && c.onlyNegative():
			return s, false
		case !slices.ContainsFunc(all[:i+1], testsSign):
			return s, true
		default: // whether the sign shows depends on the spreadsheet
			return nil, false
		}
	}
	return nil, false
}

// testsSign reports whether a section's condition compares with zero or less. It leaves out
// [=0], which treats negative and positive numbers alike.
func testsSign(s section) bool {
	return s.condition != nil && s.condition.limit <= 0 && *s.condition != condition{operator: "="}
}

// condition is the test in a section such as `[>=1000]0,"K"`.
type condition struct {
	operator string
	limit    float64
}

func (c condition) holds(number float64) bool {
	switch {
	case number < c.limit:
		return strings.Contains(c.operator, "<")
	case number > c.limit:
		return strings.Contains(c.operator, ">")
	}
	return strings.Contains(c.operator, "=")
}

func (c condition) onlyNegative() bool {
	return !strings.Contains(c.operator, ">") && c.limit <= 0 && !c.holds(0)
}

// General writes a number to the 15 digits that spreadsheets keep, which hides the noise of
// binary fractions. It uses no exponent, since a long number is usually an id.
func General(number float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'e', significantDigits-1, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
