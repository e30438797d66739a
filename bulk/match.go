package bulk

import (
	"context"
	"iter"

	"github.com/signpace/signpace/bulk/internal/journal"
)

// matched yields the rows once it is known that the journal does not have them under another key.
//
// A row that looks new may be a sent row whose id or signers have changed. That is possible only
// while some sent row has not turned up in the sheet. So such rows are held until the last sent row
// has turned up, or until the sheet ends and they can be compared with the sent rows that it lacks.
// This ranges over rows once, and holds next to nothing for a new job or one that is simply resumed.
func (p *planner) matched(ctx context.Context, rows iter.Seq2[Row, error]) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		var held []*entry
		release := func() bool {
			for i, e := range held {
				held[i] = nil
				if !yield(*e, nil) {
					return false
				}
			}
			held = held[:0]
			return true
		}
		awaited := p.journal.standing + len(p.journal.reopened)
		var unmatched []*entry
		for row, err := range rows {
			var e entry
			var rec *journal.Record
			if err == nil {
				e, err = p.identify(ctx, row)
			}
			if err == nil && awaited > 0 {
				rec, err = p.match(e)
			}
			if err != nil {
				yield(entry{}, err)
				return
			}
			if rec != nil && stands(*rec) || p.journal.isReopened(e.key) && !e.duplicate {
				awaited--
			}
			// A row that need not wait is held only to keep its place in the order of Results.
			if awaited > 0 && (p.mustWait(e, rec) || p.readOnly && len(held) > 0) {
				held = append(held, &e)
				if rec == nil && !e.duplicate {
					unmatched = append(unmatched, &e)
				}
				continue
			}
			if awaited == 0 {
				unmatched = nil
				if !release() {
					return
				}
			}
			if !yield(e, nil) {
				return
			}
		}
		err := p.compareWithMissing(unmatched)
		if err == nil {
			err = p.findReopened(unmatched)
		}
		if err != nil {
			yield(entry{}, err)
			return
		}
		release()
	}
}

// mustWait reports whether a row is held while sent rows are awaited. rec is the result of match.
// Changed ids refuse the whole run, so there every row that may make a request waits.
func (p *planner) mustWait(e entry, rec *journal.Record) bool {
	if p.journal.Header().Identity == byID {
		return rec == nil || rec.Status != journal.Sent
	}
	return rec == nil && p.journal.traces.mayBeEdit(who(e.row))
}

// match returns the record of a row that is surely one which was sent or is in doubt, and otherwise nil.
// An id alone is not enough for that, since it may have passed to another row.
func (p *planner) match(e entry) (*journal.Record, error) {
	t, err := p.recall(e)
	if err != nil || e.duplicate || !t.record.MayHaveMailed() || t.Edited && p.journal.Header().Identity == byID {
		return nil, err
	}
	return &t.record, nil
}

// stands reports whether a record is of an envelope that may have gone out and was not cancelled.
// Cancelling is how a user says that the same people may be sent another.
func stands(rec journal.Record) bool {
	cancelled := rec.CancelRequestedAt != 0 || rec.Outcome != nil && rec.Outcome.Status == "cancelled"
	return rec.MayHaveMailed() && rec.SameAs == "" && !cancelled
}

// compareWithMissing looks among the unmatched rows for the sent rows that the sheet no longer has.
func (p *planner) compareWithMissing(unmatched []*entry) error {
	switch {
	case len(unmatched) == 0:
		return nil
	case p.journal.Header().Identity == byID:
		return p.checkIDs(unmatched)
	}
	return p.findEdits(unmatched)
}

// inSheet reports whether a row has had this key.
func (p *planner) inSheet(key string) bool {
	_, seen := p.lines[shorten(key)]
	return seen
}
