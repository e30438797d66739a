package bulk_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

// decline declines the envelope that the signer was mailed last, and returns its id.
func (r *trackerRig) decline(signer string) (envelopeID string) {
	r.t.Helper()
	for _, mail := range r.vendor.Outbox() {
		if mail.To == signer {
			envelopeID = mail.EnvelopeID
		}
	}
	require.NoError(r.t, r.vendor.Decline(envelopeID, signer))
	return envelopeID
}

func TestARowThatEndedUnsignedIsSentAgainOnce(t *testing.T) {
	onVendors(t, append(threeVendors(), signpacetest.LetsSign), func(t *testing.T, r *trackerRig) {
		sheet := sheetRows(4)
		for i := range sheet {
			sheet[i].ID = string(rune('a' + i))
		}
		r.send(sheet)
		require.NoError(t, r.vendor.Decline(r.envelope(email(0)), email(0)))
		r.cancel("b")
		require.NoError(t, r.vendor.Expire(r.envelope(email(2)), email(2)))
		time.Sleep(time.Hour)

		r.job.Resend = []string{"a", "d"}
		_, err := bulk.Run(t.Context(), r.client(), r.job, each(sheet))
		require.ErrorIs(t, err, bulk.ErrStillOpen)

		r.job.Resend = []string{"a", "b", "c"}
		sheet[1].Signers = []bulk.Signer{{Email: right, Name: "Someone else"}}
		assert.Equal(t, []string{right, email(0), email(2)}, r.mailedBy(func() {
			r.killedAtFirstWrite(func() { assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 1}, r.send(sheet)) })
			time.Sleep(time.Hour)
			r.send(sheet)
			assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 4}, r.send(sheet))
			r.job.Resend = nil
			assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 4}, r.send(sheet))
		}))
		assert.Equal(t, slices.Repeat([]bulk.State{bulk.StateWaiting}, 4), r.statuses())
	})
}

func TestARowIsNotSentAgainToAnAddressThatWasCorrected(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		sheet := sheetRows(1)
		r.send(sheet)
		r.correct("2", right)
		r.cancel("2")
		r.job.Resend = []string{"2"}
		assert.Equal(t, []string{right}, r.mailedBy(func() {
			assert.Equal(t, bulk.Summary{Failed: 1}, r.send(sheet))
			assert.Equal(t, bulk.Summary{Sent: 1}, r.send(withFirst(sheet, right)))
			r.send(sheet)
		}))
	})
}

func TestAnExpiredEnvelopeWithAWorkingLinkIsCancelledFirst(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		sheet := managed(1, manager)
		r.send(sheet)
		require.NoError(t, r.vendor.Expire(r.envelope(manager), manager))
		r.job.Resend = []string{"2"}
		_, err := bulk.Run(t.Context(), r.client(), r.job, each(sheet))
		require.ErrorIs(t, err, bulk.ErrStillOpen)
		assert.Equal(t, 1, r.cancel("2").Cancelled)
		assert.Equal(t, bulk.Summary{Sent: 1}, r.send(sheet))
	})
}

func TestARepeatedResendDoesNotMailSomeoneWhoHasDeclinedAgain(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		sheet := sheetRows(1)
		mailed := func() []string { return r.mailedBy(func() { r.send(sheet) }) }
		r.send(sheet)
		r.decline(email(0))
		r.job.Resend = []string{email(0)}
		assert.Equal(t, []string{email(0)}, mailed())

		second := r.decline(email(0))
		assert.Empty(t, mailed())
		r.job.Resend = []string{"2"}
		assert.Empty(t, mailed(), "by another of the row's names")
		for result, err := range bulk.Results(t.Context(), r.client(), r.job, each(sheet)) {
			require.NoError(t, err)
			assert.Contains(t, result.Warning, "envelope:"+second)
		}

		r.job.Resend = []string{email(0), "envelope:" + second}
		assert.Equal(t, []string{email(0)}, mailed())
		r.decline(email(0))
		assert.Empty(t, mailed())
	})
}

func TestARepeatedResendMeansTheSameRowAfterTheSheetIsSorted(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		sheet := sheetRows(2)
		r.send(sheet)
		r.decline(email(0))
		r.decline(email(1))
		sheet[0].Line, sheet[1].Line = sheet[1].Line, sheet[0].Line
		r.job.Resend = []string{"2"}
		assert.Equal(t, []string{email(0)}, r.mailedBy(func() {
			r.send(sheet)
			r.send(sheet)
		}))
	})
}

func TestARowWithNoIDStaysOneRowWhenItIsSentAgainToOthers(t *testing.T) {
	for name, change := range map[string]struct {
		place   int
		address string
	}{"a mended address": {0, right}, "another manager": {1, successor}} {
		t.Run(name, func(t *testing.T) {
			onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
				r.inTurn()
				r.send(managed(2, manager))
				r.decline(email(0))
				sheet := managed(2, manager)
				sheet[0].Signers[change.place].Email = change.address
				r.job.Resend = []string{email(0)}
				assert.Equal(t, []string{sheet[0].Signers[0].Email}, r.mailedBy(func() {
					r.killedAtFirstWrite(func() { r.send(sheet) })
					time.Sleep(time.Hour)
					assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 1}, r.send(sheet))
					r.job.Resend = nil
					assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2}, r.send(sheet))
					assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2, Edited: 1}, r.send(managed(2, manager)))
				}))
				assert.Equal(t, []bulk.State{bulk.StateWaiting, bulk.StateWaiting}, r.statuses())
				assert.Equal(t, sheet[0].Signers, r.rows[0].Signers)
			})
		})
	}
}

func TestARowWithOtherSignersIsNotSentAgainToAnAddressThatWasCorrected(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.inTurn()
		r.send(managed(1, manager))
		r.correct(email(0), right)
		r.cancel("2")
		r.job.Resend = []string{"2"}
		assert.Empty(t, r.mailedBy(func() { assert.Equal(t, bulk.Summary{Failed: 1}, r.send(managed(1, successor))) }))
	})
}

// If the run sent it, a repeat after a decline would be taken for the first request.
func TestAResendOfARowThatWasNeverSentIsRefused(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.vendor.Expect(t, signpacetest.Fault{Match: "POST ", StatusCode: 400})
		require.Equal(t, bulk.Summary{Failed: 1}, r.send(sheetRows(1)))
		r.job.Resend = []string{"2"}
		_, err := bulk.Run(t.Context(), r.client(), r.job, each(sheetRows(1)))
		require.ErrorContains(t, err, `its state is "failed"`)
	})
}
