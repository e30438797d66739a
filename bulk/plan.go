package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/text/plaintext"
)

// Results yields where each row stands, by the journal and by checks that need no
// send. Before a run that is the plan, and after one the report. It changes nothing,
// and does not make the journal. It ranges over rows once, and keeps their order. An error ends it.
func Results(ctx context.Context, client *signpace.Client, job Job, rows iter.Seq2[Row, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		p, err := newPlanner(ctx, client, job, true)
		if err != nil {
			yield(Result{}, err)
			return
		}
		defer func() { _ = p.journal.Close() }() // nothing was written
		var quota plannedQuota
		seen := twins{}
		for t, err := range p.tasks(ctx, rows) {
			if t.Due {
				t.Changeable = p.content.changeable(t.Row)
				t.OverQuota = t.needsEnvelope() && quota.exceeded(ctx, client)
			}
			if t.Row.ID != "" && t.fingerprint != "" {
				warning := seen.warning(t)
				if warning != "" && t.Due && t.Status != StatusUnknown {
					t.Risky, t.Warning = true, warning
				}
			}
			if !yield(t.Result, err) {
				return
			}
		}
	}
}

// CountMailed returns how many rows the journal at path has as sent or in doubt, without those that
// [Tracker.Cancel] has withdrawn. If [Results] shows fewer, some sent rows are missing from its input.
// It changes nothing, and returns 0 for a journal that does not exist yet.
func CountMailed(path string) (rows int, _ error) {
	j, err := journal.Open(path, true)
	if err != nil {
		return 0, err
	}
	defer func() { _ = j.Close() }() // nothing was written
	for entry, err := range j.All() {
		if err != nil {
			return 0, err
		}
		if entry.MayHaveMailed() && entry.SameAs == "" && entry.CancelRequestedAt == 0 {
			rows++
		}
	}
	return rows, nil
}

// assumedKeyLifetime serves for a vendor that does not say how long it keeps keys.
const assumedKeyLifetime = 24 * time.Hour

// planner decides what is to become of each row.
type planner struct {
	job         Job
	content     *content
	journal     *jobJournal
	keyLifetime time.Duration
	readOnly    bool

	account     string           // the client's, as a record has it
	ownAccounts map[string]bool  // the records' accounts that are known to be the client's
	lines       map[shortKey]int // the line of each key that a row has had

	notResent map[string]string // why a row in Job.Resend is left alone, by its key
}

// task is a row, with what the journal knows of it.
type task struct {
	Result
	key         string
	alias       string // as in entry
	content     Row    // what to send: the row, or its former reading
	fingerprint string
	files       string // stands for the content of the row's own files
	record      journal.Record
	resend      bool // it is unknown, and to be sent under a new key
	// resendIfNoMatch puts the resend off until a search has failed to settle the row.
	resendIfNoMatch bool
}

// needsEnvelope reports whether a due row may make a new envelope, and not only find an earlier one.
func (t task) needsEnvelope() bool { return t.Status != StatusUnknown || t.resend || t.resendIfNoMatch }

func newPlanner(ctx context.Context, client *signpace.Client, job Job, readOnly bool) (*planner, error) {
	if client == nil || job.Journal == "" && !readOnly || job.Workers < 0 {
		return nil, errors.New("bulk: a job needs a client, a Journal, and no fewer than zero Workers")
	}
	what, err := newContent(ctx, client, job)
	if err != nil {
		return nil, err
	}
	profile := client.Profile()
	j, err := openJournal(job.Journal, journal.Header{Name: job.Name, Server: journal.Server(profile), Content: what.id + layoutID(job)}, readOnly)
	if err != nil {
		return nil, err
	}
	p := &planner{
		job: job, content: what, journal: j, keyLifetime: cmp.Or(profile.IdempotencyKeyLifetime, assumedKeyLifetime),
		readOnly: readOnly, account: client.AccountDigest(j.Header().Name), lines: map[shortKey]int{},
	}
	if len(j.mailed) == 0 { // so that a job which is killed in its first run has its server
		err = rememberServer(j.Journal, client)
	}
	if err == nil {
		err = p.reopen(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	// A plan can do without the answer, and then shows those rows as left alone.
	if err := p.recogniseAccounts(ctx); err != nil && !readOnly {
		return nil, errors.Join(err, j.Close())
	}
	return p, nil
}

func (p *planner) tasks(ctx context.Context, rows iter.Seq2[Row, error]) iter.Seq2[task, error] {
	ctx = context.WithoutCancel(ctx) // checks make no request, and a stop must not fail a row
	return func(yield func(task, error) bool) {
		for e, err := range p.matched(ctx, rows) {
			var t task
			if err == nil {
				t, err = p.plan(ctx, e)
			}
			t.Untried = t.Due && vacant(t.record)
			if !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// plan decides on one row.
func (p *planner) plan(ctx context.Context, e entry) (task, error) {
	kind := p.journal.Header().Identity
	switch {
	case e.duplicate:
		t := task{Result: Result{Row: e.row, Status: StatusFailed, Reason: "a duplicate: an earlier row has the same " + kind}}
		if line := p.lines[shorten(e.key)]; line > 0 {
			t.Reason = fmt.Sprintf("a duplicate: line %d has the same %s", line, kind)
		}
		return t, nil
	case e.editOf != "":
		return p.editedRow(e)
	}
	t, err := p.recall(e)
	if err != nil {
		return task{}, err
	}
	p.noteResend(&t)
	if t.SentEarlier = t.Status == StatusSent; t.SentEarlier {
		return t, nil
	}
	// The same addresses give the same key, unless a bit has flipped in a journal that had no checksums.
	if kind == byAddress && !t.record.MayHaveMailed() && p.journal.mailed[t.fingerprint] {
		return task{}, fmt.Errorf("%s has this row as sent, but under another key: %w", p.job.Journal, ErrJournalDamaged)
	}
	if obstacle := p.obstacle(t); obstacle != "" {
		t.Reason, t.Due, t.resend = obstacle, p.job.ResendUnknown, p.job.ResendUnknown
	}
	t.resendIfNoMatch = t.Status == StatusUnknown && !t.resend && p.content.searchOnly && p.job.ResendUnknown
	if kind == byID && t.Status != StatusUnknown && p.journal.mailed[t.fingerprint] {
		t.Warning = "the same row was sent under another id, so this mails its signers again"
	}
	t.Risky = t.resend || t.resendIfNoMatch || t.Warning != ""
	if t.Due {
		if err := cmp.Or(e.unreadable, p.check(ctx, t)); err != nil {
			if t.Reason, t.Due = reason(err), false; t.Status != StatusUnknown {
				t.Status = StatusFailed
			}
		}
	}
	return t, nil
}

// recall returns the row with what the journal has under its key.
func (p *planner) recall(e entry) (task, error) {
	rec, err := p.journal.Get(e.key)
	t := task{key: e.key, alias: e.alias, record: rec, files: e.files}
	t.compare(e.row, e.files, e.unreadable == nil)
	return t, err
}

// compare sets the task's result from its record, and notes whether the row has changed since.
// A row whose files can't be read counts as changed only if its addresses have, since letters are often moved once sent.
func (t *task) compare(row Row, files string, readable bool) {
	t.fingerprint, t.content = fingerprintOf(row, files), row
	if row.Formerly != nil && t.record.MayHaveMailed() && fingerprintOf(*row.Formerly, files) == t.record.Fingerprint {
		t.fingerprint, t.content = t.record.Fingerprint, *row.Formerly
	}
	t.Result = resultOf(t.record, row)
	corrected := t.record.Corrected && t.record.Addresses() == who(row).Addresses()
	canTell := readable || t.record.Signers != nil && !t.record.Corrected && t.record.Addresses() != who(row).Addresses()
	t.Edited = t.record.MayHaveMailed() && t.record.Fingerprint != t.fingerprint && canTell && !corrected
}

// check finds what is wrong with a due row. It leaves alone the values of a row that is to be
// settled: an earlier release may have sent them, and only the same call can find that envelope.
func (p *planner) check(ctx context.Context, t task) error {
	err := p.content.check(ctx, t.content)
	if err != nil || t.Status == StatusUnknown && !t.resend {
		return err
	}
	return p.content.checkValues(t.content)
}

// obstacle says why repeating an unknown row's call would not settle it.
func (p *planner) obstacle(t task) string {
	const lead = "it may have been sent, and "
	switch {
	case t.Status != StatusUnknown:
		return ""
	case t.record.Conflict && p.job.ResendUnknown: // otherwise it is tried again, in case it was restored
		return conflictReason
	case !p.content.keyed:
		return lead + "the vendor has no way to tell"
	case t.Edited:
		return lead + "has been edited since; restore it to find out"
	case !p.content.searchOnly && !p.ownAccounts[t.record.Account]: // a search is safe on any account
		return otherAccountReason
	case !p.content.searchOnly && time.Since(time.Unix(t.record.Since, 0)) > p.keyLifetime:
		return lead + "the vendor may have forgotten its key by now"
	}
	return ""
}

func resultOf(r journal.Record, row Row) Result {
	return Result{Row: row, Status: Status(r.Status), Reason: r.Reason, EnvelopeID: r.Envelope, Due: r.Status != journal.Sent, MailDropped: r.Mail == journal.MailDropped}
}

const conflictReason = "it may have been sent: the vendor knows its key with other content, from an earlier version of the row or another job of this name"

// reason words an error for a report. It leaves out the advice, which is for a caller of Send.
func reason(err error) string {
	e, ok := errors.AsType[*signpace.Error](err)
	if !ok {
		return err.Error()
	}
	if e.Request == "" && strings.HasSuffix(e.Field, ".Email") {
		return e.Message // which quotes the address
	}

	var parts []string
	if e.StatusCode != 0 {
		parts = append(parts, fmt.Sprint("status ", e.StatusCode))
	}
	if parts = append(parts, e.Field, e.Message); e.Err != nil {
		parts = append(parts, e.Err.Error())
	}
	text := cmp.Or(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "), fmt.Sprint(e.Kind))
	if e.Code != "" {
		text += " (code " + e.Code + ")"
	}
	if e.RequestID != "" {
		text += " (request " + e.RequestID + ")"
	}
	return plaintext.Line(text)
}
