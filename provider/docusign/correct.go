package docusign

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// correction changes a recipient with one request, which also mails the new address. Docusign mails
// for each such request, so only the claim keeps two processes from both making it.
type correction struct {
	signpace.CorrectParams
	call *signpace.Call
	id   string

	envelope  envelope   // as last read
	recipient *recipient // in envelope
}

// CorrectRecipient implements [signpace.RecipientCorrector].
func (p *provider) CorrectRecipient(ctx context.Context, call *signpace.Call, id string, params signpace.CorrectParams) (*signpace.Correction, error) {
	if err := checkPerson("", params.Email, params.Name); err != nil {
		return nil, err
	}
	c := &correction{CorrectParams: params, call: call, id: id}
	if err := once.Apply(ctx, call, once.Change{Settle: p.settle, Requests: 3, Inspect: c.inspect}); err != nil {
		return nil, err
	}
	return &signpace.Correction{Recipient: c.envelope.toRecipient(*c.recipient), OldLinkWorks: params.Email == ""}, nil
}

func (c *correction) newAddress() bool {
	return c.Email != "" && address.Fold(c.Email) != address.Fold(c.recipient.Email)
}

func (c *correction) inspect(ctx context.Context) (once.Step, error) {
	if err := c.readFresh(ctx); err != nil {
		return once.Step{}, err
	}
	c.recipient = c.envelope.Recipients.find(c.RecipientID)
	switch {
	case c.recipient == nil:
		return once.Step{}, &signpace.Error{Kind: signpace.ErrNotFound, Field: "RecipientID", Message: "the envelope has no such recipient"}
	case !c.newAddress() && (c.Name == "" || c.Name == c.recipient.Name):
		return once.Step{}, nil
	}
	return once.Step{Commit: c.change}, c.checkChangeable()
}

// readFresh reads the recipients from their own URL, because a list may still show an address that
// has been corrected. It leaves the envelope's URL to Wait, unless the list does not show the send yet.
func (c *correction) readFresh(ctx context.Context) error {
	reply, err := read(ctx, c.call, c.id)
	c.envelope = reply.Value
	switch {
	case errors.Is(err, signpace.ErrNotFound), err == nil && c.envelope.draft():
		reply, err = readOwnURL(ctx, c.call, c.id)
		c.envelope = reply.Value
		return err
	case err != nil:
		return err
	}
	c.envelope.Recipients = nil
	return c.call.Do(ctx, signpace.Request{Path: envelopePath(c.id) + "/recipients"}, &c.envelope.Recipients)
}

func (c *correction) checkChangeable() error {
	status := c.envelope.statusOf(*c.recipient)
	hasAddress := func(r recipient) bool { return address.Same(r.Email, c.Email) }
	switch {
	case status == signpace.StatusCompleted && !c.envelope.toRecipient(*c.recipient).CC:
		return wire.Invalid("RecipientID", "%s has already signed", c.recipient.Email)
	case c.envelope.status() != signpace.StatusPending:
		return wire.Invalid("id", "the envelope is %s, and only a pending one can be corrected", c.envelope.status())
	case status.Final():
		return wire.Invalid("RecipientID", "the status of %s is %s", c.recipient.Email, status)
	case c.newAddress() && slices.ContainsFunc(c.envelope.Recipients, hasAddress):
		return wire.Invalid("Email", "another recipient of the envelope has that address")
	}
	return nil
}

func (c *correction) change(ctx context.Context) error {
	changed := *c.recipient
	path, data := envelopePath(c.id)+"/recipients", wire.Object{"recipientId": changed.ID}
	emailKey, nameKey := changed.personKeys()
	// Docusign mails whenever the request has an address, even the same one.
	if c.newAddress() {
		if changed.Name == changed.Email { // the address stood in for a name
			changed.Name = c.Email
		}
		changed.Email, data[emailKey] = c.Email, c.Email
		if c.envelope.statusOf(changed) != signpace.StatusQueued {
			path += withResend
			changed.Status, changed.SentAt, changed.OpenedAt = "sent", "", ""
		}
	}
	changed.Name = cmp.Or(c.Name, changed.Name)
	data[nameKey] = changed.Name
	if err := put(ctx, c.call, path, wire.Object{changed.list: []wire.Object{data}}); err != nil {
		return err
	}
	*c.recipient = changed
	return nil
}
