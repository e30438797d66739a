package docusign

import (
	"cmp"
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
)

type envelopeDefinition struct {
	Status, TransactionID, EmailSubject, EmailBlurb, TemplateID string

	Documents     []struct{ DocumentID, Name, DocumentBase64 string }
	Recipients    recipientLists
	TemplateRoles []personInput
	CustomFields  struct{ TextCustomFields []customField }
	Notification  struct{ Expirations struct{ ExpireAfter string } }
}

type recipientLists struct{ Signers, CarbonCopies []personInput }

type personInput struct {
	RecipientID, Email, Name, RoutingOrder, ClientUserID, RoleName string

	Tabs map[string][]tabInput
}

type tabInput struct {
	DocumentID, PageNumber, XPosition, YPosition, AnchorString, AnchorIgnoreIfNotPresent string
	TabLabel, GroupName, Value, Selected                                                 string

	Radios []tabInput
}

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

func (d *mock) create(r *mockserver.Request) *mockserver.Reply {
	body := r.Body
	if len(r.Parts) > 0 {
		body = r.Parts[0].Data
	}
	var def envelopeDefinition
	if json.Unmarshal(body, &def) != nil {
		return d.invalid("body")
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
	e := &mockserver.Envelope{
		ID: d.NewUUID(), State: mockserver.Draft, Sequential: true, Title: def.EmailSubject, Subject: def.EmailSubject, Message: def.EmailBlurb,
		Lifetime: time.Duration(numberOr(def.Notification.Expirations.ExpireAfter, 120)) * mockserver.Day,
	}
	if def.TemplateID != "" {
		return e, d.useTemplate(e, def)
	}
	if len(def.Documents) == 0 || len(def.Recipients.Signers) == 0 {
		return nil, d.reject("ENVELOPE_IS_INCOMPLETE", "An envelope needs a document and a signer.")
	}
	for _, doc := range def.Documents {
		data, _ := base64.StdEncoding.DecodeString(doc.DocumentBase64) // bad text is then not a PDF
		for _, p := range r.Parts {
			if kind, params, _ := mime.ParseMediaType(p.Disposition); kind == "file" && params["documentid"] == doc.DocumentID {
				data = p.Data
			}
		}
		if !mockserver.IsPDF(data) {
			return nil, d.reject("UNABLE_TO_LOAD_DOCUMENT", "Document "+doc.DocumentID+" is missing or is not a PDF.")
		}
		d.AddFile(e, doc.DocumentID, doc.Name, data)
	}
	for i, p := range slices.Concat(def.Recipients.Signers, def.Recipients.CarbonCopies) {
		if refusal := d.addPerson(e, p, i >= len(def.Recipients.Signers)); refusal != nil {
			return nil, refusal
		}
	}
	return e, nil
}

func (d *mock) addPerson(e *mockserver.Envelope, p personInput, cc bool) *mockserver.Reply {
	order := numberOr(p.RoutingOrder, 1)
	switch {
	case !mockserver.EmailPattern.MatchString(p.Email) || tooLong(p.Email):
		return d.reject("INVALID_EMAIL_ADDRESS_FOR_RECIPIENT", "A recipient's address is not valid.")
	case p.Name == "" || tooLong(p.Name):
		return d.invalid("name")
	case p.RecipientID == "" || d.recipientOf(e, p.RecipientID) != nil:
		return d.reject("INVALID_RECIPIENT_ID", "Each recipient needs an id of their own.")
	case slices.ContainsFunc(e.Recipients, func(r *mockserver.Recipient) bool { return r.Email == p.Email && r.Name == p.Name && r.Order == order }):
		return d.reject("ENVELOPE_HAS_DUPLICATE_RECIPIENTS", "Two recipients have the same name, address and order.")
	}
	r := d.AddRecipient(e, mockserver.Recipient{Email: p.Email, Name: p.Name, CC: cc, Order: order})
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

// checkTabs returns the reply that refuses a tab that can't be placed, or nil.
func (d *mock) checkTabs(e *mockserver.Envelope, def envelopeDefinition) *mockserver.Reply {
	for _, p := range def.Recipients.Signers {
		for _, tabs := range p.Tabs {
			for _, t := range tabs {
				if refusal := d.checkTab(e, t); refusal != nil {
					return refusal
				}
			}
		}
	}
	return nil
}

func (d *mock) checkTab(e *mockserver.Envelope, t tabInput) *mockserver.Reply {
	f := e.FileOf(mockserver.Field{FileID: t.DocumentID})
	switch {
	case t.AnchorString != "":
		if t.AnchorIgnoreIfNotPresent == "false" && !slices.ContainsFunc(e.Files, func(f mockserver.File) bool { return f.MayContain(t.AnchorString) }) {
			return d.invalid("anchorString")
		}
	case f.ID == "":
		return d.reject("TAB_REFERS_TO_MISSING_DOCUMENT", "A tab names a document that the envelope lacks.")
	case f.LacksPage(numberOr(t.PageNumber, 1)):
		return d.reject("TAB_PAGENUMBER_IS_NOT_IN_DOCUMENT", "A tab is on a page that its document lacks.")
	case min(numberOr(t.XPosition, -1), numberOr(t.YPosition, -1)) < 0:
		return d.reject("TAB_OUT_OF_BOUNDS", "A tab's position must be in whole points, on the page.")
	}
	return nil
}

// useTemplate fills the template's roles. As at Docusign, a role that the template lacks becomes an
// extra signer.
func (d *mock) useTemplate(e *mockserver.Envelope, def envelopeDefinition) *mockserver.Reply {
	t := d.EnvelopeByID[def.TemplateID]
	if t == nil || !t.IsTemplate {
		return d.missing("TEMPLATE_ID_INVALID")
	}
	e.Source, e.Subject = t, cmp.Or(e.Subject, t.Title)
	d.AddFile(e, "1", t.Files[0].Name, t.Files[0].Data)
	for _, slot := range t.Recipients {
		if !slices.ContainsFunc(def.TemplateRoles, func(p personInput) bool { return p.RoleName == slot.Name }) {
			return d.reject("ENVELOPE_IS_INCOMPLETE", "A role of the template is not filled.")
		}
	}
	for i, p := range def.TemplateRoles {
		at := slices.IndexFunc(t.Recipients, func(slot *mockserver.Recipient) bool { return slot.Name == p.RoleName })
		p.RecipientID = strconv.Itoa(i + 1)
		if at >= 0 && !d.RenumberRoles {
			p.RecipientID = d.person(t.Recipients[at]).id
		}
		if refusal := d.addPerson(e, p, false); refusal != nil {
			return refusal
		}
		for _, f := range t.Fields {
			if at >= 0 && f.RecipientNumber == t.Recipients[at].Number {
				f.RecipientNumber, f.Values = e.Recipients[i].Number, tabValues(f, p.Tabs[tabList(f)])
				e.Fields = append(e.Fields, f)
			}
		}
	}
	return nil
}

// tabValues returns what tabs put into f. A tab with an unknown label is dropped silently.
func tabValues(f mockserver.Field, tabs []tabInput) (values []string) {
	for _, t := range tabs {
		switch {
		case f.Kind == "CHECKBOX":
			if t.Selected == "true" && slices.Contains(f.Options, t.TabLabel) {
				values = append(values, t.TabLabel)
			} else if t.Selected == "true" && t.TabLabel == f.Label {
				values = append(values, t.Selected)
			}
		case f.Kind == "RADIO":
			for _, radio := range t.Radios {
				if t.GroupName == f.Label && radio.Selected == "true" {
					values = []string{radio.Value}
				}
			}
		case t.TabLabel == f.Label:
			values = []string{t.Value}
		}
	}
	return values
}
