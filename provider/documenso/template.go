package documenso

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

func getTemplate(ctx context.Context, call *signpace.Call, id string) (wire.Kept[envelope], error) {
	reply, err := get(ctx, call, id)
	if err == nil && reply.Value.Type != "TEMPLATE" {
		err = &signpace.Error{Kind: signpace.ErrNotFound, Field: "TemplateID", Message: "the id is a document's, not a template's"}
	}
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
	e.sort()
	return &signpace.Template{ID: e.ID, Title: e.Title, Slots: e.slots(), Labels: e.labels(), Raw: reply.Raw}
}

func (e *envelope) slots() []string {
	var slots []string
	for _, r := range e.Recipients {
		slots = append(slots, strings.TrimSpace(r.Name))
	}
	return slots
}

func (e *envelope) labels() []string {
	var labels []string
	for _, f := range e.Fields {
		if f.prefillable() && !slices.Contains(labels, f.Meta.Label) {
			labels = append(labels, f.Meta.Label)
		}
	}
	return labels
}

func (f field) prefillable() bool {
	return f.Meta.Label != "" && slices.Contains([]string{"TEXT", "NUMBER", "RADIO", "CHECKBOX", "DROPDOWN", "DATE"}, f.Type)
}

func (p *provider) SendTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateSendParams) (*signpace.Envelope, error) {
	override, err := invitation(params.Title, params.Subject, params.Message, params.ExpiresInDays)
	// The server's own distributeDocument is not atomic, and on failure hides the draft's id.
	err = cmp.Or(err, checkExtra(params.Extra, "envelopeId", "distributeDocument"))
	for i, r := range params.Recipients {
		err = cmp.Or(err, checkLength(fmt.Sprintf("Recipients[%d].Name", i), r.Name, maxName))
	}
	if err != nil {
		return nil, err
	}
	wire.Set(override, "title", params.Title)

	sender := p.newSender(call, params.Extra)
	sender.create = func(ctx context.Context, externalID string) (string, error) {
		template, err := getTemplate(ctx, call, params.TemplateID)
		if err != nil {
			return "", err
		}
		sender.order = template.Value.Meta.SigningOrder
		recipients, slotErr := fillSlots(&template.Value, params.Recipients)
		prefill, valueErr := fillValues(&template.Value, params.Values)
		if err := cmp.Or(slotErr, valueErr); err != nil {
			return "", err
		}
		payload := wire.Object{"envelopeId": params.TemplateID, "recipients": recipients, "prefillFields": prefill, "override": override}
		return createDraft(ctx, call, "use", wire.Merge(payload, params.Extra), externalID, nil)
	}
	return sender.send(ctx, 3) // read the template, use it, and distribute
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

func fillValues(template *envelope, values map[string]string) ([]wire.Object, error) {
	labels := template.labels()
	for _, label := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(labels, label) {
			return nil, wire.Invalid("Values", "the template has no field labelled %q, only %q", label, labels)
		}
	}
	prefill := []wire.Object{}
	for _, f := range template.Fields {
		value, given := values[f.Meta.Label]
		if !given || !f.prefillable() {
			continue
		}
		// Without the label, the server would drop the field's own.
		o := wire.Object{"id": f.ID, "type": strings.ToLower(f.Type), "value": value, "label": f.Meta.Label}
		if f.Type == "CHECKBOX" {
			o["value"] = strings.Split(value, "\n")
		}
		prefill = append(prefill, o)
	}
	return prefill, nil
}
