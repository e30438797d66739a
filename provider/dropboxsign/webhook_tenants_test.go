package dropboxsign_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

// postSent delivers a "sent" event with the published hash, and returns the handler's status.
func postSent(t *testing.T, handler http.Handler, envelopeID, metadata string) int {
	t.Helper()
	header, body := delivery(t, "signature_request_sent", sentHash, envelopeID)
	body = bytes.Replace(body, []byte(`"event_type"`), []byte(`"event_metadata":{`+metadata+`},"event_type"`), 1)
	req, answer := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
	req.Header = header
	handler.ServeHTTP(answer, req)
	return answer.Code
}

func TestATenantsEventIsConfirmedWithItsClientOrComesAgain(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		tenants, err := a.NewTenants()
		require.NoError(t, err)
		acme, err := tenants.Client(a.AddAccount().Key())
		require.NoError(t, err)
		env := testkit.Send(t, acme, offer(ada))
		time.Sleep(time.Minute)

		revoked, err := tenants.Client("", signpace.WithAccount("revoked"),
			signpace.WithTokenSource(func(context.Context, string) (string, error) { return "", signpace.ErrLoginRevoked }))
		require.NoError(t, err)

		var got []string
		forAll, err := tenants.NewWebhookHandler(
			func(_ *http.Request, accountID string) (signpace.WebhookTenant, error) {
				client := map[string]*signpace.Client{"acme": acme, "ours": a.client, "revoked": revoked}[accountID]
				return signpace.WebhookTenant{Name: accountID, Client: client, Secrets: []string{vectorKey}}, nil
			},
			func(_ context.Context, tenant signpace.WebhookTenant, e *signpace.WebhookEvent) error {
				got = append(got, tenant.Name+" "+string(e.Type))
				return nil
			})
		require.NoError(t, err)
		for accountID, want := range map[string]int{"acme": 200, "ours": 500, "left": 200, "revoked": 200} {
			assert.Equal(t, want, postSent(t, forAll, env.ID, fmt.Sprintf(`"reported_for_account_id":%q`, accountID)), accountID)
		}
		assert.ElementsMatch(t, []string{"acme sent", "left unconfirmed", "revoked unconfirmed"}, got)

		ours, err := a.client.NewWebhookHandler(func(context.Context, *signpace.WebhookEvent) error { return nil }, vectorKey)
		require.NoError(t, err)
		assert.Equal(t, 500, postSent(t, ours, env.ID, ""), "a 200 would lose the tenant's event")

		ours, err = revoked.NewWebhookHandler(func(context.Context, *signpace.WebhookEvent) error { return nil }, vectorKey)
		require.NoError(t, err)
		assert.Equal(t, 500, postSent(t, ours, env.ID, ""), "one account's handler can't tell the app that its login is revoked")
	})
}

func TestOneHashDeliveredAThousandTimesCostsAFewReads(t *testing.T) {
	for name, forge := range map[string]func(id string, n int) (envelopeID, metadata string){
		"as it was":            func(id string, _ int) (string, string) { return id, "" },
		"with other bodies":    func(id string, n int) (string, string) { return id, fmt.Sprintf(`"related_signature_id":"%d"`, n) },
		"with other envelopes": func(_ string, n int) (string, string) { return fmt.Sprint("e", n), "" },
	} {
		t.Run(name, func(t *testing.T) {
			onEachMock(t, signpacetest.Config{Latency: 80 * time.Millisecond}, func(t *testing.T, a *account) {
				env := a.settled(a.send(offer(ada)).ID)
				handler, err := a.client.NewWebhookHandler(func(context.Context, *signpace.WebhookEvent) error { return nil }, vectorKey)
				require.NoError(t, err)
				before := a.Stats().Requests
				testkit.Drive(100, 1000, func(n int) {
					id, metadata := forge(env.ID, n)
					postSent(t, handler, id, metadata)
				})
				assert.LessOrEqual(t, a.Stats().Requests-before, 4)

				time.Sleep(5 * time.Minute)
				assert.Equal(t, 200, postSent(t, handler, env.ID, ""), "the vendor's next try of a real event")
			})
		})
	}
}

func TestRealEventsThatShareAHashAreAllConfirmed(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		var ids []string
		for n := range 20 {
			ids = append(ids, a.send(offer(testkit.PersonNumber(n))).ID)
		}
		time.Sleep(time.Minute)
		var confirmed atomic.Int32
		handler, err := a.client.NewWebhookHandler(func(_ context.Context, e *signpace.WebhookEvent) error {
			if e.Type == signpace.WebhookSent {
				confirmed.Add(1)
			}
			return nil
		}, vectorKey)
		require.NoError(t, err)
		before := a.Stats().Requests
		testkit.Drive(8, 40, func(n int) { assert.Equal(t, 200, postSent(t, handler, ids[n/2], "")) })
		assert.EqualValues(t, 40, confirmed.Load())
		assert.Equal(t, 20, a.Stats().Requests-before)
	})
}

// accountCounter counts how often a delivery is searched for its account.
type accountCounter struct {
	signpace.Provider
	signpace.WebhookVerifier
	asked int
}

func (p *accountCounter) WebhookAccountID(http.Header, []byte) string {
	p.asked++
	return ""
}

func TestOneAccountsHandlerDoesNotLookForTheAccount(t *testing.T) {
	provider := &accountCounter{Provider: dropboxsign.New(), WebhookVerifier: dropboxsign.New().(signpace.WebhookVerifier)}
	handler, err := signpace.NewWebhookHandler(provider, func(context.Context, *signpace.WebhookEvent) error { return nil }, vectorKey)
	require.NoError(t, err)
	assert.Equal(t, 200, postSent(t, handler, "e", ""))
	assert.Zero(t, provider.asked)
}

func TestAnEventComesAgainWhateverErrorTheTokenSourceHas(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		client, err := a.client.ForTenant("", signpace.WithAccount("acme"), signpace.WithTokenSource(func(context.Context, string) (string, error) {
			return "", &signpace.Error{Kind: signpace.ErrInvalidRequest, StatusCode: http.StatusBadRequest}
		}))
		require.NoError(t, err)
		handler, err := client.NewWebhookHandler(func(context.Context, *signpace.WebhookEvent) error { return nil }, vectorKey)
		require.NoError(t, err)
		assert.Equal(t, 500, postSent(t, handler, "e", ""))
	})
}
