package mockserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/signpace/signpace/internal/mockserver/samplepdf"
)

// Template is documented at signpacetest.Template.
type Template struct {
	Title  string
	Slots  []string
	Labels []string
	Fields []TemplateField
}

// TemplateField is documented at signpacetest.TemplateField.
type TemplateField struct {
	Label, Type, Slot  string
	Options            []string
	ReadOnly, Required bool
}

// AddTemplate stores a template in the first account and returns its id.
func (s *Server) AddTemplate(t Template) string { return s.first.AddTemplate(t) }

// AddTemplate stores a template and returns its id. It panics if a field names a slot that t lacks.
func (a *Account) AddTemplate(t Template) (id string) {
	a.locked(func() {
		e := &envelope{id: "envelope_" + a.letters(), template: true, state: draft, lifetime: 14 * day}
		a.addFile(e, "envelope_item_"+a.letters(), t.Title+".pdf", samplepdf.New(t.Title))
		a.layOut(e, t)
		a.keep(e)
		id = e.id
	})
	return id
}

// ChangeTemplate is documented at signpacetest.Server.ChangeTemplate.
func (s *Server) ChangeTemplate(id string, t Template) {
	s.locked(func() {
		a := s.ownerOf(id)
		e := a.byID[id]
		if e == nil || !e.template {
			panic(fmt.Sprintf("mock: there is no template %q", id))
		}
		a.layOut(e, t)
	})
}

// layOut gives a template t's title, slots and fields. A slot or a field that it already had keeps its id.
func (a *Account) layOut(e *envelope, t Template) {
	oldSlots, oldFields := e.recipients, e.fields
	e.title, e.recipients, e.fields = t.Title, nil, nil
	addField := func(f field) {
		same := slices.IndexFunc(oldFields, func(old field) bool {
			return old.recipient == f.recipient && old.kind == f.kind && old.label == f.label
		})
		if same >= 0 {
			f.number = oldFields[same].number
		} else {
			f.number = a.next()
		}
		e.fields = append(e.fields, f)
	}
	for _, slot := range t.Slots {
		same := slices.IndexFunc(oldSlots, func(old *recipient) bool { return old.name == slot })
		if same >= 0 {
			e.recipients = append(e.recipients, oldSlots[same])
		} else {
			a.addRecipient(e, recipient{email: "placeholder@example.com", name: slot, role: "SIGNER"})
		}
		addField(field{recipient: e.recipients[len(e.recipients)-1].number, kind: "SIGNATURE", box: defaultBox()})
	}
	var fields []TemplateField
	for _, label := range t.Labels {
		fields = append(fields, TemplateField{Label: label})
	}
	for _, f := range append(fields, t.Fields...) {
		addField(field{
			recipient: slotNumber(e, f.Slot), kind: strings.ToUpper(cmp.Or(f.Type, "text")), label: f.Label,
			box: defaultBox(), options: slices.Clone(f.Options), readOnly: f.ReadOnly, required: f.Required,
		})
	}
}

// slotNumber returns the number of the named slot. An empty name means the first slot, if there is one.
func slotNumber(template *envelope, name string) int {
	for _, slot := range template.recipients {
		if name == "" || name == slot.name {
			return slot.number
		}
	}
	if name != "" {
		panic(fmt.Sprintf("mock: template %q has a field for the slot %q, which is not in Slots", template.title, name))
	}
	return 0
}

// Values is documented at signpacetest.Server.Values.
func (s *Server) Values(envelopeID string) (values map[string]string) {
	s.locked(func() {
		e := s.ownerOf(envelopeID).byID[envelopeID]
		if e == nil {
			return
		}
		values = map[string]string{}
		for _, f := range e.fields {
			if len(f.values) > 0 {
				values[cmp.Or(f.templateLabel, f.label)] = strings.Join(f.values, ", ")
			}
		}
	})
	return values
}
