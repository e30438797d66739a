package bulk

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/text/address"
)

// The kinds of identity, as the journal names them.
const (
	byID      = "id"
	byAddress = "address"
)

// entry is a row whose key is known. It is small, because a run may have to hold many.
type entry struct {
	row        Row
	key        string
	duplicate  bool   // an earlier row has the key
	files      string // stands for the content of the row's own files
	unreadable error  // why files is not known
	editOf     string // the key of the sent row that this one is taken for, although their addresses differ
	alias      string // for a row that is sent again to other signers and keeps its old key: the key of its new addresses
}

// shortKey stands for a row's key in a third of the memory, which counts when every row's is kept.
type shortKey [16]byte

func shorten(key string) shortKey {
	sum := sha256.Sum256([]byte(key))
	return shortKey(sum[:16])
}

// identify finds a row's key, and notes that the sheet has it.
func (p *planner) identify(ctx context.Context, row Row) (entry, error) {
	if p.content.fromRows() && len(p.lines) == 0 && len(row.Files) == 0 {
		return entry{}, errNoContent
	}
	kind, identity := who(row).Identify()
	if err := p.journal.useIdentity(kind); err != nil {
		return entry{}, err
	}
	key, err := p.keyOfRow(row, identity)
	if err != nil {
		return entry{}, err
	}
	if _, repeated := p.lines[shorten(key)]; repeated && identity != "" {
		return entry{row: row, key: key, duplicate: true}, nil
	}
	p.lines[shorten(key)] = row.Line
	e := entry{row: row, key: key}
	e.files, e.unreadable = p.content.digestFiles(ctx, row)
	return e, nil
}

// keyOfRow returns a row's key. If the row may have been mailed in its former reading, it keeps
// that key, even if that reading had another id or other addresses.
func (p *planner) keyOfRow(row Row, identity string) (string, error) {
	if row.Formerly != nil {
		_, former := who(*row.Formerly).Identify()
		key, rec, err := p.lookUp(p.journal.Header().Key(former))
		if err != nil || rec.MayHaveMailed() {
			return key, err
		}
	}
	return p.keyOf(identity)
}

// keyOf returns the key of the row with this identity. Unicode can spell an accented letter in
// several ways, and each gives another key. All of them share the key of the one that came first.
func (p *planner) keyOf(identity string) (string, error) {
	header := p.journal.Header()
	own, rec, err := p.lookUp(header.Key(identity))
	if err != nil || isASCII(identity) {
		return own, err
	}
	usual := respell(identity, norm.NFC)
	switch first, known := p.journal.spellings[usual]; {
	case rec.MayHaveMailed():
	case known:
		return first, nil
	default: // a record of version 1 has only its key, so try the two common spellings
		for _, spelling := range []string{usual, respell(identity, norm.NFD)} {
			key, rec, err := p.lookUp(header.Key(spelling))
			if err != nil || rec.MayHaveMailed() {
				return key, err
			}
		}
	}
	p.journal.spellings[usual] = own
	return own, nil
}

// lookUp reads the record at key, or the one that it stands in for, and returns that record's key.
func (p *planner) lookUp(key string) (string, journal.Record, error) {
	rec, err := p.journal.Get(key)
	if err == nil && rec.SameAs != "" {
		key = rec.SameAs
		rec, err = p.journal.Get(key)
	}
	return key, rec, err
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// respell returns an identity, which may be several addresses, in one Unicode form.
func respell(identity string, form norm.Form) string {
	parts := strings.Split(form.String(identity), "\n")
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}

// mailboxes returns the signers' addresses in their order, in a form for comparing them.
func mailboxes(w journal.Who) []string {
	var boxes []string
	for _, s := range w.Signers {
		boxes = append(boxes, norm.NFC.String(address.Fold(s.Email)))
	}
	return boxes
}

// twins finds the rows of a sheet that differ only in their id. It has the first line of each content.
type twins map[string]int

// warning notes a row, and returns what to say if an earlier one reads the same.
func (seen twins) warning(t task) string {
	row := t.Row
	row.Signers = slices.Clone(row.Signers)
	for i, box := range mailboxes(who(row)) {
		row.Signers[i].Email = box
	}
	content := fingerprintOf(row, t.files)
	line, repeated := seen[content]
	switch {
	case !repeated:
		seen[content] = row.Line
		return ""
	case line == 0:
		return "it differs from an earlier row only in its id, so its signers get the same envelope twice"
	}
	return fmt.Sprintf("it differs from line %d only in its id, so its signers get the same envelope twice", line)
}

// nameRow says which row a message is about.
func nameRow(w journal.Who) string {
	var parts []string
	if w.ID != "" {
		parts = append(parts, fmt.Sprintf("id %q", w.ID))
	}
	for _, s := range w.Signers {
		parts = append(parts, s.Email)
	}
	if w.Line == 0 {
		return "the row (" + strings.Join(parts, ", ") + ")"
	}
	return fmt.Sprintf("line %d (%s)", w.Line, strings.Join(parts, ", "))
}
