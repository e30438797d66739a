package testserver

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver "pgx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // registers the driver "sqlite"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/redisstore"
	"github.com/signpace/signpace/sqlstore"
)

// SQLite returns the URL of a new file, with the driver's default settings. It needs no server, and
// so skips no test.
func SQLite(tb testing.TB) string {
	tb.Helper()
	return "file:" + filepath.ToSlash(filepath.Join(tb.TempDir(), "store.db"))
}

// Connect opens a pool on a PostgreSQL or SQLite URL, and closes it when the test ends.
func Connect(tb testing.TB, url string) *sql.DB {
	tb.Helper()
	driver := "pgx"
	if isSQLite(url) {
		driver = "sqlite"
	}
	db, err := sql.Open(driver, url)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = db.Close() }) // the server may be gone
	return db
}

// SQLStore returns the store for a pool that was opened on url. It does not create the table.
func SQLStore(db *sql.DB, url string) *sqlstore.Store {
	if isSQLite(url) {
		return sqlstore.NewSQLite(db)
	}
	return sqlstore.NewPostgreSQL(db)
}

// OpenStore returns a store with connections of its own, as a process that has just started has.
// url is that of a [Server] or a [SQLite] file.
func OpenStore(tb testing.TB, url string) signpace.ExpiringStore {
	tb.Helper()
	if strings.HasPrefix(url, "redis:") {
		store, err := redisstore.Open(url)
		require.NoError(tb, err)
		tb.Cleanup(func() { assert.NoError(tb, store.Close()) })
		return store
	}
	store := SQLStore(Connect(tb, url), url)
	require.NoError(tb, store.CreateTable(tb.Context()))
	return store
}

func isSQLite(url string) bool { return strings.HasPrefix(url, "file:") }
