package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"sync"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/once/claim"
	"github.com/signpace/signpace/internal/pace/sleep"
)

// recordsPerWrite bounds the size of one transaction in the journal.
const recordsPerWrite = 1000

// Run sends each row that the journal does not have as sent, and settles those that
// an earlier run left unknown. A bad row fails alone.
//
// It returns an error if the job stopped early: over a bad key or URL, a spent quota (see
// [signpace.Error.RetryAt]), an outage, the client's shutdown, an error from rows, or the
// end of ctx. Rows whose requests have left then get up to two minutes to finish, and the
// others are counted as pending. Run it again to go on.
//
// Run ranges over rows once. A row that looks new may be a sent row that has changed, so it may be
// held until each row that the journal has as sent has turned up, or rows has ended.
func Run(ctx context.Context, client *signpace.Client, job Job, rows iter.Seq2[Row, error]) (Summary, error) {
	p, err := newPlanner(ctx, client, job, false)
	if err != nil {
		return Summary{}, err
	}
	if err := p.journal.markUnfinished(job.Untried); err != nil {
		return Summary{}, errors.Join(err, p.journal.Close())
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &runner{planner: p, breaker: breaker{stop: stop}, quota: newQuota(client, job), renamed: map[string]journal.Record{}}

	sawAllRows, untried := true, 0
	due := func(yield func(task) bool) {
		for t, err := range p.tasks(ctx, rows) {
			if t.Untried {
				untried++
			}
			switch {
			case err != nil:
				sawAllRows = false
				stop(err)
			case !t.Due:
				r.report(r.keepWho(t))
			case !yield(t):
				return
			}
		}
	}
	inParallel(cmp.Or(job.Workers, defaultWorkers), due, func(t task) {
		r.report(r.workWithinQuota(running, t))
	})

	runErr := cmp.Or(context.Cause(running), r.saveWho(), r.quota.err())
	switch {
	case runErr == nil || sawAllRows && r.summary.Pending == 0:
		runErr = cmp.Or(runErr, p.journal.markFinished())
	case sawAllRows:
		runErr = cmp.Or(runErr, p.journal.markUnfinished(untried))
	}
	if r.summary.Sent > r.summary.SentEarlier {
		runErr = cmp.Or(runErr, rememberServer(p.journal.Journal, client))
	}
	if ctx.Err() == nil {
		runErr = cmp.Or(runErr, r.checkMail(ctx))
	}
	return r.summary, cmp.Or(runErr, p.journal.Close())
}

type runner struct {
	*planner
	breaker
	quota   *quota
	renamed map[string]journal.Record // records whose line or signers keepWho has updated, and not yet saved

	mu        sync.Mutex
	summary   Summary
	unchecked []task // sent, with mail that is not confirmed
	lastSent  time.Time
}

func (r *runner) report(t task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.Status == StatusSent && t.record.Mail != "" {
		t.MailDropped = false // until the check says so again
		r.unchecked = append(r.unchecked, t)
		if !t.SentEarlier {
			r.lastSent = time.Now()
		}
	}
	r.summary.add(t.Result)
	if r.job.OnResult != nil {
		r.job.OnResult(t.Result, r.summary)
	}
}

// keepWho brings a sent row's line and signers up to date in the journal. The sheet may have been
// sorted, and a journal of version 1 has neither.
func (r *runner) keepWho(t task) task {
	now := who(t.Row)
	if t.record.Signers != nil {
		now.Signers = t.record.Signers // who was mailed, whatever the row says today
	}
	if !t.record.MayHaveMailed() || t.record.Line == now.Line && t.record.Signers != nil {
		return t
	}
	t.record.Who = now
	r.renamed[t.key] = t.record
	if len(r.renamed) >= recordsPerWrite {
		if err := r.saveWho(); err != nil {
			r.stop(err)
		}
	}
	return t
}

func (r *runner) saveWho() error {
	defer clear(r.renamed)
	return r.journal.PutAll(r.renamed)
}

// workWithinQuota leaves a row as it is if the account's plan has no envelope left for it. That does
// not stop the run, so that the rows which have their envelope still go out.
func (r *runner) workWithinQuota(running context.Context, t task) task {
	if running.Err() != nil || !t.needsEnvelope() {
		return r.work(running, t)
	}
	reserved, err := r.quota.take(running)
	if err != nil {
		r.stop(err)
	}
	if !reserved {
		return t
	}
	t = r.work(running, t)
	if !t.record.MayHaveMailed() {
		r.quota.giveBack()
	}
	return t
}

// work takes a due row as far as it can go in this run.
func (r *runner) work(running context.Context, t task) task {
	for running.Err() == nil {
		err := r.attempt(running, &t)
		e, _ := errors.AsType[*signpace.Error](err)
		noMatch := errors.Is(err, claim.ErrNoMatch)
		quota := errors.Is(err, signpace.ErrQuotaExceeded)
		switch {
		case noMatch && t.resendIfNoMatch:
			t.resend, t.resendIfNoMatch = true, false
			continue
		case quota && r.job.WaitForQuota && !e.RetryAt.IsZero():
			_ = sleep.For(running, max(time.Until(e.RetryAt), time.Second)) // a stop ends the loop
			// An unknown row's key may have aged meanwhile.
			if t.resend || r.obstacle(t) == "" {
				continue
			}
		case errors.Is(err, signpace.ErrNotFound): // a row's content can't cause a 404
			r.stop(fmt.Errorf("%w; check the base URL, and the template if there is one", err))
		default:
			r.observe(err, noMatch || rejected(err))
		}
		break
	}
	return t
}

// rejected reports whether the vendor refused a send because of something in that row.
func rejected(err error) bool {
	return isAny(err, signpace.ErrInvalidRequest, signpace.ErrIdempotencyConflict, errors.ErrUnsupported)
}

// attempt makes the row's call and records its end.
func (r *runner) attempt(running context.Context, t *task) error {
	before := t.record
	doubt := journal.Record{Status: journal.Unknown, Fingerprint: t.fingerprint, Since: before.Since, Resends: before.Resends, Reason: "the run ended before the answer came", Who: who(t.Row)}
	if t.resend {
		doubt.Resends++
	}
	doubt.Account, doubt.ResentAs = r.account, before.ResentAs
	doubt.Prefills = r.content.prefills(t.content, t.key)
	if before.Status == journal.Unknown && !t.resend { // the doubt stays with the account that made the first call
		doubt.Account = before.Account
	}
	key := t.key
	if doubt.Resends > 0 {
		key += "-" + strconv.Itoa(doubt.Resends)
	}

	// The journal marks the row as unknown just before its first write is sent, and no
	// earlier. If the process is killed while the row waits for its turn, it stays pending.
	recordDoubt := func() error {
		if before.Status != journal.Unknown || t.resend {
			doubt.Since = time.Now().Unix()
		}
		return r.save(t, doubt)
	}
	var env *signpace.Envelope
	_, err := callRecorded(running, recordDoubt, func(ctx context.Context, recorded signpace.Journal) (err error) {
		recorded.InDoubt = before.Status == journal.Unknown && !t.resend
		env, err = r.content.deliver(ctx, t.content, key, recorded)
		return err
	})

	after := journal.Record{Fingerprint: t.fingerprint, Resends: doubt.Resends, ResentAs: doubt.ResentAs, Who: doubt.Who}
	switch {
	case err == nil:
		after.Status, after.Envelope, after.Account = journal.Sent, env.ID, r.account
		after.Prefills = doubt.Prefills
		if mailUnconfirmed(env) {
			after.Mail = journal.MailUnchecked
		}
	case errors.Is(err, signpace.ErrOutcomeUnknown):
		after, after.Reason = doubt, "it may have been sent: "+reason(err)
		after.Since = cmp.Or(after.Since, time.Now().Unix()) // no write left if another call holds the key
		t.resend = false
		if !r.ownAccounts[after.Account] {
			after.Reason = otherAccountReason
		}
	case errors.Is(err, signpace.ErrIdempotencyConflict):
		after, after.Reason, after.Conflict = doubt, conflictReason, true
	case before.Status == journal.Unknown: // this call mailed nobody, but the earlier one may have
		after, after.Reason = before, "it may have been sent, and finding out failed: "+reason(err)
	case rejected(err):
		after.Status, after.Reason = journal.Failed, reason(err)
	case running.Err() != nil:
		after.Status = journal.Pending
	default:
		after.Status, after.Reason = journal.Pending, reason(err)
	}
	edited := t.Edited && after.Fingerprint != t.fingerprint
	t.record, t.Result = after, resultOf(after, t.Row)
	t.Edited = edited
	t.Due = t.Due && (r.obstacle(*t) == "" || r.job.ResendUnknown)
	_ = r.save(t, after) // a failure stops the job, and the next run settles the row
	return err
}

// save stores the task's record, and its alias in the same transaction.
func (r *runner) save(t *task, rec journal.Record) error {
	records := map[string]journal.Record{t.key: rec}
	if t.alias != "" {
		records[t.alias] = aliasOf(t.key)
	}
	err := r.journal.PutAll(records)
	if err != nil {
		r.stop(err)
	}
	return err
}
