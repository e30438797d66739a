package documenso

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

const (
	maxItems    = 5
	maxItemSize = 50_000_000
)

type recipientInput struct {
	ID, SigningOrder       int
	Email, Name, Role      string
	Fields                 []fieldInput
	AccessAuth, ActionAuth []string
}

func (in recipientInput) malformed() bool {
	return in.Email != "" && !mockserver.EmailPattern.MatchString(in.Email) ||
		!slices.Contains([]string{"SIGNER", "APPROVER", "VIEWER", "CC", "ASSISTANT"}, in.Role) ||
		slices.ContainsFunc(in.Fields, fieldInput.malformed) || unknownAccessAuth(in.AccessAuth)
}

type payloadInput struct {
	Title, Type, ExternalID, FolderID, EnvelopeID string
	Recipients                                    []recipientInput
	Meta, Override                                settingsInput
	DistributeDocument                            bool
	PrefillFields                                 []prefillInput
	GlobalAccessAuth, GlobalActionAuth            []string
}

func (d *mock) newEnvelope(in payloadInput, title string) *mockserver.Envelope {
	e := &mockserver.Envelope{
		ID: "envelope_" + d.RandomLetters(), Title: title, ExternalID: strings.TrimSpace(in.ExternalID),
		State: mockserver.Draft, Lifetime: 90 * mockserver.Day,
	}
	d.folders[e.ID] = in.FolderID
	return e
}

func (d *mock) addPerson(e *mockserver.Envelope, in recipientInput) *mockserver.Recipient {
	p := d.AddRecipient(e, mockserver.Recipient{
		Email: strings.ToLower(strings.TrimSpace(in.Email)), Name: in.Name, Role: in.Role, CC: in.Role == "CC", Order: in.SigningOrder,
	})
	d.setAccessAuth(p, in.AccessAuth)
	return p
}

var tagPattern = regexp.MustCompile(`(?i)\{\{\s*([a-z_]+)\s*,\s*r(\d+)`)

// addTaggedFields adds a field for each tag in the file. A tag names a recipient, but the field goes
// to the first recipient with that address, even a CC. The mock makes up the field's position.
func (d *mock) addTaggedFields(e *mockserver.Envelope, item mockserver.File) {
	for _, tag := range tagPattern.FindAllSubmatch(item.Data[:min(len(item.Data), 1<<20)], -1) {
		n, _ := strconv.Atoi(string(tag[2]))
		if n < 1 || n > len(e.Recipients) {
			continue
		}
		owner := e.Recipients[n-1]
		if owner.Email != "" {
			owner = e.Recipients[slices.IndexFunc(e.Recipients, func(p *mockserver.Recipient) bool { return p.Email == owner.Email })]
		}
		d.addField(e, owner.Number, fieldInput{Type: strings.ToUpper(string(tag[1])), EnvelopeItemID: item.ID, Box: mockserver.DefaultBox()})
	}
}

func (d *mock) create(r *mockserver.Request) *mockserver.Reply {
	var in payloadInput
	if json.Unmarshal(r.Part("payload").Data, &in) != nil || in.Title == "" || len(in.ExternalID) > 255 || in.Meta.malformed() ||
		in.Type != "DOCUMENT" && in.Type != "TEMPLATE" || slices.ContainsFunc(in.Recipients, recipientInput.malformed) || unknownAccessAuth(in.GlobalAccessAuth) {
		return d.invalidInput(r)
	}
	if len(in.GlobalActionAuth) > 0 || slices.ContainsFunc(in.Recipients, recipientInput.hasActionAuth) {
		return d.refuseActionAuth(r)
	}
	uploads := slices.DeleteFunc(slices.Clone(r.Parts), func(p mockserver.Part) bool { return p.Name != "files" && p.Name != "files[]" })
	if refusal := cmp.Or(d.checkUploads(r, uploads), d.checkIdentifiers(r, in.Recipients, uploads)); refusal != nil {
		return refusal
	}
	e := d.newEnvelope(in, in.Title)
	in.Meta.apply(e)
	d.setGlobalAccessAuth(e, in.GlobalAccessAuth)
	if e.IsTemplate = in.Type == "TEMPLATE"; !e.IsTemplate {
		if refusal := d.charge(r, d.documents); refusal != nil {
			return refusal
		}
	}
	for _, upload := range uploads {
		d.AddFile(e, "envelope_item_"+d.RandomLetters(), upload.Filename, upload.Data)
	}
	for _, person := range in.Recipients {
		owner := d.addPerson(e, person)
		for _, f := range person.Fields {
			d.addField(e, owner.Number, f)
		}
	}
	for _, item := range e.Files {
		d.addTaggedFields(e, item)
	}
	d.Store(e)
	d.PublishEvent(eventCreated, e, nil)
	return mockserver.OK(mockserver.Object{"id": e.ID})
}

func (d *mock) checkUploads(r *mockserver.Request, uploads []mockserver.Part) *mockserver.Reply {
	if len(uploads) > maxItems {
		return d.badRequest(r, "ENVELOPE_ITEM_LIMIT_EXCEEDED", fmt.Sprintf("An envelope takes %d items at most", maxItems))
	}
	for _, upload := range uploads {
		switch {
		case len(upload.Data) > maxItemSize:
			return d.invalidInput(r)
		case upload.ContentType != "application/pdf":
			return d.badRequest(r, "UNSUPPORTED_FILE_TYPE", "Unsupported file type: "+upload.ContentType)
		case !mockserver.IsPDF(upload.Data):
			return d.badRequest(r, "INVALID_DOCUMENT_FILE", "The document is not a valid PDF")
		}
	}
	return nil
}

// checkIdentifiers refuses a field that names a file which was not uploaded.
func (d *mock) checkIdentifiers(r *mockserver.Request, people []recipientInput, uploads []mockserver.Part) *mockserver.Reply {
	known := []any{nil}
	for i, upload := range uploads {
		known = append(known, upload.Filename, float64(i))
	}
	for _, person := range people {
		if slices.ContainsFunc(person.Fields, func(f fieldInput) bool { return !slices.Contains(known, f.Identifier) }) {
			return d.Failure(r, http.StatusNotFound, "", "Document data not found")
		}
	}
	return nil
}

// use creates an envelope from a template. A recipient whom the payload omits keeps the template's
// address.
func (d *mock) use(r *mockserver.Request) *mockserver.Reply {
	var in payloadInput
	if json.Unmarshal(r.Part("payload").Data, &in) != nil || in.Override.malformed() || len(in.ExternalID) > 255 {
		return d.invalidInput(r)
	}
	template := d.EnvelopeByID[in.EnvelopeID]
	if template == nil || !template.IsTemplate {
		return d.Failure(r, http.StatusNotFound, "", "Template not found")
	}
	for _, given := range in.Recipients {
		if !slices.ContainsFunc(template.Recipients, func(slot *mockserver.Recipient) bool { return slot.Number == given.ID }) {
			return d.badRequest(r, "INVALID_BODY", fmt.Sprintf("Recipient with ID %d not found in the template.", given.ID))
		}
	}
	fields, refusal := d.prefill(r, template.Fields, in.PrefillFields)
	if refusal != nil {
		return refusal
	}
	refusal = d.charge(r, d.documents)
	if refusal != nil {
		return refusal
	}
	in.ExternalID = cmp.Or(in.ExternalID, template.ExternalID)
	e := d.newEnvelope(in, cmp.Or(in.Override.Title, template.Title))
	e.Source, e.Sequential, e.Silent = template, template.Sequential, template.Silent
	e.Subject, e.Message, e.ReturnURL = template.Subject, template.Message, template.ReturnURL
	e.RemindEvery = template.RemindEvery
	d.setGlobalAccessAuth(e, d.globalAccessAuth[template.ID])
	in.Override.SigningOrder = ""      // the order is always the template's
	in.Override.ReminderSettings = nil // the real server is not known to take them here
	in.Override.apply(e)
	d.copyTemplate(e, template, in, fields)
	d.Store(e)
	d.PublishEvent(eventCreated, e, nil)
	if in.DistributeDocument && d.distribute(r, e, targetInput{}).Status != http.StatusOK {
		return d.badRequest(r, "DOCUMENT_SEND_FAILED", "DOCUMENT_SEND_FAILED") // the draft is not removed
	}
	return mockserver.OK(mockserver.Object{"id": e.ID, "recipients": links(r, e)})
}

func (d *mock) copyTemplate(e, template *mockserver.Envelope, in payloadInput, fields []mockserver.Field) {
	items := map[string]string{}
	for _, f := range template.Files {
		items[f.ID] = "envelope_item_" + d.RandomLetters()
		d.AddFile(e, items[f.ID], strings.TrimSuffix(f.Name, ".pdf"), f.Data)
	}
	owners := map[int]int{}
	for _, slot := range template.Recipients {
		person := recipientInput{Email: addressOf(slot), Name: slot.Name}
		if i := slices.IndexFunc(in.Recipients, func(given recipientInput) bool { return given.ID == slot.Number }); i >= 0 {
			person = in.Recipients[i]
		}
		person.Role, person.SigningOrder, person.AccessAuth = slot.Role, slot.Order, d.accessAuthOf(slot)
		owners[slot.Number] = d.addPerson(e, person).Number
	}
	for _, f := range fields {
		f.Number, f.RecipientNumber = d.NextNumber(), owners[f.RecipientNumber]
		f.FileID = items[f.FileID]
		e.Fields = append(e.Fields, f)
	}
}
