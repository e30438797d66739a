package docusign

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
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
)

func checkInvitation(in signpace.Invitation) error {
	if in.ReturnURL != "" && !in.InApp {
		return wire.Unsupported("ReturnURL", "Docusign takes it only with InApp; for signers who are mailed, set a landing page in the account")
	}
	_, err := ownFields(in)
	return cmp.Or(err, wire.CheckLength("Subject", in.Subject, maxSubject), wire.CheckLength("Message", in.Message, maxMessage),
		wire.Reserved("Extra", in.Extra, "status", "transactionId", "recipients", "documents", "templateId", "templateRoles", "compositeTemplates"))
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
	subject := cmp.Or(in.Subject, wire.Clip(defaultSubject, maxSubject))
	definition := wire.Object{"status": "created", "emailSubject": subject}
	wire.Set(definition, "emailBlurb", in.Message)
	if in.ExpiresInDays > 0 {
		expiry := wire.Object{"expireEnabled": "true", "expireAfter": strconv.Itoa(in.ExpiresInDays)}
		definition["notification"] = wire.Object{"useAccountDefaults": "false", "expirations": expiry}
	}
	wire.Merge(definition, in.Extra)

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

// recode copies a value into another type, by way of JSON.
func recode(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

func checkPerson(prefix, email, name string) error {
	return cmp.Or(wire.CheckLength(prefix+"Email", email, maxName), wire.CheckLength(prefix+"Name", name, maxName))
}

// person supplies the name that Docusign requires, if the caller gave none.
func person(email, name string) wire.Object {
	return wire.Object{"email": email, "name": cmp.Or(strings.TrimSpace(name), email)}
}

func (p *provider) SendEnvelope(ctx context.Context, call *signpace.Call, params signpace.SendParams) (*signpace.Envelope, error) {
	in := params.Invitation()
	in.Title = cmp.Or(in.Title, params.Files[0].Name)
	if err := checkInvitation(in); err != nil {
		return nil, err
	}
	people, err := defineRecipients(params)
	if err != nil {
		return nil, err
	}
	s := &sender{call: call}
	s.create = func(ctx context.Context, lease once.Lease) error {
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
	return s.run(ctx, p, 2) // create and send
}

// uploadForm adds the files to definition. It also returns the draft that the form will create.
func uploadForm(definition wire.Object, files []signpace.File) ([]signpace.FormPart, *envelope, error) {
	var draft wire.Kept[envelope]
	var documents []wire.Object
	form := []signpace.FormPart{{Disposition: "form-data", ContentType: "application/json"}}
	for i, f := range files {
		id := strconv.Itoa(i + 1)
		documents = append(documents, wire.Object{"documentId": id, "name": f.Name, "fileExtension": "pdf"})
		draft.Value.Documents = append(draft.Value.Documents, document{ID: id, Name: f.Name})
		disposition := `file; filename="` + strings.Map(headerSafe, f.Name) + `";documentid=` + id
		form = append(form, signpace.FormPart{Disposition: disposition, ContentType: "application/pdf", File: &files[i]})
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

func defineRecipients(p signpace.SendParams) (wire.Object, error) {
	if n := len(p.Signers) + len(p.CC); n > maxRecipients {
		return nil, wire.Invalid("Signers", "Docusign takes %d recipients at most, CC included, not %d", maxRecipients, n)
	}
	var signers, copies []wire.Object
	order := 1
	for i, s := range p.Signers {
		field := fmt.Sprintf("Signers[%d].", i)
		tabs, err := defineTabs(s.Fields, field)
		if err = cmp.Or(err, checkPerson(field, s.Email, s.Name), wire.Reserved(field+"Extra", s.Extra, "email", "recipientId")); err != nil {
			return nil, err
		}
		if p.Sequential {
			order = i + 1
		}
		r := wire.Merge(person(s.Email, s.Name), wire.Object{"recipientId": strconv.Itoa(i + 1), "routingOrder": strconv.Itoa(order)})
		if len(tabs) > 0 {
			r["tabs"] = tabs
		}
		if p.InApp {
			r["clientUserId"] = r["recipientId"]
		}
		signers = append(signers, wire.Merge(r, s.Extra))
	}
	lists := wire.Object{signersList: signers}
	for i, email := range p.CC {
		if err := wire.CheckLength(fmt.Sprintf("CC[%d]", i), email, maxName); err != nil {
			return nil, err
		}
		place := wire.Object{"recipientId": strconv.Itoa(len(signers) + i + 1), "routingOrder": strconv.Itoa(order + 1)}
		copies = append(copies, wire.Merge(person(email, ""), place))
		lists[copiesList] = copies
	}
	return lists, nil
}

// tabKind returns the list that a field goes in, and the shift in points that Docusign advises
// so that the tab appears where it was put.
func tabKind(t signpace.FieldType) (list string, right, down float64) {
	switch t {
	case signpace.FieldInitials:
		return "initialHereTabs", 2, -7
	case signpace.FieldName:
		return "fullNameTabs", -3, -2
	case signpace.FieldDate:
		return "dateSignedTabs", -3, -2
	case signpace.FieldText:
		return "textTabs", -3, -2
	}
	return "signHereTabs", 1, -7
}

func defineTabs(fields []signpace.Field, prefix string) (wire.Object, error) {
	tabs := wire.Object{}
	for i, f := range fields {
		list, right, down := tabKind(f.Type)
		t := wire.Object{"documentId": strconv.Itoa(f.File + 1)}
		if f.Anchor != "" {
			t["anchorString"], t["anchorIgnoreIfNotPresent"], t["anchorCaseSensitive"] = f.Anchor, "false", "true"
		} else {
			box, err := wire.InPoints(f, fmt.Sprintf("%sFields[%d]", prefix, i))
			if err != nil {
				return nil, err
			}
			t["pageNumber"], t["xPosition"], t["yPosition"] = strconv.Itoa(f.Page), points(box.X+right), points(box.Y+down)
			if f.Type == signpace.FieldText { // the other kinds have a size of their own
				t["width"], t["height"] = points(box.Width), points(box.Height)
			}
		}
		addTab(tabs, list, t)
	}
	return tabs, nil
}

func addTab(tabs wire.Object, list string, t wire.Object) {
	earlier, _ := tabs[list].([]wire.Object)
	tabs[list] = append(earlier, t)
}

// points rounds, since Docusign takes only whole points that are not negative.
func points(value float64) string { return strconv.Itoa(max(int(math.Round(value)), 0)) }
