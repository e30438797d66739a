package signpace

import (
	"encoding/json"
	"log/slog"
	"time"
)

// Envelope is a set of files that is out for signature.
type Envelope struct {
	ID        string
	Title     string
	Status    Status
	RawStatus string // the vendor's own word
	// IdempotencyKey is the key that it was sent with. Send always fills it where a
	// key was used; other calls only where the vendor stores it.
	IdempotencyKey string
	Reference      string // as in [SendParams]
	InApp          bool   // as in [SendParams]
	Recipients     Recipients
	Files          []EnvelopeFile
	// The times are zero until the thing has happened, and where the vendor does not tell.
	// Some tell more to [EnvelopeService.GetWithHistory].
	CreatedAt, SentAt, CompletedAt time.Time
	// Problem, unless empty, says why a pending envelope is unlikely ever to complete.
	Problem string
	Deleted bool // the vendor hides it from lists but still answers for it
	// Raw is the vendor's reply, with every field that signpace does not know. It
	// may hold signing links.
	Raw json.RawMessage
}

// LogValue keeps signing links out of logs.
func (e Envelope) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", e.ID), slog.String("status", string(e.Status)))
}

// Envelopes is a slice of envelopes that is safe to log.
type Envelopes []*Envelope

// LogValue keeps signing links out of logs.
func (e Envelopes) LogValue() slog.Value { return logEach(e) }

// EnvelopeFile is one of an envelope's files.
type EnvelopeFile struct {
	ID, Name string
}

// Recipient is a person on an envelope.
type Recipient struct {
	ID          string
	Email, Name string
	Role        string // the vendor's own word
	CC          bool   // gets a copy, and has nothing to sign
	Order       int    // from 1; zero if there is none
	Status      Status
	RawStatus   string
	Mail        MailStatus
	ExpiresAt   time.Time
	// As for an [Envelope]'s times. SentAt and ViewedAt are the first, or at some vendors the last.
	SentAt, ViewedAt, SignedAt time.Time
	DeclineReason              string
	// SigningURL lets whoever holds it sign. Some vendors give it only to Send, and some only
	// to [EnvelopeService.SigningLink].
	SigningURL string
}

// LogValue keeps the signing link out of logs.
func (r Recipient) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", r.ID), slog.String("status", string(r.Status)))
}

// Recipients is a slice of recipients that is safe to log.
type Recipients []Recipient

// LogValue keeps signing links out of logs.
func (r Recipients) LogValue() slog.Value { return logEach(r) }

// Status is the state of an envelope or a recipient, in the same words for every vendor.
type Status string

// The statuses. Later releases may add some.
const (
	StatusDraft     Status = "draft"     // nobody has been invited
	StatusQueued    Status = "queued"    // a recipient whose turn has not come
	StatusPending   Status = "pending"   // waiting for a signature
	StatusViewed    Status = "viewed"    // a recipient who has opened it
	StatusCompleted Status = "completed" // signed, by everyone if it is an envelope
	StatusDeclined  Status = "declined"
	StatusExpired   Status = "expired"
	StatusCancelled Status = "cancelled"
	StatusUnknown   Status = "unknown" // see RawStatus
)

// Final reports whether there is nothing left to wait for.
func (s Status) Final() bool {
	return s == StatusCompleted || s == StatusDeclined || s == StatusExpired || s == StatusCancelled
}

// MailStatus says whether a recipient's invitation has gone out.
type MailStatus string

// The mail statuses. Send gives MailUnknown where the vendor mails in the background.
// A pending recipient who stays MailNotSent was dropped, as over an account's email
// limit: see [EnvelopeService.Resend].
const (
	MailUnknown MailStatus = ""
	MailSent    MailStatus = "sent"
	MailNotSent MailStatus = "not_sent"
	MailBounced MailStatus = "bounced" // see [EnvelopeService.Correct]
	MailNone    MailStatus = "none"    // the recipient signs in your app, and gets no invitation
)
