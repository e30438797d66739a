package bulk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/sleep"
)

const envelopesPerCheck = 20

// allMailed reports whether everyone whose turn has come is known to have been mailed.
func allMailed(env *signpace.Envelope) bool {
	return env.ID == "" || !slices.ContainsFunc(env.Recipients, func(r signpace.Recipient) bool {
		return r.Status == signpace.StatusPending && r.Mail != signpace.MailSent
	})
}

// checkMail finds the rows whose envelope the vendor took without mailing it. Mail
// goes out in the background, so each row gets a second, later look.
func (r *runner) checkMail(ctx context.Context) error {
	unmailed := r.unchecked
	for _, allowed := range []time.Duration{2 * time.Second, 15 * time.Second} {
		if len(unmailed) == 0 {
			return nil
		}
		err := sleep.For(ctx, time.Until(r.lastSent.Add(allowed)))
		if err == nil {
			unmailed, err = r.confirm(ctx, unmailed)
		}
		if err != nil {
			return fmt.Errorf("checking that the mail went out: %w", err)
		}
	}
	for _, t := range unmailed {
		t.record.Mail, t.record.Reason = mailDropped, "the vendor took the envelope but did not mail everyone; resend it once the email limit has room"
		if err := r.journal.put(t.key, t.record); err != nil {
			return err
		}
		t.MailDropped, t.Reason = true, t.record.Reason
		if r.summary.MailDropped++; r.job.OnResult != nil {
			r.job.OnResult(t.Result, r.summary)
		}
	}
	return nil
}

// confirm records the rows that were mailed, and returns the others.
func (r *runner) confirm(ctx context.Context, tasks []task) (unmailed []task, err error) {
	for batch := range slices.Chunk(tasks, envelopesPerCheck) {
		var ids []string
		for _, t := range batch {
			ids = append(ids, t.EnvelopeID)
		}
		envs, err := r.content.client.Envelopes.GetMany(ctx, ids)
		if err != nil {
			return nil, err
		}
		mailed := map[string]record{}
		for _, t := range batch {
			// An envelope that has been deleted since leaves nothing to check.
			if slices.ContainsFunc(envs, func(e *signpace.Envelope) bool { return e.ID == t.EnvelopeID && !allMailed(e) }) {
				unmailed = append(unmailed, t)
				continue
			}
			t.record.Mail, t.record.Reason = "", ""
			mailed[t.key] = t.record
		}
		if err := r.journal.putAll(mailed); err != nil {
			return nil, err
		}
	}
	return unmailed, nil
}
