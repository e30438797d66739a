package signpacetest

import (
	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

// Template describes a template for [Server.AddTemplate].
type Template struct {
	Title  string
	Slots  []string        // one signer each, with a signature field
	Labels []string        // the labels of the first slot's text fields
	Fields []TemplateField // further fields, of any type

	// Filled has, by slot, the address of a person whom the template already names. A send may leave
	// such a slot out. A vendor whose templates name nobody ignores it.
	Filled map[string]string
}

// TemplateField is one field of a [Template].
type TemplateField struct {
	Label string
	Type  signpace.FieldType // text by default
	// Slot owns the field, and is the first by default. AddTemplate panics if it is not in Slots.
	Slot               string
	Options            []string // of a radio group, a checkbox or a dropdown
	ReadOnly, Required bool
	Value              string // what the template itself has in the field
}

func (t Template) internal() mockserver.Template {
	template := mockserver.Template{Title: t.Title, Slots: t.Slots, Labels: t.Labels, Filled: t.Filled}
	for _, f := range t.Fields {
		template.Fields = append(template.Fields, mockserver.TemplateField{
			Label: f.Label, Type: string(f.Type), Slot: f.Slot, Value: f.Value, Options: f.Options, ReadOnly: f.ReadOnly, Required: f.Required,
		})
	}
	return template
}

// AddTemplate stores a template in the first account and returns its id.
func (s *Server) AddTemplate(t Template) string { return s.mock.AddTemplate(t.internal()) }

// AddTemplate stores a template in this account and returns its id.
func (a *Account) AddTemplate(t Template) string { return a.mock.AddTemplate(t.internal()) }

// ChangeTemplate edits a template as its owner would in the vendor's app. Slots and fields that stay
// keep their ids. It panics if there is no such template.
func (s *Server) ChangeTemplate(id string, t Template) { s.mock.ChangeTemplate(id, t.internal()) }

// Values returns the values that the sender prefilled on an envelope, by label, or nil if there
// is no such envelope. A checkbox's choices are joined by ", ". A date is the day that the signer
// sees, as 2006-01-02, on a server in the local time zone.
func (s *Server) Values(envelopeID string) map[string]string { return s.mock.Values(envelopeID) }
