// Package bulk sends a document, a template or a letter each to many people, and can be stopped,
// killed and run again at any moment without mailing anyone twice.
//
//	summary, err := bulk.Run(ctx, client, bulk.Job{
//		Journal: "offers.db",
//		Send:    signpace.SendParams{Files: []signpace.File{signpace.FileFromPath("offer.pdf")}},
//	}, rows)
//
// The journal knows a row by who it is for, never by its position, so a later run
// may have the rows in another order, or more of them. docs/bulk.md has the rules.
//
// After the send, [Track] opens the same journal to see who has signed, remind the others, download
// the signed files, and correct or cancel rows. See docs/after-the-send.md.
package bulk

import (
	"errors"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
)

// Job says what to send, and where to keep the record.
type Job struct {
	// Journal is the path of the job's file, made by the first run. A new journal is
	// a new job, and sends to everyone again. [Results] can do without one.
	Journal string
	// Name goes into every idempotency key, and is random by default. With a name of
	// your own, even a job whose journal is lost is recognised by the vendor, for as
	// long as that keeps keys.
	Name string

	// Set either Send.Files or Template.TemplateID, or give each row its Files. The rows alone give the people: a
	// row's n-th signer gets the Fields and Extra of Send.Signers[n], if there is one,
	// and a row's Values are laid over the template's.
	Send     signpace.SendParams
	Template signpace.TemplateSendParams

	// Sequential invites a row's signers in turn. Where the vendor can't change a template's
	// order, a job with one is refused unless the template is itself [signpace.Template.Sequential].
	Sequential bool
	// Fields are placed on each row's files. A row must have every signer that they name.
	Fields []Field

	Workers int // rows under way at once: 8 by default
	// WaitForQuota sits out a spent quota whose end is known, instead of stopping. Unlike
	// the client's [signpace.RetryPolicy], it can do so for a row in doubt too.
	WaitForQuota bool
	// ResendUnknown sends again the unknown rows that can't be settled, at the risk of
	// a second mail.
	ResendUnknown bool
	// Resend names sent rows to send again as they read now, each by an id, an address or a line number.
	// Their envelopes must be declined, cancelled or expired, or the job is refused; see [ErrStillOpen].
	// If the rows lack one of them, the job ends with an error that names it.
	//
	// A row is sent again only once, so that repeating the job mails nobody, even if the new envelope has
	// ended too. To send it once more, name it as "envelope:" followed by that envelope's id.
	Resend []string
	// ExceedQuota sends more envelopes than the account's plan has left, which may raise the bill.
	// By default a job stops there, if the vendor tells how many are left.
	ExceedQuota bool

	// Untried is how many rows [Results] has shown as untried, if you have called it. It lets [Tracker.Untried]
	// count them even if the run is killed. A run that is only stopped counts them itself.
	Untried int

	// OnResult is called for each row, never concurrently, with the totals so far. It
	// is called again for a row whose mail turns out to have been dropped.
	OnResult func(Result, Summary)
}

// Row is one envelope to send.
type Row struct {
	// ID is the row's identity; without it, its addresses are. Either is trimmed and
	// lower-cased. All of a job's rows have an ID, or none has.
	ID      string
	Signers []Signer
	Values  map[string]string // for a template by label, or for the job's Fields by ValueFrom
	Line    int               // for reports

	// These replace the job's, unless they are empty. A template job takes no Files or CC.
	// A row's files are read when it is planned and again when it is sent.
	Files            []signpace.File
	Subject, Message string
	CC               []string

	// Formerly, unless nil, is how an earlier version of your program read this row. If the journal
	// has the row in that form it does not count as edited, and a doubt is settled with that form.
	Formerly *Row
}

// Signer is a person on a row.
type Signer struct {
	Email, Name string
	// Slot is the template's slot to fill. By default a row fills them in order.
	Slot string
}

// Status is how a row's send ended. A [Tracker] follows the row from there, as a [State].
type Status string

// The statuses.
const (
	StatusSent    Status = "sent"
	StatusFailed  Status = "failed"  // nobody was mailed; see Reason
	StatusUnknown Status = "unknown" // in doubt: it may have been sent
	StatusPending Status = "pending" // not sent yet
)

// Result is where a row stands.
type Result struct {
	Row        Row
	Status     Status
	Reason     string
	EnvelopeID string
	// Replaces is the ended envelope of a row that is due because of [Job.Resend].
	Replaces string
	// Due says that the next run will try the row, or try to settle it. A failed row
	// that is not due is wrong as it stands.
	Due bool
	// Untried says that the row is due, and that the journal has no record of it yet.
	Untried bool
	// Risky says that sending the row may mail someone a second time: it is in doubt and to be resent,
	// or it is new but reads exactly like a row with another ID.
	Risky bool
	// Warning says which row a new one reads like, or why a row in [Job.Resend] is left alone.
	Warning string
	// OverQuota says that the account's plan has no envelope left for this due row, so that a
	// run stops before it unless [Job.ExceedQuota] is set. Only [Results] sets it.
	OverQuota bool
	// Changeable has the labels of the template's fields that the row prefills and that a signer
	// can change, because they are not read-only. [Results] fills it for the rows that are due.
	Changeable []string

	SentEarlier bool // an earlier run sent it
	Edited      bool // it has changed since it was sent, and is not sent again
	MailDropped bool // the vendor took the envelope but did not mail everyone
}

// Summary counts the rows by status.
type Summary struct {
	Sent, Failed, Unknown, Pending int
	// These count the rows whose [Result] says so.
	SentEarlier, Edited, MailDropped int
}

func (s *Summary) add(r Result) {
	for count, applies := range map[*int]bool{
		&s.Sent: r.Status == StatusSent, &s.Failed: r.Status == StatusFailed, &s.Unknown: r.Status == StatusUnknown, &s.Pending: r.Status == StatusPending,
		&s.SentEarlier: r.SentEarlier, &s.Edited: r.Edited, &s.MailDropped: r.MailDropped,
	} {
		if applies {
			*count++
		}
	}
}

// The reasons for which a journal is refused.
var (
	// ErrJournalInUse means that another process has the journal open.
	ErrJournalInUse = journal.ErrInUse
	// ErrJournalDamaged means that the journal's file is not as it was written, so nothing was sent.
	ErrJournalDamaged = journal.ErrDamaged
	// ErrJobChanged means that the journal is another job's: it was begun with another
	// file, template, Sequential, Fields, name, server or kind of row identity.
	ErrJobChanged = errors.New("the journal belongs to another job")
	// ErrIDsChanged means that rows which were sent now have other IDs, or that their IDs now belong
	// to other people, as when a sheet is sorted and renumbered. The run has sent nothing.
	ErrIDsChanged = errors.New("the rows' ids have changed since they were sent")
)
