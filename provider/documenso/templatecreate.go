package documenso

import (
	"context"
	"errors"
	"fmt"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// CreateTemplate implements [signpace.TemplateCreator]. A template is an envelope whose recipients
// have names and no addresses, so it is made by the same steps as a send's draft.
func (p *provider) CreateTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateCreateParams) (*signpace.Template, error) {
	draft := signpace.SendParams{
		Files: params.Files, Sequential: params.Sequential, Title: params.Title,
		Subject: params.Subject, Message: params.Message, Extra: params.Extra,
	}
	for i, slot := range params.Slots {
		if err := wire.CheckLength(fmt.Sprintf("Slots[%d].Name", i), slot.Name, maxName); err != nil {
			return nil, err
		}
		draft.Signers = append(draft.Signers, signpace.Signer{Name: slot.Name, Role: slot.Role, Fields: slot.Fields})
	}
	payload, err := createPayload("TEMPLATE", draft)
	if err != nil {
		return nil, err
	}
	call.Plan(2) // create and get
	created, err := createDraft(ctx, call, "create", payload, "", params.Files)
	if err != nil {
		return nil, err
	}
	template, err := p.finishTemplate(ctx, call, created.ID, draft)
	if err != nil {
		return nil, discardTemplate(ctx, call, created.ID, err)
	}
	return template, nil
}

func (p *provider) finishTemplate(ctx context.Context, call *signpace.Call, id string, draft signpace.SendParams) (*signpace.Template, error) {
	if p.mustReadDraft(call, draft) {
		if err := p.completer(call, draft)(ctx, id); err != nil {
			return nil, err
		}
	}
	return p.GetTemplate(ctx, call, id)
}

// discardTemplate deletes a template that may lack fields, and returns cause. The outcome is unknown
// only if the template may remain.
func discardTemplate(ctx context.Context, call *signpace.Call, id string, cause error) error {
	err := post(ctx, call, "delete", target{id}, nil)
	failure := wire.AsError(cause)
	failure.OutcomeUnknown = err != nil && !errors.Is(err, signpace.ErrNotFound)
	if failure.OutcomeUnknown {
		failure.EnvelopeID = id
	}
	return failure
}

// DeleteTemplate implements [signpace.TemplateDeleter]. It reads the template first, since the server
// deletes documents by the same route.
func (p *provider) DeleteTemplate(ctx context.Context, call *signpace.Call, id string) error {
	call.Plan(2)
	defer p.templates.Forget(call, id)
	if _, err := getTemplate(ctx, call, id); err != nil {
		return err
	}
	return post(ctx, call, "delete", target{id}, nil)
}
