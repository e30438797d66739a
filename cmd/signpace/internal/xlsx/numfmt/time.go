package numfmt

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	// firstSureDay is 1900-03-01. Excel counts a 29 February before it, and other spreadsheets don't.
	firstSureDay  = 61
	lastDay       = 2_958_465 // 9999-12-31
	secondsPerDay = 24 * 60 * 60
)

// Epoch returns the moment from which a workbook counts days.
func Epoch(date1904 bool) time.Time {
	if date1904 {
		return time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
}

// prepareTime tells minutes from months, and renames them "n" and "nn". It renames the
// decimals of a second "f", and makes all other symbols literals.
func (s *section) prepareTime() {
	var parts []*token
	for i := range s.tokens {
		t := &s.tokens[i]
		switch {
		case t.kind == timePart:
			parts = append(parts, t)
		case t.kind == point && s.kindAt(i+1) == digit:
			s.unsure = s.unsure || s.secondDecimals > 0 || s.kindAt(i-1) != timePart || unit(s.tokens[i-1]) != 's'
			t.kind = literal
			for next := i + 1; s.kindAt(next) == digit && s.tokens[next].text == "0"; next++ {
				s.secondDecimals++
				s.tokens[next] = token{literal, ""}
			}
			if s.secondDecimals > 0 {
				*t = token{timePart, "f"}
			}
		case t.kind == literal, t.kind == point, t.kind == comma, t.kind == slash:
			t.kind = literal
		default:
			s.unsure = true
		}
	}
	elapsed, hasHours := 0, false
	for i, t := range parts {
		afterHours := i > 0 && unit(*parts[i-1]) == 'h'
		beforeSeconds := i+1 < len(parts) && unit(*parts[i+1]) == 's'
		switch {
		case t.text == "am/pm":
			s.twelveHours = true
			s.unsure = s.unsure || s.foreign
		case t.text[0] == '[':
			elapsed++
			s.unsure = s.unsure || i > 0
		case unit(*t) == 'h', unit(*t) == 's':
			hasHours = hasHours || unit(*t) == 'h'
			s.unsure = s.unsure || len(t.text) > 2
		case unit(*t) == 'm' && len(t.text) <= 2 && (afterHours || beforeSeconds):
			t.text = strings.Repeat("n", len(t.text))
		default:
			s.date = true
			isName := unit(*t) != 'y' && len(t.text) > 2
			afterSeconds := i > 0 && unit(*parts[i-1]) == 's' && unit(*t) == 'm'
			s.unsure = s.unsure || isName && s.foreign || afterSeconds || dateLayouts[t.text] == ""
		}
	}
	s.unsure = s.unsure || s.secondDecimals > 3 || elapsed > 0 && (s.date || hasHours) || s.twelveHours && !hasHours
}

// unit returns the letter of a time part, such as 'h' for "hh" or "[h]".
func unit(t token) byte { return strings.TrimPrefix(t.text, "[")[0] }

// dateLayouts has the layout of package time for each part of a date.
var dateLayouts = map[string]string{
	"yy": "06", "yyyy": "2006",
	"m": "1", "mm": "01", "mmm": "Jan", "mmmm": "January",
	"d": "2", "dd": "02", "ddd": "Mon", "dddd": "Monday",
}

// Day returns the day that a number stands for, as YYYY-MM-DD.
func Day(days float64, date1904 bool) (day string, ok bool) {
	if days < 0 || days > lastDay+1 {
		return "", false
	}
	moment, ok := momentAt(int64(math.Round(days*secondsPerDay)), date1904)
	return moment.Format(time.DateOnly), ok
}

// momentAt reports false if the moment's day is not certain.
func momentAt(seconds int64, date1904 bool) (moment time.Time, ok bool) {
	moment = time.Unix(Epoch(date1904).Unix()+seconds, 0).UTC()
	return moment, moment.Year() <= 9999 && (date1904 || seconds >= firstSureDay*secondsPerDay)
}

// showTime rounds to the second, or to the decimals that it shows. Minutes and hours are not rounded.
func (s *section) showTime(days float64, date1904 bool) (shown string, ok bool) {
	if days < 0 || days > lastDay+1 {
		return "", false
	}
	perSecond := int64(math.Pow10(s.secondDecimals))
	ticks := int64(math.Round(days * secondsPerDay * float64(perSecond)))
	seconds := ticks / perSecond
	moment, sure := momentAt(seconds, date1904)
	if s.date && !sure {
		return "", false
	}
	var out strings.Builder
	write := func(number int64, width int) {
		digits := strconv.FormatInt(number, 10)
		out.WriteString(strings.Repeat("0", max(width-len(digits), 0)) + digits)
	}
	for _, t := range s.tokens {
		if t.kind == literal {
			out.WriteString(t.text)
			continue
		}
		switch t.text {
		case "h", "hh":
			hour := int64(moment.Hour())
			if s.twelveHours {
				hour = (hour+11)%12 + 1
			}
			write(hour, len(t.text))
		case "n", "nn":
			write(seconds/60%60, len(t.text))
		case "s", "ss":
			write(seconds%60, len(t.text))
		case "f":
			out.WriteByte('.')
			write(ticks%perSecond, s.secondDecimals)
		case "[h]", "[hh]":
			write(seconds/3600, len(t.text)-2)
		case "[m]", "[mm]":
			write(seconds/60, len(t.text)-2)
		case "[s]", "[ss]":
			write(seconds, len(t.text)-2)
		case "am/pm":
			out.WriteString(moment.Format("PM"))
		default:
			out.WriteString(moment.Format(dateLayouts[t.text]))
		}
	}
	return out.String(), true
}
