package dropboxsign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

type template struct {
	ID        string               `json:"template_id"`
	Title     string               `json:"title"`
	Signers   []role               `json:"signer_roles"`
	CC        []role               `json:"cc_roles"`
	Metadata  map[string]wire.Text `json:"metadata"`
	Documents []struct {
		Fields []struct {
			Name     string `json:"name"`
			Type     string `json:"type"`
			Required bool   `json:"required"`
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

// GetTemplate implements [signpace.TemplateGetter]. Its Fields are the vendor's merge fields, since
// a send can prefill no others. A checkbox that signpace did not place has the one option "true".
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
	turns := slices.CompactFunc(slices.Clone(signers), func(a, b role) bool { return a.Order == b.Order })
	shown.Sequential = len(turns) == len(signers)
	form, _ := t.form() // SendTemplate refuses a form that can't be read
	for _, f := range form.Fields {
		if f.MergeNames != nil && f.Label != "" {
			shown.Fields = append(shown.Fields, signpace.TemplateField{
				Label: f.Label, Type: f.Type, Slot: f.Role, Options: f.Options, ReadOnly: f.ReadOnly, Required: f.Required, Value: f.Value,
			})
		}
	}
	shown.Fields = append(shown.Fields, t.otherFields(form)...)
	shown.Labels = wire.Labels(shown.Fields)
	return shown
}

// form returns the fields that signpace placed, less those whose merge fields the template's owner has
// since renamed or removed. The metadata does not follow such an edit.
func (t template) form() (form, error) {
	f, err := readForm(t.Metadata)
	present := map[string]bool{}
	for _, document := range t.Documents {
		for _, field := range document.Fields {
			present[field.Name] = true
		}
	}
	f.Fields = slices.DeleteFunc(f.Fields, func(field question) bool {
		return slices.ContainsFunc(field.MergeNames, func(name string) bool { return !present[name] })
	})
	return f, err
}

// otherFields returns the merge fields that signpace did not place.
func (t template) otherFields(form form) (fields []signpace.TemplateField) {
	for _, document := range t.Documents {
		for _, f := range document.Fields {
			if slices.ContainsFunc(form.Fields, func(placed question) bool { return slices.Contains(placed.MergeNames, f.Name) }) {
				continue
			}
			field := signpace.TemplateField{Label: f.Name, Type: signpace.FieldType(f.Type), ReadOnly: true, Required: f.Required}
			if field.Type == signpace.FieldCheckbox {
				field.Options = []string{"true"}
			}
			fields = append(fields, field)
		}
	}
	return fields
}

// SendTemplate implements [signpace.TemplateSender]. It compares the send with the template, because the
// vendor ignores a value whose label matches no field. There is no draft to check, so each send reads
// the template. That slows nothing: reads are in another tier, with four times the limit of sends.
func (p *provider) SendTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateSendParams) (*signpace.Envelope, error) {
	if params.ExpiresInDays > 0 && params.InApp {
		return nil, wire.Unsupported("ExpiresInDays", "Dropbox Sign is not known to take an expiry with both a template and InApp")
	}
	for i, r := range params.Recipients {
		if err := p.checkProtection(fmt.Sprintf("Recipients[%d]", i), r.Protection); err != nil {
			return nil, err
		}
	}
	in := params.Invitation()
	body, err := p.newBody(in)
	if err != nil {
		return nil, err
	}
	body["template_ids"] = []string{params.TemplateID}
	extra, err := markedExtra(call, in)
	if err != nil {
		return nil, err
	}
	if _, err := completeBody(body, extra, params.ExpiresInDays); err != nil {
		return nil, err
	}
	env, err := p.sendOnce(ctx, call, func(ctx context.Context) (env *signpace.Envelope, err error) {
		if _, err := p.templates.Read(ctx, call, params.TemplateID, getTemplate); err != nil {
			return nil, err
		}
		err = p.templates.Use(ctx, call, params.TemplateID, getTemplate, func(t wire.Kept[template]) error {
			filled := maps.Clone(body)
			form, err := fill(filled, t, params)
			if err != nil {
				return err
			}
			extra, err := withForm(extra, form)
			if err != nil {
				return err
			}
			filled, err = completeBody(filled, extra, params.ExpiresInDays)
			if err != nil {
				return err
			}
			env, err = create(ctx, call, signpace.Request{Path: sendPath(in) + "_with_template", JSON: filled})
			return err
		})
		return env, err
	})
	if err != nil {
		return nil, err
	}
	if err := checkFilled(env, params.Values); err != nil {
		p.templates.Forget(call, params.TemplateID) // stops the sends that are waiting for their turn
		return nil, err
	}
	return env, nil
}

// checkFilled fails if the vendor shows that a sent envelope has no merge field for one of the values.
// That happens if the template was edited between its last read and the send.
func checkFilled(env *signpace.Envelope, values map[string]string) error {
	sr := decodeFilled(env.Raw)
	f, err := readForm(sr.Metadata)
	if sr.Merged == nil || err != nil {
		return nil //nolint:nilerr // the envelope is sent, and nothing shows that it lacks a value
	}
	missing := func(name string) bool {
		return !slices.ContainsFunc(sr.Merged, func(merged reportedField) bool { return merged.Name == name })
	}
	for _, label := range slices.Sorted(maps.Keys(values)) {
		if values[label] != "" && slices.ContainsFunc(f.mergeNames(label), missing) {
			return &signpace.Error{
				Kind: signpace.ErrValueDropped, OutcomeUnknown: true, EnvelopeID: env.ID,
				Field: fmt.Sprintf("Values[%q]", label), Message: "the template lost the field just as the request left",
			}
		}
	}
	return nil
}

// mergeNames returns the names of the merge fields that a label stands for.
func (f form) mergeNames(label string) (names []string) {
	for _, field := range f.Fields {
		if field.Label == label {
			names = append(names, field.MergeNames...)
		}
	}
	if names == nil {
		return []string{label} // signpace did not place it
	}
	return names
}

// fill adds a send's people and values to body, and returns the envelope's form.
func fill(body wire.Object, t wire.Kept[template], params signpace.TemplateSendParams) (form, error) {
	f, err := t.Value.form()
	if err != nil {
		return f, err
	}
	shown := toTemplate(t)
	if err := cmp.Or(wire.CheckSlots(shown.Slots, params.Recipients), f.prefill(params.Values), shown.CheckValues(params.Values)); err != nil {
		return f, err
	}
	editor := ""
	if i := slices.IndexFunc(f.Fields, func(field question) bool { return field.Signer == 0 }); i >= 0 {
		editor = f.Fields[i].Role
	}
	values := f.mergeValues(editor)
	for _, label := range wire.Labels(t.Value.otherFields(f)) {
		if params.Values[label] != "" {
			values = append(values, wire.Object{"name": label, "value": params.Values[label]})
		}
	}
	if values != nil {
		body["custom_fields"] = values
	}
	err = t.Value.addPeople(body, &f, params.Recipients)
	return f, err
}

// prefill puts a send's values in place of the template's own.
func (f *form) prefill(values map[string]string) error {
	for i, field := range f.Fields {
		value := values[field.Label]
		switch {
		case value == "" || field.Label == "":
		case field.MergeNames == nil:
			return wire.Unsupported(fmt.Sprintf("Values[%q]", field.Label),
				"Dropbox Sign lets a send prefill only read-only fields, and the text fields of someone who signs alone or first in order")
		default:
			f.Fields[i].Value = value
		}
	}
	return nil
}

// addPeople expects that people has someone for every slot. It notes the names of the CCs in f.
func (t template) addPeople(body wire.Object, f *form, people []signpace.TemplateRecipient) error {
	bySlot := map[string]signpace.TemplateRecipient{}
	for _, r := range people {
		bySlot[r.Slot] = r
	}
	var signers, ccs []wire.Object
	for _, r := range t.Signers {
		who := bySlot[r.slot()]
		signer := person(who.Email, who.Name, who.Protection)
		signer["role"] = r.Name
		signers = append(signers, signer)
	}
	for _, r := range t.CC {
		who := bySlot[r.slot()]
		if who.Protection != (signpace.Protection{}) {
			return wire.Invalid("Recipients", "slot %q is a CC, who is mailed their copy, which no code protects", who.Slot)
		}
		if f.Fields != nil { // without a form, the send leaves all of the caller's metadata entries free
			f.nameCC(who.Email, who.Name)
		}
		ccs = append(ccs, wire.Object{"role": r.Name, "email_address": who.Email})
	}
	body["signers"] = signers
	if ccs != nil {
		body["ccs"] = ccs
	}
	return nil
}
