package bulk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/address"
)

// Results yields where each row stands, by the journal and by checks that need no
// send. Before a run that is the plan, and after one the report. It changes nothing,
// and does not make the journal. An error ends it.
func Results(ctx context.Context, client *signpace.Client, job Job, rows iter.Seq2[Row, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		p, err := newPlanner(ctx, client, job, true)
		if err != nil {
			yield(Result{}, err)
			return
		}
		defer func() { _ = p.journal.close() }() // nothing was written
		for t, err := range p.tasks(ctx, rows) {
			if !yield(t.Result, err) {
				return
			}
		}
	}
}

// planner decides what is to become of each row.
type planner struct {
	job         Job
	content     *content
	journal     *journal
	keyLifetime time.Duration
}

// task is a row, with what the journal knows of it.
type task struct {
	Result
	key         string
	fingerprint string
	record      record
	resend      bool // it is unknown, and to be sent under a new key
}

func newPlanner(ctx context.Context, client *signpace.Client, job Job, readOnly bool) (*planner, error) {
	if client == nil || job.Journal == "" || job.Workers < 0 {
		return nil, errors.New("bulk: a job needs a client, a Journal, and no fewer than zero Workers")
	}
	what, err := newContent(ctx, client, job)
	if err != nil {
		return nil, err
	}
	profile := client.Profile()
	base, err := url.Parse(profile.BaseURL)
	if err != nil {
		return nil, err
	}
	// The server is part of the job, so that a rehearsal's journal can't pass for the real one's.
	j, err := openJournal(job.Journal, header{Name: job.Name, Server: profile.Name + " at " + base.Hostname(), Content: what.id}, readOnly)
	if err != nil {
		return nil, err
	}
	return &planner{job: job, content: what, journal: j, keyLifetime: profile.KeyLifetime}, nil
}

func (p *planner) tasks(ctx context.Context, rows iter.Seq2[Row, error]) iter.Seq2[task, error] {
	ctx = context.WithoutCancel(ctx) // checks make no request, and a stop must not fail a row
	return func(yield func(task, error) bool) {
		lines := map[digest]int{}
		for row, err := range rows {
			var t task
			if err == nil {
				t, err = p.plan(ctx, row, lines)
			}
			if !yield(t, err) || err != nil {
				return
			}
		}
	}
}

func (p *planner) plan(ctx context.Context, row Row, lines map[digest]int) (task, error) {
	kind, identity := identify(row)
	if err := p.journal.useIdentity(kind); err != nil {
		return task{}, err
	}
	id := digestOf(p.journal.Name, identity)
	t := task{key: "bulk-" + id.String(), fingerprint: fingerprint(row)}
	if line, repeated := lines[id]; repeated && identity != "" {
		t.Result = Result{Row: row, Status: Failed, Reason: "a duplicate: an earlier row has the same " + kind}
		if line > 0 {
			t.Reason = fmt.Sprintf("a duplicate: line %d has the same %s", line, kind)
		}
		return t, nil
	}
	lines[id] = row.Line

	var err error
	if t.record, err = p.journal.get(t.key); err != nil {
		return task{}, err
	}
	t.Result = t.record.result(row)
	t.Edited = (t.Status == Sent || t.Status == Unknown) && t.record.Fingerprint != t.fingerprint
	if t.Earlier = t.Status == Sent; t.Earlier {
		return t, nil
	}
	if obstacle := p.obstacle(t); obstacle != "" {
		t.Reason, t.Due, t.resend = obstacle, p.job.ResendUnknown, p.job.ResendUnknown
	}
	t.Risky = t.resend || kind == "id" && t.Status != Unknown && p.journal.mailed[t.fingerprint]
	if t.Due {
		if err := p.content.check(ctx, row); err != nil {
			if t.Reason, t.Due = reason(err), false; t.Status != Unknown {
				t.Status = Failed
			}
		}
	}
	return t, nil
}

// obstacle says why repeating an unknown row's call would not settle it.
func (p *planner) obstacle(t task) string {
	const lead = "it may have been sent, and "
	switch {
	case t.Status != Unknown:
		return ""
	case t.record.Conflict && p.job.ResendUnknown: // otherwise it is tried again, in case it was restored
		return conflictReason
	case !p.content.keyed:
		return lead + "the vendor has no way to tell"
	case t.Edited:
		return lead + "has been edited since; restore it to find out"
	case p.keyLifetime > 0 && time.Since(time.Unix(t.record.Since, 0)) > p.keyLifetime:
		return lead + "the vendor may have forgotten its key by now"
	}
	return ""
}

func (r record) result(row Row) Result {
	return Result{Row: row, Status: r.Status, Reason: r.Reason, EnvelopeID: r.Envelope, Due: r.Status != Sent, MailDropped: r.Mail == mailDropped}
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
	plain := signpace.Error{Field: e.Field, Message: e.Message, Err: e.Err, Code: e.Code, RequestID: e.RequestID, Attempts: e.Attempts}
	text := strings.TrimPrefix(strings.TrimPrefix(plain.Error(), "signpace: failed"), ":")
	if e.StatusCode != 0 {
		text = fmt.Sprintf("status %d:%s", e.StatusCode, text)
	}
	return cmp.Or(strings.Trim(text, " :"), fmt.Sprint(e.Kind))
}

// The rest of this file is part of the journal's format.

func identify(row Row) (kind, identity string) {
	if id := address.Fold(row.ID); id != "" {
		return "id", id
	}
	var addresses []string
	for _, s := range row.Signers {
		addresses = append(addresses, address.Fold(s.Email))
	}
	slices.Sort(addresses)
	return "address", strings.Join(addresses, "\n")
}

func fingerprint(row Row) string {
	var parts []string
	for _, s := range row.Signers {
		parts = append(parts, "signer", address.Fold(s.Email), s.Name, s.Slot)
	}
	for _, label := range slices.Sorted(maps.Keys(row.Values)) {
		parts = append(parts, "value", label, row.Values[label])
	}
	return digestOf(parts...).String()[:16]
}

type digest [16]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

func digestOf(parts ...string) digest {
	var text []byte
	for _, part := range parts {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(text)
	return digest(sum[:16])
}
