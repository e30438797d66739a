package bulk

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/signpace/signpace/bulk/internal/journal"
)

// A row with no id is known by its addresses, so it gets a new key when its signers change. This
// file finds the sent row that such a row was. Only a sent row that the sheet no longer has can be
// it. So in a sheet that keeps its sent rows, people can sign any number of rows, in any place.

// missingRow is a sent row that the sheet no longer has.
type missingRow struct {
	key   string
	who   journal.Who
	boxes []string
	// principal is the place of the signer whom the row is about: the one who has that place on the
	// fewest sent rows, or the first of them. That passes over a manager who signs many rows.
	principal int
	found     bool
}

// seat is an address in one place of a row.
type seat struct {
	place int
	box   string
}

// nameOnLine is the name in one place of the row on a line.
type nameOnLine struct {
	line, place int
	name        string
}

type missingRows struct {
	byBox  map[string][]*missingRow   // by the principal, and each signer who is as rare
	byLine map[nameOnLine]*missingRow // by the principal
}

// traces are short hashes of the sent rows' addresses, and of their names with their lines. They tell
// at once that most new rows are no edit. A false match only makes a row wait for the full comparison.
type traces struct {
	seed     maphash.Seed
	hashes   map[uint32]struct{}
	nameless bool // some record is of version 1, and has no signers
}

func newTraces() *traces { return &traces{seed: maphash.MakeSeed(), hashes: map[uint32]struct{}{}} }

func (t *traces) of(w journal.Who) []uint32 {
	var hashes []uint32
	for place, box := range mailboxes(w) {
		hashes = append(hashes, uint32(maphash.String(t.seed, box)>>32), uint32(maphash.Comparable(t.seed, nameAt(w, place))>>32))
	}
	return hashes
}

func (t *traces) add(sent journal.Who) {
	t.nameless = t.nameless || sent.Signers == nil
	for _, hash := range t.of(sent) {
		t.hashes[hash] = struct{}{}
	}
}

// mayBeEdit is false for a row that findEdits would surely leave alone.
func (t *traces) mayBeEdit(w journal.Who) bool {
	return t.nameless && len(w.Signers) > 1 || slices.ContainsFunc(t.of(w), func(hash uint32) bool {
		_, found := t.hashes[hash]
		return found
	})
}

// findEdits sets editOf in the rows that are taken for a sent one.
func (p *planner) findEdits(unmatched []*entry) error {
	missing, err := p.missingRows()
	if err != nil {
		return err
	}
	// The surest matches come first, so that a row which only includes the same person is left alone.
	for _, e := range unmatched {
		if sent := missing.withSamePrincipal(who(e.row)); sent != nil {
			e.editOf, sent.found = sent.key, true
		}
	}
	for _, e := range unmatched {
		if e.editOf == "" {
			e.editOf = missing.resembledBy(who(e.row))
		}
		if e.editOf == "" {
			if e.editOf, err = p.namelessPartOf(who(e.row)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *planner) missingRows() (missingRows, error) {
	var rows []*missingRow
	for sent, err := range p.journal.All() {
		if err != nil {
			return missingRows{}, err
		}
		expected := stands(sent.Record) || p.journal.isReopened(sent.Key)
		if !expected || p.inSheet(sent.Key) || len(sent.Signers) == 0 {
			continue
		}
		rows = append(rows, &missingRow{key: sent.Key, who: sent.Who, boxes: mailboxes(sent.Who)})
	}

	missing := missingRows{map[string][]*missingRow{}, map[nameOnLine]*missingRow{}}
	counts, err := p.countSeats(rows)
	for _, row := range rows {
		count := func(place int) int { return counts[seat{place, row.boxes[place]}] }
		for place := range row.boxes {
			if count(place) < count(row.principal) {
				row.principal = place
			}
		}
		if named := nameAt(row.who, row.principal); named.line > 0 && named.name != "" {
			missing.byLine[named] = row
		}
		for place, box := range row.boxes {
			if count(place) == count(row.principal) {
				missing.byBox[box] = append(missing.byBox[box], row)
			}
		}
	}
	return missing, err
}

// countSeats returns, for each seat of the rows that have several signers, how many sent rows have it.
func (p *planner) countSeats(rows []*missingRow) (map[seat]int, error) {
	counts := map[seat]int{}
	for _, row := range rows {
		for place, box := range row.boxes {
			if len(row.boxes) > 1 {
				counts[seat{place, box}] = 0
			}
		}
	}
	if len(counts) == 0 {
		return counts, nil
	}
	for sent, err := range p.journal.All() {
		if err != nil {
			return nil, err
		}
		for place, box := range mailboxes(sent.Who) {
			if _, wanted := counts[seat{place, box}]; wanted && sent.MayHaveMailed() {
				counts[seat{place, box}]++
			}
		}
	}
	return counts, nil
}

func nameAt(w journal.Who, place int) nameOnLine {
	return nameOnLine{w.Line, place, strings.ToLower(w.Signers[place].Name)}
}

// withSamePrincipal returns a missing row whose principal has the same place in w, or nil.
func (m missingRows) withSamePrincipal(w journal.Who) *missingRow {
	for place, box := range mailboxes(w) {
		for _, sent := range m.byBox[box] {
			if sent.principal == place && sent.boxes[place] == box {
				return sent
			}
		}
	}
	return nil
}

// resembledBy returns the key of a missing row that has not been found, and that w may be: it has
// only gained signers, or only lost some, or it has the principal's name on the same line,
// as when an address is mended.
func (m missingRows) resembledBy(w journal.Who) string {
	boxes := mailboxes(w)
	for _, box := range boxes {
		for _, sent := range m.byBox[box] {
			if !sent.found && (includes(boxes, sent.boxes) || includes(sent.boxes, boxes)) {
				return sent.key
			}
		}
	}
	for place := range boxes {
		if sent := m.byLine[nameAt(w, place)]; sent != nil && !sent.found {
			return sent.key
		}
	}
	return ""
}

func includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(box string) bool { return !slices.Contains(all, box) })
}

// namelessPartOf returns the key of a missing row of version 1 that had only the first signers of w.
// Such a record has no addresses, so it can be found only by trying keys.
func (p *planner) namelessPartOf(w journal.Who) (string, error) {
	for count := len(w.Signers) - 1; count > 0; count-- {
		part := journal.Who{Signers: w.Signers[:count]}
		key, rec, err := p.lookUp(p.journal.Header().Key(part.Addresses()))
		if err != nil || stands(rec) && rec.Signers == nil && !p.inSheet(key) {
			return key, err
		}
	}
	return "", nil
}

// editedRow returns the task of a row that is taken for the sent row with another key. The task has
// no record and is never due, so that a run leaves the sent row's record as it is.
func (p *planner) editedRow(e entry) (task, error) {
	rec, err := p.journal.Get(e.editOf)
	if p.journal.isReopened(e.editOf) { // another row is sent in its place
		rec = p.journal.reopened[e.editOf]
	}
	result := resultOf(rec, e.row)
	result.Due, result.Edited, result.MailDropped, result.SentEarlier = false, true, false, rec.Status == journal.Sent

	earlier := "an earlier row"
	if rec.Signers != nil {
		earlier = nameRow(rec.Who)
	}
	if result.SentEarlier {
		result.Reason = "it looks like " + earlier + ", which was sent with other signers, so this version is not. " +
			"To mend an address, use signpace correct; to replace the envelope, use signpace cancel and run the job again"
	} else {
		result.Reason = "it looks like " + earlier + ", which may have been sent with other signers; restore that row to find out"
	}
	result.Reason += ". If it is another row, put the earlier one back in the sheet"
	return task{Result: result}, err
}
