package bulk_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/signpacetest"
)

func TestTheWholeJob(t *testing.T) {
	onVendors(t, everyVendor(), func(t *testing.T, r *trackerRig) {
		sheet := sheetRows(6)
		r.send(sheet)
		r.sign(email(0), email(1))
		require.NoError(t, r.vendor.Decline(r.envelope(email(2)), email(2)))
		require.NoError(t, r.vendor.Expire(r.envelope(email(3)), email(3)))
		want := []bulk.State{bulk.StateCompleted, bulk.StateCompleted, bulk.StateDeclined, bulk.StateExpired, bulk.StateWaiting, bulk.StateWaiting}
		assert.Equal(t, want, r.statuses())
		assert.Contains(t, r.rows[2].Reason, "declined by "+email(2))
		assert.LessOrEqual(t, r.requestsBy(func() { assert.Equal(t, want, r.statuses()) }), 3)

		assert.Equal(t, []string{email(4), email(5)}, r.mailedBy(func() { assert.Equal(t, bulk.Reminders{Sent: 2}, r.remind()) }))
		assert.Empty(t, r.mailedBy(func() { assert.Equal(t, bulk.Reminders{TooSoon: 2}, r.remind()) }))

		assert.Equal(t, bulk.Downloads{Saved: 4}, r.download(true))
		assert.Equal(t, bulk.Downloads{Present: 4}, r.download(true))
		assert.Regexp(t, `^Signer-0_signer0@example\.com_[0-9a-f]{12}\.pdf$`, r.files()[0])

		if r.name != signpacetest.LetsSign {
			done := r.correct(email(4), "right@example.com")
			assert.False(t, done.OldLinkWorks)
			assert.Equal(t, want, r.statuses())
			assert.Equal(t, "right@example.com", r.rows[4].Emails())
		}

		assert.Equal(t, bulk.Cancellations{Cancelled: 1, Ended: 1}, r.cancel("7", email(0)))
		for range 2 {
			r.cancel()
			assert.Empty(t, r.failures())
		}
		assert.Empty(t, r.mailedBy(func() {
			r.remind()
			assert.Equal(t, bulk.Summary{Sent: 6, SentEarlier: 6}, r.send(sheet))
		}))
		time.Sleep(time.Minute)
		want[4], want[5] = bulk.StateCancelled, bulk.StateCancelled
		assert.Equal(t, want, r.statuses())
		assert.Zero(t, r.vendor.Stats().Refused)
	})
}

func TestReadsAreBatchedAndEndedEnvelopesAreNotReadAgain(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(21))
		r.sign(email(0))
		assert.Equal(t, 2, r.requestsBy(func() { r.statuses() }))
		assert.Equal(t, 1, r.requestsBy(func() { r.statuses() }))
	})
}

func TestARenewedLinkIsPendingAgain(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		require.NoError(t, r.vendor.Expire(r.envelope(email(0)), email(0)))
		assert.Equal(t, []bulk.State{bulk.StateExpired}, r.statuses())
		require.NoError(t, r.client().Envelopes.Remind(t.Context(), r.envelope(email(0))))
		assert.Equal(t, []bulk.State{bulk.StateWaiting}, r.statuses())
	})
}

func TestABounceIsPointedOutAndNotReminded(t *testing.T) {
	onVendors(t, only(signpacetest.Docusign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(2))
		require.NoError(t, r.vendor.Bounce(r.envelope(email(0)), email(0)))
		assert.Equal(t, []string{email(1)}, r.mailedBy(func() { r.remind() }))
		assert.Equal(t, bulk.ProblemBounced, r.rows[0].Problem)
	})
}

func TestOneRowFailsAloneButABadKeyOrAnOutageStopsTheRun(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(30))
		r.vendor.Inject(signpacetest.Fault{Match: r.envelope(email(3)), StatusCode: 500, Rate: 1})
		statuses := r.statuses()
		assert.Equal(t, 3, slices.Index(statuses, bulk.StateUnread))
		require.Len(t, r.failures(), 1)
		assert.True(t, r.rows[3].Retryable())

		for _, code := range []int{401, 402, 503} {
			r.vendor.Heal()
			r.vendor.Inject(signpacetest.Fault{StatusCode: code, Rate: 1})
			require.ErrorIs(t, r.read(t.Context()), bulk.ErrStopped, code)
			assert.Less(t, len(r.failures()), 16)
		}
	})
}

func TestAJournalThatIsNotTheJobsIsRefusedAndLeftAlone(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		config := bulk.TrackParams{Journal: r.job.Journal}
		_, err := bulk.Track(r.client(), config)
		require.ErrorContains(t, err, "does not exist")
		assert.NoFileExists(t, config.Journal)

		require.NoError(t, os.WriteFile(config.Journal, nil, 0o600))
		_, err = bulk.Track(r.client(), config)
		require.ErrorContains(t, err, "is empty")
		stored, err := os.ReadFile(config.Journal)
		require.NoError(t, err)
		assert.Empty(t, stored)

		r.send(sheetRows(1))
		other, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		_, err = bulk.Track(other, config)
		require.ErrorContains(t, err, "belongs to letssign")
	})
}

func TestAJournalThatCannotBeWrittenCanBeRead(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		r.sign(email(0))
		reader, err := journal.Open(r.job.Journal, true) // unlike a file mode, this keeps root out too
		require.NoError(t, err)
		job, err := bulk.Track(r.client(), bulk.TrackParams{Journal: r.job.Journal, MayBeReadOnly: true})
		require.NoError(t, err)
		require.NoError(t, job.Refresh(t.Context()))
		assert.Equal(t, bulk.StateCompleted, job.Rows[0].State)
		_, err = job.Remind(t.Context(), bulk.RemindParams{})
		require.ErrorContains(t, err, "can only be read")
		require.NoError(t, errors.Join(job.Close(), reader.Close()))
	})
}

func (r *trackerRig) useFixture(name string) {
	stored, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(r.job.Journal, stored, 0o600))
}

func TestJournalsOfVersion1(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1)) // the fake gives it the id that the fixture has
		r.useFixture("journal-v1.db")
		assert.ElementsMatch(t, []bulk.State{bulk.StateWaiting, bulk.StateInDoubt, bulk.StateFailed}, r.statuses())
		assert.Equal(t, []string{email(0)}, r.mailedBy(func() { r.remind(email(0)) }))

		r.sign(email(0))
		assert.Equal(t, bulk.Downloads{Saved: 1}, r.download(false))
		assert.Regexp(t, `^signer0@example\.com_`, r.files()[0])
		done := r.cancel()
		assert.Len(t, done.OutOfReach, 1)
		assert.Equal(t, 1, done.NotSent)

		// Bulk now adds the row's name and line, which must not rename its file.
		r.job.Send.Files[0] = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))
		assert.Equal(t, 1, r.send(sheetRows(1)).SentEarlier)
		assert.Equal(t, bulk.Downloads{Present: 1}, r.download(false))
	})
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.useFixture("journal-v1-ids.db")
		assert.ElementsMatch(t, []bulk.State{bulk.StateGone, bulk.StateGone, bulk.StateFailed, bulk.StateInDoubt, bulk.StateInDoubt}, r.statuses())
		done := r.cancel("a")
		require.Len(t, done.OutOfReach, 1)
		assert.Equal(t, "envelope_mdmlzocnboiwkucy", done.OutOfReach[0].EnvelopeID)
	})
}

func TestASentRowWithNoEnvelopeIDTakesNoRequest(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(nil)
		j, err := journal.Open(r.job.Journal, false)
		require.NoError(t, err)
		require.NoError(t, errors.Join(j.Put("key", journal.Record{Status: journal.Sent, Fingerprint: "row"}), j.Close()))
		assert.Equal(t, []bulk.State{bulk.StateUntracked}, r.statuses())
		assert.Zero(t, r.remind())
		assert.Len(t, r.cancel().OutOfReach, 1)
		assert.Zero(t, r.vendor.Stats().Requests)
	})
}

func TestAChoiceMustNameOneRow(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		sheet := sheetRows(3)
		sheet[0].ID, sheet[1].ID, sheet[2].ID = "3", "Ab", "c"
		sheet[2].Signers = sheet[1].Signers
		r.send(sheet)
		for choice, want := range map[string]string{"3": "ambiguous", email(1): "ambiguous", "nobody": "no row", "": "no row"} {
			assert.Zero(t, r.requestsBy(func() {
				_, err := r.tryCancel(bulk.CancelParams{Rows: []string{"c", choice}})
				require.ErrorContains(t, err, want)
			}))
		}
		_, err := with(r, func(j *bulk.Tracker) (bulk.Cancellations, error) { return j.Cancel(t.Context(), bulk.CancelParams{}) })
		require.ErrorContains(t, err, "set either Rows")
		assert.Equal(t, 2, r.cancel("id:3", " aB ", "line:3").Cancelled)
		assert.Equal(t, []bulk.State{bulk.StateCancelled, bulk.StateCancelled, bulk.StateWaiting}, r.statuses())
	})
}

func TestWhatTheVendorLacksIsRefusedWithNoRequest(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		assert.Zero(t, r.requestsBy(func() {
			_, err := r.tryCancel(bulk.CancelParams{Reason: "Sorry"})
			require.ErrorContains(t, err, "no known way to give a reason")
			require.ErrorIs(t, err, errors.ErrUnsupported)
			_, err = r.tryCorrect(bulk.CorrectParams{Row: "2", Email: "right@example.com"})
			require.ErrorContains(t, err, "correct it in the sheet")
		}))
	})
}

func TestAnInterruptedRunGoesOnAndRemindsEveryoneOnce(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(12))
		mailed := r.mailedBy(func() {
			ctx, stop := context.WithCancel(t.Context())
			r.onWrite = stop
			first, err := r.tryRemind(ctx)
			require.ErrorIs(t, err, bulk.ErrStopped)
			assert.Empty(t, r.failures(), "requests that had left were not given time to finish")
			assert.Equal(t, bulk.Reminders{Sent: 12 - first.Sent, TooSoon: first.Sent}, r.remind())
		})
		assert.Len(t, mailed, 12)
		assert.Len(t, slices.Compact(mailed), 12)
	})
}

func TestAReminderIsRecordedUnlessItSurelyFailed(t *testing.T) {
	onVendors(t, everyVendor(), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(3))
		r.vendor.Inject(r.writeFault(signpacetest.Fault{StatusCode: 400, Rate: 1})...)
		assert.Zero(t, r.remind("2"))
		assert.Len(t, r.failures(), 1)
		r.vendor.Heal()

		assert.Equal(t, []string{email(0), email(1), email(2)}, r.mailedBy(func() {
			r.vendor.Inject(r.writeFault(signpacetest.Fault{LoseReply: true, Rate: 1})...)
			r.remind("3")
			r.vendor.Heal()
			r.killedAtFirstWrite(func() { r.remind("4") })
			time.Sleep(day - time.Hour)
			assert.Equal(t, bulk.Reminders{Sent: 1, TooSoon: 2}, r.remind())
		}))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, []string{email(1), email(2)}, r.mailedBy(func() { r.remind() }))
	})
}

func pair() []bulk.Row {
	return []bulk.Row{{Line: 2, Signers: []bulk.Signer{{Email: email(0)}, {Email: email(1)}}}}
}

func TestSeveralSigners(t *testing.T) {
	onVendors(t, everyVendor(), func(t *testing.T, r *trackerRig) {
		r.job.Send.Signers, r.job.Send.Sequential = nil, true
		r.send(pair())
		assert.Equal(t, []string{email(0)}, r.mailedBy(func() { r.remind() }))
		r.sign(email(0))
		assert.Equal(t, []string{email(1)}, r.mailedBy(func() { r.remind() }))
		assert.Empty(t, r.mailedBy(func() { r.remind() }))

		r.job.Journal, r.job.Send.Sequential = r.job.Journal+"2", false
		r.send(pair())
		assert.Equal(t, []string{email(0), email(1)}, r.mailedBy(func() { r.remind() }))
		assert.Zero(t, r.requestsBy(func() { r.remind() }))
	})
}

func TestACancellationSurvivesFaults(t *testing.T) {
	onVendors(t, everyVendor(), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(3))
		r.killedAtFirstWrite(func() { r.cancel("2") })
		r.vendor.Inject(r.writeFault(signpacetest.Fault{LoseReply: true, Rate: 1})...)
		r.cancel("3")
		r.vendor.Heal()
		r.vendor.Inject(r.writeFault(signpacetest.Fault{LoseRequest: true, Rate: 1})...)
		assert.Zero(t, r.cancel("4").Cancelled)
		assert.Len(t, r.failures(), 1)
		r.vendor.Heal()

		r.cancel()
		assert.Empty(t, r.failures())
		time.Sleep(time.Minute)
		assert.Equal(t, slices.Repeat([]bulk.State{bulk.StateCancelled}, 3), r.statuses())
	})
}

func TestACancellationThatWithdrewOneOfTwoSignersIsFinished(t *testing.T) {
	onVendors(t, only(signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		r.send(pair())
		env, err := r.client().Envelopes.Get(t.Context(), r.envelope(email(0)))
		require.NoError(t, err)
		r.vendor.Inject(signpacetest.Fault{Match: env.Recipients[0].ID + "/withdraw", StatusCode: 503, Rate: 1})
		assert.Zero(t, r.cancel().Cancelled)
		r.vendor.Heal()
		assert.Equal(t, 1, r.cancel().Cancelled)
		require.Error(t, r.vendor.Sign(env.ID, email(0)))
	})
}

func TestASignatureDuringTheQuestionIsLeftAlone(t *testing.T) {
	onVendors(t, everyVendor(), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		done, err := r.tryCancel(bulk.CancelParams{Confirm: func([]*bulk.TrackedRow) error {
			r.sign(email(0))
			return nil
		}})
		require.NoError(t, err)
		assert.Equal(t, bulk.Cancellations{Ended: 1}, done)
	})
}

func TestMailCountsAsDroppedOnlyAfterAWhile(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		_, r.vendor = signpacetest.New(t, signpacetest.Config{Vendor: r.name, Mails: signpacetest.Allowance{Limit: 1}})
		r.send(sheetRows(1))
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // ends the run while it waits for the mail
		defer cancel()
		_, _ = bulk.Run(ctx, r.client(), r.job, func(yield func(bulk.Row, error) bool) { yield(sheetRows(2)[1], nil) })

		require.Equal(t, []bulk.State{bulk.StateWaiting, bulk.StateWaiting}, r.statuses())
		assert.Empty(t, r.rows[1].Problem)
		time.Sleep(time.Minute)
		require.NoError(t, r.read(t.Context()))
		assert.Equal(t, bulk.ProblemDropped, r.rows[1].Problem)
	})
}

func TestEachOperationOfATrackerReadsAfresh(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(2))
		job, err := bulk.Track(r.client(), bulk.TrackParams{Journal: r.job.Journal})
		require.NoError(t, err)
		require.NoError(t, job.Refresh(t.Context()))
		assert.Equal(t, bulk.StateWaiting, job.Rows[0].State)

		r.sign(email(0))
		assert.Equal(t, []string{email(1)}, r.mailedBy(func() {
			for range 2 { // the default interval holds the second reminder back
				_, err := job.Remind(t.Context(), bulk.RemindParams{})
				require.NoError(t, err)
			}
		}))
		assert.Equal(t, bulk.StateCompleted, job.Rows[0].State)
		require.NoError(t, job.Close())
	})
}
