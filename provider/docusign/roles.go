package docusign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/wire"
)

// fillRoles gives no routing order, since one that differs from the template's would add a recipient.
func fillRoles(t *template, params signpace.TemplateSendParams) ([]wire.Object, error) {
	var roles []wire.Object
	for i, r := range t.roles() {
		who, err := r.filledBy(params.Recipients)
		if err != nil {
			return nil, err
		}
		tabs, err := fillTabs(r, params.Values)
		if err != nil {
			return nil, err
		}
		role := wire.Object{}
		if params.InApp && r.list != copiesList {
			role["clientUserId"] = strconv.Itoa(i + 1)
		}
		wire.Set(role, "accessCode", string(who.Protection.AccessCode))
		if len(tabs) > 0 {
			role["tabs"] = tabs
		}
		if r.saved() && r.Name != "" && len(role) == 0 { // the template says it all
			continue
		}
		maps.Copy(role, person(who.Email, who.Name))
		role["roleName"] = r.RoleName
		roles = append(roles, role)
	}
	return roles, nil
}

// saved reports whether a template's role already has a person.
func (r recipient) saved() bool { return r.Email != "" }

// filledBy returns the person for a template's role. Docusign keeps a role's saved person, and would
// invite anyone else as well, so another person is refused.
func (r recipient) filledBy(people []signpace.TemplateRecipient) (signpace.TemplateRecipient, error) {
	at := slices.IndexFunc(people, func(p signpace.TemplateRecipient) bool { return p.Slot == r.slot() })
	if at < 0 {
		return signpace.TemplateRecipient{Email: r.Email, Name: r.Name}, nil
	}
	who, field := people[at], fmt.Sprintf("Recipients[%d]", at)
	name := strings.TrimSpace(who.Name)
	switch {
	case r.list == copiesList && who.Protection != (signpace.Protection{}):
		return who, wire.Invalid(field+".Protection", "a CC is mailed their copy, which no code protects")
	case !r.saved():
		return who, nil
	case !address.Same(who.Email, r.Email), name != "" && r.Name != "" && !strings.EqualFold(name, r.Name):
		return who, wire.Invalid(field, "the template's slot %q already has %s <%s>, and Docusign would invite both people; leave the slot out, or clear it in the template", r.slot(), r.Name, r.Email)
	}
	who.Email, who.Name = r.Email, cmp.Or(r.Name, name)
	return who, nil
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

func fillTabs(r recipient, values map[string]string) (wire.Object, error) {
	tabs := wire.Object{}
	for _, f := range r.fields() {
		switch value := values[f.Label]; {
		case value == "" || f.Label == "":
		case f.Type == signpace.FieldRadio:
			addTab(tabs, f.list, wire.Object{"groupName": f.name, "radios": []wire.Object{{"value": value, "selected": "true"}}})
		case f.Type == signpace.FieldCheckbox:
			for i, box := range f.boxes {
				selected := slices.Contains(strings.Split(value, "\n"), f.Options[i])
				addTab(tabs, f.list, wire.Object{"tabLabel": box, "selected": strconv.FormatBool(selected)})
			}
		case f.list != numericalList:
			addTab(tabs, f.list, wire.Object{"tabLabel": f.name, "value": value})
		case plainNumber.MatchString(value):
			addTab(tabs, f.list, wire.Object{"tabLabel": f.name, "numericalValue": value})
		default:
			return nil, wire.Invalid(fmt.Sprintf("Values[%q]", f.Label), "Docusign formats this number itself, so write it like 1234.5, not %q", value)
		}
	}
	return tabs, nil
}

func wantsPhoneCheck(p signpace.TemplateRecipient) bool { return p.Protection.SecondFactor }

// addPhoneChecks changes the recipients of a draft, because a template's role has no field for a second
// factor. The request has no address, so it mails nobody, and is safe to repeat.
func addPhoneChecks(ctx context.Context, call *signpace.Call, draft *envelope, people []signpace.TemplateRecipient, workflowID string) error {
	lists := wire.Object{}
	for _, r := range draft.Recipients {
		for _, p := range people {
			if wantsPhoneCheck(p) && p.Slot == r.slot() {
				addTab(lists, r.list, wire.Object{"recipientId": r.ID, "identityVerification": phoneCheck(workflowID, p.Protection.Phone)})
			}
		}
	}
	if len(lists) == 0 {
		return nil
	}
	return put(ctx, call, envelopePath(draft.ID)+"/recipients", lists)
}
