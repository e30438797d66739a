package docusign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

const maxTemplateSearch = 48

type template struct {
	ID         string     `json:"templateId"`
	Name       string     `json:"name"`
	Status     string     `json:"status"`
	Subject    string     `json:"emailSubject"`
	Documents  []document `json:"documents"`
	Recipients recipients `json:"recipients"`
}

func (r recipient) slot() string { return strings.TrimSpace(r.RoleName) }

// roles leaves out the recipients who have no role name, since a send can't address them.
func (t *template) roles() recipients {
	return slices.DeleteFunc(slices.Clone(t.Recipients), func(r recipient) bool { return r.slot() == "" })
}

func toTemplate(reply wire.Kept[template]) *signpace.Template {
	result := &signpace.Template{ID: reply.Value.ID, Title: reply.Value.Name, Sequential: reply.Value.Recipients.inTurn(), Raw: reply.Raw}
	for _, r := range reply.Value.roles() {
		result.Slots = append(result.Slots, r.slot())
		if r.saved() {
			result.OptionalSlots = append(result.OptionalSlots, r.slot())
			result.SavedRecipients = append(result.SavedRecipients, signpace.TemplateRecipient{Slot: r.slot(), Email: r.Email, Name: r.Name})
		}
		for _, f := range r.fields() {
			if f.Label != "" {
				result.Fields = append(result.Fields, f.TemplateField)
			}
		}
	}
	result.Labels = wire.Labels(result.Fields)
	return result
}

func getTemplate(ctx context.Context, call *signpace.Call, id string) (reply wire.Kept[template], err error) {
	err = call.Do(ctx, signpace.Request{Path: "/templates/" + url.PathEscape(id) + "?include=tabs"}, &reply)
	switch {
	case err != nil:
		return reply, err
	case !slices.Contains([]string{"", "created", "template"}, strings.ToLower(reply.Value.Status)):
		return reply, wire.NotATemplate()
	case reply.Value.ID == "":
		return reply, &signpace.Error{Message: "the reply has no template id; check the base URL"}
	}
	return reply, nil
}

func (*provider) GetTemplate(ctx context.Context, call *signpace.Call, id string) (*signpace.Template, error) {
	reply, err := getTemplate(ctx, call, id)
	if err != nil {
		return nil, err
	}
	return toTemplate(reply), nil
}

func (*provider) ListTemplates(ctx context.Context, call *signpace.Call, params signpace.TemplateListParams, pageNumber int) (signpace.Page[signpace.Template], error) {
	if err := wire.CheckLength("Search", params.Search, maxTemplateSearch); err != nil {
		return signpace.Page[signpace.Template]{}, err
	}
	reply, err := fetch(ctx, call, "/templates", pageQuery(url.Values{"include": {"recipients"}}, params.Extra, params.Search, pageNumber))
	return toPage(reply, reply.Templates, toTemplate), err
}

// SendTemplate implements [signpace.TemplateSender]. It compares the send with the template, because
// Docusign mails a role that the template does not have, and drops a value that has no field. It also
// compares the send with its draft, since the template may have been edited after it was read.
func (p *provider) SendTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateSendParams) (*signpace.Envelope, error) {
	in := params.Invitation()
	err := checkInvitation(in)
	for i, r := range params.Recipients {
		field := fmt.Sprintf("Recipients[%d].", i)
		err = cmp.Or(err, checkPerson(field, r.Email, r.Name), checkProtection(field, r.Protection))
	}
	if err != nil {
		return nil, err
	}
	byPhone := slices.ContainsFunc(params.Recipients, wantsPhoneCheck)
	s := &sender{call: call, needsTabs: len(params.Values) > 0}
	s.create = func(ctx context.Context, lease once.Lease) (err error) {
		var workflowID string
		if byPhone {
			workflowID, err = phoneWorkflow(ctx, call)
			if err != nil {
				return err
			}
		}
		return p.templates.Use(ctx, call, params.TemplateID, getTemplate, func(t wire.Kept[template]) error {
			definition, defined, err := defineFromTemplate(call, lease, t, in, params)
			if err != nil {
				return err
			}
			s.finish = func(ctx context.Context, draft *envelope) error {
				if err := t.Value.checkDraft(draft.Recipients, params); err != nil {
					p.templates.Forget(call, params.TemplateID) // the next draft is made from a new read
					return err
				}
				if params.Sequential {
					if err := putInTurn(ctx, call, draft, params.Recipients); err != nil {
						return err
					}
				}
				return addPhoneChecks(ctx, call, draft, params.Recipients, workflowID)
			}
			return s.post(ctx, signpace.Request{JSON: definition}, defined)
		})
	}
	requests := 2 + p.templates.Requests(call, params.TemplateID) // create and send
	if _, keyGiven := call.ClaimIdempotencyKey(); !keyGiven || s.needsTabs {
		requests++ // to read the draft's recipients; the search for a key shows them only without their tabs
	}
	if params.Sequential {
		requests += 2 // to set the order, and to read it back
	}
	if byPhone {
		requests += 2 // to find the workflow, and to add it
	}
	return s.run(ctx, p, requests)
}

// checkDraft fails with [once.ErrStartOver] unless a draft from t has the send's people and values.
func (t *template) checkDraft(drafted recipients, params signpace.TemplateSendParams) error {
	if !t.fits(drafted, params.Recipients) {
		return wire.WrongRecipients(once.ErrStartOver)
	}
	for _, label := range slices.Sorted(maps.Keys(params.Values)) {
		if value := params.Values[label]; strings.TrimSpace(value) != "" && !t.filled(drafted, label, value) {
			e := wire.Invalid(fmt.Sprintf("Values[%q]", label), "Docusign left the value out of the draft that it made from the template")
			e.Err = once.ErrStartOver
			return e
		}
	}
	return nil
}

// filled reports whether a draft from t has a field with the label, and the value in every such field.
//
// Docusign may reformat what is typed, such as a date, so that is not compared. It is enough that the
// request addressed the field, and that the field is not empty.
func (t *template) filled(drafted recipients, label, value string) bool {
	addressed, fields := t.Recipients.labelled(label), drafted.labelled(label)
	for _, f := range fields {
		same := func(other formField) bool {
			return other.Slot == f.Slot && other.list == f.list && other.name == f.name
		}
		unchosen := func(option string) bool { return !slices.Contains(strings.Split(f.Value, "\n"), option) }
		if !slices.ContainsFunc(addressed, same) || f.Value == "" {
			return false
		}
		if len(f.Options) > 0 && slices.ContainsFunc(strings.Split(value, "\n"), unchosen) {
			return false
		}
	}
	return len(fields) > 0
}

// labelled returns the fields that have the label, of the recipients who have a role.
func (all recipients) labelled(label string) []formField {
	var fields []formField
	for _, r := range all {
		fields = append(fields, r.fields()...)
	}
	return slices.DeleteFunc(fields, func(f formField) bool { return f.Label != label || f.Slot == "" })
}

// fits reports whether a draft has each person in their role, and nobody whom t does not have.
func (t *template) fits(drafted recipients, people []signpace.TemplateRecipient) bool {
	for _, p := range people {
		if !slices.ContainsFunc(drafted, func(r recipient) bool { return r.slot() == p.Slot && address.Same(r.Email, p.Email) }) {
			return false
		}
	}
	return len(drafted) == len(t.Recipients)
}

// defineFromTemplate returns the definition of a draft, and what is known of the draft that it creates.
func defineFromTemplate(call *signpace.Call, lease once.Lease, reply wire.Kept[template], in signpace.Invitation, params signpace.TemplateSendParams) (wire.Object, *envelope, error) {
	t, described := &reply.Value, toTemplate(reply)
	if err := cmp.Or(wire.CheckSlots(described.Slots, params.Recipients, described.OptionalSlots...), described.CheckValues(params.Values)); err != nil {
		return nil, nil, err
	}
	roles, err := fillRoles(t, params)
	if err != nil {
		return nil, nil, err
	}
	in.Title = cmp.Or(in.Title, t.Name)
	definition, err := define(call, in, lease, cmp.Or(t.Subject, in.Title, "Please sign"))
	if err != nil {
		return nil, nil, err
	}
	definition["templateId"], definition["templateRoles"] = params.TemplateID, roles
	draft := wire.Kept[envelope]{Value: envelope{Documents: t.Documents}}
	err = recode(definition, &draft)
	return definition, &draft.Value, err
}
