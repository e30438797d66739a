package bulk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/signpacetest"
)

// Journals hold these names, so never change this text.
func TestTheStoredNamesStayTheSame(t *testing.T) {
	const stored = `{
		"corrected": true,
		"correction": {"recipientId": "1", "from": {"email": "a@example.org", "name": "A"}, "to": {"email": "a@example.com"},
			"correctedBefore": true, "addedKey": "bulk-1", "requestedAt": 1, "done": true},
		"outcome": {"status": "completed", "sentAt": 2, "completedAt": 3, "reason": "r", "signers": [{"email": "a@example.com"}], "files": [{"id": "f", "name": "n"}]},
		"remindedAt": {"1": 4}, "cancelRequestedAt": 5, "fileLabel": "A"
	}`
	var read journal.FollowUp
	require.NoError(t, json.Unmarshal([]byte(stored), &read))
	written, err := json.Marshal(read)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(written))
}

// allSigned is a provider for which every envelope is completed. It makes no request.
type allSigned struct {
	signpace.Provider
	signpace.EnvelopeGetter
}

func (allSigned) GetEnvelopes(_ context.Context, _ *signpace.Call, ids []string) (envs []*signpace.Envelope, _ error) {
	for _, id := range ids {
		envs = append(envs, &signpace.Envelope{ID: id, Status: signpace.StatusCompleted})
	}
	return envs, nil
}

func TestALargeJobIsReadInSheetOrder(t *testing.T) {
	sizes := []int{1000}
	if os.Getenv("SIGNPACE_FULL_SIZE") != "" {
		sizes = []int{10_000, 100_000}
	}
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	client, err := signpace.New(allSigned{Provider: vendor.Provider()}, signpacetest.APIKey, signpace.WithBaseURL(vendor.BaseURL()))
	require.NoError(t, err)
	for _, size := range sizes {
		path := filepath.Join(t.TempDir(), "run.db")
		j, err := journal.Open(path, false)
		require.NoError(t, err)
		require.NoError(t, j.SaveHeader(journal.Header{Name: "large", Server: journal.Server(client.Profile()), Identity: "address"}))
		records := map[string]journal.Record{}
		for n := range size {
			who := journal.Who{Line: n + 2, Signers: []journal.Signer{{Email: email(n)}}}
			records[j.Header().Key(email(n))] = journal.Record{Status: journal.Sent, Fingerprint: "row", Envelope: strconv.Itoa(n), Who: who}
			if len(records) == 1000 {
				require.NoError(t, j.PutAll(records))
				clear(records)
			}
		}
		require.NoError(t, j.Close())

		start := time.Now()
		job, err := bulk.Track(client, bulk.TrackParams{Journal: path})
		require.NoError(t, err)
		require.NoError(t, job.Refresh(t.Context()))
		require.NoError(t, job.Close())
		t.Logf("%d rows took %s", size, time.Since(start))
		require.Len(t, job.Rows, size)
		for n, row := range job.Rows {
			require.Equal(t, fmt.Sprint(n+2, " completed"), fmt.Sprint(row.Line, " ", row.State))
		}
	}
}
