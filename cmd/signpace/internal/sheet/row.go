package sheet

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/text/address"
)

// line reads the cells of one record, and keeps the first problem that it meets.
type line struct {
	*layout
	record
	cells   []string
	problem string
}

func (l *line) complain(format string, args ...any) {
	l.problem = cmp.Or(l.problem, fmt.Sprintf(format, args...))
}

func cellAt(cells []string, column int) string {
	if column >= len(cells) {
		return ""
	}
	return cells[column]
}

func (l *line) cell(column int) string {
	if fault := l.detail(column).fault; fault != "" {
		l.complain("the cell under %q %s", l.header.columns[column].title, fault)
	}
	text := strings.TrimSpace(cellAt(l.cells, column))
	if text != "" && column < len(l.header.styles) && l.header.styles[column].Reformatted(l.line) {
		l.complain("the column %q has conditional formatting that can change its number format; clear that rule", l.header.columns[column].title)
	}
	return text
}

// day takes a date cell in any format, even one that can't be shown.
func (l *line) day(column int) string {
	if date := l.detail(column).date; date != "" {
		return date
	}
	return l.cell(column)
}

func (l *line) text(p pattern) string { return strings.TrimSpace(p.expand(l.cell)) }

// about returns the text for a role. It is empty if all of its cells are, so
// that '{Last}, {First}' does not name someone ",".
func (l *line) about(r role) string {
	cells, filled := 0, false
	text := l.roles[r].expand(func(column int) string {
		cell := l.cell(column)
		cells, filled = cells+1, filled || cell != ""
		return cell
	})
	if cells > 0 && !filled {
		return ""
	}
	return strings.TrimSpace(text)
}

// row returns what is wrong with the record, if anything.
func (l *layout) row(rec record) (row bulk.Row, problem string) {
	r := &line{layout: l, record: rec, cells: rec.split(), problem: rec.extras().problem}
	row.Line = rec.line
	if r.checkCells(); r.problem != "" {
		return row, r.problem
	}
	row.ID, row.Signers, row.Values = r.about(role{kind: id}), r.people(), r.fieldValues(r.values())
	if len(l.roles[role{kind: id}]) > 0 && row.ID == "" {
		r.complain("the id is empty; give every row one, or remove the column")
	}
	row.Subject = strings.Join(strings.FieldsFunc(r.text(l.subject), unicode.IsControl), " ") // a subject is one line
	row.Message, row.CC, row.Files = r.text(l.message), r.copies(), r.ownFiles()
	row.Formerly = r.formerly(row)
	return row, r.problem
}

func (l *line) checkCells() {
	for i, cell := range l.cells {
		switch {
		case len(cell) > MaxCell:
			l.complain("cell %d is over the limit of %d KiB", i+1, MaxCell>>10)
		case l.header.delimiter == 0, blank(cell): // only in CSV can cells shift or run together
		case i >= len(l.header.columns) || l.header.columns[i].kind == untitled:
			l.complain("cell %d has no column title; a cell that holds a %q must be in quotes", i+1, l.header.delimiter)
		case l.header.columns[i].kind == name && strings.Contains(cell, "\n") && strings.Contains(cell, "@"):
			l.complain(`the name runs on over other rows; look for a stray "`)
		case l.holdsRows(cell, i):
			l.complain(`the cell under %q runs on over other rows; look for a stray ", or put the cell's text on one line`, l.header.columns[i].title)
		}
	}
}

// holdsRows reports whether a CSV cell has taken in other rows, as it does between two stray quotes.
// That is valid CSV, so the only sign is a line in the cell with an address where the rows have theirs.
func (l *layout) holdsRows(cell string, column int) bool {
	if !strings.ContainsAny(cell, "\r\n") {
		return false
	}
	skipped := column // the cell's first line begins in its own column, and the others in the first
	isFirst := true
	for text := range strings.SplitSeq(strings.ReplaceAll(cell, "\r", "\n"), "\n") {
		cells := strings.Split(text, string(l.header.delimiter))
		at := func(i int) string {
			if i < skipped {
				return ""
			}
			return strings.Trim(cellAt(cells, i-skipped), " \t\u00a0\"")
		}
		if l.ofFields && !isFirst && l.isFieldRow(cells) {
			return true
		}
		mayBeRow := !isFirst || len(cells) > 1 // a row may be a bare address
		for _, signer := range l.signers {
			if mayBeRow && address.Check(l.roles[role{email, signer}].expand(at)) == nil {
				return true
			}
		}
		skipped, isFirst = 0, false
	}
	return false
}

func (l *line) people() []bulk.Signer {
	var signers []bulk.Signer
	for _, n := range l.signers {
		s := bulk.Signer{Email: l.about(role{email, n}), Name: l.about(role{name, n}), Slot: l.about(role{slot, n})}
		if s.Email != "" {
			signers = append(signers, s)
		} else if s.Name != "" && (n > 1 || !l.nameGuessed) {
			l.complain("signer %d has a name but no email", n)
		}
	}
	if len(signers) == 0 {
		l.complain("the email is empty")
	}
	return signers
}

func (l *line) values() map[string]string {
	var values map[string]string
	for _, field := range l.labels {
		cell := l.cell
		if field.date {
			cell = l.day
		}
		if value := strings.TrimSpace(field.value.expand(cell)); value != "" {
			if values == nil {
				values = map[string]string{}
			}
			values[field.label] = value
		}
	}
	return values
}

func (l *line) copies() []string {
	var all []string
	seen := map[string]bool{}
	for _, p := range l.cc {
		for cc := range strings.FieldsFuncSeq(l.text(p), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
			if err := address.Check(cc); err != nil {
				l.complain("--cc: %s", err)
			}
			if !seen[address.Fold(cc)] {
				all, seen[address.Fold(cc)] = append(all, cc), true
			}
		}
	}
	return all
}
