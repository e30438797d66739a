package signpace_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/signpacetest"
)

func TestTenantsNeedNoKeyAndKeysWorkOnEveryMock(t *testing.T) {
	models := []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso, signpacetest.DocumensoLegacy}
	models = append(append(models, testkit.DocusignModels()...), testkit.DropboxSignModels()...)
	testkit.ForEachModel(t, models, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		key := signpace.WithIdempotencyKey("offer-1")
		testkit.Send(t, client, testkit.Offer(testkit.SecondSigner))
		first := testkit.Send(t, client, testkit.Offer(testkit.Signer), key)
		assert.Equal(t, first.ID, testkit.Send(t, must(vendor.NewClient()), testkit.Offer(testkit.Signer), key).ID, "after a restart")

		tenants := must(vendor.NewTenants())
		account := vendor.AddAccount()
		for range 2 {
			testkit.Send(t, must(tenants.Client(account.Key())), testkit.Offer(testkit.Signer), key)
		}
		time.Sleep(time.Minute)
		assert.Len(t, account.Outbox(), 1)
		assert.Len(t, vendor.Outbox(), 3)

		require.NoError(t, tenants.Shutdown(t.Context()))
		_, err := must(tenants.Client(account.Key())).Envelopes.Send(t.Context(), testkit.Offer(testkit.Signer))
		assert.ErrorIs(t, err, signpace.ErrShuttingDown)
	})
}

func TestTenantsOnAnyServerShareItsLimitByAddress(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Limit: 50, Latency: 80 * time.Millisecond})
		network := signpace.WithHTTPClient(&http.Client{Transport: vendor.Transport()})
		for _, newTenant := range []func(string, ...signpace.Option) (*signpace.Client, error){
			must(signpace.NewTenants(documenso.New(), network)).Client,
			must(signpace.New(documenso.New(), "a key for the hosted service", network)).ForTenant,
		} {
			testkit.Drive(100, 100, func(int) {
				client := must(newTenant(vendor.AddAccount().Key(), signpace.WithBaseURL(vendor.BaseURL())))
				assert.NoError(t, client.Do(t.Context(), "GET", "/envelope", nil, nil))
			})
			time.Sleep(2 * time.Minute)
		}
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestNewTenantsChecksItsOptions(t *testing.T) {
	_, err := signpace.NewTenants(docusign.New(), signpace.WithAccount("acme"))
	require.ErrorContains(t, err, "belong to one tenant")
	_, err = signpace.NewTenants(docusign.New(), signpace.WithBaseURL("nowhere"))
	require.ErrorContains(t, err, "base URL")

	tenants, err := signpace.NewTenants(docusign.New())
	require.NoError(t, err, "each tenant brings its own base URL")
	_, err = tenants.Client("token")
	assert.ErrorContains(t, err, "WithBaseURL")
}

func TestOneHandlerChecksEachTenantsOwnSecret(t *testing.T) {
	find := func(r *http.Request, accountID string) (signpace.WebhookTenant, error) {
		assert.Empty(t, accountID, "Documenso names no account")
		name := strings.TrimPrefix(r.URL.Path, "/")
		if name == "down" {
			return signpace.WebhookTenant{}, errors.New("the database is down")
		}
		secrets := map[string][]string{"acme": {"acme-secret"}, "initech": {"initech-secret"}, "blank": {" "}}
		return signpace.WebhookTenant{Name: name, Secrets: secrets[name]}, nil
	}
	var handled []signpace.WebhookTenant
	handler, err := must(signpace.NewTenants(documenso.New())).NewWebhookHandler(find,
		func(_ context.Context, tenant signpace.WebhookTenant, _ *signpace.WebhookEvent) error {
			handled = append(handled, tenant)
			return nil
		})
	require.NoError(t, err)
	for _, c := range []struct {
		tenant, secret string
		want           int
	}{
		{"acme", "acme-secret", 200}, {"initech", "initech-secret", 200},
		{"initech", "acme-secret", 401}, {"nobody", "", 401}, {"blank", "", 401}, {"down", "acme-secret", 500},
	} {
		req, answer := httptest.NewRequestWithContext(t.Context(), "POST", "/"+c.tenant, strings.NewReader(`{"event":"NEW_KIND"}`)), httptest.NewRecorder()
		req.Header.Set("X-Documenso-Secret", c.secret)
		handler.ServeHTTP(answer, req)
		assert.Equal(t, c.want, answer.Code, c)
	}
	assert.Equal(t, []signpace.WebhookTenant{{Name: "acme"}, {Name: "initech"}}, handled)
}
