package sqlstore_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/e2e/testkit"
)

// claimName and claimBytes give a row the size of a claim's.
func claimName(n int) string {
	return fmt.Sprintf("claim:%x", sha256.Sum256([]byte(strconv.Itoa(n))))
}

const claimBytes = 190

// addExpired inserts claims by SQL, which is far quicker than a durable commit for each.
func (d database) addExpired(t *testing.T, count int) {
	t.Helper()
	d.exec(t, map[string]string{
		"PostgreSQL": `INSERT INTO signpace_store_v1
			SELECT 'claim:' || md5(random()::text) || md5(n::text), repeat('x', $2::int)::bytea, 1, now() - n * interval '1 ms'
			FROM generate_series(1, $1::int) AS n`,
		"SQLite": `WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < ?1)
			INSERT INTO signpace_store_v1 SELECT 'claim:' || hex(randomblob(32)), zeroblob(?2), 1, unixepoch() * 1000000 - n FROM series`,
	}[d.name], count, claimBytes)
}

// size returns the table's rows, and the bytes that it and its indexes take on disk.
func (d database) size(t *testing.T) (rows, bytes int) {
	t.Helper()
	return d.number(t, "SELECT count(*) FROM signpace_store_v1"), d.number(t, map[string]string{
		"PostgreSQL": "SELECT pg_total_relation_size('signpace_store_v1')",
		"SQLite":     "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
	}[d.name])
}

// Each round stands for a stretch of time in which claims expire and the app goes on calling. The
// test does autovacuum's work, which would not come round in the seconds that it takes.
func TestAMillionExpiredClaimsLeaveTheTableSmall(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		require.NoError(t, d.store.CreateTable(t.Context()))
		const rounds, live = 20, 100
		perRound := testkit.Sized(600, 50_000)
		for n := range live {
			require.NoError(t, d.store.Update(t.Context(), claimName(n), func([]byte, time.Time) []byte { return bytes.Repeat([]byte("x"), claimBytes) }))
		}
		var oneRound, updates int
		for round := range rounds {
			d.addExpired(t, perRound)
			if round == 0 {
				_, oneRound = d.size(t)
			}
			process := open(t, d.name, d.url) // a new one, which need not wait a second for its first sweep
			for d.number(t, "SELECT count(*) FROM (SELECT 1 FROM signpace_store_v1 LIMIT 101) AS first") > live {
				process.valueAt(t, claimName(0))
				updates++
			}
			require.NoError(t, process.db.Close())
			if d.name == "PostgreSQL" {
				d.exec(t, "VACUUM signpace_store_v1")
			}
		}
		rows, size := d.size(t)
		t.Logf("%d expired claims and %d updates leave %d rows and %.1f MB; the %d of one round took %.1f MB",
			rounds*perRound, updates, rows, float64(size)/1e6, perRound, float64(oneRound)/1e6)
		assert.Equal(t, live, rows)
		assert.Len(t, d.valueAt(t, claimName(live-1)), claimBytes)
		assert.Less(t, size, 2*oneRound, "the space of expired claims is used again")
	})
}

func TestAnUpdateDeletesOneBatchAndAStoreKeepsSweeping(t *testing.T) {
	onBothVirtually(t, func(t *testing.T, d database) {
		require.NoError(t, d.store.CreateTable(t.Context()))
		rowsAfterUpdate := func() int {
			d.valueAt(t, "key")
			return d.number(t, "SELECT count(*) FROM signpace_store_v1")
		}
		d.addExpired(t, 700)
		assert.Equal(t, 200, rowsAfterUpdate())
		assert.Zero(t, rowsAfterUpdate())

		d.addExpired(t, 10)
		assert.Equal(t, 10, rowsAfterUpdate(), "the next sweep is not due yet")
		time.Sleep(time.Second)
		assert.Zero(t, rowsAfterUpdate())
	})
}
