package documenso

import (
	"context"
	"fmt"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/wire"
)

// mailedCode is the accessAuth with which the server mails a recipient a code for their last step.
const mailedCode = "TWO_FACTOR_AUTH"

func wantsCode(r signpace.TemplateRecipient) bool { return r.Protection.SecondFactor }

func (r recipient) hasCode() bool { return slices.Contains(r.AuthOptions.AccessAuth, mailedCode) }

// checkCodes refuses a second factor that the draft made from the template could not be given.
func checkCodes(template *envelope, params signpace.TemplateSendParams) error {
	slots := template.slots()
	datePrefilled := func(f field) bool { return f.Type == "DATE" && f.prefillable() && params.Values[f.label()] != "" }
	for i, person := range params.Recipients {
		at := slices.Index(slots, person.Slot)
		if at < 0 || !wantsCode(person) {
			continue
		}
		slot, name := template.Recipients[at], fmt.Sprintf("Recipients[%d].Protection", i)
		switch {
		case slot.Role == "CC":
			return wire.Invalid(name, "the slot %q is a CC, who is mailed a copy that no code protects", person.Slot)
		case !slot.hasCode() && slices.ContainsFunc(template.fieldsOf(slot.ID), datePrefilled):
			return wire.Unsupported(name, "Documenso can't change a recipient whose date field is prefilled; set the second factor on the template's slot")
		}
	}
	return nil
}

// requireCodes gives a second factor to the people of a draft who need one, which the request that
// uses a template can't do. It does only what the draft shows to be undone, so it is safe to call again.
func requireCodes(ctx context.Context, call *signpace.Call, id string, people []signpace.TemplateRecipient) error {
	draft, err := get(ctx, call, id)
	if err != nil {
		return err
	}
	var changes []wire.Object
	for _, r := range draft.Value.Recipients {
		asked := slices.ContainsFunc(people, func(p signpace.TemplateRecipient) bool { return wantsCode(p) && address.Same(p.Email, r.Email) })
		if !asked || r.Role == "CC" || r.hasCode() {
			continue
		}
		// A recipient's own list replaces the envelope's, so it must repeat what the template asks for.
		kept := r.AuthOptions.AccessAuth
		if len(kept) == 0 {
			kept = draft.Value.AuthOptions.GlobalAccessAuth
		}
		if !slices.Contains(kept, mailedCode) {
			changes = append(changes, wire.Object{"id": r.ID, "accessAuth": append(slices.Clone(kept), mailedCode)})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	var reply wire.Kept[struct {
		Data []recipient `json:"data"`
	}]
	if err := post(ctx, call, "recipient/update-many", wire.Object{"envelopeId": id, "data": changes}, &reply); err != nil {
		return err
	}
	protected := slices.DeleteFunc(reply.Value.Data, func(r recipient) bool { return !r.hasCode() })
	if len(protected) < len(changes) {
		return wire.Invalid("Recipients", "the server did not apply the second factor, so nobody was invited")
	}
	return nil
}
