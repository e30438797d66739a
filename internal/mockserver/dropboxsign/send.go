package mockserver

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// dropboxSend is the parameters of the four sends.
type dropboxSend struct {
	Title, Subject, Message string
	Metadata                object
	Signers                 []dropboxPerson
	CCs                     []dropboxPerson
	CCAddresses             []string                       `json:"cc_email_addresses"`
	ClientID                string                         `json:"client_id"`
	RedirectURL             string                         `json:"signing_redirect_url"`
	TestMode                bool                           `json:"test_mode"`
	UseTextTags             bool                           `json:"use_text_tags"`
	ExpiresAt               int64                          `json:"expires_at"`
	Fields                  []dropboxField                 `json:"form_fields_per_document"`
	TemplateIDs             []string                       `json:"template_ids"`
	Values                  []struct{ Name, Value string } `json:"custom_fields"`
}

type dropboxPerson struct {
	Role, Name string
	Email      string `json:"email_address"`
	Order      *int
}

type dropboxField struct {
	ID                        string `json:"api_id"`
	Document                  int    `json:"document_index"`
	Type                      string
	Signer                    json.Number
	Page, X, Y, Width, Height int
}

// dropboxParams decodes a JSON body, or a form with one part for each top-level key.
// The mock does not take the vendor's other kind of form, which has keys in brackets.
func dropboxParams(r *request, out any) error {
	if r.parts == nil {
		return json.Unmarshal(r.body, out)
	}
	params := object{}
	for _, p := range r.parts {
		isText := slices.Contains([]string{"title", "subject", "message", "client_id", "signing_redirect_url"}, p.name)
		switch {
		case p.filename != "":
		case isText || !json.Valid(p.data):
			params[p.name] = string(p.data)
		default:
			params[p.name] = json.RawMessage(p.data)
		}
	}
	encoded, _ := json.Marshal(params) // only text and valid JSON get here
	return json.Unmarshal(encoded, out)
}

func (d *dropbox) send(r *request) *reply {
	p := dropboxSend{Metadata: object{}}
	if err := dropboxParams(r, &p); err != nil {
		return d.badRequest(r, "Invalid parameter: "+err.Error())
	}
	e := &envelope{title: p.Title, subject: p.Subject, message: p.Message, returnURL: p.RedirectURL, silent: strings.Contains(r.path, "embedded")}
	sr := &dropboxRequest{envelope: e, metadata: p.Metadata, testMode: p.TestMode, reminded: map[*recipient]time.Time{}, bounced: map[*recipient]bool{}}
	if e.silent && p.ClientID == "" {
		return d.badRequest(r, "Missing parameter: client_id")
	}
	if problem := p.problem(); problem != "" {
		return d.badRequest(r, problem)
	}
	fill := d.fillFromFiles
	if strings.HasSuffix(r.path, "_with_template") {
		fill = d.fillFromTemplate
	}
	if refusal := fill(r, sr, &p); refusal != nil {
		return refusal
	}
	if refusal := d.chargeSend(r, p); refusal != nil {
		return refusal
	}
	d.create(sr, p)
	rep := ok(sr.withWarnings(object{"signature_request": d.describe(sr)}))
	d.process(sr, p)
	return rep
}

func (p dropboxSend) problem() string {
	length := utf8.RuneCountInString
	switch {
	case len(p.Signers) == 0:
		return "No recipients specified"
	case length(p.Title) > 255, length(p.Subject) > 255, length(p.Message) > 5000:
		return "The title, the subject or the message is too long"
	case len(p.Metadata) > 10:
		return "Too many metadata keys"
	case slices.ContainsFunc(p.Signers, func(s dropboxPerson) bool { return s.Name == "" || !emailPattern.MatchString(s.Email) }):
		return "Each signer needs a name and a valid email address"
	}
	for key, value := range p.Metadata {
		if length(key) > 40 || length(fmt.Sprint(value)) > 1000 {
			return "A metadata key or value is too long"
		}
	}
	return ""
}

func (d *dropbox) fillFromFiles(r *request, sr *dropboxRequest, p *dropboxSend) *reply {
	for i := 0; ; i++ {
		upload := r.part(fmt.Sprintf("files[%d]", i))
		if upload.filename == "" {
			break
		}
		d.addFile(sr.envelope, strconv.Itoa(i), upload.filename, upload.data)
	}
	if len(sr.files) == 0 {
		return d.badRequest(r, "Must specify file(s) to be sent")
	}
	if p.ExpiresAt != 0 {
		sr.expires = time.Unix(p.ExpiresAt, 0).Truncate(time.Hour)
		if ahead := sr.expires.Sub(r.now); ahead < day || ahead > 90*day {
			return d.badRequest(r, "expires_at must be 1 to 90 days ahead")
		}
	}
	types := []string{"signature", "initials", "date_signed", "text", "checkbox", "radio", "dropdown", "hyperlink", "text-merge", "checkbox-merge"}
	seen := map[string]bool{"": true}
	for _, f := range p.Fields {
		signer, _ := strconv.Atoi(f.Signer.String())
		if seen[f.ID] || !slices.Contains(types, f.Type) || f.Document < 0 || f.Document >= len(sr.files) || signer < 0 || signer >= len(p.Signers) {
			return d.badRequest(r, "Invalid form field: "+f.ID)
		}
		seen[f.ID] = true
	}
	return nil
}

// chargeSend returns the reply that refuses a valid send, or nil. A test is free.
func (d *dropbox) chargeSend(r *request, p dropboxSend) *reply {
	sum := sha256.Sum256(r.body)
	if d.refusesIdentical && r.now.Sub(d.lastSent[sum]) < time.Minute {
		return d.failure(r, http.StatusConflict, "", "An identical request is already being processed.")
	}
	if !p.TestMode && !d.quota.take(r.now).Allowed {
		return d.failure(r, http.StatusPaymentRequired, "", "The account has no signature requests left.")
	}
	d.lastSent[sum] = r.now
	return nil
}

func (d *dropbox) create(sr *dropboxRequest, p dropboxSend) {
	sr.id, sr.state = fmt.Sprintf("%016x%016x%08x", d.random.Uint64(), d.random.Uint64(), d.next()), pending
	sr.title = cmp.Or(sr.title, sr.subject, sr.files[0].name)
	sr.metadataJSON, _ = json.Marshal(sr.metadata) // it was decoded from JSON
	for _, s := range p.Signers {
		signer := d.addRecipient(sr.envelope, recipient{email: s.Email, name: s.Name, role: s.Role, expires: sr.expires})
		if s.Order != nil {
			signer.order, sr.sequential = *s.Order, true
		}
		d.signers[dropboxSignatureID(signer)] = signer
	}
	for _, cc := range p.CCs {
		p.CCAddresses = append(p.CCAddresses, cc.Email)
	}
	for _, email := range p.CCAddresses {
		d.addRecipient(sr.envelope, recipient{email: email, cc: true})
	}
	d.keep(sr.envelope)
	d.requests[sr.id], d.listed = sr, append(d.listed, sr)
	d.index(sr)
}

func dropboxSignatureID(r *recipient) string { return strings.ReplaceAll(r.id, "-", "") }

var dropboxTextTag = regexp.MustCompile(`\[\w+\|\w+\|signer(\d+)`)

// process is the work that the vendor does after it has answered: it checks the files, and mails
// the signers if they are sound.
func (d *dropbox) process(sr *dropboxRequest, p dropboxSend) {
	sr.appended = len(p.Fields) == 0 && sr.source == nil
	for _, f := range p.Fields {
		if sr.source == nil && sr.files[f.Document].lacksPage(f.Page) {
			sr.failure = "error_component_position"
		}
	}
	for _, f := range sr.files {
		if !isPDF(f.data) {
			sr.failure = "error_file"
		}
		if !p.UseTextTags {
			continue
		}
		sr.appended = sr.appended && !f.shows("|signer")
		for _, tag := range dropboxTextTag.FindAllSubmatch(f.data, -1) {
			if number, _ := strconv.Atoi(string(tag[1])); number < 1 || number > len(p.Signers) {
				sr.failure = "error_text_tag"
			}
		}
	}
	if sr.failure != "" {
		sr.state = draft // nobody can sign
		d.queueEvent("file_error", sr, nil)
		return
	}
	d.inviteAwaited(sr.envelope)
	d.publish(distributed, sr.envelope, nil)
}
