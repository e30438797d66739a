package mockserver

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
)

type docusignDefinition struct {
	Status, TransactionID, EmailSubject, EmailBlurb, TemplateID string

	Documents     []struct{ DocumentID, Name, DocumentBase64 string }
	Recipients    docusignLists
	TemplateRoles []docusignPerson
	CustomFields  struct{ TextCustomFields []docusignCustomField }
	Notification  struct{ Expirations struct{ ExpireAfter string } }
}

type docusignLists struct{ Signers, CarbonCopies []docusignPerson }

type docusignPerson struct {
	RecipientID, Email, Name, RoutingOrder, ClientUserID, RoleName string

	Tabs map[string][]docusignTab
}

type docusignTab struct {
	DocumentID, PageNumber, XPosition, YPosition, AnchorString, AnchorIgnoreIfNotPresent string
	TabLabel, GroupName, Value, Selected                                                 string

	Radios []docusignTab
}

type docusignCustomField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Show  string `json:"show,omitempty"`
}

// docusignNumber returns fallback for text that is not a whole number.
func docusignNumber(text string, fallback int) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return fallback
	}
	return n
}

// docusignTooLong applies the limit that most of Docusign's texts have.
func docusignTooLong(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return utf8.RuneCountInString(text) > 100 })
}

func (d *docusign) create(r *request) *reply {
	body := r.body
	if len(r.parts) > 0 {
		body = r.parts[0].data
	}
	var def docusignDefinition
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
	d.keep(e)
	d.details[e] = &docusignEnvelope{transactionID: def.TransactionID, customFields: def.CustomFields.TextCustomFields, flaw: flaw}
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

func (d *docusign) chargeAllowance() *reply {
	if d.allowance.take(d.now()).Allowed {
		return nil
	}
	return d.reject("ENVELOPE_ALLOWANCE_EXCEEDED", "The plan has no envelopes left.")
}

// transaction returns the envelopes that were created with the id in the last 7 days.
func (d *docusign) transaction(id string) []*envelope {
	return slices.DeleteFunc(slices.Clone(d.byTransaction[id]), func(e *envelope) bool { return d.now().Sub(e.created) > 7*day })
}

func (d *docusign) summary(e *envelope) *reply {
	return jsonReply(http.StatusCreated, object{"envelopeId": e.id, "status": docusignStatus(e), "statusDateTime": docusignTime(d.now()), "uri": "/envelopes/" + e.id})
}

// build makes a draft that is not yet stored, or the reply that refuses it.
func (d *docusign) build(r *request, def docusignDefinition) (*envelope, *reply) {
	switch {
	case docusignTooLong(def.EmailSubject), def.EmailSubject == "" && def.TemplateID == "":
		return nil, d.invalid("emailSubject")
	case utf8.RuneCountInString(def.EmailBlurb) > 10_000:
		return nil, d.invalid("emailBlurb")
	case slices.ContainsFunc(def.CustomFields.TextCustomFields, func(f docusignCustomField) bool { return docusignTooLong(f.Name, f.Value) }):
		return nil, d.invalid("customFields")
	}
	e := &envelope{
		id: d.uuid(), state: draft, sequential: true, title: def.EmailSubject, subject: def.EmailSubject, message: def.EmailBlurb,
		lifetime: time.Duration(docusignNumber(def.Notification.Expirations.ExpireAfter, 120)) * day,
	}
	if def.TemplateID != "" {
		return e, d.useTemplate(e, def)
	}
	if len(def.Documents) == 0 || len(def.Recipients.Signers) == 0 {
		return nil, d.reject("ENVELOPE_IS_INCOMPLETE", "An envelope needs a document and a signer.")
	}
	for _, doc := range def.Documents {
		data, _ := base64.StdEncoding.DecodeString(doc.DocumentBase64) // bad text is then not a PDF
		for _, p := range r.parts {
			if kind, params, _ := mime.ParseMediaType(p.disposition); kind == "file" && params["documentid"] == doc.DocumentID {
				data = p.data
			}
		}
		if !isPDF(data) {
			return nil, d.reject("UNABLE_TO_LOAD_DOCUMENT", "Document "+doc.DocumentID+" is missing or is not a PDF.")
		}
		d.addFile(e, doc.DocumentID, doc.Name, data)
	}
	for i, p := range slices.Concat(def.Recipients.Signers, def.Recipients.CarbonCopies) {
		if refusal := d.addPerson(e, p, i >= len(def.Recipients.Signers)); refusal != nil {
			return nil, refusal
		}
	}
	return e, nil
}

func (d *docusign) addPerson(e *envelope, p docusignPerson, cc bool) *reply {
	order := docusignNumber(p.RoutingOrder, 1)
	switch {
	case !emailPattern.MatchString(p.Email) || docusignTooLong(p.Email):
		return d.reject("INVALID_EMAIL_ADDRESS_FOR_RECIPIENT", "A recipient's address is not valid.")
	case p.Name == "" || docusignTooLong(p.Name):
		return d.invalid("name")
	case p.RecipientID == "" || d.recipientOf(e, p.RecipientID) != nil:
		return d.reject("INVALID_RECIPIENT_ID", "Each recipient needs an id of their own.")
	case slices.ContainsFunc(e.recipients, func(r *recipient) bool { return r.email == p.Email && r.name == p.Name && r.order == order }):
		return d.reject("ENVELOPE_HAS_DUPLICATE_RECIPIENTS", "Two recipients have the same name, address and order.")
	}
	r := d.addRecipient(e, recipient{email: p.Email, name: p.Name, cc: cc, order: order})
	d.people[r] = &docusignRecipient{id: p.RecipientID, clientUserID: p.ClientUserID, roleName: p.RoleName}
	return nil
}

func (d *docusign) recipientOf(e *envelope, id string) *recipient {
	for _, r := range e.recipients {
		if d.person(r).id == id {
			return r
		}
	}
	return nil
}

// checkTabs returns the reply that refuses a tab that can't be placed, or nil.
func (d *docusign) checkTabs(e *envelope, def docusignDefinition) *reply {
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

func (d *docusign) checkTab(e *envelope, t docusignTab) *reply {
	f := e.fileOf(field{fileID: t.DocumentID})
	switch {
	case t.AnchorString != "":
		if t.AnchorIgnoreIfNotPresent == "false" && !slices.ContainsFunc(e.files, func(f file) bool { return f.shows(t.AnchorString) }) {
			return d.invalid("anchorString")
		}
	case f.id == "":
		return d.reject("TAB_REFERS_TO_MISSING_DOCUMENT", "A tab names a document that the envelope lacks.")
	case f.lacksPage(docusignNumber(t.PageNumber, 1)):
		return d.reject("TAB_PAGENUMBER_IS_NOT_IN_DOCUMENT", "A tab is on a page that its document lacks.")
	case min(docusignNumber(t.XPosition, -1), docusignNumber(t.YPosition, -1)) < 0:
		return d.reject("TAB_OUT_OF_BOUNDS", "A tab's position must be in whole points, on the page.")
	}
	return nil
}

// useTemplate fills the template's roles. As at Docusign, a role that it lacks becomes a further signer.
func (d *docusign) useTemplate(e *envelope, def docusignDefinition) *reply {
	t := d.byID[def.TemplateID]
	if t == nil || !t.template {
		return d.missing("TEMPLATE_ID_INVALID")
	}
	e.source, e.subject = t, cmp.Or(e.subject, t.title)
	d.addFile(e, "1", t.files[0].name, t.files[0].data)
	for _, slot := range t.recipients {
		if !slices.ContainsFunc(def.TemplateRoles, func(p docusignPerson) bool { return p.RoleName == slot.name }) {
			return d.reject("ENVELOPE_IS_INCOMPLETE", "A role of the template is not filled.")
		}
	}
	for i, p := range def.TemplateRoles {
		at := slices.IndexFunc(t.recipients, func(slot *recipient) bool { return slot.name == p.RoleName })
		p.RecipientID = strconv.Itoa(i + 1)
		if at >= 0 && !d.RenumberRoles {
			p.RecipientID = d.person(t.recipients[at]).id
		}
		if refusal := d.addPerson(e, p, false); refusal != nil {
			return refusal
		}
		for _, f := range t.fields {
			if at >= 0 && f.recipient == t.recipients[at].number {
				f.recipient, f.values = e.recipients[i].number, docusignValues(f, p.Tabs[docusignTabList(f)])
				e.fields = append(e.fields, f)
			}
		}
	}
	return nil
}

// docusignValues returns what tabs put into f. A tab with an unknown label is dropped silently.
func docusignValues(f field, tabs []docusignTab) (values []string) {
	for _, t := range tabs {
		switch {
		case f.kind == "CHECKBOX":
			if t.Selected == "true" && slices.Contains(f.options, t.TabLabel) {
				values = append(values, t.TabLabel)
			} else if t.Selected == "true" && t.TabLabel == f.label {
				values = append(values, t.Selected)
			}
		case f.kind == "RADIO":
			for _, radio := range t.Radios {
				if t.GroupName == f.label && radio.Selected == "true" {
					values = []string{radio.Value}
				}
			}
		case t.TabLabel == f.label:
			values = []string{t.Value}
		}
	}
	return values
}
