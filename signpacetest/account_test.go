package signpacetest_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// getAs makes a GET request with an API key, and returns the status and the body on one line.
func getAs(t *testing.T, vendor *signpacetest.Server, key, path string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, vendor.BaseURL()+path, http.NoBody)
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := vendor.Transport().RoundTrip(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func clientFor(t *testing.T, vendor *signpacetest.Server, key string) *signpace.Client {
	t.Helper()
	client, err := signpace.New(vendor.Provider(), key,
		signpace.WithBaseURL(vendor.BaseURL()), signpace.WithHTTPClient(&http.Client{Transport: vendor.Transport()}))
	require.NoError(t, err)
	return client
}

func offerTo(email string) signpace.SendParams {
	return signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}, Signers: []signpace.Signer{{Email: email}}}
}

func TestAccountsHaveTheirOwnDataAndAllowances(t *testing.T) {
	for _, name := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso} {
		synctest.Test(t, func(t *testing.T) {
			first, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Envelopes: signpacetest.Allowance{Limit: 1}})
			account := vendor.AddAccount()
			second := clientFor(t, vendor, account.Key())

			key := signpace.WithIdempotencyKey("the-same")
			bob, err := second.Envelopes.Send(t.Context(), offerTo("bob@example.com"), key)
			require.NoError(t, err, name)
			ada, err := first.Envelopes.Send(t.Context(), offerTo("ada@example.com"), key)
			require.NoError(t, err, name)
			_, err = second.Envelopes.Send(t.Context(), offerTo("eve@example.com"))
			require.Error(t, err, "%s: the allowance is one envelope", name)

			toBob := signpacetest.Mail{To: "bob@example.com", EnvelopeID: bob.ID}
			toAda := signpacetest.Mail{To: "ada@example.com", EnvelopeID: ada.ID}
			assert.Equal(t, []signpacetest.Mail{toBob}, account.Outbox(), name)
			assert.Equal(t, []signpacetest.Mail{toBob, toAda}, vendor.Outbox(), name)
			assert.Equal(t, 2, vendor.Stats().Envelopes, name)

			_, err = first.Envelopes.Get(t.Context(), bob.ID)
			require.ErrorIs(t, err, signpace.ErrNotFound, name)
			require.NoError(t, vendor.Sign(bob.ID, "bob@example.com"), name)
			require.NoError(t, vendor.Decline(ada.ID, "ada@example.com"), name)
		})
	}
}

func TestATemplateBelongsToOneAccount(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	account := vendor.AddAccount()
	id := account.AddTemplate(signpacetest.Template{Title: "Offer"})
	assert.Regexp(t, "^200", getAs(t, vendor, account.Key(), "/envelope/"+id))
	assert.Regexp(t, "^404", getAs(t, vendor, vendor.Key(), "/envelope/"+id))
}

func TestOnlyDocumensosAccountsShareARateLimit(t *testing.T) {
	for name, want := range map[signpacetest.Vendor]string{
		signpacetest.LetsSign: "^404", signpacetest.SignKoi: "^404", signpacetest.DailyQuota: "^404",
		signpacetest.Documenso: "^429", signpacetest.DocumensoLegacy: "^429",
	} {
		synctest.Test(t, func(t *testing.T) {
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name, Limit: 1})
			account := vendor.AddAccount()
			assert.Regexp(t, "^404", getAs(t, vendor, account.Key(), "/nothing"), name)
			assert.Regexp(t, "^429", getAs(t, vendor, account.ExpireKey(), "/nothing"), "%s: a new key has the same budget", name)
			assert.Regexp(t, want, getAs(t, vendor, vendor.Key(), "/nothing"), name)
		})
	}
}

func TestAnExpiredKeyIsRefusedAsItsVendorDoes(t *testing.T) {
	for _, c := range []struct {
		vendor     signpacetest.Vendor
		path, want string
	}{
		{signpacetest.LetsSign, "/v1/me", "^401 .*invalid_key"},
		{signpacetest.SignKoi, "/v1/envelopes", "^401"},
		{signpacetest.DailyQuota, "/v1/envelopes", "^401"},
		{signpacetest.Documenso, "/envelope", `^400 .*"EXPIRED_CODE","httpStatus":401`},
		{signpacetest.Documenso, "/envelope/item/x/download", "^500 .*EXPIRED_CODE"},
	} {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: c.vendor})
		require.Equal(t, signpacetest.APIKey, vendor.Key())
		accepted := getAs(t, vendor, vendor.Key(), c.path)
		newKey := vendor.ExpireKey()
		assert.Equal(t, newKey, vendor.Key())
		assert.Regexp(t, c.want, getAs(t, vendor, signpacetest.APIKey, c.path))
		assert.Equal(t, accepted, getAs(t, vendor, newKey, c.path))
		assert.Regexp(t, "^401", getAs(t, vendor, "unknown", c.path))
	}
}

func TestANewKeySeesTheAccountsData(t *testing.T) {
	client, vendor := signpacetest.New(t, signpacetest.Config{})
	sent, err := client.Envelopes.Send(t.Context(), offerTo("ada@example.com"))
	require.NoError(t, err)

	vendor.ExpireKey()
	_, err = client.Envelopes.Get(t.Context(), sent.ID)
	require.ErrorIs(t, err, signpace.ErrUnauthorized)
	renewed, err := vendor.NewClient()
	require.NoError(t, err)
	_, err = renewed.Envelopes.Get(t.Context(), sent.ID)
	require.NoError(t, err)
}
