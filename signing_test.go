package signpace_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func onDocumenso(t *testing.T, test func(*testing.T, *signpace.Client, *signpacetest.Server)) {
	t.Helper()
	virtually(t, func(t *testing.T) {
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

		params := signpace.TemplateSendParams{TemplateID: id, Recipients: []signpace.TemplateRecipient{{Slot: "employee", Email: signer}}}
		for _, bad := range [][2]string{{"Start", "01/02/2027"}, {"Start", "25/04/2027"}, {"Start", "2027-02-30"}, {"Start", "2027-02-01T00:00:00Z"}, {"Salary", "50k"}, {"Perks", "Car\nBike"}} {
			params.Values = map[string]string{bad[0]: bad[1]}
			require.ErrorIs(t, template.CheckValues(params.Values), signpace.ErrInvalidRequest)
			_, err := client.Templates.Send(t.Context(), params)
			assert.Equal(t, fmt.Sprintf("Values[%q]", bad[0]), failure(t, err).Field)
		}
		assert.Zero(t, vendor.Stats().Envelopes)

		params.Values = map[string]string{"Start": "2027-02-01", "Salary": "", "Perks": "Car\nGym"}
		env, err := client.Templates.Send(t.Context(), params)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"Start": "2027-02-01", "Perks": "Car, Gym"}, vendor.Values(env.ID))
	})
}

// The externalId is stored at the vendor: every release must write and read this one.
func TestAReferenceIsKeptInFormat2OfTheExternalID(t *testing.T) {
	const stored = "sp:a;b:c:9688c557eab95da8e94882acc213de48;order%3A50%25;x"
	const draft = `{"id":"envelope_a","status":"DRAFT","externalId":"` + stored + `"}`
	s := script(reply(200, `{"data":[]}`), reply(200, draft), reply(200, `{"data":[`+draft+`]}`), reply(200, draft))
	params := signpace.SendParams{
		Files:     []signpace.File{signpace.FileFromBytes("a.pdf", []byte("%PDF-a"))},
		Signers:   []signpace.Signer{{Email: signer, Fields: []signpace.Field{{Page: 1, Width: 25, Height: 6}}}},
		Reference: "order:50%;x", InApp: true, ReturnURL: "https://example.com/thanks",
	}
	env := send(t, s.client(t, documenso.New()), params, signpace.WithIdempotencyKey("a;b:c"))
	assert.Equal(t, params.Reference, env.Reference)
	assert.Contains(t, parts(t, s.seen()[1])["payload"], `"externalId":"`+stored+`"`)

	event := documensoEvent(t, `{"event":"DOCUMENT_SENT","payload":{"envelopeId":"e","externalId":"`+stored+`"}}`)
	assert.Equal(t, []string{"a;b:c", params.Reference}, []string{event.IdempotencyKey, event.Reference})

	err := s.client(t, documenso.New()).Envelopes.Check(t.Context(), params, signpace.WithIdempotencyKey(strings.Repeat("k", 200)))
	require.NoError(t, err)
	params.Reference = strings.Repeat("r", 100)
	err = s.client(t, documenso.New()).Envelopes.Check(t.Context(), params, signpace.WithIdempotencyKey(strings.Repeat("k", 200)))
	assert.Equal(t, "Reference", failure(t, err).Field)
}

func TestALongerLeaseIsKeptInFormat3OfTheExternalID(t *testing.T) {
	const stored = "sp:a~b:9688c557eab95da8e94882acc213de48~120;order~7"
	event := documensoEvent(t, `{"event":"DOCUMENT_SENT","payload":{"envelopeId":"e","externalId":"`+stored+`"}}`)
	assert.Equal(t, []string{"a~b", "order~7"}, []string{event.IdempotencyKey, event.Reference})
}

func TestARemovedDraftIsNotReportedAsItsKeysCancellation(t *testing.T) {
	event := documensoEvent(t, `{"event":"DOCUMENT_CANCELLED","payload":{"envelopeId":"e","status":"DRAFT","externalId":"sp:k:f;order"}}`)
	assert.Equal(t, signpace.WebhookUnknown, event.Type)
	assert.Empty(t, event.IdempotencyKey+event.Reference)
}

func documensoEvent(t *testing.T, body string) *signpace.WebhookEvent {
	t.Helper()
	event, err := signpace.VerifyWebhook(documenso.New(), http.Header{"X-Documenso-Secret": {"s"}}, []byte(body), "s")
	require.NoError(t, err)
	return event
}

func TestSignersWhoSignTogetherAreBothReported(t *testing.T) {
	event := documensoEvent(t, `{"event":"DOCUMENT_SIGNED","payload":{"envelopeId":"e","recipients":[
		{"id":7,"signingStatus":"SIGNED","signedAt":"2027-01-01T00:00:00.000Z"},{"id":8,"signingStatus":"SIGNED","signedAt":"2027-01-01T00:00:00.004Z"}]}}`)
	assert.Equal(t, []string{"7", "8"}, event.RecipientIDs)
	assert.Equal(t, time.Date(2027, 1, 1, 0, 0, 0, 4e6, time.UTC), event.At)
}

func TestAnOlderServersWebhookLeadsToItsEnvelope(t *testing.T) {
	event := documensoEvent(t, `{"event":"DOCUMENT_COMPLETED","payload":{"id":188}}`)
	assert.NotEqual(t, event.ID, documensoEvent(t, `{"event":"DOCUMENT_COMPLETED","payload":{"id":189}}`).ID)

	s := script(reply(200, `{"data":[{"id":"envelope_a","status":"COMPLETED"}]}`))
	assert.Equal(t, "envelope_a", get(t, s.client(t, documenso.New()), event.EnvelopeID).ID)
	assert.JSONEq(t, `{"ids":{"type":"documentId","ids":[188]}}`, s.seen()[0].body)

	_, err := signpace.VerifyWebhook(documenso.New(), http.Header{"X-Documenso-Secret": {"s"}}, []byte(`{"event":"DOCUMENT_COMPLETED"}`), "s")
	require.ErrorContains(t, err, "neither an envelopeId nor an id")
}

func TestASecretMayComeFromAFile(t *testing.T) {
	verify := func(header, secret string) error {
		_, err := signpace.VerifyWebhook(documenso.New(), http.Header{"X-Documenso-Secret": {header}}, []byte(`{"event":"OTHER"}`), secret)
		return err
	}
	for _, secret := range []string{"s\n", "s\r\n", "\ufeffs\r\n"} {
		require.NoError(t, verify("s", secret))
	}
	require.ErrorIs(t, verify("", "\n"), signpace.ErrInvalidRequest, "an empty file must let nobody in")
}

func TestTagsThatFallOnACopyAreRefusedBeforeAnyMail(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		for _, fields := range [][]signpace.Field{nil, {{Page: 1, Width: 25, Height: 6}}} {
			params := offer(signer)
			params.Files[0], params.CC = signpacetest.PDF("{{SIGNATURE, r1}}", "{{SIGNATURE, r2}}"), []string{second}
			params.Signers[0].Fields = fields
			key := signpace.WithIdempotencyKey(fmt.Sprint(len(fields)))
			before := len(vendor.Messages())
			_, err := client.Envelopes.Send(t.Context(), params, key)
			require.ErrorIs(t, err, signpace.ErrInvalidRequest)
			require.ErrorContains(t, err, "tags for more signers")
			assert.Len(t, vendor.Messages(), before)

			send(t, client, offer(signer, second), key) // the key is free for the corrected content
		}
	})
}

func TestAWaitEndsWhenSealingFails(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := offer(signer)
		params.Signers[0].Fields = []signpace.Field{{Page: 9, Width: 25, Height: 6}}
		env := send(t, client, params)
		require.NoError(t, vendor.Sign(env.ID, signer))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := client.Envelopes.Wait(ctx, env.ID)
		require.ErrorIs(t, err, signpace.ErrStuck)
		require.ErrorContains(t, err, "a page that the PDF lacks")
	})
}

func TestARemindAtEachTurnRenewsTheLink(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := offer(signer, second)
		params.Sequential, params.ExpiresInDays = true, 1
		env := send(t, client, params)
		for _, email := range []string{signer, second} {
			time.Sleep(48 * time.Hour)
			require.Error(t, vendor.Sign(env.ID, email))
			require.NoError(t, client.Envelopes.Remind(t.Context(), env.ID))
			require.NoError(t, vendor.Sign(env.ID, email))
		}
	})
}

func TestSigningInTheAppMailsNobody(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		params := offer(signer)
		params.InApp, params.ReturnURL = true, "https://example.com/thanks"
		env := send(t, client, params)
		assert.Equal(t, signpace.MailNone, get(t, client, env.ID).Recipients[0].Mail)
		require.ErrorContains(t, client.Envelopes.Remind(t.Context(), env.ID), "nobody was mailed")
		assert.Empty(t, vendor.Outbox())

		link, err := client.Envelopes.SigningLink(t.Context(), env.ID, env.Recipients[0].ID)
		require.NoError(t, err)
		landing, err := vendor.SignAt(link.URL)
		require.NoError(t, err)
		assert.Equal(t, params.ReturnURL, landing)

		params.ReturnURL = "myapp://done"
		assert.Equal(t, "ReturnURL", failure(t, client.Envelopes.Check(t.Context(), params)).Field)
	})
}

func TestALostReplyToDistributeStillGivesTheLinks(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		vendor.Expect(t, signpacetest.Fault{Match: "/distribute", LoseReply: true})
		env := send(t, client, offer(signer), signpace.WithIdempotencyKey("k"))
		require.NotEmpty(t, env.Recipients[0].SigningURL)
		assert.Equal(t, vendor.Messages()[0].Link, env.Recipients[0].SigningURL)

		restarted, err := vendor.NewClient()
		require.NoError(t, err)
		assert.Equal(t, env.Recipients[0].SigningURL, send(t, restarted, offer(signer), signpace.WithIdempotencyKey("k")).Recipients[0].SigningURL)
	})
}

func TestASignInPageIsNotSavedAsAPDF(t *testing.T) {
	folder := t.TempDir()
	for _, page := range []string{"<html>Sign in</html>", strings.Repeat("<p>Sign in</p>", 1000)} {
		client := script(reply(200, page, "Content-Type: application/octet-stream")).client(t, letssign.New())
		require.ErrorContains(t, client.Envelopes.Save(t.Context(), "d1", filepath.Join(folder, "signed.pdf")), "not a PDF")
		require.ErrorContains(t, client.Envelopes.SaveAuditTrail(t.Context(), "d1", filepath.Join(folder, "trail.pdf")), "not a PDF")
	}
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestGetManyKeepsWhatItRead(t *testing.T) {
	onDocumenso(t, func(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) {
		var ids []string
		for n := range 50 {
			ids = append(ids, send(t, client, offer(personNumber(n))).ID)
		}
		envs, err := client.Envelopes.GetMany(t.Context(), append([]string{"", "malformed"}, ids...))
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		assert.Equal(t, []string{"", "malformed"}, failure(t, err).Unread)
		assert.Len(t, envs, 50)

		vendor.Expect(t, signpacetest.Fault{Match: "/get-many", Delay: sec, Times: 2}, signpacetest.Fault{Match: "/get-many", StatusCode: 401})
		envs, err = client.Envelopes.GetMany(t.Context(), ids)
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
		assert.Equal(t, ids[40:], failure(t, err).Unread)
		assert.Len(t, envs, 40)
	})
}

func TestASearchThatReachesTheServersCapSaysSo(t *testing.T) {
	s := newStub(func(page int, _ *http.Request) answer {
		var items []string
		for i := page * 100; i < min(page*100+100, 1000); i++ {
			items = append(items, fmt.Sprintf(`{"id":"e%d"}`, i))
		}
		return reply(200, `{"count":1000,"totalPages":10,"data":[`+strings.Join(items, ",")+`]}`)
	})
	var listed int
	var last error
	for _, last = range s.client(t, documenso.New()).Envelopes.List(t.Context(), signpace.ListParams{Search: "example.com"}) {
		listed++
	}
	require.ErrorIs(t, last, signpace.ErrIncompleteList)
	assert.Equal(t, 1000+1, listed)
}

// BenchmarkManyRecipients shows that the time for each recipient does not grow with their number.
func BenchmarkManyRecipients(b *testing.B) {
	for _, n := range []int{3500, 350_000} {
		recipients := make([]string, n)
		for i := range recipients {
			recipients[i] = fmt.Sprintf(`{"id":%d}`, n-i)
		}
		body := `{"id":"e","status":"PENDING","documentMeta":{"signingOrder":"SEQUENTIAL"},"recipients":[` + strings.Join(recipients, ",") + `]}`
		client, err := signpace.New(documenso.New(), apiKey, signpace.WithHTTPClient(&http.Client{Transport: script(reply(200, body, "X-RateLimit-Limit: 1000000", "X-RateLimit-Remaining: 999999"))}))
		require.NoError(b, err)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				_, err := client.Envelopes.Get(b.Context(), "e")
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/recipient")
		})
	}
}
