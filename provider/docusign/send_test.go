package docusign_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
)

// withoutTimes drops what only a read can tell.
func withoutTimes(env *signpace.Envelope) *signpace.Envelope {
	env.CreatedAt, env.SentAt, env.Raw = time.Time{}, time.Time{}, nil
	for i := range env.Recipients {
		r := &env.Recipients[i]
		r.SentAt, r.ExpiresAt = time.Time{}, time.Time{}
		if r.Mail == signpace.MailSent {
			r.Mail = signpace.MailUnknown
		}
	}
	return env
}

func TestASendReturnsTheEnvelopeWithoutReadingIt(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		params := offer(ann, bob)
		params.Files = append(params.Files, pdf(`Änderung "2";documentid=1.pdf`))
		params.CC, params.Sequential, params.Title, params.Reference = []string{carol}, true, strings.Repeat("Long title ", 20)+"end", "order 7"
		env := a.send(params, signpace.WithIdempotencyKey("row-1"))
		assert.Equal(t, 3, a.mock.Stats().Requests)
		assert.Equal(t, []string{ann}, a.mailed())
		assert.Equal(t, params.Title[:100], a.mock.Messages()[0].Subject)
		assert.Equal(t, params.Title, env.Title)
		assert.Equal(t, signpace.StatusQueued, env.Recipients[1].Status)

		a.send(params)
		assert.Equal(t, 5, a.mock.Stats().Requests)
		assert.Equal(t, withoutTimes(a.get(env.ID)), withoutTimes(env))
	})
}

func TestTheDefinitionHasTheFieldsAndTheCallersOwn(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		body := a.watchCreate()
		params := offer(ann)
		params.Signers[0].Fields = []signpace.Field{
			{Page: 1, X: 50, Y: 0, Width: 10, Height: 5, PageWidth: 612, PageHeight: 792},
			{Type: signpace.FieldText, Page: 1, X: 10, Y: 50, Width: 25, Height: 5, PageWidth: 612, PageHeight: 792},
			{Type: signpace.FieldDate, Anchor: "Sign here"},
		}
		params.Extra = map[string]any{"brandId": "b", "customFields": map[string]any{"textCustomFields": []map[string]string{{"name": "team", "value": "hr"}}}}
		params.Reference = "kept"
		assert.Equal(t, "kept", a.get(a.send(params).ID).Reference)
		for _, want := range []string{
			`"signHereTabs":[{"documentId":"1","pageNumber":"1","xPosition":"307","yPosition":"0"}]`,
			`"textTabs":[{"documentId":"1","height":"40","locked":"false","pageNumber":"1","required":"true","tabLabel":"{signpace 1}","width":"153","xPosition":"58","yPosition":"394"}]`,
			`"dateSignedTabs":[{"anchorCaseSensitive":"true","anchorIgnoreIfNotPresent":"false","anchorString":"Sign here","documentId":"1"}]`,
			`"brandId":"b"`, `{"name":"team","value":"hr"}`, `Content-Disposition: file; filename="offer.pdf";documentid=1`,
		} {
			assert.Contains(t, *body, want)
		}
	})
}

func TestBadParametersAreRefusedBeforeAnyRequest(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		for field, spoil := range map[string]func(*signpace.SendParams){
			"Subject":         func(p *signpace.SendParams) { p.Subject = strings.Repeat("s", 101) },
			"Message":         func(p *signpace.SendParams) { p.Message = strings.Repeat("m", 10_001) },
			"ReturnURL":       func(p *signpace.SendParams) { p.ReturnURL = "https://example.com/" },
			"Extra":           func(p *signpace.SendParams) { p.Extra = map[string]any{"status": "sent"} },
			"Signers[0].Name": func(p *signpace.SendParams) { p.Signers[0].Name = strings.Repeat("n", 101) },
			"Signers[0].Fields[0].PageWidth": func(p *signpace.SendParams) {
				p.Files = []signpace.File{signpace.FileFromBytes("document.pdf", samplepdf.Damaged())}
				p.Signers[0].Fields = []signpace.Field{{Page: 1, Width: 1, Height: 1}}
			},
		} {
			params := offer(ann)
			spoil(&params)
			_, err := a.Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("row"))
			assert.Equal(t, field, details(t, err).Field)
		}
		_, err := a.Envelopes.Correct(t.Context(), "id", signpace.CorrectParams{RecipientID: "1", Email: bob, RevokeLink: true})
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Zero(t, a.mock.Stats().Requests)
	})
}

func TestAKeyIsFoundYearsLater(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		key := signpace.WithIdempotencyKey("a=b,c*")
		first := a.send(offer(ann), key)
		time.Sleep(3 * 365 * 24 * time.Hour)
		a.restart()
		assert.Equal(t, first.ID, a.send(offer(ann), key).ID)
		a.restart()
		_, err := a.Envelopes.Send(t.Context(), offer(bob), key)
		require.ErrorIs(t, err, signpace.ErrIdempotencyConflict)
		assert.Equal(t, []string{ann}, a.mailed())
	})
}

func TestADraftThatAppearsLateIsNotMailedTwice(t *testing.T) {
	for _, match := range []string{"POST /envelopes", "PUT /envelopes"} {
		for _, late := range []time.Duration{0, 600 * time.Millisecond, 20 * time.Second} {
			onEachMock(t, mockserver.Config{Latency: 80 * time.Millisecond}, func(t *testing.T, a *account) {
				a.mock.Inject(mockserver.Fault{Match: match, LoseReply: true, CommitAfter: late})
				env := a.send(offer(ann), signpace.WithIdempotencyKey("row"))
				time.Sleep(time.Minute)
				a.restart()
				assert.Equal(t, env.ID, a.send(offer(ann), signpace.WithIdempotencyKey("row")).ID)
				assert.Equal(t, []string{ann}, a.mailed())
			})
		}
	}
}

func TestAStrangeSearchReplyDoesNotPassForAnUnusedKey(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		for _, body := range []string{`{}`, `{"envelopes":[{"envelopeId":"e","status":"sent"}]}`} {
			a.answerOnce("custom_field=", http.StatusOK, body)
			_, err := a.Envelopes.Send(t.Context(), offer(ann), signpace.WithIdempotencyKey("row"))
			require.Error(t, err)
		}
		assert.Empty(t, a.mailed())
	})
}

func TestARefusedDraftLeavesTheKeyFree(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		params := offer(ann)
		params.Signers[0].Fields = []signpace.Field{{Anchor: "not in the file"}}
		_, err := a.Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("row"))
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		corrected := a.send(offer(ann), signpace.WithIdempotencyKey("row"))
		a.restart()
		assert.Equal(t, corrected.ID, a.send(offer(ann), signpace.WithIdempotencyKey("row")).ID)
		assert.Equal(t, []string{ann}, a.mailed())
	})
}

func TestAFailureInsideASuccessIsAFailure(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		a.answerOnce("POST /envelopes", http.StatusCreated, `{"envelopeId":"e","status":"created","errorDetails":{"errorCode":"UNABLE_TO_LOAD_DOCUMENT"}}`)
		_, err := a.Envelopes.Send(t.Context(), offer(ann))
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		assert.Empty(t, a.mailed())

		env := a.send(offer(ann))
		a.answerOnce("PUT ", http.StatusOK, `{"recipientUpdateResults":[{"errorDetails":{"errorCode":"RECIPIENT_UPDATE_FAILED","message":"signed"}}]}`)
		_, err = a.Envelopes.Correct(t.Context(), env.ID, signpace.CorrectParams{RecipientID: "1", Email: bob})
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		assert.Equal(t, "RECIPIENT_UPDATE_FAILED", details(t, err).Code)
	})
}

func TestCustomFieldsOfFormat1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/marks-v1.json")
	require.NoError(t, err)
	key, returnURL := strings.Repeat("k", 99)+" "+strings.Repeat("y", 50), "https://example.com/"+strings.Repeat("p", 100)
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		a.answerOnce("GET /envelopes/old", http.StatusOK, `{"envelopeId":"old","status":"sent","customFields":`+string(fixture)+`}`)
		old := a.get("old")
		assert.Equal(t, []any{key, "order 7", "Offer", true}, []any{old.IdempotencyKey, old.Reference, old.Title, old.InApp})

		params := offer(ann)
		params.Title, params.Reference, params.InApp, params.ReturnURL = "Offer", "order 7", true, returnURL
		var stored struct{ CustomFields json.RawMessage }
		require.NoError(t, json.Unmarshal(a.get(a.send(params, signpace.WithIdempotencyKey(key)).ID).Raw, &stored))
		assert.JSONEq(t, string(fixture), regexp.MustCompile(`[0-9a-f]{32}`).ReplaceAllString(string(stored.CustomFields), "FINGERPRINT"))
	})
}

func TestCustomFieldsOfFormat2StateALongerLease(t *testing.T) {
	onEachMock(t, mockserver.Config{SearchLag: 100 * time.Second}, func(t *testing.T, a *account) {
		raw := string(a.get(a.send(offer(ann), signpace.WithIdempotencyKey("row")).ID).Raw)
		assert.Regexp(t, `"name":"signpace_version",[^}]*"value":"2"`, raw)
		assert.Regexp(t, `"name":"signpace_lease",[^}]*"value":"1\d\d"`, raw)
	})
}

func TestTemplates(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		id := a.mock.AddTemplate(mockserver.Template{Title: "Offer", Slots: []string{"hire", "boss"}, Fields: []mockserver.TemplateField{
			{Label: "salary", Type: "number", ReadOnly: true},
			{Label: "perks", Type: "checkbox", Options: []string{"car", "gym", "phone"}},
			{Label: "site", Type: "dropdown", Options: []string{"Oslo", "Rome"}},
			{Label: "grade", Type: "radio", Slot: "boss", Options: []string{"A", "B"}},
		}})
		template, err := a.Templates.Get(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, []signpace.TemplateField{
			{Label: "perks", Type: signpace.FieldCheckbox, Slot: "hire", Options: []string{"car", "gym", "phone"}},
			{Label: "site", Type: signpace.FieldDropdown, Slot: "hire", Options: []string{"Oslo", "Rome"}},
			{Label: "salary", Type: signpace.FieldNumber, Slot: "hire", ReadOnly: true},
			{Label: "grade", Type: signpace.FieldRadio, Slot: "boss", Options: []string{"A", "B"}},
		}, template.Fields)

		people := []signpace.TemplateRecipient{{Slot: "boss", Email: bob}, {Slot: "hire", Email: ann}}
		for _, bad := range []signpace.TemplateSendParams{
			{TemplateID: id, Recipients: people[:1]},
			{TemplateID: id, Recipients: append(people[:2:2], signpace.TemplateRecipient{Slot: "other", Email: carol})},
			{TemplateID: id, Recipients: people, Values: map[string]string{"site": "Paris"}},
		} {
			_, err = a.Templates.Send(t.Context(), bad)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		}
		assert.Zero(t, a.mock.Stats().Envelopes)

		values := map[string]string{"salary": "1,000", "perks": "car\nphone", "site": "Rome", "grade": "B"}
		env, err := a.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: id, Recipients: people, Values: values})
		require.NoError(t, err)
		values["perks"] = "car, phone"
		assert.Equal(t, values, a.mock.Values(env.ID))
		assert.Equal(t, []string{ann, bob}, a.mailed())
		assert.Equal(t, withoutTimes(a.get(env.ID)), withoutTimes(env))
	})
}
