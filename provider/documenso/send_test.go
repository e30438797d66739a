package documenso_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/signpacetest"
)

func onDocumenso(t *testing.T, test func(*testing.T, *signpace.Client, *signpacetest.Server)) {
	t.Helper()
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		test(t, client, vendor)
	})
}

func TestValuesAreCheckedAgainstTheTemplatesFields(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		id := vendor.AddTemplate(signpacetest.Template{Slots: []string{"employee"}, Fields: []signpacetest.TemplateField{
			{Label: "Start", Type: signpace.FieldDate, Slot: "employee", ReadOnly: true},
			{Label: "Salary", Type: signpace.FieldNumber, Slot: "employee"},
			{Label: "Perks", Type: signpace.FieldCheckbox, Slot: "employee", Options: []string{"Car", "Gym"}},
		}})
		template, err := client.Templates.Get(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, []signpace.TemplateField{
			{Label: "Start", Type: signpace.FieldDate, Slot: "employee", ReadOnly: true},
			{Label: "Salary", Type: signpace.FieldNumber, Slot: "employee"},
			{Label: "Perks", Type: signpace.FieldCheckbox, Slot: "employee", Options: []string{"Car", "Gym"}},
		}, template.Fields)

		params := signpace.TemplateSendParams{TemplateID: id, Recipients: []signpace.TemplateRecipient{{Slot: "employee", Email: testkit.Signer}}}
		for _, bad := range [][2]string{{"Start", "01/02/2027"}, {"Start", "25/04/2027"}, {"Start", "2027-02-30"}, {"Start", "2027-02-01T00:00:00Z"}, {"Salary", "50k"}, {"Perks", "Car\nBike"}} {
			params.Values = map[string]string{bad[0]: bad[1]}
			require.ErrorIs(t, template.CheckValues(params.Values), signpace.ErrInvalidRequest)
			_, err := client.Templates.Send(t.Context(), params)
			assert.Equal(t, fmt.Sprintf("Values[%q]", bad[0]), testkit.Failure(t, err).Field)
		}
		assert.Zero(t, vendor.Stats().Envelopes)

		params.Values = map[string]string{"Start": "2027-02-01", "Salary": "", "Perks": "Car\nGym"}
		env, err := client.Templates.Send(t.Context(), params)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"Start": "2027-02-01", "Perks": "Car, Gym"}, vendor.Values(env.ID))
	})
}

func TestTagsThatFallOnACopyAreRefusedBeforeAnyMail(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		for _, fields := range [][]signpace.Field{nil, {{Page: 1, Width: 25, Height: 6}}} {
			params := testkit.Offer(testkit.Signer)
			params.Files[0], params.CC = signpacetest.PDF("{{SIGNATURE, r1}}", "{{SIGNATURE, r2}}"), []string{testkit.SecondSigner}
			params.Signers[0].Fields = fields
			key := signpace.WithIdempotencyKey(fmt.Sprint(len(fields)))
			before := len(vendor.Messages())
			_, err := client.Envelopes.Send(t.Context(), params, key)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			require.ErrorContains(t, err, "tags for more signers")
			assert.Len(t, vendor.Messages(), before)

			testkit.Send(t, client, testkit.Offer(testkit.Signer, testkit.SecondSigner), key) // the key is free for the corrected content
		}
	})
}

func TestAWaitEndsWhenSealingFails(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := testkit.Offer(testkit.Signer)
		params.Files = []signpace.File{signpace.FileFromBytes("document.pdf", samplepdf.Damaged())}
		params.Signers[0].Fields = []signpace.Field{{Page: 9, Width: 25, Height: 6}}
		env := testkit.Send(t, client, params)
		require.NoError(t, vendor.Sign(env.ID, testkit.Signer))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := client.Envelopes.Wait(ctx, env.ID)
		require.ErrorIs(t, err, signpace.ErrStuck)
		require.ErrorContains(t, err, "a page that the PDF lacks")
	})
}

func TestARemindAtEachTurnRenewsTheLink(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := testkit.Offer(testkit.Signer, testkit.SecondSigner)
		params.Sequential, params.ExpiresInDays = true, 1
		env := testkit.Send(t, client, params)
		for _, email := range []string{testkit.Signer, testkit.SecondSigner} {
			time.Sleep(48 * time.Hour)
			require.Error(t, vendor.Sign(env.ID, email))
			require.NoError(t, client.Envelopes.Remind(t.Context(), env.ID))
			require.NoError(t, vendor.Sign(env.ID, email))
		}
	})
}

func TestSigningInTheAppMailsNobody(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := testkit.Offer(testkit.Signer)
		params.InApp, params.ReturnURL = true, "https://example.com/thanks"
		env := testkit.Send(t, client, params)
		assert.Equal(t, signpace.MailNone, testkit.Get(t, client, env.ID).Recipients[0].Mail)
		require.ErrorContains(t, client.Envelopes.Remind(t.Context(), env.ID), "nobody was mailed")
		assert.Empty(t, vendor.Outbox())

		link, err := client.Envelopes.SigningLink(t.Context(), env.ID, env.Recipients[0].ID)
		require.NoError(t, err)
		landing, err := vendor.SignAt(link.URL)
		require.NoError(t, err)
		assert.Equal(t, params.ReturnURL, landing)

		params.ReturnURL = "myapp://done"
		assert.Equal(t, "ReturnURL", testkit.Failure(t, client.Envelopes.Check(t.Context(), params)).Field)
	})
}

func TestALostReplyToDistributeStillGivesTheLinks(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		vendor.Expect(t, signpacetest.Fault{Match: "/distribute", LoseReply: true})
		env := testkit.Send(t, client, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k"))
		require.NotEmpty(t, env.Recipients[0].SigningURL)
		assert.Equal(t, vendor.Messages()[0].Link, env.Recipients[0].SigningURL)

		restarted, err := vendor.NewClient()
		require.NoError(t, err)
		assert.Equal(t, env.Recipients[0].SigningURL, testkit.Send(t, restarted, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k")).Recipients[0].SigningURL)
	})
}

// The externalId is stored at the vendor: every release must make this one from these parameters.
func TestWhatDocumensoIsSent(t *testing.T) {
	const draft = `{"id":"envelope_a","status":"DRAFT","externalId":"sp:50%_a:0537bd822ddee959f6256fb3aa35ffa0"}`
	s := testkit.Script(testkit.Reply(200, `{"data":[]}`), testkit.Reply(200, draft), testkit.Reply(200, `{"data":[`+draft+`]}`), testkit.Reply(200, draft))
	params := signpace.SendParams{
		Files:   []signpace.File{signpace.FileFromBytes("a.pdf", []byte("%PDF-a")), signpace.FileFromBytes("b.pdf", []byte("%PDF-b"))},
		Signers: []signpace.Signer{{Email: testkit.Signer, Name: "One", Fields: []signpace.Field{{File: 1, Page: 2, X: 10, Y: 70, Width: 25, Height: 6}}}},
		CC:      []string{"copy@example.com"}, Sequential: true, Title: "T", Subject: "S", Message: "M", ExpiresInDays: 30,
		Extra: map[string]any{"folderId": "f1", "meta": map[string]any{"language": "de"}},
	}
	testkit.Send(t, s.Client(t, documenso.New()), params, signpace.WithIdempotencyKey("50%_a"))
	require.Len(t, s.Seen(), 5, "search, create, search, check that the CC owns no field, distribute")
	assert.Equal(t, `GET /envelope?folderId=f1&page=1&perPage=100&query=sp%3A50%5C%25%5C_a%3A&type=DOCUMENT`, s.Seen()[0].Target)
	form := testkit.Parts(t, s.Seen()[1])
	assert.Equal(t, "a.pdf as application/pdf;b.pdf as application/pdf;", form["files"])
	assert.JSONEq(t, `{
		"title": "T", "type": "DOCUMENT", "folderId": "f1", "externalId": "sp:50%_a:0537bd822ddee959f6256fb3aa35ffa0",
		"meta": {"subject": "S", "message": "M", "language": "de", "signingOrder": "SEQUENTIAL", "envelopeExpirationPeriod": {"unit": "day", "amount": 30}},
		"recipients": [
			{"email": "signer@example.com", "name": "One", "role": "SIGNER", "signingOrder": 1,
			 "fields": [{"type": "SIGNATURE", "identifier": 1, "page": 2, "positionX": 10, "positionY": 70, "width": 25, "height": 6}]},
			{"email": "copy@example.com", "name": "", "role": "CC"}]}`, form["payload"])
}

func TestEverySignerOnDocumensoGetsOneSignatureField(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		params := testkit.Offer("tagged@example.com", "anchored@example.com", "neither@example.com")
		params.Files[0] = signpacetest.PDF("{{SIGNATURE, r1}}", "Sign here")
		params.Signers[1].Fields = []signpace.Field{{Anchor: "Sign here"}}
		vendor.Inject(signpacetest.Fault{Match: "/field/", LoseReply: true, CommitAfter: 5 * time.Second, Times: 2})
		var raw struct{ Fields []struct{ RecipientID int } }
		env := testkit.Get(t, client, testkit.Send(t, client, params).ID)
		require.NoError(t, json.Unmarshal(env.Raw, &raw))
		assert.Len(t, raw.Fields, 3)
		assert.Equal(t, 1, strings.Count(string(env.Raw), `"label":"Sign here"`), "only the third keeps a default field")
		assert.Len(t, vendor.Outbox(), 3)
	})
}
