package live_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/vendors"
	"github.com/signpace/signpace/internal/vendors/login"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

// TestLive runs against the mocks, or against the server that the environment names.
func TestLive(t *testing.T) {
	// Some vendors take a caller's key only with a store.
	opts := []signpace.Option{signpace.WithStore(&testkit.MapStore{}), signpace.WithAccount("live")}
	name, url, key := os.Getenv("SIGNPACE_LIVE_PROVIDER"), os.Getenv("SIGNPACE_LIVE_URL"), os.Getenv("SIGNPACE_LIVE_KEY")
	if name+url+key == "" {
		for _, vendor := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign} {
			t.Run(string(vendor), func(t *testing.T) {
				client, _ := signpacetest.New(t, signpacetest.Config{Vendor: vendor, Loopback: true, Limit: 1000}, signpace.WithStore(&testkit.MapStore{}))
				liveSuite(t, client)
			})
		}
		return
	}
	vendor, known := vendors.All().Find(name)
	require.True(t, known, "SIGNPACE_LIVE_PROVIDER must be one of %s", vendors.All().Names())
	provider := cmp.Or(vendor.InTestMode, vendor.Provider)
	if clientID := os.Getenv("SIGNPACE_LIVE_CLIENT_ID"); clientID != "" && name == "dropboxsign" {
		provider = dropboxsign.New(dropboxsign.WithTestMode(), dropboxsign.WithClientID(clientID))
	}
	if url != "" {
		opts = append(opts, signpace.WithBaseURL(url))
	}
	client, err := signpace.New(provider, key, opts...)
	if method, has := login.For(name); has && method.Chosen() {
		client, err = method.NewClient(t.Context(), provider, opts...)
	}
	require.NoError(t, err, "see docs/testing.md for the variables to set")
	liveSuite(t, client)
}

// liveGet reads through GetMany, which does not count against a vendor's polling rule.
func liveGet(t *testing.T, client *signpace.Client, id string) *signpace.Envelope {
	t.Helper()
	envs, err := client.Envelopes.GetMany(t.Context(), []string{id})
	require.NoError(t, err)
	require.Len(t, envs, 1)
	return envs[0]
}

// eventually waits for what a vendor does in the background, such as indexing or cancelling.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for pause := 150 * time.Millisecond; !done(); pause *= 2 {
		require.Less(t, pause, 2*time.Minute, what)
		time.Sleep(pause)
	}
}

func requireCancelled(t *testing.T, client *signpace.Client, id string) {
	t.Helper()
	eventually(t, "cancelled", func() bool { return liveGet(t, client, id).Status == signpace.StatusCancelled })
}

func liveSuite(t *testing.T, client *signpace.Client) {
	t.Helper()
	ctx, key := t.Context(), "live-"+rand.Text()
	sendAndCleanUp := func(email string) (*signpace.Envelope, error) {
		env, err := client.Envelopes.Send(ctx, testkit.Offer(email), signpace.WithIdempotencyKey(key))
		if e, ok := errors.AsType[*signpace.Error](err); ok && e.EnvelopeID != "" {
			t.Cleanup(func() { cleanUp(t, client, e.EnvelopeID) })
		} else if err == nil {
			t.Cleanup(func() { cleanUp(t, client, env.ID) })
		}
		return env, err
	}
	env, err := sendAndCleanUp(testkit.Signer)
	require.NoError(t, err)
	got, err := client.Envelopes.Get(ctx, env.ID)
	require.NoError(t, err)
	assert.Equal(t, signpace.StatusPending, got.Status)
	assert.Equal(t, testkit.Signer, got.Recipients[0].Email)

	again, err := sendAndCleanUp(testkit.Signer)
	require.NoError(t, err)
	assert.Equal(t, env.ID, again.ID)
	_, err = sendAndCleanUp(testkit.SecondSigner)
	require.ErrorIs(t, err, signpace.ErrIdempotencyConflict)

	eventually(t, "found by its key", func() bool {
		ids, err := testkit.Listed(t, client, signpace.ListParams{Search: key})
		if errors.Is(err, errors.ErrUnsupported) {
			return true
		}
		require.NoError(t, err)
		return slices.Equal([]string{env.ID}, ids)
	})
	require.NoError(t, client.Envelopes.Remind(ctx, env.ID))
	require.NoError(t, client.Envelopes.Cancel(ctx, env.ID))
	requireCancelled(t, client, env.ID)

	t.Run("after the send", func(t *testing.T) { liveAfterTheSend(t, client) })
	t.Run("in the app", func(t *testing.T) { liveInApp(t, client) })
	t.Run("form", func(t *testing.T) { liveForm(t, client) })
	t.Run("people", func(t *testing.T) { livePeople(t, client) })
	t.Run("reminders", func(t *testing.T) { liveReminders(t, client) })
	t.Run("changed since", func(t *testing.T) { liveChangedSince(t, client) })
	t.Run("template from code", func(t *testing.T) { liveTemplate(t, client) })
}

// liveSend sends an envelope that is cleaned up when the test ends.
func liveSend(t *testing.T, client *signpace.Client, params signpace.SendParams) *signpace.Envelope {
	t.Helper()
	env, err := client.Envelopes.Send(t.Context(), params)
	if e, ok := errors.AsType[*signpace.Error](err); ok && e.EnvelopeID != "" {
		t.Cleanup(func() { cleanUp(t, client, e.EnvelopeID) })
	}
	requireOffered(t, err)
	t.Cleanup(func() { cleanUp(t, client, env.ID) })
	return env
}

// requireOffered skips the rest of the test if the vendor lacks the operation.
func requireOffered(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	require.NoError(t, err)
}

func liveAfterTheSend(t *testing.T, client *signpace.Client) {
	t.Helper()
	params := testkit.Offer(testkit.Signer)
	if client.Profile().Name != "letssign" { // which takes no positions; others correct only a signer with a field
		params.Signers[0].Fields = []signpace.Field{{Page: 1, X: 10, Y: 80, Width: 30, Height: 5, PageWidth: 612, PageHeight: 792}}
	}
	ctx, env := t.Context(), liveSend(t, client, params)
	id := env.Recipients[0].ID

	t.Run("history", func(t *testing.T) {
		got, err := client.Envelopes.GetWithHistory(ctx, env.ID)
		require.NoError(t, err)
		assert.NotZero(t, cmp.Or(got.SentAt, got.CreatedAt))
		assert.Zero(t, got.Recipients[0].ViewedAt)
	})
	t.Run("signing link", func(t *testing.T) {
		if env.Recipients[0].SigningURL == "" {
			t.Skip("this vendor gives links only in the app")
		}
		link, err := client.Envelopes.SigningLink(ctx, env.ID, id)
		requireOffered(t, err)
		assert.Equal(t, env.Recipients[0].SigningURL, link.URL)
	})
	t.Run("correct", func(t *testing.T) {
		for _, params := range []signpace.CorrectParams{{Email: testkit.SecondSigner}, {Email: testkit.Signer, RevokeLink: true}} {
			params.RecipientID = id
			// With a journal, the first correction does not wait because the store is new.
			done, err := client.Envelopes.Correct(ctx, env.ID, params, signpace.WithJournal(signpace.Journal{Record: func() error { return nil }}))
			requireOffered(t, err)
			assert.False(t, done.OldLinkWorks)
			id = done.Recipient.ID
			got := liveGet(t, client, env.ID)
			require.Len(t, got.Recipients, 1)
			assert.Equal(t, done.Recipient.ID, got.Recipients[0].ID)
			assert.Equal(t, params.Email, got.Recipients[0].Email)
		}
	})
	t.Run("cancel with a reason", func(t *testing.T) {
		requireOffered(t, client.Envelopes.CancelWithReason(ctx, env.ID, "Only a test"))
		requireCancelled(t, client, env.ID)
	})
}

func liveInApp(t *testing.T, client *signpace.Client) {
	t.Helper()
	params := testkit.Offer(testkit.Signer)
	params.InApp, params.Reference = true, "order:1001"
	if err := client.Envelopes.Check(t.Context(), params); err != nil {
		t.Skip(err) // the vendor lacks it, or needs a client id
	}
	params.ReturnURL = "https://example.com/thanks"
	if errors.Is(client.Envelopes.Check(t.Context(), params), errors.ErrUnsupported) {
		params.ReturnURL = ""
	}
	env := liveSend(t, client, params)
	got, err := client.Envelopes.Get(t.Context(), env.ID)
	require.NoError(t, err)
	assert.True(t, got.InApp)
	assert.Equal(t, params.Reference, got.Reference)
	assert.Equal(t, signpace.MailNone, got.Recipients[0].Mail)
	link, err := client.Envelopes.SigningLink(t.Context(), env.ID, got.Recipients[0].ID)
	require.NoError(t, err)
	assert.Equal(t, cmp.Or(env.Recipients[0].SigningURL, link.URL), link.URL)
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
