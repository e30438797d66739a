package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/text/address"
)

// This file is [Job.Resend]. A run sees a row that it is to send again as one that is not sent yet, with
// a higher count of resends, which gives it a new idempotency key. The journal itself changes only when
// the run gets to the row, and from then on the row is sent and settled like any other.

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
	rows, err := t.choose(ctx, p.job.Resend)
	if err != nil {
		return err
	}
	if err := t.read(ctx, rows); err != nil {
		return err
	}
	p.journal.reopened, p.resentEarlier = map[string]journal.Record{}, map[string]bool{}
	for _, row := range rows {
		switch {
		case row.Err != nil:
			return fmt.Errorf("reading the envelope of %s: %w", row, row.Err)
		case row.record.Status != journal.Sent: // a run sends or settles it anyway
		case row.endedUnsigned():
			p.journal.reopened[row.key] = row.record
		case row.record.Resends > 0: // the same job is being repeated
			p.resentEarlier[row.key] = true
		case row.cancellable():
			return fmt.Errorf("%s can't be sent again: %w", row, ErrStillOpen)
		default:
			return fmt.Errorf("%s can't be sent again, since it is not declined, cancelled or expired: %s", row, cmp.Or(row.Reason, "it is "+row.State.Label()))
		}
	}
	if err := p.journal.survey(); err != nil {
		return err
	}
	p.toResend, err = p.listReopened()
	return err
}

// checklist finds the rows that are to be sent again, but that the sheet lacks.
type checklist struct {
	absent map[string]journal.Who // by key, until the row turns up
	noID   missingRows            // the rows that get another key when their signers change
}

func (p *planner) listReopened() (checklist, error) {
	absent := map[string]journal.Who{}
	var noID []*missingRow
	for key, ended := range p.journal.reopened {
		absent[key] = ended.Who
		if ended.ID == "" && len(ended.Signers) > 0 {
			noID = append(noID, &missingRow{key: key, who: ended.Who, boxes: mailboxes(ended.Who)})
		}
	}
	index, err := p.indexMissing(noID)
	return checklist{absent, index}, err
}

// crossOff notes a row of the sheet. It stands for a listed row that has its key, or that it resembles.
func (c checklist) crossOff(t task) {
	if len(c.absent) == 0 {
		return
	}
	delete(c.absent, t.key)
	delete(c.absent, c.noID.resembledBy(who(t.Row)))
	if ended := c.noID.withSamePrincipal(who(t.Row)); ended != nil {
		delete(c.absent, ended.key)
	}
}

// refuseAbsent returns an error that names the rows which have not turned up, if there are any.
func (c checklist) refuseAbsent() error {
	if len(c.absent) == 0 {
		return nil
	}
	var names []string
	for _, w := range c.absent {
		names = append(names, nameRow(w))
	}
	slices.Sort(names)
	return fmt.Errorf("the sheet no longer has what was sent as %s; a row is sent again as the sheet has it, so put it back", strings.Join(names, " and "))
}

// endedUnsigned reports whether the envelope is not completed, and never will be.
func (r *TrackedRow) endedUnsigned() bool {
	return (r.State == StateDeclined || r.State == StateCancelled || r.State == StateExpired) && !r.cancellable()
}

// asReopened returns the record that a run sees under key.
func (j *jobJournal) asReopened(key string, stored journal.Record) journal.Record {
	ended, reopened := j.reopened[key]
	if !reopened {
		return stored
	}
	return journal.Record{Status: journal.Pending, Fingerprint: ended.Fingerprint, Resends: ended.Resends + 1, Who: ended.Who}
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
	if p.resentEarlier[t.key] {
		t.Warning = "it has been sent again already, and that envelope is not declined, cancelled or expired"
	}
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
