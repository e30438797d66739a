package dropboxsign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/pace/sleep"
	"github.com/signpace/signpace/provider/internal/wire"
)

const createTemplatePath = "/template/create"

// CreateTemplate implements [signpace.TemplateCreator]. The vendor builds the template after it has
// answered, so this waits, for the settle time at most, until the template can be read.
func (p *provider) CreateTemplate(ctx context.Context, call *signpace.Call, params signpace.TemplateCreateParams) (*signpace.Template, error) {
	body, err := p.templateBody(params)
	if err != nil {
		return nil, err
	}
	parts, err := toForm(body, params.Files)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Template template `json:"template"`
	}
	call.Plan(2)
	if err := call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: createTemplatePath, Form: parts}, &reply); err != nil {
		return nil, err
	}
	id := reply.Template.ID
	if id == "" {
		return nil, &signpace.Error{OutcomeUnknown: true, Message: "the reply has no template id; check the base URL"}
	}
	end := time.Now().Add(p.settle)
	for pause := firstPause; ; pause *= 2 {
		created, err := p.GetTemplate(ctx, call, id)
		if err == nil {
			return created, nil
		}
		building := errors.Is(err, signpace.ErrNotFound) || errors.Is(err, signpace.ErrNotReady)
		if !building || time.Until(end) <= pause || sleep.For(ctx, pause) != nil {
			return nil, &signpace.Error{OutcomeUnknown: true, Err: err, Message: fmt.Sprintf("Dropbox Sign accepted template %s, and it could not be read", id)}
		}
	}
}

func (p *provider) templateBody(params signpace.TemplateCreateParams) (wire.Object, error) {
	title := cmp.Or(params.Title, wire.Clip(params.Files[0].Name, maxTitle))
	body, err := p.newBody(signpace.Invitation{Title: title, Subject: params.Subject, Message: params.Message, Extra: params.Extra})
	if err != nil {
		return nil, err
	}
	delete(body, "allow_decline") // each send decides that
	if err := wire.Reserved("Extra", params.Extra, "signer_roles", "cc_roles"); err != nil {
		return nil, err
	}
	form, err := addSlots(body, params)
	if err != nil {
		return nil, err
	}
	metadata, err := callersMetadata(params.Extra)
	if err != nil {
		return nil, err
	}
	if err := form.addTo(metadata); err != nil {
		return nil, err
	}
	extra := wire.Object{}
	maps.Copy(extra, params.Extra)
	extra["metadata"] = metadata
	if params.Title == "" {
		body["title"] = wire.Default(title)
	}
	return extend(body, extra)
}

// addSlots adds the roles and their fields to body, and returns the template's form.
func addSlots(body wire.Object, params signpace.TemplateCreateParams) (form, error) {
	var (
		roles  []wire.Object
		copied []string
	)
	for i, slot := range params.Slots {
		field := fmt.Sprintf("Slots[%d]", i)
		switch {
		case slot.Role == signpace.RoleCC:
			copied = append(copied, slot.Name)
		case len(slot.Fields) == 0:
			return form{}, wire.Unsupported(field+".Fields", "Dropbox Sign has no default place to sign in a template; give a field")
		case params.Sequential && copied != nil:
			return form{}, wire.Unsupported(field, ccInTurn)
		case params.Sequential:
			roles = append(roles, wire.Object{"name": slot.Name, "order": i})
		default:
			roles = append(roles, wire.Object{"name": slot.Name})
		}
	}
	l := newLayout(len(roles), params.Sequential)
	l.template = true
	var signers []string
	for i, slot := range params.Slots {
		if slot.Role == signpace.RoleCC {
			continue
		}
		if err := l.add(len(signers), fmt.Sprintf("Slots[%d]", i), slot.Fields); err != nil {
			return form{}, err
		}
		signers = append(signers, slot.Name)
	}
	var merged []wire.Object
	for i, f := range l.form.Fields {
		l.form.Fields[i].Role = signers[f.Signer]
		kind := "text"
		if f.hasBoxes() {
			kind = "checkbox"
		}
		for _, name := range f.MergeNames {
			merged = append(merged, wire.Object{"name": name, "type": kind})
		}
	}
	l.addPlaced(body)
	body["signer_roles"] = roles
	if copied != nil {
		body["cc_roles"] = copied
	}
	if merged != nil {
		body["merge_fields"] = merged
	}
	return l.form, nil
}

// DeleteTemplate implements [signpace.TemplateDeleter].
func (*provider) DeleteTemplate(ctx context.Context, call *signpace.Call, id string) error {
	return call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: "/template/delete/" + url.PathEscape(id)}, nil)
}
