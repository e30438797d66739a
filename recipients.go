package signpace

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/signpace/signpace/internal/once/fingerprint"
	"github.com/signpace/signpace/internal/text/address"
)

// SigningLink lets whoever holds it sign as one recipient.
type SigningLink struct {
	URL       string
	ExpiresAt time.Time // zero if it is not known
	SingleUse bool      // it opens once
}

// LogValue keeps the link out of logs.
func (l SigningLink) LogValue() slog.Value {
	return slog.GroupValue(slog.Time("expires_at", l.ExpiresAt))
}

// SigningLink returns the link of a recipient whose turn it is, and mails nobody. Ask for it when the
// signer clicks, and don't store it: at some vendors it lasts minutes and opens once. The vendor
// does not check who follows it, so your app must.
//
// Some vendors give it only for an envelope that was sent with [SendParams.InApp].
func (s *EnvelopeService) SigningLink(ctx context.Context, id, recipientID string, opts ...CallOption) (link *SigningLink, err error) {
	err = operate(ctx, s.client, "Envelopes.SigningLink", []string{id, recipientID}, opts, func(ctx context.Context, op SigningLinkGetter, call *Call) (err error) {
		link, err = op.GetSigningLink(ctx, call, id, recipientID)
		return err
	})
	return link, err
}

// CorrectParams describe a change to one recipient.
type CorrectParams struct {
	RecipientID string
	// An empty Email or Name stays as it is. Only a call with an Email invites anyone.
	Email, Name string
	// RevokeLink refuses the correction unless the vendor is certain to end the recipient's old link.
	// Without it a new Email ends that link too, but some vendors don't promise so.
	RevokeLink bool
}

// Correction is the result of [EnvelopeService.Correct].
type Correction struct {
	Recipient Recipient // as corrected; the ID may be new
	// OldLinkWorks says that whoever got the first invitation can still sign, as after a change of
	// name alone.
	OldLinkWorks bool
}

// LogValue keeps the signing link out of logs.
func (c Correction) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("recipient", c.Recipient), slog.Bool("old_link_works", c.OldLinkWorks))
}

// Correct changes the address or the name of a recipient who has not signed a pending envelope.
// The link that went to the old address stops working, and the new address is invited once, when
// its turn has come. The vendor may give the recipient a new ID, and mail the old address a notice.
//
// It is safe to repeat the call with the same parameters, also after [ErrOutcomeUnknown], and it
// needs no idempotency key. At some vendors, processes that may make the same correction need a [Store].
func (s *EnvelopeService) Correct(ctx context.Context, id string, params CorrectParams, opts ...CallOption) (done *Correction, err error) {
	err = operate(ctx, s.client, "Envelopes.Correct", []string{id, params.RecipientID}, opts, func(ctx context.Context, op RecipientCorrector, call *Call) error {
		if err := params.prepare(); err != nil {
			return err
		}
		if params.RevokeLink && !s.client.profile.Offers.RevokeLink {
			message := s.client.profile.Name + " does not promise to end the old link; leave RevokeLink out, or cancel the envelope and send it again"
			return &Error{Kind: errors.ErrUnsupported, Field: "RevokeLink", Message: message}
		}
		what := fingerprint.Content{"envelope": id, "recipient": params.RecipientID, "email": address.Fold(params.Email), "name": params.Name, "revoke": strconv.FormatBool(params.RevokeLink)}
		// One claim for each envelope, whatever key was given, makes its corrections go one after another.
		call.key, call.keyGiven = "correct-"+fingerprint.Content{"envelope": id}.Sum(), true
		call.keyClaimed = true
		return call.exclusively(ctx, what, func(ctx context.Context) (err error) {
			done, err = op.CorrectRecipient(ctx, call, id, params)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return done, nil
}

func (p *CorrectParams) prepare() error {
	switch {
	case p.Email != "":
		if err := prepareAddress(&p.Email, "Email"); err != nil {
			return err
		}
	case p.RevokeLink:
		return invalid("Email", "RevokeLink needs the new address")
	case p.Name == "":
		return invalid("Email", "give a new Email, a new Name or both")
	}
	return checkText("Name", p.Name)
}
