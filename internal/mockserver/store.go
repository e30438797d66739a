package mockserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/signpace/signpace/internal/mockserver/samplepdf"
)

// The states of envelopes and recipients, which each vendor translates to its own names.
const (
	Draft     = "draft"
	Pending   = "pending"
	Signed    = "signed"
	Declined  = "declined"
	Cancelled = "cancelled"
)

// Envelope is a set of files sent out for signing, or a template for one.
type Envelope struct {
	ID, Title, ExternalID      string
	Number                     int
	State                      string
	IsTemplate, Sequential     bool
	OneAtATime                 bool // if Sequential, recipients with the same Order also sign in turn, oldest first
	Files                      []File
	Recipients                 []*Recipient
	Fields                     []Field
	Lifetime                   time.Duration
	RemindEvery                time.Duration // between the vendor's own reminders; zero for none
	Created, Finished, Deleted time.Time
	Subject, Message           string
	ReturnURL                  string    // where a signer lands after signing
	Silent                     bool      // nobody is mailed
	Source                     *Envelope // the template that it was made from, or nil
	addedByTest                bool      // it is a template from AddTemplate
	History                    []Event
	Original                   *Envelope // set only in a copy made by AsListed
}

// File is one PDF in an envelope.
type File struct {
	ID, Name string
	Data     []byte
	sum      [sha256.Size]byte
}

// Recipient is a signer or a CC of an envelope, or a slot of a template.
type Recipient struct {
	Envelope          *Envelope
	Number            int
	ID                string
	Email, Name, Role string
	CC                bool
	Viewer            bool   // has done their part once they have opened the envelope
	AccessCode        string // needed to sign, unless empty
	SecondFactor      bool
	Preset            bool // a template's slot that already has a person, whose address is Email
	Order             int
	State             string
	Mailed, Acted     time.Time
	Opened, Expires   time.Time
	ExpiryReported    time.Time
	Reason            string // for declining
	remindersPlanned  int
	linksEnded        int            // how many earlier links have stopped working
	former            []formerPerson // oldest first
	Original          *Recipient     // set only in a copy made by AsListed
}

// Event is one entry in an envelope's history.
type Event struct {
	Kind string
	At   time.Time
	Who  Recipient // a copy from that time, or zero
}

// The kinds of event. Signed, Declined and Cancelled are kinds of event too.
const (
	EventDistributed = "distributed"
	EventInvited     = "invited"
	EventReminded    = "reminded"
	EventViewed      = "viewed"
	EventExpired     = "expired"
	EventBounced     = "bounced"
	EventCompleted   = "completed"
)

// LogEvent adds an event to the envelope's history without sending a webhook. r may be nil.
func (a *Account) LogEvent(kind string, e *Envelope, r *Recipient) {
	entry := Event{Kind: kind, At: a.Now()}
	if r != nil {
		entry.Who = *r
	}
	e.History = append(e.History, entry)
}

// PublishEvent adds an event to the envelope's history and queues its webhooks.
func (a *Account) PublishEvent(kind string, e *Envelope, r *Recipient) {
	a.LogEvent(kind, e, r)
	a.vendor.Announce(kind, e, r)
}

// NextNumber returns a number that no account on this server has used.
func (s *Server) NextNumber() int {
	s.serial++
	return s.serial
}

// NewUUID returns a new UUID that depends only on the seed and the calls so far.
func (s *Server) NewUUID() string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", s.Random.Uint32(), s.NextNumber())
}

// RandomLetters returns 16 random lower-case letters, for use in an id.
func (s *Server) RandomLetters() string {
	word := make([]byte, 16)
	for i := range word {
		word[i] = "abcdefhiklmnorstuvwxyz"[s.Random.IntN(22)]
	}
	return string(word)
}

// Store numbers e, sets its creation time and adds it to the account.
func (a *Account) Store(e *Envelope) {
	e.Number, e.Created = a.NextNumber(), a.Now()
	a.Envelopes, a.EnvelopeByID[e.ID] = append(a.Envelopes, e), e
	if !e.IsTemplate {
		a.stats.Envelopes++
	}
}

// AddFile adds a PDF to e.
func (s *Server) AddFile(e *Envelope, id, name string, data []byte) {
	sum := sha256.Sum256(data)
	if s.pdfs[sum] == nil {
		s.pdfs[sum] = data
	}
	e.Files = append(e.Files, File{id, name, s.pdfs[sum], sum})
}

// AddRecipient adds a copy of r to e, with a new number, id and signing link. A CC starts as Signed,
// so that nobody waits for them.
func (a *Account) AddRecipient(e *Envelope, r Recipient) *Recipient {
	r.Envelope, r.Number, r.ID, r.State = e, a.NextNumber(), a.NewUUID(), Pending
	if r.CC {
		r.State = Signed
	}
	a.ActivateLink(&r)
	e.Recipients, a.RecipientByID[r.ID] = append(e.Recipients, &r), &r
	return &r
}

// RecipientByNumber returns the recipient with the given number, or nil.
func (e *Envelope) RecipientByNumber(number int) *Recipient {
	for _, r := range e.Recipients {
		if r.Number == number {
			return r
		}
	}
	return nil
}

// IsOpen reports whether e is a draft or is waiting for signatures.
func (e *Envelope) IsOpen() bool { return e.State == Draft || e.State == Pending }

// Renew starts the lifetime of r's link again.
func (r *Recipient) Renew(now time.Time) {
	r.Expires, r.ExpiryReported = now.Add(r.Envelope.Lifetime), time.Time{}
}

// Awaited reports whether it is r's turn.
func (r *Recipient) Awaited() bool {
	e := r.Envelope
	return r.State == Pending && (!e.Sequential || !slices.ContainsFunc(e.Recipients, func(before *Recipient) bool {
		earlier := before.Order < r.Order || e.OneAtATime && before.Order == r.Order && before.Number < r.Number
		return earlier && before.State != Signed
	}))
}

// Expired reports whether r's link ran out before r signed or declined.
func (r *Recipient) Expired(now time.Time) bool {
	return r.State == Pending && !r.Expires.IsZero() && !now.Before(r.Expires)
}

// SendWithoutDraft stores e as pending, starts its links' lifetime and invites the first signers.
func (a *Account) SendWithoutDraft(e *Envelope) {
	e.State = Pending
	a.Store(e)
	for _, r := range e.Recipients {
		r.Expires = a.Now().Add(e.Lifetime)
	}
	a.InviteAwaited(e)
}

// InviteAwaited mails an invitation to each recipient whose turn it is and who has not had one.
func (a *Account) InviteAwaited(e *Envelope) {
	for _, r := range e.Recipients {
		if r.Awaited() && r.Mailed.IsZero() && !e.Silent {
			a.MailToSign(r, false)
			a.vendor.Announce(EventInvited, e, r)
		}
	}
}

// AddEnvelope stores a pending envelope with one signer in the first account, and mails
// the signer. It is for tests of a provider that can act on envelopes but can't send one.
func (s *Server) AddEnvelope(email string) (envelopeID, recipientID string) {
	var hooks []webhook
	s.locked(func() {
		e := &Envelope{ID: s.NewUUID(), Lifetime: 14 * Day}
		s.AddFile(e, e.ID, "document.pdf", samplepdf.New())
		signer := s.first.AddRecipient(e, Recipient{Email: email})
		s.first.SendWithoutDraft(e)
		envelopeID, recipientID = e.ID, signer.ID
		hooks = s.takeWebhooks()
	})
	s.deliver(hooks)
	return envelopeID, recipientID
}

// Day is 24 hours.
const Day = 24 * time.Hour

// SignedData returns the PDF with a comment added that stands for the signatures.
func (f File) SignedData() []byte { return append(slices.Clip(f.Data), "% signed at the mock\n"...) }

// MayContain reports whether text may be on the page. The mock does not parse PDFs, so
// it assumes that a compressed file contains any text.
func (f File) MayContain(text string) bool {
	return bytes.Contains(f.Data, []byte(text)) || bytes.Contains(f.Data, []byte("/FlateDecode"))
}

var pageCountPattern = regexp.MustCompile(`/Count (\d+)`)

// LacksPage reports whether the file is known to end before the given page. The mock
// does not parse PDFs, so it assumes that a file with no readable count has every page.
func (f File) LacksPage(page int) bool {
	if page <= 1 {
		return false
	}
	pages := 0
	for _, match := range pageCountPattern.FindAllSubmatch(f.Data, -1) {
		count, _ := strconv.Atoi(string(match[1]))
		pages = max(pages, count)
	}
	return pages > 0 && page > pages
}

// AuditTrail returns a PDF that lists the state of each recipient.
func AuditTrail(e *Envelope) []byte {
	lines := []string{"Audit trail of " + e.ID}
	for _, r := range e.Recipients {
		lines = append(lines, r.Email+": "+r.State)
	}
	return samplepdf.New(lines...)
}

// IsWord reports whether data starts as a .docx or a .doc does.
func IsWord(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0"))
}

// IsPDF reports whether data has a PDF header in its first 1024 bytes.
func IsPDF(data []byte) bool { return bytes.Contains(data[:min(len(data), 1024)], []byte("%PDF-")) }

// EmailPattern matches what the mocks accept as an email address.
var EmailPattern = regexp.MustCompile(`^[^@\s]+@[^@\s]+\.[^@\s]+$`)

// SearchedTexts returns the texts that a search looks in.
func (e *Envelope) SearchedTexts() []string {
	texts := []string{e.ExternalID, e.Title}
	for _, r := range e.Recipients {
		texts = append(texts, r.Email, r.Name)
	}
	return texts
}
