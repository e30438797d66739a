package signpace

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// TemplateCreateParams describe a template. Files and Slots are required, and the rest is as in [SendParams].
type TemplateCreateParams struct {
	Files      []File
	Slots      []Slot
	Sequential bool

	Title            string
	Subject, Message string
	Extra            map[string]any
}

// Slot is a place in a template for a person, who is named when the template is sent.
type Slot struct {
	Name   string // such as "Employee"
	Role   Role
	Fields []Field // as in [Signer]; a send's Values fill them by label
}

// Create stores a template at the vendor, and mails nobody. It takes no idempotency key: if the error
// matches [ErrOutcomeUnknown], the template may exist, and [TemplateService.List] finds it by its title.
func (s *TemplateService) Create(ctx context.Context, params TemplateCreateParams, opts ...CallOption) (template *Template, err error) {
	err = operate(ctx, s.client, "Templates.Create", nil, opts, func(ctx context.Context, op TemplateCreator, call *Call) error {
		params, err := params.prepared(ctx, s.client.profile)
		if err != nil {
			return err
		}
		template, err = op.CreateTemplate(ctx, call, params)
		return err
	})
	return template, err
}

// Delete removes a template. Envelopes that were sent from it stay. It fails for an id that is not a template's.
func (s *TemplateService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return operate(ctx, s.client, "Templates.Delete", []string{id}, opts, func(ctx context.Context, op TemplateDeleter, call *Call) error {
		return op.DeleteTemplate(ctx, call, id)
	})
}

func (p TemplateCreateParams) prepared(ctx context.Context, profile Profile) (_ TemplateCreateParams, err error) {
	switch {
	case len(p.Files) == 0:
		return p, invalid("Files", "there is no file")
	case !slices.ContainsFunc(p.Slots, func(s Slot) bool { return s.Role.acts() }):
		return p, invalid("Slots", "nobody signs or approves")
	}
	if _, err := (Invitation{Title: p.Title, Subject: p.Subject, Message: p.Message, Extra: p.Extra}).describe(profile); err != nil {
		return p, err
	}
	p.Slots = slices.Clone(p.Slots)
	for i := range p.Slots {
		slot, field := &p.Slots[i], fmt.Sprintf("Slots[%d]", i)
		slot.Name = strings.TrimSpace(slot.Name)
		if slot.Name == "" || slices.ContainsFunc(p.Slots[:i], func(s Slot) bool { return s.Name == slot.Name }) {
			return p, invalid(field+".Name", "%q is blank or used twice", slot.Name)
		}
		if err := checkText(field+".Name", slot.Name); err != nil {
			return p, err
		}
		if err := slot.Role.check(profile, field, len(slot.Fields)); err != nil {
			return p, err
		}
		slot.Fields, err = prepareFields(slot.Fields, len(p.Files), profile, field)
		if err != nil {
			return p, err
		}
	}
	p.Files, err = checkFiles(ctx, p.Files, profile)
	if err != nil {
		return p, err
	}
	for i, slot := range p.Slots {
		if err := fitToPages(slot.Fields, p.Files, fmt.Sprintf("Slots[%d]", i)); err != nil {
			return p, err
		}
	}
	return p, nil
}
