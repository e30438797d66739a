package pdfpages

import (
	"bufio"
	"encoding/hex"
	"io"
	"math"
	"strconv"
	"strings"
)

type kind uint8

const (
	null kind = iota
	keyword
	number
	name
	text
	array
	dictionary
	reference
)

// value is a PDF object or a keyword. A part that its kind lacks is zero, so a lookup in a value
// of the wrong kind finds nothing.
type value struct {
	kind   kind
	number float64 // or the object that a reference names
	text   string
	items  []*value
	dict   map[string]*value
}

func (v *value) whole() int64 { return int64(v.number) }

func (v *value) is(word string) bool { return v.kind == keyword && v.text == word }

const (
	spaces     = "\x00\t\n\f\r "
	delimiters = "()<>[]{}/%"
	// maxNumber keeps sums and products of a file's numbers from overflowing.
	maxNumber = 1 << 40
)

// scanner parses values. After the end of its input, or any failure, it gives null.
type scanner struct {
	*file
	in     *bufio.Reader
	offset int64 // of the next byte
}

func (f *file) scan(r io.ReaderAt, offset int64) *scanner {
	if offset < 0 {
		f.fail(errDamaged)
	}
	return &scanner{file: f, in: bufio.NewReaderSize(io.NewSectionReader(r, offset, maxNumber), 512), offset: offset}
}

// peek returns the next byte, or -1 at the end.
func (s *scanner) peek() rune {
	if s.err != nil {
		return -1
	}
	ahead, err := s.in.Peek(1)
	if err != nil {
		return -1
	}
	return rune(ahead[0])
}

// next consumes a byte, which must exist.
func (s *scanner) next() byte {
	c, err := s.in.ReadByte()
	if err != nil {
		s.fail(errDamaged)
	}
	s.offset++
	s.spend(1, 0)
	return c
}

func (s *scanner) accept(c rune) bool {
	found := s.peek() == c
	if found {
		s.next()
	}
	return found
}

// until consumes and returns the bytes before the first of stops.
func (s *scanner) until(stops string) string {
	var read []byte
	for c := s.peek(); c >= 0 && !strings.ContainsRune(stops, c); c = s.peek() {
		read = append(read, s.next())
	}
	return string(read)
}

func (s *scanner) skipSpace() {
	for {
		switch c := s.peek(); {
		case c == '%':
			s.until("\r\n")
		case c >= 0 && strings.ContainsRune(spaces, c):
			s.next()
		default:
			return
		}
	}
}

// word returns the next number or keyword as it is written.
func (s *scanner) word() string {
	s.skipSpace()
	return s.until(spaces + delimiters)
}

func (s *scanner) integer() int64 {
	n, err := strconv.ParseInt(s.word(), 10, 41)
	if err != nil {
		s.fail(errDamaged)
	}
	return n
}

func (s *scanner) value(depth int) *value {
	s.skipSpace()
	s.spend(0, 1)
	switch {
	case depth > maxDepth:
		s.fail(errTooLarge)
		return &value{}
	case s.accept('/'):
		return &value{kind: name, text: s.until(spaces + delimiters)}
	case s.accept('('):
		return &value{kind: text, text: s.literal()}
	case s.accept('['):
		return &value{kind: array, items: s.list(']', depth)}
	case !s.accept('<'):
		return s.numberOrKeyword()
	case s.accept('<'):
		return s.dictionary(depth)
	}
	digits := strings.Join(strings.Fields(s.until(">")), "")
	s.next()
	decoded, _ := hex.DecodeString(digits + "0"[:len(digits)%2])
	return &value{kind: text, text: string(decoded)}
}

func (s *scanner) numberOrKeyword() *value {
	word := s.word()
	if word == "" {
		s.fail(errDamaged)
	}
	n, err := strconv.ParseFloat(word, 64)
	if err == nil && math.Abs(n) < maxNumber {
		return &value{kind: number, number: n}
	}
	return &value{kind: keyword, text: word}
}

// list reads values up to end, and joins each "12 0 R" into one reference.
func (s *scanner) list(end rune, depth int) []*value {
	var items []*value
	for s.skipSpace(); s.err == nil && !s.accept(end); s.skipSpace() {
		item := s.value(depth + 1)
		if n := len(items); n >= 2 && item.is("R") {
			items, item = items[:n-2], &value{kind: reference, number: items[n-2].number}
		}
		items = append(items, item)
	}
	return items
}

func (s *scanner) dictionary(depth int) *value {
	items := s.list('>', depth)
	if !s.accept('>') || len(items)%2 != 0 {
		s.fail(errDamaged)
	}
	dict := make(map[string]*value, len(items)/2)
	for i := 0; i+1 < len(items); i += 2 {
		dict[items[i].text] = items[i+1]
	}
	return &value{kind: dictionary, dict: dict}
}

// literal reads a string in parentheses, after the first of them.
func (s *scanner) literal() string {
	var read []byte
	for open := 1; s.err == nil; {
		c := s.next()
		switch c {
		case '\\':
			read = append(read, s.escape()...)
			continue
		case '(':
			open++
		case ')':
			open--
		}
		if open == 0 {
			break
		}
		read = append(read, c)
	}
	return string(read)
}

func (s *scanner) escape() []byte {
	c := s.next()
	switch letter := strings.IndexByte("nrtbf", c); {
	case letter >= 0:
		c = "\n\r\t\b\f"[letter]
	case c == '\r':
		s.accept('\n')
		return nil
	case c == '\n':
		return nil
	case c >= '0' && c <= '7':
		c -= '0'
		for i := 0; i < 2 && s.peek() >= '0' && s.peek() <= '7'; i++ {
			c = c<<3 | (s.next() - '0')
		}
	}
	return []byte{c}
}
