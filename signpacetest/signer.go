package signpacetest

import (
	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

// Sign signs as the recipient with the given address, if it is their turn. The envelope
// may be in any account. The webhooks that follow are delivered before it returns.
//
// The signer enters nothing, so Sign fails if they have an access code, or an empty required field that
// your code has labelled: use [Server.SignWith]. For any other required field the mock makes up a value.
func (s *Server) Sign(envelopeID, email string) error { return s.mock.Sign(envelopeID, email) }

// Decline is [Server.Sign] for a refusal.
func (s *Server) Decline(envelopeID, email string) error { return s.mock.Decline(envelopeID, email) }

// DeclineWithReason is [Server.Decline] with the signer's reason. Not every vendor reports it.
func (s *Server) DeclineWithReason(envelopeID, email, reason string) error {
	return s.mock.DeclineWithReason(envelopeID, email, reason)
}

// View opens the link of the recipient with the given address, if it is their turn.
// Only a recipient's first view sends a webhook. A viewer has then done their part, unless
// the vendor has them confirm, which is [Server.Sign].
func (s *Server) View(envelopeID, email string) error { return s.mock.View(envelopeID, email) }

// SignAt opens a signing link and signs. It returns the URL where the signer lands
// afterwards, which is empty if the envelope has none. It fails if the link has expired,
// its recipient was removed, or it is not their turn.
func (s *Server) SignAt(link string) (returnURL string, err error) { return s.mock.SignAt(link) }

// Expire ends a recipient's link now, and sends the webhook for it and for each of the
// envelope's other links that has run out. A link also stops working when its time is
// up, but no webhook says so until Expire is called.
func (s *Server) Expire(envelopeID, email string) error { return s.mock.Expire(envelopeID, email) }

// Bounce marks the envelope's latest mail to the address as bounced in [Server.Messages].
// Replies and webhooks show it only if the vendor reports bounces; see docs/testing.md.
func (s *Server) Bounce(envelopeID, email string) error { return s.mock.Bounce(envelopeID, email) }

// AccessCode is the key in [Server.SignWith]'s values for the code of a recipient who has one.
const AccessCode = mockserver.AccessCodeLabel

// SignWith is [Server.Sign] for a recipient who first fills their fields, by label, in the forms that
// signpace.TemplateField gives. A field that is left out keeps what was prefilled. It fails, and changes
// nothing, where the vendor's signing page would: for an empty required field, a change to a read-only
// one, an unknown label or option, or a missing [AccessCode].
func (s *Server) SignWith(envelopeID, email string, values map[string]string) error {
	return s.mock.SignWith(envelopeID, email, values)
}

// Field is one of an envelope's fields, as the vendor holds it.
type Field struct {
	Email              string // of its owner; empty if it is the sender's
	Label              string
	Type               signpace.FieldType
	Value              string // what was prefilled, until its owner has signed
	Options            []string
	ReadOnly, Required bool
}

// Fields returns an envelope's fields, or nil if there is no such envelope.
func (s *Server) Fields(envelopeID string) []Field {
	var fields []Field
	for _, f := range s.mock.Fields(envelopeID) {
		fields = append(fields, Field{f.Email, f.Label, signpace.FieldType(f.Type), f.Value, f.Options, f.ReadOnly, f.Required})
	}
	return fields
}
