package followup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/departure"
)

// RemindParams say whom to remind.
type RemindParams struct {
	Rows []string // ids, addresses or line numbers; empty for the whole job
	// Interval is the least time between two reminders to one signer.
	Interval time.Duration
	// Confirm is asked before the first reminder, and its error ends the call. It may be nil.
	Confirm func(signers int) error
}

// Reminders counts signers.
type Reminders struct {
	Sent    int
	TooSoon int // were reminded within the interval, or within the vendor's own
}

// Remind mails the signers whose turn it is. A reminder counts from the moment that its request
// leaves, so one whose reply is lost is not repeated.
func (j *Job) Remind(ctx context.Context, params RemindParams) (total Reminders, _ error) {
	if err := j.offers("remind a signer", j.client.Envelopes.Resend(ctx, "", "")); err != nil {
		return total, err
	}
	chosen, err := j.choose(ctx, params.Rows)
	if err != nil {
		return total, err
	}
	now := time.Now()
	recent := func(at int64) bool { return at != 0 && now.Sub(fromUnix(at)) < params.Interval }
	// A row needs no read if all its signers were reminded lately.
	rows := where(chosen, func(r *Row) bool {
		reminded := len(slices.DeleteFunc(slices.Collect(maps.Values(r.record.RemindedAt)), func(at int64) bool { return !recent(at) }))
		if r.Status == Unread && reminded > 0 && reminded == len(r.Signers) {
			total.TooSoon += reminded
			return false
		}
		return true
	})
	if err := j.Read(ctx, rows); err != nil {
		return total, err
	}

	due, signers := map[*Row][]string{}, 0
	for _, row := range rows {
		for _, id := range row.remindable() {
			if recent(row.record.RemindedAt[id]) {
				total.TooSoon++
				continue
			}
			due[row] = append(due[row], id)
			signers++
		}
	}
	if signers > 0 && params.Confirm != nil {
		if err := params.Confirm(signers); err != nil {
			return total, err
		}
	}

	var mu sync.Mutex
	err = j.each(ctx, "reminding", where(rows, func(r *Row) bool { return due[r] != nil }), func(ctx context.Context, row *Row) error {
		done, err := j.remindRow(ctx, row, due[row])
		mu.Lock()
		defer mu.Unlock()
		total.Sent += done.Sent
		total.TooSoon += done.TooSoon
		return err
	})
	return total, err
}

// remindable returns the ids of the recipients whose turn it is, and whom a mail can reach.
func (r *Row) remindable() (ids []string) {
	if r.Status != Pending || r.Problem == Stuck || r.record.CancelRequestedAt != 0 {
		return nil
	}
	if c := r.record.Correction; c != nil && !c.Done { // the envelope may still have the wrong address
		return nil
	}
	for _, p := range r.recipients {
		if p.hasTurn() && p.mail != signpace.MailNone && p.mail != signpace.MailBounced {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// remindRow takes one call if everyone who has yet to sign is due, and otherwise one for each.
func (j *Job) remindRow(ctx context.Context, row *Row, due []string) (done Reminders, firstErr error) {
	size := len(due)
	if slices.ContainsFunc(row.recipients, func(p recipient) bool { return !p.status.Final() && !slices.Contains(due, p.id) }) {
		size = 1
	}
	for ids := range slices.Chunk(due, size) {
		err := j.remindTogether(ctx, row, ids)
		e, _ := errors.AsType[*signpace.Error](err)
		switch {
		case err == nil:
			done.Sent += len(ids)
		case fatal(err):
			return done, err
		case surelyFailed(err) && rejected(err) && !e.RetryAt.IsZero():
			done.TooSoon += len(ids)
		case surelyFailed(err) && rejected(err) && j.refresh(ctx, row) == nil && !slices.Contains(row.remindable(), ids[0]):
			// The signer has signed or declined since the envelope was read.
		default:
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return done, firstErr
}

// remindTogether reminds one recipient, or all of the envelope's.
func (j *Job) remindTogether(ctx context.Context, row *Row, ids []string) error {
	before := row.record.RemindedAt
	record := func() error {
		times := map[string]int64{}
		maps.Copy(times, before)
		for _, id := range ids {
			times[id] = time.Now().Unix()
		}
		row.record.RemindedAt = times
		return j.save(row)
	}
	left, err := departure.Recorded(ctx, record, func(ctx context.Context, recorded signpace.Journal) error {
		if len(ids) == 1 {
			return j.client.Envelopes.Resend(ctx, row.Envelope, ids[0], signpace.WithJournal(recorded))
		}
		return j.client.Envelopes.Remind(ctx, row.Envelope, signpace.WithJournal(recorded))
	})
	if left && surelyFailed(err) {
		row.record.RemindedAt = before
		return cmp.Or(j.save(row), err)
	}
	return err
}
