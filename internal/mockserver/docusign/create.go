package docusign

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
)

// envelopeDefinition defines an envelope or a template.
type envelopeDefinition struct {
	Status, TransactionID, EmailSubject, EmailBlurb, TemplateID string
	Name                                                        string // of a template

	Documents     []struct{ DocumentID, Name, FileExtension, DocumentBase64 string }
	Recipients    recipientLists
	TemplateRoles []personInput
	CustomFields  struct{ TextCustomFields []customField }
	Notification  struct {
		Expirations struct{ ExpireAfter string }
		Reminders   struct{ ReminderEnabled, ReminderFrequency string }
	}
}

type recipientLists struct{ Signers, CertifiedDeliveries, CarbonCopies []personInput }

type personInput struct {
	RecipientID, Email, Name, RoutingOrder, ClientUserID, RoleName string
	protection

	Tabs tabLists
}

// listOf returns the name of the list of recipients that r is in.
func listOf(r *mockserver.Recipient) string {
	switch {
	case r.CC:
		return "carbonCopies"
	case r.Viewer:
		return "certifiedDeliveries"
	}
	return "signers"
}

// maxRequest is the most bytes that Docusign takes in one request.
const maxRequest = 35_651_584

type customField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Show  string `json:"show,omitempty"`
}

// numberOr returns fallback for text that is not a whole number.
func numberOr(text string, fallback int) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return fallback
	}
	return n
}

// tooLong applies the limit that most of Docusign's texts have.
func tooLong(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return utf8.RuneCountInString(text) > 100 })
}

func (d *mock) readDefinition(r *mockserver.Request) (def envelopeDefinition, refusal *mockserver.Reply) {
	body, size := r.Body, 0
	for _, part := range r.Parts {
		body, size = r.Parts[0].Data, size+len(part.Data)
	}
	if max(size, len(body)) > maxRequest {
		return def, d.reject("", "The request is too large.")
	}
	if json.Unmarshal(body, &def) != nil {
		return def, d.invalid("body")
	}
	return def, nil
}

func (d *mock) create(r *mockserver.Request) *mockserver.Reply {
	def, refusal := d.readDefinition(r)
	if refusal != nil {
		return refusal
	}
	if earlier := d.transaction(def.TransactionID); len(earlier) > 0 && d.RefuseRepeat {
		return d.invalid("transactionId")
	} else if len(earlier) > 0 && d.ReplayRepeat {
		return d.summary(earlier[0])
	}
	e, refusal := d.build(r, def)
	if refusal != nil {
		return refusal
	}
	flaw, sendNow := d.checkTabs(e, def), strings.EqualFold(def.Status, "sent")
	if !d.CheckOnSend || sendNow {
		if flaw != nil {
			return flaw
		}
		if refusal := d.chargeAllowance(); refusal != nil {
			return refusal
		}
	}
	d.Store(e)
	d.details[e] = &envelopeDetails{transactionID: def.TransactionID, customFields: def.CustomFields.TextCustomFields, flaw: flaw}
	if def.TransactionID != "" {
		d.byTransaction[def.TransactionID] = append(d.byTransaction[def.TransactionID], e)
	}
	for _, f := range def.CustomFields.TextCustomFields {
		d.byCustomField[f.Name+"="+f.Value] = append(d.byCustomField[f.Name+"="+f.Value], e)
	}
	if sendNow {
		d.send(e)
	}
	return d.summary(e)
}

func (d *mock) chargeAllowance() *mockserver.Reply {
	if d.allowance.Take(d.Now()).Allowed {
		return nil
	}
	return d.reject("ENVELOPE_ALLOWANCE_EXCEEDED", "The plan has no envelopes left.")
}

// transaction returns the envelopes that were created with the id in the last 7 days.
func (d *mock) transaction(id string) []*mockserver.Envelope {
	return slices.DeleteFunc(slices.Clone(d.byTransaction[id]), func(e *mockserver.Envelope) bool { return d.Now().Sub(e.Created) > 7*mockserver.Day })
}

func (d *mock) summary(e *mockserver.Envelope) *mockserver.Reply {
	return mockserver.JSONReply(http.StatusCreated, mockserver.Object{
		"envelopeId": e.ID, "status": statusOf(e), "statusDateTime": formatTime(d.Now()), "uri": "/envelopes/" + e.ID,
	})
}

// build makes a draft that is not yet stored, or the reply that refuses it.
func (d *mock) build(r *mockserver.Request, def envelopeDefinition) (*mockserver.Envelope, *mockserver.Reply) {
	switch {
	case tooLong(def.EmailSubject), def.EmailSubject == "" && def.TemplateID == "":
		return nil, d.invalid("emailSubject")
	case utf8.RuneCountInString(def.EmailBlurb) > 10_000:
		return nil, d.invalid("emailBlurb")
	case slices.ContainsFunc(def.CustomFields.TextCustomFields, func(f customField) bool { return tooLong(f.Name, f.Value) }):
		return nil, d.invalid("customFields")
	}
	e := newDraft(d.NewUUID(), def)
	if def.TemplateID != "" {
		return e, d.useTemplate(e, def)
	}
	return e, d.addContent(r, e, def)
}

func newDraft(id string, def envelopeDefinition) *mockserver.Envelope {
	e := &mockserver.Envelope{
		ID: id, State: mockserver.Draft, Sequential: true, Title: def.EmailSubject, Subject: def.EmailSubject, Message: def.EmailBlurb,
		Lifetime: time.Duration(numberOr(def.Notification.Expirations.ExpireAfter, 120)) * mockserver.Day,
	}
	if reminders := def.Notification.Reminders; reminders.ReminderEnabled == "true" {
		e.RemindEvery = time.Duration(numberOr(reminders.ReminderFrequency, 0)) * mockserver.Day
	}
	return e
}

// addContent gives e the documents and recipients of def, or returns the reply that refuses them.
func (d *mock) addContent(r *mockserver.Request, e *mockserver.Envelope, def envelopeDefinition) *mockserver.Reply {
	people := def.Recipients
	if len(def.Documents) == 0 || len(people.Signers)+len(people.CertifiedDeliveries) == 0 {
		return d.reject("ENVELOPE_IS_INCOMPLETE", "An envelope needs a document and a signer.")
	}
	for _, doc := range def.Documents {
		data, _ := base64.StdEncoding.DecodeString(doc.DocumentBase64) // bad text is then not a PDF
		for _, p := range r.Parts {
			if kind, params, _ := mime.ParseMediaType(p.Disposition); kind == "file" && params["documentid"] == doc.DocumentID {
				data = p.Data
			}
		}
		if isWord(doc.FileExtension, data) {
			data = samplepdf.New(doc.Name, "/FlateDecode") // stands for the conversion, and may hold any anchor
		}
		if !mockserver.IsPDF(data) {
			return d.reject("UNABLE_TO_LOAD_DOCUMENT", "Document "+doc.DocumentID+" is missing or is not a PDF.")
		}
		d.AddFile(e, doc.DocumentID, doc.Name, data)
	}
	lists := map[string][]personInput{"signers": people.Signers, "certifiedDeliveries": people.CertifiedDeliveries, "carbonCopies": people.CarbonCopies}
	for _, list := range []string{"signers", "certifiedDeliveries", "carbonCopies"} {
		for _, p := range lists[list] {
			if refusal := d.addPerson(e, p, list); refusal != nil {
				return refusal
			}
		}
	}
	return nil
}

// isWord reports whether data starts as a Word file with that extension does.
func isWord(extension string, data []byte) bool {
	return extension == "docx" && bytes.HasPrefix(data, []byte("PK")) || extension == "doc" && bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0"))
}

func (d *mock) addPerson(e *mockserver.Envelope, p personInput, list string) *mockserver.Reply {
	order := numberOr(p.RoutingOrder, 1)
	placeholder := e.IsTemplate && p.RoleName != "" && p.Email == ""
	switch {
	case !placeholder && !mockserver.EmailPattern.MatchString(p.Email), tooLong(p.Email):
		return d.reject("INVALID_EMAIL_ADDRESS_FOR_RECIPIENT", "A recipient's address is not valid.")
	case !placeholder && p.Name == "", tooLong(p.Name):
		return d.invalid("name")
	case p.invalidField() != "":
		return d.invalid(p.invalidField())
	case p.RecipientID == "" || d.recipientOf(e, p.RecipientID) != nil:
		return d.reject("INVALID_RECIPIENT_ID", "Each recipient needs an id of their own.")
	case !placeholder && slices.ContainsFunc(e.Recipients, func(r *mockserver.Recipient) bool { return r.Email == p.Email && r.Name == p.Name && r.Order == order }):
		return d.reject("ENVELOPE_HAS_DUPLICATE_RECIPIENTS", "Two recipients have the same name, address and order.")
	}
	r := d.AddRecipient(e, mockserver.Recipient{Email: p.Email, Name: p.Name, CC: list == "carbonCopies", Viewer: list == "certifiedDeliveries", Order: order})
	r.Preset = e.IsTemplate && !placeholder
	p.applyTo(r)
	if list == "signers" {
		d.addFields(r, p.Tabs)
	}
	d.people[r] = &recipientDetails{id: p.RecipientID, clientUserID: p.ClientUserID, roleName: p.RoleName}
	return nil
}

func (d *mock) recipientOf(e *mockserver.Envelope, id string) *mockserver.Recipient {
	for _, r := range e.Recipients {
		if d.person(r).id == id {
			return r
		}
	}
	return nil
}
