package mockserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxItems    = 5
	maxItemSize = 50_000_000
)

type recipientInput struct {
	ID, SigningOrder  int
	Email, Name, Role string
	Fields            []fieldInput
}

func (in recipientInput) malformed() bool {
	return in.Email != "" && !emailPattern.MatchString(in.Email) ||
		!slices.Contains([]string{"SIGNER", "APPROVER", "VIEWER", "CC", "ASSISTANT"}, in.Role) ||
		slices.ContainsFunc(in.Fields, func(f fieldInput) bool { return f.Page < 1 })
}

type payloadInput struct {
	Title, Type, ExternalID, FolderID, EnvelopeID string
	Recipients                                    []recipientInput
	Meta, Override                                settingsInput
	DistributeDocument                            bool
	PrefillFields                                 []prefillInput
}

func (d *documenso) newEnvelope(in payloadInput, title string) *envelope {
	return &envelope{
		id: "envelope_" + d.letters(), title: title, externalID: strings.TrimSpace(in.ExternalID), folder: in.FolderID,
		state: draft, lifetime: 90 * day,
	}
}

func (d *documenso) addPerson(e *envelope, in recipientInput) *recipient {
	return d.addRecipient(e, recipient{
		email: strings.ToLower(strings.TrimSpace(in.Email)), name: in.Name, role: in.Role, cc: in.Role == "CC", order: in.SigningOrder,
	})
}

var tagPattern = regexp.MustCompile(`(?i)\{\{\s*([a-z_]+)\s*,\s*r(\d+)`)

// addTaggedFields gives each tag's field to the first recipient who has the address of the
// one that the tag names, even if that is a CC. The position of such a field is made up.
func (d *documenso) addTaggedFields(e *envelope, item file) {
	for _, tag := range tagPattern.FindAllSubmatch(item.data[:min(len(item.data), 1<<20)], -1) {
		n, _ := strconv.Atoi(string(tag[2]))
		if n < 1 || n > len(e.recipients) {
			continue
		}
		owner := e.recipients[n-1]
		if owner.email != "" {
			owner = e.recipients[slices.IndexFunc(e.recipients, func(p *recipient) bool { return p.email == owner.email })]
		}
		d.addField(e, owner.number, fieldInput{Type: strings.ToUpper(string(tag[1])), EnvelopeItemID: item.id, box: defaultBox()})
	}
}

func (d *documenso) create(r *request) *reply {
	var in payloadInput
	if json.Unmarshal(r.part("payload").data, &in) != nil || in.Title == "" || len(in.ExternalID) > 255 || in.Meta.malformed() ||
		in.Type != "DOCUMENT" && in.Type != "TEMPLATE" || slices.ContainsFunc(in.Recipients, recipientInput.malformed) {
		return d.invalidInput(r)
	}
	uploads := slices.DeleteFunc(slices.Clone(r.parts), func(p part) bool { return p.name != "files" && p.name != "files[]" })
	if refusal := d.checkUploads(r, uploads); refusal != nil {
		return refusal
	}
	e := d.newEnvelope(in, in.Title)
	in.Meta.apply(e)
	if e.template = in.Type == "TEMPLATE"; !e.template {
		if refusal := d.charge(r, d.documents); refusal != nil {
			return refusal
		}
	}
	for _, upload := range uploads {
		d.addFile(e, "envelope_item_"+d.letters(), upload.filename, upload.data)
	}
	for _, person := range in.Recipients {
		owner := d.addPerson(e, person)
		for _, f := range person.Fields {
			d.addField(e, owner.number, f)
		}
	}
	for _, item := range e.files {
		d.addTaggedFields(e, item)
	}
	d.keep(e)
	d.publish(created, e, nil)
	return ok(object{"id": e.id})
}

func (d *documenso) checkUploads(r *request, uploads []part) *reply {
	if len(uploads) > maxItems {
		return d.badRequest(r, "ENVELOPE_ITEM_LIMIT_EXCEEDED", fmt.Sprintf("An envelope takes %d items at most", maxItems))
	}
	for _, upload := range uploads {
		switch {
		case len(upload.data) > maxItemSize:
			return d.invalidInput(r)
		case upload.contentType != "application/pdf":
			return d.badRequest(r, "UNSUPPORTED_FILE_TYPE", "Unsupported file type: "+upload.contentType)
		case !isPDF(upload.data):
			return d.badRequest(r, "INVALID_DOCUMENT_FILE", "The document is not a valid PDF")
		}
	}
	return nil
}

// use leaves the template's own address on any recipient that the payload omits.
func (d *documenso) use(r *request) *reply {
	var in payloadInput
	if json.Unmarshal(r.part("payload").data, &in) != nil || in.Override.malformed() || len(in.ExternalID) > 255 {
		return d.invalidInput(r)
	}
	template := d.byID[in.EnvelopeID]
	if template == nil || !template.template {
		return d.failure(r, http.StatusNotFound, "", "Template not found")
	}
	for _, given := range in.Recipients {
		if !slices.ContainsFunc(template.recipients, func(slot *recipient) bool { return slot.number == given.ID }) {
			return d.badRequest(r, "INVALID_BODY", fmt.Sprintf("Recipient with ID %d not found in the template.", given.ID))
		}
	}
	fields, refusal := d.prefill(r, template.fields, in.PrefillFields)
	if refusal != nil {
		return refusal
	}
	refusal = d.charge(r, d.documents)
	if refusal != nil {
		return refusal
	}
	in.ExternalID = cmp.Or(in.ExternalID, template.externalID)
	e := d.newEnvelope(in, cmp.Or(in.Override.Title, template.title))
	e.source, e.sequential, e.silent = template, template.sequential, template.silent
	e.subject, e.message, e.returnURL = template.subject, template.message, template.returnURL
	in.Override.SigningOrder = "" // the order is always the template's
	in.Override.apply(e)
	d.copyTemplate(e, template, in, fields)
	d.keep(e)
	d.publish(created, e, nil)
	if in.DistributeDocument && d.distribute(r, e, targetInput{}).status != http.StatusOK {
		return d.badRequest(r, "DOCUMENT_SEND_FAILED", "DOCUMENT_SEND_FAILED") // and the draft stays
	}
	return ok(object{"id": e.id, "recipients": links(r, e)})
}

func (d *documenso) copyTemplate(e, template *envelope, in payloadInput, fields []field) {
	items := map[string]string{}
	for _, f := range template.files {
		items[f.id] = "envelope_item_" + d.letters()
		d.addFile(e, items[f.id], strings.TrimSuffix(f.name, ".pdf"), f.data)
	}
	owners := map[int]int{}
	for _, slot := range template.recipients {
		person := recipientInput{Email: slot.email, Name: slot.name}
		if i := slices.IndexFunc(in.Recipients, func(given recipientInput) bool { return given.ID == slot.number }); i >= 0 {
			person = in.Recipients[i]
		}
		person.Role, person.SigningOrder = slot.role, slot.order
		owners[slot.number] = d.addPerson(e, person).number
	}
	for _, f := range fields {
		f.number, f.recipient = d.next(), owners[f.recipient]
		f.fileID = items[f.fileID]
		e.fields = append(e.fields, f)
	}
}
