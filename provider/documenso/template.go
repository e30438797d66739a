package documenso

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

func getTemplate(ctx context.Context, call *signpace.Call, id string) (wire.Kept[envelope], error) {
	reply, err := get(ctx, call, id)
	if err == nil && reply.Value.Type != "TEMPLATE" {
		err = &signpace.Error{Kind: signpace.ErrNotFound, Field: "TemplateID", Message: "the id is a document's, not a template's"}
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
	e.Recipients, e.Items = slices.Clone(e.Recipients), nil // sends share a template, so it must not be sorted in place
	e.sort()
	template := &signpace.Template{ID: e.ID, Title: e.Title, Slots: e.slots(), Raw: reply.Raw}
	slotOf := map[int]string{}
	for i, r := range e.Recipients {
		slotOf[r.ID] = template.Slots[i]
	}
	for _, f := range e.Fields {
		if !f.prefillable() {
			continue
		}
		shown := signpace.TemplateField{Label: f.label(), Type: signpace.FieldType(strings.ToLower(f.Type)), Slot: slotOf[f.RecipientID], ReadOnly: f.Meta.Value.ReadOnly}
		for _, option := range f.Meta.Value.Values {
			shown.Options = append(shown.Options, option.Value)
		}
		template.Fields = append(template.Fields, shown)
	}
	template.Labels = wire.Labels(template.Fields)
	return template
}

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

	sender := p.newSender(call, params.Invitation())
	var draft envelope
	sender.create = func(ctx context.Context, externalID string) (string, error) {
		err := p.templates.Use(ctx, call, params.TemplateID, getTemplate, func(template wire.Kept[envelope]) error {
			recipients, err := fillSlots(&template.Value, params.Recipients)
			if err = cmp.Or(err, toTemplate(template).CheckValues(params.Values)); err != nil {
				return err
			}
			prefill := fillValues(&template.Value, params.Values)
			payload := wire.Merge(wire.Object{"envelopeId": params.TemplateID, "recipients": recipients, "prefillFields": prefill, "override": override}, params.Extra)
			sender.meta = template.Value.Meta.with(payload["override"])
			draft, err = createDraft(ctx, call, "use", payload, externalID, nil)
			return err
		})
		if err != nil {
			return "", err
		}
		return draft.ID, nil
	}
	sender.complete = func(context.Context, string) error {
		if len(draft.Recipients) <= len(params.Recipients) {
			return nil
		}
		p.templates.Forget(call, params.TemplateID) // it has gained a slot, whose placeholder would be mailed
		return wire.WrongRecipients(once.ErrStartOver)
	}
	return sender.send(ctx, 2+p.templates.Requests(call, params.TemplateID)) // use and distribute
}

func fillSlots(template *envelope, people []signpace.TemplateRecipient) ([]wire.Object, error) {
	slots := template.slots()
	for i, r := range people {
		if !slices.Contains(slots, r.Slot) {
			return nil, wire.Invalid(fmt.Sprintf("Recipients[%d].Slot", i), "the template has no slot %q, only %q", r.Slot, slots)
		}
	}
	var recipients []wire.Object
	for i, slot := range slots {
		if slot == "" || slices.Index(slots, slot) != i {
			return nil, wire.Invalid("TemplateID", "the template's recipients need names that are unique and not blank, and have %q", slots)
		}
		at := slices.IndexFunc(people, func(r signpace.TemplateRecipient) bool { return r.Slot == slot })
		if at < 0 {
			return nil, wire.Invalid("Recipients", "slot %q is not filled, so the template's placeholder would be mailed", slot)
		}
		recipients = append(recipients, wire.Object{"id": template.Recipients[i].ID, "email": people[at].Email, "name": people[at].Name})
	}
	return recipients, nil
}

func fillValues(template *envelope, values map[string]string) []wire.Object {
	prefill := []wire.Object{}
	for _, f := range template.Fields {
		value, given := values[f.label()]
		if !given || !f.prefillable() || value == "" && f.Type != "TEXT" {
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
