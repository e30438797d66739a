package sqlstore

import (
	"database/sql"
	"errors"
)

// PostgreSQLSchema creates the store's table. Give it to a migration tool, or call [Store.CreateTable].
const PostgreSQLSchema = `CREATE TABLE IF NOT EXISTS signpace_store_v1 (
    name       text COLLATE "C" PRIMARY KEY,
    value      bytea NOT NULL,
    revision   bigint NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX IF NOT EXISTS signpace_store_v1_expires_at ON signpace_store_v1 (expires_at);
`

// NewPostgreSQL returns a store on a PostgreSQL database that the caller owns. It finds its table
// by the connection's search_path, and uses at most eight of db's connections at a time.
func NewPostgreSQL(db *sql.DB) *Store {
	// Every parameter has a cast, because a driver that is set up for a pooler sends no types.
	const expiry = `statement_timestamp() + $4::bigint * interval '1 microsecond'`
	return newStore(db, dialect{
		// IF NOT EXISTS fails when two sessions run it at once, so they take turns. The lock ends with
		// the statement, and its number is "signpace" in ASCII.
		createTable: []string{`DO $$ BEGIN
			PERFORM pg_advisory_xact_lock(x'7369676e70616365'::bigint);
			IF to_regclass('signpace_store_v1') IS NULL THEN ` + PostgreSQLSchema + ` END IF;
			END $$`},
		read: `SELECT (extract(epoch FROM clock.now) * 1000000)::bigint, coalesce(revision, 0),
			CASE WHEN expires_at > clock.now THEN value END
			FROM (SELECT statement_timestamp() AS now) AS clock LEFT JOIN signpace_store_v1 ON name = $1::text`,
		insert: `INSERT INTO signpace_store_v1 (name, value, revision, expires_at)
			VALUES ($1::text, $2::bytea, $3::bigint, ` + expiry + `) ON CONFLICT (name) DO NOTHING`,
		replace: `UPDATE signpace_store_v1 SET value = $2::bytea, revision = $3::bigint, expires_at = ` + expiry + `
			WHERE name = $1::text AND revision = $5::bigint`,
		// FOR UPDATE keeps a row that has just been renewed from being deleted.
		sweep: `DELETE FROM signpace_store_v1 WHERE name = ANY (ARRAY(
			SELECT name FROM signpace_store_v1 WHERE expires_at <= statement_timestamp()
			ORDER BY expires_at LIMIT $1::bigint FOR UPDATE SKIP LOCKED))`,

		// A sql.DB has no limit by default, and a burst of sends must not use up the server's connections.
		mostUpdates: 8,
		// Where the default isolation is above read committed, the loser of a race gets an error.
		isBusy:         hasSQLState("40001"), // serialization_failure
		isMissingTable: hasSQLState("42P01"), // undefined_table
		schemaName:     "PostgreSQLSchema",
	})
}

// hasSQLState returns a test for an error code. The errors of pgx and lib/pq both tell theirs.
func hasSQLState(code string) func(error) bool {
	return func(err error) bool {
		var coded interface{ SQLState() string }
		return errors.As(err, &coded) && coded.SQLState() == code
	}
}
