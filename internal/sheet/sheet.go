// Package sheet reads the rows of a bulk job from CSV as people save it.
package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/signpace/signpace/bulk"
)

// The limits of a file, well above real use.
const (
	MaxBytes = 128 << 20
	MaxRows  = 500_000
	MaxCell  = 32 << 10 // bytes

	maxHeaderBytes = 256 << 10
)

// Sheet is a file whose header has been found. It can be read any number of times.
type Sheet struct {
	text       []byte // from the header on
	linesAbove int
	delimiter  rune
	columns    []column
	signers    int
}

// Problem is a line that can't be read as a row.
type Problem struct {
	Line int
	Text string
}

func (p *Problem) Error() string { return fmt.Sprintf("line %d: %s", p.Line, p.Text) }

// Read takes in a whole file. An empty encoding is UTF-8.
func Read(r io.Reader, encoding string) (*Sheet, error) {
	text, err := decode(r, encoding)
	if err != nil {
		return nil, err
	}
	if !bytes.ContainsRune(text, '\n') && bytes.ContainsRune(bytes.TrimSpace(text), '\r') {
		return nil, errors.New(`the lines end in a bare carriage return, as in "CSV (Macintosh)"; save the file as "CSV UTF-8"`)
	}
	s := &Sheet{}
	if err := s.findHeader(text); err != nil {
		return nil, err
	}
	rows := 0
	for range s.records() {
		if rows++; rows > MaxRows {
			return nil, fmt.Errorf("the file has more than %d rows; split it", MaxRows)
		}
	}
	if rows == 0 {
		return nil, errors.New("there are no rows below the header")
	}
	return s, nil
}

// ValueColumns returns the titles of the columns that are not about who signs.
func (s *Sheet) ValueColumns() []string {
	var titles []string
	for _, c := range s.columns {
		if c.kind == "value" {
			titles = append(titles, c.title)
		}
	}
	return titles
}

// Rows yields each row, or a *Problem in its place. A row's Values hold the columns
// whose titles are in labels, each under its label.
func (s *Sheet) Rows(labels map[string]string) iter.Seq2[bulk.Row, error] {
	return func(yield func(bulk.Row, error) bool) {
		for rec := range s.records() {
			row := bulk.Row{Line: rec.line}
			if rec.problem == "" {
				rec.problem = s.fill(&row, rec.cells, labels)
			}
			var err error
			if rec.problem != "" {
				err = &Problem{rec.line, rec.problem}
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

type record struct {
	line    int
	cells   []string
	problem string
}

func newReader(text []byte, delimiter rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = delimiter, -1, true
	return r
}

// records skips the header and the rows with nothing in them.
func (s *Sheet) records() iter.Seq[record] {
	return func(yield func(record) bool) {
		r := newReader(s.text, s.delimiter)
		_, _ = r.Read() // the header, which has been read before
		for {
			var rec record
			cells, err := r.Read()
			switch malformed, _ := errors.AsType[*csv.ParseError](err); {
			case malformed != nil:
				rec.line = malformed.StartLine
				rec.problem = malformed.Err.Error() + `; put the cell in quotes with no space outside them, and double each " inside it`
			case err != nil:
				return
			case blank(strings.Join(cells, "")):
				continue
			default:
				rec.line, _ = r.FieldPos(0)
				rec.cells = cells
			}
			if rec.line += s.linesAbove; !yield(rec) {
				return
			}
		}
	}
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

// fill returns what is wrong with the cells, if anything.
func (s *Sheet) fill(row *bulk.Row, cells []string, labels map[string]string) (problem string) {
	signers := make([]bulk.Signer, s.signers)
	hasID := false
	for i := range max(len(cells), len(s.columns)) {
		var c column
		var cell string
		if i < len(s.columns) {
			c = s.columns[i]
		}
		if i < len(cells) {
			cell = cells[i]
		}
		switch {
		case len(cell) > MaxCell:
			return fmt.Sprintf("cell %d is over the limit of %d KiB", i+1, MaxCell>>10)
		case c.kind == "id":
			row.ID, hasID = strings.TrimSpace(cell), true
		case blank(cell):
		case c.kind == "":
			return fmt.Sprintf("cell %d has no column title; a cell that holds a %q must be in quotes", i+1, s.delimiter)
		case c.kind == "email":
			signers[c.signer-1].Email = strings.TrimSpace(cell)
		case c.kind == "name" && strings.Contains(cell, "\n") && strings.Contains(cell, "@"):
			return `the name runs on over other rows; look for a stray "`
		case c.kind == "name":
			signers[c.signer-1].Name = cell
		case c.kind == "slot":
			signers[c.signer-1].Slot = strings.TrimSpace(cell)
		case labels[c.title] != "":
			if row.Values == nil {
				row.Values = map[string]string{}
			}
			row.Values[labels[c.title]] = cell
		}
	}
	for i, signer := range signers {
		if signer.Email != "" {
			row.Signers = append(row.Signers, signer)
		} else if signer.Name != "" {
			return fmt.Sprintf("signer %d has a name but no email", i+1)
		}
	}
	switch {
	case len(row.Signers) == 0:
		return "the email is empty"
	case hasID && row.ID == "":
		return "the id is empty; give every row one, or remove the column"
	}
	return ""
}
