package stores_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func ledgerName(credential string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(testkit.StubURL+"\x00"+credential)))
}

func newTransport(t *testing.T, base http.RoundTripper, store signpace.Store) *signpace.Transport {
	t.Helper()
	transport, err := signpace.NewTransport(base, signpace.WithStore(store))
	require.NoError(t, err)
	return transport
}

func TestAClientAndATransportShareAStoredLedger(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server, store := testkit.Script(testkit.Window(0, 30), testkit.Success()), &faultyStore{}
		require.NoError(t, testkit.Read(t.Context(), server.Client(t, letssign.New(), signpace.WithStore(store))))
		testkit.Through(t, newTransport(t, server, store), http.MethodGet, testkit.StubURL, nil, "Authorization", "Bearer "+testkit.APIKey)
		assert.GreaterOrEqual(t, server.Times()[1], 30*time.Second)
		assert.Equal(t, []string{ledgerName(testkit.APIKey) + ".3"}, slices.Collect(maps.Keys(store.values)))
	})
}

func TestATransportsLedgerIsCarriedOverFromItsFormerName(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		server, store := testkit.Script(testkit.Window(0, 30), testkit.Success()), &faultyStore{}
		call := func() {
			testkit.Through(t, newTransport(t, server, store), http.MethodGet, testkit.StubURL, nil, "Authorization", "Bearer "+testkit.APIKey)
		}
		call()
		store.values = map[string][]byte{ledgerName("Bearer " + testkit.APIKey): store.values[ledgerName(testkit.APIKey)+".3"]}
		call()
		assert.GreaterOrEqual(t, server.Times()[1], 30*time.Second)
		assert.NotEmpty(t, store.values[ledgerName(testkit.APIKey)+".3"])
	})
}

// A process of an earlier release that met the new format would take the store for down, claims included.
func TestAnEarlierReleasesLedgerIsReadAndLeftToIt(t *testing.T) {
	earlier, err := os.ReadFile("testdata/ledger-v2.json") // "POST /exports" has nothing left until 08:00:50
	require.NoError(t, err)
	testkit.Virtually(t, func(t *testing.T) {
		name := ledgerName(testkit.APIKey)
		server, store := testkit.Script(testkit.Success()), &faultyStore{values: map[string][]byte{name: earlier}}
		testkit.Do(t, server.Client(t, letssign.New(), signpace.WithStore(store)), "GET /v1/envelopes")
		testkit.Do(t, server.Client(t, letssign.New(), signpace.WithStore(store)), "POST /exports")
		assert.InDelta(t, 50*time.Second, server.Times()[1], float64(time.Second))
		assert.Equal(t, string(earlier), string(store.values[name]))
		assert.Contains(t, string(store.values[name+".3"]), `"version":3`)
	})
}

func TestAVersion1ClaimIsStillRead(t *testing.T) {
	const name = "claim:caf8004ca7ca67bfb707b2d47e1410b4" // for the idempotency key signer@example.com, on the mock's first account
	fixture, err := os.ReadFile("testdata/claim-v1.json")
	require.NoError(t, err)
	testkit.Virtually(t, func(t *testing.T) {
		start, store := time.Now(), &faultyStore{values: map[string][]byte{name: fixture}}
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso}, signpace.WithStore(store))
		_, err := testkit.SendWithin(t, client, time.Second, testkit.Signer)
		require.ErrorIs(t, err, signpace.ErrIdempotencyInProgress)
		assert.Equal(t, "envelope_ibhodobbkhxrwmmw", testkit.Failure(t, err).EnvelopeID)
		assert.Zero(t, vendor.Stats().Requests)

		time.Sleep(time.Until(testkit.Failure(t, err).RetryAt))
		assert.Equal(t, 6*time.Second, time.Since(start), "the rest of the settle time")
		_, err = testkit.SendWithin(t, client, time.Second, testkit.Signer)
		require.NoError(t, err, "the holder's claim has passed on")
		assert.Contains(t, string(store.values[name]), `"step":"sent"`)
	})
}

// A client that did not find the marker would take the store for an emptied one, and wait before it sent.
func TestAVersion1MarkerIsStillRead(t *testing.T) {
	const name = "claims:9b6ad7c3ecc0453a071722cf035c8b89" // for the mock's first account
	fixture, err := os.ReadFile("testdata/marker-v1.json")
	require.NoError(t, err)
	testkit.Virtually(t, func(t *testing.T) {
		earlier, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign})
		testkit.Send(t, earlier, testkit.Offer(testkit.SecondSigner))
		time.Sleep(time.Hour)

		start, store := time.Now(), &faultyStore{values: map[string][]byte{name: fixture}}
		client := testkit.AnotherClient(t, vendor, signpace.WithStore(store))
		testkit.Send(t, client, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("offer-1"))
		assert.Less(t, time.Since(start), time.Second)
		assert.Equal(t, fixture, store.values[name])
	})
}
