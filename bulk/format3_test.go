package bulk_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/signpacetest"
)

// asFormat3Job makes the rig's job the one in journal-v3.db, and returns its rows.
func (r *rig) asFormat3Job() []bulk.Row {
	r.job.Name, r.job.Sequential = "spring", true
	r.job.Send.Files[0] = signpace.FileFromBytes("offer.pdf", []byte("%PDF-1.4"))
	r.job.Fields = []bulk.Field{
		{Signer: 1, Field: signpace.Field{Page: 1, X: 10, Y: 70, Width: 20, Height: 5}},
		{Signer: 1, ValueFrom: "Pay", Field: signpace.Field{Type: signpace.FieldText, Label: "Salary", Page: 1, X: 10, Y: 20, Width: 20, Height: 5}},
		{Signer: 2, Field: signpace.Field{Page: 1, X: 50, Y: 70, Width: 20, Height: 5}},
	}
	rows := managed(4, manager)
	for i := range rows {
		rows[i].ID, rows[i].Values = string(rune('A'+i)), map[string]string{"Pay": "40000"}
	}
	return rows
}

func (r *rig) storedRecord(id string) journal.Record {
	j, err := journal.Open(r.job.Journal, true)
	require.NoError(r.t, err)
	defer func() { assert.NoError(r.t, j.Close()) }()
	rec, err := j.Get(j.Header().Key(id))
	require.NoError(r.t, err)
	return rec
}

// In the file, row A is completed and its signer changed the salary. B was cancelled, sent again and
// then declined. The last run was stopped with C not sent, before it had reached D.
func TestAJournalOfFormat3IsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/journal-v3.db")
	require.NoError(t, err)
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		rows := r.asFormat3Job()
		r.run(rows[:1])
		today := r.storedRecord("a")
		require.NoError(t, os.WriteFile(r.job.Journal, stored, 0o600))
		then := r.storedRecord("a")
		require.Len(t, then.Prefills, 1)
		assert.Equal(t, then.Prefills, today.Prefills)
		assert.Equal(t, []string{"Salary"}, then.PrefillCheck.Changed)

		server, err := bulk.ServerOf(r.job.Journal)
		require.NoError(t, err)
		assert.Equal(t, "http://vendor.invalid/api/v2", server.BaseURL)
		assert.True(t, server.HasSeen(r.client()))

		job, err := bulk.Track(r.client(), bulk.TrackParams{Journal: r.job.Journal})
		require.NoError(t, err)
		require.NoError(t, job.Close())
		var states []bulk.State
		for _, row := range job.Rows {
			states = append(states, row.State)
		}
		assert.Equal(t, []bulk.State{bulk.StateCompleted, bulk.StateDeclined, bulk.StateNotSent}, states)
		assert.Equal(t, 1, job.Untried())

		assert.Equal(t, []string{"b"}, r.storedRecord("b").ResentAs)
		r.job.Resend = []string{"B", "envelope:" + job.Rows[1].EnvelopeID}
		assert.Equal(t, bulk.Summary{Sent: 4, SentEarlier: 1}, r.run(rows))
		env, err := r.client().Envelopes.Get(t.Context(), r.storedRecord("b").Envelope)
		require.NoError(t, err)
		assert.Equal(t, "bulk-9af1d16e11a98ddc23c5a4daa0cdb897-2", env.IdempotencyKey)
	})
}

func TestAValuesFileOfFormat1IsRead(t *testing.T) {
	on(t, signpacetest.Config{Vendor: signpacetest.Documenso}, func(t *testing.T, r *rig) {
		for fixture, path := range map[string]string{"journal-v3.db": r.job.Journal, "values-v1.txt": r.job.Journal + ".values"} {
			stored, err := os.ReadFile("testdata/" + fixture)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, stored, 0o600))
		}
		job, err := bulk.Track(r.client(), bulk.TrackParams{Journal: r.job.Journal})
		require.NoError(t, err)
		defer func() { assert.NoError(t, job.Close()) }()
		table, err := job.Values(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"45000"}, table.Lines[0].Cells, "the vendor does not have this envelope")
	})
}
