package signpace_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// TestLive runs against the mocks, or against the server that the environment names.
func TestLive(t *testing.T) {
	name, url, key := os.Getenv("SIGNPACE_LIVE_PROVIDER"), os.Getenv("SIGNPACE_LIVE_URL"), os.Getenv("SIGNPACE_LIVE_KEY")
	if name+url+key == "" {
		for _, vendor := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso} {
			t.Run(string(vendor), func(t *testing.T) {
				client, _ := signpacetest.New(t, signpacetest.Config{Vendor: vendor, Loopback: true})
				liveSuite(t, client)
			})
		}
		return
	}
	provider := map[string]signpace.Provider{"letssign": letssign.New(), "documenso": documenso.New()}[name]
	require.NotNil(t, provider, "SIGNPACE_LIVE_PROVIDER must be letssign or documenso")
	client, err := signpace.New(provider, key, signpace.WithBaseURL(url))
	require.NoError(t, err, "SIGNPACE_LIVE_URL and SIGNPACE_LIVE_KEY must be set too")
	liveSuite(t, client)
}

func liveSuite(t *testing.T, client *signpace.Client) {
	t.Helper()
	ctx, key := t.Context(), "live-"+rand.Text()
	sendAndCleanUp := func(email string) (*signpace.Envelope, error) {
		env, err := client.Envelopes.Send(ctx, offer(email), signpace.WithIdempotencyKey(key))
		if e, ok := errors.AsType[*signpace.Error](err); ok && e.EnvelopeID != "" {
			t.Cleanup(func() { cleanUp(t, client, e.EnvelopeID) })
		} else if err == nil {
			t.Cleanup(func() { cleanUp(t, client, env.ID) })
		}
		return env, err
	}
	env, err := sendAndCleanUp(signer)
	require.NoError(t, err)
	got, err := client.Envelopes.Get(ctx, env.ID)
	require.NoError(t, err)
	assert.Equal(t, signpace.StatusPending, got.Status)
	assert.Equal(t, signer, got.Recipients[0].Email)

	again, err := sendAndCleanUp(signer)
	require.NoError(t, err)
	assert.Equal(t, env.ID, again.ID)
	_, err = sendAndCleanUp(second)
	require.ErrorIs(t, err, signpace.ErrIdempotencyConflict)

	if ids, err := listed(t, client, signpace.ListParams{Search: key}); !errors.Is(err, errors.ErrUnsupported) {
		require.NoError(t, err)
		assert.Equal(t, []string{env.ID}, ids)
	}
	require.NoError(t, client.Envelopes.Remind(ctx, env.ID))
	require.NoError(t, client.Envelopes.Cancel(ctx, env.ID))
	got, err = client.Envelopes.Get(ctx, env.ID)
	require.NoError(t, err)
	assert.Equal(t, signpace.StatusCancelled, got.Status)
}

// cleanUp deletes the envelope or, where the vendor can't, makes sure that it is cancelled.
func cleanUp(t *testing.T, client *signpace.Client, id string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	err := client.Envelopes.Delete(ctx, id)
	if errors.Is(err, errors.ErrUnsupported) {
		err = client.Envelopes.Cancel(ctx, id)
	}
	if gone := errors.Is(err, signpace.ErrNotFound) || errors.Is(err, signpace.ErrInvalidRequest); !gone {
		assert.NoError(t, err)
	}
}
