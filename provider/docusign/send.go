package docusign

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// Docusign's limits.
const (
	maxSubject    = 100
	maxMessage    = 10_000
	maxName       = 100 // of an address too
	maxRecipients = 100
	maxReturnURL  = 470      // Docusign cuts a longer one short
	maxUpload     = 33 << 20 // a request may have 34 MiB, the definition included
)

func checkInvitation(in signpace.Invitation) error {
	if in.ReturnURL != "" && !in.InApp {
		return wire.Unsupported("ReturnURL", "Docusign takes it only with InApp; for signers who are mailed, set a landing page in the account")
	}
	_, err := ownFields(in)
	_, conflict := defineInvitation(in, "")
	return cmp.Or(err, wire.CheckLength("Subject", in.Subject, maxSubject), wire.CheckLength("Message", in.Message, maxMessage),
		wire.CheckLength("ReturnURL", in.ReturnURL, maxReturnURL),
		wire.Reserved("Extra", in.Extra, "status", "transactionId", "recipients", "documents", "templateId", "templateRoles", "compositeTemplates"), conflict)
}

// ownFields returns the lists of custom fields in the caller's Extra.
func ownFields(in signpace.Invitation) (map[string][]wire.Object, error) {
	var lists map[string][]wire.Object
	if err := recode(in.Extra["customFields"], &lists); err != nil {
		return nil, wire.Invalid("Extra", "customFields must be an object with lists such as textCustomFields")
	}
	for _, f := range lists["textCustomFields"] {
		if name, _ := f["name"].(string); strings.HasPrefix(strings.ToLower(name), markPrefix) {
			return nil, wire.Invalid("Extra", "the custom field %q has a name that signpace uses", name)
		}
	}
	return lists, nil
}

// define returns the definition of a draft, without its documents and recipients.
func define(call *signpace.Call, in signpace.Invitation, lease once.Lease, defaultSubject string) (wire.Object, error) {
	definition, err := defineInvitation(in, defaultSubject)
	if err != nil {
		return nil, err
	}

	key, _ := call.ClaimIdempotencyKey()
	m := marks{keyID: guid(key), key: key, fingerprint: call.Fingerprint(), reference: in.Reference, title: in.Title, returnURL: in.ReturnURL, inApp: in.InApp, lease: lease}
	own, err := ownFields(in)
	fields := wire.Object{}
	for name, list := range own {
		fields[name] = list
	}
	var text []any
	for _, f := range m.encode() {
		text = append(text, f)
	}
	for _, f := range own["textCustomFields"] {
		text = append(text, f)
	}
	fields["textCustomFields"] = text
	definition["customFields"] = fields
	return definition, err
}

// defineInvitation returns the part of a definition that comes from the caller's invitation.
func defineInvitation(in signpace.Invitation, defaultSubject string) (wire.Object, error) {
	subject := wire.Or(in.Subject, wire.Clip(defaultSubject, maxSubject))
	definition := wire.Object{"status": "created", "emailSubject": subject}
	wire.Set(definition, "emailBlurb", in.Message)
	if settings := notification(in); len(settings) > 0 {
		settings["useAccountDefaults"] = "false"
		definition["notification"] = settings
	}
	return wire.Extend("Extra", definition, in.Extra)
}

// notification returns the settings for expiry and reminders that the caller has given.
func notification(in signpace.Invitation) wire.Object {
	settings := wire.Object{}
	if in.ExpiresInDays > 0 {
		settings["expirations"] = wire.Object{"expireEnabled": "true", "expireAfter": strconv.Itoa(in.ExpiresInDays)}
	}
	switch days := strconv.Itoa(in.RemindEveryDays); {
	case in.RemindEveryDays == signpace.NoReminders:
		settings["reminders"] = wire.Object{"reminderEnabled": "false"}
	case in.RemindEveryDays > 0:
		settings["reminders"] = wire.Object{"reminderEnabled": "true", "reminderDelay": days, "reminderFrequency": days}
	}
	return settings
}

// recode copies a value into another type, by way of JSON.
func recode(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

// checkUpload refuses files that don't fit in one request.
func checkUpload(files []signpace.File) error {
	var total int64
	for _, f := range files {
		total += f.Size()
	}
	if total > maxUpload {
		return wire.Invalid("Files", "the files have %d bytes in all, and Docusign takes %d MiB in one request", total, maxUpload>>20)
	}
	return nil
}

func (p *provider) SendEnvelope(ctx context.Context, call *signpace.Call, params signpace.SendParams) (*signpace.Envelope, error) {
	in := params.Invitation()
	in.Title = cmp.Or(in.Title, params.Files[0].Name)
	if err := checkInvitation(in); err != nil {
		return nil, err
	}
	people, err := defineRecipients(params, "")
	err = cmp.Or(err, checkUpload(params.Files))
	if err != nil {
		return nil, err
	}
	requests := 2 // create and send
	byPhone := slices.ContainsFunc(params.Signers, func(s signpace.Signer) bool { return s.Protection.SecondFactor })
	if byPhone {
		requests++
	}
	s := &sender{call: call}
	s.create = func(ctx context.Context, lease once.Lease) error {
		if byPhone {
			workflowID, err := phoneWorkflow(ctx, call)
			if err != nil {
				return err
			}
			people, err = defineRecipients(params, workflowID)
			if err != nil {
				return err
			}
		}
		definition, err := define(call, in, lease, in.Title)
		if err != nil {
			return err
		}
		definition["recipients"] = people
		form, defined, err := uploadForm(definition, params.Files)
		if err != nil {
			return err
		}
		return s.post(ctx, signpace.Request{Form: form}, defined)
	}
	return s.run(ctx, p, requests)
}

// uploadForm adds the files to definition. It also returns the draft that the form will create.
func uploadForm(definition wire.Object, files []signpace.File) ([]signpace.FormPart, *envelope, error) {
	var draft wire.Kept[envelope]
	var documents []wire.Object
	form := []signpace.FormPart{{Disposition: "form-data", ContentType: "application/json"}}
	for i, f := range files {
		id := strconv.Itoa(i + 1)
		documents = append(documents, wire.Object{"documentId": id, "name": f.Name, "fileExtension": wire.Extension(f)})
		draft.Value.Documents = append(draft.Value.Documents, document{ID: id, Name: f.Name})
		disposition := `file; filename="` + strings.Map(headerSafe, f.Name) + `";documentid=` + id
		form = append(form, signpace.FormPart{Disposition: disposition, ContentType: f.ContentType(), File: &files[i]})
	}
	definition["documents"] = documents
	text, err := wire.Encode(definition)
	if err != nil {
		return nil, nil, err
	}
	form[0].Value = text
	err = json.Unmarshal([]byte(text), &draft)
	return form, &draft.Value, err
}

// headerSafe replaces what could end a quoted file name. The definition has the real name.
func headerSafe(r rune) rune {
	if r > unicode.MaxASCII || unicode.IsControl(r) || strings.ContainsRune(`"\;=`, r) {
		return '_'
	}
	return r
}
