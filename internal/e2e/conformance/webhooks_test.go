package conformance

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

const webhookSecret = "conformance-secret"

func TestWebhooks(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		if _, offered := s.Provider.(signpace.WebhookVerifier); offered {
			virtually(t, "verified", s.verifiesWebhooks)
			return
		}
		_, err := signpace.VerifyWebhook(s.Provider, http.Header{}, []byte("{}"), webhookSecret)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	})
}

// verifiesWebhooks takes an envelope to completion. Every delivery must pass with the
// right secret and fail with a wrong one.
func (s subject) verifiesWebhooks(t *testing.T) {
	var mu sync.Mutex
	envelopes := map[signpace.WebhookType]string{}
	var a *account
	receive := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		event, err := signpace.VerifyWebhook(s.Provider, r.Header, body, webhookSecret)
		if err == nil {
			event, err = a.client.ConfirmWebhook(r.Context(), event)
		}
		if assert.NoError(t, err) {
			mu.Lock()
			defer mu.Unlock()
			envelopes[event.Type] = event.EnvelopeID
		}
		if reader, offered := s.Provider.(signpace.WebhookAccountReader); offered {
			assert.NotEmpty(t, reader.WebhookAccountID(r.Header, body))
		}
		_, err = signpace.VerifyWebhook(s.Provider, r.Header, body, "wrong-secret")
		assert.ErrorIs(t, err, signpace.ErrUnauthorized)
		_, _ = io.WriteString(w, a.client.Profile().WebhookReply)
	}
	a = s.open(t, mockserver.Config{Webhook: http.HandlerFunc(receive), WebhookSecret: webhookSecret})
	a.addCompleted()
	synctest.Wait()
	require.Equal(t, a.envelope, envelopes[signpace.WebhookCompleted])
}
