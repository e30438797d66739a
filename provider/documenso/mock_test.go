package documenso_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// used is what the client reads of a reply or a webhook.
type used struct {
	ID                                  json.RawMessage
	Type, Status, Title, ExternalID     string
	DeletedAt, CompletedAt              present
	Source                              string
	DocumentMeta                        struct{ SigningOrder, DistributionMethod, RedirectURL, Subject, Message string }
	Email, Name, ReadStatus, SendStatus string // of a reply that is one recipient
	Count, TotalPages                   int
	Recipients                          []struct {
		ID                                                       int
		Email, Name, Role, ReadStatus, SigningStatus, SendStatus string
		SigningOrder                                             int
		SignedAt, ExpiresAt, SigningURL, ExpirationNotifiedAt    present
		RejectionReason                                          string
		AuthOptions                                              struct{ AccessAuth []string }
	}
	Fields        []usedField
	EnvelopeItems []struct {
		ID, Title string
		Order     int
	}
	Code string
	Data json.RawMessage
}

type usedField struct {
	ID                                  int
	Type, CustomText                    string
	Page                                int
	PositionX, PositionY, Width, Height string
	Inserted                            bool
	FieldMeta                           struct {
		Label, Text, Value, DefaultValue string
		Required, ReadOnly               bool
		Values                           []struct {
			Value   string
			Checked bool
		}
	}
}

// normalise orders fields by id, and drops what the client does not read: the text of a field that takes
// no value, and the order in which boxes were ticked.
func (u *used) normalise() {
	slices.SortFunc(u.Fields, func(a, b usedField) int { return cmp.Compare(a.ID, b.ID) })
	for i, f := range u.Fields {
		var ticked []int
		switch {
		case !signpace.FieldType(strings.ToLower(f.Type)).TakesValue():
			u.Fields[i].CustomText = ""
		case f.Type == "CHECKBOX" && json.Unmarshal([]byte(f.CustomText), &ticked) == nil:
			slices.Sort(ticked)
			u.Fields[i].CustomText = fmt.Sprint(ticked)
		}
	}
}

// present decodes whether there is a value.
type present bool

func (p *present) UnmarshalJSON(data []byte) error {
	*p = string(data) != "null"
	return nil
}

// replayer makes the recorded requests to the mock, with the mock's ids for the recorded ones.
type replayer struct {
	t      *testing.T
	all    map[int]*recording
	played map[int]bool
	vendor *signpacetest.Server

	envelopes          map[string]string // and items
	recipients, fields map[int]int

	mu    sync.Mutex
	hooks map[string][]byte // the last delivery of each event
}

func (r *replayer) start(cfg signpacetest.Config) {
	cfg.Vendor, cfg.WebhookSecret = signpacetest.Documenso, "secret"
	cfg.Webhook = http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		var hook struct{ Event string }
		assert.NoError(r.t, json.Unmarshal(body, &hook))
		r.mu.Lock()
		defer r.mu.Unlock()
		r.hooks[hook.Event] = body
	})
	_, r.vendor = signpacetest.New(r.t, cfg)
}

var (
	envelopeID  = regexp.MustCompile(`envelope_(item_)?[a-z]{16}`)
	recipientID = regexp.MustCompile(`("recipients":\[(?:\{"id":)?|"recipientId":|"data":\[\{"id":|/recipient/)(\d+)`)
	fieldID     = regexp.MustCompile(`("prefillFields":\[\{"id":|\},\{"id":)(\d+)`)
)

func (r *replayer) translate(text []byte) []byte {
	var compact bytes.Buffer
	if json.Compact(&compact, text) == nil {
		text = compact.Bytes()
	}
	for pattern, ids := range map[*regexp.Regexp]map[int]int{recipientID: r.recipients, fieldID: r.fields} {
		text = pattern.ReplaceAllFunc(text, func(match []byte) []byte {
			var id int
			m := pattern.FindSubmatch(match)
			_, _ = fmt.Sscan(string(m[2]), &id)
			return fmt.Append(slices.Clip(m[1]), cmp.Or(ids[id], id))
		})
	}
	return envelopeID.ReplaceAllFunc(text, func(id []byte) []byte { return []byte(cmp.Or(r.envelopes[string(id)], string(id))) })
}

// request makes a recording's request, after replacing each old text by the new one that follows it.
func (r *replayer) request(number int, oldNew ...string) (http.Header, int, []byte) {
	rec := r.all[number].Request
	edit := func(text []byte) string { return strings.NewReplacer(oldNew...).Replace(string(r.translate(text))) }
	var body bytes.Buffer
	contentType := "application/json"
	if malformed := ""; json.Unmarshal(rec.Body, &malformed) == nil {
		body.WriteString(malformed)
	} else {
		body.WriteString(edit(rec.Body))
	}
	if rec.Parts != nil {
		form := multipart.NewWriter(&body)
		for _, part := range rec.Parts {
			if part.Filename == "" {
				require.NoError(r.t, form.WriteField(part.Name, edit(part.JSON)))
				continue
			}
			file, err := form.CreatePart(textproto.MIMEHeader{
				"Content-Disposition": {multipart.FileContentDisposition(part.Name, part.Filename)}, "Content-Type": {part.ContentType},
			})
			require.NoError(r.t, err)
			if part.Base64 == nil { // too large; the recorded server's limit was a tenth of the default
				part.Base64 = make([]byte, 10*part.Size)
			}
			_, _ = file.Write(part.Base64)
		}
		require.NoError(r.t, form.Close())
		contentType = form.FormDataContentType()
	}
	req, err := http.NewRequestWithContext(r.t.Context(), rec.Method, strings.TrimSuffix(r.vendor.BaseURL(), "/api/v2")+edit([]byte(rec.Path)), &body)
	require.NoError(r.t, err)
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Idempotency-Key", rec.Headers["Idempotency-Key"])
	req.Header.Set("Authorization", cmp.Or(map[int]string{63: " ", 64: "Bearer wrong"}[number], "Bearer "+signpacetest.APIKey))
	resp, err := r.vendor.Transport().RoundTrip(req)
	require.NoError(r.t, err)
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(r.t, err)
	time.Sleep(time.Second) // for the mail job and the webhooks
	return resp.Header, resp.StatusCode, answer
}

// replay checks that the mock answers each recording's request as the server did.
func (r *replayer) replay(numbers ...int) {
	for _, number := range numbers {
		rec := r.all[number]
		if r.played[number] = true; rec.isWebhook() {
			r.compareWebhook(number)
			continue
		}
		header, status, body := r.request(number)
		require.Equal(r.t, rec.Response.Status, status, "%d: %s", number, body)
		assert.Equal(r.t, rec.Response.Headers["retry-after"] != "", header.Get("Retry-After") != "", number)
		assert.Equal(r.t, rec.Response.Headers["x-ratelimit-limit"], header.Get("X-RateLimit-Limit"), number)
		if rec.Response.BodyEncoding == "base64" {
			assert.Equal(r.t, rec.Response.Headers["content-type"], header.Get("Content-Type"), number)
			if number < 138 { // the later recordings hold a stand-in for the real PDF
				assert.Equal(r.t, number != 73, bytes.Equal(rec.body(), body), "%d: only the completed envelope's file is not the original", number)
			}
			continue
		}
		r.compare(number, rec.Response.Body, body)
		for _, telling := range []string{"fair use", "Can not send draft document", "Document not found"} {
			assert.Equal(r.t, bytes.Contains(rec.Response.Body, []byte(telling)), bytes.Contains(body, []byte(telling)), number)
		}
	}
}

func (r *replayer) compareWebhook(number int) {
	var recorded, delivered struct {
		Event   string
		Payload struct {
			EnvelopeID, ExternalID string
			Recipients             []struct {
				Email, SigningStatus, ReadStatus string
				ExpirationNotifiedAt             present
			}
		}
	}
	require.NoError(r.t, json.Unmarshal(r.translate(r.all[number].Request.Body), &recorded))
	r.mu.Lock()
	defer r.mu.Unlock()
	require.NoError(r.t, json.Unmarshal(r.hooks[recorded.Event], &delivered), number)
	assert.ElementsMatch(r.t, recorded.Payload.Recipients, delivered.Payload.Recipients, number)
	recorded.Payload.Recipients, delivered.Payload.Recipients = nil, nil
	assert.Equal(r.t, recorded, delivered, number)
}

// compare also learns which of the mock's ids stand for the recorded ones.
func (r *replayer) compare(number int, recordedJSON, mockJSON []byte) {
	var recorded, mock used
	require.NoError(r.t, json.Unmarshal(recordedJSON, &recorded))
	require.NoError(r.t, json.Unmarshal(mockJSON, &mock))
	recorded.normalise()
	mock.normalise()
	var recordedList, mockList []json.RawMessage
	var recordedData, mockData struct{ Code string }
	for raw, into := range map[*json.RawMessage][]any{&recorded.Data: {&recordedList, &recordedData}, &mock.Data: {&mockList, &mockData}} {
		_, _ = json.Unmarshal(*raw, into[0]), json.Unmarshal(*raw, into[1]) // it is one or the other
		*raw = nil
	}
	assert.Equal(r.t, recordedData, mockData, number)
	require.Len(r.t, mockList, len(recordedList), number)
	for i := range recordedList {
		r.compare(number, recordedList[i], mockList[i])
	}

	for i, want := range recorded.Recipients { // the server lists recipients in no fixed order
		for j := i; j < len(mock.Recipients); j++ {
			if mock.Recipients[j].Email == want.Email {
				mock.Recipients[i], mock.Recipients[j] = mock.Recipients[j], mock.Recipients[i]
				break
			}
		}
	}
	var recordedNumber, mockNumber int
	if recorded.Email != "" && cmp.Or(json.Unmarshal(recorded.ID, &recordedNumber), json.Unmarshal(mock.ID, &mockNumber)) == nil {
		r.recipients[recordedNumber] = mockNumber
	}
	require.Equal(r.t, []int{len(recorded.Recipients), len(recorded.Fields), len(recorded.EnvelopeItems)},
		[]int{len(mock.Recipients), len(mock.Fields), len(mock.EnvelopeItems)}, number)
	r.envelopes[strings.Trim(string(recorded.ID), `"`)], mock.ID = strings.Trim(string(mock.ID), `"`), recorded.ID
	for i, want := range recorded.Recipients {
		r.recipients[want.ID], mock.Recipients[i].ID = mock.Recipients[i].ID, want.ID
	}
	for i, want := range recorded.Fields {
		r.fields[want.ID], mock.Fields[i].ID = mock.Fields[i].ID, want.ID
	}
	for i, want := range recorded.EnvelopeItems {
		r.envelopes[want.ID], mock.EnvelopeItems[i].ID = mock.EnvelopeItems[i].ID, want.ID
	}
	assert.Equal(r.t, recorded, mock, number)
}

// create makes an envelope whose making was not recorded, to stand for the one that a recording is about.
func (r *replayer) create(about int, payload string) string {
	rec := r.all[about].Request
	if len(rec.Parts) > 0 {
		rec.Body = rec.Parts[0].JSON
	}
	recordedID := envelopeID.FindString(rec.Path + string(rec.Body))
	_, _, body := r.request(31, `"title":"Bare","type":"DOCUMENT"`, payload)
	r.envelopes[recordedID] = envelopeID.FindString(string(body))
	return r.envelopes[recordedID]
}

func (r *replayer) distribute(id string) { r.request(28, "envelope_aaaaaaaaaaaaaaaa", id) }

func TestTheMockAgreesWithEveryRecording(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &replayer{
			t: t, all: recordings(t), played: map[int]bool{}, hooks: map[string][]byte{},
			envelopes: map[string]string{}, recipients: map[int]int{}, fields: map[int]int{},
		}
		replayEnvelopes(r)
		replayLimits(r)
		replayCorrections(r)
		replayProgress(r)
		replayPrefill(r)
		replayForms(r)
		replayRoles(r)
		replayTemplates(r)
		unplayed := slices.DeleteFunc(slices.Sorted(maps.Keys(r.all)), func(number int) bool { return r.played[number] })
		assert.Equal(t, []int{21, 74, 79, 80, 175}, unplayed,
			"the mock's audit log has fewer kinds of entry, it has no events about templates, and its signers fill and sign in one step")
	})
}

const (
	alice     = `{"email":"alice@example.com","name":"Alice Example","role":"SIGNER","fields":[` + signature + `]}`
	signature = `{"type":"SIGNATURE","page":1,"positionX":10,"positionY":70,"width":25,"height":6}`
	erin      = `{"email":"erin@example.com","name":"Erin Example","role":"APPROVER"}`
)

func replayEnvelopes(r *replayer) {
	r.start(signpacetest.Config{})
	r.replay(1, 75, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 76, 16, 17, 18, 77, 19, 20, 22, 23, 24, 78, 25, 26, 28, 29, 30, 31)

	bare := r.create(34, `"title":"Bare","type":"DOCUMENT","recipients":[{"email":"bob@example.com","role":"SIGNER"}]`)
	_, _, body := r.request(41)
	var draft used
	require.NoError(r.t, json.Unmarshal(body, &draft), bare)
	r.recipients[5] = draft.Recipients[0].ID
	r.replay(34, 36, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48)

	r.create(49, `"title":"No fields","type":"TEMPLATE","recipients":[{"email":"role.signer@example.com","name":"S","role":"SIGNER"}]`)
	r.create(53, `"title":"In folder","type":"DOCUMENT","externalId":"order-4004","folderId":"cmy3a03kh002ssc7d7vs7vxc2","recipients":[`+alice+`]`)
	r.replay(49, 50, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 68, 69, 70, 71)

	approved := r.create(72, `"title":"Approval","type":"DOCUMENT","externalId":"order-5005","recipients":[`+erin+`]`)
	declined := r.create(100, `"title":"Declined approval","type":"DOCUMENT","recipients":[`+erin+`]`)
	r.distribute(approved)
	r.distribute(declined)
	require.NoError(r.t, cmp.Or(r.vendor.Sign(approved, "erin@example.com"), r.vendor.DeclineWithReason(declined, "erin@example.com", "Wrong terms")))
	r.replay(72, 73, 81, 82, 83, 100, 101)

	r.vendor.ExpireKey()
	r.replay(66)
}

// signers returns a payload's title, type and recipients, with a signer for each first name.
func signers(names ...string) string {
	var list []string
	for _, name := range names {
		list = append(list, strings.NewReplacer("alice", strings.ToLower(name), "Alice", name).Replace(alice))
	}
	return `"title":"Example agreement","type":"DOCUMENT","recipients":[` + strings.Join(list, ",") + `]`
}

func replayCorrections(r *replayer) {
	r.start(signpacetest.Config{})
	id := r.create(110, signers("Alcie", "Bob"))
	r.distribute(id)
	require.NoError(r.t, r.vendor.View(id, "alcie@example.com"))
	r.replay(110, 111, 112)
	_, err := r.vendor.SignAt(r.vendor.Messages()[0].Link)
	require.NoError(r.t, err, "the link that went to the wrong address still signs")
	r.replay(113)
	r.request(115, "999999", fmt.Sprint(r.recipients[206]), "Nobody", "Robert Example")
	r.replay(114, 115, 116, 117, 118, 119, 120)
	_, err = r.vendor.SignAt(r.vendor.Messages()[1].Link)
	require.Error(r.t, err, "the removed recipient's link is dead")
	r.request(24, r.envelopes["envelope_sbuetfffyvenbktv"], id)
	r.replay(121)

	var mails []string
	for _, m := range r.vendor.Messages() {
		mails = append(mails, strings.TrimSpace(fmt.Sprintln(m.Kind, strings.TrimSuffix(m.To, "@example.com"), m.Text)))
	}
	assert.Equal(r.t, []string{
		"invitation alcie", "invitation bob", "reminder alice", "invitation bob", "removal bob", "invitation dave",
		"cancellation alice Sent by mistake", "cancellation dave Sent by mistake",
	}, mails)
}

func replayProgress(r *replayer) {
	r.start(signpacetest.Config{})
	open := func(id, name string) { require.NoError(r.t, r.vendor.View(id, name+"@example.com")) }
	sign := func(id, name string) {
		open(id, name)
		require.NoError(r.t, r.vendor.Sign(id, name+"@example.com"))
		time.Sleep(time.Second) // for the mail job
	}
	r.replay(122, 123, 124, 125, 126, 127)
	sign(r.envelopes["envelope_yuinnrtdyxmeyudb"], "erin")
	assert.Empty(r.t, r.vendor.Messages())

	r.replay(131, 132, 133)
	assert.Equal(r.t, "Please sign, Frank Example", r.vendor.Messages()[0].Subject)
	id := r.envelopes["envelope_lkbcnxzhcoxdlhfr"]
	open(id, "frank")
	r.replay(134)
	sign(id, "frank")
	open(id, "grace")
	r.replay(135, 136)
	sign(id, "grace")
	sign(id, "heidi")
	r.replay(137, 138, 139, 140, 141)

	id = r.create(142, signers("Ivan", "Judy"))
	r.distribute(id)
	open(id, "ivan")
	require.NoError(r.t, r.vendor.DeclineWithReason(id, "ivan@example.com", "The start date is wrong."))
	r.replay(142, 158, 160, 161)

	id = r.create(145, signers("Kate", "Leo")+`,"meta":{"envelopeExpirationPeriod":{"unit":"day","amount":1}}`)
	r.distribute(id)
	time.Sleep(24 * time.Hour)
	require.NoError(r.t, r.vendor.Expire(id, "kate@example.com"))
	r.replay(143, 144, 145, 146, 147, 148, 149)
	require.NoError(r.t, r.vendor.Sign(id, "kate@example.com"))
	require.Error(r.t, r.vendor.Sign(id, "leo@example.com"), "only Kate's link was renewed")

	id = r.create(145, strings.Replace(signers("Kate"), `"page":1`, `"page":9`, 1))
	r.distribute(id)
	sign(id, "kate")
	_, _, body := r.request(145)
	assert.Contains(r.t, string(body), `"status":"PENDING"`, "a field on a missing page prevents sealing")
}

func replayPrefill(r *replayer) {
	r.start(signpacetest.Config{})
	r.replay(150, 151, 152)
	id := r.envelopes["envelope_ukkmtdkleexcavyv"]
	r.distribute(id)
	r.replay(153, 154, 155, 156, 157)
	assert.Equal(r.t, map[string]string{
		"Role": "Chef", "Salary": "50000", "Shift": "Night", "Perks": "Car, Gym", "Site": "South",
		"Start": time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC).Local().Format(time.DateOnly),
	}, r.vendor.Values(id))

	var made struct{ TemplateID int }
	_, _, body := r.request(153)
	require.NoError(r.t, json.Unmarshal(body, &made))
	r.all[159].Request.Path = strings.Replace(r.all[159].Request.Path, "templateId=2", fmt.Sprint("templateId=", made.TemplateID), 1)
	r.replay(159)
}

func replayLimits(r *replayer) {
	restart := func(cfg signpacetest.Config) {
		time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)))
		r.start(cfg)
	}
	restart(signpacetest.Config{Calls: signpacetest.Allowance{Limit: 3, Window: time.Minute}})
	r.replay(84, 84, 84, 85, 87)
	restart(signpacetest.Config{Envelopes: signpacetest.Allowance{Limit: 1, Window: 24 * time.Hour}})
	r.replay(1, 88)
	restart(signpacetest.Config{Envelopes: signpacetest.Allowance{Limit: 1}})
	r.replay(1, 89)

	restart(signpacetest.Config{Mails: signpacetest.Allowance{Limit: 1}})
	r.replay(1, 15) // uses the one mail up
	r.create(92, `"title":"Limited","type":"DOCUMENT","recipients":[`+alice+`]`)
	r.replay(92, 93, 94)
	assert.Len(r.t, r.vendor.Outbox(), 1)

	restart(signpacetest.Config{})
	r.vendor.Spend(999)
	r.replay(95, 96)
	time.Sleep(time.Minute)
	r.replay(99)
}

func TestTheMockMailsTwiceIfDistributeIsRepeatedAtOnce(t *testing.T) {
	for pause, mails := range map[time.Duration]int{0: 2, 4 * time.Second: 1} {
		synctest.Test(t, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
			env, err := client.Envelopes.Send(t.Context(), signpace.SendParams{Files: []signpace.File{signpacetest.PDF()}, Signers: []signpace.Signer{{Email: "a@example.com"}}})
			require.NoError(t, err)
			time.Sleep(pause)
			require.NoError(t, client.Do(t.Context(), http.MethodPost, "/envelope/distribute", map[string]string{"envelopeId": env.ID}, nil))
			assert.Len(t, vendor.Outbox(), mails)
		})
	}
}

func TestTheMockNeverCompletesIfATagFallsOnACC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &replayer{t: t, all: recordings(t), hooks: map[string][]byte{}, envelopes: map[string]string{}}
		r.start(signpacetest.Config{})
		upload := &r.all[31].Request.Parts[1]
		upload.Base64 = append(upload.Base64, "{{SIGNATURE, r2}}"...)
		id := r.create(145, `"title":"Tagged","type":"DOCUMENT","recipients":[`+alice+`,{"email":"carol@example.com","role":"CC"}]`)
		r.distribute(id)
		require.NoError(t, r.vendor.Sign(id, "alice@example.com"))
		_, _, body := r.request(145)
		assert.Contains(t, string(body), `"status":"PENDING"`)
	})
}
