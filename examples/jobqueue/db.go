package main

import (
	"context"
	"database/sql"
	"errors"

	_ "modernc.org/sqlite" // registers the driver "sqlite"
)

// Signatures have their own table because a webhook can arrive before the worker has
// recorded which offer its envelope belongs to.
const schema = `
CREATE TABLE IF NOT EXISTS offers (id TEXT PRIMARY KEY, email TEXT NOT NULL, envelope_id TEXT);
CREATE TABLE IF NOT EXISTS signatures (envelope_id TEXT PRIMARY KEY);`

type offer struct {
	Email  string `json:"email"`
	Sent   bool   `json:"sent"`
	Signed bool   `json:"signed"`
}

func openDB(ctx context.Context, path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite allows one writer at a time, so River advises one connection
	_, err = db.ExecContext(ctx, schema)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// insertOffer reports false, and changes nothing, if an offer already has this id.
func insertOffer(ctx context.Context, tx *sql.Tx, id, email string) (inserted bool, err error) {
	result, err := tx.ExecContext(ctx, `INSERT INTO offers (id, email) VALUES (?, ?) ON CONFLICT DO NOTHING`, id, email)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func findOffer(ctx context.Context, db *sql.DB, id string) (offer, error) {
	const query = `
		SELECT email, offers.envelope_id IS NOT NULL, signatures.envelope_id IS NOT NULL
		FROM offers LEFT JOIN signatures USING (envelope_id) WHERE id = ?`
	var o offer
	err := db.QueryRowContext(ctx, query, id).Scan(&o.Email, &o.Sent, &o.Signed)
	return o, err
}

func recordSent(ctx context.Context, db *sql.DB, offerID, envelopeID string) error {
	_, err := db.ExecContext(ctx, `UPDATE offers SET envelope_id = ? WHERE id = ?`, envelopeID, offerID)
	return err
}

// recordSignature ignores a repeat, because a vendor may deliver a webhook more than once.
func recordSignature(ctx context.Context, db *sql.DB, envelopeID string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO signatures (envelope_id) VALUES (?) ON CONFLICT DO NOTHING`, envelopeID)
	return err
}
