package signpacetest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

func sendOffer(t *testing.T, client *signpace.Client) *signpace.Envelope {
	t.Helper()
	env, err := client.Envelopes.Send(t.Context(), signpace.SendParams{
		Title: "Offer", Files: []signpace.File{signpacetest.PDF("Offer")}, Signers: []signpace.Signer{{Name: "Ada", Email: "ada@example.com"}},
	})
	require.NoError(t, err)
	return env
}

func TestAListLagsAndAReadByIDDoesNot(t *testing.T) {
	for _, c := range []struct {
		vendor                   signpacetest.Vendor
		list, get, draft, posted string
	}{
		{signpacetest.Documenso, "/envelope", "/envelope/", `"status":"DRAFT"`, `"status":"PENDING"`},
		{signpacetest.Docusign, "/envelopes?from_date=1999-01-01T00:00:00Z&status=created,sent", "/envelopes/", `"status":"created"`, `"status":"sent"`},
	} {
		t.Run(string(c.vendor), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: c.vendor})
				vendor.Inject(signpacetest.Fault{Match: "POST /envelope", Delay: 5 * time.Second}) // the envelope is a draft for that long
				env := sendOffer(t, client)
				vendor.SetSearchLag(20 * time.Second)

				assert.NotContains(t, getAs(t, vendor, vendor.Key(), c.list), env.ID)
				assert.Contains(t, getAs(t, vendor, vendor.Key(), c.get+env.ID), c.posted)
				time.Sleep(17 * time.Second)
				assert.Contains(t, getAs(t, vendor, vendor.Key(), c.list), c.draft)
				time.Sleep(3 * time.Second)
				assert.Contains(t, getAs(t, vendor, vendor.Key(), c.list), c.posted)
			})
		})
	}
}

func TestAnAddedKeyWorksBesideTheFirstUntilBothExpire(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign})
	keys := []string{vendor.Key(), vendor.AddKey()}
	require.NotEqual(t, keys[0], keys[1])
	for _, key := range keys {
		assert.Contains(t, getAs(t, vendor, key, "/account"), "email_address")
	}
	vendor.ExpireKey()
	for _, key := range keys {
		assert.Contains(t, getAs(t, vendor, key, "/account"), "unauthorized")
	}
}
