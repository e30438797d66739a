package documenso_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
)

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

	s := testkit.Script(testkit.Reply(200, `{"data":[{"id":"envelope_a","status":"COMPLETED"}]}`))
	assert.Equal(t, "envelope_a", testkit.Get(t, s.Client(t, documenso.New()), event.EnvelopeID).ID)
	assert.JSONEq(t, `{"ids":{"type":"documentId","ids":[188]}}`, s.Seen()[0].Body)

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

func TestEachLapseOnDocumensoHasAnIDOfItsOwn(t *testing.T) {
	const first, second, third = "2027-01-01T00:00:00.000Z", "2027-01-02T00:00:00.000Z", "2027-01-03T00:00:00.000Z"
	var got []string
	for _, noted := range [][2]string{{first, ""}, {first, second}, {third, second}} {
		body := fmt.Sprintf(`{"event":"RECIPIENT_EXPIRED","payload":{"envelopeId":"e","recipients":[
			{"id":7,"signingStatus":"NOT_SIGNED","expirationNotifiedAt":%q},{"id":8,"signingStatus":"NOT_SIGNED","expirationNotifiedAt":%q}]}}`, noted[0], noted[1])
		event, err := signpace.VerifyWebhook(documenso.New(), http.Header{"X-Documenso-Secret": {"s"}}, []byte(body), "s")
		require.NoError(t, err)
		got = append(got, event.RecipientID, event.ID)
	}
	assert.Equal(t, []string{"7", "expired:e:7@" + first, "8", "expired:e:8@" + second, "7", "expired:e:7@" + third}, got)
}
