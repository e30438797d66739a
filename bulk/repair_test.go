package bulk_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/signpacetest"
)

const manager, successor = "max@example.com", "nia@example.com"

func threeVendors() []signpacetest.Vendor {
	return []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign}
}

// managed returns rows that each have a signer of their own, and then the same manager.
func managed(count int, manager string) []bulk.Row {
	rows := sheetRows(count)
	for i := range rows {
		rows[i].Signers = append(rows[i].Signers, bulk.Signer{Email: manager, Name: "Manager"})
	}
	return rows
}

func (r *trackerRig) inTurn() {
	signature := []signpace.Field{{Page: 1, X: 10, Y: 10, Width: 20, Height: 5, PageWidth: 595, PageHeight: 842}}
	r.job.Send.Sequential, r.job.Send.Signers = true, []signpace.Signer{{Fields: signature}, {Fields: signature}}
}

func (r *trackerRig) replace() bulk.Replacements {
	r.t.Helper()
	before := r.vendor.Stats().PolledTooSoon
	done, err := with(r, func(j *bulk.Tracker) (bulk.Replacements, error) {
		return j.Replace(r.t.Context(), bulk.ReplaceParams{Signer: manager, Email: successor})
	})
	r.correctionPolls += r.vendor.Stats().PolledTooSoon - before
	require.NoError(r.t, err)
	return done
}

func TestOnePersonIsRemindedWhereItIsTheirTurn(t *testing.T) {
	onVendors(t, threeVendors(), func(t *testing.T, r *trackerRig) {
		r.inTurn()
		r.send(managed(3, manager))
		r.sign(email(0), email(1))
		time.Sleep(day)
		remind := func(signer string) (bulk.Reminders, error) {
			return with(r, func(j *bulk.Tracker) (bulk.Reminders, error) {
				return j.Remind(t.Context(), bulk.RemindParams{Signer: signer})
			})
		}
		assert.Equal(t, []string{manager, manager}, r.mailedBy(func() {
			for _, want := range []bulk.Reminders{{Sent: 2}, {TooSoon: 2}} {
				done, err := remind("MAX@example.com")
				require.NoError(t, err)
				assert.Equal(t, want, done)
			}
		}))
		_, err := remind(successor)
		require.ErrorContains(t, err, "no row has the signer")
	})
}

func TestAPersonWithTwoPlacesOnARowIsRemindedOfTheSecond(t *testing.T) {
	onVendors(t, threeVendors(), func(t *testing.T, r *trackerRig) {
		r.inTurn()
		r.send(managed(1, email(0)))
		r.sign(email(0))
		time.Sleep(day)
		done, err := with(r, func(j *bulk.Tracker) (bulk.Reminders, error) {
			return j.Remind(t.Context(), bulk.RemindParams{Signer: email(0)})
		})
		require.NoError(t, err)
		assert.Equal(t, bulk.Reminders{Sent: 1}, done)
	})
}

func TestAPersonWithTwoPlacesOnARowIsNotHalfReplaced(t *testing.T) {
	onVendors(t, threeVendors(), func(t *testing.T, r *trackerRig) {
		twice := func(address string) []bulk.Row {
			rows := managed(1, address)
			rows[0].Signers[0].Email = address
			return rows
		}
		r.inTurn()
		r.send(twice(manager))
		time.Sleep(time.Hour)
		assert.Empty(t, r.mailedBy(func() {
			assert.Zero(t, r.replace())
			require.ErrorIs(t, r.rows[0].Err, bulk.ErrNotCorrectable)
			for _, params := range []bulk.CorrectParams{{Row: manager, Email: successor}, {Row: "2", Signer: manager, Email: manager, Name: "Max"}} {
				_, err := r.tryCorrect(params)
				require.ErrorIs(t, err, bulk.ErrNotCorrectable)
			}
			assert.Equal(t, 1, r.send(twice(successor)).SentEarlier)
		}))
	})
}

func TestOnePersonIsReplacedOnEveryWaitingEnvelope(t *testing.T) {
	onVendors(t, threeVendors(), func(t *testing.T, r *trackerRig) {
		r.inTurn()
		r.send(managed(4, manager))
		r.sign(email(0), email(1))
		require.NoError(t, r.vendor.Sign(r.envelope(email(0)), manager))
		r.cancel(email(3))
		time.Sleep(time.Hour)

		assert.Equal(t, []string{successor}, r.mailedBy(func() {
			r.killedAtFirstWrite(func() { assert.Equal(t, bulk.Replacements{Replaced: 2, Queued: 1, Ended: 2}, r.replace()) })
			r.replace()
			assert.Equal(t, bulk.Replacements{Already: 2, Ended: 2}, r.replace())
			assert.Empty(t, r.failures())
			assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 4}, r.send(managed(4, manager)))
			assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 4, Edited: 2}, r.send(managed(4, successor)))
		}))
		assert.Equal(t, []string{successor}, r.mailedBy(func() { r.sign(email(2)) }))
	})
}

func TestAReplacementThatNeverArrivedIsMadeByARepeat(t *testing.T) {
	onVendors(t, threeVendors(), func(t *testing.T, r *trackerRig) {
		r.inTurn()
		r.send(managed(2, manager))
		r.sign(email(0), email(1))
		assert.Equal(t, []string{successor, successor}, r.mailedBy(func() {
			r.vendor.Inject(r.writeFault(signpacetest.Fault{LoseRequest: true, Rate: 1})...)
			r.killedAtFirstWrite(func() { r.replace() })
			r.vendor.Heal()
			assert.Equal(t, bulk.Replacements{Replaced: 2}, r.replace())
		}))
	})
}

func TestAJournalVouchesOnlyForTheKeyAndURLThatItUsed(t *testing.T) {
	onVendors(t, only(signpacetest.Documenso), func(t *testing.T, r *trackerRig) {
		r.send(sheetRows(1))
		server, err := bulk.ServerOf(r.job.Journal)
		require.NoError(t, err)
		assert.Equal(t, r.vendor.BaseURL(), server.BaseURL)
		assert.True(t, server.HasSeen(r.client()))
		for key, baseURL := range map[string]string{"another-key": server.BaseURL, signpacetest.APIKey: "https://other.invalid/api/v2"} {
			client, err := signpace.New(documenso.New(), key, signpace.WithBaseURL(baseURL))
			require.NoError(t, err)
			assert.False(t, server.HasSeen(client))
		}
	})
	secure := bulk.Server{Provider: "documenso", Host: "sign.invalid", BaseURL: "https://sign.invalid/api/v2"}
	require.NoError(t, secure.Check("documenso", "https://sign.invalid:8443/api/v2"))
	require.ErrorIs(t, secure.Check("documenso", "http://sign.invalid/api/v2"), bulk.ErrOtherServer)
}
