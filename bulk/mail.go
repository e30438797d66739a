package bulk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/pace/sleep"
)

// rowsPerCheck bounds the envelopes held in memory, and the reads that an interrupted
// check must repeat. The provider decides how many requests those rows take.
const rowsPerCheck = 100

// mailUnconfirmed reports whether a signer whose turn has come is not known to have been mailed.
func mailUnconfirmed(env *signpace.Envelope) bool {
	return env.ID != "" && slices.ContainsFunc(env.Recipients, func(r signpace.Recipient) bool {
		return r.Status == signpace.StatusPending && r.Mail != signpace.MailSent && r.Mail != signpace.MailNone
	})
}

// mailNotSent reports whether the vendor says that such a signer has not been mailed.
func mailNotSent(env *signpace.Envelope) bool {
	return slices.ContainsFunc(env.Recipients, func(r signpace.Recipient) bool {
		return r.Status == signpace.StatusPending && r.Mail == signpace.MailNotSent
	})
}

// checkMail reports the rows whose envelope the vendor accepted but did not mail. Vendors
// mail in the background, so a row that is unconfirmed at first is read again later. It
// counts as dropped only if the vendor then says that the mail was not sent.
func (r *runner) checkMail(ctx context.Context) error {
	unmailed := r.unchecked
	for _, pass := range []struct {
		after   time.Duration // since the last send
		suspect func(*signpace.Envelope) bool
	}{{2 * time.Second, mailUnconfirmed}, {15 * time.Second, mailNotSent}} {
		if len(unmailed) == 0 {
			return nil
		}
		err := sleep.For(ctx, time.Until(r.lastSent.Add(pass.after)))
		if err == nil {
			unmailed, err = r.reread(ctx, unmailed, pass.suspect)
		}
		if err != nil {
			return fmt.Errorf("checking that the mail went out: %w", err)
		}
	}
	for _, t := range unmailed {
		t.record.Mail, t.record.Reason = journal.MailDropped, "the vendor took the envelope but did not mail everyone; resend it once the email limit has room"
		err := r.journal.Put(t.key, t.record)
		if err != nil {
			return err
		}
		t.MailDropped, t.Reason = true, t.record.Reason
		r.summary.MailDropped++
		if r.job.OnResult != nil {
			r.job.OnResult(t.Result, r.summary)
		}
	}
	return nil
}

// reread gets the rows' envelopes and returns the rows that are still suspect. It records
// the others in the journal as needing no further check. That includes a row whose
// envelope can't be read, because it was deleted or the provider has no Get.
func (r *runner) reread(ctx context.Context, tasks []task, suspect func(*signpace.Envelope) bool) ([]task, error) {
	var suspects []task
	for batch := range slices.Chunk(tasks, rowsPerCheck) {
		var ids []string
		for _, t := range batch {
			ids = append(ids, t.EnvelopeID)
		}
		var envs []*signpace.Envelope
		var err error
		if client := r.content.client; client.Profile().Offers.Get {
			envs, err = client.Envelopes.GetMany(ctx, ids)
			if err != nil {
				return nil, err
			}
		}
		checked := map[string]journal.Record{}
		for _, t := range batch {
			if slices.ContainsFunc(envs, func(e *signpace.Envelope) bool { return e.ID == t.EnvelopeID && suspect(e) }) {
				suspects = append(suspects, t)
				continue
			}
			t.record.Mail, t.record.Reason = "", ""
			checked[t.key] = t.record
		}
		err = r.journal.PutAll(checked)
		if err != nil {
			return nil, err
		}
	}
	return suspects, nil
}
