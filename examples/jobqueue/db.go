package main

import (
	"context"
	"database/sql"
	"errors"

	_ "modernc.org/sqlite" // registers the driver "sqlite"

	"github.com/signpace/signpace/oauth"
)

// Signatures have their own table because a webhook can arrive before the worker has
// recorded which offer its envelope belongs to.
const schema = `
CREATE TABLE IF NOT EXISTS tenants (name TEXT PRIMARY KEY, account_id TEXT NOT NULL UNIQUE, login TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS offers (tenant TEXT, id TEXT, email TEXT NOT NULL, envelope_id TEXT, PRIMARY KEY (tenant, id));
CREATE TABLE IF NOT EXISTS signatures (tenant TEXT, envelope_id TEXT, PRIMARY KEY (tenant, envelope_id));`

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

func loadLogin(ctx context.Context, db *sql.DB, tenant string) (login oauth.Login, err error) {
	err = db.QueryRowContext(ctx, `SELECT login FROM tenants WHERE name = ?`, tenant).Scan(&login)
	return login, err
}

func saveLogin(ctx context.Context, db *sql.DB, tenant string, login oauth.Login) error {
	const upsert = `
		INSERT INTO tenants (name, account_id, login) VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET account_id = excluded.account_id, login = excluded.login`
	_, err := db.ExecContext(ctx, upsert, tenant, login.Account().ID, login)
	return err
}

func tenantWithAccount(ctx context.Context, db *sql.DB, accountID string) (name string, err error) {
	err = db.QueryRowContext(ctx, `SELECT name FROM tenants WHERE account_id = ?`, accountID).Scan(&name)
	return name, err
}

// insertOffer reports false, and changes nothing, if the tenant already has an offer with this id.
func insertOffer(ctx context.Context, tx *sql.Tx, tenant, id, email string) (inserted bool, err error) {
	result, err := tx.ExecContext(ctx, `INSERT INTO offers (tenant, id, email) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, tenant, id, email)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func findOffer(ctx context.Context, db *sql.DB, tenant, id string) (offer, error) {
	const query = `
		SELECT email, offers.envelope_id IS NOT NULL, signatures.envelope_id IS NOT NULL
		FROM offers LEFT JOIN signatures USING (tenant, envelope_id) WHERE tenant = ? AND id = ?`
	var o offer
	err := db.QueryRowContext(ctx, query, tenant, id).Scan(&o.Email, &o.Sent, &o.Signed)
	return o, err
}

func recordSent(ctx context.Context, db *sql.DB, tenant, offerID, envelopeID string) error {
	_, err := db.ExecContext(ctx, `UPDATE offers SET envelope_id = ? WHERE tenant = ? AND id = ?`, envelopeID, tenant, offerID)
	return err
}

// recordSignature ignores a repeat, because a vendor may deliver a webhook more than once.
func recordSignature(ctx context.Context, db *sql.DB, tenant, envelopeID string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO signatures (tenant, envelope_id) VALUES (?, ?) ON CONFLICT DO NOTHING`, tenant, envelopeID)
	return err
}
