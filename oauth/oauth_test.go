package oauth_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/oauth"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/signpacetest"
)

func TestEachConnectedCustomerSeesOnlyTheirOwnEnvelopes(t *testing.T) {
	onEveryModel(t, func(t *testing.T, w *world) {
		acme, globex := w.connect(), w.connect()
		key := signpace.WithIdempotencyKey("offer-1")
		first := testkit.Send(t, w.process(acme), testkit.Offer(testkit.Signer), key)
		second := testkit.Send(t, w.process(globex), testkit.Offer(testkit.Signer), key)
		assert.Equal(t, []signpacetest.Mail{{To: testkit.Signer, EnvelopeID: first.ID}}, acme.Outbox())
		assert.Equal(t, []signpacetest.Mail{{To: testkit.Signer, EnvelopeID: second.ID}}, globex.Outbox())
		_, err := w.process(globex).Envelopes.Get(t.Context(), first.ID)
		require.ErrorIs(t, err, signpace.ErrNotFound)
		assert.Zero(t, w.Renewals())
	})
}

func TestAWebhookNamesTheAccountThatTheExchangeGave(t *testing.T) {
	for name, field := range map[signpacetest.Vendor]string{signpacetest.Docusign: "accountId", signpacetest.DropboxSign: "reported_for_account_id"} {
		testkit.Virtually(t, func(t *testing.T) {
			bodies := make(chan []byte, 100)
			w := newWorld(t, signpacetest.Config{Vendor: name, WebhookSecret: "secret", Webhook: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				bodies <- body
			})})
			acme := w.connect()
			testkit.Send(t, w.process(acme), testkit.Offer(testkit.Signer))
			synctest.Wait()
			login, err := acme.load(t.Context())
			require.NoError(t, err)
			assert.Equal(t, acme.ID(), login.Account().ID)
			assert.Contains(t, string(<-bodies), fmt.Sprintf("%q:%q", field, acme.ID()))
		})
	}
}

func TestACustomerWithSeveralAccountsCanChooseOne(t *testing.T) {
	onModels(t, testkit.DocusignModels(), func(t *testing.T, w *world) {
		usual, other := w.AddAccount(), &customer{Account: w.AddAccount()}
		login := w.consent(usual, other.Account)
		assert.Equal(t, usual.ID(), login.Account().ID)
		assert.Len(t, login.Accounts(), 2)
		_, err := login.Choose(w.AddAccount().ID())
		require.ErrorIs(t, err, signpace.ErrNotFound)

		login, err = login.Choose(other.ID())
		require.NoError(t, err)
		require.NoError(t, other.save(t.Context(), login))
		time.Sleep(9 * time.Hour) // the choice outlasts a renewal
		testkit.Send(t, w.process(other), testkit.Offer(testkit.Signer))
		testkit.Send(t, w.process(other), testkit.Offer(testkit.Signer))
		assert.Len(t, other.Outbox(), 2)
		assert.Empty(t, usual.Outbox())
	})
}

func TestExchangeRefusesAReturnThatIsForgedOrDenied(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		app := w.app()
		address, state := app.ConsentURL()
		_, otherState := app.ConsentURL()
		allowed, err := w.Consent(address, w.AddAccount())
		require.NoError(t, err)
		denied, err := w.Deny(address)
		require.NoError(t, err)
		exchange := func(query url.Values, state string) error {
			_, err := app.Exchange(t.Context(), query, state)
			return err
		}
		require.ErrorIs(t, exchange(allowed.Query(), otherState), oauth.ErrWrongState)
		require.ErrorIs(t, exchange(url.Values{"code": allowed.Query()["code"]}, ""), oauth.ErrWrongState)
		require.ErrorIs(t, exchange(denied.Query(), otherState), oauth.ErrWrongState)
		require.ErrorIs(t, exchange(denied.Query(), state), oauth.ErrDenied)
		require.ErrorContains(t, exchange(url.Values{"state": {state}}, state), "no code")
		require.ErrorContains(t, exchange(url.Values{"state": {state}, "error": {"invalid_scope"}}, state), "invalid_scope")
		assert.Zero(t, w.tokenRequests.Load())

		require.NoError(t, exchange(allowed.Query(), state))
		err = exchange(allowed.Query(), state)
		require.ErrorContains(t, err, "refused the code")
		require.NotErrorIs(t, err, signpace.ErrLoginRevoked)
		assert.EqualValues(t, 2, w.tokenRequests.Load())
	})
}

func TestNewChecksItsConfig(t *testing.T) {
	for want, spoil := range map[string]func(*oauth.Config){
		"Server is not set": func(c *oauth.Config) { c.Server = signpace.OAuthServer{} },
		"server's address":  func(c *oauth.Config) { c.Server = docusign.OAuthServer("account.example") },
		"ClientSecret":      func(c *oauth.Config) { c.ClientSecret = "\n" },
		"RedirectURL":       func(c *oauth.Config) { c.RedirectURL = "/connected" },
	} {
		cfg := oauth.Config{Server: docusign.OAuthServer("https://account.example"), ClientID: "app", ClientSecret: "secret", RedirectURL: "https://app.example"}
		spoil(&cfg)
		_, err := oauth.New(cfg)
		require.ErrorContains(t, err, want)
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	onSingleUseModels(t, func(t *testing.T, w *world) {
		login := w.consent(w.AddAccount())
		var out bytes.Buffer
		for _, value := range []any{login, &login, struct{ Login oauth.Login }{login}, struct{ login oauth.Login }{login}, w.app()} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
				fmt.Fprintf(&out, verb, value)
			}
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		}
		assert.Contains(t, out.String(), login.Account().ID)
		assert.NotRegexp(t, anySecret, out.String())
		_, err := json.Marshal(login)
		require.ErrorContains(t, err, "MarshalBinary")
	})
}

func TestASavedLoginKeepsOpening(t *testing.T) {
	version1, err := os.ReadFile("testdata/login-v1.json")
	require.NoError(t, err)
	var login oauth.Login
	require.NoError(t, login.Scan(string(version1)))
	assert.Equal(t, signpace.OAuthAccount{ID: "b", BaseURL: "https://b.example/api"}, login.Account())
	value, err := login.Value()
	require.NoError(t, err)
	assert.JSONEq(t, string(version1), value.(string))

	require.ErrorContains(t, login.Scan(`{"version":2}`), "upgrade signpace")
	require.ErrorContains(t, login.Scan(version1[:len(version1)-20]), "damaged")
	require.ErrorContains(t, login.Scan(7), "text column")
}
