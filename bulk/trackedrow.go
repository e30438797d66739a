package bulk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
)

// State is where a row and its envelope stand after the send. It takes over from the send's [Status]:
// StatusPending is StateNotSent, StatusUnknown is StateInDoubt, and a sent row has its envelope's state.
type State string

// The states. The first five are the envelope's own status.
const (
	StateCompleted = State(signpace.StatusCompleted)
	StateDeclined  = State(signpace.StatusDeclined)
	StateExpired   = State(signpace.StatusExpired)
	StateCancelled = State(signpace.StatusCancelled)
	StateWaiting   = State(signpace.StatusPending) // it waits for a signature

	StateNotSent   State = "not_sent"
	StateFailed    State = "failed"    // the send was refused
	StateInDoubt   State = "in_doubt"  // it may have been sent
	StateGone      State = "gone"      // the vendor does not know the envelope, or has deleted it
	StateUntracked State = "untracked" // it was sent, but the vendor gave no envelope id
	StateUnread    State = "unread"    // it was sent, and the last operation did not read its envelope
	StateOther     State = "other"     // the vendor's status is none of the above; see Reason
)

// Problem is why a waiting envelope needs a look.
type Problem string

// The problems.
const (
	ProblemBounced Problem = "bounced"
	ProblemDropped Problem = "dropped" // the vendor has not mailed a signer whose turn it is
	ProblemStuck   Problem = "stuck"
)

// mailGrace is how long a vendor that mails in the background may take before its mail counts as dropped.
const mailGrace = 15 * time.Second

// TrackedRow is one row of a sent job, with what a [Tracker] knows of its envelope.
type TrackedRow struct {
	// Line, ID and Signers are those of the [Row], without slots. A journal of version 1 has none of
	// them, and the signers then come from the envelope once it is read.
	Line    int
	ID      string
	Signers []Signer

	EnvelopeID string
	State      State
	Problem    Problem // empty unless a waiting envelope needs a look
	Reason     string  // explains the State or the Problem
	// The times are zero where they are not known.
	SentAt, CompletedAt time.Time
	// Err is why the last operation failed on the row. See [TrackedRow.Retryable].
	Err error

	key        string
	record     journal.Record
	recipients []recipient // as last read, without those who only get a copy
}

// recipient holds only the needed fields of a [signpace.Recipient], to save memory in a large job.
type recipient struct {
	journal.Signer
	id     string
	status signpace.Status
	mail   signpace.MailStatus
}

func (r recipient) hasTurn() bool {
	return r.status == signpace.StatusPending || r.status == signpace.StatusViewed
}

func (r recipient) hasAnswered() bool {
	return r.status == signpace.StatusCompleted || r.status == signpace.StatusDeclined
}

func newRow(entry journal.Entry) *TrackedRow {
	row := &TrackedRow{EnvelopeID: entry.Envelope, Reason: entry.Reason, key: entry.Key, record: entry.Record}
	row.setWho(entry.Who)
	switch {
	case entry.Status == journal.Pending:
		row.State = StateNotSent
	case entry.Status == journal.Failed:
		row.State = StateFailed
	case entry.Status != journal.Sent:
		row.State = StateInDoubt
	case entry.Envelope == "":
		row.State, row.Reason = StateUntracked, "it was sent, but the vendor gave no envelope id"
	case entry.Outcome != nil:
		row.show(*entry.Outcome)
	default:
		row.State = StateUnread
	}
	return row
}

func (r *TrackedRow) who() journal.Who { return who(Row{Line: r.Line, ID: r.ID, Signers: r.Signers}) }

func (r *TrackedRow) setWho(w journal.Who) {
	r.Line, r.ID, r.Signers = w.Line, w.ID, signersOf(w.Signers)
}

func signerOf(stored journal.Signer) Signer { return Signer{Email: stored.Email, Name: stored.Name} }

func signersOf(stored []journal.Signer) (signers []Signer) {
	for _, s := range stored {
		signers = append(signers, signerOf(s))
	}
	return signers
}

func (r *TrackedRow) show(o journal.Outcome) {
	r.State, r.Problem, r.Reason = State(o.Status), "", o.Reason
	r.SentAt, r.CompletedAt = fromUnix(o.SentAt), fromUnix(o.CompletedAt)
	if r.record.Signers == nil {
		r.Signers = signersOf(o.Signers)
	}
}

// update takes in the envelope as just read, which is nil if the vendor does not know it. It reports
// whether the row's record has changed.
func (r *TrackedRow) update(env *signpace.Envelope) (changed bool) {
	if env == nil || env.Deleted && !env.Status.Final() {
		r.State, r.Problem, r.Reason, r.recipients = StateGone, "", "the vendor does not have the envelope", nil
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
	switch r.State {
	case StateWaiting:
		r.Problem, r.Reason = r.problemOf(env)
	case StateExpired: // not stored, since some vendors can renew a link
	case StateCompleted, StateDeclined, StateCancelled:
		if !r.partlyCancelled() {
			r.record.Outcome = &outcome
			return true
		}
	default:
		r.State, r.Reason = StateOther, fmt.Sprintf("the vendor's status is %q", cmp.Or(env.RawStatus, string(env.Status)))
	}
	return false
}

func (r *TrackedRow) outcomeOf(env *signpace.Envelope) journal.Outcome {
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

func (r *TrackedRow) problemOf(env *signpace.Envelope) (_ Problem, reason string) {
	if env.Problem != "" {
		return ProblemStuck, env.Problem
	}
	for _, p := range r.recipients {
		switch {
		case p.hasTurn() && p.mail == signpace.MailBounced:
			return ProblemBounced, "the mail to " + p.Email + " bounced"
		case p.status == signpace.StatusPending && p.mail == signpace.MailNotSent && time.Since(r.SentAt) >= mailGrace:
			return ProblemDropped, "the vendor has not mailed " + p.Email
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
func (r *TrackedRow) partlyCancelled() bool {
	return r.State == StateCancelled && r.record.CancelRequestedAt != 0 && slices.ContainsFunc(r.recipients, recipient.hasTurn)
}

// Retryable reports whether the row has an Err that repeating the operation may get past. Any other
// Err needs a look: the vendor refused, or it is not known what the vendor did.
func (r *TrackedRow) Retryable() bool { return unanswered(r.Err) }

// RemindedAt returns the time of the row's last reminder, or the zero time.
func (r *TrackedRow) RemindedAt() time.Time {
	var last int64
	for _, at := range r.record.RemindedAt {
		last = max(last, at)
	}
	return fromUnix(last)
}

// Emails returns the signers' addresses as one text.
func (r *TrackedRow) Emails() string { return r.join(func(s Signer) string { return s.Email }) }

// Names returns the signers' names as one text.
func (r *TrackedRow) Names() string { return r.join(func(s Signer) string { return s.Name }) }

func (r *TrackedRow) join(part func(Signer) string) string {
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
func (r *TrackedRow) String() string {
	var name string
	switch {
	case r.Line > 0 && r.ID != "":
		name = fmt.Sprintf("line %d, id %s", r.Line, r.ID)
	case r.Line > 0:
		name = fmt.Sprint("line ", r.Line)
	case r.ID != "":
		name = "id " + r.ID
	case r.EnvelopeID != "":
		name = "envelope " + r.EnvelopeID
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

func where(rows []*TrackedRow, keep func(*TrackedRow) bool) []*TrackedRow {
	return slices.DeleteFunc(slices.Clone(rows), func(r *TrackedRow) bool { return !keep(r) })
}
