package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testserver"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

func TestEightProcessesShare500CallsASecond(t *testing.T) {
	const processes, limit = 8, 500
	stores := map[string]func(*testing.T) string{
		"PostgreSQL": func(t *testing.T) string { return testserver.PostgreSQL(t).URL },
		"PgBouncer":  func(t *testing.T) string { return testserver.PgBouncer(t, testserver.PostgreSQL(t)).URL },
		"Redis":      func(t *testing.T) string { return testserver.Redis(t).URL },
	}
	for name, startStore := range stores {
		t.Run(name, func(t *testing.T) {
			url := startStore(t)
			client, vendor := signpacetest.New(t, signpacetest.Config{Loopback: true, Limit: limit, Window: time.Second, Latency: 50 * time.Millisecond})
			envelope := testkit.Send(t, client, testkit.Offer(testkit.Signer))
			time.Sleep(time.Second) // so that the job starts with a whole window

			seconds := testkit.Sized(4, 20)
			calls := seconds * limit
			fleet := startTogether(t, processes, job{
				StoreURL: url, BaseURL: vendor.BaseURL(), APIKey: vendor.Key(), Reads: calls / processes, EnvelopeID: envelope.ID,
			})
			start := time.Now()
			for _, p := range fleet {
				assert.Zero(t, p.wait(t).Outages)
			}
			took := time.Since(start).Seconds()
			t.Logf("%d calls in %.1f s, %.3f times the budget's time; %d refused", calls, took, took/float64(seconds), vendor.Stats().Refused)
			assert.Equal(t, signpacetest.Stats{Requests: 1 + calls, Envelopes: 1}, vendor.Stats())
		})
	}
}

// read has 16 workers, so that eight processes could make five times the calls that the limit allows.
func read(t *testing.T, j job, options []signpace.Option) {
	t.Helper()
	client, err := signpace.New(letssign.New(), j.APIKey, options...)
	require.NoError(t, err)
	testkit.Drive(16, j.Reads, func(int) {
		_, err := client.Envelopes.Get(t.Context(), j.EnvelopeID)
		assert.NoError(t, err)
	})
}
