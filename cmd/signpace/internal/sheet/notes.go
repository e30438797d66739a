package sheet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Notes returns sentences for the user about how the file is read.
func (s *Sheet) Notes() []string {
	t := s.table
	notes := slices.Clone(t.notes)
	if unused := t.unused(); len(unused) > 0 {
		notes = append(notes, fmt.Sprintf("Columns that are not used: %s.", list(unused)))
	}
	if hidden := t.unusedHidden(); len(hidden) > 0 {
		notes = append(notes, fmt.Sprintf("Hidden columns that are not used: %s. To use one, unhide it or name it with --column.", list(hidden)))
	}
	if t.advice != "" {
		notes = append(notes, t.advice)
	}
	return append(notes, t.missingSigners()...)
}

// missingSigners names the lines that lack a signer whom other lines have, since a cell may have been forgotten.
func (t *table) missingSigners() []string {
	if len(t.signers) < 2 {
		return nil
	}
	without := map[int]*lineList{}
	for _, n := range t.signers {
		without[n] = &lineList{}
	}
	for _, rec := range t.records {
		l := &line{layout: t.layout, record: rec, cells: rec.split()}
		for _, n := range t.signers {
			if l.about(role{email, n}) == "" {
				without[n].add(rec.line)
			}
		}
	}
	var notes []string
	for _, n := range t.signers {
		if lines := without[n]; lines.count > 0 && lines.count < len(t.records) && n > t.lastWithFields {
			notes = append(notes, fmt.Sprintf("Warning: signer %d is empty on %s, although other rows have one. Such a row is sent without that signer.", n, lines))
		}
	}
	return notes
}

// lineList counts lines for a message, and keeps only as many as a user would read.
type lineList struct {
	first []string
	count int
}

func (l *lineList) add(line int) {
	const most = 100
	l.count++
	if l.count <= most {
		l.first = append(l.first, strconv.Itoa(line))
	}
}

func (l *lineList) String() string {
	text := strings.Join(l.first, ", ")
	switch {
	case l.count == 1:
		return "line " + text
	case l.count > len(l.first):
		return fmt.Sprintf("lines %s and %d more", text, l.count-len(l.first))
	}
	return "lines " + text
}
