package numfmt

import (
	"fmt"
	"strconv"
	"strings"
)

// significantDigits is how many digits of a number a spreadsheet keeps.
const significantDigits = 15

// prepareNumber works out what the section's digits, commas and percent signs mean.
func (s *section) prepareNumber() {
	var pastPoint, pastExponent, split bool
	counts := map[kind]int{}
	for i, t := range s.tokens {
		counts[t.kind]++
		switch {
		case t.kind == digit && pastExponent:
			s.exponentWidth++
			s.unsure = s.unsure || t.text != "0" || s.kindAt(i-1) == literal
		case t.kind == digit && pastPoint:
			s.fraction += t.text
		case t.kind == digit:
			split = split || s.whole != "" && s.kindAt(i-1) != digit && s.kindAt(i-1) != comma
			s.whole += t.text
		case t.kind == point:
			pastPoint = true
		case t.kind == exponent:
			pastExponent = true
		case t.kind == percent:
			s.scale += 2
		case t.kind != comma:
		case s.kindAt(i-1) == digit && s.kindAt(i+1) == digit && !pastPoint:
			s.grouped = true
		case (s.kindAt(i-1) == digit || s.kindAt(i-1) == comma) && s.kindAt(i+1) != digit && s.kindAt(i+1) != point:
			s.scale -= 3
		default:
			s.unsure = true
		}
	}
	others := counts[point] + counts[comma] + counts[percent] + counts[exponent]
	switch {
	case counts[slash] > 0, // a fraction
		max(counts[point], counts[percent], counts[exponent], counts[generalValue]) > 1,
		counts[digit] == 0 && others > 0,
		counts[digit] > 0 && counts[generalValue] > 0,
		s.grouped && (split || strings.Contains(s.whole, "?")),
		s.grouped && strings.Contains(strings.TrimRight(s.whole, "0"), "0"), // as in "0,###"
		strings.Contains(strings.TrimLeft(s.fraction, "0"), "0"),            // as in ".#0"
		pastExponent && (s.whole != "0" || s.exponentWidth == 0 || counts[comma]+counts[percent] > 0):
		s.unsure = true
	}
}

// kindAt takes what lies beyond the section's ends for a literal.
func (s *section) kindAt(i int) kind {
	if i < 0 || i >= len(s.tokens) {
		return literal
	}
	return s.tokens[i].kind
}

// showNumber shows a number that is not negative, and reports whether it rounds to zero.
func (s *section) showNumber(number float64) (shown string, isZero bool) {
	value := newDecimal(number)
	value.point += s.scale
	power := 0
	if s.exponentWidth > 0 && number != 0 {
		value = value.round(1 + len(s.fraction))
		power, value.point = value.point-1, 1
	}
	value = value.round(value.point + len(s.fraction))
	whole, fraction := value.split()

	var out strings.Builder
	placed := 0 // how many digit placeholders are behind us
	for _, t := range s.tokens {
		switch t.kind {
		case digit:
			switch decimals := placed - len(s.whole); {
			case decimals < 0:
				s.writeWhole(&out, whole, placed)
			case decimals < len(fraction):
				out.WriteByte(fraction[decimals])
			case decimals < len(s.fraction):
				out.WriteString(padding(t.text[0]))
			}
			placed++
		case point:
			if s.whole == "" {
				out.WriteString(whole)
			}
			out.WriteByte('.')
		case exponent:
			out.WriteString(s.showExponent(t.text, power))
		case generalValue:
			out.WriteString(General(number))
		case comma:
		default:
			out.WriteString(t.text)
		}
	}
	return out.String(), value.digits == "" && !s.has(generalValue)
}

// writeWhole fills one placeholder before the point. The first one also takes the digits that have none.
func (s *section) writeWhole(out *strings.Builder, whole string, placeholder int) {
	lowest := len(s.whole) - 1 - placeholder // as a power of ten
	highest := lowest
	if placeholder == 0 {
		highest = max(lowest, len(whole)-1)
	}
	for power := highest; power >= lowest; power-- {
		text := padding(s.whole[placeholder])
		if power < len(whole) {
			text = whole[len(whole)-1-power:][:1]
		}
		out.WriteString(text)
		if s.grouped && text != "" && power > 0 && power%3 == 0 {
			out.WriteByte(',')
		}
	}
}

// padding is what a placeholder shows when the number has no digit for it.
func padding(placeholder byte) string {
	switch placeholder {
	case '0':
		return "0"
	case '?':
		return " "
	}
	return ""
}

// showExponent takes a mark such as "E+", whose sign says whether a plus is shown.
func (s *section) showExponent(mark string, power int) string {
	sign := strings.TrimPrefix(mark[1:], "-")
	if power < 0 {
		sign, power = "-", -power
	}
	return fmt.Sprintf("%s%s%0*d", mark[:1], sign, s.exponentWidth, power)
}

// decimal is the number 0.digits × 10^point. Spreadsheets round in decimal: 1.005 becomes 1.01,
// although the nearest binary fraction is below 1.005.
type decimal struct {
	digits string // with no zero at either end, so empty for zero
	point  int
}

func newDecimal(number float64) decimal {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(number, 'e', significantDigits-1, 64), "e")
	point, _ := strconv.Atoi(power) // FormatFloat wrote it
	return decimal{strings.TrimRight(mantissa[:1]+mantissa[2:], "0"), point + 1}
}

// round keeps so many digits, and rounds a half up.
func (d decimal) round(keep int) decimal {
	switch {
	case keep >= len(d.digits):
		return d
	case keep < 0:
		return decimal{}
	case d.digits[keep] < '5':
		return decimal{strings.TrimRight(d.digits[:keep], "0"), d.point}
	}
	kept := []byte(strings.TrimRight(d.digits[:keep], "9"))
	if len(kept) == 0 {
		return decimal{"1", d.point + 1}
	}
	kept[len(kept)-1]++
	return decimal{string(kept), d.point}
}

// split returns the digits before and after the point, with no leading or trailing zeros.
func (d decimal) split() (whole, fraction string) {
	switch {
	case d.digits == "":
		return "", ""
	case d.point <= 0:
		return "", strings.Repeat("0", -d.point) + d.digits
	case d.point >= len(d.digits):
		return d.digits + strings.Repeat("0", d.point-len(d.digits)), ""
	}
	return d.digits[:d.point], d.digits[d.point:]
}
