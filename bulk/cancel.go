package bulk

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
)

// CancelParams say what to cancel.
type CancelParams struct {
	// Set either Rows or All, so that an empty list can't cancel the whole job by accident.
	Rows []string // ids, addresses or line numbers
	All  bool

	Reason string // not every vendor takes one; see [signpace.Offers]
	// Confirm is asked before the first cancellation, and its error ends the call. It may be nil.
	Confirm func(rows []*TrackedRow) error
}

// Cancellations is the result of [Tracker.Cancel].
type Cancellations struct {
	Cancelled int // the vendor has accepted these, and may still be working on them
	Ended     int // were signed or had ended, and were left alone
	NotSent   int // have no envelope, and a later [Run] sends them
	// OutOfReach are the rows that may have an open envelope which this job can't cancel, as when its id is not known.
	OutOfReach []*TrackedRow
}

// Cancel withdraws the waiting envelopes. Their rows stay in the journal as sent, so [Run] sends
// them again only if [Job.Resend] names them.
func (t *Tracker) Cancel(ctx context.Context, params CancelParams) (Cancellations, error) {
	if params.All == (len(params.Rows) > 0) {
		return Cancellations{}, errors.New("bulk: set either Rows to cancel chosen rows, or All to cancel the whole job")
	}
	params.Reason = strings.TrimSpace(params.Reason)
	offers := t.client.Profile().Offers
	err := t.startWriting(offers.Cancel, "cancel an envelope")
	if err == nil && params.Reason != "" {
		err = t.require(offers.CancelWithReason, "give a reason for a cancellation; leave the reason out")
	}
	if err != nil {
		return Cancellations{}, err
	}
	rows, err := t.choose(ctx, params.Rows)
	if err != nil {
		return Cancellations{}, err
	}
	if err := t.read(ctx, rows); err != nil {
		return Cancellations{}, err
	}
	var total Cancellations
	var due []*TrackedRow
	for _, row := range rows {
		switch {
		case row.cancellable():
			due = append(due, row)
		case row.State == StateNotSent, row.State == StateFailed:
			total.NotSent++
		case row.State == StateInDoubt, row.State == StateUntracked, row.State == StateOther, row.State == StateGone:
			total.OutOfReach = append(total.OutOfReach, row)
		case row.State != StateUnread:
			total.Ended++
		}
	}
	if len(due) > 0 && params.Confirm != nil {
		if err := params.Confirm(due); err != nil {
			return Cancellations{}, err
		}
	}

	var cancelled, ended atomic.Int64
	err = t.each(ctx, "cancelling", due, func(ctx context.Context, row *TrackedRow) error {
		err := t.cancelRow(ctx, row, params.Reason)
		if err == nil && (row.cancellable() || row.State == StateCancelled) {
			cancelled.Add(1)
		} else if err == nil {
			ended.Add(1)
		}
		return err
	})
	total.Cancelled = int(cancelled.Load())
	total.Ended += int(ended.Load())
	return total, err
}

// cancellable reports whether someone can still sign. Where links expire one by one, an envelope
// counts as expired while another signer's link may still work.
func (r *TrackedRow) cancellable() bool {
	return r.State == StateWaiting || r.partlyCancelled() || r.State == StateExpired && slices.ContainsFunc(r.recipients, recipient.hasTurn)
}

func (t *Tracker) cancelRow(ctx context.Context, row *TrackedRow, reason string) error {
	earlier := row.record.CancelRequestedAt
	record := func() error {
		row.record.CancelRequestedAt = time.Now().Unix()
		return t.save(row)
	}
	sent, err := callRecorded(ctx, record, func(ctx context.Context, recorded signpace.Journal) error {
		return t.client.Envelopes.CancelWithReason(ctx, row.EnvelopeID, reason, signpace.WithJournal(recorded))
	})
	if sent && surelyFailed(err) {
		row.record.CancelRequestedAt = earlier
		err = cmp.Or(t.save(row), err)
	}
	if err == nil || fatal(err) || unanswered(err) {
		return err
	}

	// The envelope may have ended since it was read, or a request whose reply was lost may have worked.
	if readErr := t.reread(ctx, row); readErr != nil || row.State == StateGone {
		return err
	}
	// A vendor that cancels in the background may refuse a repeat meanwhile.
	underWay := earlier != 0 && row.State == StateWaiting && errors.Is(err, signpace.ErrInvalidRequest)
	if underWay || !row.cancellable() {
		return nil
	}
	return err
}
