package dropboxsign

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/wire"
)

// reminderGap is the least time that the vendor allows between two reminders to one signer.
const reminderGap = time.Hour

// RemindEnvelope implements [signpace.EnvelopeReminder], with a request per signer. It passes over
// those who were reminded in the last hour, so a repeat after a failure mails only the others.
func (p *provider) RemindEnvelope(ctx context.Context, call *signpace.Call, id string) error {
	return p.ResendEnvelope(ctx, call, id, "")
}

// ResendEnvelope implements [signpace.EnvelopeResender]. The mail is a reminder.
func (*provider) ResendEnvelope(ctx context.Context, call *signpace.Call, id, recipientID string) error {
	call.Plan(2) // until the envelope shows how many signers there are
	reply, err := getPending(ctx, call, id)
	if err != nil {
		return err
	}
	due, err := dueForReminder(reply, recipientID)
	if err != nil {
		return err
	}
	call.Plan(len(due))
	mailed := false
	for _, s := range due {
		err = call.Do(ctx, action("remind", id, reply.Request.Value.reminder(s)), nil)
		mailed = mailed || err == nil
		// An invalid request is a signer who has signed or been reminded since the envelope was read.
		if e, failed := errors.AsType[*signpace.Error](err); failed && !errors.Is(e.Kind, signpace.ErrInvalidRequest) {
			e.OutcomeUnknown = e.OutcomeUnknown || mailed // a part has run
			return e
		}
	}
	if mailed {
		return nil
	}
	return err
}

// dueForReminder fails if it finds nobody. An empty recipientID means every signer.
func dueForReminder(reply requestReply, recipientID string) ([]signature, error) {
	env := reply.envelope()
	if env.InApp {
		return nil, wire.Invalid("id", "nobody was mailed, because the envelope is signed in the app")
	}
	if recipientID != "" {
		if _, err := wire.AwaitedRecipient(env, recipientID); err != nil {
			return nil, err
		}
	}
	var due []signature
	whyNot := wire.Invalid("id", "there is nobody to remind")
	for _, s := range reply.Request.Value.Signatures {
		_, notAwaited := wire.AwaitedRecipient(env, s.ID)
		allowed := unix(s.RemindedAt).Add(reminderGap)
		switch {
		case notAwaited != nil, recipientID != "" && s.ID != recipientID:
		case time.Now().Before(allowed):
			whyNot.Message, whyNot.RetryAt = "Dropbox Sign allows one reminder an hour for each signer", allowed
		default:
			due = append(due, s)
		}
	}
	if due == nil {
		return nil, whyNot
	}
	return due, nil
}

// reminder names the signer by address, and by name too if another signer has that address.
func (sr *signatureRequest) reminder(s signature) wire.Object {
	body := wire.Object{"email_address": s.Email}
	if slices.ContainsFunc(sr.Signatures, func(other signature) bool { return other.ID != s.ID && address.Same(other.Email, s.Email) }) {
		body["name"] = s.Name
	}
	return body
}
