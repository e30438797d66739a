package bulk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

func withQuota(envelopes int) signpacetest.Config {
	return signpacetest.Config{Vendor: signpacetest.DropboxSign, Envelopes: signpacetest.Allowance{Limit: envelopes}}
}

func TestAJobStopsAtTheQuotaThatTheVendorReports(t *testing.T) {
	on(t, withQuota(30), func(t *testing.T, r *rig) {
		r.run(people(2))
		for i, result := range r.results(people(40)) {
			assert.Equal(t, i >= 30, result.OverQuota, i)
		}
		summary, err := r.try(t.Context(), people(40))
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		require.ErrorContains(t, err, "ExceedQuota")
		assert.NotContains(t, err.Error(), "payment_required", "no send past the quota may reach the vendor")
		assert.Equal(t, bulk.Summary{Sent: 30, SentEarlier: 2, Pending: 10}, summary)
		r.mailedOnce(30)

		before := r.vendor.Stats().Requests
		_, err = r.try(t.Context(), people(40))
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		assert.Equal(t, before+1, r.vendor.Stats().Requests)

		r.job.ExceedQuota = true
		_, err = r.try(t.Context(), people(40))
		require.ErrorContains(t, err, "payment_required", "the vendor now decides")
	})
}

func TestARowThatFailsUsesNoQuota(t *testing.T) {
	on(t, withQuota(2), func(t *testing.T, r *rig) {
		r.job.Workers = 1
		r.vendor.Expect(t, signpacetest.Fault{Match: "POST ", StatusCode: 400})
		assert.Equal(t, bulk.Summary{Sent: 2, Failed: 1}, r.run(people(3)))
	})
}

func TestAQuotaThatCannotBeReadStopsTheJob(t *testing.T) {
	on(t, withQuota(5), func(t *testing.T, r *rig) {
		r.vendor.Inject(signpacetest.Fault{Match: "/account", StatusCode: 403, Rate: 1})
		summary, err := r.try(t.Context(), people(3))
		require.ErrorContains(t, err, "reading the account's quota")
		assert.Equal(t, bulk.Summary{Pending: 3}, summary)
		r.job.ExceedQuota = true
		assert.Equal(t, bulk.Summary{Sent: 3}, r.run(people(3)))
	})
}

func TestTestModeHasNoQuota(t *testing.T) {
	on(t, withQuota(1), func(t *testing.T, r *rig) {
		assert.Equal(t, bulk.Summary{Sent: 3}, r.runWith(dropboxsign.New(dropboxsign.WithTestMode()), people(3)))
	})
}

func TestDocusignsSendLimitStopsTheJob(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Docusign}, func(t *testing.T, r *rig) {
		r.vendor.Inject(signpacetest.Fault{Match: "PUT ", StatusCode: 400, Code: "ENVELOPE_SEND_LIMIT_EXCEEDED", Rate: 1})
		summary, err := r.try(t.Context(), people(40))
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		assert.Equal(t, bulk.Summary{Pending: 40}, summary)
	})
}
