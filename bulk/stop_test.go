package bulk_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

func TestTheClientsShutdownStopsTheJob(t *testing.T) {
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		client, job := r.client(), r.job
		job.Workers = 1
		job.OnResult = func(bulk.Result, bulk.Summary) { assert.NoError(t, client.Shutdown(t.Context())) }
		summary, err := bulk.Run(t.Context(), client, job, each(people(4)))
		require.ErrorIs(t, err, signpace.ErrShuttingDown)
		assert.Equal(t, bulk.Summary{Sent: 1, Pending: 3}, summary)

		assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 1}, r.run(people(4)))
		r.mailedOnce(4)
	})
}

func TestARowWhoseKeyIsInProgressIsSettledByTheNextRun(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.vendor.Expect(t, signpacetest.Fault{Match: "POST ", LoseReply: true, CommitAfter: time.Hour})
		require.Equal(t, bulk.Summary{Unknown: 1}, r.run(people(1)))
		result := r.results(people(1))[0]
		assert.Contains(t, result.Reason, "409")
		assert.True(t, result.Due)

		time.Sleep(time.Hour)
		assert.Equal(t, bulk.Summary{Sent: 1}, r.run(people(1)))
		r.mailedOnce(1)
	})
}
