package documenso

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// A recipient is replaced in three steps: add the replacement, hand over (copy the fields and
// delete the old recipient), and invite.
//
// The replacement is the lock, as a draft is for a send. Only the call that added it may hand over
// to it or invite it, only within its lease, and only after a read has shown no other live
// replacement. Each call adds before it reads, so of two calls the later sees the other's. A
// replacement that can no longer be invited is dead, and the next call replaces it in turn.

// mostReplacements bounds how many one call adds, if each lease runs out before it is used.
const mostReplacements = 3

// ownReplacement is the one that this call has added.
type ownReplacement struct {
	id        int
	leaseEnd  time.Time
	hasFields bool // the hand-over has got as far as deleting the old recipient
}

// lease is that of a replacement that was added after the given number of others. It doubles with
// each, so that a call whose requests are spaced widely gets through in the end. It has a floor
// because the steps take five round trips, however short the settle time is.
//
// Every call counts from the audit log. The call that adds a replacement can only count too few, so
// it never relies on a longer lease than the others allow for.
func (c *correction) lease(earlier int) time.Duration {
	return max(2*c.settle, 5*time.Second) << min(earlier, mostDoublings)
}

// mostDoublings bounds how long the replacement of a killed process can hold up a correction.
const mostDoublings = 5

// replacementsOf returns the recipients that other calls have added to take old's place. It includes
// those for another address, so that two corrections of one recipient can't both succeed.
func (c *correction) replacementsOf(ctx context.Context, old recipient) ([]recipient, error) {
	var found []recipient
	for _, r := range c.read.Value.Recipients {
		if r.ID == c.own.id || !c.looksLikeCopy(r, old) {
			continue
		}
		// Other roles need no fields, so nothing tells such a copy from someone that the sender added.
		if !c.hasNewAddress(r) && (r.Role != "SIGNER" || r.SendStatus == "SENT") {
			continue
		}
		h, err := c.readHistory(ctx)
		if err != nil {
			return nil, err
		}
		if h.spare[r.ID] && (c.hasNewAddress(r) || !h.mayHaveReplaced[r.ID]) {
			found = append(found, r)
		}
	}
	return found, nil
}

// looksLikeCopy reports whether r is newer than old, has old's role and place, and has no field that old lacks.
func (c *correction) looksLikeCopy(r, old recipient) bool {
	e := &c.read.Value
	originals := e.fieldsOf(old.ID)
	foreign := func(f field) bool {
		return !slices.ContainsFunc(originals, func(o field) bool {
			return o.Type == f.Type && o.ItemID == f.ItemID && o.Page == f.Page && o.X == f.X && o.Y == f.Y
		})
	}
	return r.ID > old.ID && r.Role == old.Role && r.SigningOrder == old.SigningOrder && !slices.ContainsFunc(e.fieldsOf(r.ID), foreign)
}

// beforeHandOver returns the next step while the old recipient is on the envelope.
func (c *correction) beforeHandOver(ctx context.Context, old recipient, rivals []recipient) (once.Step, error) {
	if refusal := c.checkChangeable(old); refusal != nil {
		// Nobody can delete old now, so no replacement can be finished, not even a live one.
		unused := slices.DeleteFunc(c.withOwn(rivals), func(r recipient) bool { return r.SigningStatus != "NOT_SIGNED" })
		return c.undo(unused, refusal)
	}
	if err := cmp.Or(c.checkAddressFree(rivals), c.checkPlace(old, c.withOwn(rivals))); err != nil {
		return c.undo(c.withOwn(nil), err)
	}
	if len(c.withOwn(rivals)) == 0 && c.awaitsMail(old) && old.ExpiresAt != "" && !c.canDistribute() {
		return c.awaitSignerInTurn(ctx)
	}
	return c.contend(ctx, old, rivals)
}

func (c *correction) withOwn(others []recipient) []recipient {
	all := slices.Clone(others)
	if own := c.find(c.own.id); own != nil {
		all = append(all, *own)
	}
	return all
}

// undo removes the replacements of a correction that has been refused, and then fails with refusal.
func (c *correction) undo(unused []recipient, refusal error) (once.Step, error) {
	if len(unused) == 0 || c.read.Value.Status != "PENDING" {
		return once.Step{}, refusal
	}
	return once.Step{Undoes: true, Prepare: func(ctx context.Context) error { return c.remove(ctx, unused...) }}, nil
}

// checkPlace refuses a replacement that would sign later than old. Recipients with no number sign in
// the order in which they were added.
func (c *correction) checkPlace(old recipient, replacements []recipient) error {
	e := &c.read.Value
	overtakes := func(r recipient) bool {
		return r.Role != "CC" && r.SigningOrder == 0 && r.ID > old.ID && !hasID(replacements, r.ID)
	}
	if e.Meta.SigningOrder == sequential && old.Role != "CC" && old.SigningOrder == 0 && slices.ContainsFunc(e.Recipients, overtakes) {
		return wire.Invalid("RecipientID", "the recipients sign in turn and have no numbers, so a new one would lose their place; cancel the envelope and send it again")
	}
	return nil
}

// afterHandOver returns the next step once the old recipient is gone.
func (c *correction) afterHandOver(ctx context.Context) (once.Step, error) {
	e := &c.read.Value
	heirs := slices.DeleteFunc(slices.Clone(e.Recipients), func(r recipient) bool {
		return c.Email == "" || r.ID <= c.oldID || !c.hasNewAddress(r)
	})
	h := &history{}
	if onlyOwn := len(heirs) == 1 && heirs[0].ID == c.own.id && c.own.hasFields; len(heirs) > 0 && !onlyOwn {
		var err error
		h, err = c.readHistory(ctx)
		if err != nil {
			return once.Step{}, err
		}
		tookOver := slices.ContainsFunc(h.heirs[c.oldID], func(email string) bool { return address.Same(email, c.Email) })
		heirs = slices.DeleteFunc(heirs, func(r recipient) bool { return !tookOver || h.addedAt[r.ID].IsZero() })
	}
	complete := slices.IndexFunc(heirs, func(r recipient) bool { return r.Role != "SIGNER" || len(e.fieldsOf(r.ID)) > 0 })
	if complete < 0 {
		return c.undo(c.withOwn(nil), &signpace.Error{Kind: signpace.ErrNotFound, Field: "RecipientID", Message: "the envelope has no such recipient"})
	}
	heir := heirs[complete]

	// A later change of name marks a recipient as not sent, so the history counts too.
	invited := func(r recipient) bool {
		return r.Role != "CC" && (r.SendStatus == "SENT" || r.SigningStatus != "NOT_SIGNED" || len(h.mailedTo[r.ID]) > 0)
	}
	if i := slices.IndexFunc(heirs, invited); i >= 0 {
		heir = heirs[i]
	} else if heir.Role != "CC" && !e.inApp() && !c.awaitsMail(heir) {
		if e.Status != "PENDING" {
			return once.Step{}, c.checkChangeable(heir)
		}
		return c.contend(ctx, heir, slices.DeleteFunc(heirs, func(r recipient) bool { return r.ID == c.own.id }))
	}
	return c.finish(heir, slices.DeleteFunc(heirs, func(r recipient) bool { return r.ID == heir.ID || invited(r) })), nil
}

// contend returns the next step towards a replacement of this call's own that is the only live one.
// source is the recipient who holds the fields, and rivals are the replacements of other calls.
func (c *correction) contend(ctx context.Context, source recipient, rivals []recipient) (once.Step, error) {
	own := c.find(c.own.id)
	if own != nil && time.Now().After(c.own.leaseEnd) {
		rivals, own = append(rivals, *own), nil
		c.own = ownReplacement{}
	}
	for _, rival := range rivals {
		h, err := c.readHistory(ctx)
		if err != nil {
			return once.Step{}, err
		}
		// After the lease, a request to invite gets the settle time to arrive, and its mail as much again.
		wait, live := c.awaitServerTime(h.addedAt[rival.ID].Add(c.lease(h.addedBefore(rival.ID)) + 2*c.settle))
		switch {
		case !live:
		case own != nil && rival.ID < own.ID:
			return once.Step{Prepare: func(ctx context.Context) error { return c.remove(ctx, *own) }}, nil
		default:
			return wait, nil
		}
	}
	switch {
	case own == nil && c.added == mostReplacements:
		return once.Step{}, &signpace.Error{
			RetryAt: time.Now().Add(c.settle), Message: "the correction's requests could not be made close enough together; nobody was invited",
		}
	case own == nil:
		return once.Step{Prepare: func(ctx context.Context) error { return c.add(ctx, source) }}, nil
	case source.ID == own.ID && len(rivals) == 0:
		return once.Step{LeaseEnd: c.own.leaseEnd, Commit: func(ctx context.Context) error { return c.invite(ctx, own) }}, nil
	}
	return once.Step{LeaseEnd: c.own.leaseEnd, Prepare: func(ctx context.Context) error { return c.handOver(ctx, *own, source, rivals) }}, nil
}

// add puts this call's replacement beside source.
func (c *correction) add(ctx context.Context, source recipient) error {
	data := wire.Object{"email": c.Email, "name": cmp.Or(c.Name, source.Name), "role": source.Role}
	wire.Set(data, "signingOrder", source.SigningOrder)
	if auth := source.AuthOptions; len(auth.AccessAuth)+len(auth.ActionAuth) > 0 {
		data["accessAuth"], data["actionAuth"] = auth.AccessAuth, auth.ActionAuth
	}
	var left time.Time
	undo := c.call.BeforeWrite(func(context.Context) error {
		left = time.Now()
		return nil
	})
	defer undo()
	id, err := c.writeRecipient(ctx, "recipient/create-many", data)
	if err == nil {
		earlier := c.added
		if c.history != nil {
			earlier = c.history.addedBefore(id)
		}
		c.own = ownReplacement{id: id, leaseEnd: left.Add(c.lease(earlier))}
		c.added++
	}
	return err
}

// handOver gives own copies of source's fields, and removes the dead replacements. It removes source
// last, so that a call which stops halfway always leaves someone who holds the fields.
func (c *correction) handOver(ctx context.Context, own, source recipient, dead []recipient) error {
	gone := slices.DeleteFunc(dead, func(r recipient) bool { return r.ID == source.ID })
	if source.ID == own.ID {
		return c.remove(ctx, gone...)
	}
	if err := c.copyFields(ctx, source, own); err != nil {
		return err
	}
	c.own.hasFields = true
	return c.remove(ctx, append(gone, source)...)
}

func (c *correction) copyFields(ctx context.Context, from, to recipient) error {
	e := &c.read.Value
	var copies []wire.Object
	for _, f := range e.fieldsOf(from.ID) {
		o := wire.Object{"recipientId": to.ID, "type": f.Type, "envelopeItemId": f.ItemID, "page": f.Page, "positionX": f.X, "positionY": f.Y, "width": f.Width, "height": f.Height}
		if len(f.Meta.Raw) > 0 && string(f.Meta.Raw) != "null" {
			o["fieldMeta"] = f.Meta.Raw
		}
		copies = append(copies, o)
	}
	if len(copies) == 0 || len(e.fieldsOf(to.ID)) > 0 { // the server adds all of them or none
		return nil
	}
	err := post(ctx, c.call, "field/create-many", wire.Object{"envelopeId": e.ID, "data": copies}, nil)
	if errors.Is(err, signpace.ErrInvalidRequest) {
		_ = c.remove(ctx, to) // it would keep the envelope from completing; the refusal is the error to report
	}
	return err
}

// invite names the one recipient to mail. Distribute would also mail everyone else who shows as not
// sent, which includes those whose invitation is in flight and those whose name was changed.
func (c *correction) invite(ctx context.Context, r *recipient) error {
	c.correctedID = r.ID
	err := c.redistribute(ctx, *r)
	switch {
	case err == nil:
		r.SendStatus = "SENT" // the server mails before it answers
	case errors.Is(err, signpace.ErrOutcomeUnknown):
		c.own = ownReplacement{} // the mail may still be on its way, so wait for r as for another call's
	}
	return err
}

func (c *correction) redistribute(ctx context.Context, r recipient) error {
	return post(ctx, c.call, "redistribute", wire.Object{"envelopeId": c.read.Value.ID, "recipients": []int{r.ID}}, nil)
}

// finish returns what is left to do for a replacement that needs no invitation now: removing the
// spare ones, and giving it an expiry, which a new recipient lacks.
func (c *correction) finish(heir recipient, spare []recipient) once.Step {
	e := &c.read.Value
	c.correctedID = heir.ID
	othersExpire := slices.ContainsFunc(e.Recipients, func(r recipient) bool { return r.ExpiresAt != "" })
	var renew func(context.Context) error
	switch {
	case e.Status != "PENDING":
		return once.Step{}
	case len(spare) > 0:
		return once.Step{Prepare: func(ctx context.Context) error { return c.remove(ctx, spare...) }}
	case c.renewed || heir.ExpiresAt != "" || heir.SigningStatus != "NOT_SIGNED":
		return once.Step{}
	case e.inApp():
		renew = func(ctx context.Context) error { return c.redistribute(ctx, heir) }
	case othersExpire && c.canDistribute(): // redistribute would mail someone whose turn has not come
		renew = func(ctx context.Context) error { return post(ctx, c.call, "distribute", target{e.ID}, nil) }
	default:
		return once.Step{}
	}
	return once.Step{Prepare: func(ctx context.Context) error {
		err := renew(ctx)
		c.renewed = err == nil
		return err
	}}
}

// canDistribute reports whether distribute would mail nobody. In sequence, it mails only the signer
// whose turn it is, unless they show as sent.
func (c *correction) canDistribute() bool {
	t := c.read.Value.turns()
	return t.order == sequential && t.next.SendStatus == "SENT"
}

// awaitSignerInTurn waits until distribute can give a queued replacement its expiry, or refuses.
func (c *correction) awaitSignerInTurn(ctx context.Context) (once.Step, error) {
	h, err := c.readHistory(ctx)
	if err != nil {
		return once.Step{}, err
	}
	if wait, inFlight := c.awaitMail(h); inFlight {
		return wait, nil
	}
	return once.Step{}, wire.Invalid("RevokeLink",
		"a new link could not be given an expiry without mailing %s again; the old link has not been mailed, so correct without RevokeLink", c.read.Value.turns().next.Email)
}
