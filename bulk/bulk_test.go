package bulk_test

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

func person(n int) bulk.Row {
	return bulk.Row{Line: n + 1, Signers: []bulk.Signer{{Email: fmt.Sprintf("signer%d@example.com", n), Name: "Signer"}}}
}

func people(count int) (rows []bulk.Row) {
	for n := range count {
		rows = append(rows, person(n))
	}
	return rows
}

func each(rows []bulk.Row) iter.Seq2[bulk.Row, error] {
	return func(yield func(bulk.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// rig is a job and a vendor. Each run has a new client, as a new process would.
type rig struct {
	t      *testing.T
	vendor *signpacetest.Server
	job    bulk.Job
	// sentFixture makes the account the one that sent a stored journal, whose envelopes the mock does not have.
	sentFixture bool
}

func newRig(t *testing.T, cfg signpacetest.Config) *rig {
	t.Helper()
	_, vendor := signpacetest.New(t, cfg)
	return &rig{t: t, vendor: vendor, job: bulk.Job{Journal: filepath.Join(t.TempDir(), "run.db"), Send: signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}}}}
}

func onBothVendors(t *testing.T, cfg signpacetest.Config, test func(*testing.T, *rig)) {
	t.Helper()
	for _, cfg.Vendor = range []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso} {
		t.Run(string(cfg.Vendor), func(t *testing.T) { on(t, cfg, test) })
	}
}

func on(t *testing.T, cfg signpacetest.Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, cfg)) })
}

func (r *rig) client() *signpace.Client {
	provider := r.vendor.Provider()
	if r.sentFixture {
		provider = hasEveryEnvelope{onlySending(provider), provider.(signpace.EnvelopeGetter)}
	}
	return r.clientOf(provider)
}

func (r *rig) clientOf(provider signpace.Provider) *signpace.Client {
	client, err := signpace.New(provider, r.vendor.Key(),
		signpace.WithBaseURL(r.vendor.BaseURL()), signpace.WithHTTPClient(&http.Client{Transport: r.vendor.Transport()}))
	require.NoError(r.t, err)
	return client
}

func (r *rig) try(ctx context.Context, rows []bulk.Row) (bulk.Summary, error) {
	return bulk.Run(ctx, r.client(), r.job, each(rows))
}

func (r *rig) run(rows []bulk.Row) bulk.Summary {
	r.t.Helper()
	summary, err := r.try(r.t.Context(), rows)
	require.NoError(r.t, err)
	return summary
}

func (r *rig) results(rows []bulk.Row) (results []bulk.Result) {
	for result, err := range bulk.Results(r.t.Context(), r.client(), r.job, each(rows)) {
		require.NoError(r.t, err)
		results = append(results, result)
	}
	return results
}

func (r *rig) mailedOnce(count int) {
	r.t.Helper()
	seen := map[string]bool{}
	for _, mail := range r.vendor.Outbox() {
		assert.False(r.t, seen[mail.To], "%s was mailed twice", mail.To)
		seen[mail.To] = true
	}
	assert.Len(r.t, seen, count)
}

// leaveUnknown runs rows against a vendor that does the work and never answers.
func (r *rig) leaveUnknown(rows []bulk.Row) {
	r.t.Helper()
	r.vendor.Inject(signpacetest.Fault{Match: "POST /v1", LoseReply: true, Rate: 1}, signpacetest.Fault{Match: "/distribute", LoseReply: true, Rate: 1})
	failReads := time.AfterFunc(time.Second, func() { r.vendor.Inject(signpacetest.Fault{Match: "GET ", StatusCode: 503, Rate: 1}) })
	require.Equal(r.t, bulk.Summary{Unknown: len(rows)}, r.run(rows))
	failReads.Stop()
	r.vendor.Heal()
}

func TestARerunSendsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		assert.Equal(t, bulk.StatusPending, r.results(people(1))[0].Status)
		assert.NoFileExists(t, r.job.Journal)
		assert.Equal(t, bulk.Summary{Sent: 150}, r.run(people(150)))

		rows := people(160)
		rows[3].Signers[0].Name = "Edited"
		rows[4].Signers[0].Email = " SIGNER4@example.com "
		slices.Reverse(rows)
		assert.Equal(t, bulk.Summary{Sent: 160, SentEarlier: 150, Edited: 1}, r.run(rows))

		before := r.vendor.Stats().Requests
		assert.Equal(t, bulk.Summary{Sent: 160, SentEarlier: 160}, r.run(people(160)))
		assert.Equal(t, before, r.vendor.Stats().Requests)
		r.mailedOnce(160)
	})
}

func TestANewJournalIsANewJobUnlessItIsNamed(t *testing.T) {
	for name, mails := range map[string]int{"": 4, "spring": 2} {
		onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
			r.job.Name = name
			r.run(people(2))
			require.NoError(t, os.Remove(r.job.Journal))
			assert.Equal(t, bulk.Summary{Sent: 2}, r.run(people(2)))
			assert.Len(t, r.vendor.Outbox(), mails)
		})
	}
}

func TestAKeyThatTheVendorKnowsWithOtherContentIsNotAFailure(t *testing.T) {
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.job.Name = "spring"
		r.run(people(1))
		require.NoError(t, os.Remove(r.job.Journal))
		edited := people(1)
		edited[0].Signers[0].Name = "Edited"
		assert.Equal(t, bulk.Summary{Unknown: 1}, r.run(edited))
		r.job.ResendUnknown = true
		assert.Equal(t, bulk.Summary{Sent: 1}, r.run(edited))
	})
}

func TestOneBadRowFailsAlone(t *testing.T) {
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		rows := append(people(4), person(0), bulk.Row{}, bulk.Row{Signers: []bulk.Signer{{Email: "nobody"}}})
		r.vendor.Inject(signpacetest.Fault{Match: "POST ", StatusCode: 400})
		assert.Equal(t, bulk.Summary{Sent: 3, Failed: 4}, r.run(rows))
		results := r.results(rows)
		assert.Equal(t, "a duplicate: line 1 has the same address", results[4].Reason)
		assert.Equal(t, `"nobody" is not an address such as name@example.com`, results[6].Reason)
		assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 3, Failed: 3}, r.run(rows), "the one that the vendor refused is tried again")
	})
}

func TestWhatStopsAJob(t *testing.T) {
	for name, fault := range map[string]signpacetest.Fault{"bad key": {StatusCode: 401}, "bad URL": {StatusCode: 404}, "outage": {StatusCode: 429}} {
		on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
			fault.Rate = 1
			r.vendor.Inject(fault)
			summary, err := r.try(t.Context(), people(500))
			require.Error(t, err, name)
			assert.Equal(t, bulk.Summary{Pending: 500}, summary, name)
			assert.Less(t, r.vendor.Stats().Requests, 200, name)
		})
	}
}

func TestASpentQuotaStopsTheJobOrIsWaitedFor(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso, Envelopes: signpacetest.Allowance{Limit: 20, Window: 24 * time.Hour}}, func(t *testing.T, r *rig) {
		summary, err := r.try(t.Context(), people(70))
		var e *signpace.Error
		require.ErrorAs(t, err, &e)
		require.ErrorIs(t, err, signpace.ErrQuotaExceeded)
		assert.WithinDuration(t, time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC), e.RetryAt, time.Second)
		assert.Equal(t, bulk.Summary{Sent: 20, Pending: 50}, summary)

		r.job.WaitForQuota = true
		assert.Equal(t, bulk.Summary{Sent: 70, SentEarlier: 20}, r.run(people(70)))
		r.mailedOnce(70)
	})
}

func TestAStopLetsCallsInFlightFinish(t *testing.T) {
	onBothVendors(t, signpacetest.Config{Limit: 30, Latency: time.Second}, func(t *testing.T, r *rig) {
		ctx, stop := context.WithTimeout(t.Context(), 6*time.Second)
		defer stop()
		summary, err := r.try(ctx, people(100))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Positive(t, summary.Sent)
		assert.Equal(t, bulk.Summary{Sent: len(r.vendor.Outbox()), Pending: 100 - summary.Sent}, summary)
	})
}

func TestARowInDoubtIsSettledByTheNextRun(t *testing.T) {
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.leaveUnknown(people(3))

		r.vendor.Inject(signpacetest.Fault{StatusCode: 400, Times: 3})
		assert.Equal(t, bulk.Summary{Unknown: 3}, r.run(people(3)), "a refusal now says nothing of then")
		edited := people(3)
		edited[0].Signers[0].Name = "Edited"
		assert.Equal(t, bulk.Summary{Sent: 2, Unknown: 1, Edited: 1}, r.run(edited))
		assert.Equal(t, bulk.Summary{Sent: 3, SentEarlier: 2}, r.run(people(3)))
		r.mailedOnce(3)
	})
}

func TestARowThatCannotBeSettledWaitsForTheUser(t *testing.T) {
	for _, template := range []bool{false, true} {
		on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
			if template {
				r.job.Send, r.job.Template.TemplateID = signpace.SendParams{}, r.vendor.AddTemplate(signpacetest.Template{})
			}
			if r.leaveUnknown(people(1)); !template {
				time.Sleep(25 * time.Hour)
			}
			assert.Equal(t, bulk.Summary{Unknown: 1}, r.run(people(1)))
			r.mailedOnce(1)

			r.job.ResendUnknown = true
			assert.True(t, r.results(people(1))[0].Risky)
			assert.Equal(t, bulk.Summary{Sent: 1}, r.run(people(1)))
			assert.Len(t, r.vendor.Outbox(), 2)
		})
	}
}

func TestARowThatWasSentUnderAnotherIDIsPointedOut(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		rows := people(2)
		rows[0].ID, rows[1].ID = "001", "002"
		r.run(rows[:1])
		again := rows[0]
		again.ID = "003"
		results := r.results([]bulk.Row{again, rows[1], rows[0]})
		assert.Equal(t, []bool{true, false}, []bool{results[0].Risky, results[1].Risky})
	})
}

func TestDroppedMailIsReported(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso, Mails: signpacetest.Allowance{Limit: 38, Window: time.Hour}}, func(t *testing.T, r *rig) {
		var dropped []bulk.Result
		r.job.OnResult = func(result bulk.Result, _ bulk.Summary) {
			if result.MailDropped {
				dropped = append(dropped, result)
			}
		}
		assert.Equal(t, bulk.Summary{Sent: 40, MailDropped: 2}, r.run(people(40)))
		assert.Equal(t, 40*4+8+2+1, r.vendor.Stats().Requests, "each worker reads its first draft; the check reads 20 at a time, and the last two again")

		time.Sleep(time.Hour)
		require.NoError(t, r.client().Envelopes.Remind(t.Context(), dropped[0].EnvelopeID))
		time.Sleep(time.Second)
		assert.Equal(t, bulk.Summary{Sent: 40, SentEarlier: 40, MailDropped: 1}, r.run(people(40)))
	})
}

func TestATemplatesSlotsAreFilledInOrder(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		r.job.Send = signpace.SendParams{}
		r.job.Template.TemplateID = r.vendor.AddTemplate(signpacetest.Template{Slots: []string{"Employee", "Manager"}, Labels: []string{"Salary"}})
		rows := people(2)
		rows[0].Signers, rows[0].Values = append(rows[0].Signers, bulk.Signer{Email: "manager@example.com"}), map[string]string{"Salary": "1234,50"}
		assert.Equal(t, bulk.Summary{Sent: 1, Failed: 1}, r.run(rows))
		results := r.results(rows)
		assert.Contains(t, results[1].Reason, `the row fills ["Employee"]`)
		env, err := r.client().Envelopes.Get(t.Context(), results[0].EnvelopeID)
		require.NoError(t, err)
		assert.Contains(t, string(env.Raw), "1234,50")
	})
}
