package documenso

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// correction is one call of Correct. The server keeps a changed recipient's link, so a new address
// replaces the recipient; see replace.go. Only a name, or an address that has not been mailed yet,
// is changed in place.
type correction struct {
	signpace.CorrectParams
	call   *signpace.Call
	id     string
	oldID  int
	settle time.Duration

	read    wire.Kept[envelope]
	readAt  time.Time // on the server's clock; the envelope was read no earlier
	history *history  // nil until a step needs it, after each read

	own     ownReplacement
	added   int  // how many replacements this call has tried to add
	renewed bool // this call has given the replacement an expiry

	correctedID  int
	oldLinkWorks bool
}

// CorrectRecipient implements [signpace.RecipientCorrector].
func (p *provider) CorrectRecipient(ctx context.Context, call *signpace.Call, id string, params signpace.CorrectParams) (*signpace.Correction, error) {
	if err := wire.CheckLength("Name", params.Name, maxName); err != nil {
		return nil, err
	}
	c := &correction{CorrectParams: params, call: call, id: id, settle: p.settle}
	c.oldID, _ = strconv.Atoi(params.RecipientID) // no recipient has the id 0
	change := once.Change{Settle: p.settle, Requests: 7, VendorLocks: true, Inspect: c.inspect}
	if params.Email == "" {
		change.Requests = 3
	}
	if err := once.Apply(ctx, call, change); err != nil {
		return nil, err
	}
	r, err := wire.Recipient(toEnvelope(c.read), strconv.Itoa(c.correctedID))
	return &signpace.Correction{Recipient: r, OldLinkWorks: c.oldLinkWorks}, err
}

func (c *correction) inspect(ctx context.Context) (once.Step, error) {
	if err := c.readEnvelope(ctx); err != nil {
		return once.Step{}, err
	}
	step, err := c.nextStep(ctx)
	if errors.Is(err, errStale) {
		return once.Step{WaitUntil: time.Now().Add(time.Second)}, nil
	}
	return step, err
}

func (c *correction) nextStep(ctx context.Context) (once.Step, error) {
	old := c.find(c.oldID)
	switch {
	case old == nil:
		return c.afterHandOver(ctx)
	case c.Email == "":
		c.oldLinkWorks = true
		return c.inPlace(*old)
	}
	rivals, err := c.replacementsOf(ctx, *old)
	switch {
	case err != nil:
		return once.Step{}, err
	case c.RevokeLink || len(rivals) > 0 || c.find(c.own.id) != nil:
	case c.hasNewAddress(*old):
		return c.withRightAddress(ctx, *old)
	case c.awaitsMail(*old):
		return c.inPlace(*old)
	}
	return c.beforeHandOver(ctx, *old, rivals)
}

func (c *correction) readEnvelope(ctx context.Context) (err error) {
	asked := time.Now()
	c.read, err = get(ctx, c.call, c.id)
	c.read.Value.sort()
	c.readAt, c.history = c.call.VendorTime().Add(-time.Since(asked)), nil
	return err
}

func (c *correction) find(id int) *recipient {
	all := c.read.Value.Recipients
	if i := slices.IndexFunc(all, func(r recipient) bool { return r.ID == id }); i >= 0 {
		return &all[i]
	}
	return nil
}

func (c *correction) hasNewAddress(r recipient) bool { return address.Same(r.Email, c.Email) }

// awaitsMail reports whether the server has yet to mail r their link, when their turn comes.
func (c *correction) awaitsMail(r recipient) bool {
	e := &c.read.Value
	return r.Role != "CC" && !e.inApp() && r.SigningStatus == "NOT_SIGNED" && e.turns().queued(r)
}

// withRightAddress handles a recipient who already has the new address. If it was changed in place
// after the invitation had gone to the wrong one, the recipient must still be replaced. That happens
// if their turn came in the middle of the change, and earlier releases changed every address in place.
func (c *correction) withRightAddress(ctx context.Context, old recipient) (once.Step, error) {
	if old.Role == "CC" || c.read.Value.inApp() || c.awaitsMail(old) {
		return c.inPlace(old)
	}
	h, err := c.readHistory(ctx)
	if err != nil {
		return once.Step{}, err
	}
	mailed := h.mailedTo[old.ID]
	wait, inFlight := c.awaitMail(h)
	switch {
	case len(mailed) == 0 && inFlight:
		return wait, nil
	case len(mailed) > 0 && !address.Same(mailed[len(mailed)-1], c.Email):
		return c.beforeHandOver(ctx, old, nil)
	}
	c.oldLinkWorks = slices.ContainsFunc(mailed, func(to string) bool { return !address.Same(to, c.Email) })
	return c.inPlace(old)
}

// awaitMail returns a wait for any mail that the envelope's latest event may have started.
func (c *correction) awaitMail(h *history) (wait once.Step, inFlight bool) {
	return c.awaitServerTime(h.lastEvent.Add(c.settle))
}

// awaitServerTime returns a wait for a time on the server's clock, which replies give in whole seconds.
func (c *correction) awaitServerTime(at time.Time) (wait once.Step, ahead bool) {
	left := at.Sub(c.readAt)
	return once.Step{WaitUntil: time.Now().Add(left + time.Second)}, left > 0
}

// inPlace changes the recipient and mails nobody. The server then shows them as not mailed, which
// is why a correction names whom to invite, and does not distribute the envelope again.
func (c *correction) inPlace(old recipient) (once.Step, error) {
	c.correctedID = old.ID
	data := wire.Object{"id": old.ID}
	if c.Name != "" && c.Name != old.Name {
		data["name"] = c.Name
	}
	var taken error
	if c.Email != "" && !c.hasNewAddress(old) {
		data["email"], taken = c.Email, c.checkAddressFree(nil)
	}
	if len(data) == 1 {
		return once.Step{}, nil
	}
	update := func(ctx context.Context) error {
		_, err := c.writeRecipient(ctx, "recipient/update-many", data)
		return err
	}
	return once.Step{Prepare: update}, cmp.Or(c.checkChangeable(old), taken)
}

// checkChangeable refuses what the server would, and says what to do instead.
func (c *correction) checkChangeable(r recipient) error {
	const instead = "cancel the envelope and send it again"
	e := &c.read.Value
	filled := slices.DeleteFunc(e.fieldsOf(r.ID), func(f field) bool { return !f.Inserted })
	switch {
	case r.Role != "CC" && r.SigningStatus == "SIGNED":
		return wire.Invalid("RecipientID", "%s has already signed; if that is the wrong person, %s", r.Email, instead)
	case r.Role != "CC" && r.SigningStatus != "NOT_SIGNED":
		return wire.Invalid("RecipientID", "%s has already declined", r.Email)
	case e.Status != "PENDING":
		return wire.Invalid("id", "the envelope is %s, and only a pending one can be corrected", toStatus(e.Status))
	case slices.ContainsFunc(filled, func(f field) bool { return f.Type == "EMAIL" }):
		return wire.Invalid("RecipientID", "Documenso fills an EMAIL field when it sends, and can't change a recipient who has a filled field; %s", instead)
	case len(filled) > 0:
		return wire.Invalid("RecipientID", "Documenso can't change a recipient whose fields have values, prefilled ones too; %s", instead)
	}
	return nil
}

// checkAddressFree refuses an address that belongs to anyone but the recipient and their replacements.
func (c *correction) checkAddressFree(replacements []recipient) error {
	for _, r := range c.read.Value.Recipients {
		if c.hasNewAddress(r) && r.ID != c.oldID && r.ID != c.own.id && !hasID(replacements, r.ID) {
			return wire.Invalid("Email", "another recipient of the envelope has that address")
		}
	}
	return nil
}

func hasID(all []recipient, id int) bool {
	return slices.ContainsFunc(all, func(r recipient) bool { return r.ID == id })
}

func (e *envelope) fieldsOf(recipientID int) []field {
	return slices.DeleteFunc(slices.Clone(e.Fields), func(f field) bool { return f.RecipientID != recipientID })
}

// writeRecipient adds or changes one recipient, and returns their id.
func (c *correction) writeRecipient(ctx context.Context, action string, data wire.Object) (int, error) {
	var reply wire.Kept[struct {
		Data []recipient `json:"data"`
	}]
	if err := post(ctx, c.call, action, wire.Object{"envelopeId": c.read.Value.ID, "data": []wire.Object{data}}, &reply); err != nil {
		return 0, err
	}
	written := reply.Value.Data
	if len(written) != 1 || written[0].ID == 0 {
		return 0, &signpace.Error{OutcomeUnknown: true, Message: "the reply does not show the corrected recipient"}
	}
	return written[0].ID, nil
}

// remove deletes recipients, in order. Another call may have deleted some already.
func (c *correction) remove(ctx context.Context, all ...recipient) error {
	for _, r := range all {
		err := post(ctx, c.call, "recipient/delete", wire.Object{"recipientId": r.ID}, nil)
		if err != nil && !errors.Is(err, signpace.ErrNotFound) {
			return err
		}
	}
	return nil
}
