package docusign

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// CreateTemplate implements [signpace.TemplateCreator]. It describes the template from the request,
// since the reply has only the id.
func (*provider) CreateTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateCreateParams) (*signpace.Template, error) {
	slots, err := defineSlots(params)
	err = cmp.Or(err, checkUpload(params.Files),
		wire.CheckLength("Subject", params.Subject, maxSubject), wire.CheckLength("Message", params.Message, maxMessage),
		wire.Reserved("Extra", params.Extra, "recipients", "documents", "templateId"))
	if err != nil {
		return nil, err
	}
	title := cmp.Or(params.Title, params.Files[0].Name)
	definition := wire.Object{"name": wire.Or(params.Title, title), "emailSubject": wire.Or(params.Subject, wire.Clip(title, maxSubject)), "recipients": slots}
	wire.Set(definition, "emailBlurb", params.Message)
	definition, err = wire.Extend("Extra", definition, params.Extra)
	if err != nil {
		return nil, err
	}
	form, _, err := uploadForm(definition, params.Files)
	if err != nil {
		return nil, err
	}
	var defined, reply wire.Kept[template]
	if err := recode(definition, &defined); err != nil {
		return nil, err
	}
	if err := call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: "/templates", Form: form}, &reply); err != nil {
		return nil, err
	}
	if err := hiddenFailure(reply.Raw); err != nil {
		return nil, err
	}
	if reply.Value.ID == "" {
		return nil, &signpace.Error{OutcomeUnknown: true, Message: "the reply has no template id; check the base URL"}
	}
	defined.Value.ID, defined.Raw = reply.Value.ID, reply.Raw
	return toTemplate(defined), nil
}

// DeleteTemplate implements [signpace.TemplateDeleter]. It reads the template first, because the
// recycle bin takes envelopes too, and would void one.
func (p *provider) DeleteTemplate(ctx context.Context, call *signpace.Call, id string) error {
	call.Plan(2)
	if _, err := getTemplate(ctx, call, id); err != nil {
		return err
	}
	defer p.templates.Forget(call, id)
	for repeated := false; ; repeated = true {
		err := put(ctx, call, "/folders/recyclebin", wire.Object{"envelopeIds": []string{id}})
		switch {
		case repeated && errors.Is(err, signpace.ErrNotFound): // the request in doubt has deleted it
			return nil
		case !errors.Is(err, signpace.ErrOutcomeUnknown):
			return err
		}
		if err := call.Retry(ctx, err); err != nil {
			return err
		}
	}
}
