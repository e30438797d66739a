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
	"time"
)

const (
	maxItems    = 5
	maxItemSize = 50_000_000
)

type fieldInput struct {
	Type, Placeholder, EnvelopeItemID string
	RecipientID, Page                 int
	FieldMeta                         struct{ Label string }
}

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

type settingsInput struct {
	Title, SigningOrder      string
	EnvelopeExpirationPeriod struct{ Amount int } // in days, the only unit that the mock knows
}

func (in settingsInput) lifetime() time.Duration {
	return time.Duration(cmp.Or(in.EnvelopeExpirationPeriod.Amount, 90)) * day
}

type payloadInput struct {
	Title, Type, ExternalID, FolderID, EnvelopeID string
	Recipients                                    []recipientInput
	Meta, Override                                settingsInput
	DistributeDocument                            bool
	PrefillFields                                 []struct {
		ID           int
		Value, Label string
	}
}

func (d *documenso) newEnvelope(in payloadInput, title string, settings settingsInput) *envelope {
	return &envelope{
		id: "envelope_" + d.letters(), title: title, externalID: strings.TrimSpace(in.ExternalID), folder: in.FolderID,
		state: draft, sequential: settings.SigningOrder == "SEQUENTIAL", lifetime: settings.lifetime(),
	}
}

func (d *documenso) addPerson(e *envelope, in recipientInput) *recipient {
	return d.addRecipient(e, recipient{
		email: strings.ToLower(strings.TrimSpace(in.Email)), name: in.Name, role: in.Role, cc: in.Role == "CC", order: in.SigningOrder,
	})
}

func (d *documenso) addField(e *envelope, owner int, in fieldInput) field {
	e.fields = append(e.fields, field{number: d.next(), recipient: owner, kind: in.Type, label: in.FieldMeta.Label})
	return e.fields[len(e.fields)-1]
}

var tagPattern = regexp.MustCompile(`(?i)\{\{\s*([a-z_]+)\s*,\s*r(\d+)`)

func (d *documenso) create(r *request) *reply {
	var in payloadInput
	if json.Unmarshal(r.part("payload").data, &in) != nil || in.Title == "" || len(in.ExternalID) > 255 ||
		in.Type != "DOCUMENT" && in.Type != "TEMPLATE" || slices.ContainsFunc(in.Recipients, recipientInput.malformed) {
		return d.invalidInput(r)
	}
	uploads := slices.DeleteFunc(slices.Clone(r.parts), func(p part) bool { return p.name != "files" && p.name != "files[]" })
	if refusal := d.checkUploads(r, uploads); refusal != nil {
		return refusal
	}
	e := d.newEnvelope(in, in.Title, in.Meta)
	if e.template = in.Type == "TEMPLATE"; !e.template {
		if refusal := d.charge(r, d.documents); refusal != nil {
			return refusal
		}
	}
	for _, person := range in.Recipients {
		owner := d.addPerson(e, person)
		for _, f := range person.Fields {
			d.addField(e, owner.number, f)
		}
	}
	for _, upload := range uploads {
		d.addFile(e, "envelope_item_"+d.letters(), upload.filename, upload.data)
		for _, tag := range tagPattern.FindAllSubmatch(upload.data[:min(len(upload.data), 1<<20)], -1) {
			if n, _ := strconv.Atoi(string(tag[2])); n >= 1 && n <= len(e.recipients) {
				d.addField(e, e.recipients[n-1].number, fieldInput{Type: strings.ToUpper(string(tag[1]))})
			}
		}
	}
	d.keep(e)
	d.announce("created", e, nil)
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
	if json.Unmarshal(r.part("payload").data, &in) != nil {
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
	if refusal := d.charge(r, d.documents); refusal != nil {
		return refusal
	}
	in.ExternalID = cmp.Or(in.ExternalID, template.externalID)
	e := d.newEnvelope(in, cmp.Or(in.Override.Title, template.title), in.Override)
	e.sequential = template.sequential
	d.copyTemplate(e, template, in)
	d.keep(e)
	d.announce("created", e, nil)
	if in.DistributeDocument && d.distribute(r, e, targetInput{}).status != http.StatusOK {
		return d.badRequest(r, "DOCUMENT_SEND_FAILED", "DOCUMENT_SEND_FAILED") // and the draft stays
	}
	return ok(object{"id": e.id, "recipients": links(r, e)})
}

func (d *documenso) copyTemplate(e, template *envelope, in payloadInput) {
	for _, f := range template.files {
		d.addFile(e, "envelope_item_"+d.letters(), strings.TrimSuffix(f.name, ".pdf"), f.data)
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
	for _, f := range template.fields {
		for _, prefill := range in.PrefillFields {
			if prefill.ID == f.number {
				f.text, f.label = prefill.Value, prefill.Label
			}
		}
		f.number, f.recipient = d.next(), owners[f.recipient]
		e.fields = append(e.fields, f)
	}
}

func (d *documenso) addFields(r *request, e *envelope, in targetInput) *reply {
	if e == nil {
		return d.failure(r, http.StatusNotFound, "", "Envelope not found")
	}
	for _, f := range in.Data {
		item := slices.IndexFunc(e.files, func(item file) bool { return f.EnvelopeItemID == "" || item.id == f.EnvelopeItemID })
		switch {
		case item < 0 || !slices.ContainsFunc(e.recipients, func(p *recipient) bool { return p.number == f.RecipientID }):
			return d.badRequest(r, "INVALID_REQUEST", "The field's item or recipient is not on the envelope")
		case f.Placeholder == "" && f.Page < 1:
			return d.invalidInput(r)
		case !e.files[item].shows(f.Placeholder):
			return d.badRequest(r, "INVALID_BODY", fmt.Sprintf("Placeholder %q not found in PDF", f.Placeholder))
		}
	}
	added := []object{}
	for _, f := range in.Data {
		added = append(added, d.addField(e, f.RecipientID, f).form())
	}
	return ok(object{"data": added})
}

func (d *documenso) removeField(r *request, _ *envelope, in targetInput) *reply {
	for _, e := range slices.Backward(d.envelopes) {
		if i := slices.IndexFunc(e.fields, func(f field) bool { return f.number == in.FieldID }); i >= 0 {
			e.fields = slices.Delete(e.fields, i, i+1)
			return ok(object{"success": true})
		}
	}
	return d.failure(r, http.StatusNotFound, "", "Field not found")
}
