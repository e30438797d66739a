package dropboxsign

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

type template struct {
	ID        string `json:"template_id"`
	Title     string `json:"title"`
	Signers   []role `json:"signer_roles"`
	CC        []role `json:"cc_roles"`
	Documents []struct {
		Fields []struct {
			Name string `json:"name"`
			Type string `json:"type"`
		} `json:"custom_fields"`
	} `json:"documents"`
}

type role struct {
	Name  string `json:"name"`
	Order int    `json:"order"`
}

func (r role) slot() string { return strings.TrimSpace(r.Name) }

func getTemplate(ctx context.Context, call *signpace.Call, id string) (wire.Kept[template], error) {
	var reply struct {
		Template wire.Kept[template] `json:"template"`
	}
	err := call.Do(ctx, signpace.Request{Path: "/template/" + url.PathEscape(id)}, &reply)
	if err == nil && reply.Template.Value.ID == "" {
		err = &signpace.Error{Message: "the reply is not a template; check the base URL"}
	}
	return reply.Template, err
}

// GetTemplate implements [signpace.TemplateGetter]. Its Fields are the vendor's merge fields, which
// only the sender fills. A checkbox has the one option "true".
func (*provider) GetTemplate(ctx context.Context, call *signpace.Call, id string) (*signpace.Template, error) {
	t, err := getTemplate(ctx, call, id)
	if err != nil {
		return nil, err
	}
	return toTemplate(t), nil
}

func toTemplate(kept wire.Kept[template]) *signpace.Template {
	t := kept.Value
	shown := &signpace.Template{ID: t.ID, Title: t.Title, Raw: kept.Raw}
	signers := slices.SortedStableFunc(slices.Values(t.Signers), func(a, b role) int { return cmp.Compare(a.Order, b.Order) })
	for _, r := range slices.Concat(signers, t.CC) {
		shown.Slots = append(shown.Slots, r.slot())
	}
	for _, document := range t.Documents {
		for _, f := range document.Fields {
			field := signpace.TemplateField{Label: f.Name, Type: signpace.FieldType(f.Type), ReadOnly: true}
			if field.Type == signpace.FieldCheckbox {
				field.Options = []string{"true"}
			}
			shown.Fields = append(shown.Fields, field)
		}
	}
	shown.Labels = wire.Labels(shown.Fields)
	return shown
}

// SendTemplate implements [signpace.TemplateSender]. It compares the send with the template, because the
// vendor ignores a value whose label matches no field.
func (p *provider) SendTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateSendParams) (*signpace.Envelope, error) {
	if params.ExpiresInDays > 0 {
		return nil, wire.Unsupported("ExpiresInDays", "Dropbox Sign takes no expiry with a template")
	}
	in := params.Invitation()
	body, err := p.newBody(in)
	if err != nil {
		return nil, err
	}
	body["template_ids"] = []string{params.TemplateID}
	addValues(body, params.Values)
	return p.sendOnce(ctx, call, in, func(ctx context.Context, extra wire.Object) (env *signpace.Envelope, err error) {
		err = p.templates.Use(ctx, call, params.TemplateID, getTemplate, func(t wire.Kept[template]) (err error) {
			shown := toTemplate(t)
			if err := cmp.Or(wire.CheckSlots(shown.Slots, params.Recipients), shown.CheckValues(params.Values)); err != nil {
				return err
			}
			filled := maps.Clone(body)
			t.Value.addPeople(filled, params.Recipients)
			env, err = create(ctx, call, signpace.Request{Path: sendPath(in) + "_with_template", JSON: wire.Merge(filled, extra)})
			return err
		})
		return env, err
	})
}

func addValues(body wire.Object, values map[string]string) {
	var fields []wire.Object
	for _, label := range slices.Sorted(maps.Keys(values)) {
		if values[label] != "" {
			fields = append(fields, wire.Object{"name": label, "value": values[label]})
		}
	}
	if fields != nil {
		body["custom_fields"] = fields
	}
}

// addPeople expects that people has someone for every slot.
func (t template) addPeople(body wire.Object, people []signpace.TemplateRecipient) {
	bySlot := map[string]signpace.TemplateRecipient{}
	for _, r := range people {
		bySlot[r.Slot] = r
	}
	var signers, ccs []wire.Object
	for _, r := range t.Signers {
		signer := person(bySlot[r.slot()].Email, bySlot[r.slot()].Name)
		signer["role"] = r.Name
		signers = append(signers, signer)
	}
	for _, r := range t.CC {
		ccs = append(ccs, wire.Object{"role": r.Name, "email_address": bySlot[r.slot()].Email})
	}
	body["signers"] = signers
	if ccs != nil {
		body["ccs"] = ccs
	}
}
