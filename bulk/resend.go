package bulk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/text/address"
)

// This file is [Job.Resend]. A run "reopens" a row that it is to send again: it sees the row as not sent
// yet, with a higher count of resends, which gives it a new idempotency key. The journal itself changes only
// when the run gets to the row, and from then on the row is sent and settled like any other.
//
// A repeat of the job must mail nobody, whatever has happened since. So the row's record keeps the names
// that asked for its resends, and only the id of its latest envelope can ask for another.

// ErrStillOpen means that a row in [Job.Resend] has an envelope that someone could still sign.
var ErrStillOpen = errors.New("its envelope can still be signed, so cancel that first")

// reopen reads the envelopes of the rows in Job.Resend, and marks those that have ended as not sent.
func (p *planner) reopen(ctx context.Context) error {
	if len(p.job.Resend) == 0 {
		return nil
	}
	t := &Tracker{params: TrackParams{Journal: p.job.Journal}, client: p.content.client, journal: p.journal.Journal, readOnly: p.readOnly}
	if err := t.load(); err != nil {
		return err
	}
	newNames, err := t.chooseToResend(ctx, p.job.Resend)
	if err != nil {
		return err
	}
	rows := t.rowsIn(newNames)
	if err := t.read(ctx, rows); err != nil {
		return err
	}
	p.journal.reopened, p.notResent = map[string]journal.Record{}, map[string]string{}
	for _, row := range rows {
		isRepeat := len(row.record.ResentAs) > 0 && !slices.Contains(newNames[row], row.envelopeName())
		switch {
		case row.Err != nil:
			return fmt.Errorf("reading the envelope of %s: %w", row, row.Err)
		case isRepeat && row.record.Status != journal.Sent: // the run goes on with that resend
		case isRepeat:
			p.notResent[row.key] = row.whyNotResent()
		case row.endedUnsigned():
			ended := row.record
			ended.ResentAs = slices.Concat(ended.ResentAs, newNames[row])
			p.journal.reopened[row.key] = ended
		case row.cancellable():
			return fmt.Errorf("%s can't be sent again: %w", row, ErrStillOpen)
		default:
			return fmt.Errorf("%s can't be sent again, since its state is %q and not declined, cancelled or expired", row, row.State.Label())
		}
	}
	return p.journal.survey()
}

// chooseToResend is [Tracker.resolve], except that a name which has asked for a resend before keeps meaning
// that row: a line or an address may have passed to another row since. The result leaves such names out.
func (t *Tracker) chooseToResend(ctx context.Context, choices []string) (map[*TrackedRow][]string, error) {
	usedFor := map[string]*TrackedRow{}
	for _, row := range t.Rows {
		for _, name := range row.record.ResentAs {
			usedFor[name] = row
		}
	}
	unused := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return usedFor[address.Fold(choice)] != nil })
	names, err := t.resolve(ctx, unused)
	if err != nil {
		return nil, err
	}
	for _, choice := range choices {
		row := usedFor[address.Fold(choice)]
		if row != nil && names[row] == nil {
			names[row] = []string{}
		}
	}
	return names, nil
}

func (r *TrackedRow) whyNotResent() string {
	why := "it has been sent again already, and its new envelope is " + r.State.Label()
	if r.endedUnsigned() {
		why += "; to send it once more, name it as " + r.envelopeName()
	}
	return why
}

// findReopened fails unless the sheet has every reopened row. A row with no id gets another key when its
// signers change, so the first new row that [planner.findEdits] has taken for a reopened one gets its key.
func (p *planner) findReopened(unmatched []*entry) error {
	for _, e := range unmatched {
		if !p.journal.isReopened(e.editOf) || p.inSheet(e.editOf) {
			continue
		}
		own, err := p.journal.Get(e.key)
		if err != nil {
			return err
		}
		if vacant(own) {
			e.alias, e.key, e.editOf = e.key, e.editOf, ""
			p.lines[shorten(e.key)] = e.row.Line
		}
	}

	var absent []string
	for key, ended := range p.journal.reopened {
		if !p.inSheet(key) {
			absent = append(absent, nameRow(ended.Who))
		}
	}
	if len(absent) == 0 {
		return nil
	}
	slices.Sort(absent)
	return fmt.Errorf("the sheet no longer has what was sent as %s; a row is sent again as the sheet has it, so put it back", strings.Join(absent, " and "))
}

// endedUnsigned reports whether the envelope is not completed, and never will be.
func (r *TrackedRow) endedUnsigned() bool {
	return (r.State == StateDeclined || r.State == StateCancelled || r.State == StateExpired) && !r.cancellable()
}

func (j *jobJournal) isReopened(key string) bool {
	_, reopened := j.reopened[key]
	return reopened
}

// asReopened returns the record that a run sees under key.
func (j *jobJournal) asReopened(key string, stored journal.Record) journal.Record {
	ended, reopened := j.reopened[key]
	if !reopened {
		return stored
	}
	return journal.Record{Status: journal.Pending, Fingerprint: ended.Fingerprint, Resends: ended.Resends + 1, ResentAs: ended.ResentAs, Who: ended.Who}
}

// Get is that of the journal, with the reopened rows as not sent.
func (j *jobJournal) Get(key string) (journal.Record, error) {
	rec, err := j.Journal.Get(key)
	return j.asReopened(key, rec), err
}

// All is that of the journal, with the reopened rows as not sent.
func (j *jobJournal) All() iter.Seq2[journal.Entry, error] {
	return func(yield func(journal.Entry, error) bool) {
		for entry, err := range j.Journal.All() {
			entry.Record = j.asReopened(entry.Key, entry.Record)
			if !yield(entry, err) {
				return
			}
		}
	}
}

// noteResend tells a row's result what Job.Resend means for it.
func (p *planner) noteResend(t *task) {
	t.Warning = p.notResent[t.key]
	ended, reopened := p.journal.reopened[t.key]
	if !reopened {
		return
	}
	t.Replaces = ended.Envelope
	if undoesCorrection(*t, ended) {
		t.Status, t.Due = StatusFailed, false
		t.Reason = "it has an address that was corrected after the send; to send it again, give it the signers of " + nameRow(ended.Who)
	}
}

// undoesCorrection reports whether sending the row would mail an address that a correction has replaced.
func undoesCorrection(t task, ended journal.Record) bool {
	if !ended.Corrected || who(t.Row).Addresses() == ended.Addresses() {
		return false
	}
	change := ended.Correction // only the latest, so an unchanged row counts too
	replaced := func(s Signer) bool {
		return change != nil && address.Same(s.Email, change.From.Email) && !address.Same(s.Email, change.To.Email)
	}
	return t.fingerprint == ended.Fingerprint || slices.ContainsFunc(t.Row.Signers, replaced)
}
