package dropboxsign

import (
	"context"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// correction changes a signer with one request, which may also mail the new address.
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
	c := &correction{CorrectParams: params, call: call, id: id}
	if err := once.Apply(ctx, call, once.Change{Settle: p.settle, Requests: 2, Inspect: c.inspect}); err != nil {
		return nil, err
	}
	r, err := wire.Recipient(c.read.envelope(), c.corrected().ID)
	if params.Email != "" && r.Status == signpace.StatusPending && r.Mail == signpace.MailSent {
		r.Mail = signpace.MailUnknown
	}
	return &signpace.Correction{Recipient: r, OldLinkWorks: params.Email == ""}, err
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

func (c *correction) inspect(ctx context.Context) (_ once.Step, err error) {
	c.read, err = get(ctx, c.call, c.id)
	if err != nil {
		return once.Step{}, refuseDeleted(err)
	}
	if c.corrected() != nil {
		return once.Step{}, nil
	}
	body, err := c.changes()
	return once.Step{Commit: func(ctx context.Context) error { return c.update(ctx, body) }}, err
}

// changes returns the update's body. It leaves out an address that is already right, so that
// a change of name gives the vendor no reason to mail.
func (c *correction) changes() (wire.Object, error) {
	r, err := wire.Recipient(c.read.envelope(), c.RecipientID)
	switch {
	case err != nil:
		return nil, err
	case r.CC:
		return nil, wire.Unsupported("RecipientID", "Dropbox Sign can't change a CC")
	case r.Status == signpace.StatusCompleted:
		return nil, wire.Invalid("RecipientID", "%s has already signed", r.Email)
	case r.Status.Final():
		return nil, wire.Invalid("RecipientID", "the status of %s is %s", r.Email, r.Status)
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

func (c *correction) update(ctx context.Context, body wire.Object) error {
	reply, err := exchange(ctx, c.call, action("update", c.id, body))
	if err != nil {
		return refuseDeleted(err)
	}
	c.read = reply
	if c.corrected() == nil {
		return &signpace.Error{OutcomeUnknown: true, Message: "the reply does not show the corrected signer"}
	}
	return nil
}
