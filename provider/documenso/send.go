package documenso

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// The server's limits. The number of files goes by the plan, so only it can check that.
const (
	maxTitle   = 255
	maxName    = 255
	maxSubject = 254
	maxMessage = 5000

	maxReminderDays = 30 // it sends no reminder later than this after the invitation
)

func (p *provider) SendEnvelope(ctx context.Context, call *signpace.Call, params signpace.SendParams) (*signpace.Envelope, error) {
	payload, err := createPayload("DOCUMENT", params)
	if err != nil {
		return nil, err
	}
	sender := p.newSender(call, params.Invitation())
	sender.meta = meta{SigningOrder: parallel}.with(payload["meta"])
	sender.create = func(ctx context.Context, externalID string) (string, error) {
		draft, err := createDraft(ctx, call, "create", payload, externalID, params.Files)
		return draft.ID, err
	}
	requests := 2 // create and distribute
	sender.complete = func(context.Context, string) error { return nil }
	if p.mustReadDraft(call, params) {
		requests++
		sender.complete = p.completer(call, params)
	}
	env, err := sender.send(ctx, requests)
	if err != nil {
		return nil, err
	}
	env.Title = cmp.Or(env.Title, params.Title, params.Files[0].Name)
	return env, nil
}

func (p *provider) newSender(call *signpace.Call, in signpace.Invitation) *onceSender {
	folder, _ := in.Extra["folderId"].(string)
	return &onceSender{call: call, settle: p.settle, leases: &p.leases, folder: folder, reference: in.Reference}
}

// with returns m as the settings in a request change it.
func (m meta) with(settings any) meta {
	given, _ := settings.(wire.Object)
	order, _ := given["signingOrder"].(string)
	method, _ := given["distributionMethod"].(string)
	return meta{SigningOrder: cmp.Or(order, m.SigningOrder), DistributionMethod: cmp.Or(method, m.DistributionMethod)}
}

// checkExtra protects the fields by which a send is found again.
func checkExtra(extra wire.Object, reserved ...string) error {
	if folder, given := extra["folderId"]; given {
		if _, plain := folder.(string); !plain {
			return wire.Invalid("Extra", "folderId must be a plain string, not a %T", folder)
		}
	}
	return wire.Reserved("Extra", extra, append(reserved, "externalId", "recipients")...)
}

// createPayload describes a new envelope. kind is DOCUMENT or TEMPLATE.
func createPayload(kind string, p signpace.SendParams) (wire.Object, error) {
	in := p.Invitation()
	in.Title = cmp.Or(in.Title, p.Files[0].Name)
	meta, err := settingsOf(in)
	err = cmp.Or(err, checkExtra(p.Extra, "type"))
	if err != nil {
		return nil, err
	}
	if p.RemindEveryDays != 0 {
		meta["reminderSettings"] = reminderSettings(p.RemindEveryDays)
	}
	var recipients []wire.Object
	for i, s := range p.Signers {
		field := fmt.Sprintf("Signers[%d]", i)
		r := wire.Object{"email": s.Email, "name": s.Name, "role": roleOf(s)}
		reserved := []string{"email", "fields"}
		if s.Role != signpace.RoleSigner {
			reserved = append(reserved, "role")
		}
		if s.Protection.SecondFactor {
			r["accessAuth"] = []string{mailedCode}
			reserved = append(reserved, "accessAuth")
		}
		if err := cmp.Or(wire.CheckLength(field+".Name", s.Name, maxName), wire.Reserved(field+".Extra", s.Extra, reserved...)); err != nil {
			return nil, err
		}
		if fields := positionedFields(s, i); len(fields) > 0 {
			r["fields"] = fields
		}
		if p.Sequential {
			r["signingOrder"], meta["signingOrder"] = i+1, sequential
		}
		r, err := wire.Extend(field+".Extra", r, s.Extra)
		if err != nil {
			return nil, err
		}
		recipients = append(recipients, r)
	}
	for _, email := range p.CC {
		recipients = append(recipients, wire.Object{"email": email, "name": "", "role": "CC"})
	}
	return wire.Extend("Extra", wire.Object{"title": wire.Or(p.Title, in.Title), "type": kind, "recipients": recipients, "meta": meta}, p.Extra)
}

func reminderSettings(everyDays int) wire.Object {
	period := wire.Object{"unit": "day", "amount": everyDays}
	if everyDays == signpace.NoReminders {
		period = wire.Object{"disabled": true}
	}
	return wire.Object{"sendAfter": period, "repeatEvery": period}
}

// settingsOf returns what create calls meta and use calls override.
func settingsOf(in signpace.Invitation) (wire.Object, error) {
	switch {
	case in.RemindEveryDays > maxReminderDays:
		return nil, wire.Invalid("RemindEveryDays", "Documenso reminds only in the first %d days, so it would never remind", maxReminderDays)
	case in.RemindEveryDays > 0 && in.InApp:
		return nil, wire.Unsupported("RemindEveryDays", "Documenso mails nobody about an envelope that is signed in the app")
	}
	settings := wire.Object{}
	wire.Set(settings, "subject", in.Subject)
	wire.Set(settings, "message", in.Message)
	wire.Set(settings, "redirectUrl", in.ReturnURL)
	if in.ExpiresInDays > 0 {
		settings["envelopeExpirationPeriod"] = wire.Object{"unit": "day", "amount": in.ExpiresInDays}
	}
	if in.InApp {
		settings["distributionMethod"] = noMail
	}
	return settings, cmp.Or(
		wire.CheckLength("Title", in.Title, maxTitle), wire.CheckLength("Subject", in.Subject, maxSubject), wire.CheckLength("Message", in.Message, maxMessage))
}

func createDraft(ctx context.Context, call *signpace.Call, action string, payload wire.Object, externalID string, files []signpace.File) (envelope, error) {
	wire.Set(payload, "externalId", externalID)
	text, err := wire.Encode(payload)
	if err != nil {
		return envelope{}, err
	}
	form := []signpace.FormPart{{Name: "payload", Value: text}}
	for i := range files {
		form = append(form, signpace.FormPart{Name: "files", File: &files[i]})
	}
	var reply wire.Kept[envelope]
	if err := call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: "/envelope/" + action, Form: form}, &reply); err != nil {
		return envelope{}, err
	}
	if reply.Value.ID == "" {
		return envelope{}, wire.NoID(true)
	}
	return reply.Value, nil
}
