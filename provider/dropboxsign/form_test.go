package dropboxsign_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

const (
	text, number              = signpace.FieldText, signpace.FieldNumber
	checkbox, radio, dropdown = signpace.FieldCheckbox, signpace.FieldRadio, signpace.FieldDropdown
)

// onPage gives each field a position.
func onPage(fields ...signpace.Field) []signpace.Field {
	for i := range fields {
		f := &fields[i]
		f.Page, f.X, f.Y, f.Width, f.Height, f.PageWidth, f.PageHeight = 1, 10, 10, 50, 5, 720, 720
	}
	return fields
}

func contract() signpace.SendParams {
	return signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Contract")}, Sequential: true, Signers: []signpace.Signer{
		{Email: ada, Fields: onPage(
			signpace.Field{},
			signpace.Field{Type: number, Label: "Salary", Value: "85,000", ReadOnly: true},
			signpace.Field{Type: text, Label: "City", Value: "Bern"},
			signpace.Field{Type: radio, Label: "Plan", Options: []string{"Basic", "Plus"}, Value: "Basic"},
			signpace.Field{Type: checkbox, Label: "Extras", Options: []string{"Bike", "Gym", "Rail"}, Value: "Rail\nBike", Optional: true},
			signpace.Field{Type: checkbox, Label: "Terms"},
		)},
		{Email: bob, Fields: onPage(
			signpace.Field{},
			signpace.Field{Type: number, Label: "Salary", Value: "90,000", ReadOnly: true},
			signpace.Field{Type: radio, Label: "Plan", Options: []string{"Basic", "Plus"}, Value: "Plus", ReadOnly: true},
			signpace.Field{Type: dropdown, Label: "Site", Options: []string{"North", "South"}, Value: "North", Optional: true},
			signpace.Field{Type: checkbox, Label: "Days", Options: []string{"Mon", "Tue"}},
			signpace.Field{Type: number, Label: "Children"},
		)},
	}}
}

// values reads through a new client, which knows only the envelope's id.
func (a *account) values(id string) (lines []string) {
	a.t.Helper()
	values, err := a.connect(dropboxsign.New()).Envelopes.Values(a.t.Context(), id)
	require.NoError(a.t, err)
	return inLines(values)
}

func inLines(values []signpace.FieldValue) (lines []string) {
	for _, v := range values {
		name, _, _ := strings.Cut(v.Email, "@")
		line := fmt.Sprintf("%s %s %s=%s", name, v.Type, v.Label, v.Value)
		if v.Changed {
			line += " (changed)"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestAFormIsReadBackBeforeAndAfterSigning(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		a.Expect(t, signpacetest.Fault{Match: sendRoute, LoseReply: true})
		env := a.send(contract())
		assert.Equal(t, []string{ada}, a.mailed())
		assert.Equal(t, []string{
			"ada number Salary=85,000", "ada text City=Bern", "ada radio Plan=Basic", "ada checkbox Extras=Bike\nRail", "ada checkbox Terms=",
			"bob number Salary=90,000", "bob radio Plan=Plus", "bob dropdown Site=North", "bob checkbox Days=", "bob number Children=",
		}, a.values(env.ID))

		require.ErrorContains(t, a.SignWith(env.ID, ada, nil), `"Terms" is required`)
		require.ErrorContains(t, a.SignWith(env.ID, ada, map[string]string{"Terms": "Terms", "City": ""}), `"City" is required`)
		require.NoError(t, a.SignWith(env.ID, ada, map[string]string{"Terms": "Terms", "City": "Zürich", "Plan": "Plus"}))
		_, err := a.client.Envelopes.Correct(t.Context(), env.ID, signpace.CorrectParams{RecipientID: env.Recipients[1].ID, Email: eve})
		require.NoError(t, err)
		require.ErrorContains(t, a.SignWith(env.ID, eve, map[string]string{"Children": "2"}), `"Days" is required`)
		require.ErrorContains(t, a.SignWith(env.ID, eve, map[string]string{"Days": "Tue", "Children": "two"}), "takes a number")
		require.NoError(t, a.SignWith(env.ID, eve, map[string]string{"Days": "Tue", "Children": "2", "Site": ""}))
		assert.Equal(t, []string{
			"ada number Salary=85,000", "ada text City=Zürich (changed)", "ada radio Plan=Plus (changed)", "ada checkbox Extras=Bike\nRail", "ada checkbox Terms=Terms",
			"eve number Salary=90,000", "eve radio Plan=Plus", "eve dropdown Site= (changed)", "eve checkbox Days=Tue", "eve number Children=2",
		}, a.values(env.ID))
	})
}

func TestTheRequestForAForm(t *testing.T) {
	server, params := &canned{reply: accepted}, offer(ada)
	params.Signers[0].Protection = signpace.Protection{AccessCode: "1234", SecondFactor: true, Phone: "+14155550123"}
	params.Signers[0].Fields = onPage(
		signpace.Field{Type: text, Label: "Salary", Value: "85,000", ReadOnly: true},
		signpace.Field{Type: text, Label: "City", Value: "Bern"},
		signpace.Field{Type: radio, Label: "Plan", Options: []string{"Basic", "Plus"}, Value: "Plus"},
	)
	_, err := server.client(t, dropboxsign.New()).Envelopes.Send(t.Context(), params)
	require.NoError(t, err)
	form := server.form(t)
	const line, button = `"document_index":0,"page":1,"x":72,"y":72,"width":400,"height":40`, `"document_index":0,"page":1,"x":72,"width":20,"height":20`
	assert.JSONEq(t, `[
		{"api_id":"signer1_field1","type":"text-merge","name":"Salary","signer":"sender","required":false,`+line+`},
		{"api_id":"signer1_field2","type":"text-merge","name":"City","signer":"0","required":true,`+line+`},
		{"api_id":"signer1_field3_option1","type":"radio","name":"Basic","group":"signer1_field3","is_checked":false,"signer":"0","required":false,"y":72,`+button+`},
		{"api_id":"signer1_field3_option2","type":"radio","name":"Plus","group":"signer1_field3","is_checked":true,"signer":"0","required":false,"y":90,`+button+`}
	]`, form["form_fields_per_document"])
	assert.JSONEq(t, `[{"group_id":"signer1_field3","group_label":"Plan","requirement":"require_1"}]`, form["form_field_groups"])
	assert.JSONEq(t, `[{"name":"Salary","value":"85,000"},{"name":"City","value":"Bern","editor":"signer1","required":true}]`, form["custom_fields"])
	assert.JSONEq(t, `[{"email_address":"ada@example.com","name":"ada@example.com","pin":"1234",
		"sms_phone_number":"+14155550123","sms_phone_number_type":"authentication"}]`, form["signers"])
}

func TestAFormByTextTags(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		tags := []string{"[text-merge|req|sender|Salary|pay]", "[text-merge|req|signer1|City|city]", "[text|noreq|signer1|Note|note]"}
		env := a.send(signpace.SendParams{Files: []signpace.File{signpacetest.PDF(tags...)}, Signers: []signpace.Signer{{Email: ada, Fields: []signpace.Field{
			{Type: number, Label: "Salary", Value: "85,000", ReadOnly: true, Anchor: tags[0]},
			{Type: text, Label: "City", Value: "Bern", Anchor: tags[1]},
			{Type: text, Label: "Note", Optional: true, Anchor: tags[2]},
		}}}})
		require.NoError(t, a.SignWith(env.ID, ada, map[string]string{"City": "Basel", "Note": "Hi"}))
		assert.Equal(t, []string{"ada number Salary=85,000", "ada text City=Basel (changed)", "ada text Note=Hi"}, a.values(env.ID))
	})
}

// manyFields returns text fields whose labels don't compress.
func manyFields(n int) (fields []signpace.Field) {
	for i := range n {
		fields = append(fields, signpace.Field{Type: text, Optional: true, Label: fmt.Sprintf("%.12x", sha256.Sum256([]byte(strconv.Itoa(i))))})
	}
	return onPage(fields...)
}

func TestALongFormSpansSeveralEntries(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offer(ada)
		params.Signers[0].Fields, params.Reference = manyFields(200), "order 7"
		assert.Len(t, a.values(a.send(params).ID), 200)
	})
}

func TestAFormThatTheVendorWouldNotHonourIsRefusedBeforeAnyRequest(t *testing.T) {
	first := func(fields ...signpace.Field) []signpace.Signer {
		return []signpace.Signer{{Email: ada, Fields: fields}}
	}
	protected := func(p signpace.Protection) []signpace.Signer { return []signpace.Signer{{Email: ada, Protection: p}} }
	prefilled := onPage(signpace.Field{Type: text, Value: "Bern"})
	invalid, unsupported := signpace.ErrInvalidRequest, errors.ErrUnsupported
	for want, c := range map[string]struct {
		signers    []signpace.Signer
		sequential bool
		kind       error
	}{
		"alone or first":        {[]signpace.Signer{{Email: ada, Fields: prefilled}, {Email: bob}}, false, unsupported},
		"first in order":        {[]signpace.Signer{{Email: ada}, {Email: bob, Fields: prefilled}}, true, unsupported},
		"to numbers":            {first(onPage(signpace.Field{Type: number, Value: "1"})...), false, unsupported},
		"this checkbox field":   {first(signpace.Field{Type: checkbox, Label: "Terms", Anchor: "[check|req|signer1]"}), false, unsupported},
		"the tag says noreq":    {first(signpace.Field{Type: text, Anchor: "[text|noreq|signer1]"}), false, invalid},
		"a name and an id":      {first(signpace.Field{Type: text, Label: "City", Anchor: "[text|req|signer1]"}), false, invalid},
		"a text-merge tag":      {first(signpace.Field{Type: text, ReadOnly: true, Anchor: "[text|req|signer1|a|b]"}), false, invalid},
		"7 are free":            {first(manyFields(400)...), false, invalid},
		"4 to 12":               {protected(signpace.Protection{AccessCode: "123"}), false, invalid},
		"12 characters":         {protected(signpace.Protection{AccessCode: "1234567890123"}), false, invalid},
		"no SMS in test mode":   {protected(signpace.Protection{SecondFactor: true, Phone: "+14155550123"}), false, unsupported},
		`"pin" would replace`:   {[]signpace.Signer{{Email: ada, Protection: signpace.Protection{AccessCode: "1234"}, Extra: map[string]any{"pin": nil}}}, false, invalid},
		"no turn in the order":  {[]signpace.Signer{{Email: eve, Role: signpace.RoleCC}, {Email: ada}}, true, unsupported},
		"only the address of a": {[]signpace.Signer{{Email: ada}, {Email: eve, Role: signpace.RoleCC, Extra: map[string]any{"a": 1}}}, false, unsupported},
	} {
		server, params := &canned{}, offer()
		params.Signers, params.Sequential = c.signers, c.sequential
		_, err := server.client(t, dropboxsign.New(dropboxsign.WithTestMode())).Envelopes.Send(t.Context(), params)
		require.ErrorIs(t, err, c.kind, want)
		require.ErrorContains(t, err, want)
		assert.Nil(t, server.request, want)
	}
}

func TestANamedCCKeepsTheNameAndTakesNoSignersPlace(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offer(eve, ada)
		params.Signers[0].Role, params.Signers[0].Name = signpace.RoleCC, "Eve"
		params.Signers[1].Fields = onPage(signpace.Field{Type: text, Label: "City", Value: "Bern"})
		env := a.settled(a.send(params).ID)
		assert.Equal(t, signpace.Recipient{ID: "cc1", Email: eve, Name: "Eve", CC: true, Status: signpace.StatusCompleted}, env.Recipients[1])
		assert.Equal(t, []string{"ada text City=Bern"}, a.values(env.ID))
	})
}

// Users' envelopes carry this metadata for ever. Never regenerate the fixture.
func TestVersion1OfTheForm(t *testing.T) {
	fixture, err := os.ReadFile("testdata/form-v1.json")
	require.NoError(t, err)
	read := func(reply string) ([]signpace.FieldValue, error) {
		return (&canned{reply: reply}).client(t, dropboxsign.New()).Envelopes.Values(t.Context(), "abc")
	}
	values, err := read(string(fixture))
	require.NoError(t, err)
	assert.Equal(t, []string{"ada text City=Basel (changed)", "ada checkbox Extras=Gym", "bob number Salary=90,000"}, inLines(values))

	_, err = read(strings.Replace(string(fixture), `"1:`, `"2:`, 1))
	require.ErrorContains(t, err, "upgrade signpace")
	_, err = read(strings.Replace(string(fixture), `"1:`, `"1:x`, 1))
	require.ErrorContains(t, err, "damaged")
}

func TestTheMockServesAHandWrittenForm(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		send := func(fields, groups string) (id, refusal string) {
			var body bytes.Buffer // writes to it can't fail
			form := multipart.NewWriter(&body)
			for name, value := range map[string]string{
				"signers[0][name]": "Ada", "signers[0][email_address]": ada, "signers[0][pin]": "1234", "signers[0][order]": "0",
				"cc_email_addresses[]": eve, "metadata[order]": "7", "test_mode": "1",
			} {
				_ = form.WriteField(name, value)
			}
			_ = form.WriteField("custom_fields", `[{"name":"Salary","value":"85,000"}]`)
			_ = form.WriteField("form_fields_per_document", fields)
			_ = form.WriteField("form_field_groups", groups)
			file, _ := form.CreateFormFile("files[0]", "contract.pdf")
			_, _ = file.Write([]byte("%PDF-1.4"))
			_ = form.Close()
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, a.BaseURL()+"/signature_request/send", &body)
			require.NoError(t, err)
			req.SetBasicAuth(a.Key(), "")
			req.Header.Set("Content-Type", form.FormDataContentType())
			resp, err := a.Transport().RoundTrip(req)
			require.NoError(t, err)
			defer func() { _ = resp.Body.Close() }()
			var reply map[string]struct {
				ID      string `json:"signature_request_id"`
				Message string `json:"error_msg"`
			}
			require.NoError(t, json.NewDecoder(resp.Body).Decode(&reply))
			return reply["signature_request"].ID, reply["error"].Message
		}
		const (
			yes   = `{"api_id":"a","type":"radio","name":"Yes","group":"g","signer":0,"page":1}`
			no    = `{"api_id":"b","type":"radio","name":"No","group":"g","signer":"0","page":1}`
			group = `[{"group_id":"g","group_label":"Car","requirement":"require_1"}]`
		)
		for want, request := range map[string][2]string{
			"two or more buttons":      {`[` + yes + `]`, group},
			"not in form_field_groups": {`[` + yes + `,` + no + `]`, `[]`},
			"needs options":            {`[{"api_id":"a","type":"dropdown","signer":0}]`, `[]`},
			"Invalid form field":       {`[{"api_id":"a","type":"text","signer":"sender"}]`, `[]`},
			"read_only":                {`[{"api_id":"a","type":"text","signer":0,"read_only":true}]`, `[]`},
		} {
			_, refusal := send(request[0], request[1])
			assert.Contains(t, refusal, want)
		}
		id, refusal := send(`[`+yes+`,`+no+`,{"api_id":"c","type":"text-merge","name":"Salary","signer":"sender","page":1}]`, group)
		require.Empty(t, refusal)
		require.ErrorContains(t, a.SignWith(id, ada, map[string]string{"Car": "No"}), "access code")
		require.NoError(t, a.SignWith(id, ada, map[string]string{"Car": "No", "_access_code": "1234"}))
		assert.Equal(t, []string{"ada radio Yes=", "ada radio No=true", " text Salary=85,000"}, a.values(id))
		env := a.settled(id)
		assert.Equal(t, eve, env.Recipients[1].Email)
		assert.Contains(t, string(env.Raw), `"metadata":{"order":"7"},"test_mode":true`)
	})
}
