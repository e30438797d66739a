package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/text/address"
)

// ErrAmbiguous means that an id, an address or a line number that should name one row matches several.
var ErrAmbiguous = errors.New("is ambiguous")

// mostMatchesNamed bounds the rows that an error lists.
const mostMatchesNamed = 5

// choose returns the row that each choice names, or all rows if there is no choice.
func (t *Tracker) choose(ctx context.Context, choices []string) ([]*TrackedRow, error) {
	if len(choices) == 0 {
		return t.Rows, nil
	}
	names, err := t.resolve(ctx, choices)
	return t.rowsIn(names), err
}

// resolve returns the rows that the choices name, each with its choices in folded form. A choice is an id,
// an address or a line number. A prefix says which is meant: "id:", "line:", or "envelope:" for an envelope's id.
func (t *Tracker) resolve(ctx context.Context, choices []string) (map[*TrackedRow][]string, error) {
	if err := t.learnAddresses(ctx, choices); err != nil {
		return nil, err
	}
	index, names := t.index(), map[*TrackedRow][]string{}
	for _, choice := range choices {
		matches := t.matches(index, choice)
		switch len(matches) {
		case 0:
			return nil, fmt.Errorf("no row has the id, address or line %q", choice)
		case 1:
			names[matches[0]] = append(names[matches[0]], address.Fold(choice))
		default:
			return nil, ambiguous(choice, matches)
		}
	}
	return names, nil
}

// rowsIn returns the map's keys in the order of Rows.
func (t *Tracker) rowsIn(names map[*TrackedRow][]string) []*TrackedRow {
	return where(t.Rows, func(r *TrackedRow) bool { return names[r] != nil })
}

// envelopeName is the choice that names the row by its envelope.
func (r *TrackedRow) envelopeName() string { return "envelope:" + address.Fold(r.EnvelopeID) }

// rowsOf returns those of the rows that have a person, by the test that the caller gives. It fails if there are none.
func (t *Tracker) rowsOf(ctx context.Context, rows []*TrackedRow, email string, has func(*TrackedRow) bool) ([]*TrackedRow, error) {
	if err := address.Check(email); err != nil {
		return nil, err
	}
	if err := t.learnAddresses(ctx, []string{email}); err != nil {
		return nil, err
	}
	theirs := where(rows, has)
	if len(theirs) == 0 {
		return nil, fmt.Errorf("no row has the signer %s", email)
	}
	return theirs, nil
}

// learnAddresses reads the envelopes of the rows whose signers the journal lacks, if a choice may be an address.
func (t *Tracker) learnAddresses(ctx context.Context, choices []string) error {
	if !slices.ContainsFunc(choices, func(choice string) bool { return strings.Contains(choice, "@") }) {
		return nil
	}
	nameless := where(t.Rows, func(r *TrackedRow) bool { return r.Signers == nil })
	if err := t.read(ctx, nameless); err != nil {
		return err
	}
	for _, row := range nameless {
		if unanswered(row.Err) { // the unread envelope may have the same address, so no match is certain
			return stopped(row.Err)
		}
	}
	return nil
}

// index lists the rows under their keys, and under every text that names them.
func (t *Tracker) index() map[string][]*TrackedRow {
	index := map[string][]*TrackedRow{}
	for _, row := range t.Rows {
		names := []string{row.key}
		if id := address.Fold(row.ID); id != "" {
			names = append(names, id, "id:"+id)
		}
		if row.Line > 0 {
			names = append(names, strconv.Itoa(row.Line), "line:"+strconv.Itoa(row.Line))
		}
		if row.EnvelopeID != "" {
			names = append(names, row.envelopeName())
		}
		for _, s := range row.Signers {
			names = append(names, address.Fold(s.Email))
		}
		if c := row.record.Correction; c != nil { // so that the same correction can be run again
			names = append(names, address.Fold(c.From.Email))
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			index[name] = append(index[name], row)
		}
	}
	delete(index, "") // a failed row may have a blank address
	return index
}

func (t *Tracker) matches(index map[string][]*TrackedRow, choice string) []*TrackedRow {
	choice = address.Fold(choice)
	matches := slices.Clone(index[choice])
	// A journal of version 1 has no ids, but a row's key derives from its id or its address.
	for _, row := range index[t.journal.Header().Key(strings.TrimPrefix(choice, "id:"))] {
		if choice != "" && !slices.Contains(matches, row) {
			matches = append(matches, row)
		}
	}
	return matches
}

func ambiguous(choice string, matches []*TrackedRow) error {
	var names []string
	for _, row := range matches[:min(len(matches), mostMatchesNamed)] {
		names = append(names, row.String())
	}
	if len(matches) > mostMatchesNamed {
		names = append(names, "and more")
	}
	return fmt.Errorf("%q %w, since it matches %d rows: %s; name one as line:NUMBER or id:ID", choice, ErrAmbiguous, len(matches), strings.Join(names, "; "))
}
