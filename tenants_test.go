package signpace_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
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
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Latency: latency})
		took := drive(500, 500, func(int) {
			tenant, account := addTenant(t, client, vendor)
			drive(3, 3, func(n int) { send(t, tenant, offer(personNumber(n))) })
			assert.Len(t, account.Outbox(), 3)
		})
		t.Logf("1,500 sends in %s: %+v", took, vendor.Stats())
		assert.Zero(t, vendor.Stats().Refused)
		assert.Less(t, took, 270*sec, "4,500 requests at 1,000 a minute")
	})
}

func TestOneTenantsBatchDoesNotHoldUpAnother(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso, Limit: 100, Latency: latency})
		busy, busyAccount := addTenant(t, client, vendor)
		var batch sync.WaitGroup
		batch.Go(func() { drive(500, 500, func(n int) { send(t, busy, offer(personNumber(n))) }) })
		for range 12 {
			time.Sleep(29 * sec)
			other, _ := addTenant(t, client, vendor)
			start, before := time.Now(), len(busyAccount.Outbox())
			send(t, other, offer(signer))
			// Just after a refill nobody waits for a turn, so many sends run side by side.
			if time.Now().Second() > 1 {
				assert.LessOrEqual(t, len(busyAccount.Outbox())-before, 5, "of the hundreds that were waiting")
			}
			assert.Less(t, time.Since(start), 40*sec)
		}
		batch.Wait()
		assert.Zero(t, vendor.Stats().Refused)
	})
}

func TestTenantsHaveABudgetEachWhereTheLimitIsByKey(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Latency: latency})
		took := drive(20, 20, func(int) {
			tenant, _ := addTenant(t, client, vendor)
			drive(4, 40, func(n int) { send(t, tenant, offer(personNumber(n))) })
		})
		assert.Less(t, took, 5*sec)
		assert.Zero(t, vendor.Stats().Refused)
	})
}
