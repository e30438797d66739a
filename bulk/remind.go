package bulk

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
)

// RemindParams say whom to remind.
type RemindParams struct {
	Rows []string // ids, addresses or line numbers; empty for the whole job
	// Signer, unless empty, is the address of the only person to remind, on each of those rows where it is their turn.
	Signer string
	// Interval is the least time between two reminders to one signer. Zero means a day, so
	// that repeating a call mails nobody twice. A negative value sets no minimum.
	Interval time.Duration
	// Confirm is asked before the first reminder, and its error ends the call. It may be nil.
	Confirm func(signers int) error
}

// Reminders counts signers.
type Reminders struct {
	Sent    int
	TooSoon int // were reminded within the interval, or within the vendor's own
}

// Remind mails the signers whose turn it is. The journal records a reminder just before its request
// is sent, so one whose reply is lost is not repeated.
func (t *Tracker) Remind(ctx context.Context, params RemindParams) (total Reminders, _ error) {
	if err := t.startWriting(t.client.Profile().Offers.Resend, "remind a signer"); err != nil {
		return total, err
	}
	chosen, err := t.choose(ctx, params.Rows)
	if err != nil {
		return total, err
	}
	if params.Signer != "" {
		chosen, err = t.rowsOf(ctx, chosen, strings.TrimSpace(params.Signer), func(r *TrackedRow) bool { return r.signerAt(params.Signer) >= 0 })
		if err != nil {
			return total, err
		}
	}
	now, interval := time.Now(), cmp.Or(params.Interval, 24*time.Hour)
	recent := func(at int64) bool { return at != 0 && now.Sub(fromUnix(at)) < interval }
	// A row needs no read if all its signers were reminded lately.
	rows := where(chosen, func(r *TrackedRow) bool {
		reminded := len(slices.DeleteFunc(slices.Collect(maps.Values(r.record.RemindedAt)), func(at int64) bool { return !recent(at) }))
		if params.Signer == "" && r.State == StateUnread && reminded > 0 && reminded == len(r.Signers) {
			total.TooSoon += reminded
			return false
		}
		return true
	})
	if err := t.read(ctx, rows); err != nil {
		return total, err
	}

	due, signers := map[*TrackedRow][]string{}, 0
	for _, row := range rows {
		for _, id := range row.remindable() {
			isSigner := func(p recipient) bool { return p.id == id && address.Same(p.Email, params.Signer) }
			if params.Signer != "" && !slices.ContainsFunc(row.recipients, isSigner) {
				continue
			}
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
	err = t.each(ctx, "reminding", where(rows, func(r *TrackedRow) bool { return due[r] != nil }), func(ctx context.Context, row *TrackedRow) error {
		done, err := t.remindRow(ctx, row, due[row])
		mu.Lock()
		defer mu.Unlock()
		total.Sent += done.Sent
		total.TooSoon += done.TooSoon
		return err
	})
	return total, err
}

// remindable returns the ids of the recipients whose turn it is, and whom a mail can reach.
func (r *TrackedRow) remindable() (ids []string) {
	if r.State != StateWaiting || r.Problem == ProblemStuck || r.record.CancelRequestedAt != 0 {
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

// remindRow reminds the due recipients: in one call if they are all who have yet to sign, else in one call each.
func (t *Tracker) remindRow(ctx context.Context, row *TrackedRow, due []string) (done Reminders, firstErr error) {
	size := len(due)
	if slices.ContainsFunc(row.recipients, func(p recipient) bool { return !p.status.Final() && !slices.Contains(due, p.id) }) {
		size = 1
	}
	for ids := range slices.Chunk(due, size) {
		err := t.remindTogether(ctx, row, ids)
		e, _ := errors.AsType[*signpace.Error](err)
		switch {
		case err == nil:
			done.Sent += len(ids)
		case fatal(err):
			return done, err
		case surelyFailed(err) && envelopeRejected(err) && !e.RetryAt.IsZero():
			done.TooSoon += len(ids)
		case surelyFailed(err) && envelopeRejected(err) && t.reread(ctx, row) == nil && !slices.Contains(row.remindable(), ids[0]):
			// The signer has signed or declined since the envelope was read.
		default:
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return done, firstErr
}

// remindTogether reminds one recipient, or all of the envelope's.
func (t *Tracker) remindTogether(ctx context.Context, row *TrackedRow, ids []string) error {
	before := row.record.RemindedAt
	record := func() error {
		times := map[string]int64{}
		maps.Copy(times, before)
		for _, id := range ids {
			times[id] = time.Now().Unix()
		}
		row.record.RemindedAt = times
		return t.save(row)
	}
	sent, err := callRecorded(ctx, record, func(ctx context.Context, recorded signpace.Journal) error {
		if len(ids) == 1 {
			return t.client.Envelopes.Resend(ctx, row.EnvelopeID, ids[0], signpace.WithJournal(recorded))
		}
		return t.client.Envelopes.Remind(ctx, row.EnvelopeID, signpace.WithJournal(recorded))
	})
	if sent && surelyFailed(err) {
		row.record.RemindedAt = before
		return cmp.Or(t.save(row), err)
	}
	return err
}
