package mockserver

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Mail is documented at signpacetest.Mail.
type Mail struct {
	To         string `json:"to"`
	EnvelopeID string `json:"envelopeId"`
	Reminder   bool   `json:"reminder"`
}

// The kinds of a [Message].
const (
	MailInvitation   = "invitation"
	MailReminder     = "reminder"
	MailRemoval      = "removal"
	MailCancellation = "cancellation"
	MailCompletion   = "completion"
)

// Message is documented at signpacetest.Message.
type Message struct {
	Kind       string        `json:"kind"`
	To         string        `json:"to"`
	EnvelopeID string        `json:"envelopeId"`
	Subject    string        `json:"subject"`
	Text       string        `json:"text"`
	Link       string        `json:"link"`
	Files      []MessageFile `json:"files"`
	Bounced    bool          `json:"bounced"`

	recipient *Recipient
}

// MessageFile is documented at signpacetest.MessageFile.
type MessageFile struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// MailToSign mails r an invitation or a reminder.
func (a *Account) MailToSign(r *Recipient, reminder bool) {
	e := r.Envelope
	kind, logged := MailInvitation, EventInvited
	if reminder {
		kind, logged = MailReminder, EventReminded
	}
	variables := strings.NewReplacer("{signer.name}", r.Name, "{signer.email}", r.Email, "{document.name}", e.Title)
	a.post(r, &Message{Kind: kind, Subject: variables.Replace(e.Subject), Text: variables.Replace(e.Message), Link: r.Link(cmp.Or(a.host, "vendor.invalid"))})
	a.LogEvent(logged, e, r)
	if !reminder {
		a.planReminder(r, a.Now())
	}
	if r.Mailed.IsZero() {
		r.Mailed = a.Now()
	}
}

// Notify sends a mail that asks for no signature, unless the envelope sends no mail.
func (a *Account) Notify(r *Recipient, kind, text string) {
	if !r.Envelope.Silent {
		a.post(r, &Message{Kind: kind, Text: text})
	}
}

func (a *Account) post(r *Recipient, m *Message) {
	m.recipient, m.To, m.EnvelopeID = r, r.Email, r.Envelope.ID
	a.outbox = append(a.outbox, m)
	a.allMail = append(a.allMail, m)
}

// Outbox returns every account's invitations and reminders, oldest first.
func (s *Server) Outbox() (mails []Mail) {
	s.locked(func() { mails = requestsToSign(s.allMail) })
	return mails
}

// Outbox returns the account's invitations and reminders, oldest first.
func (a *Account) Outbox() (mails []Mail) {
	a.locked(func() { mails = requestsToSign(a.outbox) })
	return mails
}

func requestsToSign(outbox []*Message) (mails []Mail) {
	for _, m := range outbox {
		if m.Kind == MailInvitation || m.Kind == MailReminder {
			mails = append(mails, Mail{To: m.To, EnvelopeID: m.EnvelopeID, Reminder: m.Kind == MailReminder})
		}
	}
	return mails
}

// Messages returns every account's mail of every kind, oldest first.
func (s *Server) Messages() (messages []Message) {
	s.locked(func() { messages = copyWithFiles(s.allMail) })
	return messages
}

// Messages returns the account's mail of every kind, oldest first.
func (a *Account) Messages() (messages []Message) {
	a.locked(func() { messages = copyWithFiles(a.outbox) })
	return messages
}

// copyWithFiles lists the files only when the outbox is read, so that a bulk job does not store a list per mail.
func copyWithFiles(outbox []*Message) (messages []Message) {
	for _, stored := range outbox {
		m := *stored
		for _, f := range m.recipient.Envelope.Files {
			m.Files = append(m.Files, MessageFile{f.Name, hex.EncodeToString(f.sum[:])})
		}
		messages = append(messages, m)
	}
	return messages
}

// Bounce marks the envelope's latest mail to an address as bounced.
func (s *Server) Bounce(envelopeID, email string) error {
	return s.act(func() error {
		a := s.ownerOf(envelopeID)
		for _, m := range slices.Backward(a.outbox) {
			if m.EnvelopeID != envelopeID || !strings.EqualFold(m.To, email) {
				continue
			}
			if !m.Bounced {
				m.Bounced = true
				a.PublishEvent(EventBounced, m.recipient.Envelope, m.recipient)
			}
			return nil
		}
		return fmt.Errorf("envelope %q has sent no mail to %q", envelopeID, email)
	})
}
