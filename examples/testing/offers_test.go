// Package offers shows how to test an integration against the mock.
package offers

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// sendOffer is the code under test.
func sendOffer(ctx context.Context, client *signpace.Client, email string) error {
	_, err := client.Envelopes.Send(ctx, signpace.SendParams{
		Files:   []signpace.File{signpacetest.PDF("Offer")},
		Signers: []signpace.Signer{{Email: email}},
	})
	return err
}

func TestALostReplyMailsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		vendor.Inject(signpacetest.Fault{Match: "/distribute", LoseReply: true})

		require.NoError(t, sendOffer(t.Context(), client, "signer@example.com"))
		assert.Len(t, vendor.Outbox(), 1)
	})
}

func TestTenMinutesOfWorkInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{})
		start := time.Now()
		for i := range 630 {
			require.NoError(t, sendOffer(t.Context(), client, fmt.Sprintf("signer%d@example.com", i)))
		}
		assert.Zero(t, vendor.Stats().Refused)
		assert.Equal(t, 10*time.Minute, time.Since(start))
	})
}
