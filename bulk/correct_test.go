package bulk_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/signpacetest"
)

const right = "right@example.com"

// withFirst returns the sheet with another address for its first signer.
func withFirst(sheet []bulk.Row, email string) []bulk.Row {
	sheet = slices.Clone(sheet)
	sheet[0].Signers = slices.Clone(sheet[0].Signers)
	sheet[0].Signers[0].Email = email
	return sheet
}

func (r *trackerRig) neitherSheetMails(sheet []bulk.Row) {
	r.t.Helper()
	assert.Empty(r.t, r.mailedBy(func() {
		for _, rows := range [][]bulk.Row{withFirst(sheet, right), sheet} {
			assert.Equal(r.t, bulk.Summary{Sent: len(sheet), SentEarlier: len(sheet)}, r.send(rows))
		}
	}))
	assert.Len(r.t, r.statuses(), len(sheet))
}

func TestACorrectionThatIsCutShortIsFinishedByARepeat(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]*signpacetest.Fault{
		"killed": nil, "reply lost": {LoseReply: true, Rate: 1}, "request lost": {LoseRequest: true, Rate: 1},
	} {
		t.Run(name, func(t *testing.T) {
			onVendors(t, correcting(), func(t *testing.T, r *trackerRig) {
				sheet := sheetRows(1)
				r.send(sheet)
				mailed := r.mailedBy(func() {
					if fault != nil {
						r.vendor.Inject(r.writeFault(*fault)...)
					}
					r.killedAtFirstWrite(func() {
						_, err := r.tryCorrect(bulk.CorrectParams{Row: email(0), Email: right})
						require.NoError(t, err)
					})
					r.vendor.Heal()
					r.neitherSheetMails(sheet)
					r.correct(email(0), right)
					assert.True(t, r.correct(email(0), right).Already)
					r.neitherSheetMails(sheet)
				})
				if r.name != signpacetest.DropboxSignAlternate { // which does not mail a corrected address
					assert.Equal(t, []string{right}, mailed)
				}
				require.NoError(t, r.vendor.Sign(r.envelope(email(0)), right))
			})
		})
	}
}

func TestARefusedCorrectionFreesTheAddressForBulk(t *testing.T) {
	onVendors(t, correcting(), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		r.vendor.Inject(r.writeFault(signpacetest.Fault{StatusCode: 400, Rate: 1})...)
		done, err := r.tryCorrect(bulk.CorrectParams{Row: "2", Email: right})
		require.NoError(t, err)
		require.ErrorContains(t, done.Row.Err, "instead, cancel the row")
		r.vendor.Heal()
		assert.Len(t, r.statuses(), 1)
		assert.Equal(t, email(0), r.rows[0].Emails())

		r.cancel("2")
		assert.Equal(t, []string{right}, r.mailedBy(func() { r.send(withFirst(sheetRows(1), right)) }))
	})
}

func TestACorrectionThatWouldConfuseRowsIsRefused(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(3))
		r.correct("4", right)
		r.sign(email(1))
		assert.Empty(t, r.mailedBy(func() {
			for _, refused := range []struct{ row, email, want string }{
				{"2", email(1), "another row"}, {"2", email(2), "another row"}, {"2", right, "another row"},
				{"2", "no address", "is not an address"}, {"3", "new@example.com", "it is completed"},
			} {
				_, err := r.tryCorrect(bulk.CorrectParams{Row: refused.row, Email: refused.email})
				require.ErrorContains(t, err, refused.want)
			}
			no := errors.New("no")
			_, err := r.tryCorrect(bulk.CorrectParams{Row: "2", Email: "new@example.com", Confirm: func(*bulk.TrackedRow, bulk.Signer, bulk.Signer) error { return no }})
			require.ErrorIs(t, err, no)
		}))
		assert.Equal(t, []string{email(2)}, r.mailedBy(func() { r.correct("4", email(2)) }), "a row may go back to its own address")
	})
}

func TestOneOfSeveralSignersIsCorrectedInAJobWithIDs(t *testing.T) {
	onVendors(t, []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign}, func(t *testing.T, r *trackerRig) {
		sheet := pair()
		sheet[0].ID = "a"
		r.send(sheet)
		r.remind()
		_, err := r.tryCorrect(bulk.CorrectParams{Row: "a", Email: right})
		require.ErrorIs(t, err, bulk.ErrSignerNeeded)
		_, err = r.tryCorrect(bulk.CorrectParams{Row: email(0), Email: email(1)})
		require.ErrorContains(t, err, "another of its signers")

		assert.Equal(t, []string{right}, r.mailedBy(func() {
			for _, params := range []bulk.CorrectParams{{Row: "a", Signer: email(0), Email: right}, {Row: right, Email: right, Name: "Ann"}} {
				done, err := r.tryCorrect(params)
				require.NoError(t, errors.Join(err, done.Row.Err))
			}
		}))
		r.neitherSheetMails(sheet)
		assert.Equal(t, []bulk.Signer{{Email: right, Name: "Ann"}, {Email: email(1)}}, r.rows[0].Signers)
		assert.Equal(t, []string{right}, r.mailedBy(func() { r.remind() }))
	})
}
