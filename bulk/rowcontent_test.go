package bulk_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/signpacetest"
)

// withLetters gives each row a file of its own, and the job none.
func (r *rig) withLetters(rows []bulk.Row) []bulk.Row {
	r.job.Send.Files = nil
	for i := range rows {
		rows[i].Files = []signpace.File{signpacetest.PDF("Letter to " + rows[i].Signers[0].Email)}
	}
	return rows
}

func sumOf(t *testing.T, file signpace.File) string {
	t.Helper()
	reader, err := file.Open()
	require.NoError(t, err)
	pdf, err := io.ReadAll(reader)
	require.NoError(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(pdf))
}

func TestEachRowGetsItsOwnLetterSubjectMessageAndCC(t *testing.T) {
	for _, vendor := range []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign} {
		on(t, signpacetest.Config{Vendor: vendor}, func(t *testing.T, r *rig) {
			rows := r.withLetters(people(2))
			r.job.Send.Subject, r.job.Send.Message, r.job.Workers = "The job's subject", "The job's message", 1
			rows[1].Subject, rows[1].Message, rows[1].CC = "Its own subject", "Its own message", []string{"copy@example.com"}
			assert.Equal(t, bulk.Summary{Sent: 2}, r.run(rows))

			for i, want := range [][2]string{{"The job's subject", "The job's message"}, {"Its own subject", "Its own message"}} {
				got := r.vendor.Messages()[i]
				assert.Equal(t, want, [2]string{got.Subject, got.Text}, vendor)
				assert.Equal(t, sumOf(t, rows[i].Files[0]), got.Files[0].SHA256, vendor)
				env, err := r.client().Envelopes.Get(t.Context(), got.EnvelopeID)
				require.NoError(t, err)
				assert.Len(t, env.Recipients, 1+len(rows[i].CC), vendor)
			}
		})
	}
}

func TestALetterThatChangesIsFlaggedAndOneThatIsGoneIsNot(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		rows := r.withLetters(people(3))
		r.run(rows[:2])
		rows[0].Files = []signpace.File{signpacetest.PDF("A new letter")}
		rows[1].Files = []signpace.File{signpace.FileFromPath("moved.pdf")}
		rows[2].Files = []signpace.File{signpace.FileFromPath("missing.pdf")}
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2, Edited: 1, Failed: 1}, r.run(rows))
		assert.Contains(t, r.results(rows)[2].Reason, "missing.pdf")
		r.mailedOnce(2)
	})
}

func TestAJobNeedsSomethingToSend(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.job.Send.Files = nil
		_, err := r.try(t.Context(), people(2))
		require.ErrorContains(t, err, "set either Send.Files or Template.TemplateID")

		rows := r.withLetters(people(2))
		rows[1].Files = nil
		assert.Equal(t, bulk.Summary{Sent: 1, Failed: 1}, r.run(rows))
	})
}

func TestARowInDoubtIsSettledInItsFormerReading(t *testing.T) {
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		former := people(2)
		former[0].Signers[0].Name, former[1].Signers[0].Name = "", " Signer"
		r.run(former[:1])
		r.leaveUnknown(former[1:])

		rows := people(2)
		rows[0].Formerly, rows[1].Formerly = &former[0], &former[1]
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 1}, r.run(rows))
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2}, r.run(rows))
		r.mailedOnce(2)
	})
}

func TestARowKeepsTheRecordOfItsFormerIdentity(t *testing.T) {
	onBothVendors(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		former := people(2)
		former[0].ID, former[1].ID = "1", "2"
		r.run(former[:1])
		r.leaveUnknown(former[1:])

		rows := people(2)
		rows[0].ID, rows[1].ID = "E-1", "E-2"
		rows[0].Formerly, rows[1].Formerly = &former[0], &former[1]
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 1}, r.run(rows))
		assert.Equal(t, bulk.Summary{Sent: 2, SentEarlier: 2}, r.run(rows))
		r.mailedOnce(2)
	})
}

func TestAPlanNeedsNoJournalAndARunDoes(t *testing.T) {
	on(t, signpacetest.Config{}, func(t *testing.T, r *rig) {
		r.job.Journal = ""
		assert.True(t, r.results(people(1))[0].Due)
		_, err := r.try(t.Context(), people(1))
		require.ErrorContains(t, err, "Journal")
		assert.Zero(t, r.vendor.Stats().Requests)
	})
}

func TestAPositionNeedsNoPageSizeAndARowsMissingPageIsFound(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Docusign}, func(t *testing.T, r *rig) {
		rows := r.withLetters(people(2))
		a4 := samplepdf.Page{Width: 595, Height: 842}
		rows[0].Files = []signpace.File{signpace.FileFromBytes("long.pdf", samplepdf.WithPages(a4, a4))}
		r.job.Send.Signers = []signpace.Signer{{Fields: []signpace.Field{{Page: 2, Width: 20, Height: 5}}}}
		assert.Equal(t, bulk.Summary{Sent: 1, Failed: 1}, r.run(rows))
		assert.Contains(t, r.results(rows)[1].Reason, "a field is on page 2")
	})
}
