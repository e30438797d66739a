package docusign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

const (
	maxTemplateSearch = 48
	// checked is the only option of a checkbox that is in no group.
	checked = "true"
)

type template struct {
	ID         string     `json:"templateId"`
	Name       string     `json:"name"`
	Subject    string     `json:"emailSubject"`
	Documents  []document `json:"documents"`
	Recipients recipients `json:"recipients"`
}

type tab struct {
	Label     string   `json:"tabLabel"`
	Locked    string   `json:"locked"`
	Groups    []string `json:"tabGroupLabels"` // of a checkbox
	GroupName string   `json:"groupName"`      // of radio buttons
	Radios    []option `json:"radios"`
	Items     []option `json:"listItems"`
}

type option struct {
	Value  string `json:"value"`
	Locked string `json:"locked"`
}

// fieldType returns the type of the tabs in a list, or nothing if they can't be prefilled.
func fieldType(list string) signpace.FieldType {
	return map[string]signpace.FieldType{
		"textTabs": signpace.FieldText, "emailTabs": signpace.FieldText, "ssnTabs": signpace.FieldText, "zipTabs": signpace.FieldText,
		"numberTabs": signpace.FieldNumber, "dateTabs": signpace.FieldDate, "listTabs": signpace.FieldDropdown,
		"checkboxTabs": signpace.FieldCheckbox, "radioGroupTabs": signpace.FieldRadio,
	}[list]
}

// field describes a tab. A checkbox in a group is one option of a field that has the group's label.
func (t tab) field(list string) signpace.TemplateField {
	f := signpace.TemplateField{Label: cmp.Or(t.GroupName, t.Label), Type: fieldType(list), ReadOnly: strings.EqualFold(t.Locked, "true")}
	for _, o := range slices.Concat(t.Radios, t.Items) {
		f.Options = append(f.Options, o.Value)
		f.ReadOnly = f.ReadOnly || strings.EqualFold(o.Locked, "true")
	}
	switch {
	case f.Type != signpace.FieldCheckbox:
	case len(t.Groups) > 0:
		f.Label, f.Options = t.Groups[0], []string{t.Label}
	default:
		f.Options = []string{checked}
	}
	return f
}

// eachField calls visit for each of r's tabs that can be prefilled.
func (r recipient) eachField(visit func(list string, t tab, f signpace.TemplateField)) {
	for _, list := range slices.Sorted(maps.Keys(r.Tabs)) {
		for _, t := range r.Tabs[list] {
			if f := t.field(list); f.Type != "" && f.Label != "" {
				f.Slot = r.slot()
				visit(list, t, f)
			}
		}
	}
}

func (r recipient) slot() string { return strings.TrimSpace(r.RoleName) }

// roles leaves out the recipients who have no role name, since a send can't address them.
func (t *template) roles() recipients {
	return slices.DeleteFunc(slices.Clone(t.Recipients), func(r recipient) bool { return r.slot() == "" })
}

func toTemplate(reply wire.Kept[template]) *signpace.Template {
	result := &signpace.Template{ID: reply.Value.ID, Title: reply.Value.Name, Raw: reply.Raw}
	for _, r := range reply.Value.roles() {
		result.Slots = append(result.Slots, r.slot())
		r.eachField(func(_ string, _ tab, f signpace.TemplateField) {
			group := slices.IndexFunc(result.Fields, func(other signpace.TemplateField) bool {
				return f.Type == signpace.FieldCheckbox && other.Type == f.Type && other.Label == f.Label && other.Slot == f.Slot
			})
			if group < 0 {
				result.Fields = append(result.Fields, f)
			} else if options := &result.Fields[group].Options; !slices.Contains(*options, f.Options[0]) {
				*options = append(*options, f.Options[0])
			}
		})
	}
	result.Labels = wire.Labels(result.Fields)
	return result
}

func getTemplate(ctx context.Context, call *signpace.Call, id string) (reply wire.Kept[template], err error) {
	err = call.Do(ctx, signpace.Request{Path: "/templates/" + url.PathEscape(id) + "?include=tabs"}, &reply)
	if err == nil && reply.Value.ID == "" {
		err = &signpace.Error{Message: "the reply has no template id; check the base URL"}
	}
	return reply, err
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
// Docusign mails a role that the template does not have, and drops a value that has no field.
func (p *provider) SendTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateSendParams) (*signpace.Envelope, error) {
	in := params.Invitation()
	err := checkInvitation(in)
	for i, r := range params.Recipients {
		err = cmp.Or(err, checkPerson(fmt.Sprintf("Recipients[%d].", i), r.Email, r.Name))
	}
	if err != nil {
		return nil, err
	}
	s := &sender{call: call}
	s.create = func(ctx context.Context, lease once.Lease) error {
		return p.templates.Use(ctx, call, params.TemplateID, getTemplate, func(t wire.Kept[template]) error {
			definition, defined, err := defineFromTemplate(call, lease, t, in, params)
			if err != nil {
				return err
			}
			s.check = func(drafted recipients) error {
				if t.Value.fits(drafted, params.Recipients) {
					return nil
				}
				p.templates.Forget(call, params.TemplateID) // it may have changed since it was read
				return wire.WrongRecipients(once.ErrStartOver)
			}
			return s.post(ctx, signpace.Request{JSON: definition}, defined)
		})
	}
	requests := 2 + p.templates.Requests(call, params.TemplateID) // create and send
	if _, keyGiven := call.ClaimIdempotencyKey(); !keyGiven {
		requests++ // to read the draft's recipients, which the search for a key would show
	}
	return s.run(ctx, p, requests)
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
	if err := cmp.Or(wire.CheckSlots(described.Slots, params.Recipients), described.CheckValues(params.Values)); err != nil {
		return nil, nil, err
	}
	in.Title = cmp.Or(in.Title, t.Name)
	definition, err := define(call, in, lease, cmp.Or(t.Subject, in.Title, "Please sign"))
	if err != nil {
		return nil, nil, err
	}
	definition["templateId"], definition["templateRoles"] = params.TemplateID, fillRoles(t, params)
	draft := wire.Kept[envelope]{Value: envelope{Documents: t.Documents}}
	err = recode(definition, &draft)
	return definition, &draft.Value, err
}

// fillRoles gives no routing order, since one that differs from the template's would add a recipient.
func fillRoles(t *template, params signpace.TemplateSendParams) []wire.Object {
	var roles []wire.Object
	for i, r := range t.roles() {
		at := slices.IndexFunc(params.Recipients, func(p signpace.TemplateRecipient) bool { return p.Slot == r.slot() })
		role := person(params.Recipients[at].Email, params.Recipients[at].Name)
		role["roleName"] = r.RoleName
		if params.InApp && r.list != copiesList {
			role["clientUserId"] = strconv.Itoa(i + 1)
		}
		if tabs := fillTabs(r, params.Values); len(tabs) > 0 {
			role["tabs"] = tabs
		}
		roles = append(roles, role)
	}
	return roles
}

func fillTabs(r recipient, values map[string]string) wire.Object {
	tabs := wire.Object{}
	r.eachField(func(list string, t tab, f signpace.TemplateField) {
		switch value := values[f.Label]; {
		case value == "":
		case f.Type == signpace.FieldRadio:
			addTab(tabs, list, wire.Object{"groupName": t.GroupName, "radios": []wire.Object{{"value": value, "selected": "true"}}})
		case f.Type == signpace.FieldCheckbox:
			selected := slices.Contains(strings.Split(value, "\n"), f.Options[0])
			addTab(tabs, list, wire.Object{"tabLabel": t.Label, "selected": strconv.FormatBool(selected)})
		default:
			addTab(tabs, list, wire.Object{"tabLabel": t.Label, "value": value})
		}
	})
	return tabs
}
