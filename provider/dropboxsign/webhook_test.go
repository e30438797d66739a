package dropboxsign_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

// These are from the vendor's SDKs.
const (
	vectorKey   = "324e3b0840f065eb51f3fd63231d0d33daa35d4ed10d27718839e81737065782"
	sentHash    = "08d45a6b7677492b78be030cef18cfeaece8fe67e163cc8e526ee638ad483756"
	createdHash = "4a9b22fa68d5addb8b6313eea9d42ecb393903a4240b71503ef78e9dac6c100d"
)

func delivery(t *testing.T, kind, hash, id string) (http.Header, []byte) {
	t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	require.NoError(t, form.WriteField("json", fmt.Sprintf(
		`{"event":{"event_time":"1348177752","event_type":%q,"event_hash":%q},"signature_request":{"signature_request_id":%q,"metadata":[]}}`, kind, hash, id)))
	require.NoError(t, form.Close())
	return http.Header{"Content-Type": {form.FormDataContentType()}}, body.Bytes()
}

func TestThePublishedVectorsVerify(t *testing.T) {
	verify := func(kind, hash, id, secret string) (*signpace.WebhookEvent, error) {
		header, body := delivery(t, kind, hash, id)
		return signpace.VerifyWebhook(dropboxsign.New(), header, body, "an older key", secret)
	}
	event, err := verify("signature_request_sent", sentHash, "abc", vectorKey)
	require.NoError(t, err)
	assert.Equal(t, signpace.WebhookUnconfirmed, event.Type)
	assert.Equal(t, signpace.WebhookSent, event.ClaimedType)
	assert.Equal(t, int64(1348177752), event.At.Unix())
	event, err = verify("template_created", createdHash, "", vectorKey)
	require.NoError(t, err)
	assert.Equal(t, signpace.WebhookUnknown, event.ClaimedType)

	_, otherType := verify("signature_request_signed", sentHash, "abc", vectorKey)
	_, otherKey := verify("signature_request_sent", sentHash, "abc", "another key")
	_, noForm := signpace.VerifyWebhook(dropboxsign.New(), http.Header{}, []byte("{}"), vectorKey)
	for _, err := range []error{otherType, otherKey, noForm} {
		require.ErrorIs(t, err, signpace.ErrUnauthorized)
	}
}

func TestAnEventOfAnUnknownTypeIsAcknowledgedAndNotConfirmed(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		var got signpace.WebhookType
		handler, err := a.client.NewWebhookHandler(func(_ context.Context, e *signpace.WebhookEvent) error {
			got = e.Type
			return nil
		}, vectorKey)
		require.NoError(t, err)
		header, body := delivery(t, "template_created", createdHash, "")
		req, answer := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
		req.Header = header
		handler.ServeHTTP(answer, req)
		assert.Equal(t, "Hello API Event Received", answer.Body.String())
		assert.Equal(t, signpace.WebhookUnconfirmed, got)
	})
}

func TestEachEventIsConfirmed(t *testing.T) {
	var handler http.Handler
	forward := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler.ServeHTTP(w, r) })
	onEachMock(t, signpacetest.Config{Webhook: forward, WebhookSecret: "primary"}, func(t *testing.T, a *account) {
		var mu sync.Mutex
		seen, counts := map[string]bool{}, map[signpace.WebhookType]int{}
		var err error
		handler, err = a.client.NewWebhookHandler(func(_ context.Context, e *signpace.WebhookEvent) error {
			mu.Lock()
			defer mu.Unlock()
			if !seen[e.ID] {
				seen[e.ID] = true
				counts[e.Type]++
			}
			return nil
		}, "primary")
		require.NoError(t, err)

		signed, declined, expired, cancelled := a.send(offer(ada, bob)), a.send(offer(ada)), a.send(offer(ada, bob)), a.send(offer(ada))
		time.Sleep(time.Second)
		for _, err := range []error{
			a.View(signed.ID, ada), a.Sign(signed.ID, ada), a.Sign(signed.ID, bob), a.Decline(declined.ID, ada), a.Expire(expired.ID, ada),
			a.Bounce(cancelled.ID, ada), a.client.Envelopes.Cancel(t.Context(), cancelled.ID),
		} {
			require.NoError(t, err)
		}
		time.Sleep(2 * time.Minute)
		want := map[signpace.WebhookType]int{
			"sent": 4, "viewed": 1, "signed": 2, "completed": 1, "declined": 1, "expired": 1, "cancelled": 1, "bounced": 1,
			"unconfirmed": 1, // all_signed
		}
		if a.alternate { // the envelope does not show the bounce
			delete(want, signpace.WebhookBounced)
			want[signpace.WebhookUnconfirmed]++
		}
		mu.Lock()
		defer mu.Unlock()
		assert.Equal(t, want, counts)
	})
}

// replay returns what a handler gets for a real hash on a body about the envelope with this id.
func (a *account) replay(kind, id string) *signpace.WebhookEvent {
	a.t.Helper()
	mac := hmac.New(sha256.New, []byte(vectorKey))
	mac.Write([]byte("1348177752" + kind))
	header, body := delivery(a.t, kind, hex.EncodeToString(mac.Sum(nil)), id)
	event, err := signpace.VerifyWebhook(dropboxsign.New(), header, body, vectorKey)
	require.NoError(a.t, err)
	event, err = a.client.ConfirmWebhook(a.t.Context(), event)
	require.NoError(a.t, err)
	return event
}

func TestAReplayedHashConfirmsOnlyWhatTheEnvelopeShows(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offer(ada)
		params.Reference = "order-1"
		pending := a.send(params)
		params.Files = []signpace.File{signpace.FileFromBytes("document.pdf", samplepdf.Damaged())}
		params.Signers[0].Fields = []signpace.Field{{Page: 99, Width: 10, Height: 10, PageWidth: 612, PageHeight: 792}}
		failed := a.settled(a.send(params).ID)
		require.NotEmpty(t, failed.Problem)

		for _, c := range [][2]string{
			{"signature_request_signed", pending.ID},
			{"signature_request_all_signed", pending.ID},
			{"signature_request_downloadable", pending.ID},
			{"signature_request_all_signed", ""},
			{"signature_request_sent", failed.ID},
		} {
			event := a.replay(c[0], c[1])
			assert.Equal(t, signpace.WebhookUnconfirmed, event.Type, c)
			assert.Empty(t, event.Reference, c)
		}
	})
}

func TestAnEventThatNamesNoSignerHasTheIDOfThoseWhoSigned(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		env := a.settled(a.send(offer(ada, bob)).ID)
		require.NoError(t, a.Sign(env.ID, ada))
		first := a.replay("signature_request_signed", env.ID)
		assert.Equal(t, "signed:"+env.ID+":"+env.Recipients[0].ID, first.ID, "as if it named her")
		time.Sleep(time.Minute) // within a minute, the very same delivery gets the same answer
		require.NoError(t, a.Sign(env.ID, bob))
		assert.NotEqual(t, first.ID, a.replay("signature_request_signed", env.ID).ID)
	})
}
