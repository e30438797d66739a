package signpace_test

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
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func ledgerName(credential string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(stubURL+"\x00"+credential)))
}

func TestAClientAndATransportShareAStoredLedger(t *testing.T) {
	virtually(t, func(t *testing.T) {
		server, store := script(window(0, 30), success()), &faultyStore{}
		require.NoError(t, read(t.Context(), server.client(t, letssign.New(), signpace.WithStore(store))))
		through(t, must(signpace.NewTransport(server, signpace.WithStore(store))), http.MethodGet, stubURL, nil, "Authorization", "Bearer "+apiKey)
		assert.GreaterOrEqual(t, server.times()[1], 30*sec)
		assert.Equal(t, []string{ledgerName(apiKey)}, slices.Collect(maps.Keys(store.values)))
	})
}

func TestATransportsLedgerIsCarriedOverFromItsFormerName(t *testing.T) {
	virtually(t, func(t *testing.T) {
		server, store := script(window(0, 30), success()), &faultyStore{}
		call := func() {
			through(t, must(signpace.NewTransport(server, signpace.WithStore(store))), http.MethodGet, stubURL, nil, "Authorization", "Bearer "+apiKey)
		}
		call()
		store.values = map[string][]byte{ledgerName("Bearer " + apiKey): store.values[ledgerName(apiKey)]}
		call()
		assert.GreaterOrEqual(t, server.times()[1], 30*sec)
		assert.NotEmpty(t, store.values[ledgerName(apiKey)])
	})
}

func TestAVersion1ClaimIsStillRead(t *testing.T) {
	const name = "claim:caf8004ca7ca67bfb707b2d47e1410b4" // for the idempotency key signer@example.com, on the mock's first account
	fixture, err := os.ReadFile("testdata/claim-v1.json")
	require.NoError(t, err)
	virtually(t, func(t *testing.T) {
		start, store := time.Now(), &faultyStore{values: map[string][]byte{name: fixture}}
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso}, signpace.WithStore(store))
		_, err := sendWithin(t, client, sec, signer)
		require.ErrorIs(t, err, signpace.ErrIdempotencyInProgress)
		assert.Equal(t, "envelope_ibhodobbkhxrwmmw", failure(t, err).EnvelopeID)
		assert.Zero(t, vendor.Stats().Requests)

		time.Sleep(time.Until(failure(t, err).RetryAt))
		assert.Equal(t, 6*sec, time.Since(start), "the rest of the settle time")
		_, err = sendWithin(t, client, sec, signer)
		require.NoError(t, err, "the holder's claim has passed on")
		assert.Contains(t, string(store.values[name]), `"step":"sent"`)
	})
}
