package main

import (
	"context"
	"database/sql"
	_ "embed"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/signpace/signpace"
)

//go:embed offer.pdf
var offerPDF []byte

// sendArgs is the job that sends one offer.
type sendArgs struct {
	Tenant  string `json:"tenant"`
	OfferID string `json:"offer_id"`
	Email   string `json:"email"`
}

func (sendArgs) Kind() string { return "send_offer" }

type sendWorker struct {
	river.WorkerDefaults[sendArgs]
	customers *customers
	db        *sql.DB
	timeout   time.Duration // for one attempt at a send
}

// Work may run more than once for an offer: after a snooze, an error or a crash.
func (w *sendWorker) Work(ctx context.Context, job *river.Job[sendArgs]) error {
	envelope, err := w.send(ctx, job.Args)
	step, retryAt := signpace.NextStep(err)
	switch step {
	case signpace.StepDone:
		slog.Info("sent", "tenant", job.Args.Tenant, "offer", job.Args.OfferID)
		return recordSent(ctx, w.db, job.Args.Tenant, job.Args.OfferID, envelope.ID)
	case signpace.StepRetry:
		// A snooze frees the worker, and does not use up one of the job's attempts.
		wait := max(time.Until(retryAt), 0)
		slog.Info("snoozed", "tenant", job.Args.Tenant, "offer", job.Args.OfferID, "for", wait.Round(time.Millisecond), "reason", err)
		return river.JobSnooze(wait)
	default: // such as signpace.ErrLoginRevoked, after which the tenant must connect again
		slog.Error("gave up", "tenant", job.Args.Tenant, "offer", job.Args.OfferID, "reason", err)
		return river.JobCancel(err)
	}
}

// send has its own timeout, shorter than the job's, which leaves time to record the result.
// If the rate limit has no room before that timeout, Send fails at once and says when to retry.
func (w *sendWorker) send(ctx context.Context, args sendArgs) (*signpace.Envelope, error) {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	client, err := w.customers.client(ctx, args.Tenant)
	if err != nil {
		return nil, err
	}
	params := signpace.SendParams{
		Files:   []signpace.File{signpace.FileFromBytes("offer.pdf", offerPDF)},
		Signers: []signpace.Signer{{Email: args.Email}},
	}
	// Every attempt has the same key and content, so a repeat returns the first envelope
	// and mails nobody.
	return client.Envelopes.Send(ctx, params, signpace.WithIdempotencyKey("offer-"+args.OfferID))
}
