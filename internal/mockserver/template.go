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

	Filled map[string]string
}

// TemplateField is documented at signpacetest.TemplateField.
type TemplateField struct {
	Label, Type, Slot, Value string
	Options                  []string
	ReadOnly, Required       bool
}

// placeholder is the address of a slot that has no person yet.
const placeholder = "placeholder@example.com"

// AddTemplate stores a template in the first account and returns its id.
func (s *Server) AddTemplate(t Template) string { return s.first.AddTemplate(t) }

// AddTemplate stores a template and returns its id. It panics if a field names a slot that t lacks.
func (a *Account) AddTemplate(t Template) (id string) {
	a.locked(func() {
		e := &Envelope{ID: "envelope_" + a.RandomLetters(), IsTemplate: true, State: Draft, Lifetime: 14 * Day, addedByTest: true}
		a.AddFile(e, "envelope_item_"+a.RandomLetters(), t.Title+".pdf", samplepdf.New(t.Title))
		a.layOut(e, t)
		a.Store(e)
		id = e.ID
	})
	return id
}

// ChangeTemplate is documented at signpacetest.Server.ChangeTemplate.
func (s *Server) ChangeTemplate(id string, t Template) {
	s.locked(func() {
		a := s.ownerOf(id)
		e := a.EnvelopeByID[id]
		if e == nil || !e.IsTemplate {
			panic(fmt.Sprintf("mock: there is no template %q", id))
		}
		a.layOut(e, t)
	})
}

// layOut gives a template t's title, slots and fields. A slot or a field that it already had keeps its id.
func (a *Account) layOut(e *Envelope, t Template) {
	oldSlots, oldFields := e.Recipients, e.Fields
	e.Title, e.Recipients, e.Fields = t.Title, nil, nil
	addField := func(f Field) {
		same := slices.IndexFunc(oldFields, func(old Field) bool {
			return old.RecipientNumber == f.RecipientNumber && old.Kind == f.Kind && old.Label == f.Label
		})
		if same >= 0 {
			f.Number = oldFields[same].Number
		} else {
			f.Number = a.NextNumber()
		}
		e.Fields = append(e.Fields, f)
	}
	for _, slot := range t.Slots {
		same := slices.IndexFunc(oldSlots, func(old *Recipient) bool { return old.Name == slot })
		if same >= 0 {
			e.Recipients = append(e.Recipients, oldSlots[same])
		} else {
			a.AddRecipient(e, Recipient{Name: slot, Role: "SIGNER"})
		}
		r := e.Recipients[len(e.Recipients)-1]
		r.Preset, r.Email = t.Filled[slot] != "", cmp.Or(t.Filled[slot], placeholder)
		addField(Field{RecipientNumber: r.Number, Kind: "SIGNATURE", Box: DefaultBox()})
	}
	var fields []TemplateField
	for _, label := range t.Labels {
		fields = append(fields, TemplateField{Label: label})
	}
	for _, f := range append(fields, t.Fields...) {
		field := Field{
			RecipientNumber: slotNumber(e, f.Slot), Kind: strings.ToUpper(cmp.Or(f.Type, "text")), Label: f.Label,
			Box: DefaultBox(), Options: slices.Clone(f.Options), ReadOnly: f.ReadOnly, Required: f.Required,
		}
		field.Values = field.split(f.Value)
		addField(field)
	}
}

// slotNumber returns the number of the named slot. An empty name means the first slot, if there is one.
func slotNumber(template *Envelope, name string) int {
	for _, slot := range template.Recipients {
		if name == "" || name == slot.Name {
			return slot.Number
		}
	}
	if name != "" {
		panic(fmt.Sprintf("mock: template %q has a field for the slot %q, which is not in Slots", template.Title, name))
	}
	return 0
}

// Values is documented at signpacetest.Server.Values.
func (s *Server) Values(envelopeID string) (values map[string]string) {
	s.locked(func() {
		e := s.ownerOf(envelopeID).EnvelopeByID[envelopeID]
		if e == nil {
			return
		}
		values = map[string]string{}
		for _, f := range e.Fields {
			if len(f.Values) > 0 {
				values[cmp.Or(f.TemplateLabel, f.Label)] = strings.Join(f.Values, ", ")
			}
		}
	})
	return values
}
