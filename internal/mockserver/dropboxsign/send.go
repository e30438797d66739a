package dropboxsign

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

	"github.com/signpace/signpace/internal/mockserver"
)

// sendParams holds the parameters of the four endpoints that send a request.
type sendParams struct {
	Title, Subject, Message string
	Metadata                mockserver.Object
	Signers                 []personInput
	CCs                     []personInput
	CCAddresses             []string     `json:"cc_email_addresses"`
	ClientID                string       `json:"client_id"`
	RedirectURL             string       `json:"signing_redirect_url"`
	TestMode                bool         `json:"test_mode"`
	UseTextTags             bool         `json:"use_text_tags"`
	ExpiresAt               int64        `json:"expires_at"`
	TemplateIDs             []string     `json:"template_ids"`
	Values                  []valueInput `json:"custom_fields"`
	layoutInput
}

type personInput struct {
	Role, Name string
	Email      string `json:"email_address"`
	Order      *int
	PIN        string
	Phone      string `json:"sms_phone_number"`
	PhoneUse   string `json:"sms_phone_number_type"`
}

var phoneNumber = regexp.MustCompile(`^\+[1-9][0-9]{1,14}$`)

func (s personInput) protectionProblem(testMode bool) string {
	switch length := utf8.RuneCountInString(s.PIN); {
	case length > 0 && (length < 4 || length > 12):
		return "A pin must have 4 to 12 characters"
	case s.Phone != "" && testMode:
		return "SMS is not available in test mode"
	case s.Phone != "" && !phoneNumber.MatchString(s.Phone), !slices.Contains([]string{"", "authentication", "delivery"}, s.PhoneUse):
		return "Invalid sms_phone_number or sms_phone_number_type"
	}
	return ""
}

func (d *mock) send(r *mockserver.Request) *mockserver.Reply {
	p := sendParams{Metadata: mockserver.Object{}}
	if err := decodeParams(r, &p); err != nil {
		return d.badRequest(r, "Invalid parameter: "+err.Error())
	}
	e := &mockserver.Envelope{Title: p.Title, Subject: p.Subject, Message: p.Message, ReturnURL: p.RedirectURL, Silent: strings.Contains(r.Path, "embedded")}
	sr := &signatureRequest{Envelope: e, metadata: p.Metadata, testMode: p.TestMode, reminded: map[*mockserver.Recipient]time.Time{}, bounced: map[*mockserver.Recipient]bool{}}
	if e.Silent && p.ClientID == "" {
		return d.badRequest(r, "Missing parameter: client_id")
	}
	if problem := p.problem(); problem != "" {
		return d.badRequest(r, problem)
	}
	if p.ExpiresAt != 0 {
		sr.expires = time.Unix(p.ExpiresAt, 0).Truncate(time.Hour)
		if ahead := sr.expires.Sub(r.Now); ahead < mockserver.Day || ahead > 90*mockserver.Day {
			return d.badRequest(r, "expires_at must be 1 to 90 days ahead")
		}
	}
	fill := d.fillFromFiles
	if strings.HasSuffix(r.Path, "_with_template") {
		fill = d.fillFromTemplate
	}
	if refusal := fill(r, sr, &p); refusal != nil {
		return refusal
	}
	if refusal := d.chargeSend(r, p); refusal != nil {
		return refusal
	}
	d.create(sr, p)
	rep := mockserver.OK(sr.withWarnings(mockserver.Object{"signature_request": d.describe(sr)}))
	d.process(sr, p)
	return rep
}

func (p sendParams) problem() string {
	length := utf8.RuneCountInString
	switch {
	case len(p.Signers) == 0:
		return "No recipients specified"
	case length(p.Title) > 255, length(p.Subject) > 255, length(p.Message) > 5000:
		return "The title, the subject or the message is too long"
	case slices.ContainsFunc(p.Signers, func(s personInput) bool { return s.Name == "" || !mockserver.EmailPattern.MatchString(s.Email) }):
		return "Each signer needs a name and a valid email address"
	}
	for _, s := range p.Signers {
		if problem := s.protectionProblem(p.TestMode); problem != "" {
			return problem
		}
	}
	if slices.ContainsFunc(p.Values, func(v valueInput) bool { return v.Name == "" || v.Required && v.Editor == "" }) {
		return "A custom field needs a name, and an editor if it is required"
	}
	return metadataProblem(p.Metadata)
}

func metadataProblem(metadata mockserver.Object) string {
	length := utf8.RuneCountInString
	if len(metadata) > 10 {
		return "Too many metadata keys"
	}
	for key, value := range metadata {
		if length(key) > 40 || length(fmt.Sprint(value)) > 1000 {
			return "A metadata key or value is too long"
		}
	}
	return ""
}

func (d *mock) fillFromFiles(r *mockserver.Request, sr *signatureRequest, p *sendParams) *mockserver.Reply {
	if problem := cmp.Or(d.addFiles(r, sr.Envelope), p.layoutInput.problem(len(sr.Files), len(p.Signers))); problem != "" {
		return d.badRequest(r, problem)
	}
	if p.UseTextTags {
		p.Fields = append(p.Fields, taggedFields(sr.Files, len(p.Signers))...)
	}
	return nil
}

func (d *mock) addFiles(r *mockserver.Request, e *mockserver.Envelope) (problem string) {
	for i := 0; ; i++ {
		upload := r.Part(fmt.Sprintf("files[%d]", i))
		if upload.Filename == "" {
			break
		}
		d.AddFile(e, strconv.Itoa(i), upload.Filename, upload.Data)
	}
	if len(e.Files) == 0 {
		return "Must specify file(s) to be sent"
	}
	return ""
}

// chargeSend returns the reply that refuses a valid send, or nil. A send in test mode does not count
// against the quota.
func (d *mock) chargeSend(r *mockserver.Request, p sendParams) *mockserver.Reply {
	sum := sha256.Sum256(r.Body)
	if d.refusesIdentical && r.Now.Sub(d.lastSent[sum]) < time.Minute {
		return d.Failure(r, http.StatusConflict, "", "An identical request is already being processed.")
	}
	if !p.TestMode && !d.quota.Take(r.Now).Allowed {
		return d.Failure(r, http.StatusPaymentRequired, "", "The account has no signature requests left.")
	}
	d.lastSent[sum] = r.Now
	return nil
}

func (d *mock) create(sr *signatureRequest, p sendParams) {
	sr.ID, sr.State = d.newID(), mockserver.Pending
	sr.Title = cmp.Or(sr.Title, sr.Subject, sr.Files[0].Name)
	sr.metadataJSON, _ = json.Marshal(sr.metadata) // it was decoded from JSON
	for _, s := range p.Signers {
		signer := d.AddRecipient(sr.Envelope, mockserver.Recipient{Email: s.Email, Name: s.Name, Role: s.Role, Expires: sr.expires})
		signer.AccessCode, signer.SecondFactor = s.PIN, s.Phone != "" && s.PhoneUse != "delivery"
		if s.Order != nil {
			signer.Order, sr.Sequential = *s.Order, true
		}
		d.signers[signatureID(signer)] = signer
	}
	for _, cc := range p.CCs {
		p.CCAddresses = append(p.CCAddresses, cc.Email)
	}
	for _, email := range p.CCAddresses {
		d.AddRecipient(sr.Envelope, mockserver.Recipient{Email: email, CC: true})
	}
	d.layOut(sr, p)
	d.Store(sr.Envelope)
	d.requests[sr.ID], d.listed = sr, append(d.listed, sr)
	d.index(sr)
}

func (d *mock) newID() string {
	return fmt.Sprintf("%016x%016x%08x", d.Random.Uint64(), d.Random.Uint64(), d.NextNumber())
}

func signatureID(r *mockserver.Recipient) string { return strings.ReplaceAll(r.ID, "-", "") }

var textTag = regexp.MustCompile(`\[\w+\|\w+\|signer(\d+)`)

// process is the work that the vendor does after it has answered: it checks the files, and mails
// the signers if they are sound.
func (d *mock) process(sr *signatureRequest, p sendParams) {
	sr.appended = len(p.Fields) == 0 && sr.Source == nil
	for _, f := range p.Fields {
		if sr.Source == nil && sr.Files[f.Document].LacksPage(f.Page) {
			sr.failure = "error_component_position"
		}
	}
	for _, f := range sr.Files {
		if !mockserver.IsPDF(f.Data) && !mockserver.IsWord(f.Data) {
			sr.failure = "error_file"
		}
		if !p.UseTextTags {
			continue
		}
		sr.appended = sr.appended && !f.MayContain("|signer")
		for _, tag := range textTag.FindAllSubmatch(f.Data, -1) {
			if number, _ := strconv.Atoi(string(tag[1])); number < 1 || number > len(p.Signers) {
				sr.failure = "error_text_tag"
			}
		}
	}
	if sr.failure != "" {
		sr.State = mockserver.Draft // nobody can sign
		d.queueEvent("file_error", sr, nil)
		return
	}
	d.InviteAwaited(sr.Envelope)
	d.PublishEvent(mockserver.EventDistributed, sr.Envelope, nil)
}
