package sqlstore

import (
	"database/sql"
	"strings"
)

// SQLiteSchema creates the store's table. Give it to a migration tool, or call [Store.CreateTable].
const SQLiteSchema = sqliteTable + sqliteIndex

const (
	sqliteTable = `CREATE TABLE IF NOT EXISTS signpace_store_v1 (
    name       TEXT NOT NULL PRIMARY KEY,
    value      BLOB NOT NULL,
    revision   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL -- microseconds since 1970
);
`
	sqliteIndex = `CREATE INDEX IF NOT EXISTS signpace_store_v1_expires_at ON signpace_store_v1 (expires_at);
`
)

// NewSQLite returns a store on a SQLite database that the caller owns. The processes of one
// machine may share the file. The store waits by itself while the file is locked, so db needs no
// busy timeout. It uses one of db's connections at a time.
func NewSQLite(db *sql.DB) *Store {
	const (
		// SQLite's clock counts milliseconds, and 2440587.5 is the Julian day of the Unix epoch.
		now = `CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000`
		// Some drivers send an empty slice as NULL.
		value = `coalesce(?2, x'')`
	)
	return newStore(db, dialect{
		createTable: []string{sqliteTable, sqliteIndex},
		read: `SELECT clock.now, coalesce(revision, 0), CASE WHEN expires_at > clock.now THEN value END
			FROM (SELECT ` + now + ` AS now) AS clock LEFT JOIN signpace_store_v1 ON name = ?1`,
		insert: `INSERT INTO signpace_store_v1 (name, value, revision, expires_at)
			VALUES (?1, ` + value + `, ?3, ` + now + ` + ?4) ON CONFLICT (name) DO NOTHING`,
		replace: `UPDATE signpace_store_v1 SET value = ` + value + `, revision = ?3, expires_at = ` + now + ` + ?4
			WHERE name = ?1 AND revision = ?5`,
		sweep: `DELETE FROM signpace_store_v1 WHERE rowid IN (
			SELECT rowid FROM signpace_store_v1 WHERE expires_at <= ` + now + ` ORDER BY expires_at LIMIT ?1)`,

		mostUpdates: 1, // SQLite has one writer at a time
		// The drivers share no error type, but all of them pass on SQLite's own words.
		isBusy:         says(" is locked"), // the database, or a table in a shared cache
		isMissingTable: says("no such table"),
		schemaName:     "SQLiteSchema",
	})
}

// says returns a test for words in an error's text.
func says(words string) func(error) bool {
	return func(err error) bool { return strings.Contains(err.Error(), words) }
}
