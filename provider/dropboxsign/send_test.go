package dropboxsign_test

import (
	"errors"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

// accepted answers both the search for a key and the send.
const accepted = `{"signature_requests":[],"signature_request":{"signature_request_id":"abc"}}`

func TestTheFormOfASend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &canned{reply: accepted}
		params := offer(ada, bob)
		params.Title, params.Subject, params.Message, params.ReturnURL = "123", `"Quoted"`, "null", "https://example.com/thanks"
		params.Sequential, params.CC, params.ExpiresInDays = true, []string{eve}, 3
		params.Signers[1].Name, params.Signers[1].Extra = "Bob", map[string]any{"pin": "1234"}
		params.Files[0] = signpace.FileFromBytes("document.pdf", samplepdf.Damaged()) // so any page will do
		params.Signers[1].Fields = []signpace.Field{{Type: signpace.FieldDate, Page: 2, X: 50, Y: 25, Width: 25, Height: 5, PageWidth: 612, PageHeight: 792}}
		params.Extra = map[string]any{"allow_reassign": true, "metadata": map[string]string{"team": "sales"}}
		_, err := server.client(t, dropboxsign.New(dropboxsign.WithTestMode())).Envelopes.Send(t.Context(), params)
		require.NoError(t, err)

		user, _, _ := server.request.BasicAuth()
		assert.Equal(t, "key", user)
		form := server.form(t)
		assert.Contains(t, form["metadata"], `"team":"sales"`)
		delete(form, "metadata")
		assert.Equal(t, map[string]string{
			"title": "123", "subject": `"Quoted"`, "message": "null", "signing_redirect_url": "https://example.com/thanks",
			"allow_decline": "true", "allow_reassign": "true", "test_mode": "true", "cc_email_addresses": `["eve@example.com"]`,
			"expires_at": strconv.FormatInt(time.Now().Add(74*time.Hour).Unix(), 10),
			"signers": `[{"email_address":"ada@example.com","name":"ada@example.com","order":0},` +
				`{"email_address":"bob@example.com","name":"Bob","order":1,"pin":"1234"}]`,
			"form_fields_per_document": `[{"api_id":"signer2_field1","document_index":0,"height":44,"page":2,"required":true,` +
				`"signer":"1","type":"date_signed","width":170,"x":306,"y":198}]`,
		}, form)
		assert.Equal(t, map[string]string{"team": "sales"}, params.Extra["metadata"], "the caller's map is not changed")
	})
}

// Users' envelopes carry this metadata for ever. Never regenerate the fixture.
func TestVersion1OfTheMetadata(t *testing.T) {
	fixture, err := os.ReadFile("testdata/metadata-v1.json")
	require.NoError(t, err)
	params := signpace.SendParams{
		Files: []signpace.File{signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))}, Signers: []signpace.Signer{{Email: ada}},
		InApp: true, Reference: "order:7",
	}
	send := func(server *canned) (*signpace.Envelope, error) {
		client := server.client(t, dropboxsign.New(dropboxsign.WithClientID("app")), signpace.WithStore(newStore()), signpace.WithAccount("ours"))
		return client.Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("offer/7"))
	}
	listing := func(metadata string) *canned {
		return &canned{reply: `{"signature_requests":[{"signature_request_id":"old","metadata":` + metadata + `}]}`}
	}

	server := &canned{reply: accepted}
	_, err = send(server)
	require.NoError(t, err)
	assert.JSONEq(t, string(fixture), server.form(t)["metadata"])

	env, err := send(listing(string(fixture)))
	require.NoError(t, err)
	assert.Equal(t, "old", env.ID)
	assert.Equal(t, "order:7", env.Reference)
	assert.True(t, env.InApp)

	_, err = send(listing(strings.Replace(string(fixture), `"1:`, `"2:`, 1)))
	require.ErrorContains(t, err, "upgrade signpace")
}

func TestWhatTheVendorCannotHonourIsRefusedBeforeAnyRequest(t *testing.T) {
	fields := func(fields ...signpace.Field) func(*signpace.SendParams) {
		return func(p *signpace.SendParams) { p.Signers[0].Fields = fields }
	}
	extra := func(name string, value any) func(*signpace.SendParams) {
		return func(p *signpace.SendParams) { p.Extra = map[string]any{name: value} }
	}
	placed := signpace.Field{Page: 1, Width: 10, Height: 5, PageWidth: 612, PageHeight: 792}
	invalid, unsupported := signpace.ErrInvalidRequest, errors.ErrUnsupported
	for text, c := range map[string]struct {
		change func(*signpace.SendParams)
		kind   error
	}{
		"dropboxsign.WithClientID": {func(p *signpace.SendParams) { p.InApp = true }, invalid},
		"90 days":                  {func(p *signpace.SendParams) { p.ExpiresInDays = 91 }, invalid},
		"255 characters":           {func(p *signpace.SendParams) { p.Subject = strings.Repeat("é", 256) }, invalid},
		"PageWidth": {func(p *signpace.SendParams) {
			p.Files = []signpace.File{signpace.FileFromBytes("document.pdf", samplepdf.Damaged())}
			fields(signpace.Field{Page: 1, Width: 10, Height: 5})(p)
		}, invalid},
		"only its text tags":       {fields(signpace.Field{Anchor: "Sign here"}), unsupported},
		"the tag is for signer2":   {fields(signpace.Field{Anchor: "[sig|req|signer2]"}), invalid},
		"the tag is for a date":    {fields(signpace.Field{Anchor: "[date|req|signer1]"}), invalid},
		"size of the tag":          {fields(signpace.Field{Anchor: "[sig|req|signer1]", Width: 5}), unsupported},
		"no name field":            {fields(signpace.Field{Type: signpace.FieldName, Anchor: "x"}), unsupported},
		"anchors and positions":    {fields(placed, signpace.Field{Anchor: "[sig|req|signer1]"}), unsupported},
		"dropboxsign.WithTestMode": {extra("test_mode", true), invalid},
		"set by signpace":          {extra("metadata", map[string]any{"signpace_key": "x"}), invalid},
		"must be a JSON object":    {extra("metadata", "x"), invalid},
		"room for 6":               {extra("metadata", map[int]int{1: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 6, 7: 7}), invalid},
	} {
		server, params := &canned{}, offer(ada)
		c.change(&params)
		_, err := server.client(t, dropboxsign.New()).Envelopes.Send(t.Context(), params)
		require.ErrorIs(t, err, c.kind, text)
		require.ErrorContains(t, err, text)
		assert.Nil(t, server.request, text)
	}
	_, err := signpace.New(dropboxsign.New(dropboxsign.WithSettleTime(0)), "key")
	require.ErrorContains(t, err, "settle time")
}

func TestTheShortestAndLongestExpiryAreAccepted(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		time.Sleep(59 * time.Minute)
		for _, days := range []int{1, 90} {
			params := offer(ada)
			params.ExpiresInDays = days
			assert.WithinDuration(t, time.Now().AddDate(0, 0, days), a.send(params).Recipients[0].ExpiresAt, 2*time.Hour)
		}
	})
}

func TestAnEnvelopeThatFailsAfterThe200IsStuck(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offer(ada)
		params.Files = []signpace.File{signpace.FileFromBytes("document.pdf", samplepdf.Damaged())}
		params.Signers[0].Fields = []signpace.Field{{Page: 9, Width: 10, Height: 5, PageWidth: 612, PageHeight: 792}}
		env := a.send(params)
		assert.Equal(t, signpace.MailUnknown, env.Recipients[0].Mail)
		assert.Equal(t, signpace.MailNotSent, a.settled(env.ID).Recipients[0].Mail)
		_, err := a.client.Envelopes.Wait(t.Context(), env.ID)
		require.ErrorIs(t, err, signpace.ErrStuck)
		require.ErrorContains(t, err, "error_component_position")
		assert.Empty(t, a.mailed())
	})
}

func TestAHeldEnvelopeShowsThatNobodyWasMailed(t *testing.T) {
	for _, reply := range []string{
		`{"signature_request":{"signature_request_id":"abc","signatures":[{"status_code":"awaiting_signature"}]},"warnings":[{"warning_name":"unconfirmed"}]}`,
		`{"signature_request":{"signature_request_id":"abc","signatures":[{"status_code":"on_hold"}]}}`,
	} {
		env, err := (&canned{reply: reply}).client(t, dropboxsign.New()).Envelopes.Send(t.Context(), offer(ada))
		require.NoError(t, err)
		assert.Contains(t, env.Problem, "holds the envelope")
		assert.Equal(t, signpace.MailNotSent, env.Recipients[0].Mail)
		assert.Zero(t, env.SentAt)
	}
}

func TestErrorsGoByTheirNameWhateverTheStatus(t *testing.T) {
	for name, kind := range map[string]error{
		"bad_request": signpace.ErrInvalidRequest, "signature_request_expired": signpace.ErrInvalidRequest, "forbidden": signpace.ErrUnauthorized,
		"payment_required": signpace.ErrQuotaExceeded, "not_found": signpace.ErrNotFound, "conflict": signpace.ErrNotReady,
		"exceeded_rate": signpace.ErrRateLimited, "maintenance": signpace.ErrRateLimited, "unavailable": nil,
	} {
		for _, status := range []int{http.StatusForbidden, http.StatusInternalServerError} {
			server := &canned{status: status, reply: `{"error":{"error_name":"` + name + `","error_msg":"No.","error_path":"signers[0]"}}`}
			_, err := server.client(t, dropboxsign.New()).Envelopes.Get(t.Context(), "abc")
			assert.Equal(t, kind, asError(t, err).Kind, name)
			assert.Equal(t, "signers[0]: No.", asError(t, err).Message)
		}
	}
}

func TestARefusalLastsUntilResetAndAtLeastOneRefill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for reset, want := range map[time.Duration]time.Duration{0: 2400 * time.Millisecond, 40 * time.Second: 40 * time.Second} {
			server := &canned{status: http.StatusTooManyRequests, header: http.Header{
				"Date": {time.Now().UTC().Format(http.TimeFormat)}, "X-Ratelimit-Limit": {"25"}, "X-Ratelimit-Limit-Remaining": {"0"},
				"X-Ratelimit-Reset": {strconv.FormatInt(time.Now().Add(reset).Unix(), 10)},
			}}
			_, err := server.client(t, dropboxsign.New()).Envelopes.Send(t.Context(), offer(ada))
			require.ErrorIs(t, err, signpace.ErrRateLimited)
			assert.Equal(t, want, time.Until(asError(t, err).RetryAt))
		}
	})
}

func TestEachTierIsPacedByItself(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		tester := a.connect(dropboxsign.New(dropboxsign.WithTestMode()))
		for client, want := range map[*signpace.Client]signpace.RateLimit{a.client: {Bucket: "high", Limit: 25}, tester: {Bucket: "test", Limit: 10}} {
			var reply signpace.Reply
			for i := range 2 * want.Limit {
				_, err := client.Envelopes.Send(t.Context(), offer(ada), signpace.WithReply(&reply))
				require.NoError(t, err)
				require.Len(t, reply.RateLimits, 1)
				if i == 0 {
					assert.Equal(t, want.Limit-1, reply.RateLimits[0].Remaining)
				}
			}
			assert.Equal(t, want.Bucket, reply.RateLimits[0].Bucket)
			_, err := client.Envelopes.Get(t.Context(), a.Outbox()[0].EnvelopeID, signpace.WithReply(&reply))
			require.NoError(t, err)
			assert.Equal(t, 100, reply.RateLimits[0].Limit)
			assert.Zero(t, reply.Waited)
		}
		assert.Zero(t, a.Stats().Refused)
	})
}

func TestASpentQuotaStopsOnlyRealSends(t *testing.T) {
	onEachMock(t, signpacetest.Config{Envelopes: signpacetest.Allowance{Limit: 1}}, func(t *testing.T, a *account) {
		env := a.send(offer(ada))
		_, err := a.client.Envelopes.Send(t.Context(), offer(bob))
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
		require.NoError(t, a.Sign(env.ID, ada))
		require.NoError(t, a.client.Envelopes.Download(t.Context(), env.ID, &strings.Builder{}))
		_, err = a.connect(dropboxsign.New(dropboxsign.WithTestMode())).Envelopes.Send(t.Context(), offer(bob))
		require.NoError(t, err)
	})
}

func TestSendingATemplate(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		id := a.AddTemplate(signpacetest.Template{Title: "Offer", Slots: []string{"Hire", "Manager"}, Labels: []string{"Salary", "Start"}})
		templates := collect(t, a.client.Templates.List(t.Context(), signpace.TemplateListParams{Search: "offer"}))
		require.Len(t, templates, 1)
		assert.Equal(t, []string{"Hire", "Manager"}, templates[0].Slots)
		assert.Equal(t, signpace.TemplateField{Label: "Salary", Type: signpace.FieldText, ReadOnly: true}, templates[0].Fields[0])

		people := []signpace.TemplateRecipient{{Slot: "Manager", Email: bob}, {Slot: "Hire", Email: ada}}
		for text, params := range map[string]signpace.TemplateSendParams{
			`no field labelled "Salry"`: {Recipients: people, Values: map[string]string{"Salry": "1"}},
			`"Hire" is not filled`:      {Recipients: people[:1]},
			`no slot "hire"`:            {Recipients: []signpace.TemplateRecipient{{Slot: "hire", Email: ada}}},
			"both a template and InApp": {Recipients: people, ExpiresInDays: 1, InApp: true},
		} {
			params.TemplateID = id
			_, err := a.client.Templates.Send(t.Context(), params)
			require.ErrorContains(t, err, text)
		}
		a.Expect(t, signpacetest.Fault{Match: sendRoute, LoseReply: true})
		values := map[string]string{"Salary": "50,000"}
		env, err := a.client.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: id, Recipients: people, Values: values})
		require.NoError(t, err)
		assert.Equal(t, values, a.Values(env.ID))
		assert.Equal(t, []string{ada, bob}, a.mailed())
		assert.Equal(t, "Hire", env.Recipients[0].Role)
	})
}

func TestATemplatesCCRolesAreSlots(t *testing.T) {
	server := &canned{reply: `{"signature_request":{"signature_request_id":"abc"},
		"template":{"template_id":"t","signer_roles":[{"name":"Hire","order":null}],"cc_roles":[{"name":"HR"}]}}`}
	_, err := server.client(t, dropboxsign.New()).Templates.Send(t.Context(), signpace.TemplateSendParams{
		TemplateID: "t", Recipients: []signpace.TemplateRecipient{{Slot: "HR", Email: eve}, {Slot: "Hire", Email: ada, Name: "Ada"}},
	})
	require.NoError(t, err)
	assert.Contains(t, string(server.body), `"ccs":[{"email_address":"eve@example.com","role":"HR"}]`)
	assert.Contains(t, string(server.body), `"signers":[{"email_address":"ada@example.com","name":"Ada","role":"Hire"}]`)
}
