package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/mail"

	"github.com/riverqueue/river"

	"github.com/signpace/signpace"
)

// api holds the handlers for offers. None of them calls the vendor, so none waits for its rate limit.
type api struct {
	db    *sql.DB
	queue *river.Client[*sql.Tx]
}

// putOffer answers 202 once the send is queued, or 409 if the offer already exists.
func (a *api) putOffer(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<10)
	address, err := mail.ParseAddress(r.FormValue("email"))
	if err != nil {
		http.Error(w, "email must be an email address", http.StatusBadRequest)
		return
	}
	queued, err := a.enqueue(r.Context(), sendArgs{Tenant: r.PathValue("tenant"), OfferID: r.PathValue("id"), Email: address.Address})
	switch {
	case err != nil:
		internalError(w, err)
	case !queued:
		http.Error(w, "the offer already exists", http.StatusConflict)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

// enqueue stores a new offer and its job in one transaction, so a crash can't leave only one of them.
func (a *api) enqueue(ctx context.Context, args sendArgs) (queued bool, err error) {
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	inserted, err := insertOffer(ctx, tx, args.Tenant, args.OfferID, args.Email)
	if err != nil || !inserted {
		return false, err
	}
	_, err = a.queue.InsertTx(ctx, tx, args, nil)
	if err != nil {
		return false, err
	}
	return true, tx.Commit()
}

func (a *api) getOffer(w http.ResponseWriter, r *http.Request) {
	found, err := findOffer(r.Context(), a.db, r.PathValue("tenant"), r.PathValue("id"))
	switch {
	case errors.Is(err, sql.ErrNoRows):
		http.NotFound(w, r)
	case err != nil:
		internalError(w, err)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(found) // fails only if the caller has gone
	}
}

// handleEvent gets each verified webhook. If it returns an error, the vendor delivers the event again.
func (a *api) handleEvent(ctx context.Context, tenant signpace.WebhookTenant, event *signpace.WebhookEvent) error {
	if event.Type != signpace.WebhookCompleted {
		return nil
	}
	slog.Info("signed", "tenant", tenant.Name, "envelope", event.EnvelopeID)
	return recordSignature(ctx, a.db, tenant.Name, event.EnvelopeID)
}

func internalError(w http.ResponseWriter, err error) {
	slog.Error("request failed", "reason", err)
	http.Error(w, "internal error", http.StatusInternalServerError)
}
