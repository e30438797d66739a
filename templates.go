package signpace

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/once/fingerprint"
)

// TemplateService makes and reads the templates stored at the vendor, and sends from them.
type TemplateService struct{ client *Client }

// Template is a stored envelope with slots for its recipients.
type Template struct {
	ID, Title string
	Slots     []string // the names of the recipients to fill in, in order
	// OptionalSlots are those of Slots that a send may leave out. SavedRecipients are the people that
	// the template already has for some of those: each is invited unless a send fills their slot.
	OptionalSlots   []string
	SavedRecipients []TemplateRecipient
	// Sequential says that the template invites its signers in turn, never two at once.
	Sequential bool
	Labels     []string        // of the fields that can be prefilled; lists leave them out
	Fields     []TemplateField // those fields, in full
	Raw        json.RawMessage // the vendor's reply
}

// TemplateSendParams describe an envelope made from a template. As with
// [SendParams], what the vendor can't honour is an error.
type TemplateSendParams struct {
	TemplateID string
	// Recipients must fill every slot but the optional ones, or the template's placeholder would be mailed.
	Recipients []TemplateRecipient
	// Values prefill the template's fields, by label. [TemplateField] gives their forms.
	Values map[string]string
	// Sequential invites each recipient only when the one before has signed. A template's own order
	// holds, and those whom it would invite together go in the order of Recipients.
	Sequential bool

	// These are as in [SendParams].
	Title                string
	Subject, Message     string
	ExpiresInDays        int
	RemindEveryDays      int
	InApp                bool
	ReturnURL, Reference string
	Extra                map[string]any
}

// TemplateRecipient fills one of a template's slots.
type TemplateRecipient struct {
	Slot        string
	Email, Name string
	Protection  Protection
}

// TemplateListParams filter [TemplateService.List]. The zero value lists everything.
type TemplateListParams struct {
	Search string
	Extra  url.Values
}

// Send makes an envelope from a template and invites its recipients, with the
// guarantees of [EnvelopeService.Send]. Where the vendor has no means to de-duplicate
// this call, it takes no key, and an attempt in doubt is not repeated.
func (s *TemplateService) Send(ctx context.Context, params TemplateSendParams, opts ...CallOption) (env *Envelope, err error) {
	err = operate(ctx, s.client, "Templates.Send", []string{params.TemplateID}, opts, func(ctx context.Context, op TemplateSender, call *Call) error {
		params, what, err := params.prepared(s.client.profile)
		if err != nil {
			return err
		}
		env, err = call.sendOnce(ctx, what, func(ctx context.Context) (*Envelope, error) { return op.SendTemplate(ctx, call, params) })
		return err
	})
	return env, err
}

// Check returns the error that Send would return before its first request, if
// any. It makes none, so it does not compare params with the template: see [Template.CheckValues].
func (s *TemplateService) Check(ctx context.Context, params TemplateSendParams, opts ...CallOption) error {
	_, err := s.Send(ctx, params, append(slices.Clone(opts), checkOnly)...)
	return err
}

// Get returns a template.
func (s *TemplateService) Get(ctx context.Context, id string, opts ...CallOption) (template *Template, err error) {
	err = operate(ctx, s.client, "Templates.Get", []string{id}, opts, func(ctx context.Context, op TemplateGetter, call *Call) (err error) {
		template, err = op.GetTemplate(ctx, call, id)
		return err
	})
	return template, err
}

// List yields templates as [EnvelopeService.List] yields envelopes.
func (s *TemplateService) List(ctx context.Context, params TemplateListParams, opts ...CallOption) iter.Seq2[*Template, error] {
	params.Extra = cloneValues(params.Extra)
	return paginate(func(t *Template) string { return t.ID }, func(number int) (page Page[Template], err error) {
		err = operate(ctx, s.client, "Templates.List", nil, opts, func(ctx context.Context, op TemplateLister, call *Call) (err error) {
			page, err = op.ListTemplates(ctx, call, params, number)
			return err
		})
		return page, err
	})
}

func (p TemplateSendParams) prepared(profile Profile) (TemplateSendParams, fingerprint.Content, error) {
	if len(p.Recipients) == 0 {
		return p, nil, invalid("Recipients", "there is no recipient")
	}
	what, err := p.Invitation().describe(profile)
	if err != nil {
		return p, nil, err
	}
	what.Add("template", p.TemplateID)
	if p.Sequential && !profile.Offers.TemplateOrder {
		return p, nil, notOffered(profile, "Sequential")
	}
	if p.Sequential {
		what.Add("sequential", "true")
	}
	p.Recipients = slices.Clone(p.Recipients)
	for i := range p.Recipients {
		r, field := &p.Recipients[i], fmt.Sprintf("Recipients[%d]", i)
		r.Slot = strings.TrimSpace(r.Slot)
		entry := "slot:" + r.Slot
		if _, filled := what[entry+".email"]; filled || r.Slot == "" {
			return p, nil, invalid(field+".Slot", "%q is blank or filled twice", r.Slot)
		}
		if err := preparePerson(&r.Email, r.Name, field); err != nil {
			return p, nil, err
		}
		what.AddPerson(entry, r.Email, r.Name)
		if err := r.Protection.describe(profile, field, entry, what); err != nil {
			return p, nil, err
		}
	}
	for label, value := range p.Values {
		if err := checkText(fmt.Sprintf("Values[%q]", label), value); err != nil {
			return p, nil, err
		}
		what.Add("value:"+label, value)
	}
	return p, what, nil
}
