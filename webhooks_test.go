package signpace_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
	"github.com/signpace/signpace/signpacetest"
)

func signature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("1800000000." + body))
	return fmt.Sprintf("v1=%x", mac.Sum(nil))
}

func verifyLetsSign(signatures, body string, secrets ...string) error {
	_, err := signpace.VerifyWebhook(letssign.New(), http.Header{"X-Letssign-Signature": {"t=1800000000," + signatures}}, []byte(body), secrets...)
	return err
}

func TestTheSignatureIsCheckedOnTheReceivedBytes(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		const body = "{ \"z\": 2.50, \"a\": \"x<y\" }\n"
		require.NoError(t, verifyLetsSign(signature("s", body), body, "s"))
		require.ErrorIs(t, verifyLetsSign(signature("s", body), strings.TrimSpace(body), "s"), signpace.ErrUnauthorized)
		assert.ErrorIs(t, verifyLetsSign("v1=", body, "s"), signpace.ErrUnauthorized)
	})
}

func TestSecretsRotateAndOldSignaturesLapse(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		older, newer := signature("old", "{}"), signature("new", "{}")
		for _, both := range []string{older + "," + newer, newer + "," + older} {
			for _, held := range [][]string{{"new"}, {"old"}, {"old", "new"}} {
				require.NoError(t, verifyLetsSign(both, "{}", held...))
			}
			require.ErrorIs(t, verifyLetsSign(both, "{}", "neither"), signpace.ErrUnauthorized)
		}
		time.Sleep(6 * time.Minute)
		assert.ErrorIs(t, verifyLetsSign(newer, "{}", "new"), signpace.ErrUnauthorized)
	})
}

func TestARedeliveryHasTheSameID(t *testing.T) {
	id := func(event, envelope, at string) string {
		body := fmt.Sprintf(`{"event":%q,"payload":{"envelopeId":%q},"createdAt":%q}`, event, envelope, at)
		got, err := signpace.VerifyWebhook(documenso.New(), http.Header{"X-Documenso-Secret": {"old"}}, []byte(body), "new", "old")
		require.NoError(t, err)
		return got.ID
	}
	first := id("DOCUMENT_COMPLETED", "e1", "2027-01-15T08:00:00Z")
	assert.Equal(t, first, id("DOCUMENT_COMPLETED", "e1", "2027-01-15T08:00:30Z"))
	assert.NotEqual(t, first, id("DOCUMENT_COMPLETED", "e2", "2027-01-15T08:00:00Z"))
	assert.NotEqual(t, first, id("DOCUMENT_SENT", "e1", "2027-01-15T08:00:00Z"))
}

func TestTheWebhookHandlersAnswers(t *testing.T) {
	handle := func(_ context.Context, e *signpace.WebhookEvent) error {
		if e.EnvelopeID == "bad" {
			return assert.AnError
		}
		return nil
	}
	handler, err := signpace.NewWebhookHandler(documenso.New(), handle, "s")
	require.NoError(t, err)
	for want, c := range map[int]struct{ method, secret, body string }{
		200: {"POST", "s", `{"event":"NEW_KIND"}`},
		400: {"POST", "s", `{`},
		401: {"POST", "", `{}`},
		405: {"GET", "s", ""},
		413: {"POST", "s", strings.Repeat(" ", 1<<20+1)},
		500: {"POST", "s", `{"payload":{"envelopeId":"bad"}}`},
	} {
		req, answer := httptest.NewRequestWithContext(t.Context(), c.method, "/", strings.NewReader(c.body)), httptest.NewRecorder()
		req.Header.Set("X-Documenso-Secret", c.secret)
		handler.ServeHTTP(answer, req)
		assert.Equal(t, want, answer.Code)
	}
	for _, secrets := range [][]string{nil, {""}, {"s", ""}} {
		_, err = signpace.NewWebhookHandler(documenso.New(), handle, secrets...)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
	}
	_, err = signpace.NewWebhookHandler(signkoi.New(), handle, "s")
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestTheMockDeliversWebhooks(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		var mu sync.Mutex
		events := map[string]string{}
		provider := map[signpacetest.Vendor]signpace.Provider{signpacetest.LetsSign: letssign.New(), signpacetest.Documenso: documenso.New()}[name]
		handler, err := signpace.NewWebhookHandler(provider, func(_ context.Context, e *signpace.WebhookEvent) error {
			mu.Lock()
			defer mu.Unlock()
			if e.Type != signpace.WebhookSent && e.Type != signpace.WebhookUnknown {
				events[e.ID] = fmt.Sprint(e.Type, " ", e.EnvelopeID, " ", e.RecipientID)
			}
			return nil
		}, "secret")
		require.NoError(t, err)
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Webhook: handler, WebhookSecret: "secret"})
		done, refused := testkit.Send(t, client, testkit.Offer(testkit.Signer, testkit.SecondSigner)), testkit.Send(t, client, testkit.Offer(testkit.Signer))
		require.NoError(t, errors.Join(vendor.Sign(done.ID, testkit.Signer), vendor.Sign(done.ID, testkit.SecondSigner), vendor.Decline(refused.ID, testkit.Signer)))
		synctest.Wait()

		var got []string
		for _, event := range events {
			got = append(got, event)
		}
		assert.ElementsMatch(t, []string{
			"signed " + done.ID + " " + done.Recipients[0].ID, "signed " + done.ID + " " + done.Recipients[1].ID,
			"completed " + done.ID + " ", "declined " + refused.ID + " " + refused.Recipients[0].ID,
		}, got)
	})
}
