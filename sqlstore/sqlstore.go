// Package sqlstore lets processes share an API key's budget and its claims through a table in
// PostgreSQL or SQLite. It uses your own [sql.DB], and imports no driver:
//
//	store := sqlstore.NewPostgreSQL(db)
//	err := store.CreateTable(ctx) // or give PostgreSQLSchema to your migration tool
//	...
//	client, err := signpace.New(provider, apiKey, signpace.WithStore(store))
//
// Each statement is a transaction of its own, and none leaves anything on its connection. So the
// store works behind a transaction pooler, and a process that hangs or dies between two statements
// holds no lock. Updates also delete the rows that have expired, so there is nothing to schedule
// and nothing to close.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/signpace/signpace"
)

const (
	// table ends in the version of its format, so that a later format can stand beside it.
	table    = "signpace_store_v1"
	lifetime = 25 * time.Hour // outlasts a daily quota's pause
	// On a busy database a statement is tried again after a random pause, whose bound doubles. Without
	// that, many processes would keep a SQLite file locked by their tries alone.
	firstPause, longestPause = 2 * time.Millisecond, 32 * time.Millisecond
)

// Store is a [signpace.ExpiringStore]. It is safe for concurrent use. Make one with
// [NewPostgreSQL] or [NewSQLite].
type Store struct {
	db      *sql.DB
	dialect dialect
	slots   chan struct{} // holds one element for each update that is running
	sweeper sweeper
}

var _ signpace.ExpiringStore = (*Store)(nil)

// dialect is all that differs between databases. Times and durations are in microseconds.
type dialect struct {
	createTable []string
	// read takes a name. It returns the time, and the row's revision and value. The revision is
	// zero if there is no row, and the value is NULL if there is none or it has expired.
	read string
	// insert and replace take a name, a value, a new revision and how long to keep the row. replace
	// also takes the revision that was read. They change no row if another writer came first.
	insert, replace string
	// sweep deletes expired rows, and takes the most that it may delete.
	sweep string

	mostUpdates int // at a time, in one process
	// isBusy reports whether a statement failed only because of another one, and so had no effect.
	isBusy         func(error) bool
	isMissingTable func(error) bool
	schemaName     string // of the exported constant
}

func newStore(db *sql.DB, d dialect) *Store {
	return &Store{db: db, dialect: d, slots: make(chan struct{}, d.mostUpdates)}
}

// CreateTable creates the store's table unless it exists. Any number of processes may call it at
// once. Once the table exists, it needs no right to create one.
func (s *Store) CreateTable(ctx context.Context) error {
	for _, statement := range s.dialect.createTable {
		err := s.whileBusy(ctx, func() error {
			_, err := s.db.ExecContext(ctx, statement)
			return err
		})
		if err != nil {
			return fmt.Errorf("sqlstore: creating the table %s: %w", table, err)
		}
	}
	return nil
}

// Update implements [signpace.Store]. It keeps the value for 25 hours.
func (s *Store) Update(ctx context.Context, key string, change func(old []byte, now time.Time) []byte) error {
	return s.UpdateExpiring(ctx, key, func(old []byte, now time.Time) ([]byte, time.Duration) {
		return change(old, now), lifetime
	})
}

// UpdateExpiring implements [signpace.ExpiringStore] by compare-and-swap. It holds neither a lock
// nor a connection while change runs.
func (s *Store) UpdateExpiring(ctx context.Context, key string, change func(old []byte, now time.Time) (value []byte, keep time.Duration)) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return s.explain(ctx.Err())
	}
	err := s.whileBusy(ctx, func() error { return s.compareAndSwap(ctx, key, change) })
	if err != nil {
		return s.explain(err)
	}
	s.sweepIfDue(ctx)
	return nil
}

// compareAndSwap applies change to the row, and starts again if another writer came first.
func (s *Store) compareAndSwap(ctx context.Context, key string, change func([]byte, time.Time) ([]byte, time.Duration)) error {
	for {
		var now, revision int64
		var old []byte
		err := s.db.QueryRowContext(ctx, s.dialect.read, key).Scan(&now, &revision, &old)
		if err != nil {
			return err
		}
		value, keep := change(old, time.UnixMicro(now))
		if value == nil {
			return nil
		}
		swapped, err := s.swap(ctx, key, revision, value, keep)
		if swapped || err != nil {
			return err
		}
	}
}

// swap stores value if the row still has the revision that was read.
func (s *Store) swap(ctx context.Context, key string, revision int64, value []byte, keep time.Duration) (swapped bool, _ error) {
	// A DB repeats a statement whose connection broke, and a Conn does not. The repeat would take
	// our own write for another's, and the change would be made twice.
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }()

	var result sql.Result
	if revision == 0 {
		result, err = conn.ExecContext(ctx, s.dialect.insert, key, value, newRevision(), keep.Microseconds())
	} else {
		result, err = conn.ExecContext(ctx, s.dialect.replace, key, value, newRevision(), keep.Microseconds(), revision)
	}
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}

// newRevision is never zero. It is random, because a counter would start again when a row is
// deleted, and a slow writer could then take a new row for the one that it read.
func newRevision() int64 {
	return rand.Int64() | 1 //nolint:gosec // it guards no secret
}

// whileBusy repeats work for as long as it finds the database busy.
func (s *Store) whileBusy(ctx context.Context, work func() error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := work()
		if err == nil || !s.dialect.isBusy(err) {
			return err
		}
		select {
		case <-time.After(rand.N(pause)): //nolint:gosec // jitter
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// explain adds the cure to the errors that come from how the store was set up.
func (s *Store) explain(err error) error {
	pool := s.db.Stats()
	poolIsFull := pool.MaxOpenConnections > 0 && pool.InUse >= pool.MaxOpenConnections
	switch {
	case s.dialect.isMissingTable(err):
		return fmt.Errorf("sqlstore: the table %s does not exist; call Store.CreateTable, or add sqlstore.%s to your migrations: %w",
			table, s.dialect.schemaName, err)
	case poolIsFull && errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("sqlstore: every connection of the pool is in use (SetMaxOpenConns is %d); "+
			"end your transaction before you call the client, or give the store a sql.DB of its own: %w", pool.MaxOpenConnections, err)
	}
	return fmt.Errorf("sqlstore: %w", err)
}
