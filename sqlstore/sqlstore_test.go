package sqlstore_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testserver"
	"github.com/signpace/signpace/signpacetest"
	"github.com/signpace/signpace/sqlstore"
)

// These tests cover what is particular to SQL. internal/e2e/stores has the suite for every store.

// database is a new, empty database.
type database struct {
	name, url string
	db        *sql.DB
	store     *sqlstore.Store
}

func open(t *testing.T, name, url string) database {
	t.Helper()
	db := testserver.Connect(t, url)
	return database{name, url, db, testserver.SQLStore(db, url)}
}

func onBoth(t *testing.T, test func(*testing.T, database)) {
	t.Helper()
	t.Run("SQLite", func(t *testing.T) { test(t, open(t, "SQLite", testserver.SQLite(t))) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, open(t, "PostgreSQL", testserver.PostgreSQL(t).URL)) })
}

// onBothVirtually is onBoth for a test that involves a timeout. Virtual time stands still while the
// database works, so a slow machine can't make a statement late.
func onBothVirtually(t *testing.T, test func(*testing.T, database)) {
	t.Helper()
	onBoth(t, func(t *testing.T, d database) {
		testkit.Virtually(t, func(t *testing.T) { test(t, open(t, d.name, d.url)) })
	})
}

func (d database) exec(t *testing.T, statement string, args ...any) {
	t.Helper()
	_, err := d.db.ExecContext(t.Context(), statement, args...)
	require.NoError(t, err)
}

func (d database) number(t *testing.T, query string) (n int) {
	t.Helper()
	require.NoError(t, d.db.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

func (d database) valueAt(t *testing.T, key string) (value string) {
	t.Helper()
	require.NoError(t, d.store.Update(t.Context(), key, func(old []byte, _ time.Time) []byte {
		value = string(old)
		return nil
	}))
	return value
}

func appendX(old []byte, _ time.Time) []byte { return append(old, 'x') }

// Users' databases hold this table. Never change a fixture.
func TestVersion1OfTheTable(t *testing.T) {
	onBothVirtually(t, func(t *testing.T, d database) {
		fixture, err := os.ReadFile("testdata/" + strings.ToLower(d.name) + "-v1.sql")
		require.NoError(t, err)
		schema := map[string]string{"PostgreSQL": sqlstore.PostgreSQLSchema, "SQLite": sqlstore.SQLiteSchema}[d.name]
		pinned, _, _ := strings.Cut(strings.ReplaceAll(string(fixture), "\r\n", "\n"), "INSERT")
		assert.Equal(t, pinned, schema)

		d.exec(t, string(fixture))
		require.NoError(t, d.store.CreateTable(t.Context()))
		assert.Empty(t, d.valueAt(t, "expired"))
		require.NoError(t, d.store.Update(t.Context(), "live", appendX))
		assert.Equal(t, "keptx", d.valueAt(t, "live"))
		assert.Equal(t, 1, d.number(t, "SELECT count(*) FROM signpace_store_v1"))
	})
}

func TestAMissingTableIsNamedAndEightProcessesCanCreateItAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		for range 5 {
			require.ErrorContains(t, d.store.Update(t.Context(), "key", appendX),
				"the table signpace_store_v1 does not exist; call Store.CreateTable, or add sqlstore."+d.name+"Schema to your migrations")
			var processes sync.WaitGroup
			for range 8 {
				store := open(t, d.name, d.url).store
				processes.Go(func() {
					assert.NoError(t, store.CreateTable(t.Context()))
					assert.NoError(t, store.Update(t.Context(), "key", appendX))
				})
			}
			processes.Wait()
			assert.Equal(t, "xxxxxxxx", d.valueAt(t, "key"))
			d.exec(t, "DROP TABLE signpace_store_v1")
		}
	})
}

func TestARoleThatMayOnlyUseTheTableCanCallCreateTable(t *testing.T) {
	owner := open(t, "PostgreSQL", testserver.PostgreSQL(t).URL)
	owner.exec(t, sqlstore.PostgreSQLSchema+"CREATE ROLE app LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON signpace_store_v1 TO app")
	app := open(t, "PostgreSQL", strings.Replace(owner.url, "postgres@", "app@", 1))
	require.NoError(t, app.store.CreateTable(t.Context()))
	require.NoError(t, app.store.Update(t.Context(), "key", appendX))
}

func TestASlowWriterDoesNotTakeANewRowForTheOneThatItRead(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		other := testserver.OpenStore(t, d.url)
		require.NoError(t, other.Update(t.Context(), "key", appendX))
		replaceRow := sync.OnceFunc(func() {
			d.exec(t, "DELETE FROM signpace_store_v1")
			require.NoError(t, other.Update(t.Context(), "key", func([]byte, time.Time) []byte { return []byte("new") }))
		})
		require.NoError(t, d.store.Update(t.Context(), "key", func(old []byte, now time.Time) []byte {
			replaceRow()
			return appendX(old, now)
		}))
		assert.Equal(t, "newx", d.valueAt(t, "key"))
	})
}

func TestOneConnectionIsEnoughUnlessTheAppHoldsIt(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		d.db.SetMaxOpenConns(1)
		require.NoError(t, d.store.CreateTable(t.Context()))
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() { assert.NoError(t, d.store.Update(t.Context(), "key", appendX)) })
		}
		writers.Wait()
		assert.Len(t, d.valueAt(t, "key"), 20)

		tx, err := d.db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		require.ErrorContains(t, d.store.Update(ctx, "key", appendX), "every connection of the pool is in use (SetMaxOpenConns is 1)")
		require.NoError(t, tx.Rollback())
	})
}

func TestABurstDoesNotUseUpTheServersConnections(t *testing.T) {
	store := testserver.OpenStore(t, testserver.PostgreSQL(t, "max_connections=30").URL)
	var writers sync.WaitGroup
	for n := range 300 {
		writers.Go(func() { assert.NoError(t, store.Update(t.Context(), claimName(n), appendX)) })
	}
	writers.Wait()
}

func TestALockedFileIsWaitedFor(t *testing.T) {
	for _, lock := range []string{"BEGIN IMMEDIATE", "BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM signpace_store_v1"} {
		testkit.Virtually(t, func(t *testing.T) {
			d := open(t, "SQLite", testserver.SQLite(t))
			require.NoError(t, d.store.CreateTable(t.Context()))
			app := open(t, d.name, d.url)
			app.db.SetMaxOpenConns(1)
			app.exec(t, lock)

			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			require.ErrorIs(t, d.store.Update(ctx, "key", appendX), context.DeadlineExceeded, lock)
			cancel()

			var waiting sync.WaitGroup
			waiting.Go(func() { assert.NoError(t, d.store.Update(t.Context(), "key", appendX), lock) })
			time.Sleep(50 * time.Millisecond)
			app.exec(t, "ROLLBACK")
			waiting.Wait()
			assert.Equal(t, "x", app.valueAt(t, "key"), lock)
		})
	}
}

func TestAProgramThatRunsAgainMailsNobodyAgain(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign})
		url := testserver.SQLite(t)
		for range 2 {
			client, err := vendor.NewClient(signpace.WithStore(testserver.OpenStore(t, url)))
			require.NoError(t, err)
			testkit.Send(t, client, testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("offer-7"))
			assert.Len(t, vendor.Outbox(), 1)
		}
	})
}

// breakingConnector's connections run an INSERT and then report driver.ErrBadConn, which makes a
// sql.DB repeat a statement. Some drivers do so when a reply is lost.
type breakingConnector struct{ database }

func (c breakingConnector) Driver() driver.Driver { return c.db.Driver() }

func (c breakingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.url)
	return breakingConn{conn}, err
}

type breakingConn struct{ driver.Conn }

func (c breakingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.Conn.(driver.ExecerContext).ExecContext(ctx, query, args)
	if err != nil || !strings.HasPrefix(query, "INSERT") {
		return result, err
	}
	if inserted, _ := result.RowsAffected(); inserted > 0 {
		return nil, driver.ErrBadConn
	}
	return result, nil
}

func TestAWriteOnAConnectionThatBreaksIsNotRepeated(t *testing.T) {
	d := open(t, "SQLite", testserver.SQLite(t))
	require.NoError(t, d.store.CreateTable(t.Context()))
	breaking := sql.OpenDB(breakingConnector{d})
	t.Cleanup(func() { assert.NoError(t, breaking.Close()) })
	require.ErrorIs(t, sqlstore.NewSQLite(breaking).Update(t.Context(), "key", appendX), driver.ErrBadConn)
	assert.Equal(t, "x", d.valueAt(t, "key"))
}
