package sheet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/address"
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
	return strings.TrimSpace(cellAt(l.cells, column))
}

func (l *line) day(column int) string { return cmp.Or(l.detail(column).date, l.cell(column)) }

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
	r := &line{layout: l, record: rec, cells: rec.split(), problem: rec.problem}
	row.Line = rec.line
	if r.checkCells(); r.problem != "" {
		return row, r.problem
	}
	row.ID, row.Signers, row.Values = r.about(role{kind: id}), r.people(), r.values()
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
			l.complain(`the cell under %q runs on over other rows; look for a stray "`, l.header.columns[i].title)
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
	for text := range strings.SplitSeq(strings.ReplaceAll(cell, "\r", "\n"), "\n") {
		cells := strings.Split(text, string(l.header.delimiter))
		at := func(i int) string {
			if i < skipped {
				return ""
			}
			return strings.Trim(cellAt(cells, i-skipped), " \t\u00a0\"")
		}
		for _, signer := range l.signers {
			if len(cells) > 1 && address.Check(l.roles[role{email, signer}].expand(at)) == nil {
				return true
			}
		}
		skipped = 0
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

// formerly returns the row as the first release read it, or nil if that is the same or it could not.
// That release read CSV alone, knew only the plain titles, and did not trim names and values.
func (l *line) formerly(row bulk.Row) *bulk.Row {
	if l.header.delimiter == 0 || len(row.Files) > 0 {
		return nil
	}
	plain := func(r role) string {
		if column, ok := l.plain[r]; ok && !blank(cellAt(l.cells, column)) {
			return l.cells[column]
		}
		return ""
	}
	old := bulk.Row{Line: row.Line, ID: row.ID}
	for _, n := range l.signers {
		if to := strings.TrimSpace(plain(role{email, n})); to != "" {
			old.Signers = append(old.Signers, bulk.Signer{Email: to, Name: plain(role{name, n}), Slot: strings.TrimSpace(plain(role{slot, n}))})
		}
	}
	for label, column := range l.titled {
		if cell := cellAt(l.cells, column); !blank(cell) {
			if old.Values == nil {
				old.Values = map[string]string{}
			}
			old.Values[label] = cell
		}
	}
	samePeople := slices.EqualFunc(old.Signers, row.Signers, func(a, b bulk.Signer) bool { return a.Email == b.Email })
	same := slices.Equal(old.Signers, row.Signers) && maps.Equal(old.Values, row.Values) && row.Subject+row.Message == "" && len(row.CC) == 0
	if !samePeople || same {
		return nil
	}
	return &old
}
