// Package sheet reads the rows of a bulk job from CSV or a workbook, as people save them.
package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/xlsx"
)

// The limits of a file, well above real use. Package xlsx has further ones for a workbook.
const (
	MaxBytes   = 128 << 20
	MaxRows    = 500_000
	MaxColumns = xlsx.MaxColumns
	MaxLine    = 1 << 20  // bytes
	MaxCell    = 32 << 10 // bytes
	MaxSigners = 999
)

// Sheet is a file that has been parsed. Its rows can be read any number of times.
type Sheet struct{ table *table }

// Problem is a line that can't be read as a row.
type Problem struct {
	Line int
	Text string
}

func (p *Problem) Error() string { return fmt.Sprintf("line %d: %s", p.Line, p.Text) }

// Read takes in a whole file, and tells a workbook from CSV by its content.
func Read(r io.Reader, o Options) (*Sheet, error) {
	m, err := newMapping(o)
	if err != nil {
		return nil, err
	}
	t, err := readTable(r, o, m)
	if err != nil {
		return nil, err
	}
	return &Sheet{t}, nil
}

// readAll stops just past MaxBytes. It makes room for a file at once, since growing into it takes twice the memory.
func readAll(r io.Reader) ([]byte, error) {
	limited := io.LimitReader(r, MaxBytes+1)
	file, isFile := r.(fs.File)
	if !isFile {
		return io.ReadAll(limited)
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return io.ReadAll(limited)
	}
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), MaxBytes)+1+bytes.MinRead))
	_, err = data.ReadFrom(limited)
	return data.Bytes(), err
}

func readTable(r io.Reader, o Options, m *mapping) (*table, error) {
	data, err := readAll(r)
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB; split it", MaxBytes>>20)
	}
	read := readCSV
	if xlsx.Is(data) {
		read = readWorkbook
	}
	t, err := read(data, o, m)
	if err != nil {
		return nil, err
	}
	if len(t.records) == 0 {
		return nil, errors.New("there are no rows below the header")
	}
	return t, nil
}

// FixedFiles returns the files if they are the same for every row. Otherwise each row has its own.
func (s *Sheet) FixedFiles() []signpace.File {
	if s.table.filesVary() {
		return nil
	}
	var files []signpace.File
	for _, p := range s.table.files {
		files = append(files, signpace.FileFromPath(p.expand(nil)))
	}
	return files
}

// MappedLabels returns what --column names besides email, name, id and slot.
// Only a template can take those. Call it before [Sheet.UseTemplate].
func (s *Sheet) MappedLabels() []string {
	var labels []string
	for _, field := range s.table.labels {
		labels = append(labels, field.label)
	}
	return labels
}

// MayHaveValues reports whether anything in the sheet could fill a template's field.
func (s *Sheet) MayHaveValues() bool {
	return len(s.table.labels) > 0 || slices.ContainsFunc(s.table.header.columns, func(c column) bool { return c.kind == other || c.kind == ignored })
}

// UseTemplate makes the rows' Values from the columns that match the template's fields. Unless
// there is a --column, it refuses a column that nothing reads, which may be a mistyped label.
func (s *Sheet) UseTemplate(template *signpace.Template) error {
	if former := s.table.former; former != nil && former.useTemplate(template) != nil {
		s.table.former = nil // no job began with that reading
	}
	return s.table.useTemplate(template)
}

// Unused returns the titles of the visible columns that nothing reads.
func (s *Sheet) Unused() []string { return s.table.unused() }

// Rows yields each row, or a *Problem in its place.
func (s *Sheet) Rows() iter.Seq2[bulk.Row, error] {
	return func(yield func(bulk.Row, error) bool) {
		for _, rec := range s.table.records {
			row, problem := s.table.row(rec)
			var err error
			if problem != "" {
				err = &Problem{rec.line, problem}
			} else if s.table.former != nil {
				row.Formerly = s.table.formerRow(row)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}
