package bulk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/internal/text/plaintext"
)

// mostRowsNamed keeps the error for a large sheet readable.
const mostRowsNamed = 20

// checkIDs refuses a sheet whose ids no longer mean the rows that they meant when those were sent.
// Such a sheet would mail some people again, and pass over others as if they had been mailed.
func (p *planner) checkIDs(unmatched []*entry) error {
	lost, err := p.lostRows(unmatched)
	if err != nil {
		return err
	}
	var problems []string
	for _, e := range unmatched {
		t, err := p.recall(*e)
		if err != nil {
			return err
		}
		now := who(e.row)
		former, moved := lost.find(t)
		switch {
		case moved && former.id == "": // a record of version 1
			problems = append(problems, nameRow(now)+" was sent under another id")
		case moved:
			problems = append(problems, fmt.Sprintf("%s was sent under the id %q", nameRow(now), former.id))
		case t.record.MayHaveMailed() && otherPeople(t.record.Who, now):
			problems = append(problems, fmt.Sprintf("%s has the id that was sent to %s", nameRow(now), t.record.Signers[0].Email))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	if more := len(problems) - mostRowsNamed; more > 0 {
		problems = append(problems[:mostRowsNamed], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("%w, so nothing was sent: %s. Give each sent row its id back, "+
		"and give new rows ids that the job has not used. To send a row again on purpose, cancel its envelope first, or keep the sent row beside the new one",
		ErrIDsChanged, plaintext.Line(strings.Join(problems, "; ")))
}

// lostRows are the sent rows that the sheet does not have unchanged under their own id.
type lostRows struct {
	byContent   map[string]lostRow
	byAddresses map[string]lostRow // those whose id now has other addresses
	byShortID   map[string]lostRow // by the addresses and the id without its leading zeros
}

type lostRow struct{ key, id string }

func (p *planner) lostRows(unmatched []*entry) (lostRows, error) {
	holders := map[string]*entry{}
	for _, e := range unmatched {
		holders[e.key] = e
	}
	lost := lostRows{map[string]lostRow{}, map[string]lostRow{}, map[string]lostRow{}}
	for sent, err := range p.journal.All() {
		if err != nil {
			return lost, err
		}
		holder := holders[sent.Key]
		if !stands(sent.Record) || holder == nil && p.inSheet(sent.Key) {
			continue
		}
		row := lostRow{sent.Key, sent.ID}
		lost.byContent[sent.Fingerprint] = row
		switch {
		case sent.Signers == nil:
		case holder == nil:
			lost.byShortID[shortID(sent.Who)] = row
		case people(who(holder.row)) != people(sent.Who):
			lost.byAddresses[people(sent.Who)] = row
		}
	}
	return lost, nil
}

// find returns the lost row that t is, if that had another key. The same people under a new id are
// not enough, since ids exist so that one person can have several rows.
func (l lostRows) find(t task) (lostRow, bool) {
	now := who(t.Row)
	found := cmp.Or(l.byContent[t.fingerprint], l.byAddresses[people(now)], l.byShortID[shortID(now)])
	if found.key == "" && t.Row.Formerly != nil {
		found = l.byContent[fingerprintOf(*t.Row.Formerly, t.files)]
	}
	return found, found.key != "" && found.key != t.key
}

func people(w journal.Who) string { return respell(w.Addresses(), norm.NFC) }

// shortID is the same for a row before and after a spreadsheet has dropped its id's leading zeros.
func shortID(w journal.Who) string {
	return strings.TrimLeft(address.Fold(w.ID), "0") + "\n" + people(w)
}

// otherPeople reports whether two rows have neither an address nor a name in common. Without names,
// another address may be a mended one.
func otherPeople(sent, now journal.Who) bool {
	boxes := mailboxes(now)
	for i, box := range mailboxes(sent) {
		name := sent.Signers[i].Name
		mayBeThem := func(s journal.Signer) bool { return name == "" || s.Name == "" || strings.EqualFold(s.Name, name) }
		if slices.Contains(boxes, box) || slices.ContainsFunc(now.Signers, mayBeThem) {
			return false
		}
	}
	return len(sent.Signers) > 0 && len(now.Signers) > 0
}
