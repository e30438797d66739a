package signpace_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// startSend returns once the send is blocked or has ended.
func startSend(t *testing.T, client *signpace.Client, email string) <-chan error {
	t.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := client.Envelopes.Send(t.Context(), offer(email))
		ended <- err
	}()
	synctest.Wait()
	return ended
}

func TestShutdownRefusesNewSendsAndLetsReadsGoOn(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		env := send(t, client, offer(signer))
		earlier := must(client.ForTenant(vendor.AddAccount().Key()))
		require.NoError(t, client.Shutdown(t.Context()))
		requests := vendor.Stats().Requests
		for _, c := range []*signpace.Client{client, earlier, must(client.ForTenant(vendor.AddAccount().Key()))} {
			err := <-startSend(t, c, signer)
			require.ErrorIs(t, err, signpace.ErrShuttingDown)
			require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
			_, err = c.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: "1", Recipients: []signpace.TemplateRecipient{{Slot: "a", Email: signer}}})
			require.ErrorIs(t, err, signpace.ErrShuttingDown)
		}
		assert.Equal(t, requests, vendor.Stats().Requests)
		assert.Equal(t, env.ID, get(t, client, env.ID).ID)
	})
}

func TestShutdownFailsQueuedSendsAtOnce(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name}, signpace.WithCeiling(1, 30*sec))
		send(t, client, offer(signer))
		start, envelopes := time.Now(), vendor.Stats().Envelopes
		queued := []<-chan error{startSend(t, client, personNumber(1)), startSend(t, client, personNumber(2))}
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
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		vendor.Expect(t, signpacetest.Fault{Match: "POST ", Delay: 10 * sec})
		start := time.Now()
		ended := startSend(t, must(client.ForTenant(vendor.AddAccount().Key())), signer)

		ctx, cancel := context.WithTimeout(t.Context(), 3*sec)
		defer cancel()
		require.ErrorIs(t, client.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(t, 3*sec, time.Since(start))

		require.NoError(t, client.Shutdown(t.Context()))
		assert.GreaterOrEqual(t, time.Since(start), 10*sec)
		assert.Equal(t, []string{signer}, mailed(vendor))
		require.NoError(t, <-ended)
	})
}

func TestShutdownLetsASendRecoverFromALostReply(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		vendor.Expect(t, signpacetest.Fault{Match: "POST ", LoseReply: true})
		ended := startSend(t, client, signer)
		require.NoError(t, client.Shutdown(t.Context()))
		require.NoError(t, <-ended)
		assert.Equal(t, []string{signer}, mailed(vendor))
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
