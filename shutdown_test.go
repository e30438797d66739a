package signpace_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

// startSend returns once the send is blocked or has ended.
func startSend(t *testing.T, client *signpace.Client, email string) <-chan error {
	t.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := client.Envelopes.Send(t.Context(), testkit.Offer(email))
		ended <- err
	}()
	synctest.Wait()
	return ended
}

func TestShutdownRefusesNewSendsAndLetsReadsGoOn(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		env := testkit.Send(t, client, testkit.Offer(testkit.Signer))
		earlier := must(client.ForTenant(vendor.AddAccount().Key()))
		require.NoError(t, client.Shutdown(t.Context()))
		requests := vendor.Stats().Requests
		for _, c := range []*signpace.Client{client, earlier, must(client.ForTenant(vendor.AddAccount().Key()))} {
			err := <-startSend(t, c, testkit.Signer)
			require.ErrorIs(t, err, signpace.ErrShuttingDown)
			require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
			_, err = c.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: "1", Recipients: []signpace.TemplateRecipient{{Slot: "a", Email: testkit.Signer}}})
			require.ErrorIs(t, err, signpace.ErrShuttingDown)
		}
		assert.Equal(t, requests, vendor.Stats().Requests)
		assert.Equal(t, env.ID, testkit.Get(t, client, env.ID).ID)
	})
}

func TestShutdownFailsQueuedSendsAtOnce(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name}, signpace.WithCeiling(1, 30*time.Second))
		testkit.Send(t, client, testkit.Offer(testkit.Signer))
		start, envelopes := time.Now(), vendor.Stats().Envelopes
		queued := []<-chan error{startSend(t, client, testkit.PersonNumber(1)), startSend(t, client, testkit.PersonNumber(2))}
		require.NoError(t, client.Shutdown(t.Context()))
		for _, ended := range queued {
			err := <-ended
			require.ErrorIs(t, err, signpace.ErrShuttingDown)
			require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
		}
		assert.Zero(t, time.Since(start))
		assert.Equal(t, envelopes, vendor.Stats().Envelopes)
	})
}

func TestShutdownWaitsForATenantsSendThatHasBegun(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		vendor.Expect(t, signpacetest.Fault{Match: "POST ", Delay: 10 * time.Second})
		start := time.Now()
		ended := startSend(t, must(client.ForTenant(vendor.AddAccount().Key())), testkit.Signer)

		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		require.ErrorIs(t, client.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(t, 3*time.Second, time.Since(start))

		require.NoError(t, client.Shutdown(t.Context()))
		assert.GreaterOrEqual(t, time.Since(start), 10*time.Second)
		assert.Equal(t, []string{testkit.Signer}, testkit.Mailed(vendor))
		require.NoError(t, <-ended)
	})
}

func TestShutdownLetsASendRecoverFromALostReply(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		vendor.Expect(t, signpacetest.Fault{Match: "POST ", LoseReply: true})
		ended := startSend(t, client, testkit.Signer)
		require.NoError(t, client.Shutdown(t.Context()))
		require.NoError(t, <-ended)
		assert.Equal(t, []string{testkit.Signer}, testkit.Mailed(vendor))
	})
}

func TestShutdownOfAnIdleClientNeedsNoTime(t *testing.T) {
	client, _ := signpacetest.New(t, signpacetest.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 { // a select would choose at random
		require.NoError(t, client.Shutdown(ctx))
	}
}
