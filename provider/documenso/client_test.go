package documenso_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
)

// tape answers a client with recordings, in turn. It checks each request's route and
// body against the recorded request.
type tape struct {
	t      *testing.T
	all    map[int]*recording
	unread map[int]bool
	queue  []int
	// bodies replaces the recorded body as the one to expect, until that recording has been
	// played. A nil entry skips the comparison.
	bodies map[int]fields
	last   int // the recording that was played last
}

// showsDraft stands for recording 8, a search that finds drafts, cut down to the one just created.
const showsDraft = -1

func (p *tape) searchShowingDraft(req *http.Request) *http.Response {
	resp := p.all[8].response()
	prefix := strings.ReplaceAll(req.URL.Query().Get("query"), `\`, "")
	var page struct {
		Data []map[string]any `json:"data"`
	}
	require.NoError(p.t, json.Unmarshal(p.all[8].body(), &page))
	page.Data = page.Data[:1]
	page.Data[0]["id"], page.Data[0]["externalId"] = p.createdID(p.last), prefix+"fingerprint"
	body, err := json.Marshal(page)
	require.NoError(p.t, err)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp
}

func (p *tape) RoundTrip(req *http.Request) (*http.Response, error) {
	require.NotEmpty(p.t, p.queue, "one request too many: %s", req.URL)
	number := p.queue[0]
	p.queue = p.queue[1:]
	if number == showsDraft {
		return p.searchShowingDraft(req), nil
	}
	rec := p.all[number]
	delete(p.unread, number)
	p.last = number
	p.checkBody(number, req)
	route := func(method, path string) string {
		path, _, _ = strings.Cut(path, "?")
		return method + strings.Join(slices.DeleteFunc(strings.Split(path, "/"), func(s string) bool { return strings.HasPrefix(s, "envelope_") }), "/")
	}
	assert.Equal(p.t, route(rec.Request.Method, rec.Request.Path), route(req.Method, req.URL.Path))
	return rec.response(), nil
}

func (p *tape) checkBody(number int, req *http.Request) {
	want, replaced := p.bodies[number]
	delete(p.bodies, number)
	if !replaced {
		want = p.recorded(number)
	}
	if want != nil {
		assert.Equal(p.t, want, sentBody(p.t, req), "the body for recording %d", number)
	}
}

func (p *tape) recorded(number int) fields { return p.all[number].recordedBody(p.t) }

// createdID returns the envelope id in a recording's reply.
func (p *tape) createdID(number int) string {
	var reply struct{ ID string }
	require.NoError(p.t, json.Unmarshal(p.all[number].body(), &reply))
	return reply.ID
}

// play returns a new client that will get these replies.
func (p *tape) play(numbers ...int) *signpace.Client {
	assert.Empty(p.t, p.queue, "the last call left replies unread")
	p.queue = numbers
	client, err := signpace.New(documenso.New(), "api_key", signpace.WithBaseURL("http://recorded.invalid/api/v2"),
		signpace.WithHTTPClient(&http.Client{Transport: p}), signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: signpace.NoRetries}))
	require.NoError(p.t, err)
	return client
}

func TestTheClientReadsEveryRecording(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 25, 17, 45, 0, 0, time.UTC)))
		p := &tape{t: t, all: recordings(t), unread: map[int]bool{}, bodies: map[int]fields{}}
		for number := range p.all {
			p.unread[number] = true
		}
		for _, read := range []func(*testing.T, *tape){
			readErrors, readLimits, readEnvelopes, readLists, readSends, readAnchoredSend, readTemplateSends, readActions, readWebhooks,
			readCorrection, readReplacement, readInApp, readProgress, readHistory, readPrefill, readLaterWebhooks, readExpiry,
			readForm, readRoles, readTemplateFromCode, readFormReplies,
		} {
			read(t, p)
		}
		assert.Empty(t, slices.Sorted(maps.Keys(p.unread)))
	})
}

// repeat requests a recording's route through Do, to see how its reply is read. The
// provider builds no body here, so none is compared.
func (p *tape) repeat(number int, opts ...signpace.CallOption) error {
	req := p.all[number].Request
	p.bodies[number] = nil
	return p.play(number).Do(p.t.Context(), req.Method, strings.TrimPrefix(req.Path, "/api/v2"), nil, nil, opts...)
}

func readErrors(t *testing.T, p *tape) {
	for kind, codes := range map[error]map[int]string{
		signpace.ErrInvalidRequest: {
			13: "INTERNAL_SERVER_ERROR", 14: "INVALID_REQUEST", 25: "INVALID_REQUEST", 34: "MISSING_SIGNATURE_FIELD", 48: "INVALID_BODY",
			49: "DOCUMENT_SEND_FAILED", 55: "BAD_REQUEST", 56: "BAD_REQUEST", 57: "PARSE_ERROR", 58: "UNSUPPORTED_FILE_TYPE",
			59: "INVALID_DOCUMENT_FILE", 60: "BAD_REQUEST", 61: "ENVELOPE_ITEM_LIMIT_EXCEEDED", 69: "", 71: "INVALID_BODY",
			113: "INVALID_REQUEST", 116: "BAD_REQUEST", 121: "INVALID_REQUEST", 127: "BAD_REQUEST", 149: "BAD_REQUEST",
			154: "INVALID_REQUEST", 155: "INVALID_BODY", 156: "INVALID_BODY", 161: "BAD_REQUEST",
		},
		signpace.ErrNotFound:      {28: "INTERNAL_SERVER_ERROR", 40: "NOT_FOUND", 41: "NOT_FOUND", 68: "", 70: "NOT_FOUND", 115: "NOT_FOUND", 141: ""},
		signpace.ErrUnauthorized:  {63: "UNAUTHORIZED", 64: "UNAUTHORIZED", 66: "EXPIRED_CODE"},
		signpace.ErrNotReady:      {22: "DOCUMENT_NOT_COMPLETE"},
		signpace.ErrRateLimited:   {85: "TOO_MANY_REQUESTS", 87: "TOO_MANY_REQUESTS", 96: ""},
		signpace.ErrQuotaExceeded: {88: "TOO_MANY_REQUESTS", 89: "TOO_MANY_REQUESTS", 94: "TOO_MANY_REQUESTS"},
	} {
		for number, code := range codes {
			var e *signpace.Error
			require.ErrorAs(t, p.repeat(number), &e)
			recorded := p.all[number].Response
			assert.Equal(t, []any{kind, false, code, recorded.Status, recorded.Headers["x-request-id"]},
				[]any{e.Kind, e.OutcomeUnknown, e.Code, e.StatusCode, e.RequestID}, number)
			assert.Equal(t, map[int]time.Duration{85: 39 * time.Second, 87: 39 * time.Second, 88: 22719 * time.Second, 96: 55 * time.Second}[number],
				max(time.Until(e.RetryAt), 0), number)
		}
	}
	require.ErrorContains(t, p.repeat(55), "payload.recipients.0.email: Invalid email")
	require.ErrorContains(t, p.repeat(60), "File cannot be larger than 5MB")
}

func readLimits(t *testing.T, p *tape) {
	for number, want := range map[int]string{84: "991/1000 39s", 85: "990/1000 39s, 0/3 39s", 95: "0/1000 55s", 99: "999/1000 1m0s"} {
		var reply signpace.Reply
		_ = p.repeat(number, signpace.WithReply(&reply))
		var got []string
		for _, limit := range reply.RateLimits {
			got = append(got, fmt.Sprintf("%d/%d %s", limit.Remaining, limit.Limit, time.Until(limit.Reset)))
		}
		assert.Equal(t, want, strings.Join(got, ", "))
	}
}

func summary(env *signpace.Envelope) string {
	text := fmt.Sprint(env.Title, ": ", env.Status)
	if env.Deleted {
		text += " and deleted"
	}
	for _, r := range env.Recipients {
		text += fmt.Sprintf(", %s %s/%s", strings.TrimSuffix(r.Email, "@example.com"), r.Status, r.Mail)
	}
	return text
}

func readEnvelopes(t *testing.T, p *tape) {
	for number, want := range map[int]string{
		2:   "Example agreement: draft, alice draft/not_sent, carol completed/",
		17:  "Example agreement: pending, alice pending/sent, carol completed/",
		26:  "Example agreement: cancelled, alice cancelled/sent, carol completed/",
		30:  "Example agreement: cancelled and deleted, alice cancelled/sent, carol completed/",
		46:  "NDA for Dave: pending, dave pending/sent",
		72:  "Approval: completed, erin completed/sent",
		93:  "Limited: pending, alice pending/not_sent",
		100: "Declined approval: declined, erin declined/sent",
	} {
		env, err := p.play(number).Envelopes.Get(t.Context(), "envelope_x")
		require.NoError(t, err)
		assert.Equal(t, want, summary(env))
		assert.Len(t, env.Files, 1)
		assert.Equal(t, 2026, env.CreatedAt.Year())
	}
	envs, err := p.play(23).Envelopes.GetMany(t.Context(), []string{"envelope_sbuetfffyvenbktv", "envelope_aaaaaaaaaaaaaaaa"})
	require.NoError(t, err)
	require.Len(t, envs, 1)
	assert.Equal(t, signpace.StatusPending, envs[0].Status)

	template, err := p.play(44).Templates.Get(t.Context(), "envelope_x")
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"Signer"}, {"Company"}}, [][]string{template.Slots, template.Labels})
}

func readLists(t *testing.T, p *tape) {
	for _, c := range []struct {
		pages []int
		want  int
	}{{[]int{5, 6}, 3}, {[]int{8}, 2}, {[]int{9}, 3}, {[]int{10}, 3}, {[]int{11}, 0}, {[]int{12}, 3}, {[]int{50}, 1}, {[]int{53}, 0}, {[]int{54}, 1}} {
		got := 0
		for env, err := range p.play(c.pages...).Envelopes.List(t.Context(), signpace.ListParams{}) {
			require.NoError(t, err)
			assert.Equal(t, signpace.StatusDraft, env.Status)
			got++
		}
		assert.Equal(t, c.want, got, c.pages)
	}
	var last error
	for _, last = range p.play(5, 7).Envelopes.List(t.Context(), signpace.ListParams{}) {
		continue
	}
	require.ErrorIs(t, last, signpace.ErrIncompleteList, "the second page is empty, and a third envelope was promised")

	var titles []string
	for template, err := range p.play(43).Templates.List(t.Context(), signpace.TemplateListParams{}) {
		require.NoError(t, err)
		titles = append(titles, template.Title)
	}
	assert.Equal(t, []string{"NDA template"}, titles)
}

// agreement returns the parameters that recording 3 was made with.
func agreement() signpace.SendParams {
	return signpace.SendParams{
		Title: "Sent twice",
		Files: []signpace.File{signpace.FileFromBytes("agreement.pdf", fmt.Appendf(nil, "%-592s", "%PDF-1.4"))},
		Signers: []signpace.Signer{{
			Email: "alice@example.com", Name: "Alice Example", Fields: []signpace.Field{{Page: 1, X: 10, Y: 70, Width: 25, Height: 6}},
		}},
	}
}

func readSends(t *testing.T, p *tape) {
	params := agreement()
	params.Title, params.Subject, params.Message = "Example agreement", "Please sign", "Thanks"
	params.CC = []string{"carol@example.com"}
	p.bodies[1] = p.recorded(1).with(fields{"payload.recipients.1.name": ""}) // CC takes no names
	// A send with a CC reads the draft before it distributes, to see that no tag gave the CC a field.
	_, err := p.play(11, 1, showsDraft, 2, 15).Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("order-1001"))
	require.NoError(t, err)

	// One request gets each recorded reply to create and to distribute in turn.
	// Recording 9 is a search whose matches all belong to other keys.
	params = agreement()
	params.Title = "T"
	for _, replies := range [][]int{{9, 1, 15}, {11, 3, 16}, {11, 4, 15}, {11, 31, 15}, {11, 42, 15}, {11, 62, 92}} {
		create, distribute := replies[1], replies[2]
		p.bodies[create] = p.recorded(3).with(fields{"payload.title": "T", "payload.externalId": "order-1001"})
		p.bodies[distribute] = p.recorded(distribute).with(fields{"envelopeId": p.createdID(create)})
		env, err := p.play(replies[0], create, showsDraft, distribute).Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("order-1001"))
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(summary(env), "T: pending, alice pending/"), summary(env))
		assert.Equal(t, signpace.MailUnknown, env.Recipients[0].Mail, "a 200 does not say that mail went out")
		assert.Contains(t, env.Recipients[0].SigningURL, "/sign/SIGNING_TOKEN_")
	}
}

func readAnchoredSend(t *testing.T, p *tape) {
	params := agreement()
	params.Signers[0].Fields = []signpace.Field{{Anchor: "Example"}}
	params.CC = []string{"carol@example.com"} // as in the draft of recording 2
	p.bodies[1] = p.recorded(3).with(fields{
		"payload.recipients.0.fields": nil, "payload.recipients.1": map[string]any{"email": "carol@example.com", "name": "", "role": "CC"},
	})
	// The recording places its field by position. The form with an anchor is only documented.
	p.bodies[36] = p.recorded(36).with(fields{
		"envelopeId": p.createdID(1), "data.0.recipientId": 1.0,
		"data.0.page": nil, "data.0.positionX": nil, "data.0.positionY": nil, "data.0.width": nil, "data.0.height": nil,
		"data.0.placeholder": "Example", "data.0.matchAll": true, "data.0.envelopeItemId": "envelope_item_ytxsuxevmuyfbumh",
		"data.0.fieldMeta.type": "signature", "data.0.fieldMeta.label": "Signature",
	})
	_, err := p.play(11, 1, showsDraft, 2, 36, 15).Envelopes.Send(t.Context(), params, signpace.WithIdempotencyKey("order-10010"))
	require.NoError(t, err)
}

func readTemplateSends(t *testing.T, p *tape) {
	params := signpace.TemplateSendParams{
		TemplateID: p.createdID(42), Title: "NDA for Dave", Values: map[string]string{"Company": "Example Ltd"},
		Recipients: []signpace.TemplateRecipient{{Slot: "Signer", Email: "dave@example.com", Name: "Dave Example"}},
	}
	for _, use := range []int{45, 47} {
		// The client distributes in a request of its own, and repeats the label so that the server keeps it.
		p.bodies[use] = p.recorded(45).with(fields{"payload.distributeDocument": nil, "payload.prefillFields.0.label": "Company"})
		p.bodies[15] = p.recorded(15).with(fields{"envelopeId": p.createdID(use)})
		_, err := p.play(11, 44, use, showsDraft, 15).Templates.Send(t.Context(), params, signpace.WithIdempotencyKey("order-2002"))
		require.NoError(t, err)
	}
}

func readActions(t *testing.T, p *tape) {
	ctx, id := t.Context(), p.createdID(1)
	require.NoError(t, p.play(17, 18).Envelopes.Remind(ctx, id))
	require.NoError(t, p.play(24).Envelopes.CancelWithReason(ctx, id, "Sent by mistake"))
	p.bodies[24] = p.recorded(24).with(fields{"reason": nil}) // Cancel takes no reason
	require.NoError(t, p.play(24).Envelopes.Cancel(ctx, id))
	require.NoError(t, p.play(17, 29).Envelopes.Delete(ctx, id))
	p.bodies[39] = p.recorded(39).with(fields{"envelopeId": id}) // no recording reads the draft that it deleted
	require.NoError(t, p.play(17, 39).Envelopes.Delete(ctx, id))
	require.ErrorIs(t, p.play(44).Envelopes.Delete(ctx, p.createdID(42)), signpace.ErrNotFound, "it is a template")
	require.ErrorIs(t, p.play(17).Envelopes.Download(ctx, id, io.Discard), signpace.ErrNotReady)
	require.Equal(t, p.all[19].body(), p.all[20].body(), "this is why: asked too early, the server gives the original")
	for _, file := range []int{19, 20, 73} {
		var got bytes.Buffer
		require.NoError(t, p.play(72, file).Envelopes.Download(ctx, id, &got))
		assert.Equal(t, p.all[file].body(), got.Bytes())
	}
}

func readWebhooks(t *testing.T, p *tape) {
	for number, want := range map[int]string{
		75: "DOCUMENT_CREATED:envelope_sbuetfffyvenbktv:", 76: "sent:envelope_sbuetfffyvenbktv:",
		77: "DOCUMENT_REMINDER_SENT:envelope_sbuetfffyvenbktv:", 78: "cancelled:envelope_sbuetfffyvenbktv:",
		79: "TEMPLATE_CREATED:envelope_zniskoiwsnizsxoc:", 80: "TEMPLATE_USED:envelope_idxvewtiyhxkkohm:",
		81: "signed:envelope_wrixtwsesbxennwa:12", 82: "completed:envelope_wrixtwsesbxennwa:", 83: "signed:envelope_wrixtwsesbxennwa:12",
		101: "declined:envelope_usfvtrfvifvclkrl:20",
	} {
		assert.Equal(t, want, p.event(number).ID)
	}
}
