package documenso

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// correction runs as a send does, since only its last step mails: the "draft" is the envelope with the
// recipient changed and not yet invited. Each step works from the envelope as last read, so a
// repeat goes on where the last call stopped.
type correction struct {
	signpace.CorrectParams
	call *signpace.Call
	id   string

	read        wire.Kept[envelope]
	sameAddress bool // the address was right and has been invited, so only the name changes
}

// CorrectRecipient implements [signpace.RecipientCorrector]. The server keeps a changed
// recipient's token, so only replacing the recipient ends the old link.
func (p *provider) CorrectRecipient(ctx context.Context, call *signpace.Call, id string, params signpace.CorrectParams) (*signpace.Correction, error) {
	if err := checkLength("Name", params.Name, maxName); err != nil {
		return nil, err
	}
	c := &correction{CorrectParams: params, call: call, id: id}
	steps := once.Vendor{Settle: p.settle, Requests: 2, SingleDraft: true, Look: c.look, Get: c.get, Draft: c.change, Send: c.finish}
	if params.RevokeLink {
		steps.Requests = 4
	}
	if _, err := once.Send(ctx, call, steps); err != nil {
		return nil, err
	}
	r, err := wire.Recipient(toEnvelope(c.read), strconv.Itoa(c.corrected().ID))
	return &signpace.Correction{Recipient: r, OldLinkWorks: c.old() != nil}, err
}

func (c *correction) find(is func(recipient) bool) *recipient {
	if i := slices.IndexFunc(c.read.Value.Recipients, is); i >= 0 {
		return &c.read.Value.Recipients[i]
	}
	return nil
}

func (c *correction) old() *recipient {
	return c.find(func(r recipient) bool { return strconv.Itoa(r.ID) == c.RecipientID })
}

// corrected returns the recipient who has the new address and name, or nil.
func (c *correction) corrected() *recipient {
	return c.find(c.matches)
}

func (c *correction) matches(r recipient) bool {
	oldID, err := strconv.Atoi(c.RecipientID)
	candidate := r.ID == oldID
	if c.RevokeLink {
		candidate = r.ID > oldID // ids rise
	}
	return err == nil && candidate && (c.Email == "" || address.Fold(r.Email) == address.Fold(c.Email)) && (c.Name == "" || r.Name == c.Name)
}

// look returns nil if the change is still to make, and a draft if it is made and later steps are missing.
func (c *correction) look(ctx context.Context, _ string) (_ *signpace.Envelope, err error) {
	if c.read, err = get(ctx, c.call, c.id); err != nil {
		return nil, err
	}
	if c.corrected() == nil {
		return nil, nil
	}
	if c.needsHandOver() {
		if err := c.checkChangeable(c.old()); err != nil {
			return nil, err
		}
	}
	if !c.RevokeLink && c.needsInvitation() {
		if c.sameAddress, err = c.lastInvited(ctx); err != nil {
			return nil, err
		}
	}
	if c.needsHandOver() || c.needsInvitation() {
		return &signpace.Envelope{ID: c.id, Status: signpace.StatusDraft}, nil
	}
	return &signpace.Envelope{ID: c.id}, nil
}

// lastInvited reports whether the recipient's latest invitation went to the new address. A change of
// name also marks a recipient as not sent, so only the audit log can tell.
func (c *correction) lastInvited(ctx context.Context) (bool, error) {
	entries, err := readAuditLog(ctx, c.call, c.read.Value.ID)
	for _, entry := range slices.Backward(entries) {
		if entry.asksToSign() && entry.Data.RecipientID == c.corrected().ID {
			return address.Fold(entry.Data.RecipientEmail) == address.Fold(c.Email), nil
		}
	}
	return false, err
}

func (c *correction) get(ctx context.Context, _ string) (*signpace.Envelope, error) {
	env, err := c.look(ctx, "")
	if env == nil && err == nil {
		err = &signpace.Error{Kind: signpace.ErrNotFound, Message: "someone else has changed the recipient meanwhile"}
	}
	return env, err
}

func (c *correction) needsHandOver() bool { return c.RevokeLink && c.old() != nil }

func (c *correction) needsInvitation() bool {
	e, r := &c.read.Value, *c.corrected()
	return c.Email != "" && !c.sameAddress && e.Status == "PENDING" && r.SigningStatus == "NOT_SIGNED" &&
		e.mailOf(r) == signpace.MailNotSent && !e.turns().queued(r)
}

func (c *correction) change(ctx context.Context, _ string) (string, error) {
	old := c.old()
	if err := c.checkChangeable(old); err != nil {
		return "", err
	}
	if c.RevokeLink {
		return c.id, c.addReplacement(ctx, *old)
	}
	c.sameAddress = old.SendStatus == "SENT" && address.Fold(old.Email) == address.Fold(c.Email)
	data := wire.Object{"id": old.ID}
	wire.Set(data, "email", c.Email)
	wire.Set(data, "name", c.Name)
	changed, err := c.write(ctx, "recipient/update-many", data)
	if err == nil {
		*old = changed
	}
	return c.id, err
}

func (c *correction) checkChangeable(r *recipient) error {
	e := &c.read.Value
	switch {
	case r == nil:
		return &signpace.Error{Kind: signpace.ErrNotFound, Field: "RecipientID", Message: "the envelope has no such recipient"}
	case e.Status != "PENDING":
		return wire.Invalid("id", "the envelope is %s, and only a pending one can be corrected", toStatus(e.Status))
	case r.Role != "CC" && r.SigningStatus != "NOT_SIGNED":
		return wire.Invalid("RecipientID", "the recipient has already signed or declined")
	case slices.ContainsFunc(e.Fields, func(f field) bool { return f.RecipientID == r.ID && f.Inserted }):
		return wire.Invalid("RecipientID", "Documenso can't change a recipient whose fields have values, prefilled ones too; cancel the envelope and send it again")
	case c.RevokeLink && e.Meta.SigningOrder == sequential && r.Role != "CC" && r.SigningOrder == 0:
		return wire.Invalid("RevokeLink", "the recipients sign in turn and have no numbers, so a new one would lose their place")
	}
	if other := c.corrected(); other != nil && !c.mayReplace(*other, *r) {
		return wire.Invalid("Email", "another recipient of the envelope has that address")
	}
	return nil
}

// mayReplace reports whether an earlier call can have added other in place of old. If so, it has old's
// role and place, has not been invited, and has either no fields or copies of old's.
func (c *correction) mayReplace(other, old recipient) bool {
	e := &c.read.Value
	has, want := copyFields(e, other.ID, other.ID), copyFields(e, old.ID, other.ID)
	foreign := func(f wire.Object) bool {
		return !slices.ContainsFunc(want, func(w wire.Object) bool {
			return w["type"] == f["type"] && w["page"] == f["page"] && w["positionX"] == f["positionX"] && w["positionY"] == f["positionY"]
		})
	}
	invited := other.Role != "CC" && (other.SendStatus == "SENT" || other.SigningStatus != "NOT_SIGNED")
	return other.Role == old.Role && other.SigningOrder == old.SigningOrder && !invited && !slices.ContainsFunc(has, foreign)
}

// addReplacement adds the new recipient beside the old one.
func (c *correction) addReplacement(ctx context.Context, old recipient) error {
	data := wire.Object{"email": c.Email, "name": cmp.Or(c.Name, old.Name), "role": old.Role}
	wire.Set(data, "signingOrder", old.SigningOrder)
	if auth := old.AuthOptions; len(auth.AccessAuth)+len(auth.ActionAuth) > 0 {
		data["accessAuth"], data["actionAuth"] = auth.AccessAuth, auth.ActionAuth
	}
	added, err := c.write(ctx, "recipient/create-many", data)
	if err == nil {
		c.read.Value.Recipients = append(c.read.Value.Recipients, added)
	}
	return err
}

// handOver gives the replacement copies of the old recipient's fields, and then removes the old one.
func (c *correction) handOver(ctx context.Context, old recipient) error {
	e := &c.read.Value
	// The server adds the fields all or none.
	if owner := c.corrected().ID; len(copyFields(e, owner, owner)) == 0 {
		if fields := copyFields(e, old.ID, owner); len(fields) > 0 {
			if err := post(ctx, c.call, "field/create-many", wire.Object{"envelopeId": e.ID, "data": fields}, nil); err != nil {
				return err
			}
		}
	}
	if err := post(ctx, c.call, "recipient/delete", wire.Object{"recipientId": old.ID}, nil); err != nil && !errors.Is(err, signpace.ErrNotFound) {
		return err
	}
	e.Recipients = slices.DeleteFunc(e.Recipients, func(r recipient) bool { return r.ID == old.ID })
	return nil
}

func copyFields(e *envelope, from, to int) []wire.Object {
	var copies []wire.Object
	for _, f := range e.Fields {
		if f.RecipientID != from {
			continue
		}
		o := wire.Object{"recipientId": to, "type": f.Type, "envelopeItemId": f.ItemID, "page": f.Page, "positionX": f.X, "positionY": f.Y, "width": f.Width, "height": f.Height}
		if len(f.Meta.Raw) > 0 && string(f.Meta.Raw) != "null" {
			o["fieldMeta"] = f.Meta.Raw
		}
		copies = append(copies, o)
	}
	return copies
}

// write adds or changes one recipient, and returns them as the server has them.
func (c *correction) write(ctx context.Context, action string, data wire.Object) (recipient, error) {
	var reply wire.Kept[struct {
		Data []recipient `json:"data"`
	}]
	if err := post(ctx, c.call, action, wire.Object{"envelopeId": c.read.Value.ID, "data": []wire.Object{data}}, &reply); err != nil {
		return recipient{}, err
	}
	written := reply.Value.Data
	if len(written) != 1 || !c.matches(written[0]) {
		return recipient{}, &signpace.Error{OutcomeUnknown: true, Message: "the reply does not show the corrected recipient"}
	}
	return written[0], nil
}

// finish completes a replacement and distributes the envelope again, which mails only those who are
// marked as not sent.
func (c *correction) finish(ctx context.Context, _ string) (*signpace.Envelope, error) {
	if c.needsHandOver() {
		if err := c.handOver(ctx, *c.old()); err != nil {
			return nil, err
		}
	}
	if c.needsInvitation() {
		if err := post(ctx, c.call, "distribute", target{c.read.Value.ID}, nil); err != nil {
			return nil, err
		}
		c.corrected().SendStatus = "" // the server mails in the background
	}
	return &signpace.Envelope{ID: c.id}, nil
}
