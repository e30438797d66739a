package docusign

import (
	"cmp"
	"context"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// correction changes a recipient with one request, which also mails the new address. It runs as the
// single draft of package once, so that a request in doubt is left to settle and is repeated only if
// the envelope still shows the old address.
type correction struct {
	signpace.CorrectParams
	call *signpace.Call
	id   string

	envelope  envelope   // as last read
	recipient *recipient // in envelope
}

// CorrectRecipient implements [signpace.RecipientCorrector].
func (p *provider) CorrectRecipient(ctx context.Context, call *signpace.Call, id string, params signpace.CorrectParams) (*signpace.Correction, error) {
	if params.RevokeLink {
		return nil, wire.Unsupported("RevokeLink", "Docusign is not known to end the old link; cancel the envelope and send it again")
	}
	if err := checkPerson("", params.Email, params.Name); err != nil {
		return nil, err
	}
	c := &correction{CorrectParams: params, call: call, id: id}
	finish := func(context.Context, string) (*signpace.Envelope, error) { return &signpace.Envelope{ID: id}, nil }
	steps := once.Vendor{Settle: p.settle, Requests: 1, SingleDraft: true, Look: c.look, Get: c.get, Draft: c.change, Send: finish}
	if _, err := once.Send(ctx, call, steps); err != nil {
		return nil, err
	}
	return &signpace.Correction{Recipient: c.envelope.toRecipient(*c.recipient), OldLinkWorks: true}, nil
}

func (c *correction) newAddress() bool {
	return c.Email != "" && address.Fold(c.Email) != address.Fold(c.recipient.Email)
}

// look returns nil if the change is still to make.
func (c *correction) look(ctx context.Context, _ string) (*signpace.Envelope, error) {
	reply, err := read(ctx, c.call, c.id)
	if err != nil {
		return nil, err
	}
	c.envelope = reply.Value
	c.recipient = c.envelope.Recipients.find(c.RecipientID)
	switch {
	case c.recipient == nil:
		return nil, &signpace.Error{Kind: signpace.ErrNotFound, Field: "RecipientID", Message: "the envelope has no such recipient"}
	case c.newAddress(), c.Name != "" && c.Name != c.recipient.Name:
		return nil, nil
	}
	return &signpace.Envelope{ID: c.id}, nil
}

func (c *correction) get(ctx context.Context, _ string) (*signpace.Envelope, error) {
	env, err := c.look(ctx, "")
	if env == nil && err == nil {
		err = &signpace.Error{Kind: signpace.ErrNotFound, Message: "someone else has changed the recipient meanwhile"}
	}
	return env, err
}

func (c *correction) change(ctx context.Context, _ string) (string, error) {
	changed := *c.recipient
	status := c.envelope.statusOf(changed)
	switch {
	case c.envelope.status() != signpace.StatusPending:
		return "", wire.Invalid("id", "the envelope is %s, and only a pending one can be corrected", c.envelope.status())
	case status.Final():
		return "", wire.Invalid("RecipientID", "the recipient has already signed or declined")
	}
	path, data := envelopePath(c.id)+"/recipients", wire.Object{"recipientId": changed.ID}
	// Docusign mails whenever the request has an address, even the same one.
	if c.newAddress() {
		if changed.Name == changed.Email { // the address stood in for a name
			changed.Name = c.Email
		}
		changed.Email, data["email"] = c.Email, c.Email
		if status != signpace.StatusQueued {
			path += withResend
			changed.Status, changed.SentAt, changed.OpenedAt = "sent", "", ""
		}
	}
	changed.Name = cmp.Or(c.Name, changed.Name)
	data["name"] = changed.Name
	if err := put(ctx, c.call, path, wire.Object{changed.list: []wire.Object{data}}); err != nil {
		return "", err
	}
	*c.recipient = changed
	return c.id, nil
}
