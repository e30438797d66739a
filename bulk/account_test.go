package bulk_test

import (
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

// loseSend leaves the last row in doubt on any vendor, after its mail has gone out.
func (r *rig) loseSend(rows []bulk.Row, opts ...signpace.Option) {
	r.t.Helper()
	mails := len(r.vendor.Outbox())
	client, err := r.vendor.NewClient(append(opts, signpace.WithHTTPClient(&http.Client{Transport: cutOffAfterMail{r.vendor, mails}}))...)
	require.NoError(r.t, err)
	summary, err := bulk.Run(r.t.Context(), client, r.job, each(rows))
	require.NoError(r.t, err)
	require.Equal(r.t, 1, summary.Unknown)
	require.Len(r.t, r.vendor.Outbox(), mails+1)
}

// cutOffAfterMail loses every reply once the outbox has grown.
type cutOffAfterMail struct {
	vendor *signpacetest.Server
	mails  int
}

func (c cutOffAfterMail) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.vendor.Transport().RoundTrip(req)
	time.Sleep(2 * time.Second) // some vendors mail in the background
	if err == nil && len(c.vendor.Outbox()) > c.mails {
		_ = resp.Body.Close()
		return nil, io.ErrUnexpectedEOF
	}
	return resp, err
}

func (r *rig) runWithKey(key string, rows []bulk.Row) bulk.Summary {
	r.t.Helper()
	client, err := r.client().ForTenant(key)
	require.NoError(r.t, err)
	summary, err := bulk.Run(r.t.Context(), client, r.job, each(rows))
	require.NoError(r.t, err)
	return summary
}

func onEachVendor(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	for _, vendor := range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign} {
		t.Run(string(vendor), func(t *testing.T) { on(t, signpacetest.Config{Vendor: vendor}, test) })
	}
}

func TestAnotherAccountLeavesARowInDoubt(t *testing.T) {
	onEachVendor(t, func(t *testing.T, r *rig) {
		r.run(people(1))
		r.loseSend(people(2))
		other := r.vendor.AddAccount()
		var reason string
		r.job.OnResult = func(result bulk.Result, _ bulk.Summary) {
			if result.Status == bulk.StatusUnknown {
				reason = result.Reason
			}
		}
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 1, Unknown: 1}, r.runWithKey(other.Key(), people(3)))
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2, Unknown: 1}, r.runWithKey(other.Key(), people(3)), "its own envelope proves nothing")
		assert.Contains(t, reason, "another API key or account")
		assert.Len(t, other.Outbox(), 1)

		assert.Equal(t, bulk.Summary{Sent: 3, SentEarlier: 2}, r.run(people(3)))
	})
}

func TestARotatedKeySettlesARowInDoubtIfItCanReadASentOne(t *testing.T) {
	onEachVendor(t, func(t *testing.T, r *rig) {
		r.run(people(1))
		r.loseSend(people(2))
		key := r.vendor.ExpireKey()
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 1}, r.run(people(2)))
		r.mailedOnce(2)
		stored, err := os.ReadFile(r.job.Journal)
		require.NoError(t, err)
		assert.NotContains(t, string(stored), key)
	})
}

func TestWithNothingToReadOnlyANamedAccountOutlastsItsKey(t *testing.T) {
	for _, named := range []bool{false, true} {
		on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
			var opts []signpace.Option
			want := bulk.Summary{Unknown: 1}
			if named {
				opts, want = []signpace.Option{signpace.WithAccount("acme")}, bulk.Summary{Sent: 1}
			}
			r.loseSend(people(1), opts...)
			r.vendor.ExpireKey()
			client, err := r.vendor.NewClient(opts...)
			require.NoError(t, err)
			summary, err := bulk.Run(t.Context(), client, r.job, each(people(1)))
			require.NoError(t, err)
			assert.Equal(t, want, summary)
			r.mailedOnce(1)
		})
	}
}

// The stored journal names no account, and the mock's account does not have the envelope that it sent.
func TestAnotherAccountLeavesARowOfAnEarlierReleaseInDoubt(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		resumeFormat1Job(t, r)
		assert.Equal(t, bulk.Summary{Sent: 1, SentEarlier: 1, Unknown: 1}, r.run(people(2)))
		assert.Contains(t, r.results(people(2))[1].Reason, "another API key or account")
		assert.Empty(t, r.vendor.Outbox())
	})
}

// Journals store this digest, so it must never change.
func TestTheAccountDigestIsStable(t *testing.T) {
	client, err := signpace.New(letssign.New(), "key", signpace.WithBaseURL("https://api.invalid:8443/v2"))
	require.NoError(t, err)
	assert.Equal(t, "192fc75b6e9210d2", client.AccountDigest("spring"))
}
