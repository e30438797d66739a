package dropboxsign

import (
	"context"
	"errors"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// correction runs as a send does. The "draft" is the envelope before the change, and the update
// is the step that mails, so it is repeated only if the envelope is unchanged after the settle time.
type correction struct {
	signpace.CorrectParams
	call *signpace.Call
	id   string
	read requestReply
}

// CorrectRecipient implements [signpace.RecipientCorrector]. The vendor refuses it for an envelope
// that had neither fields nor text tags.
//
// The vendor does not say whether it invites the new address. A reminder on top could be a second
// mail, so none is sent, and the recipient's Mail is MailUnknown. Use Resend if nothing arrives.
func (p *provider) CorrectRecipient(ctx context.Context, call *signpace.Call, id string, params signpace.CorrectParams) (*signpace.Correction, error) {
	if params.RevokeLink {
		return nil, wire.Unsupported("RevokeLink", "Dropbox Sign is not known to end the old link; cancel the envelope and send it again")
	}
	c := &correction{CorrectParams: params, call: call, id: id}
	steps := once.Vendor{Settle: p.settle, Requests: 1, Look: c.look, Get: c.get, Draft: c.draft, Send: c.update}
	if _, err := once.Send(ctx, call, steps); err != nil {
		return nil, err
	}
	r, err := wire.Recipient(c.read.envelope(), c.corrected().ID)
	if params.Email != "" && r.Status == signpace.StatusPending && r.Mail == signpace.MailSent {
		r.Mail = signpace.MailUnknown
	}
	return &signpace.Correction{Recipient: r, OldLinkWorks: true}, err
}

func (c *correction) find(is func(signature) bool) *signature {
	all := c.read.Request.Value.Signatures
	if i := slices.IndexFunc(all, is); i >= 0 {
		return &all[i]
	}
	return nil
}

func (c *correction) old() *signature {
	return c.find(func(s signature) bool { return s.ID == c.RecipientID })
}

// corrected returns the signer once the change is made, or nil. A new address gives the signer a
// new id, so if the old id is gone, the address tells who it is.
func (c *correction) corrected() *signature {
	renamed := c.old() == nil && c.Email != ""
	return c.find(func(s signature) bool {
		return (renamed || s.ID == c.RecipientID) && (c.Email == "" || address.Same(s.Email, c.Email)) && (c.Name == "" || s.Name == c.Name)
	})
}

// look returns nil if the change is still to make.
func (c *correction) look(ctx context.Context, _ string) (*signpace.Envelope, error) {
	env, err := c.get(ctx, c.id)
	if err != nil || env.Status == signpace.StatusDraft {
		return nil, err
	}
	return env, nil
}

func (c *correction) get(ctx context.Context, _ string) (_ *signpace.Envelope, err error) {
	if c.read, err = get(ctx, c.call, c.id); err != nil {
		return nil, refuseDeleted(err)
	}
	if c.corrected() == nil {
		return &signpace.Envelope{ID: c.id, Status: signpace.StatusDraft}, nil
	}
	return &signpace.Envelope{ID: c.id}, nil
}

// draft needs no request.
func (c *correction) draft(context.Context, string) (string, error) { return c.id, nil }

// changes returns the update's body. It leaves out an address that is already right, so that
// a change of name gives the vendor no reason to mail.
func (c *correction) changes() (wire.Object, error) {
	r, err := wire.Recipient(c.read.envelope(), c.RecipientID)
	switch {
	case err != nil:
		return nil, err
	case r.CC:
		return nil, wire.Unsupported("RecipientID", "Dropbox Sign can't change a CC")
	case r.Status.Final():
		return nil, wire.Invalid("RecipientID", "the recipient's status is %s", r.Status)
	}
	body := wire.Object{"signature_id": r.ID}
	wire.Set(body, "name", c.Name)
	if c.Email == "" || address.Same(r.Email, c.Email) {
		return body, checkPending(c.read)
	}
	if c.find(func(s signature) bool { return address.Same(s.Email, c.Email) }) != nil {
		return nil, wire.Invalid("Email", "another signer of the envelope has that address")
	}
	body["email_address"] = c.Email
	if c.Name == "" && r.Name == r.Email { // the wrong address stood in for a missing name
		body["name"] = c.Email
	}
	return body, checkPending(c.read)
}

func (c *correction) update(ctx context.Context, _ string) (*signpace.Envelope, error) {
	body, err := c.changes()
	if err != nil {
		return nil, err
	}
	reply, err := exchange(ctx, c.call, action("update", c.id, body))
	if err == nil {
		c.read = reply
		if c.corrected() != nil {
			return &signpace.Envelope{ID: c.id}, nil
		}
		err = &signpace.Error{OutcomeUnknown: true, Message: "the reply does not show the corrected signer"}
	}
	// The change may be there all the same: from this request, or from an earlier one that ended
	// late and so made the old id invalid.
	if errors.Is(err, signpace.ErrOutcomeUnknown) || errors.Is(err, signpace.ErrInvalidRequest) || errors.Is(err, signpace.ErrNotFound) {
		if env, _ := c.look(ctx, ""); env != nil {
			return env, nil
		}
	}
	return nil, refuseDeleted(err)
}
