package docusign_test

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
)

// placed puts each field in the same box on a US Letter page.
func placed(fields ...signpace.Field) []signpace.Field {
	for i := range fields {
		f := &fields[i]
		f.Page, f.X, f.Y, f.Width, f.Height, f.PageWidth, f.PageHeight = 1, 50, 50, 25, 25, 612, 792
	}
	return fields
}

func form() []signpace.Field {
	return placed(
		signpace.Field{},
		signpace.Field{Type: signpace.FieldCheckbox, Label: "agree"},
		signpace.Field{Type: signpace.FieldCheckbox, Label: "perks", Options: []string{"car", "gym", "agree"}, Value: "gym", Optional: true},
		signpace.Field{Type: signpace.FieldDropdown, Label: "site", Options: []string{"Oslo", "Rome"}, Value: "Oslo"},
		signpace.Field{Type: signpace.FieldNumber, Label: "salary", Value: "1,000", ReadOnly: true},
		signpace.Field{Type: signpace.FieldRadio, Label: "size", Options: []string{"S", "M"}, Value: "S"},
		signpace.Field{Type: signpace.FieldText, Label: "note {signpace 1}", Value: "none", Optional: true},
	)
}

// values returns one person's values by label. A changed one ends in a star.
func (a *account) values(id, email string) map[string]string {
	a.t.Helper()
	all, err := a.Envelopes.Values(a.t.Context(), id)
	require.NoError(a.t, err)
	values := map[string]string{}
	for _, v := range all {
		if v.Changed {
			v.Value += "*"
		}
		if v.Email == email {
			values[v.Label] = v.Value
		}
	}
	return values
}

// stored returns a recipient as the mock has them.
func (a *account) stored(id string, index int) *mockserver.Recipient {
	return a.mock.FirstAccount().EnvelopeByID[id].Recipients[index]
}

func TestTwoPeopleFillTheSameForm(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		body := a.watchCreate()
		params := offer(ann, bob)
		params.Signers[0].Fields, params.Signers[1].Fields = form(), form()
		id := a.send(params).ID
		assert.Equal(t, 1, strings.Count(*body, `"tabLabel":"salary"`), "tabs with one label would share a value")
		assert.Contains(t, *body, `"selected":"false","value":"M","xPosition":"306","yPosition":"495"`)

		require.ErrorContains(t, a.mock.SignWith(id, ann, nil), "required")
		require.ErrorContains(t, a.mock.SignWith(id, ann, map[string]string{"agree": "agree", "salary": "2"}), "read-only")
		entered := map[string]string{"agree": "agree", "perks": "agree\ncar", "site": "Rome", "size": "M", "note {signpace 1}": ""}
		require.NoError(t, a.mock.SignWith(id, ann, entered))
		assert.Equal(t, map[string]string{"agree": "agree", "perks": "car\nagree*", "site": "Rome*", "salary": "1,000", "size": "M*", "note {signpace 1}": "*"}, a.values(id, ann))

		prefilled := map[string]string{"agree": "", "perks": "gym", "site": "Oslo", "salary": "1,000", "size": "S", "note {signpace 1}": "none"}
		assert.Equal(t, prefilled, a.values(id, bob))
		require.NoError(t, a.mock.SignWith(id, bob, map[string]string{"agree": "agree"}))
		prefilled["agree"] = "agree"
		assert.Equal(t, prefilled, a.values(id, bob))
	})
}

func TestOptionsAreStackedUnderAnAnchor(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		body := a.watchCreate()
		params := offer(ann)
		params.Signers[0].Fields = []signpace.Field{{Type: signpace.FieldRadio, Anchor: "Sign here", Options: []string{"S", "M"}, Value: "M"}}
		assert.Equal(t, map[string]string{"": "M"}, a.values(a.send(params).ID, ann))
		assert.Contains(t, *body, `"anchorUnits":"pixels","anchorYOffset":"18","locked":"false","required":"true","selected":"true","value":"M"`)
	})
}

func TestRolesProtectionsAndReminders(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		body := a.watchCreate()
		params := offer()
		params.Sequential, params.RemindEveryDays = true, 3
		params.Signers = []signpace.Signer{
			{Email: "dan@example.com", Name: "Dan", Role: signpace.RoleCC},
			{Email: ann, Role: signpace.RoleApprover, Protection: signpace.Protection{AccessCode: "open sesame"}},
			{Email: bob, Role: signpace.RoleViewer},
			{Email: carol, Protection: signpace.Protection{SecondFactor: true, Phone: "+41791234567"}},
		}
		env := a.send(params)
		for _, want := range []string{`"approveTabs":[`, `{"countryCode":"41","number":"791234567"}`, `"reminderDelay":"3"`} {
			assert.Contains(t, *body, want)
		}
		assert.Equal(t, withoutTimes(a.get(env.ID)), withoutTimes(env))
		assert.Equal(t, []any{"Dan", true, 4}, []any{env.Recipients[3].Name, env.Recipients[3].CC, env.Recipients[3].Order})
		assert.True(t, a.stored(env.ID, 1).SecondFactor)
		assert.Equal(t, 3*mockserver.Day, a.stored(env.ID, 1).Envelope.RemindEvery)

		require.ErrorContains(t, a.mock.SignWith(env.ID, ann, nil), "access code")
		require.NoError(t, a.mock.SignWith(env.ID, ann, map[string]string{mockserver.AccessCodeLabel: "open sesame"}))
		require.NoError(t, a.mock.View(env.ID, bob))
		assert.Equal(t, []string{ann, bob, carol}, a.mailed())

		params.RemindEveryDays = signpace.NoReminders
		a.send(params)
		assert.Contains(t, *body, `"notification":{"reminders":{"reminderEnabled":"false"},"useAccountDefaults":"false"}`)

		a.answerOnce("identity_verification", http.StatusOK, `{}`)
		_, err := a.Envelopes.Send(t.Context(), params)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.Equal(t, 2, a.mock.Stats().Envelopes)
	})
}

func TestATemplateFromCodeIsSentWithProtectionsAndDeleted(t *testing.T) {
	for _, match := range []string{"POST /envelopes", "PUT /envelopes"} {
		onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
			created, err := a.Templates.Create(t.Context(), signpace.TemplateCreateParams{
				Files: []signpace.File{pdf("offer.pdf")}, Title: "Offer", Sequential: true,
				Slots: []signpace.Slot{{Name: "hire", Fields: form()}, {Name: "boss", Fields: form()}, {Name: "file", Role: signpace.RoleCC}},
			})
			require.NoError(t, err)
			read, err := a.Templates.Get(t.Context(), created.ID)
			require.NoError(t, err)
			created.Raw, read.Raw = nil, nil
			assert.Equal(t, read, created)
			assert.Contains(t, read.Fields, signpace.TemplateField{Label: "agree", Type: signpace.FieldCheckbox, Slot: "boss", Options: []string{"agree"}, Required: true})
			assert.Contains(t, read.Fields, signpace.TemplateField{Label: "salary", Type: signpace.FieldNumber, Slot: "boss", ReadOnly: true, Value: "1,000"})

			a.mock.Inject(mockserver.Fault{Match: match, LoseReply: true})
			protection := signpace.Protection{AccessCode: "1234", SecondFactor: true, Phone: "+12025550123"}
			env, err := a.Templates.Send(t.Context(), signpace.TemplateSendParams{
				TemplateID: created.ID, Values: map[string]string{"perks": "car\nagree", "size": "M", "salary": "5"},
				Recipients: []signpace.TemplateRecipient{{Slot: "hire", Email: ann, Protection: protection}, {Slot: "boss", Email: bob}, {Slot: "file", Email: carol}},
			}, signpace.WithIdempotencyKey("row"))
			require.NoError(t, err)
			assert.Equal(t, []string{ann}, a.mailed())
			assert.Equal(t, []any{"1234", true}, []any{a.stored(env.ID, 0).AccessCode, a.stored(env.ID, 0).SecondFactor})
			assert.Equal(t, map[string]string{"agree": "", "perks": "car\nagree", "site": "Oslo", "salary": "5", "size": "M", "note {signpace 1}": "none"}, a.values(env.ID, bob))

			require.ErrorIs(t, a.Templates.Delete(t.Context(), env.ID), signpace.ErrNotFound)
			a.mock.Inject(mockserver.Fault{Match: "PUT /folders", LoseReply: true})
			require.NoError(t, a.Templates.Delete(t.Context(), created.ID))
			_, err = a.Templates.Get(t.Context(), created.ID)
			require.ErrorIs(t, err, signpace.ErrNotFound)
			assert.Equal(t, signpace.StatusPending, a.get(env.ID).Status)
		})
	}
}

func TestATemplateWithASavedPersonAndNewerTabs(t *testing.T) {
	type object = map[string]any
	tab := func(label string) []object {
		return []object{{"tabLabel": label, "documentId": "1", "pageNumber": "1", "xPosition": "9", "yPosition": "9"}}
	}
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		var reply struct{ TemplateID string }
		require.NoError(t, a.Do(t.Context(), http.MethodPost, "/templates", object{
			"name": "Offer", "documents": []object{{"documentId": "1", "name": "a.pdf", "documentBase64": base64.StdEncoding.EncodeToString(samplepdf.New())}},
			"recipients": object{"signers": []object{
				{"recipientId": "1", "roleName": "Employee", "tabs": object{"numericalTabs": tab("pay")}},
				{"recipientId": "2", "roleName": "Director", "email": bob, "name": "Bob", "tabs": object{"companyTabs": tab("firm")}},
			}},
		}, &reply))
		template, err := a.Templates.Get(t.Context(), reply.TemplateID)
		require.NoError(t, err)
		assert.Equal(t, []string{"Director"}, template.OptionalSlots)
		assert.Equal(t, []signpace.TemplateRecipient{{Slot: "Director", Email: bob, Name: "Bob"}}, template.SavedRecipients)

		send := func(values map[string]string, director ...signpace.TemplateRecipient) (*signpace.Envelope, error) {
			people := append([]signpace.TemplateRecipient{{Slot: "Employee", Email: ann}}, director...)
			return a.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: template.ID, Recipients: people, Values: values})
		}
		_, err = send(nil, signpace.TemplateRecipient{Slot: "Director", Email: carol})
		assert.Equal(t, "Recipients[1]", details(t, err).Field)
		_, err = send(map[string]string{"pay": "1,000"})
		assert.Equal(t, `Values["pay"]`, details(t, err).Field)
		assert.Zero(t, a.mock.Stats().Envelopes)

		env, err := send(map[string]string{"pay": "1000.5", "firm": "Acme"})
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"pay": "1000.5"}, a.values(env.ID, ann))
		assert.Equal(t, map[string]string{"firm": "Acme"}, a.values(env.ID, bob))
		_, err = send(nil)
		require.NoError(t, err)
		_, err = send(nil, signpace.TemplateRecipient{Slot: "Director", Email: bob})
		require.NoError(t, err)
		assert.Equal(t, []string{ann, bob, ann, bob, ann, bob}, a.mailed())
	})
}

func TestAWordFileIsSentForConversion(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		body := a.watchCreate()
		params := offer(ann)
		params.Files = []signpace.File{signpace.FileFromBytes("offer", []byte("PK\x03\x04 word/document.xml"))}
		params.Signers[0].Fields = []signpace.Field{{Anchor: "Sign here"}}
		a.send(params)
		assert.Contains(t, *body, `"fileExtension":"docx"`)
		assert.Contains(t, *body, "Content-Type: application/vnd.openxmlformats-officedocument.wordprocessingml.document")
		assert.Equal(t, []string{ann}, a.mailed())
	})
}

func TestChangedSinceListsByTheLastChangeOfStatus(t *testing.T) {
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		signed := a.send(offer(ann)).ID
		a.send(offer(bob))
		time.Sleep(time.Hour)
		require.NoError(t, a.mock.Sign(signed, ann))
		var ids []string
		for env, err := range a.Envelopes.List(t.Context(), signpace.ListParams{ChangedSince: time.Now().Add(-time.Minute)}) {
			require.NoError(t, err)
			ids = append(ids, env.ID)
		}
		assert.Equal(t, []string{signed}, ids)
	})
}

func TestWhatDocusignWouldRefuseOrCutShortIsRefusedFirst(t *testing.T) {
	large := signpace.FileFromBytes("large.pdf", []byte("%PDF-1.7\n"+strings.Repeat("x", 18<<20)))
	onEachMock(t, mockserver.Config{}, func(t *testing.T, a *account) {
		for field, spoil := range map[string]func(*signpace.SendParams){
			"Files": func(p *signpace.SendParams) { p.Files = []signpace.File{large, large} },
			"ReturnURL": func(p *signpace.SendParams) {
				p.InApp, p.ReturnURL = true, "https://example.com/"+strings.Repeat("p", 580)
			},
			"Signers[0].Protection.AccessCode": func(p *signpace.SendParams) {
				p.Signers[0].Protection.AccessCode = signpace.AccessCode(strings.Repeat("1", 51))
			},
			"Signers[0].Fields[0].Options": func(p *signpace.SendParams) {
				p.Signers[0].Fields = placed(signpace.Field{Type: signpace.FieldDropdown, Options: []string{strings.Repeat("o", 101)}})
			},
		} {
			params := offer(ann)
			spoil(&params)
			_, err := a.Envelopes.Send(t.Context(), params)
			assert.Equal(t, field, details(t, err).Field)
		}
		assert.Zero(t, a.mock.Stats().Requests)
	})
}
