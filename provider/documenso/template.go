package documenso

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

func getTemplate(ctx context.Context, call *signpace.Call, id string) (wire.Kept[envelope], error) {
	reply, err := get(ctx, call, id)
	if err == nil && reply.Value.Type != "TEMPLATE" {
		err = wire.NotATemplate()
	}
	reply.Value.sort()
	return reply, err
}

// GetTemplate implements [signpace.TemplateGetter]. A slot's name is that of the
// template's placeholder recipient.
func (*provider) GetTemplate(ctx context.Context, call *signpace.Call, id string) (*signpace.Template, error) {
	reply, err := getTemplate(ctx, call, id)
	if err != nil {
		return nil, err
	}
	return toTemplate(reply), nil
}

func toTemplate(reply wire.Kept[envelope]) *signpace.Template {
	e := reply.Value
	e.Recipients, e.Fields, e.Items = slices.Clone(e.Recipients), slices.Clone(e.Fields), nil // sends share a template, so it must not be sorted in place
	e.sort()
	template := &signpace.Template{ID: e.ID, Title: e.Title, Slots: e.slots(), Raw: reply.Raw}
	template.Sequential = e.Meta.SigningOrder == sequential || len(e.Recipients) < 2
	slotOf := map[int]string{}
	for i, r := range e.Recipients {
		slotOf[r.ID] = template.Slots[i]
		if r.isPerson() {
			template.OptionalSlots = append(template.OptionalSlots, template.Slots[i])
			template.SavedRecipients = append(template.SavedRecipients, signpace.TemplateRecipient{
				Slot: template.Slots[i], Email: r.Email, Name: r.Name, Protection: signpace.Protection{SecondFactor: r.hasCode()},
			})
		}
	}
	for _, f := range e.Fields {
		if !f.prefillable() {
			continue
		}
		template.Fields = append(template.Fields, signpace.TemplateField{
			Label: f.label(), Type: f.kind(), Slot: slotOf[f.RecipientID], Options: f.options(),
			ReadOnly: f.Meta.Value.ReadOnly, Required: f.required(), Value: f.prefilled(),
		})
	}
	template.Labels = wire.Labels(template.Fields)
	return template
}

// placeholderAddress matches what the server itself puts into a slot that has nobody.
var placeholderAddress = regexp.MustCompile(`(?i)^(recipient\.\d+|direct\.link)@documenso\.com$`)

// isPerson reports whether a template's slot already has someone.
func (r recipient) isPerson() bool { return r.Email != "" && !placeholderAddress.MatchString(r.Email) }

func (e *envelope) slots() []string {
	var slots []string
	for _, r := range e.Recipients {
		slots = append(slots, strings.TrimSpace(r.Name))
	}
	return slots
}

func (f field) prefillable() bool {
	return f.label() != "" && slices.Contains([]string{"TEXT", "NUMBER", "RADIO", "CHECKBOX", "DROPDOWN", "DATE"}, f.Type)
}

func (p *provider) SendTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateSendParams) (*signpace.Envelope, error) {
	override, err := settingsOf(params.Invitation())
	// The server's own distributeDocument is not atomic, and on failure hides the draft's id.
	err = cmp.Or(err, checkExtra(params.Extra, "envelopeId", "distributeDocument"))
	for i, r := range params.Recipients {
		err = cmp.Or(err, wire.CheckLength(fmt.Sprintf("Recipients[%d].Name", i), r.Name, maxName))
	}
	if err != nil {
		return nil, err
	}
	wire.Set(override, "title", params.Title)
	if _, err := wire.Extend("Extra", wire.Object{"override": override}, params.Extra); err != nil {
		return nil, err
	}

	sender := p.newSender(call, params.Invitation())
	var draft envelope
	var described *signpace.Template
	sender.create = func(ctx context.Context, externalID string) (string, error) {
		err := p.templates.Use(ctx, call, params.TemplateID, getTemplate, func(template wire.Kept[envelope]) error {
			described = toTemplate(template)
			err := cmp.Or(wire.CheckSlots(described.Slots, params.Recipients, described.OptionalSlots...),
				described.CheckValues(params.Values), checkUnlabelled(&template.Value), checkCodes(&template.Value, params))
			if err != nil {
				return err
			}
			recipients := fillSlots(&template.Value, params.Recipients)
			prefill := fillValues(&template.Value, params.Values)
			payload := wire.Object{"envelopeId": params.TemplateID, "recipients": recipients, "prefillFields": prefill, "override": override}
			payload, err = wire.Extend("Extra", payload, params.Extra, "label", "id")
			if err != nil {
				return err
			}
			sender.meta = template.Value.Meta.with(payload["override"])
			draft, err = createDraft(ctx, call, "use", payload, externalID, nil)
			return err
		})
		if err != nil {
			return "", err
		}
		return draft.ID, nil
	}
	sender.complete = func(ctx context.Context, id string) error {
		if !fits(&draft, described, params.Recipients) {
			p.templates.Forget(call, params.TemplateID) // the next draft is made from a new read
			return wire.WrongRecipients(once.ErrStartOver)
		}
		if params.Sequential && !described.Sequential {
			if err := putInTurn(ctx, call, &draft, params.Recipients); err != nil {
				return err
			}
			sender.meta.SigningOrder = sequential
		}
		return adjustDraft(ctx, call, id, params)
	}
	requests := 2 + p.templates.Requests(call, params.TemplateID) // use and distribute
	if params.Sequential {
		requests += 2
	}
	if params.RemindEveryDays != 0 {
		requests++
	}
	if slices.ContainsFunc(params.Recipients, wantsCode) {
		requests += 2
	}
	return sender.send(ctx, requests)
}

// adjustDraft sets what the request that uses a template is not known to take. It is safe to call again.
func adjustDraft(ctx context.Context, call *signpace.Call, id string, params signpace.TemplateSendParams) error {
	if params.RemindEveryDays != 0 {
		body := wire.Object{"envelopeId": id, "meta": wire.Object{"reminderSettings": reminderSettings(params.RemindEveryDays)}}
		if err := post(ctx, call, "update", body, nil); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(params.Recipients, wantsCode) {
		return requireCodes(ctx, call, id, params.Recipients)
	}
	return nil
}

// checkUnlabelled refuses a template with a field that must be filled, and that neither the signer nor
// a send can fill. The server would mail it, and nobody could finish.
func checkUnlabelled(template *envelope) error {
	if slices.ContainsFunc(template.Fields, func(f field) bool { return f.label() == "" && f.locked() && f.prefilled() == "" }) {
		return wire.Invalid("TemplateID", "the template has a required, read-only field with no value and no label, so nobody could sign; give it either")
	}
	return nil
}

// fillSlots leaves out the people whom the template names, so that the server takes them from the
// template as it is now.
func fillSlots(template *envelope, people []signpace.TemplateRecipient) []wire.Object {
	recipients := []wire.Object{}
	for i, slot := range template.slots() {
		if at := slices.IndexFunc(people, func(r signpace.TemplateRecipient) bool { return r.Slot == slot }); at >= 0 {
			recipients = append(recipients, wire.Object{"id": template.Recipients[i].ID, "email": people[at].Email, "name": people[at].Name})
		}
	}
	return recipients
}

// fits reports whether a draft has no slot that template lacks, and the saved people of the slots that
// the send left out. Otherwise the template has been edited, and a placeholder could be mailed.
func fits(draft *envelope, template *signpace.Template, people []signpace.TemplateRecipient) bool {
	for _, saved := range template.SavedRecipients {
		replaced := slices.ContainsFunc(people, func(r signpace.TemplateRecipient) bool { return r.Slot == saved.Slot })
		drafted := slices.ContainsFunc(draft.Recipients, func(r recipient) bool { return address.Same(r.Email, saved.Email) })
		if !replaced && !drafted {
			return false
		}
	}
	return len(draft.Recipients) <= len(template.Slots)
}

func fillValues(template *envelope, values map[string]string) []wire.Object {
	prefill := []wire.Object{}
	for _, f := range template.Fields {
		value, given := values[f.label()]
		// An empty text would erase the template's own, without which a locked field can't be signed.
		if !given || !f.prefillable() || value == "" && (f.Type != "TEXT" || f.locked()) {
			continue
		}
		// Without the label, the server would drop the field's own.
		o := wire.Object{"id": f.ID, "type": strings.ToLower(f.Type), "value": value, "label": f.label()}
		switch f.Type {
		case "CHECKBOX":
			o["value"] = strings.Split(value, "\n")
		case "DATE":
			// The server shows a date in its own zone. It reads a bare date as midnight in UTC, which
			// is the day before in the west, and a time with no zone as its own.
			o["value"] = value + "T12:00:00"
		}
		prefill = append(prefill, o)
	}
	return prefill
}
