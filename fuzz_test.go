package signpace_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
)

// anyProvider's numbers for the vendors that have seeds of their own.
const fuzzDocusign, fuzzDropboxSign uint8 = 5, 6

func anyProvider(n uint8) signpace.Provider {
	return []signpace.Provider{letssign.New(), documenso.New(), signkoi.New(), dailyquota.New(), testkit.OwnProvider{}, docusign.New(), dropboxsign.New()}[n%7]
}

// Each paragraph is a reply's headers. One that starts with 429 is a refusal.
func FuzzRepliesNeverStrandAClient(f *testing.F) {
	for n, replies := range []string{
		"RateLimit-Limit: 60\nRateLimit-Remaining: 0\nRateLimit-Reset: 23\nRateLimit-Policy: 60;w=60",
		"429\nRetry-After: 9999999999\n\nX-RateLimit-Limit: 3, 9\nX-RateLimit-Remaining: 0, 1\nX-RateLimit-Reset: 1800000030, 5",
		"RateLimit: \"a\";r=0;t=999999999\nRateLimit-Policy: \"a\";q=0;w=999999999999",
		"429\nRetry-After-daily: 99999999999\nX-RateLimit-Remaining-daily: 0\nX-RateLimit-Reset-daily: 99999999",
		"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 9999-01-01T00:00:00Z\nDate: Mon, 01 Jan 0001 00:00:00 GMT",
		"X-RateLimit-Limit: 99999999999\nX-RateLimit-Remaining: 1\nX-RateLimit-Reset: 0.000000001\n\nX-RateLimit-Remaining: 0",
		"X-RateLimit-Remaining: 1\nX-RateLimit-Reset: 0.000000001\n\nX-RateLimit-Remaining: 0",
	} {
		f.Add(replies, uint8(n))
		f.Add(replies, uint8(4))
	}
	f.Add("X-RateLimit-Limit: 1000\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1800003600\nX-BurstLimit-Limit: 500\nX-BurstLimit-Remaining: 0\n\n429", fuzzDocusign)
	f.Add("429\nX-Ratelimit-Limit: 25\nX-Ratelimit-Limit-Remaining: 0\nX-Ratelimit-Reset: 99999999999\nDate: Fri, 15 Jan 2027 08:00:00 GMT", fuzzDropboxSign)
	f.Fuzz(func(t *testing.T, replies string, provider uint8) {
		testkit.Virtually(t, func(t *testing.T) {
			paragraphs := strings.Split(replies, "\n\n")
			s := testkit.NewStub(func(n int, _ *http.Request) testkit.Answer {
				headers, refused := strings.CutPrefix(paragraphs[n%len(paragraphs)], "429")
				if refused {
					return testkit.Reply(http.StatusTooManyRequests, "", strings.Split(headers, "\n")...)
				}
				return testkit.Success(strings.Split(headers, "\n")...).After(time.Duration(len(headers)) * time.Millisecond)
			})
			var log testkit.EventLog
			client := s.Client(t, anyProvider(provider), signpace.WithStore(&testkit.SingleValueStore{}), log.Hook())
			testkit.RequireRecovery(t, client, func() { paragraphs = []string{""} })
			require.Empty(t, log.Of(signpace.EventStoreDown), "what the ledger stores, it can read")
		})
	})
}

func FuzzErrorBodies(f *testing.F) {
	for n, body := range []string{
		`{"error":"Slow down.","code":"rate_limited"}`,
		`{"message":"Bad","data":{"code":"BAD_REQUEST"},"issues":[{"message":"Required","path":["a",0]}]}`,
		`{"error":{"code":"not_ready","message":["a","b"]}}`,
		`{"code":"` + strings.Repeat(`\u0000`, 9000) + `","message":"` + strings.Repeat(`\u2028`, 900) + `"}`,
		`{"message":"\u001b[2J ` + testkit.APIKey + `"}`,
	} {
		f.Add(body, uint8(n), uint8(29*n))
	}
	f.Add(`{"errorCode":"Hourly_Envelope_Polling_Limit_Exceeded","message":null}`, fuzzDocusign, uint8(0))
	f.Add(`<html>`, fuzzDocusign, uint8(44))
	f.Add(`{"error":{"error_name":"exceeded_rate","error_msg":["a"],"error_path":"`+testkit.APIKey+`"}}`, fuzzDropboxSign, uint8(29))
	f.Fuzz(func(t *testing.T, body string, provider, status uint8) {
		code := 400 + int(status)%200
		client := testkit.Script(testkit.Reply(code, body)).Client(t, anyProvider(provider), testkit.Retries(signpace.NoRetries))
		err := client.Do(t.Context(), http.MethodPost, "/envelope/create", nil, nil)
		testkit.RequireShortLine(t, err)
		e := testkit.Failure(t, err)
		assert.Equal(t, code, e.StatusCode)
		assert.NotContains(t, e.Code+" "+e.Message, testkit.APIKey)
		assert.True(t, e.Kind != nil || e.OutcomeUnknown, "a write that is not known to be refused is in doubt")
	})
}

// Every request gets the same body with status 200.
func FuzzSuccessBodies(f *testing.F) {
	const docusignEnvelope = `"envelopeId":"e1","status":"Sent","customFields":null,"recipients":{"currentRoutingOrder":"1","signers":[null,{"recipientId":"r1","routingOrder":1,"status":"sent"}]}`
	const dropboxRequest = `{"signature_request_id":"e1","metadata":[],"created_at":"1","signatures":[null,{"signature_id":"r1","order":null,"status_code":"awaiting_signature"}]}`
	f.Add(`{`+docusignEnvelope+`,"envelopes":[{`+docusignEnvelope+`}]}`, fuzzDocusign)
	f.Add(`{"templateId":"t1","recipients":{"signers":[{"roleName":"A","tabs":{"checkboxTabs":[{"tabLabel":"a","tabGroupLabels":["g"]}]}}]},"envelopeTransactionStatuses":[{"envelopeId":"e1"}]}`, fuzzDocusign)
	f.Add(`{"signature_request":`+dropboxRequest+`,"signature_requests":[`+dropboxRequest+`],"warnings":[{"warning_name":"unconfirmed"}]}`, fuzzDropboxSign)
	f.Add(`{"template":{"template_id":"t1","signer_roles":[{"name":"A","order":null}],"documents":[{"custom_fields":[null]}]},"list_info":{"num_results":null}}`, fuzzDropboxSign)
	f.Fuzz(func(t *testing.T, body string, provider uint8) {
		testkit.Virtually(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			client := testkit.Script(testkit.Reply(http.StatusOK, body)).Client(t, anyProvider(provider), testkit.Retries(signpace.NoRetries))
			sent, sendErr := client.Envelopes.Send(ctx, testkit.Offer(testkit.Signer))
			if sendErr == nil {
				assert.NotEmpty(t, sent.ID)
			}
			_, templateErr := client.Templates.Send(ctx, signpace.TemplateSendParams{TemplateID: "t1", Recipients: []signpace.TemplateRecipient{{Slot: "A", Email: testkit.Signer}}})
			_, getErr := client.Envelopes.Get(ctx, "e1")
			_, correctErr := client.Envelopes.Correct(ctx, "e1", signpace.CorrectParams{RecipientID: "r1", Email: testkit.SecondSigner})
			for _, err := range []error{sendErr, templateErr, getErr, correctErr, client.Envelopes.Remind(ctx, "e1"), client.Envelopes.Delete(ctx, "e1")} {
				if err != nil {
					assert.False(t, strings.ContainsFunc(testkit.Failure(t, err).Error(), unicode.IsControl))
				}
			}
		})
	})
}

func FuzzWebhooks(f *testing.F) {
	f.Add("t=1800000000,v1=00", `{"event":"document.completed","document_id":"d1"}`)
	f.Add("t=-1,t=,v1", `{"event":"DOCUMENT_SIGNED","payload":{"externalId":"sp::","recipients":[{"id":1,"signedAt":"x"},null]}}`)
	f.Add("", "[]")
	f.Add("AA==", `{"event":"envelope-declined","data":{"envelopeId":"e1","recipientId":1,"envelopeSummary":{"recipients":{"signers":[null,{"status":"Declined"}]}}}}`)
	f.Fuzz(func(t *testing.T, header, body string) {
		const secret = "\x00a secret that no input is likely to hold\x00"
		testkit.Virtually(t, func(t *testing.T) {
			for provider, genuine := range map[signpace.Provider]http.Header{
				letssign.New():  {"X-Letssign-Signature": {header + ",t=1800000000," + signature(secret, body)}},
				documenso.New(): {"X-Documenso-Secret": {secret}},
				docusign.New():  {"X-Docusign-Signature-1": {header}, "X-Docusign-Signature-2": {base64.StdEncoding.EncodeToString(keyedHash(secret, body))}},
			} {
				forged := http.Header{"X-Letssign-Signature": {header}, "X-Documenso-Secret": {header}, "X-Docusign-Signature-1": {header}}
				_, err := signpace.VerifyWebhook(provider, forged, []byte(body), secret)
				require.True(t, errors.Is(err, signpace.ErrUnauthorized) || header == secret)

				event, err := signpace.VerifyWebhook(provider, genuine, []byte(body), secret)
				if err != nil {
					require.ErrorIs(t, err, signpace.ErrInvalidRequest)
					continue
				}
				assert.NotEmpty(t, event.ID)
				assert.Equal(t, strings.Trim(body, " \t\r\n"), string(event.Raw))
			}
		})
	})
}

func keyedHash(secret, text string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// A forger puts the real hash of an event on a body of their own. The envelope is pending and untouched.
func FuzzForgedDropboxSignWebhooks(f *testing.F) {
	f.Add("signature_request_signed", `"signature_request":{"signature_request_id":"e1","metadata":{"signpace_reference":"order"}}`)
	f.Add("signature_request_downloadable", `"signature_request":{"signature_request_id":"e1","is_complete":true},"Event":{"event_metadata":{"related_signature_id":"r1"}}`)
	f.Add("callback_test", `"signature_request":null`)
	f.Fuzz(func(t *testing.T, kind, rest string) {
		const secret, at = "primary", "1800000000"
		const envelope = `{"signature_request":{"signature_request_id":"e1","signatures":[{"signature_id":"r1","status_code":"awaiting_signature"}]}}`
		testkit.Virtually(t, func(t *testing.T) {
			body := fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=json\r\n\r\n"+`{"event":{"event_time":%q,"event_type":%q,"event_hash":"%x"},%s}`+"\r\n--b--\r\n",
				at, kind, keyedHash(secret, at+kind), rest)
			event, err := signpace.VerifyWebhook(dropboxsign.New(), http.Header{"Content-Type": {"multipart/form-data; boundary=b"}}, []byte(body), secret)
			if err != nil {
				testkit.RequireShortLine(t, err)
				return
			}
			require.Equal(t, signpace.WebhookUnconfirmed, event.Type)
			event, err = testkit.Script(testkit.Reply(http.StatusOK, envelope)).Client(t, dropboxsign.New()).ConfirmWebhook(t.Context(), event)
			require.NoError(t, err)
			assert.Empty(t, event.IdempotencyKey+event.Reference)
			if event.Type != signpace.WebhookUnconfirmed {
				assert.Equal(t, "sent:e1:", event.ID)
			}
		})
	})
}
