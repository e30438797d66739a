package followup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/journal"
)

// Status is where a row stands.
type Status string

// The statuses. The first five are the envelope's.
const (
	Completed = Status(signpace.StatusCompleted)
	Declined  = Status(signpace.StatusDeclined)
	Expired   = Status(signpace.StatusExpired)
	Cancelled = Status(signpace.StatusCancelled)
	Pending   = Status(signpace.StatusPending)

	NotSent   Status = "not_sent"
	Failed    Status = "failed"    // the send was refused
	InDoubt   Status = "in_doubt"  // it may have been sent
	Gone      Status = "gone"      // the vendor does not know the envelope, or has deleted it
	Untracked Status = "untracked" // it was sent, but the vendor gave no envelope id
	Unread    Status = "unread"    // it was sent, and this run has not read its envelope
	Other     Status = "other"     // the vendor's status is none of the above; see Reason
)

// Problem is why a pending envelope needs a look.
type Problem string

// The problems.
const (
	Bounced Problem = "bounced"
	Dropped Problem = "dropped" // the vendor has not mailed a signer whose turn it is
	Stuck   Problem = "stuck"
)

// mailGrace is how long a vendor that mails in the background may take before its mail counts as dropped.
const mailGrace = 15 * time.Second

// Row is one row of the sheet, with what is known of its envelope.
type Row struct {
	// Who is empty for a journal of version 1, until the envelope supplies the signers.
	journal.Who
	Envelope string
	Status   Status
	Problem  Problem
	Reason   string
	// The times are zero where they are not known.
	SentAt, CompletedAt time.Time
	// Err is why this run failed on the row. See [Unanswered].
	Err error

	key        string
	record     journal.Record
	recipients []recipient // as last read, without those who only get a copy
}

// recipient is the little of a [signpace.Recipient] that is worth holding for every row.
type recipient struct {
	journal.Signer
	id     string
	status signpace.Status
	mail   signpace.MailStatus
}

func (r recipient) hasTurn() bool {
	return r.status == signpace.StatusPending || r.status == signpace.StatusViewed
}

func newRow(entry journal.Entry) *Row {
	row := &Row{Who: entry.Who, Envelope: entry.Envelope, Reason: entry.Reason, key: entry.Key, record: entry.Record}
	switch {
	case entry.Status == journal.Pending:
		row.Status = NotSent
	case entry.Status == journal.Failed:
		row.Status = Failed
	case entry.Status != journal.Sent:
		row.Status = InDoubt
	case entry.Envelope == "":
		row.Status, row.Reason = Untracked, "it was sent, but the vendor gave no envelope id"
	case entry.Outcome != nil:
		row.show(*entry.Outcome)
	default:
		row.Status = Unread
	}
	return row
}

func (r *Row) show(o journal.Outcome) {
	r.Status, r.Problem, r.Reason = Status(o.Status), "", o.Reason
	r.SentAt, r.CompletedAt = fromUnix(o.SentAt), fromUnix(o.CompletedAt)
	if r.record.Signers == nil {
		r.Signers = o.Signers
	}
}

// update takes in the envelope as just read, which is nil if the vendor does not know it. It reports
// whether the row's record has changed.
func (r *Row) update(env *signpace.Envelope) (changed bool) {
	if env == nil || env.Deleted && !env.Status.Final() {
		r.Status, r.Problem, r.Reason, r.recipients = Gone, "", "the vendor does not have the envelope", nil
		return false
	}
	r.recipients = nil
	for _, p := range env.Recipients {
		if !p.CC {
			r.recipients = append(r.recipients, recipient{journal.Signer{Email: p.Email, Name: p.Name}, p.ID, p.Status, p.Mail})
		}
	}
	outcome := r.outcomeOf(env)
	r.show(outcome)
	switch r.Status {
	case Pending:
		r.Problem, r.Reason = r.problemOf(env)
	case Expired: // not stored, since some vendors can renew a link
	case Completed, Declined, Cancelled:
		if !r.partlyCancelled() {
			r.record.Outcome = &outcome
			return true
		}
	default:
		r.Status, r.Reason = Other, fmt.Sprintf("the vendor's status is %q", cmp.Or(env.RawStatus, string(env.Status)))
	}
	return false
}

func (r *Row) outcomeOf(env *signpace.Envelope) journal.Outcome {
	o := journal.Outcome{Status: string(env.Status), SentAt: toUnix(cmp.Or(env.SentAt, env.CreatedAt)), CompletedAt: toUnix(env.CompletedAt)}
	for _, p := range env.Recipients {
		if p.Status == signpace.StatusDeclined {
			o.Reason = strings.TrimSuffix("declined by "+p.Email+": "+p.DeclineReason, ": ")
		}
	}
	if r.record.Signers == nil {
		for _, p := range r.recipients {
			o.Signers = append(o.Signers, p.Signer)
		}
	}
	if len(env.Files) > 1 && env.Status == signpace.StatusCompleted {
		for _, f := range env.Files {
			o.Files = append(o.Files, journal.File{ID: f.ID, Name: f.Name})
		}
	}
	return o
}

func (r *Row) problemOf(env *signpace.Envelope) (_ Problem, reason string) {
	if env.Problem != "" {
		return Stuck, env.Problem
	}
	for _, p := range r.recipients {
		switch {
		case p.hasTurn() && p.mail == signpace.MailBounced:
			return Bounced, "the mail to " + p.Email + " bounced"
		case p.status == signpace.StatusPending && p.mail == signpace.MailNotSent && time.Since(r.SentAt) >= mailGrace:
			return Dropped, "the vendor has not mailed " + p.Email
		}
	}
	if r.record.CancelRequestedAt != 0 {
		return "", "a cancellation was requested, and has not taken effect"
	}
	if c := r.record.Correction; c != nil && !c.Done {
		return "", "the correction of " + c.From.Email + " is not finished; run it again"
	}
	return "", ""
}

// partlyCancelled reports whether a cancellation was cut short on a vendor that withdraws one signer at a time.
func (r *Row) partlyCancelled() bool {
	return r.Status == Cancelled && r.record.CancelRequestedAt != 0 && slices.ContainsFunc(r.recipients, recipient.hasTurn)
}

// RemindedAt returns the time of the row's last reminder, or the zero time.
func (r *Row) RemindedAt() time.Time {
	var last int64
	for _, at := range r.record.RemindedAt {
		last = max(last, at)
	}
	return fromUnix(last)
}

// Emails returns the signers' addresses as one text.
func (r *Row) Emails() string { return r.join(func(s journal.Signer) string { return s.Email }) }

// Names returns the signers' names as one text.
func (r *Row) Names() string { return r.join(func(s journal.Signer) string { return s.Name }) }

func (r *Row) join(part func(journal.Signer) string) string {
	var parts []string
	for _, s := range r.Signers {
		parts = append(parts, part(s))
	}
	if strings.Join(parts, "") == "" {
		return ""
	}
	return strings.Join(parts, " | ")
}

// String names the row by what the journal has, such as "line 4 (ann@example.com)".
func (r *Row) String() string {
	var name string
	switch {
	case r.Line > 0 && r.ID != "":
		name = fmt.Sprintf("line %d, id %s", r.Line, r.ID)
	case r.Line > 0:
		name = fmt.Sprint("line ", r.Line)
	case r.ID != "":
		name = "id " + r.ID
	case r.Envelope != "":
		name = "envelope " + r.Envelope
	default:
		name = "the row with the key " + r.key
	}
	if len(r.Signers) == 0 {
		return name
	}
	return name + " (" + r.Emails() + ")"
}

func toUnix(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}

func fromUnix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

func where(rows []*Row, keep func(*Row) bool) []*Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *Row) bool { return !keep(r) })
}
