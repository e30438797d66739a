package followup

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/departure"
)

// CancelParams say what to cancel.
type CancelParams struct {
	Rows   []string // ids, addresses or line numbers; empty for the whole job
	Reason string
	// Confirm is asked before the first cancellation, and its error ends the call. It may be nil.
	Confirm func(rows []*Row) error
}

// Cancellations is the result of [Job.Cancel].
type Cancellations struct {
	Cancelled int // the vendor has accepted these, and may still be working on them
	Ended     int // were signed or had ended, and were left alone
	NotSent   int // have no envelope, and a later bulk run sends them
	// OutOfReach are the rows that may have an open envelope which this job can't cancel, as when its id is not known.
	OutOfReach []*Row
}

// Cancel withdraws the pending envelopes. Their rows stay in the journal as sent, so bulk does not send them again.
func (j *Job) Cancel(ctx context.Context, params CancelParams) (Cancellations, error) {
	params.Reason = strings.TrimSpace(params.Reason)
	err := cmp.Or(
		j.offers("cancel an envelope", j.client.Envelopes.Cancel(ctx, "")),
		j.offers("give a reason for a cancellation; leave the reason out", j.client.Envelopes.CancelWithReason(ctx, "", params.Reason)),
	)
	if err != nil {
		return Cancellations{}, err
	}
	rows, err := j.choose(ctx, params.Rows)
	if err != nil {
		return Cancellations{}, err
	}
	if err := j.Read(ctx, rows); err != nil {
		return Cancellations{}, err
	}
	var total Cancellations
	var due []*Row
	for _, row := range rows {
		switch {
		case row.cancellable():
			due = append(due, row)
		case row.Status == NotSent, row.Status == Failed:
			total.NotSent++
		case row.Status == InDoubt, row.Status == Untracked, row.Status == Other, row.Status == Gone:
			total.OutOfReach = append(total.OutOfReach, row)
		case row.Status != Unread:
			total.Ended++
		}
	}
	if len(due) > 0 && params.Confirm != nil {
		if err := params.Confirm(due); err != nil {
			return Cancellations{}, err
		}
	}

	var cancelled, ended atomic.Int64
	err = j.each(ctx, "cancelling", due, func(ctx context.Context, row *Row) error {
		err := j.cancelRow(ctx, row, params.Reason)
		if err == nil && (row.Status == Pending || row.Status == Cancelled) {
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

func (r *Row) cancellable() bool { return r.Status == Pending || r.partlyCancelled() }

func (j *Job) cancelRow(ctx context.Context, row *Row, reason string) error {
	earlier := row.record.CancelRequestedAt
	record := func() error {
		row.record.CancelRequestedAt = time.Now().Unix()
		return j.save(row)
	}
	left, err := departure.Recorded(ctx, record, func(ctx context.Context, recorded signpace.Journal) error {
		return j.client.Envelopes.CancelWithReason(ctx, row.Envelope, reason, signpace.WithJournal(recorded))
	})
	if left && surelyFailed(err) {
		row.record.CancelRequestedAt = earlier
		err = cmp.Or(j.save(row), err)
	}
	if err == nil || fatal(err) || Unanswered(err) {
		return err
	}

	// The envelope may have ended since it was read, or a request whose reply was lost may have worked.
	if readErr := j.refresh(ctx, row); readErr != nil || row.Status == Gone {
		return err
	}
	// A vendor that cancels in the background may refuse a repeat meanwhile.
	underWay := earlier != 0 && row.Status == Pending && errors.Is(err, signpace.ErrInvalidRequest)
	if underWay || !row.cancellable() {
		return nil
	}
	return err
}
