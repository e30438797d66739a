package numfmt

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxCode     = 255 // characters, as in Excel
	maxSections = 4
)

type kind int

const (
	literal      kind = iota
	digit             // 0, # or ?
	point             // .
	comma             // ,
	percent           // %
	slash             // a fraction's bar, or part of a date
	exponent          // E+ or E-
	generalValue      // General
	textValue         // @
	timePart          // such as yyyy, mm, [h] or AM/PM, in lower case
)

type token struct {
	kind kind
	text string
}

// section is the part of a code between two semicolons.
type section struct {
	tokens    []token
	condition *condition
	unsure    bool // it has something that this package can't reproduce

	// These are for a number.
	whole, fraction string // the digit placeholders before and after the point
	exponentWidth   int
	scale           int // the power of ten by which percent signs and commas multiply
	grouped         bool

	// These are for a date or a time.
	date, twelveHours bool
	foreign           bool // its locale is not English
	secondDecimals    int
}

func (s *section) has(k kind) bool {
	return slices.ContainsFunc(s.tokens, func(t token) bool { return t.kind == k })
}

func (s *section) add(k kind, text string) { s.tokens = append(s.tokens, token{k, text}) }

var (
	// lexeme matches the next piece of a code.
	lexeme = regexp.MustCompile(`(?is)^(?:"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|e[+-]|y+|m+|d+|h+|s+|.)`)

	colorTag     = regexp.MustCompile(`(?i)^(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)$`)
	conditionTag = regexp.MustCompile(`^(<=|>=|<>|<|>|=) *(-?\d*\.?\d+)$`)
	elapsedTag   = regexp.MustCompile(`(?i)^(?:hh?|mm?|ss?)$`)

	// A locale is a name, or a hexadecimal id whose upper bytes choose the digits and the calendar.
	// These match only locales that choose Western digits and the Gregorian calendar, or nothing.
	plainLocale   = regexp.MustCompile(`^(?:(?:0?[01]?0?[01])?[0-9a-f]{4}|[0-9a-f]{1,3}|[a-z]{2,3}(?:-[a-z]{2,4}){0,2}|x-euro[12])$`)
	englishLocale = regexp.MustCompile(`^(?:[0-9a-f]*[048c]09|0?9|en(?:-.*)?)$`)
)

// systemFormats replace the locales that stand for the reader's own long date and time, which no file records.
var systemFormats = map[string]string{
	"f800": "yyyy-mm-dd", "x-sysdate": "yyyy-mm-dd",
	"f400": "hh:mm:ss", "x-systime": "hh:mm:ss",
}

// parseSections returns at least one section.
func parseSections(code string) []section {
	if utf8.RuneCountInString(code) > maxCode {
		return []section{{unsure: true}}
	}
	pieces := [][]string{nil}
	for code != "" {
		piece := lexeme.FindString(code)
		code = code[len(piece):]
		if piece == ";" {
			pieces = append(pieces, nil)
		} else {
			pieces[len(pieces)-1] = append(pieces[len(pieces)-1], piece)
		}
	}
	if len(pieces) > maxSections {
		return []section{{unsure: true}}
	}
	sections := make([]section, len(pieces))
	for i := range sections {
		sections[i] = parseSection(pieces[i])
	}
	return sections
}

func parseSection(pieces []string) section {
	var s section
	for _, piece := range pieces {
		locale := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(piece), "[$-"), "]")
		if code, ok := systemFormats[locale]; ok && piece == pieces[0] {
			return parseSections(code)[0]
		}
		s.addPiece(piece)
	}
	switch {
	case s.has(timePart):
		s.prepareTime()
	case len(s.tokens) == 0 && len(pieces) > 0: // as in "[Red]", which may show the number or nothing
		s.unsure = true
	default:
		s.prepareNumber()
	}
	return s
}

var symbols = map[string]kind{
	"0": digit, "#": digit, "?": digit, ".": point, ",": comma, "%": percent, "/": slash, "@": textValue,
	"e+": exponent, "e-": exponent, "general": generalValue,
}

// bareLiterals are the ASCII characters that stand for themselves without quotes.
const bareLiterals = " $-+():!^&'~{}<>=cfijklopquvwxz"

func (s *section) addPiece(piece string) {
	lower := strings.ToLower(piece)
	symbol, isSymbol := symbols[lower]
	switch first := piece[0]; {
	case isSymbol:
		s.add(symbol, piece)
	case first >= utf8.RuneSelf, strings.Contains(bareLiterals, lower):
		s.add(literal, piece)
	case lower == "am/pm", strings.ContainsAny(lower[:1], "ymdhs"):
		s.add(timePart, lower)
	case len(piece) == 1: // an era, another calendar, or a quote that is never closed
		s.unsure = true
	case first == '"':
		s.add(literal, piece[1:len(piece)-1])
	case first == '\\':
		s.add(literal, piece[1:])
	case first == '_': // a gap as wide as the next character
		s.add(literal, " ")
	case piece == "* ": // spaces that fill the column
		s.add(literal, "")
	case first == '[':
		s.addTag(piece[1 : len(piece)-1])
	default:
		s.unsure = true
	}
}

// addTag takes what stands between square brackets.
func (s *section) addTag(tag string) {
	comparison := conditionTag.FindStringSubmatch(tag)
	switch {
	case colorTag.MatchString(tag):
	case elapsedTag.MatchString(tag):
		s.add(timePart, "["+strings.ToLower(tag)+"]")
	case comparison != nil && s.condition == nil:
		limit, _ := strconv.ParseFloat(comparison[2], 64) // the pattern allows only numbers
		s.condition = &condition{comparison[1], limit}
	case strings.HasPrefix(tag, "$"):
		currency, locale, hasLocale := strings.Cut(tag[1:], "-")
		s.add(literal, currency)
		if hasLocale {
			locale = strings.ToLower(locale)
			s.foreign = !englishLocale.MatchString(locale)
			s.unsure = s.unsure || !plainLocale.MatchString(locale) || systemFormats[locale] != ""
		}
	default:
		// It may be a condition in a form that we can't read, so no later section is certain either.
		s.unsure = true
		if strings.ContainsAny(tag, "<>=") {
			s.condition = &condition{operator: "<=>"}
		}
	}
}
