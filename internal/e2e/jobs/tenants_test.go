package jobs_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

func addTenant(t *testing.T, client *signpace.Client, vendor *signpacetest.Server) (*signpace.Client, *signpacetest.Account) {
	t.Helper()
	account := vendor.AddAccount()
	tenant, err := client.ForTenant(account.Key())
	require.NoError(t, err)
	return tenant, account
}

func TestTenantsShareALimitByAddress(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Latency: latency})
		took := testkit.Drive(500, 500, func(int) {
			tenant, account := addTenant(t, client, vendor)
			testkit.Drive(3, 3, func(n int) { testkit.Send(t, tenant, testkit.Offer(testkit.PersonNumber(n))) })
			assert.Len(t, account.Outbox(), 3)
		})
		t.Logf("1,500 sends in %s: %+v", took, vendor.Stats())
		assert.Zero(t, vendor.Stats().Refused)
		assert.Less(t, took, 270*time.Second, "4,500 requests at 1,000 a minute")
	})
}

func TestOneTenantsBatchDoesNotHoldUpAnother(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Limit: 100, Latency: latency})
		busy, busyAccount := addTenant(t, client, vendor)
		var batch sync.WaitGroup
		batch.Go(func() {
			testkit.Drive(500, 500, func(n int) { testkit.Send(t, busy, testkit.Offer(testkit.PersonNumber(n))) })
		})
		for range 12 {
			time.Sleep(29 * time.Second)
			other, _ := addTenant(t, client, vendor)
			start, before := time.Now(), len(busyAccount.Outbox())
			refill := start.Truncate(time.Minute).Add(time.Minute)
			mailedByRefill := make(chan int, 1)
			timer := time.AfterFunc(time.Until(refill), func() { mailedByRefill <- len(busyAccount.Outbox()) })
			testkit.Send(t, other, testkit.Offer(testkit.Signer))
			after := len(busyAccount.Outbox())
			crossedRefill := !timer.Stop()
			// A refill releases many waiting requests at once. If this send ends in that burst, the
			// batch's sends in the burst ran beside it and did not delay it, so count up to the refill.
			if crossedRefill && time.Since(refill) < 2*time.Second {
				after = <-mailedByRefill
			}
			assert.LessOrEqual(t, after-before, 5, "of the hundreds that were waiting")
			assert.Less(t, time.Since(start), 40*time.Second)
		}
		batch.Wait()
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestTenantsHaveABudgetEachWhereTheLimitIsByKey(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Latency: latency})
		took := testkit.Drive(20, 20, func(int) {
			tenant, _ := addTenant(t, client, vendor)
			testkit.Drive(4, 40, func(n int) { testkit.Send(t, tenant, testkit.Offer(testkit.PersonNumber(n))) })
		})
		assert.Less(t, took, 5*time.Second)
		assert.Zero(t, vendor.Stats().Refused)
	})
}
