package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxHeaderBytes = 256 << 10
	quoteAdvice    = `; put the cell in quotes with no space outside them, and double each " inside it`
)

var separatorLine = regexp.MustCompile(`(?i)^"?sep=([^\r\n"])`)

func readCSV(data []byte, o Options, m *mapping) (*table, error) {
	if o.Sheet != "" {
		return nil, errors.New("--sheet is for a workbook, and this is CSV")
	}
	// One --encoding serves both the sheet and its fields table, and only one of them may need it.
	if (m.ofFields || m.fields != nil) && utf8.Valid(data) && utf8.RuneCount(data) < len(data) {
		o.Encoding = ""
	}
	text, err := decode(data, o.Encoding)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if len(line) > MaxLine {
			return nil, errLongLine(number)
		}
	}
	h, err := findHeader(topLines(text, m), m)
	if err != nil {
		return nil, err
	}
	l, err := newLayout(h, m)
	if err != nil {
		return nil, err
	}
	t := &table{layout: l, records: make([]record, 0, min(number, MaxRows))}
	return t, t.addCSV(text[h.offset:])
}

func newReader(input io.Reader, delimiter rune) *csv.Reader {
	r := csv.NewReader(input)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = delimiter, -1, true
	return r
}

// topLines splits each line that may be the header at each possible delimiter. It stops at one that fits.
func topLines(text []byte, m *mapping) []*header {
	delimiters := []rune{',', ';', '\t'}
	if match := separatorLine.FindSubmatch(text); match != nil {
		delimiters = []rune(string(match[1]))
	}
	var lines []*header
	number, offset, found := 0, 0, false
	for line := range bytes.Lines(text) {
		number++
		if found || number > headerWithin {
			break
		}
		for _, delimiter := range delimiters {
			if blank(string(line)) {
				break // package csv would skip to the next line
			}
			window := text[offset:min(len(text), offset+maxHeaderBytes)]
			titles, _ := newReader(bytes.NewReader(window), delimiter).Read() // a title need not be CSV
			h := newHeader(number, titles)
			h.delimiter, h.offset = delimiter, offset
			lines, found = append(lines, h), found || h.fits(m)
		}
		offset += len(line)
	}
	return lines
}

// addCSV takes text from the header on, and skips the rows with nothing in them.
func (t *table) addCSV(text []byte) error {
	input := &io.LimitedReader{R: bytes.NewReader(text)} // quotes can make one record of many lines
	r := newReader(input, t.header.delimiter)
	above := t.header.line - 1
	for isHeader := true; ; isHeader = false {
		input.N = 2 * MaxLine // leaves room for the reader's buffer; add applies the exact limit
		cells, err := r.Read()
		malformed, _ := errors.AsType[*csv.ParseError](err)
		var rec record
		switch {
		case malformed != nil:
			rec = record{line: above + malformed.StartLine, extra: &extra{problem: malformed.Err.Error() + quoteAdvice}}
		case err != nil && input.N == 0:
			return fmt.Errorf("the file has over %d MiB of empty lines", MaxLine>>20)
		case err != nil:
			return nil //nolint:nilerr // the text has ended
		default:
			start, _ := r.FieldPos(0)
			shifted := t.ofFields && t.header.delimiter == ',' && len(cells) > t.header.width
			cells = trimEnd(cells)
			rec = record{line: above + start, packed: strings.Join(cells, separator)}
			if shifted { // an unquoted decimal comma can move numbers into the empty columns after them
				rec.extra = &extra{problem: "it has more cells than the header; a cell that holds a comma must be in quotes"}
			}
		}
		switch {
		case input.N == 0:
			return fmt.Errorf(`%w; look for a stray "`, errLongLine(rec.line))
		case isHeader && (malformed != nil && malformed.Line > malformed.StartLine || t.titlesHoldRows()):
			return fmt.Errorf(`line %d: a title runs on over other rows; look for a stray "`, rec.line)
		case isHeader, malformed == nil && len(cells) == 0:
		case len(cells) > MaxColumns:
			return fmt.Errorf("line %d has more than the limit of %d columns", rec.line, MaxColumns)
		default:
			if err := t.add(rec); err != nil {
				return err
			}
		}
	}
}

func (l *layout) titlesHoldRows() bool {
	for i, c := range l.header.columns {
		if l.holdsRows(c.title, i) {
			return true
		}
	}
	return false
}
