package bulk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ValueTable has the values of a job's fields: a line for each of [Tracker.Rows], and a column for each label.
type ValueTable struct {
	// Columns are in the order of their signers, and then in the vendor's order.
	Columns []ValueColumn
	Lines   []ValueLine
}

// ValueColumn is one field of the job's envelopes.
type ValueColumn struct {
	// Signer is the place of the field's owner in [TrackedRow.Signers], from 1. It is zero for the sender.
	Signer int
	Label  string

	repeat int // how many earlier fields of that signer have the label
}

// ValueLine is one row's values.
type ValueLine struct {
	Row *TrackedRow
	// Cells has a text for each column: what its owner entered, or until they have signed what was prefilled.
	// The forms are those of [signpace.FieldValue.Value]. Cells is nil if the values were not read.
	Cells []string
	// Note says why Cells is nil or may still change. It is empty for a completed envelope that was read.
	Note string
}

func (t *Tracker) tabulate(cache *valueCache) *ValueTable {
	table := &ValueTable{Lines: make([]ValueLine, len(t.Rows))}
	position := map[ValueColumn]int{}
	for _, row := range where(t.Rows, t.hasValues) {
		values, _ := cache.get(row)
		for _, column := range columnsOf(values) {
			if _, known := position[column]; !known {
				position[column] = len(table.Columns)
				table.Columns = append(table.Columns, column)
			}
		}
	}
	slices.SortStableFunc(table.Columns, func(a, b ValueColumn) int { return cmp.Compare(a.Signer, b.Signer) })
	for i, column := range table.Columns {
		position[column] = i
	}

	for i, row := range t.Rows {
		line := ValueLine{Row: row, Note: t.noteOn(row)}
		values, read := cache.get(row)
		if read && t.hasValues(row) {
			line.Cells = make([]string, len(table.Columns))
			for j, column := range columnsOf(values) {
				line.Cells[position[column]] = values[j].Text
			}
		}
		table.Lines[i] = line
	}
	return table
}

// columnsOf returns the column of each value.
func columnsOf(values []fieldValue) []ValueColumn {
	columns, seen := make([]ValueColumn, len(values)), map[ValueColumn]int{}
	for i, v := range values {
		first := ValueColumn{Signer: v.Signer, Label: v.Label}
		columns[i] = ValueColumn{Signer: v.Signer, Label: v.Label, repeat: seen[first]}
		seen[first]++
	}
	return columns
}

func (t *Tracker) noteOn(row *TrackedRow) string {
	switch {
	case row.Err != nil:
		return "the values could not be read: " + reason(row.Err)
	case row.State == StateCompleted:
		return ""
	case t.hasValues(row):
		return "not everyone has signed, and the fields of those who have not show only what was prefilled"
	case row.State == StateWaiting && row.signatures() > 0:
		return "no values yet: this vendor limits polling, so they are read when the envelope has ended"
	case row.State == StateWaiting, row.State == StateExpired:
		return "no values: nobody has signed"
	}
	return "no values: " + cmp.Or(row.Reason, row.State.Label())
}

// Titles returns a header for the table: the fixed titles of your own columns, and then one for each of
// Columns. That is the label, or "Label (signer 2)" if another signer's field or a fixed column has the
// same name. A title that still repeats, in any case, gets a number.
func (v *ValueTable) Titles(fixed ...string) []string {
	const nobody = -1
	owner, shared, used := map[string]int{}, map[string]bool{}, map[string]bool{}
	for _, title := range fixed {
		owner[strings.ToLower(title)], used[strings.ToLower(title)] = nobody, true
	}
	for _, c := range v.Columns {
		name := strings.ToLower(c.Label)
		other, known := owner[name]
		shared[name] = shared[name] || known && other != c.Signer
		owner[name] = c.Signer
	}

	titles := slices.Clone(fixed)
	for _, c := range v.Columns {
		base := cmp.Or(c.Label, "No label")
		switch {
		case !shared[strings.ToLower(c.Label)]:
		case c.Signer == 0:
			base += " (sender)"
		default:
			base += fmt.Sprintf(" (signer %d)", c.Signer)
		}
		title := base
		for n := 2; used[strings.ToLower(title)]; n++ {
			title = fmt.Sprintf("%s (%d)", base, n)
		}
		used[strings.ToLower(title)] = true
		titles = append(titles, title)
	}
	return titles
}
