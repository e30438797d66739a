package documenso_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
)

// These parts of TestTheClientReadsEveryRecording cover what follows a send.

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

// withRecipients returns the number of a copy of recording 110 that has these recipients of other
// recordings in place of one of its own. The server was not read between the recorded writes.
func (p *tape) withRecipients(without float64, writes ...int) int {
	var env map[string]any
	require.NoError(p.t, json.Unmarshal(p.all[110].body(), &env))
	recipients, _ := env["recipients"].([]any)
	env["recipients"] = slices.DeleteFunc(recipients, func(r any) bool { return r.(map[string]any)["id"] == without })
	for _, number := range writes {
		var reply struct{ Data []any }
		require.NoError(p.t, json.Unmarshal(p.all[number].body(), &reply))
		list := "recipients"
		if strings.Contains(p.all[number].Request.Path, "/field/") {
			list = "fields"
		}
		env[list] = append(env[list].([]any), reply.Data...)
	}
	edited, number := *p.all[110], 1000+len(p.all)
	var err error
	edited.Response.Body, err = json.Marshal(env)
	require.NoError(p.t, err)
	p.all[number] = &edited
	return number
}

func readCorrection(t *testing.T, p *tape) {
	id := p.createdID(110)
	p.bodies[111] = p.recorded(111)
	delete(p.bodies[111], "data.0.email")
	done, err := p.play(110, 111, p.withRecipients(205, 111)).Envelopes.Correct(t.Context(), id, signpace.CorrectParams{RecipientID: "205", Name: "Alice Example"})
	require.NoError(t, err)
	assert.Equal(t, []string{"205", "Alice Example"}, []string{done.Recipient.ID, done.Recipient.Name})
	assert.True(t, done.OldLinkWorks)
	require.NoError(t, p.repeat(114))
	require.NoError(t, p.play(110, 112).Envelopes.Resend(t.Context(), id, "205"))

	// The client refuses what the server refused in recordings 113, 115, 121 and 154, without a write.
	for _, c := range []struct {
		envelope  int
		recipient string
		want      error
	}{{136, "210", signpace.ErrInvalidRequest}, {110, "999999", signpace.ErrNotFound}, {26, "1", signpace.ErrInvalidRequest}, {153, "219", signpace.ErrInvalidRequest}} {
		_, err := p.play(c.envelope).Envelopes.Correct(t.Context(), id, signpace.CorrectParams{RecipientID: c.recipient, Email: "new@example.com"})
		require.ErrorIs(t, err, c.want, c.envelope)
	}
}

func readReplacement(t *testing.T, p *tape) {
	// A copy also keeps the old field's file and settings.
	p.bodies[118] = p.recorded(118).with(fields{
		"data.0.envelopeItemId": "envelope_item_wobzxattzdvhmdmw",
		"data.0.fieldMeta":      map[string]any{"type": "signature", "fontSize": 18.0, "overflow": "auto"},
	})
	p.bodies[112] = p.recorded(112).with(fields{"recipients.0": 207.0})
	params := signpace.CorrectParams{RecipientID: "206", Email: "dave@example.com", Name: "Dave Example"}
	added, handedOver := p.withRecipients(0, 117), p.withRecipients(206, 117, 118)
	done, err := p.play(110, 117, added, 118, 119, handedOver, 112).Envelopes.Correct(t.Context(), p.createdID(110), params)
	require.NoError(t, err)
	assert.Equal(t, "207", done.Recipient.ID)
	assert.False(t, done.OldLinkWorks)
	require.NoError(t, p.repeat(120))
}

func readInApp(t *testing.T, p *tape) {
	ctx, params := t.Context(), agreement()
	params.Title, params.CC = "Example agreement", []string{"carol@example.com"}
	params.Signers[0].Email, params.Signers[0].Name = "erin@example.com", "Erin Example"
	params.InApp, params.ReturnURL = true, "https://example.com/thanks?order=1001"
	p.bodies[122] = p.recorded(122).with(fields{"payload.externalId": "order-1001", "payload.recipients.1.name": ""})
	// Recording 2 stands in for the draft, which a send with a CC reads.
	env, err := p.play(11, 122, showsDraft, 2, 123).Envelopes.Send(ctx, params, signpace.WithIdempotencyKey("order-1001"))
	require.NoError(t, err)
	assert.Equal(t, "Example agreement: pending, erin pending/none, carol completed/", summary(env))
	assert.True(t, env.InApp)

	link, err := p.play(124).Envelopes.SigningLink(ctx, env.ID, "208")
	require.NoError(t, err)
	assert.Equal(t, strings.Replace(env.Recipients[0].SigningURL, "127.0.0.1:21200", "recorded.invalid", 1), link.URL)
	assert.Equal(t, "2027-03-26T21:45:02.085Z", stamp(link.ExpiresAt))
	_, err = p.play(124).Envelopes.SigningLink(ctx, env.ID, "209")
	require.ErrorIs(t, err, signpace.ErrInvalidRequest, "a CC has nothing to sign")
	require.ErrorContains(t, p.play(124, 125).Envelopes.Remind(ctx, env.ID), "nobody was mailed")

	// No typed call makes these requests, so they only have to pass through Do.
	for _, number := range []int{126, 131, 132, 147, 150, 157} {
		require.NoError(t, p.repeat(number), number)
	}
}

func readProgress(t *testing.T, p *tape) {
	envs := map[int]*signpace.Envelope{}
	for number, want := range map[int]string{
		133: "pending, frank pending/sent, grace queued/not_sent, heidi queued/not_sent, carol completed/",
		136: "pending, frank completed/sent, grace viewed/sent, heidi queued/not_sent, carol completed/",
		137: "completed, frank completed/sent, grace completed/sent, heidi completed/sent, carol completed/",
		142: "declined, ivan declined/sent, judy cancelled/sent",
	} {
		env, err := p.play(number).Envelopes.Get(t.Context(), "envelope_x")
		require.NoError(t, err)
		assert.Equal(t, "Example agreement: "+want, summary(env))
		envs[number] = env
	}
	assert.Equal(t, "2026-12-26T21:45:12.284Z", stamp(envs[136].Recipients[0].SignedAt))
	assert.Equal(t, "2026-12-26T21:45:19.028Z", stamp(envs[137].CompletedAt))
	assert.Equal(t, "The start date is wrong.", envs[142].Recipients[0].DeclineReason)
	assert.Zero(t, envs[142].Recipients[0].SignedAt)
	assert.Zero(t, envs[142].CompletedAt)

	var trail, signed bytes.Buffer
	require.NoError(t, p.play(137, 138).Envelopes.DownloadAuditTrail(t.Context(), "envelope_x", &trail))
	assert.Equal(t, p.all[138].body(), trail.Bytes())
	require.NoError(t, p.play(137, 140).Envelopes.Download(t.Context(), "envelope_x", &signed))
	assert.Equal(t, p.all[140].body(), signed.Bytes())
	require.NoError(t, p.repeat(139))

	for number, want := range map[int]signpace.Status{158: signpace.StatusDeclined, 159: signpace.StatusPending, 160: signpace.StatusCompleted} {
		assert.Equal(t, want, p.firstListed(number, signpace.ListParams{}).Status)
	}
}

func (p *tape) firstListed(number int, params signpace.ListParams) *signpace.Envelope {
	for env, err := range p.play(number).Envelopes.List(p.t.Context(), params) {
		require.NoError(p.t, err)
		return env // only the first page was recorded
	}
	require.FailNow(p.t, "the list is empty", number)
	return nil
}

func readHistory(t *testing.T, p *tape) {
	// Recording 21 is newest first and has a reminder. Recording 74 has the mail about completion.
	for replies, want := range map[[2]int][]string{
		{17, 21}: {"2026-12-25T17:39:57.087Z", "2026-12-25T17:39:57.547Z"},
		{72, 74}: {"2026-12-25T17:40:10.492Z", "2026-12-25T17:40:10.729Z"},
	} {
		env, err := p.play(replies[:]...).Envelopes.GetWithHistory(t.Context(), "envelope_x")
		require.NoError(t, err)
		assert.Equal(t, want, []string{stamp(env.SentAt), stamp(env.Recipients[0].SentAt)})
	}
}

func readPrefill(t *testing.T, p *tape) {
	template, err := p.play(151).Templates.Get(t.Context(), p.createdID(151))
	require.NoError(t, err)
	assert.Equal(t, []signpace.TemplateField{
		{Label: "Role", Type: signpace.FieldText, Slot: "Employee"},
		{Label: "Salary", Type: signpace.FieldNumber, Slot: "Employee"},
		{Label: "Shift", Type: signpace.FieldRadio, Slot: "Employee", Options: []string{"Day", "Night"}},
		{Label: "Perks", Type: signpace.FieldCheckbox, Slot: "Employee", Options: []string{"Car", "Gym"}},
		{Label: "Site", Type: signpace.FieldDropdown, Slot: "Employee", Options: []string{"North", "South"}},
		{Label: "Start", Type: signpace.FieldDate, Slot: "Employee"},
	}, template.Fields)

	params := signpace.TemplateSendParams{
		TemplateID: template.ID, Title: "Offer for Mia", Subject: "Your offer", Message: "Welcome.", ReturnURL: "https://example.com/thanks", ExpiresInDays: 7,
		Recipients: []signpace.TemplateRecipient{{Slot: "Employee", Email: "mia@example.com", Name: "Mia Example"}},
		Values:     map[string]string{"Role": "Chef", "Salary": "50000", "Shift": "Night", "Perks": "Car\nGym", "Site": "South", "Start": "2027-02-01"},
	}
	// A date goes as noon with no zone, so that it is the same day on every server.
	p.bodies[152] = p.recorded(152).with(fields{"payload.prefillFields.5.value": "2027-02-01T12:00:00"})
	p.bodies[15] = p.recorded(15).with(fields{"envelopeId": p.createdID(152)})
	_, err = p.play(11, 151, 152, showsDraft, 15).Templates.Send(t.Context(), params, signpace.WithIdempotencyKey("order-3001"))
	require.NoError(t, err)

	// The client refuses the values of recordings 155 and 156 before it creates anything.
	for label, value := range map[string]string{"Shift": "night", "Start": "25/04/2027"} {
		params.Values = map[string]string{label: value}
		_, err = p.play(151).Templates.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
	}
}

func (p *tape) event(number int) *signpace.WebhookEvent {
	req := p.all[number].Request
	event, err := signpace.VerifyWebhook(documenso.New(), http.Header{"X-Documenso-Secret": {req.Headers["X-Documenso-Secret"]}}, req.Body, "WEBHOOK_SECRET_PLACEHOLDER")
	require.NoError(p.t, err)
	assert.True(p.t, json.Valid(event.Raw))
	delete(p.unread, number)
	return event
}

func readLaterWebhooks(t *testing.T, p *tape) {
	first, second := p.event(134), p.event(135)
	assert.Equal(t, signpace.WebhookViewed, second.Type)
	assert.Equal(t, []string{"210", "211"}, []string{first.RecipientID, second.RecipientID})
	assert.NotEqual(t, first.ID, second.ID)

	first, second = p.event(143), p.event(144)
	assert.Equal(t, first.ID, second.ID)
	for _, event := range []*signpace.WebhookEvent{first, second} {
		assert.Equal(t, signpace.WebhookExpired, event.Type)
		assert.Equal(t, []string{"216", "217"}, event.RecipientIDs)
		assert.Empty(t, event.RecipientID)
		assert.NotZero(t, event.At)
	}
}

// readExpiry moves the clock to the day of its recordings, so it runs last.
func readExpiry(t *testing.T, p *tape) {
	time.Sleep(time.Until(time.Date(2026, 12, 26, 21, 46, 0, 0, time.UTC)))
	env, err := p.play(145).Envelopes.Get(t.Context(), "envelope_x")
	require.NoError(t, err)
	assert.Equal(t, "Example agreement: expired, kate expired/sent, leo expired/sent", summary(env))
	assert.Equal(t, signpace.StatusExpired, p.firstListed(146, signpace.ListParams{Status: signpace.StatusExpired}).Status)
	require.NoError(t, p.play(145, 148).Envelopes.Resend(t.Context(), env.ID, "216"))
	assert.Empty(t, p.queue)
}
