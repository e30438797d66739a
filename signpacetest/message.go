package signpacetest

import "github.com/signpace/signpace/internal/mockserver"

// MessageKind says why a mail was sent.
type MessageKind string

// The kinds of mail. Not every vendor sends the last three.
const (
	MessageInvitation   MessageKind = mockserver.MailInvitation
	MessageReminder     MessageKind = mockserver.MailReminder
	MessageRemoval      MessageKind = mockserver.MailRemoval // the recipient was taken off the envelope
	MessageCancellation MessageKind = mockserver.MailCancellation
	MessageCompletion   MessageKind = mockserver.MailCompletion
)

// Message is one mail of any kind, with its content.
type Message struct {
	Kind       MessageKind
	To         string
	EnvelopeID string
	// Subject and Text are the sender's words in an invitation or a reminder, and Text is the
	// reason in a cancellation. They are empty where the vendor would use its own wording.
	Subject, Text string
	Link          string        // for [Server.SignAt], in an invitation or a reminder
	Files         []MessageFile // the envelope's files
	Bounced       bool
}

// MessageFile identifies a file that a mail is about.
type MessageFile struct {
	Name   string
	SHA256 string // of the uploaded content, in hex
}

// Messages returns the mail of every kind that went out from any account, oldest first.
func (s *Server) Messages() []Message { return publicMessages(s.mock.Messages()) }

// Messages returns the mail of every kind that went out from this account, oldest first.
func (a *Account) Messages() []Message { return publicMessages(a.mock.Messages()) }

func publicMessages(outbox []mockserver.Message) []Message {
	var messages []Message
	for _, m := range outbox {
		message := Message{
			Kind: MessageKind(m.Kind), To: m.To, EnvelopeID: m.EnvelopeID,
			Subject: m.Subject, Text: m.Text, Link: m.Link, Bounced: m.Bounced,
		}
		for _, f := range m.Files {
			message.Files = append(message.Files, MessageFile(f))
		}
		messages = append(messages, message)
	}
	return messages
}
